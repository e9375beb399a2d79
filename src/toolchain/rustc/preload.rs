//! Starts rustc through the dynamic loader, which loads the plugin into that process alone.
//!
//! The loader splits its list at spaces and colons, and rustc splits LLVM's flags at spaces. So both
//! reach their files by way of an open directory, and no text of the user's is on the command line.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use object::NativeEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};

use crate::toolchain::plugin::{LIBRARY, PROGRAM};
use crate::toolchain::user_cache::key;
use crate::toolchain::{build_id, files};

/// Rustc hashes its flags into what it writes, so the descriptor is one that is always free.
const DESCRIPTOR: i32 = 200;

/// A directory with the plugin and its flags, held open for rustc to inherit.
pub struct Preload {
    directory: OwnedFd,
    flags_file: String,
}

impl Preload {
    /// Fills `directory`. Any number of processes may do so at once.
    pub fn prepare(directory: &Path, library: &Path, flags: &[OsString]) -> Result<()> {
        let quote = |flag: &OsString| {
            let escaped = flag.as_bytes().iter().flat_map(|&byte| [b'\\', byte]);
            Vec::from_iter(escaped.chain(*b"\n"))
        };
        files::write_in(
            directory,
            &flags_file(flags)?,
            &Vec::from_iter(flags.iter().flat_map(quote)),
        )?;
        files::link(library, &directory.join(LIBRARY))?;
        files::link(&library.with_file_name(PROGRAM), &directory.join(PROGRAM))
    }

    pub fn is_prepared(directory: &Path) -> bool {
        directory.join(PROGRAM).exists()
    }

    pub fn open(directory: &Path, flags: &[OsString]) -> Result<Self> {
        let open = || -> Result<OwnedFd> {
            let descriptor = fcntl_dupfd_cloexec(File::open(directory)?, DESCRIPTOR)?;
            fcntl_setfd(&descriptor, FdFlags::empty())?;
            Ok(descriptor)
        };
        let directory = open().with_context(|| format!("cannot open {}", directory.display()))?;
        Ok(Self { directory, flags_file: flags_file(flags)? })
    }

    /// It must be started while this lives.
    pub fn command(&self, rustc: &Path) -> Result<Command> {
        let directory = format!("/proc/self/fd/{}", self.directory.as_raw_fd());
        let mut loader = Command::new(interpreter(rustc)?);
        loader.arg("--preload").arg(format!("{directory}/{LIBRARY}")).arg(rustc);
        loader.arg(format!("-Cllvm-args=@{directory}/{}", self.flags_file));
        Ok(loader)
    }
}

/// Rustc's incremental cache sees only this name.
fn flags_file(flags: &[OsString]) -> Result<String> {
    Ok(format!("flags-{}", key((build_id::build_id()?, flags))))
}

/// The dynamic loader that `program` asks for.
fn interpreter(program: &Path) -> Result<PathBuf> {
    let (bytes, endian) = (files::read(program)?, NativeEndian);
    let find = || {
        let segments = FileHeader64::parse(&*bytes).ok()?.program_headers(endian, &*bytes).ok()?;
        segments.iter().find_map(|segment| segment.interpreter(endian, &*bytes).ok()?)
    };
    let path = find().with_context(|| {
        format!("{} is not linked dynamically, so it cannot load the plugin", program.display())
    })?;
    Ok(OsStr::from_bytes(path).into())
}
