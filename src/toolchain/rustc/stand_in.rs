//! What `regatta cargo` gives cargo as `$RUSTC`: a link to this program, beside its orders.
//!
//! To `rustc -vV` it adds a line that stands for Regatta's build and options. Cargo and sccache then
//! take each set of options for a compiler of its own, and keep its products apart.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Rustc;
use super::invocation::Invocation;
use super::preload::Preload;
use crate::toolchain::plugin::Plugin;
use crate::toolchain::user_cache::{self, key};
use crate::toolchain::{build_id, files, llvm};

/// Clippy and sccache know rustc by this name.
pub const NAME: &str = "rustc";
const ORDERS: &str = "rustc-orders";

#[derive(Hash, Serialize, Deserialize)]
pub struct StandIn {
    rustc: OsString,
    /// For LLVM, once the plugin is loaded.
    flags: Vec<OsString>,
    is_strict: bool,
    identity: String,
}

impl StandIn {
    /// `also` is whatever else decides the products of the build.
    pub fn new(rustc: &Rustc, flags: Vec<OsString>, is_strict: bool, also: &str) -> Result<Self> {
        let identity = key((build_id::build_id()?, &flags, also));
        Ok(Self { rustc: rustc.program.clone().into(), flags, is_strict, identity })
    }

    /// Puts it in the user's cache, and returns the directory.
    pub fn install(&self, rustc: &Rustc, plugin: &Plugin) -> Result<PathBuf> {
        let library = rustc.plugin(plugin)?;
        let directory = user_cache::directory()?.join(format!("cargo-{}", key((self, &library))));
        Preload::prepare(&directory, &library, &self.flags)?;
        files::write_in(&directory, ORDERS, &postcard::to_stdvec(self)?)?;
        files::link(&env::current_exe()?, &directory.join(NAME))?;

        // Otherwise a missing symbol would show only in the middle of a build.
        let preload = Preload::open(&directory, &self.flags)?;
        let mut trial = preload.command(&rustc.program)?;
        llvm::capture(trial.env("LD_BIND_NOW", "1").arg("--print=target-cpus")).with_context(
            || {
                format!(
                    "rustc {}, with LLVM {}, cannot load the plugin",
                    rustc.version, rustc.llvm_version
                )
            },
        )?;
        Ok(directory)
    }

    /// `None` unless this process was started as one.
    pub fn run_if_started() -> Option<Result<ExitCode>> {
        let mut arguments = env::args_os();
        let program = PathBuf::from(arguments.next()?);
        let directory = program.parent().filter(|_| program.ends_with(NAME))?;
        let read = || -> Result<Self> {
            Ok(postcard::from_bytes(&files::read(&directory.join(ORDERS))?)?)
        };
        Some(read().and_then(|stand_in| stand_in.run(directory, &Vec::from_iter(arguments))))
    }

    fn run(&self, directory: &Path, arguments: &[OsString]) -> Result<ExitCode> {
        let (rustc, invocation) = (Path::new(&self.rustc), Invocation::new(arguments));
        if invocation.asks_identity() {
            return identify(rustc, &self.identity);
        }
        let preload = Preload::open(directory, &self.flags)?;
        let mut command = match takes_plugin(&invocation, self.is_strict)? {
            true => preload.command(rustc)?,
            false => Command::new(rustc),
        };
        Err(command.args(arguments).exec()).context("cannot run rustc")
    }
}

/// Answers `rustc -vV`.
pub fn identify(rustc: &Path, identity: &str) -> Result<ExitCode> {
    let said = llvm::capture(Command::new(rustc).arg("-vV"))?.stdout;
    writeln!(io::stdout(), "{said}regatta: {identity}")?;
    Ok(ExitCode::SUCCESS)
}

/// Announces the code that is left to LLVM.
pub fn takes_plugin(invocation: &Invocation, is_strict: bool) -> Result<bool> {
    if let Some(obstacle) = invocation.obstacle().filter(|_| invocation.generates_code()) {
        ensure!(!is_strict, "{obstacle}");
        eprintln!("regatta: warning: left to LLVM: {obstacle}");
    }
    Ok(invocation.generates_code() && !invocation.has_other_allocator())
}
