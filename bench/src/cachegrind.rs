//! Counts what a program executes. Unlike wall time, the counts repeat exactly.

#[path = "../../src/toolchain/callgrind/valgrind.rs"]
mod valgrind;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::cache::Key;
use crate::process::{run, run_tool};

pub use valgrind::Counts;

/// An upper bound on how much longer a program takes under cachegrind.
const SLOWDOWN: u32 = 20;

pub(crate) struct Cachegrind(PathBuf);

impl Cachegrind {
    pub fn find() -> Result<Self> {
        valgrind::find()
            .map(Self)
            .context("cannot find `valgrind` on PATH; scripts/setup installs it")
    }

    /// Stands for the way of counting.
    pub fn key(&self) -> Result<Key> {
        Ok(Key::of((run_tool(Command::new(&self.0).arg("--version"))?, flags())))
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
        valgrind.env_clear().current_dir(&directory).args(flags()).arg("./program").args(arguments);
        let output = run(&mut valgrind, time_limit * SLOWDOWN)?;
        let profile = fs::read(directory.path().join("cachegrind.out"))?;
        let counts = valgrind::read(&String::from_utf8_lossy(&profile), |_, _, _| {});
        Ok((counts.context("cannot read cachegrind's output")?, output))
    }
}

fn flags() -> Vec<&'static str> {
    [&["--tool=cachegrind"][..], &valgrind::FLAGS, &["--cachegrind-out-file=cachegrind.out"]]
        .concat()
}
