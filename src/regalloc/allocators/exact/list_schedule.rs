//! Reorders allocated code by its critical path, as LLVM does after allocation.
//!
//! `best`'s code would get this from LLVM for nothing, so the search starts from it and does not count
//! it as a gain of its own.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::regalloc::analysis::dependences::Dependences;
use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::cost::Cost;
use crate::regalloc::cost::cycles::{Clock, Pipeline, Run};
use crate::regalloc::problem::{Allocation, Inst, Location, Problem, Site, Slot, Step, UnitSet};

/// A longer block keeps its order, since the time is quadratic in its length.
const MAX_STEPS: usize = 1_000;

#[derive(Default)]
struct Locations {
    units: UnitSet,
    slots: SmallVec<[Slot; 1]>,
}

struct Node<'a> {
    run: Run<'a>,
    reads: Locations,
    writes: Locations,
    /// Of its instruction, among the block's.
    place: Option<usize>,
    is_barrier: bool,
}

pub fn list_schedule(problem: &Problem, pipeline: &Pipeline, base: &Allocation) -> Allocation {
    let (mut allocation, fixed) = (base.clone(), FixedLiveness::of(problem));
    for (block, steps) in &base.blocks {
        let insts = Vec::from_iter(base.insts(problem, block));
        if steps.len().max(insts.len()) > MAX_STEPS {
            continue;
        }
        let dependences = Dependences::of(problem, &insts, fixed.live_out(Site::Block(block)));
        let places: FxHashMap<Inst, usize> = insts.iter().copied().zip(0..).collect();
        let nodes = Vec::from_iter(steps.iter().map(|it| Node::of(problem, pipeline, it, &places)));
        let order = schedule(pipeline, &nodes, &dependences);
        let reordered = Vec::from_iter(order.iter().map(|&index| steps[index].clone()));
        let cycles = |steps| pipeline.cycles(steps, problem.machine.allocatable_units());
        if cycles(&reordered) < cycles(steps) {
            let kept = order.iter().filter_map(|&index| nodes[index].place);
            let all = Vec::from_iter(dependences.complete(kept).into_iter().map(|it| insts[it]));
            allocation.order[block] = if all.is_sorted() { Vec::new() } else { all };
            allocation.blocks[block] = reordered;
        }
    }
    allocation
}

/// Of the steps that can issue first, it takes the one with the longest way to the end.
fn schedule(pipeline: &Pipeline, nodes: &[Node], dependences: &Dependences) -> Vec<usize> {
    let (mut heights, mut waits) = (vec![0; nodes.len()], vec![0usize; nodes.len()]);
    let mut successors = vec![Vec::new(); nodes.len()];
    for (first, node) in nodes.iter().enumerate().rev() {
        heights[first] = node.latency();
        for (second, other) in nodes.iter().enumerate().skip(first + 1) {
            if let Some(distance) = node.distance_to(other, dependences) {
                heights[first] = heights[first].max(distance + heights[second]);
                successors[first].push((second, distance));
                waits[second] += 1;
            }
        }
    }
    let mut ready = Vec::from_iter((0..nodes.len()).filter(|&index| waits[index] == 0));
    let (mut clock, mut earliest) = (Clock::new(pipeline.timing), vec![0; nodes.len()]);
    let mut order = Vec::new();
    while let Some(&next) = ready.iter().min_by_key(|&&index| {
        (clock.clone().issue(&nodes[index].run, earliest[index]), Reverse(heights[index]), index)
    }) {
        let cycle = clock.issue(&nodes[next].run, earliest[next]);
        ready.retain(|&index| index != next);
        order.push(next);
        for &(successor, distance) in &successors[next] {
            earliest[successor] = earliest[successor].max(cycle + distance);
            waits[successor] -= 1;
            ready.extend((waits[successor] == 0).then_some(successor));
        }
    }
    order
}

impl Locations {
    fn add(&mut self, problem: &Problem, location: Location) {
        self.units |= location.register().map_or(UnitSet::EMPTY, |it| problem.machine.units(it));
        self.slots.extend(location.slot());
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.units.overlaps(other.units) || self.slots.iter().any(|it| other.slots.contains(it))
    }
}

impl<'a> Node<'a> {
    fn of(
        problem: &Problem,
        pipeline: &Pipeline<'a>,
        step: &Step,
        places: &FxHashMap<Inst, usize>,
    ) -> Self {
        let (mut reads, mut writes) = (Locations::default(), Locations::default());
        step.for_each_location(problem, |location, access| {
            for (applies, side) in [(access.reads(), &mut reads), (access.writes(), &mut writes)] {
                if applies {
                    side.add(problem, location);
                }
            }
        });
        if let Some(data) = step.inst().map(|inst| &problem.insts[inst]) {
            reads.units |= data.fixed_reads(&problem.machine);
            writes.units |= data.fixed_writes(&problem.machine);
        }
        if let Step::Recompute { remat, quiet: false, .. } = *step {
            writes.units |= problem.remats[remat].clobbers;
        }
        Self {
            run: if step.is_identity(problem) { Run::default() } else { pipeline.run(step) },
            reads,
            writes,
            place: step.inst().map(|inst| places[&inst]),
            is_barrier: step.inst().is_some_and(|inst| pipeline.timing.is_barrier(problem, inst)),
        }
    }

    fn latency(&self) -> Cost {
        self.run.output(None).latency.into()
    }

    /// If `later` must follow: by how many cycles.
    fn distance_to(&self, later: &Self, dependences: &Dependences) -> Option<Cost> {
        if self.writes.overlaps(&later.reads) {
            return Some(self.latency());
        }
        let is_bound = self.is_barrier
            || later.is_barrier
            || later.writes.overlaps(&self.reads)
            || later.writes.overlaps(&self.writes)
            || self.place.zip(later.place).is_some_and(|(a, b)| dependences.precedes(a, b));
        is_bound.then_some(0)
    }
}
