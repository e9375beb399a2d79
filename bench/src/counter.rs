//! Chooses what counts a level's programs.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::cache::Key;
use crate::cachegrind::Cachegrind;
use crate::qemu::Qemu;
use crate::{Counts, Level, Toolchain};

pub(crate) enum Counter {
    Native(Cachegrind),
    Emulated(Qemu),
}

impl Counter {
    pub fn find(level: Level, toolchain: Toolchain, cache: &Path) -> Result<Self> {
        match level.emulator() {
            None => Cachegrind::find().map(Self::Native),
            Some(emulator) => Qemu::find(emulator, toolchain, cache).map(Self::Emulated),
        }
    }

    /// Stands for the way of counting.
    pub fn key(&self) -> Result<Key> {
        match self {
            Self::Native(cachegrind) => cachegrind.key(),
            Self::Emulated(qemu) => qemu.key(),
        }
    }

    /// Returns the counts and the program's output. `time_limit` is that of a run without counting.
    pub fn count(
        &self,
        executable: &Path,
        arguments: &[String],
        time_limit: Duration,
    ) -> Result<(Counts, Vec<u8>)> {
        match self {
            Self::Native(cachegrind) => cachegrind.count(executable, arguments, time_limit),
            Self::Emulated(qemu) => qemu.count(executable, arguments, time_limit),
        }
    }
}
