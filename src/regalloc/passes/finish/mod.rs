//! The passes that every allocation goes through once its registers are chosen.

mod clean;
mod commute;
mod dead_transfers;
pub mod edges;
mod exclusive;
mod refuges;
mod shorten;
mod sink;
mod slots;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use super::{AllocResult, PassOptions, Passes};
use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::analysis::liveness::Liveness;
use crate::regalloc::problem::{Allocation, Goal, Problem, Step};

pub fn finish(
    problem: &Problem,
    allocation: &mut Allocation,
    options: &PassOptions,
) -> AllocResult<()> {
    drop_identities(problem, allocation);
    let mut fixed = FixedLiveness::of(problem);
    fixed.withhold(&options.withheld);
    edges::avoid_splits(problem, allocation, &fixed);
    commute::save_moves(problem, allocation);
    exclusive::defer_stores(problem, allocation, &fixed)?;
    tidy_with(problem, allocation, &fixed, options);
    Ok(())
}

/// A finished allocation with its code [sunk](sink) to rarer edges, if any can be.
pub fn sunk(problem: &Problem, allocation: &Allocation) -> Option<Allocation> {
    let mut allocation = Cow::Borrowed(allocation);
    sink::sink_to_edges(problem, &mut allocation);
    let Cow::Owned(mut allocation) = allocation else { return None };
    tidy_registers(problem, &mut allocation, &FixedLiveness::of(problem));
    Some(allocation)
}

/// The last touches, which never raise the cost.
pub fn polish(problem: &Problem, allocation: &mut Allocation) {
    if refuges::may_pay(problem, allocation) && slots::separate(problem, allocation) {
        let mut liveness = Liveness::of_slots(problem, allocation);
        let is_replaced = refuges::replace_slots(problem, allocation, &liveness);
        liveness.retain(|slot| !is_replaced(slot));
        slots::share(problem, allocation, &liveness);
    }
    shorten::shorten(problem, allocation);
    drop_identities(problem, allocation);
    if problem.goal == Goal::Size {
        slots::order_by_use(problem, allocation);
    }
}

/// Only what any allocation needs before it is written out.
pub fn tidy(problem: &Problem, allocation: &mut Allocation) {
    tidy_with(problem, allocation, &FixedLiveness::of(problem), &PassOptions::default());
}

fn tidy_with(
    problem: &Problem,
    allocation: &mut Allocation,
    fixed: &FixedLiveness,
    options: &PassOptions,
) {
    drop_identities(problem, allocation);
    if !allocation.slots.is_empty() && !options.keeps_slots {
        let cleans = options.runs(Passes::CLEANING);
        if cleans {
            clean::drop_needless_transfers(problem, allocation);
        }
        let liveness = Liveness::of_slots(problem, allocation);
        if cleans {
            clean::drop_unread_spills(problem, allocation, &liveness);
        }
        slots::share(problem, allocation, &liveness);
    }
    tidy_registers(problem, allocation, fixed);
}

fn tidy_registers(problem: &Problem, allocation: &mut Allocation, fixed: &FixedLiveness) {
    dead_transfers::drop_dead_transfers(problem, allocation);
    preserve_flags(problem, allocation, fixed);
}

/// An input copy stays even so, since it may say that a value has become wider.
fn drop_identities(problem: &Problem, allocation: &mut Allocation) {
    for site in allocation.sites() {
        allocation[site].retain(|step| step.inst().is_some() || !step.is_identity(problem));
    }
}

/// Switches a recomputation to its quiet form where the usual one would destroy live flags.
fn preserve_flags(problem: &Problem, allocation: &mut Allocation, fixed: &FixedLiveness) {
    for site in allocation.sites() {
        if !allocation[site].iter().any(|step| matches!(step, Step::Recompute { .. })) {
            continue;
        }
        let mut live = fixed.live_out(site);
        for step in allocation[site].iter_mut().rev() {
            if let Step::Recompute { remat, quiet, .. } = step {
                *quiet = problem.remats[*remat].clobbers.overlaps(live);
            }
            fixed.step_back(step, &mut live);
        }
    }
}
