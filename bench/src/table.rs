//! The benchmark's tables, in Markdown that is also aligned for a terminal.

mod compile_time;

use std::fmt::{self, Write};

use crate::{Measurement, StaticCost, Time, Weight};

pub use compile_time::{CompileTime, CompileTimes};

/// A measurement for each program, or `None` where it failed.
type Series = Vec<Option<Measurement>>;
type Metric = fn(&Measurement) -> u64;

const INSTRUCTIONS: Metric = |measured| measured.executed.instructions;
const READS: Metric = |measured| measured.executed.reads;
const WRITES: Metric = |measured| measured.executed.writes;
const ACCESSES: Metric = |measured| measured.executed.reads + measured.executed.writes;
const CODE: Metric = |measured| measured.code_bytes;
const FAILED: &str = "failed";

pub struct Results {
    pub programs: Vec<String>,
    pub stock: Series,
    /// Only the text front end has one.
    pub round_trip: Option<Series>,
    pub allocators: Vec<(String, Series)>,
    /// Whether to give every allocator's counts in full, as well as its ratios.
    pub with_counts: bool,
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let round_trip =
            self.round_trip.iter().map(|series| ("greedy through the round trip", series));
        let greedy = [("greedy", &self.stock)].into_iter().chain(round_trip);
        let others = self.allocators.iter().map(|(name, series)| (name.as_str(), series));
        for (index, (name, series)) in greedy.chain(others).enumerate() {
            writeln!(f, "{}### {name}", if index == 0 { "" } else { "\n" })?;
            if index == 0 || self.with_counts {
                write_table(f, &self.counts(series))?;
            }
            if index > 0 {
                write_table(
                    f,
                    &self.ratios(series, self.round_trip.as_ref().filter(|_| index > 1)),
                )?;
            }
        }
        Ok(())
    }
}

impl Results {
    fn counts(&self, series: &Series) -> Vec<Column> {
        let count = |(heading, metric): (&str, Metric)| {
            let cells = series.iter().map(|measured| measured.as_ref().map(metric).map(grouped));
            column(heading, cells)
        };
        let metrics = [
            ("Instructions", INSTRUCTIONS),
            ("Reads", READS),
            ("Writes", WRITES),
            ("Code bytes", CODE),
        ];
        let names = column("Program", self.programs.iter().cloned().map(Some));
        [names].into_iter().chain(metrics.map(count)).collect()
    }

    fn ratios(&self, series: &Series, round_trip: Option<&Series>) -> Vec<Column> {
        let mut columns = vec![
            ratio_names(self.programs.iter().map(String::as_str)),
            ratio_column("Instructions", INSTRUCTIONS, series, &self.stock),
            ratio_column("Reads+writes", ACCESSES, series, &self.stock),
            ratio_column("Code", CODE, series, &self.stock),
        ];
        if let Some(round_trip) = round_trip {
            columns.extend([
                ratio_column("Instr. (round trip)", INSTRUCTIONS, series, round_trip),
                ratio_column("R+w (round trip)", ACCESSES, series, round_trip),
            ]);
        }
        columns
    }
}

/// Totals for each program, given with its functions, and for all of them together.
pub fn static_table(programs: &[(&str, Vec<StaticCost>)]) -> String {
    let all = ("All", programs.iter().flat_map(|(_, functions)| functions).copied().collect());
    let rows = || programs.iter().chain([&all]);
    let figure = |heading, cell: &dyn Fn(&[StaticCost]) -> String| {
        column(heading, rows().map(|(_, functions)| Some(cell(functions))))
    };
    let total = |heading, count: fn(&StaticCost) -> u64| {
        figure(heading, &|functions| grouped(functions.iter().map(count).sum()))
    };
    let cost = |functions: &[StaticCost]| {
        grouped(functions.iter().map(|function| function.cost).sum::<f64>().round() as u64)
    };
    // A few deep loops make up most of the sum, so it hides what happens to all other functions.
    let typical_cost = |functions: &[StaticCost]| {
        let logarithms: f64 = functions.iter().map(|function| function.cost.ln_1p()).sum();
        format!("{:.3}", (logarithms / functions.len().max(1) as f64).exp_m1())
    };
    let columns = [
        column("Program", rows().map(|&(name, _)| Some(name.to_owned()))),
        total("Spills", |function| function.spills),
        total("Reloads", |function| function.reloads),
        total("Folded", |function| function.folded_accesses),
        total("Moves", |function| function.moves),
        total("Recomputed", |function| function.recomputations),
        total("Saved", |function| function.callee_saved_registers),
        figure("Cost", &cost),
        figure("Typical", &typical_cost),
    ];
    render(&columns)
}

/// The programs' errors are independent, which gives the interval of their mean.
pub fn time_table(programs: &[(&str, Option<Time>)]) -> String {
    let times = || programs.iter().map(|(_, time)| *time);
    let mean = times().collect::<Option<Vec<_>>>().map(|all| {
        let count = all.len() as f64;
        let centre = all.iter().map(|time| time.ratio.ln()).sum::<f64>() / count;
        let squares = all.iter().map(|time| (time.interval[1] / time.ratio).ln().powi(2));
        let half_width = squares.sum::<f64>().sqrt() / count;
        let interval = [centre - half_width, centre + half_width].map(f64::exp);
        Time { ratio: centre.exp(), interval, pairs: all.iter().map(|time| time.pairs).sum() }
    });
    let figure = |heading, cell: fn(Time) -> String| {
        column(heading, times().chain([mean]).map(|time| time.map(cell)))
    };
    render(&[
        ratio_names(programs.iter().map(|&(name, _)| name)),
        figure("Time", |time| format!("{:.3}", time.ratio)),
        figure("95% interval", |Time { interval: [low, high], .. }| {
            format!("{low:.3} to {high:.3}")
        }),
        figure("Pairs", |time| time.pairs.to_string()),
    ])
}

/// Ratios to greedy for each program, given with greedy's weight and the allocator's.
pub fn weighted_table(programs: &[(&str, Option<[Weight; 2]>)]) -> String {
    let ratios = |heading, metric: fn(&Weight) -> f64| {
        let ratio = |[greedy, other]: &[Weight; 2]| metric(other) / metric(greedy);
        with_mean(heading, programs.iter().map(|(_, pair)| pair.as_ref().map(ratio)).collect())
    };
    let columns = [
        ratio_names(programs.iter().map(|&(name, _)| name)),
        ratios("Weighted cost", |weight| weight.cost),
        ratios("Typical function", |weight| weight.typical_cost),
        ratios("Spills+reloads", |weight| weight.spills_and_reloads as f64),
        ratios("Code", |weight| weight.code_bytes as f64),
    ];
    render(&columns)
}

fn render(columns: &[Column]) -> String {
    let mut text = String::new();
    write_table(&mut text, columns).expect("a string can be written to");
    text
}

/// A heading, then the cells.
type Column = Vec<String>;

fn column(heading: &str, cells: impl Iterator<Item = Option<String>>) -> Column {
    let cells = cells.map(|cell| cell.unwrap_or_else(|| FAILED.to_owned()));
    [heading.to_owned()].into_iter().chain(cells).collect()
}

fn ratio_column(heading: &str, metric: Metric, series: &Series, baseline: &Series) -> Column {
    let ratio = |(ours, theirs): (&Option<_>, &Option<_>)| {
        Some(metric(ours.as_ref()?) as f64 / metric(theirs.as_ref()?) as f64)
    };
    with_mean(heading, series.iter().zip(baseline).map(ratio).collect())
}

fn ratio_names<'a>(programs: impl Iterator<Item = &'a str>) -> Column {
    names_with_mean("Ratio to greedy", programs)
}

fn names_with_mean<'a>(heading: &str, programs: impl Iterator<Item = &'a str>) -> Column {
    column(heading, programs.chain(["Geometric mean"]).map(|name| Some(name.to_owned())))
}

fn with_mean(heading: &str, mut ratios: Vec<Option<f64>>) -> Column {
    // A mean of the survivors would flatter.
    let all: Option<Vec<_>> = ratios.iter().copied().collect();
    ratios.push(all.as_deref().map(geometric_mean));
    column(heading, ratios.iter().map(|ratio| ratio.map(|ratio| format!("{ratio:.4}"))))
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// The first column is set to the left, and the others to the right.
fn write_table(out: &mut impl Write, columns: &[Column]) -> fmt::Result {
    let widths: Vec<usize> = (columns.iter())
        .map(|column| column.iter().map(|cell| cell.chars().count()).max().unwrap_or_default())
        .collect();
    writeln!(out)?;
    for row in 0..columns[0].len() {
        write!(out, "| {:<1$} |", columns[0][row], widths[0])?;
        for (column, width) in columns.iter().zip(&widths).skip(1) {
            write!(out, " {:>width$} |", column[row])?;
        }
        if row == 0 {
            write!(out, "\n|-{}-|", "-".repeat(widths[0]))?;
            widths[1..].iter().try_for_each(|&width| write!(out, "-{}:|", "-".repeat(width)))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Counts;

    fn measured(instructions: u64) -> Option<Measurement> {
        Some(Measurement {
            executed: Counts { instructions, reads: 1, writes: 1, packets: 0 },
            code_bytes: 1,
        })
    }

    #[test]
    fn the_mean_is_geometric_and_hides_no_failure() {
        let greedy = vec![measured(10), measured(10)];
        let ratios = |series| ratio_column("", INSTRUCTIONS, &series, &greedy);
        assert_eq!(ratios(vec![measured(20), measured(80)]), ["", "2.0000", "8.0000", "4.0000"]);
        assert_eq!(ratios(vec![measured(5), None]), ["", "0.5000", FAILED, FAILED]);
    }
}
