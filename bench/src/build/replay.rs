//! Prices a program's allocations without building it, from problem files in the cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;
use serde::Deserialize;

use super::{Compiled, Product, Regatta};
use crate::cache::{self, Key};
use crate::process::run_tool;
use crate::sources::key_of_tree;

/// What decides the problems. A key on the binary would discard them at each change to an allocator.
const LOWERING: [&str; 4] =
    ["src/frontend", "src/regalloc/analysis/frequency", "src/regalloc/problem_file", "tablegen"];

/// One function's part of `--stats-file`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct StaticCost {
    pub spills: u64,
    pub reloads: u64,
    pub folded_accesses: u64,
    pub moves: u64,
    pub recomputations: u64,
    pub callee_saved_registers: u64,
    pub cost: f64,
}

#[derive(Deserialize)]
struct Stats {
    modules: Vec<Module>,
}

#[derive(Deserialize)]
struct Module {
    functions: Vec<StaticCost>,
}

impl Compiled<'_> {
    /// The bitcode of each translation unit, and its MIR at greedy's input.
    pub fn modules(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        self.bitcode
            .par_iter()
            .map(|bitcode| Ok((bitcode.path.clone(), self.mir(bitcode)?)))
            .collect()
    }

    /// What `regatta` adds to each function of the program.
    pub fn static_costs(&self, regatta: &Regatta) -> Result<Vec<StaticCost>> {
        let stats = tempfile::NamedTempFile::new()?;
        let mut replay = Command::new(regatta.binary);
        replay.arg("replay").args(regatta.choice()).args(&self.builder.options);
        replay.arg("--stats-file").arg(stats.path());
        run_tool(replay.args(self.problems(regatta.binary)?))?;
        let Stats { modules } = serde_json::from_slice(&fs::read(&stats)?)?;
        Ok(modules.into_iter().flat_map(|module| module.functions).collect())
    }

    fn problems(&self, regatta: &Path) -> Result<Vec<PathBuf>> {
        let tree = |name| key_of_tree(&Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name));
        let lowering = LOWERING.into_iter().map(tree).collect::<Result<Vec<_>>>()?;
        let save = |bitcode: &Product| {
            let path = bitcode.path.with_extension("problems.json");
            cache::ensure(&path, Key::of((bitcode.key, &lowering)), |output| {
                let mut alloc = Command::new(regatta);
                alloc.args(["alloc", "-o", "/dev/null", "--save-problems"]).arg(output);
                run_tool(alloc.arg(self.mir(bitcode)?)).map(drop)
            })?;
            Ok(path)
        };
        self.bitcode.par_iter().map(save).collect()
    }
}
