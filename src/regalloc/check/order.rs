//! The proof that a block's instructions may run in another order: no two that have traded places
//! depend on each other, and each read of a fixed register finds the value that it did.

use std::collections::{BTreeMap, BTreeSet};

use super::{Fault, FaultKind};
use crate::regalloc::problem::{
    Allocation, Block, Inst, InstData, Problem, Site, StateAccess, UnitSet,
};

fn fault(problem: &Problem, block: Block, reason: String) -> Fault {
    Fault::at(problem, Site::Block(block), &[], None, FaultKind::Order.because(reason))
}

/// Whether each new order has its block's instructions, once each.
pub fn check_form(problem: &Problem, allocation: &Allocation) -> Result<(), Fault> {
    let mut reordered = problem.blocks.keys().filter(|&block| !allocation.order[block].is_empty());
    reordered.try_for_each(|block| check_members(problem, block, &allocation.order[block]))
}

pub fn check_members(problem: &Problem, block: Block, order: &[Inst]) -> Result<(), Fault> {
    let mut sorted = order.to_vec();
    sorted.sort_unstable();
    match sorted.into_iter().eq(problem.blocks[block].insts()) {
        true => Ok(()),
        false => Err(fault(problem, block, "its order is of other instructions".to_owned())),
    }
}

/// `live` is the fixed units that are read after `block`.
pub fn check(problem: &Problem, block: Block, order: &[Inst], live: UnitSet) -> Result<(), Fault> {
    check_with(problem, block, order, live, |insts| timed_dependence(problem, insts))
}

/// `hidden` says why two instructions must keep their order, if their operands do not show it.
pub fn check_with(
    problem: &Problem,
    block: Block,
    order: &[Inst],
    live: UnitSet,
    hidden: impl Fn([Inst; 2]) -> Option<&'static str>,
) -> Result<(), Fault> {
    let before = fixed_flow(problem, problem.blocks[block].insts(), live);
    let after = fixed_flow(problem, order.iter().copied(), live);
    if let Some((&(reader, _), _)) = before.iter().find(|&(read, writer)| after[read] != *writer) {
        let reason = "a fixed register has another writer than it had".to_owned();
        return Err(Fault { inst: reader, ..fault(problem, block, reason) });
    }
    let mut placed = BTreeSet::new();
    for &first in order {
        for &second in placed.range(first..) {
            if let Some(cause) =
                dependence(problem, [first, second]).or_else(|| hidden([first, second]))
            {
                let reason = format!("{second} has passed {first}, but {cause}");
                return Err(Fault { inst: Some(second), ..fault(problem, block, reason) });
            }
        }
        placed.insert(first);
    }
    Ok(())
}

/// For each instruction and fixed unit that it reads, the instruction whose value it finds. `None` stands
/// for the end of the block, which reads what is `live`, and for its start.
fn fixed_flow(
    problem: &Problem,
    insts: impl Iterator<Item = Inst>,
    live: UnitSet,
) -> BTreeMap<(Option<Inst>, usize), Option<Inst>> {
    let (mut flow, mut writers) = (BTreeMap::new(), [None; UnitSet::CAPACITY]);
    for inst in insts {
        let (machine, data) = (&problem.machine, &problem.insts[inst]);
        flow.extend(
            data.fixed_reads(machine).iter().map(|unit| ((Some(inst), unit), writers[unit])),
        );
        data.fixed_writes(machine).iter().for_each(|unit| writers[unit] = Some(inst));
    }
    flow.extend(live.iter().map(|unit| ((None, unit), writers[unit])));
    flow
}

/// Why two instructions must keep their order, by what the problem says of each.
fn dependence(problem: &Problem, insts: [Inst; 2]) -> Option<&'static str> {
    let [a, b] = insts.map(|inst| &problem.insts[inst]);
    let is_barrier =
        |data: &InstData| data.terminator || data.in_block_prologue || data.clobbers.is_some();
    let spoils_variable = |writer: &InstData, other: &InstData| {
        writer.operands.iter().filter(|written| written.access.writes()).any(|written| {
            let mut mentions = other.operands.iter().filter(|operand| operand.var == written.var);
            mentions.any(|operand| operand.access.reads() || operand.access.writes())
        })
    };
    let causes = [
        (is_barrier(a) || is_barrier(b), "one is a barrier"),
        (spoils_variable(a, b) || spoils_variable(b, a), "they share a variable"),
    ];
    causes.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
}

fn timed_dependence(problem: &Problem, insts: [Inst; 2]) -> Option<&'static str> {
    let Some(timing) = &problem.timing else { return Some("their effects are not known") };
    let [x, y] = insts.map(|inst| &timing.effects[inst]);
    let shares_state = x.state.iter().any(|&(piece, access)| {
        let clashes = |other| access != other || access == StateAccess::Write;
        y.state.iter().any(|&(other_piece, other)| piece == other_piece && clashes(other))
    });
    let shares_memory = ((x.stores && (y.loads || y.stores)) || (x.loads && y.stores))
        && !timing.are_apart(insts[0], insts[1]);
    let causes = [
        (x.is_barrier || y.is_barrier, "one is a barrier"),
        (shares_state, "they share machine state"),
        (shares_memory, "they may share memory"),
    ];
    causes.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
}
