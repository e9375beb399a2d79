//! Moves code off edges and into blocks, where that saves the jump of a split edge.

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::analysis::registers::LiveUnits;
use crate::regalloc::cost::{self, Overhead};
use crate::regalloc::problem::{Access, Allocation, Block, Edge, Location, Problem, Site};

pub fn avoid_splits(problem: &Problem, allocation: &mut Allocation, fixed: &FixedLiveness) {
    let mut live = None;
    // Liveness does not see hoisted code, so a block takes only one edge's.
    let mut has_taken: SecondaryMap<Block, bool> = SecondaryMap::new();
    for (edge, data) in &problem.edges {
        if allocation.edges[edge].is_empty() {
            continue;
        }
        let goes_up = problem.tail_edge(data.from).is_some()
            || (!has_taken[data.from] && is_cheaper_in_source(problem, allocation, edge) && {
                let live = live.get_or_insert_with(|| LiveUnits::of(problem, allocation));
                is_harmless_in_source(problem, allocation, edge, live, fixed)
            });
        if goes_up {
            has_taken[data.from] = true;
            let steps = std::mem::take(&mut allocation.edges[edge]);
            let block = &mut allocation.blocks[data.from];
            let end = block.partition_point(|step| !step.is_terminator(problem));
            block.splice(end..end, steps);
        } else if problem.head_takes_code(data.to) {
            let steps = std::mem::take(&mut allocation.edges[edge]);
            allocation.blocks[data.to].splice(..0, steps);
        }
    }
}

/// As on a loop's back edge, which is taken nearly every time.
fn is_cheaper_in_source(problem: &Problem, allocation: &Allocation, edge: Edge) -> bool {
    let data = &problem.edges[edge];
    let price: u64 = allocation.edges[edge].iter().map(|step| cost::price(problem, step)).sum();
    problem.blocks[data.to].predecessors.len() > 1
        && price * problem.blocks[data.from].frequency
            <= (price + Overhead::Jump.price()) * data.frequency
}

/// Whether the edge's code can run before the branch, whichever way that then goes.
fn is_harmless_in_source(
    problem: &Problem,
    allocation: &Allocation,
    edge: Edge,
    live: &LiveUnits,
    fixed: &FixedLiveness,
) -> bool {
    let (machine, from) = (&*problem.machine, problem.edges[edge].from);
    let mut needed = fixed.live_out(Site::Block(from));
    for &other in problem.blocks[from].successors.iter().filter(|&&other| other != edge) {
        needed |= live.along(other);
    }
    let mut is_simple = true;
    for step in allocation.blocks[from].iter().rev().take_while(|step| step.is_terminator(problem))
    {
        needed |= step.named_units(problem);
        is_simple &= !step.names(problem, |_, access| access.writes());
        let data = step.inst().map(|inst| &problem.insts[inst]);
        is_simple &= data.is_some_and(|data| {
            needed |= data.fixed_reads(machine);
            !data.in_block_prologue
                && data.clobbers.is_none()
                && data.fixed_writes(machine).is_empty()
        });
    }
    let destroys = |location: Location, access: Access| {
        access.writes() && location.register().is_none_or(|reg| machine.units(reg).overlaps(needed))
    };
    is_simple && !allocation.edges[edge].iter().any(|step| step.names(problem, destroys))
}
