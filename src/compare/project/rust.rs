//! Stands in for rustc in a project's build, and enters each crate in the journal.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use cargo_config2::Config;

use super::copy::without_parents;
use super::journal::{self, Compile, Journal, Orders, Record};
use super::stand_in::{IS_TIMED, STAND_INS};
use crate::driver::Options;
use crate::toolchain::clang_run::exit_code;
use crate::toolchain::llvm::{self, joined};
use crate::toolchain::processor;
use crate::toolchain::rustc::invocation::Invocation;
use crate::toolchain::rustc::preload::Preload;
use crate::toolchain::rustc::{Rustc, stand_in};

/// The variables that bring cargo's directories into `copy`, where they are set to lie outside it.
/// The copies would share those, and one would be served another's code.
pub fn own_directories(copy: &Path) -> impl Iterator<Item = (&str, PathBuf)> {
    let build = Config::load_with_cwd(copy).map(|config| config.build).unwrap_or_default();
    let is_shared = move |directory: &PathBuf| !without_parents(directory).starts_with(copy);
    [("CARGO_TARGET_DIR", build.target_dir), ("CARGO_BUILD_BUILD_DIR", build.build_dir)]
        .into_iter()
        .filter(move |(_, directory)| directory.as_ref().is_some_and(is_shared))
        .map(|(variable, _)| (variable, copy.join("target")))
}

pub fn run(journal: &Journal, orders: &Orders, arguments: &[OsString]) -> Result<ExitCode> {
    let rustc = Rustc::named(orders.rustc.as_deref().map(Path::new), None)?;
    let invocation = Invocation::new(arguments);
    // One identity for every copy, so that their symbols have the same names.
    if invocation.asks_identity() {
        return stand_in::identify(&rustc.program, "compare");
    }
    let (mut command, mut preload) = (Command::new(&rustc.program), None);
    if !invocation.generates_code() {
        return Err(command.args(arguments).exec()).context("cannot run rustc");
    }
    if !orders.is_regatta {
        command.args(orders.flags.iter().map(|flag| joined("-Cllvm-args=", flag)));
    } else if stand_in::takes_plugin(&invocation, orders.is_strict)? {
        if !Preload::is_prepared(&journal.0) {
            Preload::prepare(&journal.0, &rustc.plugin(&Options::plugin())?, &orders.flags)?;
        }
        let opened = preload.insert(Preload::open(&journal.0, &orders.flags)?);
        command = opened.command(&rustc.program)?;
    }
    // A link that is in the journal can be made again in another order.
    if invocation.codegen("linker").chain(invocation.values("--target")).next().is_none() {
        command.arg(joined("-Clinker=", journal.0.join(STAND_INS[0].0)));
    }
    let (status, time) =
        processor::timed(|| llvm::status(command.args(arguments).env(IS_TIMED, "1")));
    let status = status?;
    if status.success() {
        let source = path::absolute(invocation.source().unwrap_or("."))?;
        let object = path::absolute(invocation.values("--out-dir").next().unwrap_or("."))?;
        let level = invocation.codegen("opt-level").last();
        let compile = Compile {
            unit: journal::unit_id(orders.project.as_ref(), &source, &object),
            source: source.into(),
            object: object.into(),
            flags: Vec::from_iter(level.map(|level| format!("-Copt-level={level}"))),
            triple: invocation.values("--target").next().unwrap_or_default().to_owned(),
            time,
            is_bitcode: false,
            trouble: Some("rustc gives no assembly of the code that it links".to_owned()),
        };
        compile.write(&journal.new_entry()?)?;
    }
    Ok(exit_code(status))
}
