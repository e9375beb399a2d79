//! One function through the text front end: lower, allocate, rewrite.

use std::time::Instant;

use super::lower::{self, Lowered};
use super::pipeline::Settings;
use super::syntax::Function;
use super::{Error, Result, print, rewrite};
use crate::allocators;
use crate::frontend::Stats;
use crate::occupancy::Occupancy;
use crate::record::{self, Failure};
use crate::target::subtarget::Subtarget;

/// Returns the function's new document.
pub fn allocate<'f>(
    function: &'f Function<'f>,
    target: &'f Subtarget<'f>,
    settings: &Settings,
) -> Result<(String, Stats)> {
    let lowered = lower::lower(function, target)?;
    let problem = settings.restriction.apply(&lowered.problem);
    let problem = problem.map_err(|invalid| locate(&lowered, &Failure::Error(invalid.into())))?;
    let (problem, start) = (&*problem, Instant::now());
    let proved = settings.recorder.allocate(settings.allocator, problem);
    let proved = proved.map_err(|failure| locate(&lowered, &failure))?;
    let mut stats = Stats::of(problem, &proved.allocation, start.elapsed());
    stats.occupancy = settings.keeps_occupancy.then(|| Box::new(Occupancy::of(problem, &proved)));
    let text = print::function(function, &rewrite::edits(&lowered, &proved)?)?;
    Ok((text, stats))
}

fn locate(lowered: &Lowered, failure: &Failure) -> Error {
    use allocators::Error::{Invalid, OutOfRegisters, Rejected};
    let source = failure.inst().map(|inst| lowered.sources[inst].text);
    let line = source.map_or(lowered.function.line(), |source| source.line);
    let (cause, how_to_save) = (failure.to_string(), record::how_to_save(&lowered.problem.name));
    match failure {
        Failure::Error(Invalid(_)) => Error::malformed(line, cause),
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
