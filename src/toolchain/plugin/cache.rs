//! Keeps the plugin in the user's cache.
//!
//! ```text
//! regatta/llvm-19-KEY/regatta.so      compiled once for an LLVM installation and this source
//! regatta/llvm-19-KEY/KEY/regatta.so  a copy of it, for one build of the `regatta` program
//! regatta/llvm-19-KEY/KEY/regatta     a symbolic link to that program, which the library starts
//! ```
//!
//! Each library ends in a hash of its contents and its keys. So damage is noticed, and each
//! build's copy differs in both path and contents. Those are all that ThinLTO's cache and ccache see.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{FlockOperation, flock};
use sha2::{Digest, Sha256};

use super::{LIBRARY, PROGRAM};
use crate::toolchain::build_id::build_id;
use crate::toolchain::files;
use crate::toolchain::interrupt::TemporaryDirectory;
use crate::toolchain::user_cache::{self, key};

/// This build's copy of the library `name`. If the cache lacks a sound one, `make` is given a scratch
/// directory and returns the code.
pub fn library(name: &str, make: impl FnOnce(&Path) -> Result<Vec<u8>>) -> Result<PathBuf> {
    let program = env::current_exe().context("cannot tell where the regatta program is")?;
    let own_key = key((name, &program, build_id()?));
    let shared = user_cache::directory()?.join(name);
    let own = shared.join(&own_key);
    let is_sound = || {
        copy_verified(&own, &own_key, io::sink())
            && fs::read_link(own.join(PROGRAM)).is_ok_and(|target| target == program)
    };
    if !is_sound() {
        // Whoever comes second under `make -j` waits here, and then finds the work done.
        let _lock = lock(&shared).with_context(|| unwritable(&shared))?;
        if !is_sound() {
            let scratch =
                TemporaryDirectory::new_in(&shared).with_context(|| unwritable(&shared))?;
            let mut code = Vec::new();
            if !copy_verified(&shared, name, &mut code) {
                code = make(scratch.path())?;
            }
            write_with_digest(&code, name, scratch.path(), &shared)
                .and_then(|()| link(&program, &own))
                .and_then(|()| write_with_digest(&code, &own_key, scratch.path(), &own))
                .with_context(|| unwritable(&shared))?;
        }
    }
    Ok(own.join(LIBRARY))
}

/// A library of the cache without its digest, which says where it was.
pub fn code_of(library: &Path) -> Result<Vec<u8>> {
    let mut bytes = files::read(library)?;
    bytes.truncate(bytes.len().saturating_sub(Sha256::output_size()));
    Ok(bytes)
}

fn unwritable(directory: &Path) -> String {
    format!("cannot write the plugin to {} (XDG_CACHE_HOME moves it)", directory.display())
}

/// Held until the file is closed, however the process ends.
fn lock(directory: &Path) -> io::Result<File> {
    create_directory(directory)?;
    let file = File::open(directory)?;
    flock(&file, FlockOperation::LockExclusive)?;
    Ok(file)
}

/// Puts the library in `directory`, where it appears whole. A loader ignores what follows the code.
fn write_with_digest(code: &[u8], key: &str, scratch: &Path, directory: &Path) -> io::Result<()> {
    let (draft, library) = (scratch.join(LIBRARY), directory.join(LIBRARY));
    let digest = Sha256::new_with_prefix(key).chain_update(code).finalize();
    fs::write(&draft, [code, &digest].concat())?;
    remove(&library)?;
    fs::rename(draft, library)
}

/// Copies the code of the library in `directory`, and returns whether that is there and undamaged.
/// It goes in pieces, since each compile pays for this and fresh memory would cost most.
fn copy_verified(directory: &Path, key: &str, mut code: impl Write) -> bool {
    let mut copy = || -> io::Result<bool> {
        let library = File::open(directory.join(LIBRARY))?;
        let length = library.metadata()?.len().saturating_sub(Sha256::output_size() as u64);
        let (mut rest, mut digest) = ((&library).take(length), Sha256::new_with_prefix(key));
        let mut piece = [0; 1 << 14];
        while let count @ 1.. = rest.read(&mut piece)? {
            digest.update(&piece[..count]);
            code.write_all(&piece[..count])?;
        }
        let mut stored = Vec::new();
        (&library).read_to_end(&mut stored)?;
        Ok(stored == digest.finalize()[..])
    };
    copy().unwrap_or(false)
}

fn link(program: &Path, directory: &Path) -> io::Result<()> {
    create_directory(directory)?;
    remove(&directory.join(PROGRAM))?;
    symlink(program, directory.join(PROGRAM))
}

fn create_directory(path: &Path) -> io::Result<()> {
    // This removes only what is in a directory's way.
    _ = fs::remove_file(path);
    fs::create_dir_all(path)
}

/// Whatever is at `path`, if anything.
fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
