//! Options that spend less on callee-saved registers.
//!
//! The shared passes treat these as free, though each costs every call a save and a restore. It is
//! often cheaper to spill around a rare call, or to let only the rare path have a prologue.

use crate::regalloc::frame;
use crate::regalloc::passes::PassOptions;
use crate::regalloc::problem::{Problem, UnitSet};

/// For each bank, ever smaller parts of `saved`, down to none of that bank.
pub fn fewer(problem: &Problem, saved: UnitSet) -> Vec<Vec<UnitSet>> {
    let areas = &problem.machine.areas;
    let droppable = areas.of_units(saved & frame::avoidable_saves(problem));
    let shrink = |&bank| {
        let members: Vec<usize> = (droppable & bank).iter().collect();
        let drop = |left: &mut UnitSet, &area: &usize| {
            *left -= areas.units[area];
            Some(*left)
        };
        members.iter().rev().scan(saved, drop).collect()
    };
    areas.banks.iter().map(shrink).collect()
}

pub fn saving_only(problem: &Problem, base: &PassOptions, kept: UnitSet) -> PassOptions {
    let (mut options, withheld) = (base.clone(), frame::avoidable_saves(problem) - kept);
    problem.blocks.keys().for_each(|block| options.withheld[block] |= withheld);
    options
}

/// Keeps the frame out of all but the region that must have it, if that region runs less often.
pub fn shrink_wrapped(problem: &Problem) -> Option<PassOptions> {
    let (region, mut options) = (frame::cold_region(problem)?, PassOptions::default());
    let [scratch, callee_saved] = [problem.scratch_units(), problem.callee_saved_units()]
        .map(|units| problem.machine.areas.widen(units));
    for block in problem.blocks.keys() {
        options.is_frameless[block] = !region.contains[block];
        options.withheld[block] =
            if region.contains[block] { scratch } else { scratch | callee_saved };
    }
    Some(options)
}
