//! Runs an allocator, and keeps what the user has asked to see of it: the problem, and each phase.

mod cfg;
mod dump;

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};

use super::failure::{Failure, FailureKind};
use crate::regalloc::allocators::{Allocator, Answer, Parameters};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::problem::Problem;
use crate::symbol::spellings;
use dump::DumpDirectory;

pub use dump::file_name;

/// What to keep.
#[derive(Default)]
pub struct Request {
    /// In any spelling. Every function if this is empty.
    pub functions: Vec<String>,
    pub keeps_problems: bool,
    pub dump_directory: Option<PathBuf>,
}

/// The default keeps nothing.
#[derive(Default)]
pub struct Recorder(Mutex<Option<Recording>>);

struct Recording {
    wanted: BTreeSet<String>,
    seen: BTreeSet<String>,
    problems: Option<Vec<Problem>>,
    dumps: Option<DumpDirectory>,
    /// Trouble with a dump is reported at the end, so as not to be taken for a failed allocation.
    trouble: Option<anyhow::Error>,
}

impl Recorder {
    pub fn new(request: Request) -> Result<Self> {
        let dumps = request.dump_directory.map(DumpDirectory::create).transpose()?;
        Ok(Self(Mutex::new(Some(Recording {
            wanted: request.functions.into_iter().collect(),
            seen: BTreeSet::new(),
            problems: request.keeps_problems.then(Vec::new),
            dumps,
            trouble: None,
        }))))
    }

    pub fn allocate(
        &self,
        allocator: &Allocator,
        problem: &Problem,
        parameters: Parameters,
    ) -> Result<Answer, Failure> {
        let directory = self.with(|recording| recording.admit(problem)).flatten();
        let mut dump = if directory.is_some() { Dump::enabled() } else { Dump::default() };
        // The problem goes first, in case the allocator never returns.
        let began = directory.as_ref().map(|directory| dump::write_problem(directory, problem));
        let allocate = AssertUnwindSafe(|| allocator.answer(problem, parameters, &mut dump));
        let result = panic::catch_unwind(allocate);
        if let Some((directory, began)) = directory.zip(began)
            && let Err(error) =
                began.and_then(|()| dump::write_phases(&directory.join(allocator.name), dump))
        {
            self.with(|recording| recording.trouble = Some(error));
        }
        let crash = |_| {
            let cause =
                format!("the allocator `{}` crashed, which is a bug in Regatta", allocator.name);
            Failure::new(FailureKind::Bug, cause).replayable(problem)
        };
        result.map_err(crash)?.map_err(|error| Failure::of(error, problem))
    }

    /// Says that the same functions are about to come again, for another allocator.
    pub fn rewind(&self) {
        self.with(|recording| {
            recording.problems.iter_mut().for_each(Vec::clear);
            recording.dumps.iter_mut().for_each(DumpDirectory::release_claims);
        });
    }

    /// Whether it keeps anything.
    pub fn is_recording(&self) -> bool {
        let keeps =
            self.with(|recording| recording.problems.is_some() || recording.dumps.is_some());
        keeps.unwrap_or(false)
    }

    /// Ends the recording, and returns the problems kept, by name. The recorder still allocates.
    pub fn finish(&self) -> Result<Vec<Problem>> {
        let recording = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(Recording { wanted, seen, problems, trouble, .. }) = recording else {
            return Ok(Vec::new());
        };
        if let Some(name) = wanted.difference(&seen).next() {
            bail!("no function named `{name}` reached the allocator");
        }
        let mut problems = problems.unwrap_or_default();
        problems.sort_by(|a, b| a.name.cmp(&b.name));
        trouble.map_or(Ok(problems), Err)
    }

    fn with<T>(&self, action: impl FnOnce(&mut Recording) -> T) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(action)
    }
}

impl Recording {
    /// Keeps `problem` if it is wanted, and says where to dump it.
    fn admit(&mut self, problem: &Problem) -> Option<PathBuf> {
        if !self.wanted.is_empty() {
            let names = spellings(&problem.name).filter(|name| self.wanted.contains(&**name));
            let names = Vec::from_iter(names.map(String::from));
            if names.is_empty() {
                return None;
            }
            self.seen.extend(names);
        }
        // An invalid problem can be neither written nor drawn, and the allocator will refuse it.
        if (self.problems.is_none() && self.dumps.is_none()) || problem.validate().is_err() {
            return None;
        }
        if let Some(problems) = &mut self.problems {
            problems.push(problem.clone());
        }
        Some(self.dumps.as_mut()?.claim(&problem.name))
    }
}
