//! The allocators, and the one way to run them: validate, allocate, finish, prove.

mod best;
mod chordal;
mod exact;
#[cfg(feature = "ilp")]
mod ilp;
mod irc;
mod pursuit;
mod puzzle;
mod ssa;
#[cfg(test)]
mod tests;

use crate::check::{self, Fault, Proved};
use crate::passes::draft::Draft;
use crate::passes::dump::Dump;
use crate::passes::{OutOfRegisters, Plan, finish, prepare};
use crate::problem::{Allocation, Inst, Invalid, Problem};
use crate::solvers::Budget;
pub use best::{Contest, DEFAULT_EFFORT, Incumbent, MAX_EFFORT};
pub use pursuit::{Bound, Pursuit, describe};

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
    Exact,
    #[cfg(feature = "ilp")]
    Ilp,
}

/// What the allocators that search are told besides the problem. The others ignore it.
#[derive(Clone, Copy)]
pub struct Brief<'a> {
    pub effort: u32,
    pub incumbent: Option<&'a Incumbent>,
    pub pursuit: Pursuit<'a>,
}

impl Default for Brief<'_> {
    fn default() -> Self {
        Self { effort: DEFAULT_EFFORT, incumbent: None, pursuit: Pursuit::default() }
    }
}

impl Brief<'_> {
    /// An effort of 1 buys `first_work`, and each further level four times as much.
    fn budget(&self, first_work: u64) -> Budget {
        let work = match self.effort {
            _ if self.pursuit.ignores_effort => u64::MAX,
            0 => 0,
            effort => first_work << (2 * (effort - 1)),
        };
        Budget::new(work, self.pursuit.time_limit)
    }
}

pub struct Answer {
    pub proved: Proved,
    pub contest: Option<Contest>,
    /// For each thing that a solver has minimised.
    pub bounds: Vec<Bound>,
    /// `exact`'s, as MiniZinc, if it is wanted and not too large.
    pub model: Option<String>,
}

impl From<Proved> for Answer {
    fn from(proved: Proved) -> Self {
        Self { proved, contest: None, bounds: Vec::new(), model: None }
    }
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

const EXACT: Allocator = Allocator {
    name: "exact",
    summary: "allocation and scheduling as one constraint model, after Unison; slow",
    method: Method::Exact,
};

#[cfg(feature = "ilp")]
const ILP: Allocator = Allocator {
    name: "ilp",
    summary: "optimal spilling (Appel and George), then optimal coalescing (Grund and Hack); slow",
    method: Method::Ilp,
};

pub const ALL: &[Allocator] = &[
    BEST,
    SSA,
    PUZZLE,
    CHORDAL,
    IRC,
    EXACT,
    #[cfg(feature = "ilp")]
    ILP,
];
pub const DEFAULT: &Allocator = &BEST;

pub fn by_name(name: &str) -> Option<&'static Allocator> {
    ALL.iter().find(|allocator| allocator.name == name)
}

/// What to say to someone who asks for `name`, which [`by_name`] does not know.
pub fn alternatives_to(name: &str) -> String {
    let names: Vec<&str> = ALL.iter().map(|allocator| allocator.name).collect();
    match name {
        "ilp" => "`ilp` needs a Regatta that was built with `--features ilp`".to_owned(),
        _ => format!("the allocators are {}", names.join(", ")),
    }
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
        matches!(self.method, Method::Best | Method::Exact)
    }

    pub fn runs_a_solver(&self) -> bool {
        !matches!(self.method, Method::Assign(_) | Method::Best)
    }

    /// Whether it reorders instructions, given their timing.
    pub fn schedules(&self) -> bool {
        matches!(self.method, Method::Exact)
    }

    /// Whether its choices depend on where shrink-wrapping will put the prologue.
    pub fn prices_prologue(&self) -> bool {
        matches!(self.method, Method::Best | Method::Exact)
    }

    #[cfg(test)]
    pub fn allocate(&self, problem: &Problem) -> Result<Proved, Error> {
        let effort = if self.runs_a_solver() { 1 } else { DEFAULT_EFFORT };
        Ok(self.answer(problem, Brief { effort, ..Brief::default() }, &mut Dump::default())?.proved)
    }

    /// `dump` keeps the phases that ran, even if one then fails.
    pub fn answer(
        &self,
        problem: &Problem,
        brief: Brief,
        dump: &mut Dump,
    ) -> Result<Answer, Error> {
        problem.validate()?;
        let assign = match self.method {
            Method::Assign(assign) => assign,
            Method::Best => return best::allocate(problem, brief, dump),
            Method::Exact => return exact::allocate(problem, brief, dump),
            #[cfg(feature = "ilp")]
            Method::Ilp => return ilp::allocate(problem, brief, dump),
        };
        let plan = Plan::default();
        let mut allocation = assign(prepare(problem, &plan, dump), &plan, dump)
            .map_err(|OutOfRegisters(inst)| Error::OutOfRegisters(inst))?;
        let listing = |code: &Allocation| problem.listing(code, |reg| problem.reg_name(reg));
        dump.add("assigned.txt", || listing(&allocation));
        finish::finish(problem, &mut allocation, &plan);
        dump.add("finished.txt", || listing(&allocation));
        Ok(check::check(problem, allocation)?.into())
    }
}
