//! What surrounds an allocator that runs a solver: its cache, its progress and its model's file.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Tuning;
use super::cache::Entry;
use crate::driver::record::{Failure, Recorder, file_name};
use crate::regalloc::allocators::{Allocator, Answer, Bound, Incumbent, describe};
use crate::regalloc::problem::Problem;
use crate::toolchain::interrupt;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

impl Tuning {
    /// Runs `allocator` under these options.
    pub fn allocate(
        &self,
        (allocator, recorder): (&Allocator, &Recorder),
        problem: &Problem,
        incumbent: Option<&Incumbent>,
    ) -> Result<Answer, Failure> {
        self.suits(allocator).map_err(Failure::Setting)?;
        let mut parameters = self.parameters(incumbent);
        if !allocator.runs_a_solver() {
            return recorder.allocate(allocator, problem, parameters);
        }
        let name = problem.name.escape_debug();
        let show = |text: String| {
            if self.shows_progress() {
                eprintln!("regatta: {name}: {text}");
            }
        };
        let entry =
            self.cache.as_ref().map(|cache| Entry::of(cache, allocator, problem, parameters));
        let entry = entry.transpose().map_err(Failure::Setting)?;
        let must_run = self.emit_model.is_some() || recorder.is_recording();
        if let Some(answer) =
            entry.as_ref().filter(|_| !must_run).and_then(|entry| entry.read(problem))
        {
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
        match (self.emit_model.as_deref().filter(|_| allocator.schedules()), &answer.model) {
            (Some(directory), Some(model)) => {
                write_model(directory, problem, model).map_err(Failure::Setting)?
            }
            (Some(_), None) => eprintln!("regatta: warning: `{name}` is too large for one model"),
            (None, _) => {}
        }
        if let Some(entry) = entry {
            entry.write(&answer).map_err(Failure::Setting)?;
        }
        Ok(answer)
    }
}

fn write_model(directory: &Path, problem: &Problem, model: &str) -> Result<()> {
    let path = directory.join(format!("{}.mzn", file_name(&problem.name)));
    let written =
        fs::create_dir_all(directory).and_then(|()| interrupt::defer(|| fs::write(&path, model)));
    written.with_context(|| format!("cannot write {}", path.display()))
}
