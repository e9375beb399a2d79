//! What an allocation asks of the frame: which callee-saved registers the prologue saves, and where
//! LLVM will put it. Allocators and the cost function predict both from here.
//!
//! A prediction that is wrong only costs speed. Whether the prologue may destroy a live register
//! is a matter of correctness, which the checker decides by itself.

mod prologue;
mod shrink_wrap;
#[cfg(test)]
mod tests;

use crate::regalloc::problem::{Problem, Reg, UnitSet};
pub use prologue::{Prologue, Usage};
pub use shrink_wrap::{cold_region, possible_regions};

/// The callee-saved registers that must be saved if `reg` is written.
pub fn saves_for(problem: &Problem, reg: Reg) -> impl Iterator<Item = Reg> {
    problem.frame.callee_saved.iter().copied().filter(move |&s| problem.machine.alias(s, reg))
}

/// How many areas of `bank` are saved at once, as the halves of a pair may be.
pub fn areas_per_save(problem: &Problem, bank: usize) -> usize {
    let machine = &problem.machine;
    let spanned = |&reg: &Reg| {
        (machine.areas.of_units(machine.units(reg)) & machine.areas.banks[bank]).iter().count()
    };
    problem.frame.callee_saved.iter().map(spanned).max().unwrap_or(0).max(1)
}

/// The callee-saved areas that the input does not write itself, as it does a link register.
pub fn avoidable_saves(problem: &Problem) -> UnitSet {
    let areas = &problem.machine.areas;
    areas.widen(problem.callee_saved_units()) - areas.widen(problem.fixed_writes())
}
