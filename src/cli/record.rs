//! The options that look inside an allocation.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;

use super::streams;
use crate::driver::record::{Recorder, Request};
use crate::regalloc::problem::file as problem_file;

#[derive(Args)]
#[command(next_help_heading = "Inspection")]
pub struct Record {
    #[command(flatten)]
    destinations: Destinations,
    /// Dump, save or replay only this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    pub functions: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Inspection")]
pub struct Destinations {
    /// Write each function's problem, control-flow graph and phases under this directory
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Write the functions as a problem file for `regatta replay`, even if allocation fails
    #[arg(long, value_name = "FILE")]
    save_problems: Option<PathBuf>,
}

impl Destinations {
    /// For a command whose `--function` also means something without them.
    pub fn of_function(self, function: Option<String>) -> Record {
        let record = Record { destinations: self, functions: Vec::new() };
        Record { functions: Vec::from_iter(function.filter(|_| record.is_wanted())), ..record }
    }
}

impl Record {
    pub fn is_wanted(&self) -> bool {
        self.destinations.dump.is_some() || self.destinations.save_problems.is_some()
    }

    /// For a command that allocates every function, whichever are named.
    pub fn recorder(&self) -> Result<Arc<Recorder>> {
        ensure!(
            self.functions.is_empty() || self.is_wanted(),
            "`--function` needs `--dump` or `--save-problems`"
        );
        self.start()
    }

    pub fn start(&self) -> Result<Arc<Recorder>> {
        let request = Request {
            functions: self.functions.clone(),
            keeps_problems: self.destinations.save_problems.is_some(),
            dump_directory: self.destinations.dump.clone(),
        };
        Recorder::new(request).map(Arc::new)
    }

    /// Saves what was recorded on the way to `outcome`, whose own error matters more.
    pub fn finish<T>(&self, recorder: &Recorder, outcome: Result<T>) -> Result<T> {
        let saved = recorder.finish().and_then(|problems| match &self.destinations.save_problems {
            // Bad input that yields no problem must not replace a good file.
            Some(path) if outcome.is_ok() || !problems.is_empty() => {
                streams::write(path, &problem_file::write(&problems.iter().collect::<Vec<_>>()))
            }
            _ => Ok(()),
        });
        outcome.and_then(|value| saved.map(|()| value))
    }
}
