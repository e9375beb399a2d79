//! What tells this build of Regatta from every other, for the keys of caches.
//!
//! The version would not do: two builds of one version may allocate differently.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use object::NativeEndian;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};
use rustc_hash::FxHasher;

/// Linkers put the notes just after the headers.
const HEAD_BYTES: usize = 4096;
/// A shorter id may be one that was chosen, and not a hash.
const LEAST_ID_BYTES: usize = 8;

/// A hash of the running program.
pub fn build_id() -> Result<u64> {
    static ID: OnceLock<u64> = OnceLock::new();
    if let Some(&id) = ID.get() {
        return Ok(id);
    }
    let id = File::open("/proc/self/exe").and_then(hash_program);
    let id = id.context("cannot read the regatta program")?;
    Ok(*ID.get_or_init(|| id))
}

/// Every `regatta cc` pays for this, so the linker's hash stands for the contents if there is one.
pub fn hash_program(program: File) -> io::Result<u64> {
    let mut hasher = FxHasher::default();
    hasher.write_u64(program.metadata()?.len());
    let mut program = BufReader::with_capacity(HEAD_BYTES, program);
    if let Some(id) = linkers_id(program.fill_buf()?) {
        hasher.write(id);
        return Ok(hasher.finish());
    }
    let mut program = BufReader::with_capacity(1 << 16, program);
    while let piece @ [_, ..] = program.fill_buf()? {
        hasher.write(piece);
        let length = piece.len();
        program.consume(length);
    }
    Ok(hasher.finish())
}

fn linkers_id(head: &[u8]) -> Option<&[u8]> {
    let endian = NativeEndian;
    let segments = FileHeader64::parse(head).ok()?.program_headers(endian, head).ok()?;
    let notes = segments.iter().filter_map(|segment| segment.notes(endian, head).ok()?).flatten();
    let mut notes = notes.map_while(Result::ok);
    let id = notes.find(|n| n.name() == ELF_NOTE_GNU && n.n_type(endian) == NT_GNU_BUILD_ID)?;
    Some(id.desc()).filter(|id| id.len() >= LEAST_ID_BYTES)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::toolchain::{Llvm, llvm};

    #[test]
    fn programs_of_one_length_differ_with_or_without_the_linkers_id() {
        let directory = tempfile::tempdir().unwrap();
        for (style, has_id) in [("sha1", true), ("0x01", false), ("none", false)] {
            let ids = [1, 2, 1].map(|status| {
                let source = format!("int main(void) {{ return {status}; }}");
                fs::write(directory.path().join("a.c"), source).unwrap();
                let mut clang = Llvm::release(19, &["clang"]).command("clang").unwrap();
                clang.current_dir(&directory).arg("a.c").arg(format!("-Wl,--build-id={style}"));
                llvm::capture(&mut clang).unwrap();
                let program = directory.path().join("a.out");
                let head = &fs::read(&program).unwrap()[..HEAD_BYTES];
                assert_eq!(linkers_id(head).is_some(), has_id);
                hash_program(File::open(program).unwrap()).unwrap()
            });
            assert!(ids[0] != ids[1] && ids[0] == ids[2], "{style}");
        }
    }
}
