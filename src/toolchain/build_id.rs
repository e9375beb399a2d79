//! What tells this build of Regatta from every other, for the keys of caches.
//!
//! The version would not do: two builds of one version may allocate differently.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use rustc_hash::FxHasher;

/// A hash of the running program.
pub fn build_id() -> Result<u64> {
    static ID: OnceLock<u64> = OnceLock::new();
    if let Some(&id) = ID.get() {
        return Ok(id);
    }
    let id = hash_program().context("cannot read the regatta program")?;
    Ok(*ID.get_or_init(|| id))
}

/// In pieces, since every `regatta cc` pays for this and fresh memory would cost most.
fn hash_program() -> io::Result<u64> {
    let mut program = BufReader::with_capacity(1 << 16, File::open("/proc/self/exe")?);
    let mut hasher = FxHasher::default();
    while let piece @ [_, ..] = program.fill_buf()? {
        hasher.write(piece);
        let length = piece.len();
        program.consume(length);
    }
    Ok(hasher.finish())
}
