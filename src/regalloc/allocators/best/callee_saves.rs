//! Options that spend less on callee-saved registers.
//!
//! The shared passes treat these as free, though each costs every call a save and a restore. It is
//! often cheaper to spill around a rare call, or to let only the rare path have a prologue.

use crate::regalloc::frame;
use crate::regalloc::passes::PassOptions;
use crate::regalloc::problem::{Problem, UnitSet};

/// `base`, with no more than `count` callee-saved areas of `bank`.
pub fn saving_only(
    problem: &Problem,
    base: &PassOptions,
    bank: usize,
    count: usize,
) -> PassOptions {
    let (mut options, areas) = (base.clone(), &problem.machine.areas);
    let avoidable = frame::avoidable_saves(problem) & problem.machine.allocatable_units();
    let members = areas.of_units(avoidable) & areas.banks[bank];
    let withheld: UnitSet = members.iter().skip(count).map(|area| areas.units[area]).sum();
    problem.blocks.keys().for_each(|block| options.withheld[block] |= withheld);
    options
}

/// Keeps the frame out of all but the region that must have it, if that region runs less often.
pub fn shrink_wrapped(problem: &Problem, base: &PassOptions) -> Option<PassOptions> {
    let (region, mut options) = (frame::cold_region(problem)?, base.clone());
    let [scratch, callee_saved] = [problem.scratch_units(), problem.callee_saved_units()]
        .map(|units| problem.machine.areas.widen(units));
    for block in problem.blocks.keys() {
        options.is_frameless[block] = !region.contains[block];
        options.withheld[block] |=
            if region.contains[block] { scratch } else { scratch | callee_saved };
    }
    options.prologue_frequency = Some(problem.blocks[region.head].frequency);
    Some(options)
}
