//! Inline assembly that is feasible by construction. Each operand is first dealt a register of its
//! own, and then given some constraint that allows it. Only registers left over are clobbered.

use anyhow::Result;
use inkwell::types::BasicType;
use inkwell::values::{BasicValueEnum, InstructionOpcode as Opcode};

use super::Role;
use super::body::Body;
use super::emitter::Value;
use crate::feature::Feature;
use crate::target::{Architecture, Processor, Subset};
use crate::{one_in, pick};

/// What a statement needs to know of a target's assembly language.
struct Dialect {
    /// Those that no frame reserves.
    registers: Vec<String>,
    /// Reserved in some frames of variable size.
    base_pointer: &'static str,
    /// Constraints narrower than `r`, with the registers that they allow.
    classes: &'static [(&'static str, &'static [&'static str])],
    /// Adds `FROM` to `TO`.
    add: &'static str,
    copy: &'static str,
    /// Overwrites the register `NAME`.
    spoil: &'static str,
    /// What clang adds to every statement.
    clobbers: &'static [&'static str],
}

impl Dialect {
    fn of(processor: &Processor) -> Self {
        let named = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
        let numbered = |prefix: &str, ranges: &[(u32, u32)]| {
            let numbers = ranges.iter().flat_map(|&(first, last)| first..=last);
            numbers.map(|number| format!("{prefix}{number}")).collect::<Vec<_>>()
        };
        let risc = |registers, base_pointer, spoil| Self {
            registers,
            base_pointer,
            classes: &[],
            add: "add TO, TO, FROM",
            copy: "mov TO, FROM",
            spoil,
            clobbers: &[],
        };
        let x86 = |registers, base_pointer, classes| Self {
            registers,
            base_pointer,
            classes,
            add: "add FROM, TO",
            copy: "mov FROM, TO",
            spoil: "not %NAME",
            clobbers: &["dirflag", "fpsr", "flags"],
        };
        match processor.architecture {
            Architecture::X86_64 => x86(
                [named(&["rax", "rcx", "rdx", "rsi", "rdi"]), numbered("r", &[(8, 15)])].concat(),
                "rbx",
                &[
                    ("Q", &["rax", "rbx", "rcx", "rdx"]),
                    ("R", &["rax", "rbx", "rcx", "rdx", "rsi", "rdi"]),
                ],
            ),
            Architecture::I686 => x86(
                named(&["eax", "ebx", "ecx", "edx", "edi"]),
                "esi",
                &[("q", &["eax", "ebx", "ecx", "edx"]), ("Q", &["eax", "ebx", "ecx", "edx"])],
            ),
            Architecture::AArch64 => {
                risc(numbered("x", &[(0, 17), (20, 28)]), "x19", "mvn NAME, NAME")
            }
            Architecture::Arm if processor.subset == Some(Subset::Thumb1) => Self {
                add: "adds TO, TO, FROM",
                clobbers: &["cc"],
                ..risc(numbered("r", &[(0, 5)]), "r6", "mvns NAME, NAME")
            },
            Architecture::Arm if processor.subset == Some(Subset::Thumb2) => Self {
                classes: &[("l", &["r0", "r1", "r2", "r3", "r4", "r5", "r6"])],
                ..risc(numbered("r", &[(0, 5), (8, 12)]), "r6", "mvn NAME, NAME")
            },
            Architecture::Arm => {
                risc(numbered("r", &[(0, 5), (7, 10), (12, 12)]), "r6", "mvn NAME, NAME")
            }
            Architecture::RiscV => {
                let last = if processor.subset == Some(Subset::RiscVE) { 15 } else { 31 };
                let registers = numbered("x", &[(5, 7), (10, last)]);
                Self { copy: "mv TO, FROM", ..risc(registers, "x9", "not NAME, NAME") }
            }
            Architecture::Mips => Self {
                add: "addu TO, TO, FROM",
                copy: "move TO, FROM",
                clobbers: &["$1"],
                ..risc(numbered("$", &[(2, 22), (24, 25)]), "$23", "not $NAME, $NAME")
            },
            // The base pointer is the first callee-saved register.
            Architecture::Hexagon => Self {
                add: "TO = add(TO, FROM)",
                copy: "TO = FROM",
                ..risc(numbered("r", &[(0, 15), (17, 18), (20, 28)]), "r16", "NAME = #-1")
            },
        }
    }
}

/// The statement adds each input to the first tied operand, doubles the other tied operands, and
/// copies the sum to each output.
struct Statement<'c> {
    tied: Vec<Value<'c>>,
    inputs: Vec<Value<'c>>,
    outputs: usize,
    /// For the tied operands, the outputs and the inputs, in that order.
    constraints: Vec<String>,
    clobbers: Vec<String>,
}

impl<'c> Body<'_, 'c> {
    /// A tight statement has narrow constraints, and clobbers nearly every other register.
    pub fn assembly(&mut self, is_tight: bool) -> Result<()> {
        let dialect = Dialect::of(self.recipe.processor);
        let statement = self.choose_statement(&dialect, is_tight)?;
        let results = match self.role {
            Role::Reference => self.imitate(&statement)?,
            Role::Subject => self.emit_statement(&dialect, &statement)?,
        };
        results.into_iter().try_for_each(|result| match self.rng.bool() {
            true => self.assign(result),
            false => self.absorb(result),
        })
    }

    fn choose_statement(&mut self, dialect: &Dialect, is_tight: bool) -> Result<Statement<'c>> {
        let mut registers = dialect.registers.clone();
        if !self.has(Feature::VariableFrames) && !self.has(Feature::Asan) {
            registers.push(dialect.base_pointer.into());
        }
        self.rng.shuffle(&mut registers);
        if self.rng.bool() {
            // Deals the registers of the narrowest class first.
            registers.sort_by_key(|r| !dialect.classes.iter().take(1).any(|c| c.1.contains(&&**r)));
        }
        let count = self.rng.usize(1..=if is_tight { 5 } else { 3 });
        let mut clobbers = registers.split_off(count);
        let spared = *pick(&mut self.rng, &[0, 0, 0, 1, 2, 4]);
        clobbers.truncate(if is_tight { clobbers.len().saturating_sub(spared) } else { 0 });

        let constrain = |register: &String| {
            let classes = dialect.classes.iter().filter(|class| class.1.contains(&&**register));
            match self.rng.choice(classes.collect::<Vec<_>>()) {
                _ if !is_tight => "r".into(),
                _ if one_in(&mut self.rng, 5) => format!("{{{register}}}"),
                Some(class) if !one_in(&mut self.rng, 3) => class.0.into(),
                _ => "r".into(),
            }
        };
        let constraints = registers.iter().map(constrain).collect();
        let tied = self.rng.usize(1..=count);
        let outputs = self.rng.usize(..=(count - tied).min(1));
        let word = self.word();
        let mut operands =
            |count| (0..count).map(|_| self.operand(word)).collect::<Result<Vec<_>>>();
        let inputs = operands(count - tied - outputs)?;
        Ok(Statement { tied: operands(tied)?, inputs, outputs, constraints, clobbers })
    }

    fn imitate(&self, statement: &Statement<'c>) -> Result<Vec<Value<'c>>> {
        let add = |a, b| self.emit.binary(Opcode::Add, a, b);
        let sum = statement.inputs.iter().copied().try_fold(statement.tied[0], add)?;
        let doubled = statement.tied[1..].iter().map(|&value| add(value, value));
        [Ok(sum)]
            .into_iter()
            .chain(doubled)
            .chain((0..statement.outputs).map(|_| Ok(sum)))
            .collect()
    }

    fn emit_statement(
        &self,
        dialect: &Dialect,
        statement: &Statement<'c>,
    ) -> Result<Vec<Value<'c>>> {
        let (emit, word) = (self.emit, self.word());
        let count = statement.tied.len() + statement.outputs;
        let arguments = statement.inputs.iter().chain(&statement.tied);
        let arguments: Vec<_> = arguments.map(|argument| argument.llvm.into()).collect();
        let result = match count {
            1 => emit.ty(word),
            _ => emit.context.struct_type(&vec![emit.ty(word); count], false).into(),
        };
        let ty = result.fn_type(&vec![emit.ty(word).into(); arguments.len()], false);
        let (text, constraints) = (statement.text(dialect), statement.constraints(dialect));
        let assembly =
            emit.context.create_inline_asm(ty, text, constraints, true, false, None, false);
        let call = emit.builder.build_indirect_call(ty, assembly, &arguments, "")?;
        let result = call.try_as_basic_value().unwrap_basic();
        let BasicValueEnum::StructValue(results) = result else {
            return Ok(vec![Value::new(word, result)]);
        };
        (0..count as u32)
            .map(|index| {
                Ok(Value::new(word, emit.builder.build_extract_value(results, index, "")?))
            })
            .collect()
    }
}

impl Statement<'_> {
    fn text(&self, dialect: &Dialect) -> String {
        let line = |template: &str, to: usize, from: usize| {
            template.replace("TO", &format!("${to}")).replace("FROM", &format!("${from}"))
        };
        let (tied, results) = (self.tied.len(), self.tied.len() + self.outputs);
        let mut lines: Vec<_> =
            self.clobbers.iter().map(|name| dialect.spoil.replace("NAME", name)).collect();
        lines.extend((results..self.constraints.len()).map(|input| line(dialect.add, 0, input)));
        lines.extend((1..tied).map(|operand| line(dialect.add, operand, operand)));
        lines.extend((tied..results).map(|output| line(dialect.copy, output, 0)));
        lines.join("\n")
    }

    fn constraints(&self, dialect: &Dialect) -> String {
        let (results, inputs) = self.constraints.split_at(self.tied.len() + self.outputs);
        let mut all: Vec<_> = results.iter().map(|constraint| format!("={constraint}")).collect();
        if inputs.len() > 1 {
            // The sum is written before the last input is read.
            all[0].insert(1, '&');
        }
        all.extend_from_slice(inputs);
        all.extend((0..self.tied.len()).map(|operand| operand.to_string()));
        let clobbers =
            self.clobbers.iter().map(String::as_str).chain(dialect.clobbers.iter().copied());
        all.extend(clobbers.map(|name| format!("~{{{name}}}")));
        all.join(",")
    }
}
