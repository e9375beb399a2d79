//! `regatta cargo`: stands in for cargo.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use clap::{ArgAction, Args};

use super::cc::{self, BuildOptions};
use crate::driver::Options;
use crate::toolchain::rustc::Rustc;
use crate::toolchain::rustc::stand_in::{self, StandIn};
use crate::toolchain::{Llvm, files};

/// Stand in for cargo, with its commands and flags
#[derive(Args)]
#[command(disable_help_flag = true, args_override_self = true)]
#[command(after_help = "Regatta's options come first, or are in $REGATTA_OPTIONS. From the first \
                        argument that is not one of them, all are cargo's.")]
#[command(mut_arg("stats_file", |option| option.help("Append a line of JSON for each function")))]
#[command(mut_arg("functions", |option| option.help("Dump only this function; may be repeated")))]
#[command(mut_arg("llvm", |option| option.help("The release of clang, under --cc")))]
pub struct Cargo {
    /// cargo's own arguments
    #[arg(value_name = "CARGO_ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
    /// Let `regatta cc` compile the C and C++ of build scripts, with the same options
    #[arg(long)]
    cc: bool,
    /// Print help; `-- --help` prints cargo's
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
    #[command(flatten)]
    own: BuildOptions,
}

impl Cargo {
    pub fn run(self) -> Result<()> {
        let BuildOptions { options, llvm } = self.own.over_environment()?;
        // Cargo runs each compiler in a directory of its own choice.
        let options = options.with_absolute_paths()?;
        let toolchain =
            self.arguments.first().filter(|word| word.as_encoded_bytes().starts_with(b"+"));
        let rustc = Rustc::find(toolchain.map(|name| &**name))?;
        let clang = self.cc.then(|| Llvm::standing_in_for(llvm, "clang"));
        let for_c = clang.map(|clang| cc::identity(clang, &[])).transpose()?.unwrap_or_default();
        let directory = StandIn::new(&rustc, options.plugin_flags(&[]), options.strict, &for_c)?
            .install(&rustc, &Options::plugin())?;

        let mut cargo = Command::new("cargo");
        // What cargo remembers of a compiler goes by the file, which here is always Regatta.
        cargo.env("RUSTC", directory.join(stand_in::NAME)).env("CARGO_CACHE_RUSTC_INFO", "0");
        if let Some(clang) = clang {
            // The `cc` crate splits a value at spaces, unless the whole of it names a file.
            for (variable, name) in [("CC", "regatta-cc"), ("CXX", "regatta-c++")] {
                files::link(&env::current_exe()?, &directory.join(name))?;
                cargo.env(variable, directory.join(name));
            }
            let options = BuildOptions { options, llvm: Some(clang.major) };
            cargo.env(cc::OPTIONS_VARIABLE, options.for_environment()?);
        }
        Err(cargo.args(self.arguments).exec()).context("cannot run cargo")
    }
}
