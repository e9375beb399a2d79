//! Reading and writing the files named on the command line, where `-` is a standard stream.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use crate::frontend::text as mir;
use crate::toolchain::interrupt;

pub const STDIN_NAME: &str = "<stdin>";

/// What messages call the input `path`.
pub fn input_name(path: &Path) -> String {
    if is_standard(path) { STDIN_NAME.to_owned() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let result = if is_standard(path) {
        io::stdin().read_to_end(&mut bytes)
    } else {
        fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    result.with_context(|| format!("cannot read {}", input_name(path)))?;
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read(path)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + memchr::memchr_iter(b'\n', valid).count();
        anyhow!("{}:{line}: this is not UTF-8 text", input_name(path))
    })
}

pub fn read_mir(path: &Path) -> Result<String> {
    Ok(mir::syntax::decode(read(path)?).map_err(|error| error.in_file(&input_name(path)))?)
}

/// Writes `path` whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_standard(path) {
        let mut stdout = io::stdout().lock();
        let result = stdout.write_all(bytes).and_then(|()| stdout.flush());
        return result.context("cannot write to standard output");
    }
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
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

pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}
