//! The corpus: real programs, described by manifests, that are built with greedy and with Regatta
//! and must behave alike. The `corpus` and `bench` tools and the tests share this library.

mod build;
mod cache;
mod cachegrind;
mod level;
mod manifest;
pub mod mca;
pub mod process;
mod sources;
mod table;
mod toolchain;

pub use build::{
    Baseline, Builder, Compiled, Contender, Measurement, Regatta, StaticCost, Time, Weight,
    allocators,
};
pub use cachegrind::Counts;
pub use level::Level;
pub use manifest::{Program, Workload};
pub use table::{Results, static_table, time_table, weighted_table};
pub use toolchain::{FrontEnd, Toolchain};

/// The allocators that run a solver, which tests give little effort and few programs.
pub const SOLVERS: [&str; 2] = ["exact", "ilp"];
