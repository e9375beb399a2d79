//! The allocators, and the one way to run them: validate, allocate, finish, prove.

#[cfg(test)]
mod algorithm_tests;
mod best;
mod binpack;
mod briggs;
mod chaitin;
mod chordal;
mod exact;
pub mod external;
#[cfg(feature = "ilp")]
mod ilp;
mod irc;
mod limits;
mod linear_scan;
mod little;
mod local;
mod lossy;
mod optimistic;
mod puzzle;
mod retry;
mod ssa;
mod table;
#[cfg(test)]
mod tests;

use crate::regalloc::check::{self, Fault, Proved};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{
    AllocResult, OutOfRegisters, PassOptions, Passes, VCode, finish, prepare,
};
use crate::regalloc::problem::{Allocation, Inst, Invalid, Problem};
use crate::regalloc::solvers::Budget;
pub use best::{Contest, DEFAULT_EFFORT, Incumbent, MAX_EFFORT};
pub use limits::{Bound, SolverLimits, describe};
pub use table::{DEFAULT, UNOPTIMISED, all, alternatives_to, by_name, extend};

#[derive(Debug)]
pub struct Allocator {
    pub name: &'static str,
    pub summary: &'static str,
    method: Method,
}

type Assign = fn(VCode, &PassOptions, &mut Dump) -> AllocResult;

#[derive(Clone, Copy, Debug)]
enum Method {
    /// Chooses registers for what the shared passes have prepared.
    Assign(Assign),
    /// The same for an algorithm whose way of spilling is the point, so that nothing is split for
    /// it.
    Scan(Assign),
    /// Neither analyses the whole function nor improves the result.
    Local,
    External(external::Colouring),
    Best,
    Exact,
    #[cfg(feature = "ilp")]
    Ilp,
}

/// What an allocator is told besides the problem.
#[derive(Clone, Copy)]
pub struct Parameters<'a> {
    pub effort: u32,
    pub incumbent: Option<&'a Incumbent>,
    pub limits: SolverLimits<'a>,
    /// Only for one that [is a single algorithm](Allocator::is_single_algorithm).
    pub without: Passes,
}

impl Default for Parameters<'_> {
    fn default() -> Self {
        Self {
            effort: DEFAULT_EFFORT,
            incumbent: None,
            limits: SolverLimits::default(),
            without: Passes::empty(),
        }
    }
}

impl Parameters<'_> {
    /// An effort of 1 buys `first_work`, and each further level four times as much.
    pub(super) fn budget(&self, first_work: u64) -> Budget {
        let work = match self.effort {
            _ if self.limits.ignores_effort => u64::MAX,
            0 => 0,
            effort => first_work << (2 * (effort - 1)),
        };
        Budget::new(work, self.limits.time_limit)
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

pub type AnswerResult = Result<Answer, Error>;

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

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("this instruction needs more registers at once than the target has free")]
    OutOfRegisters(Option<Inst>),
    #[error("the checker rejected the allocation, which is a bug in Regatta: {0}")]
    Rejected(#[from] Fault),
}

impl From<OutOfRegisters> for Error {
    fn from(OutOfRegisters(inst): OutOfRegisters) -> Self {
        Self::OutOfRegisters(inst)
    }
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

    /// Whether, at `effort`, one is worth a run of greedy.
    pub fn seeks_incumbent(&self, effort: u32) -> bool {
        match self.method {
            Method::Best => effort >= best::THOROUGH_EFFORT,
            _ => self.takes_incumbent(),
        }
    }

    pub fn runs_a_solver(&self) -> bool {
        !self.is_single_algorithm() && !matches!(self.method, Method::Best)
    }

    /// Whether it runs the shared passes once each, so that they can be left out.
    pub fn is_single_algorithm(&self) -> bool {
        matches!(
            self.method,
            Method::Assign(_) | Method::Scan(_) | Method::Local | Method::External(_)
        )
    }

    /// Whether each variable that it spills has a slot to itself.
    pub fn keeps_slots(&self) -> bool {
        matches!(self.method, Method::Local)
    }

    /// Whether, at `effort`, the function is to be [revised](crate::regalloc::revise) for it.
    pub fn revises(&self, effort: u32) -> bool {
        matches!(self.method, Method::Best | Method::Exact) && effort >= best::REVISING_EFFORT
    }

    /// Whether it reorders instructions, given their timing.
    pub fn schedules(&self) -> bool {
        matches!(self.method, Method::Exact)
    }

    /// Whether it goes on to choose the [packets](crate::regalloc::packets) of a VLIW processor.
    pub fn packs(&self) -> bool {
        matches!(self.method, Method::Best | Method::Exact)
    }

    /// Whether its choices depend on where shrink-wrapping will put the prologue.
    pub fn prices_prologue(&self) -> bool {
        matches!(self.method, Method::Best | Method::Exact)
    }

    /// `dump` keeps the phases that ran, even if one then fails.
    pub fn answer(
        &self,
        problem: &Problem,
        parameters: Parameters,
        dump: &mut Dump,
    ) -> AnswerResult {
        problem.validate()?;
        let (mut stricter, mut retries) = (None, 0);
        loop {
            let attempted = stricter.as_ref().unwrap_or(problem);
            match self.attempt(attempted, parameters, dump) {
                Err(Error::OutOfRegisters(inst)) => {
                    let next = retry::stricter(attempted, inst, retries);
                    (stricter, retries) = (Some(next.ok_or(OutOfRegisters(inst))?), retries + 1);
                }
                Ok(answer) if stricter.is_some() => {
                    let proved = check::check(problem, answer.proved.into_allocation())?;
                    // A bound for the stricter problem is none for this one.
                    return Ok(Answer { proved, bounds: Vec::new(), ..answer });
                }
                result => return result,
            }
        }
    }

    fn attempt(&self, problem: &Problem, parameters: Parameters, dump: &mut Dump) -> AnswerResult {
        let options = PassOptions { without: parameters.without, ..PassOptions::default() };
        match self.method {
            Method::Assign(assign) => run(problem, &options, dump, assign),
            Method::Scan(assign) => {
                let options =
                    PassOptions { without: options.without | Passes::SPLITTING, ..options };
                run(problem, &options, dump, assign)
            }
            Method::Local => {
                let options = PassOptions { keeps_slots: self.keeps_slots(), ..options };
                let view = options.view(problem);
                let vcode = VCode::of_input(&view);
                dump.add("input.txt", || vcode.listing());
                let allocation = local::assign(vcode, &options, dump)?;
                dump.add("assigned.txt", || problem.allocated_listing(&allocation));
                finish_and_prove(problem, allocation, &options, dump)
            }
            Method::External(colour) => {
                run(problem, &options, dump, |vcode, _, dump| external::assign(vcode, dump, colour))
            }
            Method::Best => best::allocate(problem, parameters, dump),
            Method::Exact => exact::allocate(problem, parameters, dump),
            #[cfg(feature = "ilp")]
            Method::Ilp => ilp::allocate(problem, parameters, dump),
        }
    }
}

/// Runs `assign` between the shared passes.
fn run(
    problem: &Problem,
    options: &PassOptions,
    dump: &mut Dump,
    assign: impl FnOnce(VCode, &PassOptions, &mut Dump) -> AllocResult,
) -> AnswerResult {
    let allocation = assign(prepare(&options.view(problem), options, dump), options, dump)?;
    dump.add("assigned.txt", || problem.allocated_listing(&allocation));
    finish_and_prove(problem, allocation, options, dump)
}

fn finish_and_prove(
    problem: &Problem,
    mut allocation: Allocation,
    options: &PassOptions,
    dump: &mut Dump,
) -> AnswerResult {
    finish::finish(problem, &mut allocation, options)?;
    dump.add("finished.txt", || problem.allocated_listing(&allocation));
    Ok(check::check(problem, allocation)?.into())
}
