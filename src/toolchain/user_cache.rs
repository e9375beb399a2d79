//! Where Regatta keeps, for one user, what it has built for or learnt of a toolchain.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, io};

use anyhow::{Context, Result};

/// A program as it is installed now. An upgrade changes it.
#[derive(Hash)]
pub struct Installed {
    /// Without symbolic links.
    pub path: PathBuf,
    length: u64,
    modified: SystemTime,
}

impl Installed {
    pub fn at(program: &Path) -> io::Result<Self> {
        let path = fs::canonicalize(program)?;
        let metadata = fs::metadata(&path)?;
        Ok(Self { path, length: metadata.len(), modified: metadata.modified()? })
    }
}

/// It may not exist yet.
pub fn directory() -> Result<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let root = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    Ok(root.context("the plugin needs a cache directory; set XDG_CACHE_HOME")?.join("regatta"))
}

/// Stands for `value` in the name of a file.
pub fn key(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
