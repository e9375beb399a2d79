//! The proof that a block's instructions may run in another order: no two that have traded places
//! depend on each other.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;

use super::{Fault, FaultKind};
use crate::regalloc::problem::{
    Allocation, Block, Inst, InstData, Problem, Site, StateAccess, UnitSet,
};

fn fault(problem: &Problem, block: Block, reason: String) -> Fault {
    Fault::at(problem, Site::Block(block), &[], None, FaultKind::Order.because(reason))
}

/// Whether each new order has its block's instructions, once each.
pub fn check_form(problem: &Problem, allocation: &Allocation) -> Result<(), Fault> {
    for (block, data) in &problem.blocks {
        let mut sorted = allocation.order[block].clone();
        sorted.sort_unstable();
        if !sorted.is_empty() && !sorted.into_iter().eq(data.insts()) {
            return Err(fault(problem, block, "its order is of other instructions".to_owned()));
        }
    }
    Ok(())
}

/// `live` is the fixed units that are read after `block`.
pub fn check(
    problem: &Problem,
    block: Block,
    order: &[Inst],
    mut live: UnitSet,
) -> Result<(), Fault> {
    let (machine, data) = (&*problem.machine, &problem.blocks[block]);
    let mut live_after = vec![UnitSet::EMPTY; order.len()];
    for (inst, live_after) in data.insts().zip(&mut live_after).rev() {
        *live_after = live;
        let data = &problem.insts[inst];
        live = (live - data.fixed_writes(machine)) | data.fixed_reads(machine);
    }
    let live_after = |inst: Inst| live_after[inst.index() - data.insts.start as usize];
    let mut placed = BTreeSet::new();
    for &first in order {
        for &second in placed.range(first..) {
            let live = live_after(first) | live_after(second);
            if let Some(cause) = dependence(problem, [first, second], live) {
                let reason = format!("{second} has passed {first}, but {cause}");
                return Err(Fault { inst: Some(second), ..fault(problem, block, reason) });
            }
        }
        placed.insert(first);
    }
    Ok(())
}

/// Why two instructions must keep their order. `live` is the fixed units that are live after
/// either.
fn dependence(problem: &Problem, insts: [Inst; 2], live: UnitSet) -> Option<&'static str> {
    let Some(timing) = &problem.timing else { return Some("their effects are not known") };
    let machine = &*problem.machine;
    let ([a, b], [x, y]) = (insts.map(|i| &problem.insts[i]), insts.map(|i| &timing.effects[i]));
    let is_barrier =
        |data: &InstData| data.terminator || data.in_block_prologue || data.clobbers.is_some();
    let spoils_variable = |writer: &InstData, other: &InstData| {
        writer.operands.iter().filter(|written| written.access.writes()).any(|written| {
            let mut mentions = other.operands.iter().filter(|operand| operand.var == written.var);
            mentions.any(|operand| operand.access.reads() || operand.access.writes())
        })
    };
    let spoils_register = |writer: &InstData, other: &InstData| {
        let needed = other.fixed_reads(machine) | (other.fixed_writes(machine) & live);
        writer.fixed_writes(machine).overlaps(needed)
    };
    let shares_state = x.state.iter().any(|&(piece, access)| {
        let clashes = |other| access != other || access == StateAccess::Write;
        y.state.iter().any(|&(other_piece, other)| piece == other_piece && clashes(other))
    });
    let shares_memory = ((x.stores && (y.loads || y.stores)) || (x.loads && y.stores))
        && !timing.are_apart(insts[0], insts[1]);
    let causes = [
        (x.is_barrier || y.is_barrier || is_barrier(a) || is_barrier(b), "one is a barrier"),
        (spoils_variable(a, b) || spoils_variable(b, a), "they share a variable"),
        (spoils_register(a, b) || spoils_register(b, a), "they share a fixed register"),
        (shares_state, "they share machine state"),
        (shares_memory, "they may share memory"),
    ];
    causes.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
}
