//! `regatta plugin`, and `regatta serve`, which the plugin runs.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::streams;
use crate::driver::{Options, serve};
use crate::toolchain::installation::COMPILERS;
use crate::toolchain::rustc::Rustc;
use crate::toolchain::{Llvm, plugin};

/// Build the plugin for llc, clang and lld if need be, and print its path
///
/// Use it as in `llc -load "$(regatta plugin)" -regalloc=regatta`.
#[derive(Args)]
pub struct Plugin {
    /// The LLVM release to build for [default: 19, or else the newest]
    #[arg(long, value_name = "MAJOR")]
    llvm: Option<u32>,
    /// Build for rustc's LLVM
    #[arg(long, conflicts_with = "llvm")]
    rustc: bool,
    /// Write it to this directory, as a package's `lib/regatta` has it
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
}

impl Plugin {
    pub fn run(self) -> Result<()> {
        let source = Options::plugin();
        let (mut library, host) = if self.rustc {
            let rustc = Rustc::find(None)?;
            (rustc.plugin(&source)?, rustc.program)
        } else {
            let llvm = Llvm::chosen(self.llvm, COMPILERS);
            (source.library(llvm)?, plugin::host(llvm)?)
        };
        if let Some(directory) = &self.export {
            library = source.export(&library, &host, directory)?;
        }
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
