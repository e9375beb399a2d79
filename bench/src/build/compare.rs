//! Has `regatta compare` time a program, or price its finished code where nothing can count a run.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Compiled;
use crate::manifest::Workload;
use crate::process::run_tool;

/// What one allocator made of a whole program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weight {
    /// The sum of the functions' weighted costs, which a few deep loops dominate.
    pub cost: f64,
    /// The geometric mean of one plus each function's cost.
    pub typical_cost: f64,
    pub spills_and_reloads: u64,
    pub code_bytes: u64,
}

/// An allocator's time over greedy's.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Time {
    pub ratio: f64,
    /// With 95% confidence.
    pub interval: [f64; 2],
    pub pairs: usize,
}

#[derive(Deserialize)]
struct Comparison {
    builds: Vec<Build>,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Build {
    total: Figures,
    run: Option<Run>,
}

#[derive(Deserialize)]
struct Run {
    wall_time: Option<Time>,
}

#[derive(Deserialize)]
struct Function {
    builds: Vec<Option<Figures>>,
}

#[derive(Deserialize)]
struct Figures {
    cost: f64,
    spills: u64,
    reloads: u64,
    code_bytes: u64,
}

impl Compiled<'_> {
    /// Greedy's weight, and then that of each of `allocators`, or else of the default. Under an
    /// emulator each build is also run, and must print what greedy's does.
    pub fn weigh(
        &self,
        regatta: &Path,
        allocators: &[&str],
        workload: Workload,
    ) -> Result<Vec<Weight>> {
        let run = self.level.emulator().map(|_| "--run".to_owned());
        let comparison = self.compare(regatta, allocators, &Vec::from_iter(run), workload)?;
        Ok((0..comparison.builds.len()).map(|build| comparison.weight(build)).collect())
    }

    /// For each of `allocators`, or else for the default. Each is timed for at most `seconds`.
    pub fn time(
        &self,
        regatta: &Path,
        allocators: &[&str],
        workload: Workload,
        seconds: u64,
    ) -> Result<Vec<Time>> {
        let options = ["--time".to_owned(), format!("--time-budget={seconds}")];
        let builds =
            self.compare(regatta, allocators, &options, workload)?.builds.into_iter().skip(1);
        builds
            .map(|build| build.run?.wall_time)
            .collect::<Option<_>>()
            .context("a build was not timed")
    }

    /// `run_options` are empty if the program is not to be run.
    fn compare(
        &self,
        regatta: &Path,
        allocators: &[&str],
        run_options: &[String],
        workload: Workload,
    ) -> Result<Comparison> {
        let (builder, level) = (self.builder, self.level);
        ensure!(level.can_run(), "`regatta compare` cannot read the assembly of {level}");
        let directory = tempfile::tempdir()?;
        let mut compare = Command::new(which::which(regatta)?.canonicalize()?);
        compare.current_dir(&directory).args(["compare", "--strict", "--json=-"]);
        compare.arg(format!("--target={}", level.target())).args(builder.regatta_options());
        compare.args(allocators.iter().map(|name| format!("--allocators={name}")));
        compare.args(self.bitcode.iter().map(|bitcode| &bitcode.path)).args(self.libraries());
        if !run_options.is_empty() {
            compare.arg(format!("--timeout={}", builder.time_limit.as_secs()));
            compare.args(run_options).arg("--").args(self.arguments(workload)?);
        }
        serde_json::from_slice(&run_tool(&mut compare)?)
            .context("cannot read the JSON of `regatta compare`")
    }
}

impl Comparison {
    fn weight(&self, build: usize) -> Weight {
        let total = &self.builds[build].total;
        let versions = self.functions.iter().filter_map(|function| function.builds[build].as_ref());
        let logarithms: f64 = versions.map(|figures| figures.cost.ln_1p()).sum();
        Weight {
            cost: total.cost,
            typical_cost: (logarithms / self.functions.len().max(1) as f64).exp(),
            spills_and_reloads: total.spills + total.reloads,
            code_bytes: total.code_bytes,
        }
    }
}
