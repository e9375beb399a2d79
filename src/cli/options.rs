//! The options that subcommands share besides the driver's, and the files that they name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Arg, Args};

use super::streams;
use crate::diagnostic::printable;
use crate::driver::module::FrontEnd;
use crate::driver::record::{Recorder, Request};
use crate::driver::{Driver, ModuleReport, Options, Outcome, statistics_file};
use crate::frontend::target::description::Description;
use crate::regalloc::allocators::Allocator;
use crate::regalloc::problem_file;
use crate::toolchain::installation::COMPILERS;
use crate::toolchain::{Llvm, Workspace, files};

/// More than any machine has cores; far more would exhaust the system's processes.
const MAX_THREADS: u64 = 1024;

/// For the commands that allocate in this process.
#[derive(Args)]
pub struct Allocation {
    #[command(flatten)]
    pub options: Options,
    /// How many functions to allocate at once [default: one per core]
    #[arg(long, value_name = "COUNT")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS))]
    threads: Option<usize>,
    /// Write the functions as a problem file for `regatta replay`, even if allocation fails
    #[arg(long, value_name = "FILE", help_heading = "Inspection")]
    save_problems: Option<PathBuf>,
}

/// For those that read LLVM's code.
#[derive(Args)]
#[command(next_help_heading = "Allocation")]
pub struct Target {
    /// The LLVM release to work with [default: 19, or else the newest]
    #[arg(long = "llvm", value_name = "MAJOR")]
    pub release: Option<u32>,
    /// Use this output of `regatta import` instead of the built-in description
    #[arg(long, value_name = "FILE")]
    target_description: Option<PathBuf>,
}

/// For those that run llc.
#[derive(Args)]
#[command(next_help_heading = "Allocation")]
pub struct Compilation {
    #[command(flatten)]
    pub target: Target,
    /// The front end [default: text, or the plugin for a module that text cannot carry]
    #[arg(long, value_name = "FRONT_END")]
    pub via: Option<FrontEnd>,
    /// Keep the intermediate files, in a new directory inside this one
    #[arg(long, value_name = "DIR")]
    save_temps: Option<PathBuf>,
}

/// A command's driver, and where its records go.
pub struct Session {
    pub driver: Driver,
    save_problems: Option<PathBuf>,
}

impl Allocation {
    fn is_recording(&self) -> bool {
        self.options.dump.is_some() || self.save_problems.is_some()
    }

    /// For a command that allocates every function, whichever are named.
    pub fn check_functions(&self) -> Result<()> {
        let is_idle = !self.options.functions.is_empty() && !self.is_recording();
        ensure!(!is_idle, "`--function` needs `--dump` or `--save-problems`");
        Ok(())
    }

    /// Has `--function` choose nothing to record, unless something is recorded.
    pub fn take_function(&mut self) -> Option<String> {
        if self.is_recording() {
            self.options.functions.last().cloned()
        } else {
            self.options.functions.pop()
        }
    }

    /// Loads what the options name, and starts the threads.
    pub fn start(self, target: Option<&Target>) -> Result<Session> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0));
        pool.build_global().context("cannot start threads")?;
        let recorder = Recorder::new(Request {
            functions: self.options.functions.clone(),
            keeps_problems: self.save_problems.is_some(),
            dump_directory: self.options.dump.clone(),
        })?;
        let description = target.and_then(|target| target.target_description.as_deref());
        let read =
            |path: &Path| Description::parse(&files::read(path)?, &path.display().to_string());
        let mut driver = Driver::new(self.options);
        driver.description = description.map(read).transpose()?.map(Arc::new);
        driver.recorder = Arc::new(recorder);
        Ok(Session { driver, save_problems: self.save_problems })
    }
}

impl Session {
    /// Saves what was recorded on the way to `outcome`, whose own error matters more.
    pub fn save_records<T>(&self, outcome: Result<T>) -> Result<T> {
        let saved = self.driver.recorder.finish().and_then(|problems| match &self.save_problems {
            // Bad input that yields no problem must not replace a good file.
            Some(path) if outcome.is_ok() || !problems.is_empty() => {
                streams::write(path, &problem_file::write(&problems.iter().collect::<Vec<_>>()))
            }
            _ => Ok(()),
        });
        outcome.and_then(|value| saved.map(|()| value))
    }

    /// Warns of whatever did not go as asked, and writes the statistics if they are wanted.
    pub fn report(&self, modules: &[ModuleReport]) -> Result<()> {
        let unmatched = self.driver.options.unmatched_patterns(modules);
        for warning in modules.iter().flat_map(ModuleReport::warnings).chain(unmatched) {
            eprintln!("regatta: warning: {}", printable(&warning));
        }
        for note in modules.iter().filter_map(|module| optimality(self.driver.allocator, module)) {
            eprintln!("regatta: note: {}", printable(&note));
        }
        self.write_stats(modules)
    }

    pub fn write_stats(&self, modules: &[ModuleReport]) -> Result<()> {
        let Some(path) = &self.driver.options.stats_file else { return Ok(()) };
        streams::write(path, statistics_file(self.driver.allocator.name, modules)?.as_bytes())
    }
}

/// What a solver has proved of `module`, in one line.
fn optimality(allocator: &Allocator, module: &ModuleReport) -> Option<String> {
    let bounds = module.functions.iter().filter_map(|function| match &function.outcome {
        Outcome::Allocated(stats) if !stats.bounds.is_empty() => Some(&stats.bounds),
        _ => None,
    });
    let proven =
        bounds.clone().filter(|bounds| bounds.iter().all(|bound| bound.is_optimal)).count();
    let order = match allocator.schedules() && !module.used_plugin {
        true => ", in the input's order, since text has no latencies",
        false => "",
    };
    let count = Some(bounds.count()).filter(|&count| count > 0)?;
    Some(format!("{}: {proven} of {count} functions proven optimal{order}", module.name))
}

impl Target {
    pub fn llvm(&self) -> Llvm {
        Llvm::chosen(self.release, COMPILERS)
    }
}

impl Compilation {
    pub fn workspace(&self) -> Result<Workspace> {
        Workspace::new(self.save_temps.as_deref())
    }
}

/// For `mut_arg`: takes one of the driver's options away from a command that cannot honour it.
pub fn refused<T: Clone + Send + Sync + 'static>(why: &'static str) -> impl FnOnce(Arg) -> Arg {
    move |option| option.hide(true).value_parser(move |_: &str| Err::<T, _>(why))
}
