//! What allocators share, by phase:
//!
//! 1. [`spill`] takes values out of registers until the rest fit.
//! 2. [`assign`] has the parts from which an allocator chooses registers.
//! 3. [`finish`] improves the result, and makes it fit to be written out.
//!
//! The first two work on a [`Draft`], and the last on an allocation.

pub mod assign;
mod draft;
pub mod dump;
pub mod finish;
mod plan;
pub mod spill;

use crate::regalloc::problem::{Allocation, Inst, Problem};
pub use draft::{Draft, Temp};
use dump::Dump;
pub use plan::{Passes, Plan};

/// An instruction that needs more registers at once than the machine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfRegisters(pub Option<Inst>);

pub type AllocResult<T = Allocation> = Result<T, OutOfRegisters>;

/// The passes that come before any register is chosen.
pub fn prepare<'a>(problem: &'a Problem, plan: &Plan, dump: &mut Dump) -> Draft<'a> {
    let mut draft = Draft::new(problem, plan);
    dump.add("input.txt", || draft.listing());
    if plan.runs(Passes::SPLITTING) {
        spill::split(&mut draft, plan);
        dump.add("split.txt", || draft.listing());
    }
    draft
}
