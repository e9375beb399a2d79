//! What allocators share, by phase:
//!
//! 1. [`spill`] takes values out of registers until the rest fit.
//! 2. [`assign`] has the parts from which an allocator chooses registers.
//! 3. [`finish`] improves the result, and makes it fit to be written out.
//!
//! The first two work on a [`VCode`], and the last on an allocation.

pub mod assign;
pub mod dump;
pub mod finish;
mod options;
pub mod spill;
#[cfg(test)]
mod tests;
mod vcode;

use crate::regalloc::problem::{Allocation, Inst, Problem};
use dump::Dump;
pub use options::{PassOptions, Passes};
pub use vcode::{CopyEnd, VCode};

/// An instruction that needs more registers at once than the machine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfRegisters(pub Option<Inst>);

pub type AllocResult<T = Allocation> = Result<T, OutOfRegisters>;

/// The passes that come before any register is chosen.
pub fn prepare<'a>(problem: &'a Problem, options: &PassOptions, dump: &mut Dump) -> VCode<'a> {
    let mut vcode = VCode::new(problem);
    dump.add("input.txt", || vcode.listing());
    if options.runs(Passes::SPLITTING) {
        spill::split(&mut vcode, options);
        dump.add("split.txt", || vcode.listing());
    }
    vcode
}
