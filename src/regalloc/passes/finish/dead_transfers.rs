//! Drops moves, reloads and recomputations whose result nothing reads, as when its spill has gone.
//!
//! This is not optional. LLVM would delete such a move itself and leave its source marked as live,
//! and x87's register stack then holds a value too many.

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::registers;
use crate::regalloc::problem::{Allocation, Block, Edge, Problem, Step, UnitSet, Worklist};

pub fn drop_dead_transfers(problem: &Problem, allocation: &mut Allocation) {
    let mut live_in: SecondaryMap<Block, UnitSet> =
        SecondaryMap::with_capacity(problem.blocks.len());
    let mut has_dead: SecondaryMap<Block, bool> = SecondaryMap::new();
    let mut pending = Worklist::of_all_blocks(problem);
    while let Some(block) = pending.pop() {
        has_dead[block] = false;
        let mut before = |steps: &[Step], mut live| {
            for step in steps.iter().rev() {
                has_dead[block] |= !step_back(problem, step, &mut live);
            }
            live
        };
        let along = |&edge: &Edge| before(&allocation.edges[edge], live_in[problem.edges[edge].to]);
        let live_out = problem.blocks[block].successors.iter().map(along).sum();
        let live = before(&allocation.blocks[block], live_out);
        if std::mem::replace(&mut live_in[block], live) != live {
            pending.add_predecessors(problem, block);
        }
    }
    for block in problem.blocks.keys().filter(|&block| has_dead[block]) {
        let along = |&edge: &Edge| {
            prune(problem, &mut allocation.edges[edge], live_in[problem.edges[edge].to])
        };
        let live_out = problem.blocks[block].successors.iter().map(along).sum();
        prune(problem, &mut allocation.blocks[block], live_out);
    }
}

/// Returns what is live before `steps`.
fn prune(problem: &Problem, steps: &mut Vec<Step>, mut live: UnitSet) -> UnitSet {
    steps.reverse();
    steps.retain(|step| step_back(problem, step, &mut live));
    steps.reverse();
    live
}

/// Returns whether `step` is needed. One that is not keeps nothing alive.
fn step_back(problem: &Problem, step: &Step, live: &mut UnitSet) -> bool {
    let (read, written) = registers::units(problem, step);
    let is_transfer =
        matches!(step, Step::Move { .. } | Step::Reload { .. } | Step::Recompute { .. });
    if is_transfer && !written.overlaps(*live) {
        return false;
    }
    *live = read | if step.is_identity(problem) { *live } else { *live - written };
    true
}
