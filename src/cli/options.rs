//! The options that every allocating subcommand shares.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::{stats, streams};
use crate::compare::report::terminal::printable;
use crate::frontend::Tuning;
use crate::frontend::target::description::Description;
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::frontend::text::pipeline::{Outcome, Settings};
use crate::regalloc::allocators::{self, Allocator};
use crate::regalloc::problem::Restriction;
use crate::toolchain::codegen::{FrontEnd, Report};
use crate::toolchain::{Llvm, Workspace};

/// More than any machine has cores; far more would exhaust the system's processes.
const MAX_THREADS: u64 = 1024;

/// The options that mean something without LLVM.
#[derive(Args)]
#[command(next_help_heading = "Allocation")]
pub struct Choice {
    /// The allocator, from `regatta list`
    #[arg(long, value_name = "NAME", default_value = allocators::DEFAULT.name)]
    #[arg(value_parser = parse_allocator)]
    pub allocator: &'static Allocator,
    #[command(flatten)]
    pub tuning: Tuning,
    /// Write statistics for each function as JSON
    #[arg(long, value_name = "FILE")]
    stats_file: Option<PathBuf>,
    /// How many functions to allocate at once [default: one per core]
    #[arg(long, value_name = "COUNT")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS))]
    threads: Option<usize>,
}

#[derive(Args)]
#[command(next_help_heading = "Allocation")]
pub struct Common {
    #[command(flatten)]
    choice: Choice,
    /// Fail on what Regatta cannot take, instead of leaving it to greedy with a warning
    #[arg(long)]
    strict: bool,
    /// Keep the allocator from these registers, named as in MIR: r12,r13
    #[arg(long, value_name = "REGS", value_delimiter = ',')]
    reserve: Vec<String>,
    /// Let the allocator use at most this many registers of each kind
    #[arg(long, value_name = "COUNT")]
    max_registers: Option<NonZeroUsize>,
    /// The LLVM release to work with
    #[arg(long, value_name = "MAJOR", default_value_t = LLVM_MAJOR)]
    llvm: u32,
    /// Use this output of `regatta import` instead of the built-in description
    #[arg(long, value_name = "FILE")]
    target_description: Option<PathBuf>,
}

/// The options of the subcommands that run llc.
#[derive(Args)]
#[command(next_help_heading = "Allocation")]
pub struct Driver {
    /// The front end [default: text, or the plugin for a module that text cannot carry]
    #[arg(long, value_name = "FRONT_END")]
    pub via: Option<FrontEnd>,
    /// Keep the intermediate files, in a new directory inside this one
    #[arg(long, value_name = "DIR")]
    save_temps: Option<PathBuf>,
}

pub fn parse_allocator(name: &str) -> Result<&'static Allocator, String> {
    allocators::by_name(name).ok_or_else(|| allocators::alternatives_to(name))
}

impl Choice {
    pub fn start_threads(&self) -> Result<()> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0));
        pool.build_global().context("cannot start threads")
    }

    pub fn write_stats(&self, modules: &[Report]) -> Result<()> {
        let Some(path) = &self.stats_file else { return Ok(()) };
        streams::write(path, stats::to_json(self.allocator.name, modules)?.as_bytes())
    }
}

impl Common {
    pub fn llvm(&self) -> Llvm {
        Llvm { major: self.llvm }
    }

    /// Loads what the options name and starts the threads. Call it once.
    pub fn start(&self) -> Result<Settings> {
        self.choice.start_threads()?;
        let description = self.target_description.as_deref().map(Description::read).transpose()?;
        Ok(Settings {
            allocator: self.choice.allocator,
            tuning: self.choice.tuning.clone(),
            description: description.map(Arc::new),
            restriction: Arc::new(Restriction::new(
                self.reserve.clone(),
                self.max_registers.map(NonZeroUsize::get),
            )),
            strict: self.strict,
            keeps_occupancy: false,
            recorder: Arc::default(),
        })
    }

    /// Warns of whatever went to greedy, and writes the statistics if they are wanted.
    pub fn report(&self, modules: &[Report]) -> Result<()> {
        for warning in modules.iter().flat_map(Report::warnings) {
            eprintln!("regatta: warning: {warning}");
        }
        for note in modules.iter().filter_map(|module| optimality(self.choice.allocator, module)) {
            eprintln!("regatta: note: {}", printable(&note));
        }
        self.choice.write_stats(modules)
    }
}

/// What a solver has proved of `module`, in one line.
fn optimality(allocator: &Allocator, module: &Report) -> Option<String> {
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

impl Driver {
    pub fn workspace(&self) -> Result<Workspace> {
        Workspace::new(self.save_temps.as_deref())
    }
}
