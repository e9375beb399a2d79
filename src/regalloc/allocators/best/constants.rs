//! The constants that are worth keeping in a register for longer than the input does.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::constants::constant_variables;
use crate::regalloc::cost::{self, Cost};
use crate::regalloc::problem::{InstKind, Problem, Remat};

/// Each is live throughout, so a limit keeps the time linear.
const MAX_SHARED: usize = 12;
/// Sharing is tried if it could save more than one part in this many of the cost.
const NEGLIGIBLE: Cost = 32;

/// Those that are computed more often than once for each call, dearest first.
pub fn worth_sharing(problem: &Problem, negligible: Cost, total: Cost) -> Vec<Remat> {
    let constants = constant_variables(problem);
    let mut runs: SecondaryMap<Remat, Cost> = SecondaryMap::new();
    for block in problem.blocks.values() {
        for data in block.insts().map(|inst| &problem.insts[inst]) {
            if let InstKind::Constant(remat) = data.kind
                && constants[data.operands[0].var].is_some()
            {
                runs[remat] += block.frequency;
            }
        }
    }
    let once = problem.entry_frequency();
    let gain = |remat| runs[remat].saturating_sub(once) * cost::recomputation_price(problem, remat);
    let mut remats: Vec<Remat> = problem.remats.keys().filter(|&r| gain(r) > 0).collect();
    remats.sort_by_key(|&remat| Reverse(gain(remat)));
    remats.truncate(MAX_SHARED);
    let is_worthwhile =
        remats.iter().map(|&r| gain(r)).sum::<Cost>() > negligible.max(total / NEGLIGIBLE);
    if is_worthwhile { remats } else { Vec::new() }
}
