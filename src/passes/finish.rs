//! The passes that every allocation goes through once its registers are chosen.

use super::slots;
use crate::analysis::liveness::FixedLiveness;
use crate::problem::{Allocation, Problem, Step};

pub fn finish(problem: &Problem, allocation: &mut Allocation) {
    for site in allocation.sites() {
        allocation[site].retain(|step| step.inst().is_some() || !step.is_identity(problem));
    }
    spare_live_state(problem, allocation);
    slots::share(problem, allocation);
}

/// Switches a recomputation to its quiet form where the usual one would destroy live flags.
fn spare_live_state(problem: &Problem, allocation: &mut Allocation) {
    let fixed = FixedLiveness::of(problem);
    for site in allocation.sites() {
        let mut live = fixed.live_out(site);
        for step in allocation[site].iter_mut().rev() {
            if let Step::Recompute { recipe, quiet, .. } = step {
                *quiet = problem.recipes[*recipe].clobbers.overlaps(live);
            }
            fixed.step_back(step, &mut live);
        }
    }
}
