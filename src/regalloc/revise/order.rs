//! Puts instructions in an order that needs fewer registers, where there are too few for LLVM's.
//!
//! A block is cut into *regions* at barriers. A region that has too much live is list-scheduled in a
//! few ways, and takes the best order if that lowers its peak.

use std::ops::Range;

use super::schedule::{Graph, Pressure};
use super::survey::{Survey, step_back};
use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::analysis::liveness::LiveSet;
use crate::regalloc::problem::{Block, Inst, Revisable, Revision, Site, Var};

/// Scheduling takes time quadratic in the bundles of a region, so a longer one is cut.
const MAX_BUNDLES: usize = 256;
const MIN_BUNDLES: usize = 4;

pub fn propose(function: &Revisable, survey: &Survey) -> Option<Revision> {
    let problem = &*function.problem;
    let (fixed, mut live) = (FixedLiveness::of(problem), LiveSet::default());
    let blocks =
        problem.blocks.keys().filter(|&block| problem.blocks[block].insts.len() > MIN_BUNDLES);
    let orders: Vec<_> = blocks
        .filter_map(|block| {
            live.reset(survey.live_out(block));
            Some((block, reorder(function, block, &fixed, &mut live)?))
        })
        .collect();
    (!orders.is_empty()).then_some(Revision::Reorder(orders))
}

/// Instructions that stay together, since a fixed register or the flags are live between them.
struct Bundle {
    insts: Range<u32>,
    is_barrier: bool,
}

fn bundles(function: &Revisable, block: Block, fixed: &FixedLiveness) -> Vec<Bundle> {
    let problem = &*function.problem;
    let (mut live, mut bundles) = (fixed.live_out(Site::Block(block)), Vec::<Bundle>::new());
    for inst in problem.blocks[block].insts().rev() {
        let (at, is_barrier) = (inst.as_u32(), function.is_barrier(inst));
        match bundles.last_mut().filter(|_| !live.is_empty()) {
            Some(next) => (next.insts.start, next.is_barrier) = (at, next.is_barrier || is_barrier),
            None => bundles
                .push(Bundle { insts: at..at + 1, is_barrier: is_barrier || !live.is_empty() }),
        }
        live = fixed.before(inst, live);
    }
    bundles.reverse();
    bundles.iter_mut().take(1).for_each(|first| first.is_barrier |= !live.is_empty());
    bundles
}

/// `live` starts as what is live out of `block`.
fn reorder(
    function: &Revisable,
    block: Block,
    fixed: &FixedLiveness,
    live: &mut LiveSet<Var>,
) -> Option<Vec<Inst>> {
    let problem = &*function.problem;
    let bundles = bundles(function, block, fixed);
    let mut pressure = Pressure::none(problem);
    live.members().iter().for_each(|&var| pressure.add(problem, var, 1));
    let (start, mut order) = (problem.blocks[block].insts.start, None);
    let regions = bundles.chunk_by(|first, second| !first.is_barrier && !second.is_barrier);
    for region in regions.flat_map(|region| region.chunks(MAX_BUNDLES)).rev() {
        let span = region[0].insts.start..region[region.len() - 1].insts.end;
        let (after, mut is_tight, mut changes) = (pressure.clone(), false, Vec::new());
        for inst in span.clone().rev().map(Inst::from_u32) {
            step_back(live, &problem.insts[inst], |var, change| {
                pressure.add(problem, var, change);
                changes.push((var, change));
            });
            is_tight |= pressure.excess() > 0;
        }
        if !is_tight || region.len() < MIN_BUNDLES {
            continue;
        }
        // A variable's first change on the way back shows whether it was live before that.
        changes.sort_by_key(|&(var, _)| var);
        let is_live_out = |var| match changes.get(changes.partition_point(|change| change.0 < var))
        {
            Some(&(changed, change)) if changed == var => change < 0,
            _ => live.contains(var),
        };
        let nodes = region.iter().map(|bundle| bundle.insts.clone());
        let graph = Graph::of(function, nodes, is_live_out, [pressure.clone(), after]);
        if let Some(better) = graph.better_order() {
            let order = order.get_or_insert_with(|| Vec::from_iter(problem.blocks[block].insts()));
            let insts = better.into_iter().flat_map(|node| region[node].insts.clone());
            for (place, inst) in span.zip(insts) {
                order[(place - start) as usize] = Inst::from_u32(inst);
            }
        }
    }
    order
}
