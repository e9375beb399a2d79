//! Reading and writing the files named on the command line, where `-` is a standard stream.

use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use crate::diagnostic;
use crate::frontend::text as mir;
use crate::toolchain::files;

pub const STDIN_NAME: &str = "<stdin>";

/// What messages call the input `path`.
pub fn input_name(path: &Path) -> String {
    if is_standard(path) { STDIN_NAME.to_owned() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    if !is_standard(path) {
        return files::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).with_context(|| format!("cannot read {STDIN_NAME}"))?;
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read(path)?).map_err(|error| {
        let (name, at) = (input_name(path), error.utf8_error().valid_up_to());
        anyhow!(diagnostic::message(&name, error.as_bytes(), at..at + 1, "this is not UTF-8 text"))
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
    files::write(path, bytes)
}

pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}
