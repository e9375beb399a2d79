//! Differential testing on Csmith's programs. A seed fixes both the program and how it is built.

use std::fmt;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::run_tool;

const CSMITH_HEADERS: &str = "-I/usr/include/csmith";
/// Many of Csmith's programs loop for ever, and the rest end at once.
const TIME_LIMIT: &str = "--timeout=2";

/// Each target, and whether the text front end knows it.
const TARGETS: [(&str, bool); 6] = [
    ("x86-64", true),
    ("i686", true),
    ("aarch64", true),
    ("riscv64", true),
    ("arm", false),
    ("mips", false),
];

pub struct Trial {
    pub seed: u64,
    /// For `regatta run`.
    options: Vec<String>,
}

pub enum Verdict {
    Same,
    /// Greedy's build does not finish, or crashes.
    Inconclusive,
    /// The text front end names something that it cannot carry.
    Refused,
    /// With what Regatta said.
    Failed(String),
}

impl Trial {
    pub fn new(seed: u64, allocators: &[String]) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (target, has_text) = TARGETS[rng.usize(..TARGETS.len())];
        let mut options = vec![
            format!("--allocator={}", allocators[rng.usize(..allocators.len())]),
            format!("--target={target}"),
            format!("--via={}", if has_text && rng.bool() { "text" } else { "plugin" }),
            format!("-O{}", ["1", "2", "3", "s", "z"][rng.usize(..5)]),
        ];
        options.extend(rng.bool().then(|| format!("--max-registers={}", rng.u32(8..13))));
        Self { seed, options }
    }

    /// On a failure, leaves the program in `failures`, with the problem of the function at fault.
    pub fn run(&self, regatta: &Path, failures: &Path) -> Result<Verdict> {
        let directory = tempfile::tempdir()?;
        let source = directory.path().join(format!("{}.c", self.seed));
        let mut csmith = Command::new("csmith");
        csmith.current_dir(&directory).args(["--seed", &self.seed.to_string(), "-o"]).arg(&source);
        run_tool(&mut csmith).context("Debian's csmith and libcsmith-dev are needed")?;
        let build = || {
            let mut run = Command::new(regatta);
            run.args(["run", "--strict", "--threads=1", TIME_LIMIT, CSMITH_HEADERS]);
            run.args(["--clang-flag=-w", "--llc-flag=-verify-machineinstrs"]);
            run.args(&self.options).arg(&source);
            run
        };
        let output =
            build().output().with_context(|| format!("cannot run {}", regatta.display()))?;
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        if output.status.success() {
            return Ok(Verdict::Same);
        } else if message.contains("so there is nothing to compare") {
            return Ok(Verdict::Inconclusive);
        } else if message.contains("MIR text loses") {
            return Ok(Verdict::Refused);
        }
        fs::create_dir_all(failures)?;
        let kept = failures.join(format!("{}.c", self.seed));
        fs::copy(&source, &kept)?;
        if let Some((function, _)) =
            message.split_once("function `").and_then(|(_, rest)| rest.split_once('`'))
        {
            let mut save = build();
            save.arg("--save-problems")
                .arg(kept.with_extension("json"))
                .args(["--function", function]);
            save.output()?;
        }
        Ok(Verdict::Failed(message))
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "seed {} ({})", self.seed, self.options.join(" "))
    }
}
