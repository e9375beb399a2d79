//! What one instruction demands: its operands, their classes and ties, and its clobbers.

use super::{Lowering, Source};
use crate::frontend::rules;
use crate::frontend::target::Architecture;
use crate::frontend::target::description::{self, InstructionFlags, OperandClass};
use crate::frontend::text::syntax::{
    Bundling, Instruction, OperandKind, Register, RegisterOperand, scan::split_list,
};
use crate::frontend::text::{Error, Result};
use crate::regalloc::problem::{
    ClobberSet, Clobbers, FixedOperand, InstData, Operand, Reg, RegMask, SubIndex, Var, VarData,
};

impl<'f> Lowering<'f> {
    pub(super) fn instruction(&mut self, text: &'f Instruction<'f>) -> Result<()> {
        let source = self.source(text)?;
        let flags = source.description.flags;
        let mut data = InstData {
            terminator: flags.contains(InstructionFlags::TERMINATOR),
            needs_frame: flags.contains(InstructionFlags::CALL)
                && !flags.contains(InstructionFlags::RETURN),
            ..InstData::default()
        };
        let is_restricted = self.is_restricted(text);
        for (position, operand) in text.operands.iter().enumerate() {
            match operand.kind {
                OperandKind::Register(ref written) => match written.register {
                    Register::Virtual(index) => {
                        let var = self.var(index)?;
                        data.operands.push(self.operand(source, position, var, is_restricted)?);
                    }
                    Register::Physical(name) => {
                        data.fixed.extend(self.fixed(source, position, name, written)?)
                    }
                    Register::None => {}
                },
                OperandKind::RegisterMask(_) | OperandKind::CustomRegisterMask(_) => {
                    data.clobbers = Some(self.clobbers(operand.text, operand.kind, text.line)?);
                }
                OperandKind::StackObject(_) | OperandKind::FixedStackObject(_) => {
                    data.needs_frame = true
                }
                _ => {}
            }
        }
        if !is_restricted || text.opcode == "COPY" {
            self.add_options(source, &mut data);
        }
        if flags.contains(InstructionFlags::RETURN) {
            rules::follow_epilogue(&self.out.problem, &mut data);
        }
        rules::note_abort_status(text.opcode, &mut data);
        self.out.problem.insts.push(data);
        self.out.sources.push(source);
        Ok(())
    }

    fn source(&self, text: &'f Instruction<'f>) -> Result<Source<'f>> {
        let Instruction { opcode, line, .. } = *text;
        let description = self.out.target.description.instructions.named(opcode);
        let description = description
            .ok_or_else(|| Error::malformed(line, format!("unknown opcode `{opcode}`")))?;
        if text.bundling != Bundling::Alone {
            return Err(Error::unsupported(line, "instruction bundles are not supported"));
        }
        let explicit = text.operands.iter().filter(|operand| match operand.kind {
            OperandKind::Register(register) => !register.flags.implicit,
            OperandKind::RegisterMask(_) | OperandKind::CustomRegisterMask(_) => false,
            _ => true,
        });
        let (found, wanted) = (explicit.count(), description.operands.len());
        let open_ended =
            description.flags.intersects(InstructionFlags::VARIADIC | InstructionFlags::META);
        if found != wanted && !(open_ended && found > wanted) {
            return Err(Error::malformed(
                line,
                format!("`{opcode}` takes {wanted} operands, not {found}"),
            ));
        }
        Ok(Source { text, description })
    }

    /// Whether the operands must stay within their declared classes.
    fn is_restricted(&self, text: &Instruction) -> bool {
        let restricts = |name| self.out.target.conventions.restricts_others(name);
        text.operands.iter().filter_map(|operand| operand.register()).any(|operand| {
            operand.sub_register.is_some_and(restricts)
                || match operand.register {
                    Register::Virtual(index) => {
                        restricts(self.out.function.registers[index as usize].class)
                    }
                    Register::Physical(name) => restricts(name),
                    Register::None => false,
                }
        })
    }

    fn var(&mut self, index: u32) -> Result<Var> {
        if let Some(var) = self.out.vars[index as usize] {
            return Ok(var);
        }
        let (target, register) = (&self.out.target, &self.out.function.registers[index as usize]);
        let (name, line) = (register.class, register.line);
        let declared = target.description.classes.position(name);
        let declared = declared
            .ok_or_else(|| Error::malformed(line, format!("unknown register class `{name}`")))?;
        let class = target.home(declared).ok_or_else(|| {
            Error::unsupported(
                line,
                format!(
                    "the class `{name}` cannot be allocated with this function's target features"
                ),
            )
        })?;
        let var = self
            .out
            .problem
            .vars
            .push(VarData { class, label: register.name.parse().unwrap_or(index) });
        self.declared[var] = declared;
        self.out.vars[index as usize] = Some(var);
        Ok(var)
    }

    fn operand(
        &self,
        source: Source,
        position: usize,
        var: Var,
        is_restricted: bool,
    ) -> Result<Operand> {
        let line = source.text.line;
        let Some(written) = source.text.operands[position].register() else {
            unreachable!("a variable is a register")
        };
        let sub = written.sub_register.map(|name| {
            let unknown = || Error::malformed(line, format!("unknown sub-register index `{name}`"));
            self.out.target.sub_index(name).ok_or_else(unknown)
        });
        let sub = sub.transpose()?;
        let access = rules::access(written.flags.def, written.flags.undef, sub.is_some());
        let described =
            source.description.operands.get(position).filter(|_| !written.flags.implicit);
        let tie = written
            .tied_def
            .map(|def| def as usize)
            .or(described.and_then(|operand| operand.tied_to));
        let tied_to = tie.map(|def| {
            let cause = "a virtual register is tied to something that is not one";
            source
                .variable_at(def)
                .and_then(|index| u8::try_from(index).ok())
                .ok_or_else(|| Error::malformed(line, cause))
        });
        Ok(Operand {
            var,
            access,
            sub,
            allowed: self.allowed(
                source,
                self.demanded(
                    source,
                    described,
                    tie.filter(|&def| def < position).unwrap_or(position),
                ),
                (var, sub),
                is_restricted,
            ),
            early: written.flags.early_clobber
                || described.is_some_and(|operand| operand.early_clobber),
            tied_to: tied_to.transpose()?,
        })
    }

    /// The class that the opcode asks of an operand. Inline assembly's is in the flag word before the
    /// operand at `position`, which llc spells out as `/* reguse:GR32 */`.
    fn demanded(
        &self,
        source: Source,
        described: Option<&description::Operand>,
        position: usize,
    ) -> Option<usize> {
        let target = &self.out.target;
        let classes = &target.description.classes;
        if source.text.opcode.starts_with("INLINEASM") {
            source.text.operands[position].register().filter(|written| !written.flags.implicit)?;
            let word = source.text.operands[..position].iter().rfind(|o| o.text.ends_with("*/"))?;
            if word.text.contains("/* mem:") && target.architecture == Architecture::I686 {
                return classes.position(target.conventions.pointer_class(0)?);
            }
            let (_, name) = word.text.split_once("/* reg")?.1.split_once(':')?;
            return classes.position(&name.split(' ').next()?.to_ascii_lowercase());
        }
        classes.position(match &described?.class {
            OperandClass::Class(name) => name,
            OperandClass::Pointer(kind) => target.conventions.pointer_class(*kind)?,
            OperandClass::None => return None,
        })
    }

    /// The declared class meets the demands of all the variable's operands at once. Each operand's
    /// own demand is wider, which lets a split piece of the variable use more registers.
    fn allowed(
        &self,
        source: Source,
        demanded: Option<usize>,
        (var, sub): (Var, Option<SubIndex>),
        is_restricted: bool,
    ) -> RegMask {
        let target = &self.out.target;
        let home = self.out.problem.vars[var].class;
        let has_part =
            || target.machine.select(home, |reg| target.machine.part(reg, sub).is_some());
        let allowed = demanded.map_or_else(has_part, |class| target.within(home, sub, class));
        let takes_any = rules::takes_any_register(source.text.opcode);
        if is_restricted || (demanded.is_none() && !takes_any) {
            return allowed & target.within(home, None, self.declared[var]);
        }
        allowed
    }

    /// A register that neither the allocator nor its inserted code can touch is left out.
    fn fixed(
        &self,
        source: Source,
        position: usize,
        name: &str,
        written: &RegisterOperand,
    ) -> Result<Option<FixedOperand>> {
        let target = &self.out.target;
        let reg = self.register(name, source.text.line)?;
        let access = rules::access(written.flags.def, written.flags.undef, false);
        let described = source.description.operands.get(position);
        let early =
            written.flags.early_clobber || described.is_some_and(|operand| operand.early_clobber);
        let matters =
            target.machine.units(reg).overlaps(target.machine.allocatable_units() | target.flags);
        Ok(matters.then_some(FixedOperand { reg, access, early }))
    }

    fn register(&self, name: &str, line: u32) -> Result<Reg> {
        let unknown = || Error::malformed(line, format!("unknown register `${name}`"));
        self.out.target.register(name).ok_or_else(unknown)
    }

    fn clobbers(&mut self, text: &'f str, mask: OperandKind, line: u32) -> Result<Clobbers> {
        if let Some(&clobbers) = self.clobbers_by_text.get(text) {
            return Ok(clobbers);
        }
        let target = &self.out.target;
        let preserved: Vec<&str> = match mask {
            OperandKind::CustomRegisterMask(list) => {
                split_list(list).map(|name| name.trim_start_matches('$')).collect()
            }
            _ => {
                let set = target.description.callee_saved_sets.named(text);
                let set = set.ok_or_else(|| {
                    Error::malformed(line, format!("unknown register mask `{text}`"))
                })?;
                set.preserved.iter().map(String::as_str).collect()
            }
        };
        let preserved =
            preserved.iter().map(|name| self.register(name, line)).collect::<Result<Vec<_>>>()?;
        let mut registers: Vec<Reg> =
            target.machine.classes.values().flat_map(|class| &class.order).copied().collect();
        registers.retain(|reg| !preserved.contains(reg));
        registers.sort_unstable();
        registers.dedup();
        let clobbers = self.out.problem.clobber_sets.push(ClobberSet { registers });
        self.clobbers_by_text.insert(text, clobbers);
        Ok(clobbers)
    }
}

impl Source<'_> {
    /// The places in the text of the problem's operands, which are the virtual registers in order.
    pub fn variable_positions(&self) -> impl Iterator<Item = usize> {
        let operands = self.text.operands.iter().enumerate();
        operands
            .filter(|(_, operand)| {
                operand.register().is_some_and(|r| matches!(r.register, Register::Virtual(_)))
            })
            .map(|(position, _)| position)
    }

    /// The problem's number for the operand at `position` of the text.
    pub fn variable_at(&self, position: usize) -> Option<usize> {
        self.variable_positions().position(|found| found == position)
    }
}
