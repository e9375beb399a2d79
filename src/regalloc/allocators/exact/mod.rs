//! Allocation and scheduling as one constraint [`model`], after Unison (Castañeda Lozano and
//! others).
//!
//! It starts from what `best` gives, and a [`search`] improves that and raises a lower bound for as
//! long as its budget lasts.

mod list_schedule;
mod measure;
mod model;
mod neighbourhoods;
mod region;
mod search;
#[cfg(test)]
mod tests;
mod values;

use cranelift_entity::SecondaryMap;

use super::limits::Bound;
use super::{Answer, AnswerResult, Parameters, best};
use crate::regalloc::analysis::constants::constant_variables;
use crate::regalloc::check::{self, Proved};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::finish;
use crate::regalloc::problem::Problem;
use list_schedule::list_schedule;
use measure::Measure;
use model::Context;
use region::Region;
use search::{Progress, Search};

/// The work that an effort of 1 buys. Each level has four times the last one's.
const FIRST_WORK: u64 = 4_000;

pub fn allocate(problem: &Problem, parameters: Parameters, dump: &mut Dump) -> AnswerResult {
    let measure = Measure::of(problem);
    // Greedy's result would move work between blocks, on the strength of their frequencies.
    let incumbent = parameters.incumbent.filter(|_| !measure.is_out_of_order());
    let proved = best::starting_point(problem, Parameters { incumbent, ..parameters })?.proved;
    let proved = as_llvm_would_order(&measure, &proved).unwrap_or(proved);
    let (score, constants) = (measure.score(proved.allocation()), constant_variables(problem));
    let context = Context {
        problem,
        measure: Measure::of(problem),
        constants,
        least_costs: SecondaryMap::new(),
    };
    let model = parameters.limits.wants_model.then(|| minizinc(&context, &proved)).flatten();
    let bound = |progress: &Progress| {
        let [start, value, bound] =
            [score[0], progress.score[0], progress.bound].map(|v| measure.figure(v));
        Bound::new(measure.name(), start, value, bound)
    };
    let report = |progress: &Progress| parameters.limits.report(&bound(progress));
    let (budget, gap) = (parameters.budget(FIRST_WORK), parameters.limits.gap);
    let mut search = Search::new(Progress { proved, score, bound: 0 }, budget, gap, &report);
    search.run(context)?;

    let bounds = vec![bound(&search.progress)];
    let Progress { mut proved, score, .. } = search.progress;
    // Polished code has more like tails, which LLVM merges at a jump's price. So where it must
    // execute no more than `best`'s, it is polished only if that is.
    if !measure.is_out_of_order() || parameters.effort >= best::REVISING_EFFORT {
        // The model knows neither short forms nor refuges, and other registers may stall a pipeline.
        let mut polished = proved.allocation().clone();
        finish::polish(problem, &mut polished);
        if measure.score(&polished) <= score {
            proved = check::check(problem, polished)?;
        }
    }
    dump.add("finished.txt", || problem.allocated_listing(proved.allocation()));
    Ok(Answer { proved, contest: None, bounds, model })
}

/// `None` where LLVM would not reorder it, or if the new order breaks a reservation.
fn as_llvm_would_order(measure: &Measure, proved: &Proved) -> Option<Proved> {
    let problem = measure.problem;
    // Code without variables is finished.
    let is_reordered = !measure.is_out_of_order() && !problem.vars.is_empty();
    let pipeline = measure.pipeline.as_ref().filter(|_| is_reordered)?;
    let reordered = list_schedule(problem, pipeline, proved.allocation());
    let is_better = measure.score(&reordered) < measure.score(proved.allocation());
    is_better.then(|| check::check(problem, reordered).ok())?
}

fn minizinc(context: &Context, proved: &Proved) -> Option<String> {
    let (problem, measure) = (context.problem, &context.measure);
    let region = Some(Region::whole(problem, proved)).filter(Region::is_tractable)?;
    let (model, _) = model::build(context, &region, proved.allocation(), None);
    let (unit, scale) = (measure.name(), measure.scale());
    Some(format!("% The objective is in {unit}, times {scale}.\n{}", model.to_minizinc()))
}
