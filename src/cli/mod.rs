//! The `regatta` command: one file per subcommand, over shared options and streams.

mod alloc;
mod compare;
mod import;
mod list;
mod llc;
mod options;
mod plugin;
mod record;
mod replay;
mod run;
mod stats;
mod streams;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::report::terminal::printable;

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
    Run(Box<run::Run>),
    Compare(Box<compare::Compare>),
    Replay(replay::Replay),
    Plugin(plugin::Plugin),
    #[command(hide = true)]
    Serve(plugin::Serve),
    List(list::List),
    Import(import::Import),
}

/// Runs the `regatta` command with this process's arguments.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Alloc(command) => command.run(),
        Command::Llc(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Plugin(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::List(command) => command.run(),
        Command::Import(command) => command.run(),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // A reader that has seen enough, such as `head`, is not worth a message.
    let io_error = error.downcast_ref::<io::Error>();
    if io_error.is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        // Names in the message come from the input, and must not control the terminal.
        let message = format!("{error:#}").replace('\t', "    ");
        let lines: Vec<String> = message.split('\n').map(printable).collect();
        eprintln!("regatta: error: {}", lines.join("\n"));
    }
    ExitCode::FAILURE
}
