//! Random C programs, from Csmith.

use std::process::Command;

use anyhow::{Context, Result};
use regatta_bench::process::run_tool;

/// For `regatta run`.
pub const OPTIONS: [&str; 2] = ["-I/usr/include/csmith", "--clang-flag=-w"];

/// Without these, a few programs take longer to compile than all the rest together.
const BOUNDS: [(&str, &str); 5] = [
    ("--max-funcs", "4"),
    ("--max-block-depth", "3"),
    ("--max-expr-complexity", "7"),
    ("--max-array-dim", "2"),
    ("--max-array-len-per-dim", "5"),
];

pub fn generate(seed: u64) -> Result<String> {
    // Csmith leaves a file wherever it runs.
    let directory = tempfile::tempdir()?;
    let mut csmith = Command::new("csmith");
    csmith.current_dir(&directory).args(["--seed", &seed.to_string()]);
    // Pointers into packed structures are misaligned, which traps on MIPS.
    csmith.arg("--no-packed-struct");
    csmith.args(BOUNDS.iter().flat_map(|&(name, bound)| [name, bound]));
    let program = run_tool(&mut csmith).context("Debian's csmith and libcsmith-dev are needed")?;
    Ok(String::from_utf8(program)?)
}
