//! The changes that the pass must make to a function before it can be allocated.

use super::lower::Lowered;
use super::reply::{Preparation, Reply, Sheltered};
use super::request::InstructionFlags;
use crate::frontend::rules;
use crate::frontend::shelter::{self, Shelters, Value};
use crate::regalloc::problem::Inst;

/// What must be done whatever the allocator.
pub fn for_soundness(lowered: &Lowered) -> Option<Reply> {
    let returns_twice = |inst: Inst| {
        let source = lowered.sources[inst];
        source.flags.contains(InstructionFlags::RETURNS_TWICE)
            || rules::is_builtin_setjmp(source.opcode)
    };
    let problem = &lowered.problem;
    let mut all = Vec::from_iter(shelters(lowered, shelter::across_setjmp(problem, returns_twice)));
    for (inst, source) in &lowered.sources {
        if source.flags.contains(InstructionFlags::CHECKS_TYPE) {
            let lost = lowered.frame_code.lost_to_call_check(problem, inst);
            all.extend(lost.into_iter().map(|reg| (inst, Preparation::Destroy(reg))));
        }
    }
    let leader = problem.blocks[problem.entry()].insts().skip(1);
    let mut leader =
        leader.filter(|&inst| rules::belongs_to_prologue(lowered.sources[inst].opcode));
    all.extend(leader.next().map(|inst| (inst, Preparation::Hoist)));
    reply(all)
}

/// For a function that has run out of registers.
pub fn for_relief(lowered: &Lowered) -> Option<Reply> {
    let fixed = shelter::across_assembly(&lowered.problem, |i| lowered.sources[i].is_assembly());
    // A convention may leave a tail call one register, which cannot hold both base and index.
    let jumps_through_memory = lowered.sources.iter().filter(|(_, source)| {
        source.flags.contains(InstructionFlags::RETURN | InstructionFlags::LOADS)
            && source.variables().count() > 1
    });
    let unfolds = jumps_through_memory.map(|(inst, _)| (inst, Preparation::Unfold));
    // Half of a pair takes up the whole pair, which inline assembly may not leave free.
    let takes_parts = lowered.sources.iter().filter(|(_, source)| {
        source.opcode == "INLINEASM" && source.variables().any(|(_, register)| register.sub != 0)
    });
    let narrowings = takes_parts.map(|(inst, _)| (inst, Preparation::Narrow));
    reply(shelters(lowered, fixed).chain(unfolds).chain(narrowings).collect())
}

fn shelters(lowered: &Lowered, shelters: Shelters) -> impl Iterator<Item = (Inst, Preparation)> {
    shelters.into_iter().map(|(inst, value)| {
        let value = match value {
            Value::Var(var) => Sheltered::Virtual(lowered.problem.vars[var].label),
            Value::Fixed(reg, class) => {
                Sheltered::Physical { reg, class: lowered.subtarget.class_ids[class] }
            }
        };
        (inst, Preparation::Shelter(value))
    })
}

fn reply(preparations: Vec<(Inst, Preparation)>) -> Option<Reply> {
    (!preparations.is_empty()).then_some(Reply::Prepare(preparations))
}
