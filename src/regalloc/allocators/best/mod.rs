//! The cheapest result of a [`search`] that starts from `ssa`. At the higher efforts the other
//! allocators' results compete too, and greedy's own.

mod callee_saves;
mod constants;
mod goal;
mod schedule;
mod search;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::{Answer, AnswerResult, Parameters};
use crate::regalloc::check;
use crate::regalloc::cost::{self, Tally};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::finish;
use crate::regalloc::problem::{Allocation, Goal, Problem};
pub use schedule::{REVISING_EFFORT, THOROUGH_EFFORT};
use search::Entry;

pub const DEFAULT_EFFORT: u32 = 3;
pub const MAX_EFFORT: u32 = 9;

const GREEDY: &str = "greedy";

/// What greedy made of the same function.
pub struct Incumbent {
    pub tally: Tally,
    pub slot_bytes: u64,
    /// The same code in our terms, where the front end could express it. It is not trusted.
    pub lifted: Option<Allocation>,
    /// Whether the user has handed it over, so that it may win without a proof.
    pub is_trusted: bool,
}

/// Who won, and what each entrant's result would cost for each call, or in bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contest {
    pub winner: String,
    /// How much more greedy's result costs than our best. Negative if it costs less.
    pub gain_over_greedy: Option<f64>,
    /// False only if a [trusted](Incumbent::is_trusted) result won.
    pub is_checked: bool,
    pub entrants: Vec<(String, f64)>,
}

impl Contest {
    pub fn is_greedys(&self) -> bool {
        self.winner == GREEDY
    }
}

pub fn allocate(problem: &Problem, parameters: Parameters, dump: &mut Dump) -> AnswerResult {
    let mut entries = search::entries(problem, parameters.effort)?;
    let mut ranked =
        Vec::from_iter(entries.iter_mut().filter(|_| parameters.effort >= REVISING_EFFORT));
    ranked.sort_by_key(|entry| goal::rank(problem, &entry.tally));
    // Polishing changes only the bytes much.
    ranked.truncate(if problem.goal == Goal::Size { usize::MAX } else { 1 });
    for entry in ranked {
        finish::polish(problem, &mut entry.allocation);
        entry.tally = cost::tally(problem, &entry.allocation);
    }
    judge(problem, entries, parameters, dump)
}

/// Not yet [polished](finish::polish), since a solver's model has no refuges.
pub fn starting_point(problem: &Problem, parameters: Parameters) -> AnswerResult {
    judge(problem, search::entries(problem, parameters.effort)?, parameters, &mut Dump::default())
}

fn judge(
    problem: &Problem,
    entries: Vec<Entry>,
    parameters: Parameters,
    dump: &mut Dump,
) -> AnswerResult {
    let mut entrants: Vec<_> = (entries.iter())
        .map(|entry| (entry.name.to_owned(), goal::figure(problem, &entry.tally)))
        .collect();
    let ours = entries.into_iter().min_by_key(|entry| goal::rank(problem, &entry.tally));
    let Entry { name, allocation, tally } = ours.expect("with no entry the search fails");
    dump.add("finished.txt", || problem.allocated_listing(&allocation));

    let mut proved = check::check(problem, allocation)?;
    let (mut winner, mut gain_over_greedy, mut is_checked) = (name, None, true);
    if let Some(incumbent) = parameters.incumbent {
        let lifted = incumbent.lifted.as_ref().and_then(|lifted| adopt(problem, lifted));
        let lifted_tally = lifted.as_ref().map(|lifted| cost::tally(problem, lifted));
        // Nothing is known of the encodings in code that was only counted.
        let counted = Tally { extra_bytes: tally.extra_bytes, ..incumbent.tally.clone() };
        let theirs = lifted_tally.as_ref().unwrap_or(&counted);
        entrants.push((GREEDY.to_owned(), goal::figure(problem, theirs)));
        gain_over_greedy = Some(goal::figure(problem, theirs) - goal::figure(problem, &tally));
        let is_eligible = lifted.is_some() || incumbent.is_trusted;
        if is_eligible && goal::rank(problem, theirs) < goal::rank(problem, &tally) {
            (winner, is_checked) = (GREEDY, lifted.is_some());
            if let Some(lifted) = lifted {
                proved = check::check(problem, lifted)?;
            }
        }
    }
    let contest = Contest { winner: winner.to_owned(), gain_over_greedy, is_checked, entrants };
    Ok(Answer { contest: Some(contest), ..proved.into() })
}

/// Greedy may know more than the problem says, so a failed proof is no fault of its.
fn adopt(problem: &Problem, lifted: &Allocation) -> Option<Allocation> {
    let mut allocation = check::check(problem, lifted.clone()).ok()?.into_allocation();
    finish::tidy(problem, &mut allocation);
    Some(allocation)
}
