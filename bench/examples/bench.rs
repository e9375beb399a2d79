//! Counts what the corpus executes under each allocator. `scripts/bench` builds Regatta and then
//! runs this.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use regatta_bench::{
    Builder, Compiled, Contender, FrontEnd, Level, Measurement, Program, Regatta, Results,
    Toolchain, Workload, exit_code, static_table, time_table, weighted_table,
};

const DEFAULT_ALLOCATOR: &str = "Regatta's default allocator";

/// Counts the instructions and memory accesses that real programs execute under each allocator,
/// and prints their ratios to greedy's as Markdown. Regatta always runs with `--strict`.
#[derive(Parser)]
#[command(name = "scripts/bench", bin_name = "scripts/bench")]
struct Options {
    /// A name in bench/programs, or the path of a manifest [default: all of bench/programs]
    #[arg(value_name = "PROGRAM")]
    programs: Vec<String>,
    /// One of Regatta's allocators, or LLVM's `basic` or `pbqp`; may be repeated
    /// [default: Regatta's default]
    #[arg(long = "allocator", value_name = "NAME", value_delimiter = ',')]
    allocators: Vec<String>,
    /// How clang optimises
    #[arg(long, default_value = "O2")]
    level: Level,
    /// The input to run
    #[arg(long, default_value = "reference")]
    workload: Workload,
    /// Print every allocator's counts in full, as well as its ratios
    #[arg(long)]
    counts: bool,
    /// Build and run nothing: price the allocations of cached problems, which takes seconds
    #[arg(long = "static", conflicts_with_all = ["workload", "counts", "time_limit", "via"])]
    is_static: bool,
    /// Price finished code by estimated frequencies, as for a level whose runs cannot be counted
    #[arg(long, conflicts_with_all = ["counts", "is_static"])]
    weighted: bool,
    /// Time the programs instead, with `regatta compare`; run nothing else meanwhile
    #[arg(long, conflicts_with_all = ["counts", "is_static", "weighted"])]
    time: bool,
    /// How long to time each allocator on each program, if its interval is not tight sooner
    #[arg(long, value_name = "SECONDS", default_value_t = 60, requires = "time")]
    time_budget: u64,
    /// One more option for Regatta; may be repeated
    #[arg(long = "option", value_name = "OPTION", allow_hyphen_values = true)]
    regatta_options: Vec<String>,
    /// How long one run may take, when it is not being counted
    #[arg(long, value_name = "SECONDS", default_value_t = Builder::DEFAULT_TIME_LIMIT.as_secs())]
    time_limit: u64,
    #[command(flatten)]
    toolchain: Toolchain,
    /// The binary to measure
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    regatta: PathBuf,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = if options.is_static {
        price(&options).map(|()| Vec::new())
    } else if options.time {
        time(&options)
    } else if options.weighted || !options.level.can_count() {
        weigh(&options)
    } else {
        benchmark(&options)
    };
    exit_code(outcome)
}

/// Prints a table of static costs for each allocator.
fn price(options: &Options) -> Result<()> {
    let (programs, builder) = (options.programs()?, options.builder()?);
    let compile = |program| builder.compile(program, options.level);
    let compiled: Vec<_> = programs.par_iter().map(compile).collect::<Result<_>>()?;
    let mut sections = Vec::new();
    for (name, contender) in options.contenders().into_iter().skip(2) {
        let Contender::Regatta(regatta) = contender else {
            bail!("`--static` is for Regatta's allocators, and `{name}` is LLVM's");
        };
        let rows = programs.par_iter().zip(&compiled).with_max_len(1).map(|(program, compiled)| {
            let costs = compiled.static_costs(&regatta);
            Ok((&*program.name, costs.with_context(|| format!("{} with {name}", program.name))?))
        });
        sections.push(format!("### {name}\n{}", static_table(&rows.collect::<Result<Vec<_>>>()?)));
    }
    ensure!(!sections.is_empty(), "`--static` is for Regatta's allocators, and `greedy` is LLVM's");
    Ok(write!(io::stdout(), "{}", sections.join("\n"))?)
}

fn weigh(options: &Options) -> Result<Vec<anyhow::Error>> {
    let mut allocators = options.distinct_allocators();
    allocators.retain(|&name| name != "greedy");
    let weigh = |compiled: &Compiled| {
        let weights = compiled.weigh(&options.regatta, &allocators, options.workload)?;
        Ok(weights[1..].iter().map(|&weight| [weights[0], weight]).collect())
    };
    tabulate(options, &allocators, weigh, weighted_table)
}

fn time(options: &Options) -> Result<Vec<anyhow::Error>> {
    let allocators = options.distinct_allocators();
    let time = |compiled: &Compiled| {
        compiled.time(&options.regatta, &allocators, options.workload, options.time_budget)
    };
    tabulate(options, &allocators, time, time_table)
}

/// Prints a `table` for each allocator of what `measure` gives for it, and returns the failures.
fn tabulate<T: Copy>(
    options: &Options,
    allocators: &[&str],
    measure: impl Fn(&Compiled) -> Result<Vec<T>>,
    table: impl Fn(&[(&str, Option<T>)]) -> String,
) -> Result<Vec<anyhow::Error>> {
    let (programs, builder) = (options.programs()?, options.builder()?);
    let mut failures = Vec::new();
    let measure_program = |program: &Program| {
        let row = builder.compile(program, options.level).and_then(|compiled| measure(&compiled));
        row.map_err(|error| failures.push(error.context(program.name.clone()))).ok()
    };
    // In turn, since `regatta compare` uses every core.
    let rows: Vec<_> = programs.iter().map(measure_program).collect();

    let names = if allocators.is_empty() { &[DEFAULT_ALLOCATOR] } else { allocators };
    let section = |(index, name): (usize, &&str)| {
        let cells = programs
            .iter()
            .zip(&rows)
            .map(|(program, row)| (&*program.name, row.as_ref().map(|row| row[index])));
        format!("### {name}\n{}", table(&cells.collect::<Vec<_>>()))
    };
    let sections: Vec<String> = names.iter().enumerate().map(section).collect();
    write!(io::stdout(), "{}", sections.join("\n"))?;
    Ok(failures)
}

/// Prints the tables, and returns the failures.
fn benchmark(options: &Options) -> Result<Vec<anyhow::Error>> {
    let programs = options.programs()?;
    let contenders = options.contenders();
    let builder = options.builder()?;

    let style = ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {pos}/{len} {msg}")?;
    let progress = ProgressBar::new((programs.len() * contenders.len()) as u64);
    progress.set_style(style.progress_chars("=> "));
    progress.enable_steady_tick(Duration::from_secs(1));
    let measure_program = |program: &Program| -> Result<Vec<Result<Measurement>>> {
        let context = |name: &str| format!("{} with {name}", program.name);
        let baseline = builder.baseline(program, options.level, options.workload);
        let baseline = baseline.with_context(|| context("greedy"))?;
        let measure = |(name, contender): &(&str, Contender)| {
            progress.set_message(context(name));
            let measurement = baseline.measure(contender).with_context(|| context(name));
            progress.inc(1);
            measurement
        };
        // In turn, so that each finds the MIR that the one before has cached.
        Ok(contenders.iter().map(measure).collect())
    };
    let rows: Vec<_> = programs.par_iter().with_max_len(1).map(measure_program).collect();
    progress.finish_and_clear();

    let mut failures = Vec::new();
    let mut series: Vec<_> =
        contenders.iter().map(|&(name, _)| (name.to_owned(), Vec::new())).collect();
    for row in rows {
        let mut row = row.map_err(|error| failures.push(error)).unwrap_or_default().into_iter();
        for (_, cells) in &mut series {
            cells.push(row.next().and_then(|cell| cell.map_err(|error| failures.push(error)).ok()));
        }
    }
    let results = Results {
        programs: programs.into_iter().map(|program| program.name).collect(),
        stock: series.remove(0).1,
        round_trip: (options.toolchain.via == FrontEnd::Text).then(|| series.remove(0).1),
        allocators: series,
        with_counts: options.counts,
    };
    write!(io::stdout(), "{results}")?;
    Ok(failures)
}

impl Options {
    fn programs(&self) -> Result<Vec<Program>> {
        self.toolchain.programs_at(&self.programs, self.level)
    }

    fn builder(&self) -> Result<Builder> {
        let mut builder = Builder::new(self.toolchain)?;
        builder.time_limit = Duration::from_secs(self.time_limit);
        builder.options.clone_from(&self.regatta_options);
        Ok(builder)
    }

    fn distinct_allocators(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for name in &self.allocators {
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        names
    }

    /// The baselines, then what was asked for.
    fn contenders(&self) -> Vec<(&str, Contender<'_>)> {
        let binary = &self.regatta;
        let regatta = |allocator| Contender::Regatta(Regatta { binary, allocator });
        let mut contenders = vec![("greedy", Contender::Stock("greedy"))];
        if self.toolchain.via == FrontEnd::Text {
            contenders.push(("greedy through the round trip", Contender::RoundTrip(binary)));
        }
        if self.allocators.is_empty() {
            contenders.push((DEFAULT_ALLOCATOR, regatta(None)));
        }
        contenders.extend(self.allocators.iter().filter_map(|name| match name.as_str() {
            "greedy" => None,
            name @ ("basic" | "pbqp") => Some((name, Contender::Stock(name))),
            name => Some((name, regatta(Some(name)))),
        }));
        contenders
    }
}
