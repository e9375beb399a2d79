//! The changes that a front end must make to a function before it can be allocated.

use std::collections::BTreeMap;

use super::{Lowered, live_across, opcodes};
use crate::frontend::edits::Preparation;
use crate::frontend::machine_function::InstructionFlags;
use crate::regalloc::problem::{Access, Block, Inst};

pub type Preparations = Vec<(Inst, Preparation)>;

/// What must be done whatever the allocator.
pub fn for_soundness(lowered: &Lowered) -> Preparations {
    let returns_twice = |inst: Inst| {
        let source = lowered.sources[inst];
        source.has(InstructionFlags::RETURNS_TWICE) || opcodes::is_builtin_setjmp(source.opcode)
    };
    let problem = &lowered.problem;
    let mut all = live_across::setjmp(problem, returns_twice);
    for (inst, source) in &lowered.sources {
        if source.has(InstructionFlags::CHECKS_TYPE) {
            let lost = lowered.lost_to_call_check(inst);
            all.extend(lost.into_iter().map(|reg| (inst, Preparation::Destroy(reg))));
        }
    }
    let leader = problem.blocks[problem.entry()].insts().skip(1);
    let mut leader =
        leader.filter(|&inst| opcodes::belongs_to_prologue(lowered.sources[inst].opcode));
    all.extend(leader.next().map(|inst| (inst, Preparation::Hoist)));
    all.extend(strays(lowered));
    all
}

/// Sinks what [stays with its readers](crate::frontend::target::Traits::stays_with_readers), where LLVM
/// has hoisted it and they are all in one block.
fn strays(lowered: &Lowered) -> Preparations {
    let (problem, stays) = (&lowered.problem, lowered.subtarget.traits().stays_with_readers);
    let sources = lowered.sources.iter().filter(|(_, source)| stays(source.opcode));
    let results =
        sources.filter_map(|(inst, _)| Some((problem.insts[inst].operands.first()?.var, inst)));
    let mut found: BTreeMap<_, _> = results.map(|(var, inst)| (var, (inst, Vec::new()))).collect();
    if found.is_empty() {
        return Vec::new();
    }
    for block in problem.blocks.keys() {
        for inst in problem.blocks[block].insts() {
            for operand in &problem.insts[inst].operands {
                let others = found.get_mut(&operand.var).filter(|(own, _)| *own != inst);
                others.into_iter().for_each(|(_, all)| all.push((block, inst, operand.access)));
            }
        }
    }
    let sink = |(inst, mentions): (Inst, Vec<(Block, Inst, Access)>)| {
        let &(block, first, _) = mentions.first()?;
        let is_local =
            mentions.iter().all(|&(at, _, access)| (at, access) == (block, Access::Read));
        (is_local && !problem.blocks[block].insts.contains(&inst.as_u32()))
            .then_some((inst, Preparation::Sink(first)))
    };
    found.into_values().filter_map(sink).collect()
}

/// For a function that has run out of registers.
pub fn for_relief(lowered: &Lowered) -> Preparations {
    // A convention may leave a tail call one register, which cannot hold both base and index.
    let jumps_through_memory = lowered.sources.iter().filter(|(_, source)| {
        source.has(InstructionFlags::RETURN | InstructionFlags::LOADS)
            && source.variables().count() > 1
    });
    let unfolds = jumps_through_memory.map(|(inst, _)| (inst, Preparation::Unfold));
    // Half of a pair takes up the whole pair, which inline assembly may not leave free.
    let takes_parts = lowered.sources.iter().filter(|(_, source)| {
        source.opcode == "INLINEASM"
            && source.variables().any(|(_, register)| register.sub.is_some())
    });
    let narrowings = takes_parts.map(|(inst, _)| (inst, Preparation::Narrow));
    live_across::assembly(lowered).into_iter().chain(unfolds).chain(narrowings).collect()
}

/// Whether a second instruction just like `inst` would be right, in an unrolled loop.
pub fn can_repeat(lowered: &Lowered, inst: Inst) -> bool {
    let source = lowered.sources[inst];
    !source.has(InstructionFlags::UNIQUE)
        && !lowered.problem.insts[inst].exclusive
        && !lowered.subtarget.traits().ends_hardware_loop(source.opcode)
}
