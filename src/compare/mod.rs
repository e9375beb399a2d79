//! Builds one program with several allocators, and measures each build in the same way.

mod build;
mod execution;
mod footprint;
mod inputs;
pub mod listing;
pub mod project;
pub mod report;
mod timing;

use std::env;

use anyhow::Result;
use indexmap::IndexMap;
use indicatif::ProgressBar;

use crate::diagnostic::printable;
use crate::driver::Driver;
use crate::regalloc::allocators::{self, Allocator};
use crate::toolchain::llc::GREEDY;
use crate::toolchain::{Llvm, Workspace, llvm, processor};
use report::{Comparison, Setting};

pub use build::Build;
pub use execution::{Counter, Measures};
pub use inputs::llc_flags;
pub use timing::{Extent, MIN_PAIRS};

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
    pub driver: &'a Driver,
    pub workspace: &'a Workspace,
    pub measures: Measures,
    pub progress: &'a ProgressBar,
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
}

impl Lab<'_> {
    pub fn warn(&self, warning: &str) {
        self.progress.suspend(|| eprintln!("regatta: warning: {}", printable(warning)));
    }

    pub fn setting(&self, flags: Vec<String>) -> Setting {
        let words = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let words: Vec<String> = ["regatta".to_owned()].into_iter().chain(words).collect();
        let version = || -> Result<String> {
            Ok(llvm::capture(self.llvm.command("clang")?.arg("--version"))?.stdout)
        };
        Setting {
            command: shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default(),
            regatta: env!("CARGO_PKG_VERSION").to_owned(),
            clang: version().unwrap_or_default().lines().next().unwrap_or_default().to_owned(),
            flags,
            processor: processor::model().unwrap_or_default(),
        }
    }
}

/// Sets the builds' functions side by side. The first build is the baseline.
pub fn tabulate(builds: Vec<Build>) -> Comparison {
    let count = builds.len();
    let mut functions: IndexMap<(usize, String), report::Function> = IndexMap::new();
    let mut summaries = Vec::new();
    for (column, build) in builds.into_iter().enumerate() {
        let total = build.versions().map(|version| &version.figures).sum();
        let compile_seconds = build.compile_time.as_secs_f64();
        summaries.push(report::Build {
            name: build.name,
            compile_seconds,
            total,
            run: build.run,
            firmware: build.firmware,
        });
        for unit in build.units {
            for version in unit.functions {
                let name = version.code.name.clone();
                let function = functions.entry((unit.id, name.clone())).or_insert_with(|| {
                    let builds = (0..count).map(|_| None).collect();
                    report::Function { input: unit.report.name.clone(), name, builds }
                });
                function.builds[column] = Some(version);
            }
        }
    }
    Comparison::new(summaries, functions.into_values().collect())
}
