//! Random C programs, from Csmith.

use std::process::Command;

use anyhow::{Context, Result};

use crate::feature::Feature;
use crate::plan::{RELEASES, Trial};
use crate::workspace::Workspace;

/// Without these, a few programs take longer to compile than all the rest together.
const BOUNDS: [(&str, &str); 5] = [
    ("--max-funcs", "3"),
    ("--max-block-depth", "3"),
    ("--max-expr-complexity", "7"),
    ("--max-array-dim", "2"),
    ("--max-array-len-per-dim", "5"),
];

/// Leaves `program.c` in `workspace`, and returns the IR that clang makes of it.
pub fn generate(seed: u64, trial: &Trial, workspace: &Workspace) -> Result<String> {
    let mut csmith = Command::new("csmith");
    // Pointers into packed structures are misaligned, which traps on MIPS.
    csmith.args(["--seed", &seed.to_string(), "--no-packed-struct", "--no-argc"]);
    csmith.args(BOUNDS.iter().flat_map(|&(name, bound)| [name, bound]));
    let program = workspace.run_tool(&mut csmith);
    workspace
        .write("program.c", program.context("Debian's csmith and libcsmith-dev are needed")?)?;

    // Each release reads the IR of the oldest.
    let mut clang = trial.target.clang(RELEASES[0])?;
    clang.args(trial.processor.clang_flag).arg(trial.level.flag);
    clang.args(trial.features.has(Feature::Debug).then_some("-g"));
    // An endless loop must stay one, to be recognised.
    clang.args(["-w", "-fno-finite-loops", "-I/usr/include/csmith"]);
    workspace.run_tool(clang.args(["-S", "-emit-llvm", "program.c", "-o", "-"]))
}
