//! Builds one program with several allocators, and measures each build in the same way.

mod build;
mod execution;
pub mod listing;
pub mod report;
mod timing;

use anyhow::Result;
use indexmap::IndexMap;
use indicatif::ProgressBar;

use crate::driver::module::Backend;
use crate::driver::program::Program;
use crate::driver::record::Recorder;
use crate::regalloc::allocators::{self, Allocator};
use crate::toolchain::llc::GREEDY;
use crate::toolchain::{Llvm, Workspace, pass_times};
use listing::Dialect;
use report::Comparison;

pub use build::Build;
pub use timing::MIN_PAIRS;

const ROUND_TRIP: &str = "round-trip";
const LLVM_ALLOCATORS: [&str; 3] = [GREEDY, "basic", "pbqp"];

/// A way to allocate.
#[derive(Clone, Copy)]
pub enum Contender {
    Stock(&'static str),
    /// Greedy, on the MIR text that Regatta's allocators get.
    RoundTrip,
    Regatta(&'static Allocator),
}

/// What all builds share.
pub struct Lab<'a> {
    pub llvm: Llvm,
    pub dialect: &'a dyn Dialect,
    /// Prepared with [`llc_flags`] for its last run of llc.
    pub program: &'a Program<'a>,
    pub workspace: &'a Workspace,
    /// That of the program's driver.
    pub recorder: &'a Recorder,
    /// Whether the builds are to be run, which needs the address of every instruction.
    pub will_run: bool,
    pub progress: &'a ProgressBar,
}

/// Make llc write what is measured.
pub fn llc_flags() -> impl Iterator<Item = &'static str> {
    listing::LLC_FLAGS.into_iter().chain(pass_times::LLC_FLAGS)
}

impl Contender {
    pub fn all() -> impl Iterator<Item = Self> {
        let ours = allocators::all().map(Self::Regatta);
        ours.chain(LLVM_ALLOCATORS.map(Self::Stock)).chain([Self::RoundTrip])
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Stock(name) => name,
            Self::RoundTrip => ROUND_TRIP,
            Self::Regatta(allocator) => allocator.name,
        }
    }

    pub fn is_greedy(self) -> bool {
        matches!(self, Self::Stock(GREEDY) | Self::RoundTrip)
    }

    fn backend(self) -> Backend<'static> {
        match self {
            Self::Stock(name) => Backend::Stock(name),
            Self::RoundTrip => Backend::RoundTrip(GREEDY),
            Self::Regatta(allocator) => Backend::Allocator(allocator),
        }
    }
}

impl Lab<'_> {
    pub fn build_all(&self, contenders: &[Contender]) -> Result<Vec<Build>> {
        contenders.iter().map(|&contender| self.build(contender)).collect()
    }
}

/// Sets the builds' functions side by side. The first build is the baseline.
pub fn tabulate(builds: Vec<Build>) -> Comparison {
    let count = builds.len();
    let mut functions: IndexMap<(usize, String), report::Function> = IndexMap::new();
    let mut summaries = Vec::new();
    for (column, build) in builds.into_iter().enumerate() {
        let total = build.versions().map(|version| &version.figures).sum();
        summaries.push(report::Build {
            name: build.name,
            compile_seconds: 0.0,
            total,
            run: build.run,
        });
        for (index, unit) in build.units.into_iter().enumerate() {
            for version in unit.functions {
                let name = version.code.name.clone();
                let function = functions.entry((index, name.clone())).or_insert_with(|| {
                    let builds = (0..count).map(|_| None).collect();
                    report::Function { input: unit.report.name.clone(), name, builds }
                });
                function.builds[column] = Some(version);
            }
        }
    }
    Comparison::new(summaries, functions.into_values().collect())
}
