//! The allocators, and the one way to run them: validate, allocate, finish, prove.

mod irc;
#[cfg(test)]
mod tests;

use crate::check::{self, Fault, Proved};
use crate::passes::{OutOfRegisters, finish};
use crate::problem::{Allocation, Inst, Invalid, Problem};

#[derive(Debug)]
pub struct Allocator {
    pub name: &'static str,
    pub summary: &'static str,
    assign: fn(&Problem) -> Result<Allocation, OutOfRegisters>,
}

const IRC: Allocator = Allocator {
    name: "irc",
    summary: "iterated register coalescing (George and Appel)",
    assign: irc::allocate,
};

pub const ALL: &[Allocator] = &[IRC];
pub const DEFAULT: &Allocator = &IRC;

pub fn by_name(name: &str) -> Option<&'static Allocator> {
    ALL.iter().find(|allocator| allocator.name == name)
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("this instruction needs more registers at once than the target has free")]
    OutOfRegisters(Option<Inst>),
    #[error("the checker rejected the allocation, which is a bug in Regatta: {0}")]
    Rejected(#[from] Fault),
}

impl Error {
    /// The instruction to blame, if there is one.
    pub fn inst(&self) -> Option<Inst> {
        match self {
            Self::Invalid(invalid) => invalid.inst,
            Self::OutOfRegisters(inst) => *inst,
            Self::Rejected(fault) => fault.inst,
        }
    }
}

impl Allocator {
    pub fn allocate(&self, problem: &Problem) -> Result<Proved, Error> {
        problem.validate()?;
        let mut allocation =
            (self.assign)(problem).map_err(|OutOfRegisters(inst)| Error::OutOfRegisters(inst))?;
        finish::finish(problem, &mut allocation);
        Ok(check::check(problem, allocation)?)
    }
}
