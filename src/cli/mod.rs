//! The `regatta` command: one file per subcommand, over shared options and streams.

mod alloc;
mod cargo;
mod cc;
mod check;
mod check_only;
mod compare;
mod doctor;
mod import;
mod list;
mod llc;
mod manual;
mod options;
mod pipelined_loop;
mod plugin;
mod replay;
mod run;
mod stats;
mod streams;

use std::ffi::OsString;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset};
use std::path::Path;
use std::process::ExitCode;
use std::{env, io};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::compare::project::stand_in;
use crate::diagnostic::printable;
use crate::regalloc::allocators::{self, external};
use crate::toolchain::interrupt;
use crate::toolchain::rustc::stand_in::StandIn;

/// A checked register allocation stage for stock LLVM
#[derive(Parser)]
#[command(name = "regatta", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Alloc(alloc::Alloc),
    Llc(llc::Llc),
    #[command(flatten)]
    PerFile(PerFile),
    Cargo(cargo::Cargo),
    Run(Box<run::Run>),
    Compare(Box<compare::Compare>),
    Check(Box<check::Check>),
    Stats(stats::Stats),
    Replay(replay::Replay),
    Plugin(plugin::Plugin),
    Loop(pipelined_loop::PipelinedLoop),
    List(list::List),
    Import(import::Import),
    Doctor(doctor::Doctor),
    Manual(manual::Manual),
}

// A build starts these for each file, so they are parsed without declaring all the others' options.
#[derive(Parser)]
#[command(name = "regatta")]
enum PerFile {
    /// Stand in for clang, with its flags, inputs and outputs
    Cc(cc::Cc),
    /// Stand in for clang++
    #[command(name = "c++")]
    Cxx(cc::Cc),
    #[command(hide = true)]
    Serve(plugin::Serve),
}

/// Runs the `regatta` command with more allocators than its own.
pub fn main_with(more: &[external::Allocator]) -> ExitCode {
    match allocators::extend(more) {
        Ok(()) => main(),
        Err(cause) => {
            eprintln!("regatta: error: {}", printable(&cause));
            ExitCode::FAILURE
        }
    }
}

/// Runs the `regatta` command with this process's arguments.
pub fn main() -> ExitCode {
    let result = stand_in()
        .or_else(StandIn::run_if_started)
        .unwrap_or_else(|| Command::parse(arguments()).run());
    interrupt::checkpoint();
    let error = match result {
        Ok(status) => return status,
        Err(error) => error,
    };
    // A reader that has seen enough, such as `head`, is not worth a message. Nor is a compiler
    // that has ended without reading its server's last reply.
    let is_hang_up = |error: &io::Error| matches!(error.kind(), BrokenPipe | ConnectionReset);
    if !error.downcast_ref().is_some_and(is_hang_up) {
        // Names in the message come from the input, and must not control the terminal.
        let message = format!("{error:#}").replace('\t', "    ");
        let lines: Vec<String> = message.split('\n').map(printable).collect();
        eprintln!("regatta: error: {}", lines.join("\n"));
    }
    ExitCode::FAILURE
}

impl Command {
    fn parse(arguments: Vec<OsString>) -> Self {
        match arguments.get(1).and_then(|name| name.to_str()).is_some_and(PerFile::has_subcommand) {
            true => Self::PerFile(PerFile::parse_from(arguments)),
            false => Cli::parse_from(arguments).command,
        }
    }

    fn run(self) -> Result<ExitCode> {
        interrupt::watch().context("cannot handle signals")?;
        match self {
            Self::Alloc(command) => command.run(),
            Self::Llc(command) => command.run(),
            Self::PerFile(PerFile::Cc(command)) => return command.run("clang"),
            Self::PerFile(PerFile::Cxx(command)) => return command.run("clang++"),
            Self::PerFile(PerFile::Serve(command)) => command.run(),
            Self::Cargo(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Check(command) => return command.run(),
            Self::Stats(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Plugin(command) => command.run(),
            Self::Loop(command) => command.run(),
            Self::List(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Manual(command) => command.run(Cli::command()),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// `regatta-cc` is `regatta cc`, for tools such as rustc that take only a path for a compiler.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let name = arguments.first().and_then(|path| Path::new(path).file_name()?.to_str());
    if let Some(command @ ("cc" | "c++")) = name.and_then(|name| name.strip_prefix("regatta-")) {
        let words = ["regatta", command].map(OsString::from);
        arguments.splice(..1, words);
    }
    arguments
}
