//! The corpus: real programs, described by manifests, that are built with greedy and with Regatta
//! and must behave alike. The tools in `examples` and the tests share this library.

mod build;
mod cache;
mod cachegrind;
mod compilers;
mod counter;
mod level;
mod manifest;
pub mod mca;
mod meter;
pub mod process;
mod qemu;
mod releases;
mod sources;
mod system;
mod table;
mod toolchain;
mod usage;
mod verdicts;

use std::process::ExitCode;

pub use build::{
    Baseline, Builder, Compiled, Contender, Measurement, Port, Regatta, Size, StaticCost, Time,
    Weight, allocators,
};
pub use cachegrind::Counts;
pub use compilers::{Compilers, Job};
pub use level::Level;
pub use manifest::{Program, Workload};
pub use meter::{Meter, OutOfTime, Run};
pub use releases::{newest_release, releases};
pub use system::{SYSTEMS, System};
pub use table::{CompileTime, CompileTimes, Results, static_table, time_table, weighted_table};
pub use toolchain::{CompilerOptions, FrontEnd, Toolchain};
pub use usage::Usage;
pub use verdicts::{Proof, Verdicts};

/// The allocators that run a solver, which tests give little effort and few programs.
pub const SOLVERS: [&str; 2] = ["exact", "ilp"];

/// Ends a tool: prints the failures that it gathered, or the one that stopped it.
pub fn exit_code(outcome: anyhow::Result<Vec<anyhow::Error>>) -> ExitCode {
    let problems = outcome.unwrap_or_else(|error| vec![error]);
    for problem in &problems {
        eprintln!("\nerror: {problem:#}");
    }
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
