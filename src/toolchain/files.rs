//! Reads and writes files, with errors that name them.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};

use super::interrupt;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Writes `path` whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

/// The same, and makes `directory` if need be.
pub fn write_in(directory: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let path = directory.join(name);
    let written = fs::create_dir_all(directory).and_then(|()| replace(&path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// One write to such a file cannot be mixed with another process's.
pub fn open_to_append(path: &Path) -> Result<fs::File> {
    let file = fs::OpenOptions::new().create(true).append(true).open(path);
    file.with_context(|| format!("cannot write {}", path.display()))
}

pub fn create_directory(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Makes `path` a symbolic link to `target`, whatever it was, and in one step.
pub fn link(target: &Path, path: &Path) -> Result<()> {
    let replace = || {
        let directory = path.parent().unwrap_or(path);
        let draft = tempfile::Builder::new().make_in(directory, |draft| symlink(target, draft))?;
        draft.persist(path).map_err(io::Error::from)
    };
    interrupt::defer(replace).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe, such as /dev/null, must be written to and not replaced.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    interrupt::defer(|| {
        let mut file = tempfile::Builder::new()
            .prefix(".regatta-")
            .permissions(existing.map_or(Permissions::from_mode(0o666), |old| old.permissions()))
            .tempfile_in(target.parent().unwrap_or(&target))
            // The temporary file's name would only puzzle the user.
            .map_err(|error| io::Error::from(error.kind()))?;
        file.write_all(bytes)?;
        file.persist(&target)?;
        Ok(())
    })
}
