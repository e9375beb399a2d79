//! Prices finished code with `regatta compare`, for targets on which nothing can count a run.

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

#[derive(Deserialize)]
struct Comparison {
    builds: Vec<Build>,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Build {
    total: Figures,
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
        let (builder, level) = (self.builder, self.level);
        ensure!(level.can_run(), "`regatta compare` cannot read the assembly of {level}");
        let directory = tempfile::tempdir()?;
        let mut compare = Command::new(which::which(regatta)?.canonicalize()?);
        compare.current_dir(&directory).args(["compare", "--strict", "--json=-"]);
        compare.arg(format!("--target={}", level.target())).args(builder.regatta_options());
        compare.args(allocators.iter().map(|name| format!("--allocators={name}")));
        compare.args(self.bitcode.iter().map(|bitcode| &bitcode.path)).args(self.libraries());
        if level.emulator().is_some() {
            compare.arg(format!("--timeout={}", builder.time_limit.as_secs()));
            compare.args(["--run", "--"]).args(self.arguments(workload)?);
        }
        let comparison: Comparison = serde_json::from_slice(&run_tool(&mut compare)?)
            .context("cannot read the JSON of `regatta compare`")?;
        Ok((0..comparison.builds.len()).map(|build| comparison.weight(build)).collect())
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
