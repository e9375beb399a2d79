//! Greedy's result for a module, which the user hands over as MIR that llc stopped after allocation.
//!
//! By then LLVM has dropped the copies that it coalesced and forgotten which variable is where, so
//! text cannot lift a function into an allocation. It prices it, as a bound to beat.

use rustc_hash::FxHashMap;

use super::syntax::scan::split_list;
use super::syntax::{Document, Function, Instruction, Module, OperandKind, Register};
use super::{Described, Error, Result, Target, guard, ident};
use crate::frontend::lower::Lowered;
use crate::frontend::target::Architecture;
use crate::regalloc::allocators::Incumbent;
use crate::regalloc::cost::finished::{self, FinishedBlock, Line, LineKind};
use crate::regalloc::problem::{InstKind, UnitSet};

const REMEDY: &str = "make it from the same module and flags, with `-stop-after=virtregrewriter`";

pub struct Incumbents<'a> {
    module: Module<'a>,
    documents: FxHashMap<String, Document<'a>>,
}

impl<'a> Incumbents<'a> {
    /// Finds every fault of `text`, which must be `input` allocated.
    pub fn read(text: &'a str, input: &Module) -> Result<Self> {
        let module = Module::split(text)?;
        let named = |&document: &Document<'a>| Ok((document.name()?, document));
        let documents = module.documents.iter().map(named).collect::<Result<_>>()?;
        let this = Self { module, documents };
        let ir = &this.module.ir;
        // Functions refer to the IR's values and metadata by number.
        let mut expected = significant_lines(input.ir.text);
        let stray = significant_lines(ir.text).find(|&line| expected.next() != Some(line));
        if stray.is_some() || expected.next().is_some() {
            let line = stray.map_or(ir.line, |line| ir.line_of(line));
            return Err(Error::malformed(line, "its IR is not the input's").with_remedy(REMEDY));
        }
        let architecture = guard::check_module(&this.module)?;
        this.module
            .documents
            .iter()
            .try_for_each(|&document| this.check(document, architecture))?;
        Ok(this)
    }

    fn check(&self, document: Document<'a>, architecture: Architecture) -> Result<()> {
        let function = self.module.parse(document)?;
        let virtual_register = function.registers.iter().find(|register| register.is_used);
        guard::check_round_trip(&self.module, architecture, &function, guard::LLVM_MAJOR)
            .and(virtual_register.map_or(Ok(()), |register| {
                Err(Error::malformed(register.line, "it is not allocated").with_remedy(REMEDY))
            }))
            .map_err(|error| error.in_function(&function.name))
    }

    /// What to write for the function `name`, if greedy wins.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.documents.get(name).map(|document| document.text)
    }

    /// `None` if greedy's function is absent or has other blocks.
    pub fn of(&self, described: &Described, lowered: &Lowered) -> Option<Incumbent> {
        let function = self.module.parse(*self.documents.get(&described.syntax.name)?).ok()?;
        let problem = &lowered.problem;
        if function.blocks.len() != problem.blocks.len() {
            return None;
        }
        let slots = spill_slots(&function);
        let line = |instruction| line(instruction, described.target, &slots);
        let blocks = problem.blocks.iter().zip(&function.blocks).map(|((block, data), theirs)| {
            let plain = data.insts().filter(|&inst| problem.insts[inst].kind == InstKind::Plain);
            FinishedBlock {
                block,
                lines: theirs.instructions.iter().map(line).collect(),
                plain: plain.map(|inst| line(described.sources[inst].text)).collect(),
            }
        });
        let tally = finished::tally(problem, &blocks.collect::<Vec<_>>());
        Some(Incumbent { tally, slot_bytes: slots.values().sum(), lifted: None, is_trusted: true })
    }
}

/// The first lines name the file that llc read, and the last may say that Regatta allocated it.
fn significant_lines(ir: &str) -> impl Iterator<Item = &str> {
    let lines = ir.lines().map(str::trim_ascii).filter(|line| !ident::is_definition(line));
    lines.filter(|line| {
        !line.is_empty() && !line.starts_with(';') && !line.starts_with("source_filename")
    })
}

/// The size of each, by its number.
fn spill_slots(function: &Function) -> FxHashMap<u32, u64> {
    let slots = function.stack.iter().filter(|object| object.kind == "spill-slot");
    slots.map(|object| (object.id, object.size)).collect()
}

fn line(instruction: &Instruction, target: &Target, slots: &FxHashMap<u32, u64>) -> Line {
    let explicit = instruction.operands.iter().filter_map(|operand| operand.register());
    let explicit = explicit.filter(|operand| !operand.flags.implicit);
    let named: Vec<(bool, UnitSet)> = explicit
        .filter_map(|operand| match operand.register {
            Register::Physical(name) => {
                Some((operand.flags.def, target.subtarget.machine.units(target.register(name)?)))
            }
            _ => None,
        })
        .collect();
    let names_slot = (instruction.operands.iter()).any(
        |operand| matches!(operand.kind, OperandKind::StackObject(id) if slots.contains_key(&id)),
    );
    let count = |verb| {
        let words = split_list(instruction.memory).flat_map(|access| access.split([' ', '(']));
        words.filter(|&word| word == verb).count() as u32
    };
    let (loads, stores) = (count("load"), count("store"));
    let kind = match (instruction.opcode, &named[..]) {
        _ if instruction.is_debug() => LineKind::Free,
        ("KILL" | "IMPLICIT_DEF", _) => LineKind::Free,
        ("COPY" | "SUBREG_TO_REG", [(_, to), (_, from)])
            if (*from - *to).is_empty() && !from.is_empty() =>
        {
            LineKind::Free
        }
        ("COPY" | "SUBREG_TO_REG", _) => LineKind::Move,
        (_, [(false, _)]) if names_slot && (loads, stores) == (0, 1) => LineKind::Spill,
        (_, [(true, _)]) if names_slot && (loads, stores) == (1, 0) => LineKind::Reload,
        _ => LineKind::Other,
    };
    let is_real = !instruction.is_debug();
    let registers =
        named.iter().filter(|_| is_real).fold(UnitSet::EMPTY, |all, named| all | named.1);
    Line { kind, accesses: loads + stores, registers, names_slot: names_slot && is_real }
}
