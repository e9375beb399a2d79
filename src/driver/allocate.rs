//! From a problem to its proved allocation and statistics, by way of the solvers' cache.

use std::borrow::Cow;
use std::cell::Cell;
use std::time::{Duration, Instant};

use super::cache::Entry;
use super::failure::Failure;
use super::{Driver, Round, Stats};
use crate::driver::record::file_name;
use crate::regalloc::allocators::{Answer, Bound, Incumbent, describe};
use crate::regalloc::check;
use crate::regalloc::problem::Problem;
use crate::toolchain::files;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

impl Driver {
    /// `problem` without the registers that the options take away.
    pub fn restrict<'p>(&self, problem: &'p Problem) -> Result<Cow<'p, Problem>, Failure> {
        let restricted = self.restriction.apply(problem);
        restricted.map_err(|invalid| Failure { inst: invalid.inst, ..Failure::option(invalid) })
    }

    pub fn allocate(
        &self,
        problem: &Problem,
        incumbent: Option<&Incumbent>,
    ) -> Result<(Answer, Stats), Failure> {
        let start = Instant::now();
        let answer = self.answer(problem, incumbent)?;
        let stats = Stats::of(problem, &answer, incumbent, start.elapsed());
        Ok((answer, stats))
    }

    fn answer(&self, problem: &Problem, incumbent: Option<&Incumbent>) -> Result<Answer, Failure> {
        let (options, allocator, recorder) = (&self.options, self.allocator, &self.recorder);
        options.suits(allocator).map_err(Failure::option)?;
        let mut parameters = options.parameters(incumbent);
        if !allocator.runs_a_solver() {
            return recorder.allocate(allocator, problem, parameters);
        }
        parameters.limits.wants_model &= self.round != Round::Last;
        let model_directory =
            options.emit_model.as_deref().filter(|_| parameters.limits.wants_model);
        parameters.limits.time_limit =
            parameters.limits.time_limit.map(|limit| self.round.share(limit));
        let name = problem.name.escape_debug();
        let show = |text: String| {
            if options.shows_progress() && self.round != Round::Last {
                eprintln!("regatta: {name}: {text}");
            }
        };
        let question = (problem, incumbent.and_then(|incumbent| incumbent.lifted.as_ref()));
        let entry = options.cache.as_ref().map(|cache| Entry::of(cache, self, &question));
        let entry = entry.transpose().map_err(Failure::option)?;
        let must_run = model_directory.is_some() || recorder.is_recording();
        if let Some((allocation, bounds)) =
            entry.as_ref().filter(|_| !must_run).and_then(Entry::read)
            && let Ok(proved) = check::check(problem, allocation)
        {
            let answer = Answer { bounds, ..proved.into() };
            show(format!("{}, from the cache", describe(&answer.bounds)));
            return Ok(answer);
        }

        let last_shown = Cell::new(Instant::now());
        let on_progress = |bound: &Bound| {
            if last_shown.get().elapsed() >= PROGRESS_INTERVAL {
                last_shown.set(Instant::now());
                show(format!("{bound} so far"));
            }
        };
        parameters.limits.on_progress = Some(&on_progress);
        let answer = recorder.allocate(allocator, problem, parameters)?;
        show(describe(&answer.bounds));
        match (model_directory.filter(|_| allocator.schedules()), &answer.model) {
            (Some(directory), Some(model)) => files::write_in(
                directory,
                &format!("{}.mzn", file_name(&problem.name)),
                model.as_bytes(),
            )
            .map_err(Failure::option)?,
            (Some(_), None) => eprintln!("regatta: warning: `{name}` is too large for one model"),
            (None, _) => {}
        }
        if let Some(entry) = entry {
            entry.write(&(answer.proved.allocation(), &answer.bounds)).map_err(Failure::option)?;
        }
        Ok(answer)
    }
}
