//! One function through the text front end: lower, allocate, rewrite.

use std::time::Instant;

use super::incumbent::Incumbents;
use super::lower::{self, Lowered};
use super::pipeline::Settings;
use super::syntax::Function;
use super::{Error, Result, print, rewrite};
use crate::allocators;
use crate::frontend::Stats;
use crate::occupancy::Occupancy;
use crate::record::{self, Failure};
use crate::target::subtarget::Subtarget;

/// Returns the function's new document, or none if greedy's result is better.
pub fn allocate<'f>(
    function: &'f Function<'f>,
    target: &'f Subtarget<'f>,
    settings: &Settings,
    incumbents: Option<&Incumbents>,
) -> Result<(Option<String>, Stats)> {
    let mut lowered = lower::lower(function, target)?;
    let is_for_size = function.ir.has("optsize") || function.ir.has("minsize");
    lowered.problem.goal = settings.tuning.goal_for(is_for_size);
    let incumbent = incumbents.and_then(|incumbents| incumbents.of(&lowered));
    let problem = settings.restriction.apply(&lowered.problem);
    let problem = problem.map_err(|invalid| locate(&lowered, &Failure::Error(invalid.into())))?;
    let (problem, start) = (&*problem, Instant::now());
    let means = (settings.allocator, &*settings.recorder);
    let answer = settings.tuning.allocate(means, problem, incumbent.as_ref());
    let answer = answer.map_err(|failure| locate(&lowered, &failure))?;
    let mut stats = Stats::of(problem, &answer, incumbent.as_ref(), start.elapsed());
    if answer.yields_to_greedy() {
        return Ok((None, stats));
    }
    let proved = answer.proved;
    stats.occupancy = settings.keeps_occupancy.then(|| Box::new(Occupancy::of(problem, &proved)));
    let text = print::function(function, &rewrite::edits(&lowered, &proved)?)?;
    Ok((Some(text), stats))
}

fn locate(lowered: &Lowered, failure: &Failure) -> Error {
    use allocators::Error::{Invalid, OutOfRegisters, Rejected};
    let source = failure.inst().map(|inst| lowered.sources[inst].text);
    let line = source.map_or(lowered.function.line(), |source| source.line);
    let (cause, how_to_save) = (failure.to_string(), record::how_to_save(&lowered.problem.name));
    match failure {
        Failure::Error(Invalid(_)) | Failure::Output(_) => Error::malformed(line, cause),
        Failure::Error(OutOfRegisters(_))
            if source.is_some_and(|source| source.opcode.starts_with("INLINEASM")) =>
        {
            Error::unsupported(line, "inline assembly needs more registers than exist")
                .with_remedy("pass some of its operands in memory")
        }
        Failure::Error(OutOfRegisters(_)) => {
            Error::unsupported(line, cause).with_remedy(how_to_save)
        }
        Failure::Error(Rejected(_)) | Failure::Crash(_) => {
            Error::internal(line, cause).with_remedy(how_to_save)
        }
    }
}
