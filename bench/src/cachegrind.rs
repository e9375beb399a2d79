//! Counts what a program executes. Unlike wall time, the counts repeat exactly.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::cache::Key;
use crate::process::{run, run_tool};

const FLAGS: [&str; 9] = [
    "--tool=cachegrind",
    "--quiet",
    "--vgdb=no",
    // Chasing counts instructions that a short branch skips.
    "--vex-guest-chase=no",
    // Reads and writes come only with the simulation. Its sizes are fixed because valgrind
    // rejects those of some processors.
    "--cache-sim=yes",
    "--I1=32768,2,64",
    "--D1=32768,2,64",
    "--LL=262144,2,64",
    "--cachegrind-out-file=cachegrind.out",
];

/// An upper bound on how much longer a program takes under cachegrind.
const SLOWDOWN: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub instructions: u64,
    /// An instruction that modifies memory in place is one read and no write.
    pub reads: u64,
    pub writes: u64,
}

pub(crate) struct Cachegrind(PathBuf);

impl Cachegrind {
    pub fn find() -> Result<Self> {
        // Debian's `valgrind` is a script, whose shell adds the working directory to the
        // program's environment.
        let found = which::which("valgrind.bin").or_else(|_| which::which("valgrind"));
        found.ok().map(Self).context("cannot find `valgrind` on PATH; scripts/setup installs it")
    }

    /// Stands for the way of counting.
    pub fn key(&self) -> Result<Key> {
        Ok(Key::of((run_tool(Command::new(&self.0).arg("--version"))?, FLAGS)))
    }

    /// Returns the counts and the program's output. `time_limit` is that of a native run.
    pub fn count(
        &self,
        executable: &Path,
        arguments: &[String],
        time_limit: Duration,
    ) -> Result<(Counts, Vec<u8>)> {
        // The program's name and environment lie on its stack, and their length shifts the
        // alignment that string functions branch on. So they are always the same.
        let directory = tempfile::tempdir()?;
        std::os::unix::fs::symlink(executable, directory.path().join("program"))?;
        let mut valgrind = Command::new(&self.0);
        valgrind.env_clear().current_dir(&directory).args(FLAGS).arg("./program").args(arguments);
        let output = run(&mut valgrind, time_limit * SLOWDOWN)?;
        let profile = fs::read(directory.path().join("cachegrind.out"))?;
        let counts = summary(&String::from_utf8_lossy(&profile));
        Ok((counts.context("cachegrind's output has no summary")?, output))
    }
}

fn summary(profile: &str) -> Option<Counts> {
    let fields = |key| {
        profile.lines().find_map(|line| line.strip_prefix(key)).map(str::split_ascii_whitespace)
    };
    let count = |event| {
        let column = fields("events:")?.position(|name| name == event)?;
        fields("summary:")?.nth(column)?.parse().ok()
    };
    Some(Counts { instructions: count("Ir")?, reads: count("Dr")?, writes: count("Dw")? })
}
