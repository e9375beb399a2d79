//! One function through the text front end: lower, allocate, rewrite.

use std::borrow::Cow;
use std::time::Instant;

use super::incumbent::Incumbents;
use super::lower::{self, Lowered};
use super::pipeline::Settings;
use super::syntax::{Document, Function, Module};
use super::{Error, ErrorKind, Result, loops, print, rewrite, shelter};
use crate::driver::record::{self, Failure};
use crate::frontend::Stats;
use crate::frontend::target::subtarget::Subtarget;
use crate::regalloc::allocators::{self, Answer};
use crate::regalloc::loops::unroll::Unrolling;
use crate::regalloc::occupancy::Occupancy;
use crate::regalloc::problem::Problem;

/// Returns the function's new document, or none if the result that the user handed over is better.
pub fn allocate<'f>(
    (module, function): (&Module, &'f Function<'f>),
    target: &'f Subtarget<'f>,
    settings: &Settings,
    incumbents: Option<&Incumbents>,
) -> Result<(Option<String>, Stats)> {
    let reparse = |text| module.parse(Document { text, ..function.document });
    let lowered = lower(function, target, settings)?;
    let text = shelter::across_setjmp(&lowered);
    let sheltered = text.as_deref().map(reparse).transpose()?;
    let lowered = sheltered.as_ref().map_or(Ok(lowered), |new| lower(new, target, settings))?;
    let result = allocate_lowered(module, &lowered, settings, incumbents);
    if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unsupported)
        && let Some(text) = shelter::across_assembly(&lowered)
    {
        let function = module.parse(Document { text: &text, ..function.document })?;
        let relieved =
            allocate_lowered(module, &lower(&function, target, settings)?, settings, None);
        // The first error has the file's own line numbers.
        return relieved.or(result);
    }
    result
}

fn allocate_lowered(
    module: &Module,
    lowered: &Lowered,
    settings: &Settings,
    incumbents: Option<&Incumbents>,
) -> Result<(Option<String>, Stats)> {
    let (function, target) = (lowered.function, lowered.target);
    let problem = restricted(lowered, settings)?;
    if let Some(plan) = settings.tuning.unrolling(&problem, |inst| loops::can_repeat(lowered, inst))
    {
        let text = loops::repeat(lowered, &plan)?;
        let function = module.parse(Document { text: &text, ..function.document })?;
        return allocate_unrolled(&lower(&function, target, settings)?, &plan, settings);
    }
    let incumbent = incumbents.and_then(|incumbents| incumbents.of(lowered));
    let (means, start) = ((settings.allocator, &*settings.recorder), Instant::now());
    let answer = settings.tuning.allocate(means, &problem, incumbent.as_ref());
    let answer = answer.map_err(|failure| locate(lowered, &failure))?;
    let stats = Stats::of(&problem, &answer, incumbent.as_ref(), start.elapsed());
    match answer.yields_to_greedy() {
        true => Ok((None, stats)),
        false => write(lowered, &problem, (answer, stats), settings),
    }
}

fn allocate_unrolled(
    lowered: &Lowered,
    plan: &Unrolling,
    settings: &Settings,
) -> Result<(Option<String>, Stats)> {
    let unrolled = plan.apply(restricted(lowered, settings)?.into_owned());
    let unrolled =
        unrolled.map_err(|fault| Error::internal(lowered.function.line(), fault.reason))?;
    let result =
        settings.tuning.allocate_unrolled((settings.allocator, &settings.recorder), &unrolled);
    write(
        lowered,
        &unrolled.repeated,
        result.map_err(|failure| locate(lowered, &failure))?,
        settings,
    )
}

fn lower<'f>(
    function: &'f Function<'f>,
    target: &'f Subtarget<'f>,
    settings: &Settings,
) -> Result<Lowered<'f>> {
    let mut lowered = lower::lower(function, target)?;
    let is_for_size = function.ir.has("optsize") || function.ir.has("minsize");
    lowered.problem.goal = settings.tuning.goal_for(is_for_size);
    Ok(lowered)
}

fn restricted<'a>(lowered: &'a Lowered, settings: &Settings) -> Result<Cow<'a, Problem>> {
    let problem = settings.restriction.apply(&lowered.problem);
    problem.map_err(|invalid| locate(lowered, &Failure::Error(invalid.into())))
}

fn write(
    lowered: &Lowered,
    problem: &Problem,
    (Answer { proved, .. }, mut stats): (Answer, Stats),
    settings: &Settings,
) -> Result<(Option<String>, Stats)> {
    stats.occupancy = settings.keeps_occupancy.then(|| Box::new(Occupancy::of(problem, &proved)));
    Ok((Some(print::function(lowered.function, &rewrite::edits(lowered, &proved)?)?), stats))
}

fn locate(lowered: &Lowered, failure: &Failure) -> Error {
    use allocators::Error::{Invalid, OutOfRegisters, Rejected};
    let source = failure.inst().and_then(|inst| Some(lowered.sources.get(inst)?.text));
    let line = source.map_or(lowered.function.line(), |source| source.line);
    let (cause, how_to_save) = (failure.to_string(), record::how_to_save(&lowered.problem.name));
    match failure {
        Failure::Error(Invalid(_)) | Failure::Setting(_) => Error::malformed(line, cause),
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
