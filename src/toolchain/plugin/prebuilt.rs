//! The plugins that a package brings, in `lib/regatta` beside the program's `bin`.
//!
//! Each is named for the plugin's source and for the very library of LLVM that it was built for, so
//! no other ever gets it.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::Plugin;
use crate::toolchain::user_cache::key;
use crate::toolchain::{build_id, llvm};

/// `host` is a program that loads the plugin.
pub fn find(plugin: &Plugin, host: &Path) -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    let directory = Some(program.parent()?.with_file_name("lib/regatta")).filter(|d| d.is_dir())?;
    Some(directory.join(name(plugin, host).ok()?)).filter(|file| file.is_file())
}

pub fn name(plugin: &Plugin, host: &Path) -> Result<String> {
    let library = llvm_library(host)?;
    let id = fs::File::open(&library).and_then(build_id::hash_program);
    let id = id.with_context(|| format!("cannot read {}", library.display()))?;
    Ok(format!("regatta-{}.so", key((plugin.greeting(), id))))
}

/// The file from which `host` has its LLVM, which the loader knows best.
fn llvm_library(host: &Path) -> Result<PathBuf> {
    let mut trace = Command::new(host);
    trace.env("LD_TRACE_LOADED_OBJECTS", "1").arg("--version").stdin(Stdio::null());
    let listing = llvm::output(&mut trace)?.stdout;
    let library = listing.split(|&byte| byte == b'\n').find_map(|line| {
        let line = Some(line.trim_ascii()).filter(|line| line.starts_with(b"libLLVM"))?;
        let start = memchr::memmem::find(line, b" => ")? + " => ".len();
        line.get(start..memchr::memmem::rfind(line, b" (0x")?)
    });
    Ok(library.map_or(host, |path| OsStr::from_bytes(path).as_ref()).to_owned())
}
