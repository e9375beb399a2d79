//! The allocators, and the one way to run them: validate, allocate, finish, prove.

mod best;
mod chordal;
mod irc;
mod puzzle;
mod ssa;
#[cfg(test)]
mod tests;

use crate::check::{self, Fault, Proved};
use crate::passes::draft::Draft;
use crate::passes::dump::Dump;
use crate::passes::{OutOfRegisters, Plan, finish, prepare};
use crate::problem::{Allocation, Inst, Invalid, Problem};
pub use best::{Contest, DEFAULT_EFFORT, Incumbent, MAX_EFFORT};

#[derive(Debug)]
pub struct Allocator {
    pub name: &'static str,
    pub summary: &'static str,
    method: Method,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    /// Chooses registers for what the shared passes have prepared.
    Assign(fn(Draft, &Plan, &mut Dump) -> Result<Allocation, OutOfRegisters>),
    Best,
}

/// What `best` is told besides the problem. The others ignore it.
#[derive(Clone, Copy)]
pub struct Brief<'a> {
    pub effort: u32,
    pub incumbent: Option<&'a Incumbent>,
}

impl Default for Brief<'_> {
    fn default() -> Self {
        Self { effort: DEFAULT_EFFORT, incumbent: None }
    }
}

pub struct Answer {
    pub proved: Proved,
    pub contest: Option<Contest>,
}

impl Answer {
    /// Whether greedy's code is to be used as it is, in place of `proved`.
    pub fn yields_to_greedy(&self) -> bool {
        self.contest.as_ref().is_some_and(|contest| !contest.is_checked)
    }
}

const BEST: Allocator = Allocator {
    name: "best",
    summary: "the cheapest of the others, of a search from them, and of greedy",
    method: Method::Best,
};

const IRC: Allocator = Allocator {
    name: "irc",
    summary: "iterated register coalescing (George and Appel)",
    method: Method::Assign(irc::assign),
};

const CHORDAL: Allocator = Allocator {
    name: "chordal",
    summary: "colouring by maximum cardinality search (Pereira and Palsberg)",
    method: Method::Assign(chordal::assign),
};

const SSA: Allocator = Allocator {
    name: "ssa",
    summary: "spill first, then colour in dominance order (Hack and Goos)",
    method: Method::Assign(ssa::assign),
};

const PUZZLE: Allocator = Allocator {
    name: "puzzle",
    summary: "one puzzle for each instruction (Pereira and Palsberg)",
    method: Method::Assign(puzzle::assign),
};

pub const ALL: &[Allocator] = &[BEST, SSA, PUZZLE, CHORDAL, IRC];
pub const DEFAULT: &Allocator = &BEST;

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
    /// Whether it can make use of an [`Incumbent`].
    pub fn takes_incumbent(&self) -> bool {
        matches!(self.method, Method::Best)
    }

    /// Whether its choices depend on where shrink-wrapping will put the prologue.
    pub fn prices_prologue(&self) -> bool {
        matches!(self.method, Method::Best)
    }

    #[cfg(test)]
    pub fn allocate(&self, problem: &Problem) -> Result<Proved, Error> {
        Ok(self.answer(problem, Brief::default(), &mut Dump::default())?.proved)
    }

    /// `dump` keeps the phases that ran, even if one then fails.
    pub fn answer(
        &self,
        problem: &Problem,
        brief: Brief,
        dump: &mut Dump,
    ) -> Result<Answer, Error> {
        problem.validate()?;
        let Method::Assign(assign) = self.method else {
            return best::allocate(problem, brief, dump);
        };
        let plan = Plan::default();
        let mut allocation = assign(prepare(problem, &plan, dump), &plan, dump)
            .map_err(|OutOfRegisters(inst)| Error::OutOfRegisters(inst))?;
        let listing = |code: &Allocation| problem.listing(code, |reg| problem.reg_name(reg));
        dump.add("assigned.txt", || listing(&allocation));
        finish::finish(problem, &mut allocation, &plan);
        dump.add("finished.txt", || listing(&allocation));
        Ok(Answer { proved: check::check(problem, allocation)?, contest: None })
    }
}
