//! `regatta replay`: allocates saved problems, with no LLVM in the way.

use std::io::Write;
use std::iter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use rayon::prelude::*;

use super::options::{Allocation, refused};
use super::streams;
use crate::compare::report::terminal::{Cell, Table, grouped};
use crate::diagnostic::printable;
use crate::driver::{Driver, FunctionReport, ModuleReport, Outcome, Stats};
use crate::regalloc::allocators::describe;
use crate::regalloc::problem::Problem;
use crate::regalloc::problem_file;

const TABLE_WIDTH: usize = 100;

/// A heading, the decimals to show, and the figure.
type Column = (&'static str, usize, fn(&Stats) -> f64);

const COLUMNS: [Column; 7] = [
    ("Spills", 0, |stats| stats.spills as f64),
    ("Reloads", 0, |stats| stats.reloads as f64),
    ("Folded", 0, |stats| stats.folded_accesses as f64),
    ("Moves", 0, |stats| stats.moves as f64),
    ("Recomputed", 0, |stats| stats.recomputations as f64),
    ("Saved", 0, |stats| stats.callee_saved_registers as f64),
    ("Cost", 2, |stats| stats.cost),
];

/// Allocate the functions of problem files, and print what each allocation costs
///
/// `--save-problems` makes such a file. Every allocation is checked, as in a real build.
#[derive(Args)]
#[command(mut_arg("only", refused::<String>("choose functions with --function")))]
pub struct Replay {
    /// Problem files, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    allocation: Allocation,
}

impl Replay {
    pub fn run(self) -> Result<()> {
        if let Some(case) = self.inputs.iter().find(|input| super::check::is_case(input)) {
            bail!("{} is a rejected function; give it to `regatta check`", case.display());
        }
        let unrolls = self.allocation.options.unroll_loops.is_some();
        ensure!(!unrolls, "`--unroll-loops` needs LLVM's code; give it when saving the problems");
        let session = self.allocation.start(None)?;
        // Gathering every result first makes the error that is reported the same each time.
        let files: Vec<_> =
            self.inputs.par_iter().map(|input| read(&session.driver, input)).collect();
        let files: Vec<_> = files.into_iter().collect::<Result<_>>()?;
        let reports = iter::zip(&self.inputs, files).map(|(input, problems)| {
            let name = streams::input_name(input);
            let functions = allocate_all(&session.driver, &problems).context(name.clone())?;
            Ok(ModuleReport { name, functions, ..ModuleReport::default() })
        });
        let reports: Vec<ModuleReport> = session.save_records(reports.collect())?;
        session.write_stats(&reports)?;
        let mut out = anstream::stdout().lock();
        Ok(out.write_all((table(&reports) + &bounds(&reports)).as_bytes())?)
    }
}

fn read(Driver { options, .. }: &Driver, input: &Path) -> Result<Vec<Problem>> {
    let name = streams::input_name(input);
    let mut problems = problem_file::read(&streams::read_text(input)?, &name)?;
    problems.retain(|each| options.inspects(&each.name));
    for problem in &mut problems {
        problem.goal = options.goal.unwrap_or(problem.goal);
    }
    Ok(problems)
}

fn allocate_all(driver: &Driver, problems: &[Problem]) -> Result<Vec<FunctionReport>> {
    let allocate = |problem: &Problem| {
        let name = problem.name.clone();
        let result = driver.restrict(problem).and_then(|problem| driver.allocate(&problem, None));
        let (_, stats) = result.map_err(|failure| anyhow!("in function `{name}`: {failure}"))?;
        Ok(FunctionReport { name, outcome: Outcome::Allocated(stats) })
    };
    // Functions of one name are recorded in the order in which they arrive.
    let results: Vec<_> = match driver.recorder.is_recording() {
        true => problems.iter().map(allocate).collect(),
        false => problems.par_iter().with_max_len(1).map(allocate).collect(),
    };
    results.into_iter().collect()
}

/// A line for each function that a solver has allocated.
fn bounds(reports: &[ModuleReport]) -> String {
    let functions = reports.iter().flat_map(|report| &report.functions);
    let lines = functions.filter_map(|FunctionReport { name, outcome }| match outcome {
        Outcome::Allocated(stats) if !stats.bounds.is_empty() => {
            Some(format!("{}: {}\n", printable(name), describe(&stats.bounds)))
        }
        _ => None,
    });
    lines.collect()
}

fn table(reports: &[ModuleReport]) -> String {
    let mut table = Table::default();
    table.heading(iter::once("Function").chain(COLUMNS.map(|(heading, ..)| heading)));
    let mut add_row = |name: &str, figures: [f64; COLUMNS.len()]| {
        let cell = |(figure, (_, decimals, _))| Cell::plain(grouped(figure, decimals));
        table.row(iter::once(Cell::plain(name)).chain(iter::zip(figures, COLUMNS).map(cell)));
    };
    let mut totals = [0.0; COLUMNS.len()];
    for function in reports.iter().flat_map(|report| &report.functions) {
        if let Outcome::Allocated(stats) = &function.outcome {
            let figures = COLUMNS.map(|(.., figure)| figure(stats));
            iter::zip(&mut totals, figures).for_each(|(total, figure)| *total += figure);
            add_row(&function.name, figures);
        }
    }
    add_row("Total", totals);
    table.render(TABLE_WIDTH)
}
