//! `regatta plugin`, and `regatta serve`, which the plugin runs.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use clap::Args;

use super::streams;
use crate::driver::{Options, serve};
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::toolchain::Llvm;

/// Build the plugin for llc, clang and lld if need be, and print its path
///
/// Use it as in `llc -load "$(regatta plugin)" -regalloc=regatta`.
#[derive(Args)]
pub struct Plugin {
    /// The LLVM release to build for
    #[arg(long, value_name = "MAJOR", default_value_t = LLVM_MAJOR)]
    llvm: u32,
}

impl Plugin {
    pub fn run(self) -> Result<()> {
        let library = Options::plugin().library(Llvm { major: self.llvm })?;
        streams::write(Path::new("-"), &[library.as_os_str().as_bytes(), b"\n"].concat())
    }
}

/// Answer the plugin's requests on the standard streams
#[derive(Args)]
pub struct Serve;

impl Serve {
    pub fn run(self) -> Result<()> {
        serve::serve()
    }
}
