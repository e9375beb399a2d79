//! Moves a move or a constant from before a branch to the edges that need its result.
//!
//! LLVM puts the copies of a φ at the end of the predecessor, where they run whichever way the
//! branch then goes. What reads a move's result on the way reads its source instead.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::registers::{self, LiveUnits};
use crate::regalloc::cost::{self, Cost, Overhead};
use crate::regalloc::problem::{
    Allocation, Block, Edge, InstKind, Location, Operand, Problem, Step, UnitSet,
};

/// How many steps from the end of a block are looked at.
const WINDOW: usize = 24;

pub fn sink_to_edges(problem: &Problem, allocation: &mut Cow<Allocation>) {
    let live = LiveUnits::of(problem, allocation);
    // In this order, what sinks into a block may sink on from it.
    for block in BlockOrder::of(problem).blocks {
        if problem.blocks[block].successors.len() >= 2 {
            sink_from(problem, allocation, block, &live);
        }
    }
}

/// A way out of the block.
struct Exit {
    edge: Edge,
    live: UnitSet,
    /// Last first.
    sunk: Vec<Step>,
}

fn sink_from(problem: &Problem, allocation: &mut Cow<Allocation>, block: Block, live: &LiveUnits) {
    let (machine, data) = (&*problem.machine, &problem.blocks[block]);
    let exit = |&edge| Exit { edge, live: live.along(edge), sunk: Vec::new() };
    let mut exits: SmallVec<[Exit; 2]> = data.successors.iter().map(exit).collect();
    // What the steps that stay do, from here to the end.
    let (mut named, mut written) = (UnitSet::EMPTY, UnitSet::EMPTY);
    let mut gain = 0;
    let start = allocation.blocks[block].len().saturating_sub(WINDOW);
    let tail = &allocation.blocks[block][start..];
    if !tail.iter().any(|step| movable(problem, step).is_some()) {
        return;
    }
    let mut steps = tail.to_vec();
    for index in (0..steps.len()).rev() {
        let (step, later) = steps[index..].split_first_mut().expect("the index is in range");
        let step = &*step;
        let (reads, writes) = registers::units(problem, step);
        let needs = |exit: &Exit| exit.live.overlaps(writes);
        let saving = |step: &Step| {
            let mut takers = exits.iter().filter(|exit| needs(exit));
            let (first, second) = (takers.next()?, takers.next());
            let is_open = second.is_none() && takes_code(problem, first.edge);
            let skipped = data.frequency.saturating_sub(problem.edges[first.edge].frequency);
            is_open.then(|| cost::price(problem, step) * skipped)
        };
        if let Some(moved) = movable(problem, step).filter(|_| !(reads | writes).overlaps(written))
            && let Some(saved) = saving(&moved)
            && (!writes.overlaps(named) || read_source_instead(problem, &moved, later))
            && let Some(exit) = exits.iter_mut().find(|exit| needs(exit))
        {
            exit.live = (exit.live - writes) | reads;
            exit.sunk.push(moved);
            named = (named - writes) | if named.overlaps(writes) { reads } else { UnitSet::EMPTY };
            steps.remove(index);
            gain += saved;
            continue;
        }
        named |= step.named_units(problem);
        match step.inst().map(|inst| &problem.insts[inst]) {
            Some(data) if data.clobbers.is_some() => break,
            Some(data) => {
                named |= data.fixed_units(machine, |_| true);
                written |= data.fixed_writes(machine) | updated(problem, step);
            }
            None => written |= updated(problem, step),
        }
    }
    let is_split_anew = |exit: &&Exit| {
        !exit.sunk.is_empty()
            && allocation.edges[exit.edge].is_empty()
            && !problem.head_takes_code(problem.edges[exit.edge].to)
    };
    let jump = |exit: &Exit| Overhead::Jump.at(problem.edges[exit.edge].frequency);
    if gain <= exits.iter().filter(is_split_anew).map(jump).sum::<Cost>() {
        return;
    }
    let allocation = allocation.to_mut();
    allocation.blocks[block].splice(start.., steps);
    for Exit { edge, sunk, .. } in exits {
        let to = problem.edges[edge].to;
        let steps = match allocation.edges[edge].is_empty() && problem.head_takes_code(to) {
            true => &mut allocation.blocks[to],
            false => &mut allocation.edges[edge],
        };
        steps.splice(..0, sunk.into_iter().rev());
    }
}

/// Has the `later` steps read the source of a move for its result, if they all can.
fn read_source_instead(problem: &Problem, moved: &Step, later: &mut [Step]) -> bool {
    let (machine, &Step::Move { class, to, from }) = (&*problem.machine, moved) else {
        return false;
    };
    let can = |step: &Step| match step {
        Step::Inst { inst, locations, .. } => {
            let data = &problem.insts[*inst];
            let accepts = |(operand, &location): (&Operand, &Location)| match location {
                Location::Register(reg) if machine.alias(reg, to) => {
                    reg == to
                        && machine.is_among(problem.vars[operand.var].class, operand.allowed, from)
                }
                _ => true,
            };
            data.operands.iter().zip(locations).all(accepts)
                && !data.fixed_units(machine, |_| true).overlaps(machine.units(to))
        }
        Step::Move { class: own, from: reg, .. } | Step::Spill { class: own, from: reg, .. } => {
            !machine.alias(*reg, to) || (*own, *reg) == (class, to)
        }
        _ => !step.named_units(problem).overlaps(machine.units(to)),
    };
    let can = later.iter().all(can);
    if can {
        later
            .iter_mut()
            .for_each(|step| step.rename_registers(|reg| if reg == to { from } else { reg }));
    }
    can
}

fn takes_code(problem: &Problem, edge: Edge) -> bool {
    problem.edges[edge].splittable && problem.edges[edge].clobbers.is_none()
}

/// The units of which `step` writes any part.
fn updated(problem: &Problem, step: &Step) -> UnitSet {
    let mut units = UnitSet::EMPTY;
    step.for_each_location(problem, |location, access| {
        if let (Some(reg), true) = (location.register(), access.writes()) {
            units |= problem.machine.units(reg);
        }
    });
    units
}

/// A step that does what `step` does, and may stand on an edge.
fn movable(problem: &Problem, step: &Step) -> Option<Step> {
    match *step {
        Step::Move { .. } | Step::Recompute { .. } => Some(step.clone()),
        Step::Inst { inst, ref locations, .. } => match problem.insts[inst].kind {
            InstKind::Constant(remat) if problem.insts[inst].is_deletable() => {
                let (to, data) = (locations[0].register()?, &problem.remats[remat]);
                let fits = problem.machine.is_among(data.class, data.allowed, to);
                fits.then_some(Step::Recompute { remat, to, quiet: false })
            }
            _ => None,
        },
        _ => None,
    }
}
