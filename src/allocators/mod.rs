//! The allocators, and the one way to run them: validate, allocate, finish, prove.

mod chordal;
mod irc;
mod puzzle;
mod ssa;
#[cfg(test)]
mod tests;

use crate::check::{self, Fault, Proved};
use crate::passes::dump::Dump;
use crate::passes::{OutOfRegisters, finish};
use crate::problem::{Allocation, Inst, Invalid, Problem};

#[derive(Debug)]
pub struct Allocator {
    pub name: &'static str,
    pub summary: &'static str,
    assign: fn(&Problem, &mut Dump) -> Result<Allocation, OutOfRegisters>,
}

const IRC: Allocator = Allocator {
    name: "irc",
    summary: "iterated register coalescing (George and Appel)",
    assign: irc::allocate,
};

const CHORDAL: Allocator = Allocator {
    name: "chordal",
    summary: "colouring by maximum cardinality search (Pereira and Palsberg)",
    assign: chordal::allocate,
};

const SSA: Allocator = Allocator {
    name: "ssa",
    summary: "spill first, then colour in dominance order (Hack and Goos)",
    assign: ssa::allocate,
};

const PUZZLE: Allocator = Allocator {
    name: "puzzle",
    summary: "one puzzle for each instruction (Pereira and Palsberg)",
    assign: puzzle::allocate,
};

pub const ALL: &[Allocator] = &[SSA, PUZZLE, CHORDAL, IRC];
pub const DEFAULT: &Allocator = &SSA;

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
    #[cfg(test)]
    pub fn allocate(&self, problem: &Problem) -> Result<Proved, Error> {
        self.allocate_and_dump(problem, &mut Dump::default())
    }

    /// `dump` keeps the phases that ran, even if one then fails.
    pub fn allocate_and_dump(&self, problem: &Problem, dump: &mut Dump) -> Result<Proved, Error> {
        problem.validate()?;
        let assigned = (self.assign)(problem, dump);
        let mut allocation =
            assigned.map_err(|OutOfRegisters(inst)| Error::OutOfRegisters(inst))?;
        let listing = |code: &Allocation| problem.listing(code, |reg| problem.reg_name(reg));
        dump.add("assigned.txt", || listing(&allocation));
        finish::finish(problem, &mut allocation);
        dump.add("finished.txt", || listing(&allocation));
        Ok(check::check(problem, allocation)?)
    }
}
