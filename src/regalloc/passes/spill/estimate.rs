//! What a function will cost under a [`SpillPlan`], before any register is chosen.

use super::rewrite::{Action, Effect, Place};
use super::{SpillPlan, Splitter};
use crate::regalloc::analysis::live_intervals::UseKind;
use crate::regalloc::cost::{self, Cost, Overhead, Tally, bytes};
use crate::regalloc::frame;
use crate::regalloc::passes::{PassOptions, VCode};
use crate::regalloc::problem::{Goal, InstKind, Site, Step};

#[derive(Clone)]
pub struct Estimate {
    /// Of the moves, it has only those for saved registers. A value seldom arrives in one, while a
    /// store takes it from wherever it is; and it must leave again before an early epilogue.
    pub total: Tally,
    pub without_moves: Cost,
    /// The part that is the plan's loads, stores and memory operands.
    pub spill_code: Cost,
}

impl Estimate {
    pub fn of(splitter: &Splitter, plan: &SpillPlan, options: &PassOptions) -> Self {
        let (vcode, problem) = (splitter.vcode, splitter.vcode.problem);
        let (mut total, mut spill_code) = (constants(vcode), 0);
        let mut prologue_frequency = options.prologue_frequency;
        for action in &plan.actions {
            let site = site(splitter, action);
            let frequency = site.frequency(problem);
            let overheads = overheads(splitter, action);
            for &overhead in overheads {
                if action.effect == Effect::Delete {
                    total.remove(overhead, frequency);
                } else {
                    total.add(overhead, frequency);
                    spill_code += overhead.at(frequency);
                }
            }
            if let (Goal::Size, Some(remat)) = (problem.goal, vcode.constant(action.temp))
                && overheads.contains(&Overhead::Recomputation)
            {
                let sign = if action.effect == Effect::Delete { -1 } else { 1 };
                total.extra_bytes += sign * bytes::beyond_typical_constant(problem, remat);
            }
            if let Site::Edge(_) = site {
                total.add(Overhead::Jump, frequency);
            }
            if options.is_frameless[site.block(problem)] && vcode.constant(action.temp).is_none() {
                prologue_frequency = None;
            }
        }
        let frequency = prologue_frequency.unwrap_or(problem.entry_frequency());
        let saves: usize = plan.saves.iter().sum();
        let written = problem.fixed_writes();
        let units = problem.frame.callee_saved.iter().map(|&reg| problem.machine.units(reg));
        let stores = plan
            .saves
            .iter()
            .enumerate()
            .map(|(bank, areas)| areas.div_ceil(frame::areas_per_save(problem, bank)));
        total.add_prologue(
            stores.sum::<usize>() + units.filter(|units| units.overlaps(written)).count(),
            frequency,
        );
        let without_moves = total.cost;
        let moves = if prologue_frequency.is_some() { 2 * saves } else { saves };
        (0..moves).for_each(|_| total.add(Overhead::Move, frequency));
        Self { total, without_moves, spill_code }
    }
}

/// What computing the constants costs before any is moved.
fn constants(vcode: &VCode) -> Tally {
    let (problem, mut tally) = (vcode.problem, Tally::default());
    for (block, steps) in &vcode.code.blocks {
        let remats = steps.iter().filter_map(|step| match *step {
            Step::Recompute { remat, .. } => Some(remat),
            _ => match problem.insts[step.inst()?].kind {
                InstKind::Constant(remat) => Some(remat),
                _ => None,
            },
        });
        for remat in remats {
            for &overhead in cost::recomputation(problem, remat) {
                tally.add(overhead, problem.blocks[block].frequency);
            }
            if problem.goal == Goal::Size {
                tally.extra_bytes += bytes::beyond_typical_constant(problem, remat);
            }
        }
    }
    tally
}

pub(super) fn site(splitter: &Splitter, action: &Action) -> Site {
    match action.place {
        Place::At(at) => Site::Block(splitter.intervals.indexes.all[at].block),
        Place::Edge(edge) => Site::Edge(edge),
    }
}

/// What `action` adds, or takes away if it deletes.
pub(super) fn overheads(
    splitter: &Splitter,
    &Action { place, effect, temp }: &Action,
) -> &'static [Overhead] {
    let (vcode, intervals) = (splitter.vcode, splitter.intervals);
    let load = match vcode.constant(temp) {
        Some(remat) => cost::recomputation(vcode.problem, remat),
        None => &[Overhead::Reload],
    };
    match (effect, place) {
        (Effect::Fold, Place::At(at)) => {
            let mut uses = intervals.mentions(at).iter().map(|&pos| &intervals[pos]);
            let kind = uses.find(|data| data.temp == temp).map(|data| data.kind);
            // A copy becomes the load or the store.
            match (kind, vcode.copy_ends(&intervals.indexes.steps(&vcode.code, at)[0])) {
                (Some(UseKind::Read), Some(_)) => load,
                (_, Some(_)) => &[Overhead::Spill],
                (Some(UseKind::ReadWrite), None) => &[Overhead::FoldedAccess; 2],
                (_, None) => &[Overhead::FoldedAccess],
            }
        }
        (Effect::StoreBefore | Effect::StoreAfter, _) => &[Overhead::Spill],
        _ => load,
    }
}
