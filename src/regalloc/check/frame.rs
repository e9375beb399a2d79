//! Whether LLVM may choose where the prologue and epilogue go.

use crate::regalloc::problem::{Allocation, Problem, UnitSet};

/// They may destroy the frame's scratch registers. At the function's entry and returns no variable
/// is in a register, so there they are harmless; anywhere else only if nothing uses those
/// registers. That is asked of the whole function, since LLVM goes on to move copies from block to
/// block.
///
/// A function that returns twice may do so from anywhere, and needs its frame until it returns.
pub fn must_pin(problem: &Problem, allocation: &Allocation) -> bool {
    let (machine, scratch) = (&*problem.machine, problem.scratch_units());
    if problem.frame.returns_twice || scratch.is_empty() {
        return problem.frame.returns_twice;
    }
    let mut used = UnitSet::EMPTY;
    for step in allocation.steps() {
        used |= step.named_units(problem);
        used |= step.inst().map_or(UnitSet::EMPTY, |inst| problem.insts[inst].fixed_reads(machine));
    }
    used.overlaps(scratch)
}
