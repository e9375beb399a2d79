//! Times the compiler on the corpus. `scripts/compile-time` builds Regatta and then runs this.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use indicatif::ProgressBar;
use regatta_bench::{Builder, CompileTime, CompileTimes, Compilers, Job, Program, exit_code};

/// Compiles each source file of real programs with stock clang and with `regatta cc --strict`, in
/// turn, and prints their processor times as Markdown. Run nothing else meanwhile.
#[derive(Parser)]
#[command(name = "scripts/compile-time", bin_name = "scripts/compile-time")]
struct Options {
    /// A name in bench/programs, or the path of a manifest [default: all in C or C++]
    #[arg(value_name = "PROGRAM")]
    programs: Vec<String>,
    /// Clang's flags, as one word
    #[arg(long, default_value = "-O2", allow_hyphen_values = true)]
    flags: String,
    /// The allocator [default: Regatta's default]
    #[arg(long, value_name = "NAME")]
    allocator: Option<String>,
    /// Print a row for each file too
    #[arg(long)]
    files: bool,
    #[command(flatten)]
    compilers: Compilers,
}

fn main() -> ExitCode {
    exit_code(Options::parse().run())
}

impl Options {
    /// Prints the tables, and returns the failures.
    fn run(&self) -> Result<Vec<anyhow::Error>> {
        let toolchain = self.compilers.toolchain();
        let programs = match self.programs.as_slice() {
            [] => Program::all()?.into_iter().filter(|program| !program.is_rust()).collect(),
            names => names.iter().map(|name| Program::find(name)).collect::<Result<Vec<_>>>()?,
        };
        let builder = Builder::new(toolchain)?;
        self.compilers.warm_up()?;
        let mut failures = Vec::new();
        let row = |program: &Program| {
            let files = self.time(&builder, program).context(program.name.clone());
            (program.name.clone(), files.map_err(|error| failures.push(error)).ok())
        };
        let programs = programs.iter().map(row).collect();
        write!(io::stdout(), "{}", CompileTimes { programs, with_files: self.files })?;
        Ok(failures)
    }

    fn time(&self, builder: &Builder, program: &Program) -> Result<Vec<CompileTime>> {
        let sources = builder.sources(program)?;
        let flags = program.flags(&sources.root, self.flags.split_whitespace());
        let progress = ProgressBar::new(sources.units.len() as u64);
        let mut times = Vec::new();
        for unit in progress.wrap_iter(sources.units.iter()) {
            let (directory, file) = (&unit.directory, &unit.file);
            let job = Job { directory, file, flags: &flags, allocator: self.allocator.as_deref() };
            let [clang, regatta] = self.compilers.side_by_side(&job)?.map(|usage| usage.seconds);
            times.push(CompileTime { name: unit.name.clone(), clang, regatta });
        }
        Ok(times)
    }
}
