//! The directory that holds the files between one tool and the next.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::toolchain::interrupt::TemporaryDirectory;

pub enum Workspace {
    Temporary(TemporaryDirectory),
    Kept(PathBuf),
}

impl Workspace {
    /// Uses `keep_in` if given, and a temporary directory otherwise.
    pub fn new(keep_in: Option<&Path>) -> Result<Self> {
        let Some(parent) = keep_in else {
            let directory = TemporaryDirectory::new_in(&env::temp_dir());
            return directory.map(Self::Temporary).context("cannot create a temporary directory");
        };
        // A fresh subdirectory overwrites nothing, and keeps parallel jobs apart.
        let directory = fs::create_dir_all(parent)
            .and_then(|()| TempDir::with_prefix_in("regatta-", path::absolute(parent)?))
            .with_context(|| format!("cannot create a directory in {}", parent.display()))?;
        Ok(Self::Kept(directory.keep()))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        match self {
            Self::Temporary(directory) => directory.path().join(name),
            Self::Kept(directory) => directory.join(name),
        }
    }
}
