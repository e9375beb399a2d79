//! Measures how allocation grows with a function's size. `scripts/scaling` builds Regatta and then
//! runs this.

mod apart;
mod report;
mod rows;
mod shapes;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use regatta_bench::{Compilers, FrontEnd, Job, SOLVERS, allocators, exit_code};

use report::{Figures, Table};
use rows::{Row, Selection};

/// The nested shapes may go deeper than clang allows by default.
const CLANG_FLAGS: [&str; 2] = ["-w", "-fbracket-depth=100000"];

/// Prints Regatta's own processor time and peak memory on a generated function, and on one ten times
/// as large. Fails if either grows more than 15 times, or if compiling C or C++
/// takes more than twice stock clang's time or memory.
#[derive(Parser)]
#[command(name = "scripts/scaling", bin_name = "scripts/scaling")]
#[command(mut_arg("runs", |option| option.default_value("3")))]
#[command(mut_arg("time_limit", |option| option.default_value("60")))]
struct Options {
    #[command(flatten)]
    selection: Selection,
    /// An allocator to measure; may be repeated
    /// [default: for MIR all but those that run a solver, and otherwise Regatta's default]
    #[arg(long = "allocator", value_name = "NAME", value_delimiter = ',')]
    allocators: Vec<String>,
    /// Keep the generated files in this directory
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Only generate the files
    #[arg(long, requires = "keep")]
    no_measure: bool,
    #[command(flatten)]
    compilers: Compilers,
}

fn main() -> ExitCode {
    exit_code(Options::parse().run())
}

impl Options {
    /// Prints a table for each front end, and returns the failures.
    fn run(&self) -> Result<Vec<anyhow::Error>> {
        let scratch = tempfile::tempdir()?;
        let directory = self.keep.as_deref().unwrap_or(scratch.path());
        fs::create_dir_all(directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        let rows = self.selection.rows();
        ensure!(!rows.is_empty(), "the options leave nothing to measure");
        let mut failures = Vec::new();
        if self.no_measure {
            rows.iter().try_for_each(|row| row.write(directory).map(drop))?;
            return Ok(failures);
        }
        let (mir, sources): (Vec<_>, Vec<_>) =
            rows.into_iter().partition(|row| row.shape.front_end() == FrontEnd::Text);
        if !mir.is_empty() {
            failures.extend(self.through_text(&mir, directory)?);
        }
        if !sources.is_empty() {
            failures.extend(self.through_plugin(&sources, directory)?);
        }
        Ok(failures)
    }

    fn through_text(&self, rows: &[Row], directory: &Path) -> Result<Vec<anyhow::Error>> {
        let mut names = self.allocators.clone();
        if names.is_empty() {
            names = allocators(&self.compilers.regatta)?;
            names.retain(|name| !SOLVERS.contains(&name.as_str()));
        }
        let mut table = Table::begin(&[("Shape", 8), ("Allocator", 11)], FrontEnd::Text)?;
        for row in rows {
            let files = row.write(directory)?;
            for allocator in &names {
                let figures = files.each_ref().map(|file| self.measure_alloc(allocator, file));
                table.add(&[row.shape.name, allocator], row.sizes, figures)?;
            }
        }
        Ok(table.failures)
    }

    fn measure_alloc(&self, allocator: &str, file: &Path) -> Result<Figures> {
        let Compilers { regatta, options, meter, .. } = &self.compilers;
        let [own] = meter.least(|| {
            let mut alloc = Command::new(regatta);
            alloc.args(["alloc", "--threads=1", "--allocator", allocator, "-o", "/dev/null"]);
            alloc.args(options).arg(file);
            Ok([meter.total(alloc)?])
        })?;
        Ok(Figures { own, compiles: None })
    }

    fn through_plugin(&self, rows: &[Row], directory: &Path) -> Result<Vec<anyhow::Error>> {
        let allocators = match self.allocators.as_slice() {
            [] => vec![None],
            names => names.iter().map(|name| Some(name.as_str())).collect(),
        };
        self.compilers.warm_up()?;
        let flags_width = rows.iter().map(|row| row.flags.len()).max().unwrap_or_default();
        let labels = [("Shape", 13), ("Flags", flags_width), ("Allocator", 11)];
        let mut table = Table::begin(&labels, FrontEnd::Plugin)?;
        for row in rows {
            let files = row.write(directory)?;
            let flags = CLANG_FLAGS.into_iter().chain(row.flags.split_whitespace());
            let flags: Vec<_> = flags.map(Into::into).collect();
            for &allocator in &allocators {
                let figures = files.each_ref().map(|file| {
                    self.measure_cc(&Job {
                        directory: Path::new("."),
                        file,
                        flags: &flags,
                        allocator,
                    })
                });
                let labels = [row.shape.name, row.flags, allocator.unwrap_or("default")];
                table.add(&labels, row.sizes, figures)?;
            }
        }
        Ok(table.failures)
    }

    fn measure_cc(&self, job: &Job) -> Result<Figures> {
        let [stock, mut whole] = self.compilers.side_by_side(job)?;
        let [compiler, own] = apart::measure(&self.compilers, job)?;
        // The kernel reports only the largest process, but these two are alive together.
        whole.megabytes = compiler.megabytes + own.megabytes;
        Ok(Figures { own, compiles: Some([stock, whole]) })
    }
}
