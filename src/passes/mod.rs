//! What allocators share: everything around the choice of a register.

pub mod draft;
pub mod finish;
pub mod interference;
pub mod select;
mod slots;
pub mod spill_everywhere;
pub mod squeeze;

use crate::problem::Inst;

/// An instruction that needs more registers at once than the machine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfRegisters(pub Option<Inst>);
