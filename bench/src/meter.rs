//! Runs commands to see what they use.

use std::process::Command;
use std::{array, error, fmt, iter};

use anyhow::{Context, Result};
use clap::Args;

use crate::process::start;
use crate::usage::{Usage, adopt_orphans, kill_after, wait};

#[derive(Args)]
pub struct Meter {
    /// Take the least of this many runs
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Give up on a run that takes more processor time than this
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: Option<u32>,
}

pub struct Run {
    pub process: Usage,
    /// The descendants that nothing waited for.
    pub orphans: Vec<Usage>,
    /// The standard error.
    pub messages: String,
}

/// The error of a run that went beyond this many seconds.
#[derive(Debug)]
pub struct OutOfTime(pub u32);

impl Meter {
    /// `command` must succeed, and this process must have no other children meanwhile.
    pub fn run(&self, mut command: Command) -> Result<Run> {
        adopt_orphans()?;
        if let Some(limit) = self.time_limit {
            // The kernel counts coarsely. A second more, and what it kills is surely too late.
            kill_after(libc::rlim_t::from(limit) + 1, &mut command);
        }
        let (child, output) = start(&mut command)?;
        let (status, process) = wait(Some(child))?;
        let orphans = iter::from_fn(|| wait(None).ok()).map(|(_, usage)| usage).collect();
        let run = Run { process, orphans, messages: output.messages()? };
        match self.time_limit {
            Some(limit) if run.total().seconds > limit.into() => {
                Err(OutOfTime(limit)).context(command.get_program().display().to_string())
            }
            _ => output.check(status, &command).map(|()| run),
        }
    }

    /// What all the processes of one run use.
    pub fn total(&self, command: Command) -> Result<Usage> {
        Ok(self.run(command)?.total())
    }

    /// Repeats `measure`, and takes the least of each figure, since noise only adds.
    pub fn least<const N: usize>(
        &self,
        measure: impl Fn() -> Result<[Usage; N]>,
    ) -> Result<[Usage; N]> {
        (1..self.runs).try_fold(measure()?, |least, _| {
            let next = measure()?;
            Ok(array::from_fn(|i| least[i].least(next[i])))
        })
    }
}

impl Run {
    fn total(&self) -> Usage {
        self.orphans.iter().copied().chain([self.process]).sum()
    }
}

impl fmt::Display for OutOfTime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "took more than {} s of processor time", self.0)
    }
}

impl error::Error for OutOfTime {}
