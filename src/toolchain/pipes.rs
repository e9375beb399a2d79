//! Lets several programs read what a pipe gives only once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, memfd_create};

/// Even for a file, a name such as `/dev/stdin` means something else to another process.
pub fn is_rereadable(path: &Path) -> bool {
    path.is_file() && !["/dev/stdin", "/dev/fd", "/proc"].iter().any(|own| path.starts_with(own))
}

/// `path`, or if need be a copy of it.
pub fn rereadable(path: &Path) -> Result<PathBuf> {
    let unreadable = || format!("cannot read {}", path.display());
    match is_rereadable(path) {
        true => File::open(path).map(|_| path.to_owned()).with_context(unreadable),
        false => hold(&fs::read(path).with_context(unreadable)?),
    }
}

/// A file in memory for this process and all that it starts or becomes. It ends with them.
pub fn hold(bytes: &[u8]) -> Result<PathBuf> {
    let create = || -> io::Result<PathBuf> {
        let mut file = File::from(memfd_create("regatta", MemfdFlags::empty())?);
        file.write_all(bytes)?;
        Ok(format!("/proc/self/fd/{}", file.into_raw_fd()).into())
    };
    create().context("cannot keep a copy of a pipe")
}
