//! Two integer linear programs: Appel and George's optimal [`spill`]ing, and then Grund and Hack's
//! optimal [`coalesce`]ing of what stays in registers.
//!
//! Each starts from the shared passes' answer, which stands where the budget finds none better. A
//! function too large for one program is solved in pieces, and then nothing is proved.

mod coalesce;
mod spill;
#[cfg(test)]
mod tests;

use super::limits::Bound;
use super::{Answer, AnswerResult, Parameters, finish_and_prove};
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::walk;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::spill::split_refining;
use crate::regalloc::passes::{PassOptions, VCode};
use crate::regalloc::problem::Problem;
use crate::regalloc::solvers::Budget;

/// The work that an effort of 1 buys each phase. Each level has four times the last one's.
const FIRST_WORK: u64 = 2_000;
/// The most columns in one program at an effort of 0. Each level has twice the last one's.
const FIRST_COLUMNS: usize = 500;

struct Limits {
    budget: Budget,
    columns: usize,
    gap: f64,
}

/// The costs of one phase.
struct Outcome {
    start: Cost,
    value: Cost,
    bound: Cost,
}

pub fn allocate(problem: &Problem, parameters: Parameters, dump: &mut Dump) -> AnswerResult {
    let limits = || {
        let mut parameters = parameters;
        parameters.limits.time_limit = parameters.limits.time_limit.map(|time| time / 2);
        Limits {
            budget: parameters.budget(FIRST_WORK),
            columns: FIRST_COLUMNS << parameters.effort,
            gap: parameters.limits.gap,
        }
    };
    let mut bounds = Vec::new();
    let mut note = |measure, Outcome { start, value, bound }| {
        let [start, value, bound] =
            [start, value, bound].map(|cost| cost as f64 / Problem::ENTRY_FREQUENCY as f64);
        bounds.push(Bound::new(measure, start, value, bound));
        bounds.last().inspect(|bound| parameters.limits.report(bound));
    };
    let options = PassOptions::default();
    let mut vcode = VCode::new(problem);
    dump.add("input.txt", || vcode.listing());
    split_refining(&mut vcode, &options, |placement| {
        note("spill cost", spill::improve(placement, &limits()))
    });
    dump.add("split.txt", || vcode.listing());
    let (mut recording, _) = walk::Recording::of(vcode)?;
    let (segments, usable) = recording.segments();
    note("move cost", coalesce::improve(&problem.machine, segments, usable, &limits()));
    let allocation = recording.replay();
    Ok(Answer { bounds, ..finish_and_prove(problem, allocation?, &options, dump)? })
}
