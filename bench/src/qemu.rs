//! Counts what a program for another architecture executes, with a plugin for QEMU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::cache::{self, Key};
use crate::process::{run, run_tool};
use crate::{Counts, Toolchain};

const PLUGIN: &str = include_str!("qemu/count.c");
/// The seed fixes the random bytes that a program starts with.
const FLAGS: [&str; 6] = ["-seed", "1", "-d", "plugin", "-D", LOG];
const LOG: &str = "qemu.log";
/// An upper bound on how much longer a program takes with the plugin.
const SLOWDOWN: u32 = 10;

pub(crate) struct Qemu {
    emulator: PathBuf,
    plugin: PathBuf,
}

impl Qemu {
    /// Builds the plugin in `cache` if need be.
    pub fn find(emulator: &str, toolchain: Toolchain, cache: &Path) -> Result<Self> {
        let emulator = which::which(emulator).with_context(|| {
            format!("cannot find `{emulator}` on PATH; scripts/setup installs it")
        })?;
        let plugin = cache.join("qemu").join("count.so");
        cache::ensure(&plugin, Key::of(PLUGIN), |output| {
            let source = output.with_extension("c");
            fs::write(&source, PLUGIN)?;
            let mut clang = toolchain.command("clang");
            run_tool(clang.args(["-O2", "-shared", "-fPIC", "-o"]).args([output, &source]))
                .map(drop)
        })?;
        Ok(Self { emulator, plugin })
    }

    /// Stands for the way of counting.
    pub fn key(&self) -> Result<Key> {
        Ok(Key::of((run_tool(Command::new(&self.emulator).arg("--version"))?, FLAGS, PLUGIN)))
    }

    /// Returns the counts and the program's output. `time_limit` is that of a run without counting.
    pub fn count(
        &self,
        executable: &Path,
        arguments: &[String],
        time_limit: Duration,
    ) -> Result<(Counts, Vec<u8>)> {
        // The name and environment are fixed as for cachegrind. A link would not do, since a static
        // program looks up its real path.
        let directory = tempfile::tempdir()?;
        fs::copy(executable, directory.path().join("program"))?;
        // QEMU would split the plugin's own path at a comma.
        std::os::unix::fs::symlink(&self.plugin, directory.path().join("count.so"))?;
        let mut qemu = Command::new(&self.emulator);
        qemu.env_clear().current_dir(&directory).args(FLAGS);
        qemu.args(["-plugin", "./count.so", "./program"]).args(arguments);
        let output = run(&mut qemu, time_limit * SLOWDOWN)?;
        let counts = serde_json::from_slice(&fs::read(directory.path().join(LOG))?);
        Ok((counts.context("cannot read the counts in QEMU's log")?, output))
    }
}
