//! Builds the corpus with Regatta and holds each program's output against greedy's.
//! `scripts/corpus` builds Regatta and then runs this.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use regatta_bench::{Baseline, Builder, Compiled, Level, Regatta, Toolchain, Workload, exit_code};

/// Builds real programs with Regatta, runs them, and holds their output against greedy's.
#[derive(Parser)]
#[command(name = "scripts/corpus", bin_name = "scripts/corpus")]
struct Options {
    /// A name in bench/programs, or the path of a manifest [default: all of bench/programs]
    #[arg(value_name = "PROGRAM")]
    programs: Vec<String>,
    /// An allocator to test; may be repeated [default: Regatta's default]
    #[arg(long = "allocator", value_name = "NAME", value_delimiter = ',')]
    allocators: Vec<String>,
    /// How clang optimises; may be repeated [default: O1 to Oz, and O2-v3]
    #[arg(long = "level", value_name = "LEVEL")]
    levels: Vec<Level>,
    /// The input to run
    #[arg(long, default_value = "reference")]
    workload: Workload,
    /// How long one run may take
    #[arg(long, value_name = "SECONDS", default_value_t = Builder::DEFAULT_TIME_LIMIT.as_secs())]
    time_limit: u64,
    /// Only build and run with greedy, which fills the cache
    #[arg(long, conflicts_with = "allocators")]
    greedy_only: bool,
    /// Do not run the machine verifier after every pass, which takes most of the time
    #[arg(long)]
    no_verify: bool,
    /// One more option for Regatta, such as --max-registers=6; may be repeated
    #[arg(long = "option", value_name = "OPTION", allow_hyphen_values = true)]
    regatta_options: Vec<String>,
    #[command(flatten)]
    toolchain: Toolchain,
    /// The binary to test
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    regatta: PathBuf,
}

fn main() -> ExitCode {
    exit_code(check_corpus(&Options::parse()))
}

/// Prints a row per program and level as each finishes, and returns the failures.
fn check_corpus(options: &Options) -> Result<Vec<anyhow::Error>> {
    let programs = options.toolchain.programs(&options.programs)?;
    let levels = if options.levels.is_empty() { &Level::NATIVE[..] } else { &options.levels };
    let allocators: Vec<_> = match options.allocators.as_slice() {
        [] if !options.greedy_only => vec![None],
        names => names.iter().map(|name| Some(name.as_str())).collect(),
    };
    let heading = |allocator: Option<&str>| allocator.unwrap_or("regatta").to_owned();
    let mut builder = Builder::new(options.toolchain)?;
    builder.time_limit = Duration::from_secs(options.time_limit);
    builder.options.clone_from(&options.regatta_options);
    builder.verifies = !options.no_verify;

    print_row(
        ["program", "level", "greedy"]
            .map(String::from)
            .into_iter()
            .chain(allocators.iter().copied().map(heading)),
    );
    let mut failures = Vec::new();
    for program in &programs {
        let is_named = !options.programs.is_empty();
        for &level in levels.iter().filter(|&&level| is_named || program.has_level(level)) {
            let mut row = vec![program.name.clone(), level.to_string()];
            let mut failed = |error: anyhow::Error, column: &str| {
                failures.push(error.context(format!("{} at {level} with {column}", program.name)));
                "FAILED".to_owned()
            };
            let subject = match level.can_run() {
                true => builder.baseline(program, level, options.workload).map(Subject::Runnable),
                false => builder.compile(program, level).map(Subject::Unlinkable),
            };
            match subject {
                Err(error) => row.push(failed(error, "greedy")),
                Ok(subject) => {
                    row.push(subject.summary());
                    row.extend(allocators.iter().map(|&allocator| {
                        match subject.check(&Regatta { binary: &options.regatta, allocator }) {
                            Ok(verdict) => verdict.to_owned(),
                            Err(error) => failed(error, &heading(allocator)),
                        }
                    }));
                }
            }
            print_row(row);
        }
    }
    Ok(failures)
}

enum Subject<'a> {
    Runnable(Baseline<'a>),
    Unlinkable(Compiled<'a>),
}

impl Subject<'_> {
    /// Greedy's output itself if it is as short as a checksum, or else its size.
    fn summary(&self) -> String {
        let Self::Runnable(Baseline { output, .. }) = self else { return "not run".to_owned() };
        match output.trim_ascii() {
            checksum if (1..=10).contains(&checksum.len()) => checksum.escape_ascii().to_string(),
            _ => format!("{} bytes", output.len()),
        }
    }

    fn check(&self, regatta: &Regatta) -> Result<&'static str> {
        match self {
            Self::Runnable(baseline) => baseline.check(regatta).map(|()| "same"),
            Self::Unlinkable(compiled) => compiled.verify(regatta).map(|()| "verified"),
        }
    }
}

fn print_row(cells: impl IntoIterator<Item = String>) {
    let cells: Vec<_> = cells.into_iter().map(|cell| format!("{cell:<13}")).collect();
    println!("{}", cells.join(" ").trim_end());
}
