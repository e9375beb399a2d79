//! The comparison as text, at most [`WIDTH`] columns wide. It has colours, which the caller strips
//! where they are not wanted.

mod side_by_side;
pub mod table;
mod text;

use anstyle::{AnsiColor, Style};
use rustc_hash::FxHashMap;

use super::metrics::{Group, Metric, Section, Series};
use super::{Comparison, Function, Run};
use text::compact;

pub use table::{Cell, Table};
pub use text::grouped;

const WIDTH: usize = 100;
const HEADING: Style = Style::new().bold();
const BETTER: Style = AnsiColor::Green.on_default();
const WORSE: Style = AnsiColor::Red.on_default();

/// The totals, and for each allocator the `top` functions that differ most from the baseline.
pub fn summary(comparison: &Comparison, top: usize) -> String {
    let mut out = totals(comparison, comparison.totals());
    for build in 1..comparison.builds.len() {
        for group in comparison.groups() {
            out += &differences(comparison, build, group, top);
        }
        out.extend(comparison.accuracy(build).map(|accuracy| format!("{accuracy}\n")));
    }
    out + uncounted_runs(comparison) + &wall_times(comparison)
}

/// The figures and the assembly of each function called `name`.
pub fn function(comparison: &Comparison, name: &str) -> String {
    let mut parts = Vec::new();
    for function in comparison.functions.iter().filter(|function| function.name == name) {
        let title = text::fit(&format!("{} in {}", function.name, function.input), WIDTH);
        let sections = comparison.groups().iter().map(|group| group.across(function.each_build()));
        let mut out = format!("{HEADING}{title}{HEADING:#}\n\n");
        out += &totals(comparison, sections.collect());
        for build in 1..comparison.builds.len() {
            out += &side_by_side::render(comparison, function, build);
        }
        parts.push(out);
    }
    parts.join("\n") + &wall_times(comparison)
}

/// A row for each series, and for each build a column of values and one of ratios.
fn totals(comparison: &Comparison, sections: Vec<Section>) -> String {
    let table = |builds: &[usize]| {
        let mut table = Table::default();
        for Section { title, series } in &sections {
            let name = |build: usize| comparison.builds[build].name;
            let headings = builds.iter().flat_map(|&build| [name(build), "ratio"]);
            table.heading([*title, name(0)].into_iter().chain(headings));
            for Series { label, decimals, values } in series {
                let value = |build: usize| {
                    Cell::plain(values[build].map_or("-".to_owned(), |v| grouped(v, *decimals)))
                };
                let cells = builds.iter().flat_map(|&b| [value(b), ratio(values[b], values[0])]);
                table.row([Cell::plain(*label), value(0)].into_iter().chain(cells));
            }
        }
        table
    };
    // As many builds as fit go in one table, and the rest in further ones.
    let others: Vec<usize> = (1..comparison.builds.len()).collect();
    let (mut rest, mut tables) = (&others[..], Vec::new());
    while !rest.is_empty() {
        let count = (2..=rest.len()).rfind(|&n| table(&rest[..n]).width() <= WIDTH).unwrap_or(1);
        tables.push(table(&rest[..count]).render(WIDTH));
        rest = &rest[count..];
    }
    tables.join("\n")
}

fn ratio(value: Option<f64>, baseline: Option<f64>) -> Cell {
    match value.zip(baseline).filter(|&(_, baseline)| baseline != 0.0) {
        Some((value, baseline)) => {
            Cell::styled(format!("{:.3}", value / baseline), verdict(value - baseline))
        }
        None => Cell::plain("-"),
    }
}

fn differences(comparison: &Comparison, build: usize, group: &Group, top: usize) -> String {
    if (group.metrics[0].read)(&comparison.builds[build].total).is_none() {
        return String::new();
    }
    let value = |function: &Function, build, metric: &Metric| {
        function.figures(build).and_then(metric.read).unwrap_or(0.0)
    };
    let change = |f: &Function, metric: &Metric| value(f, build, metric) - value(f, 0, metric);
    let key = &group.metrics[0];
    let columns = || group.metrics.iter().filter(|metric| !metric.heading.is_empty());
    let all = || comparison.functions.iter();
    let mut differing: Vec<&Function> =
        all().filter(|function| columns().any(|metric| change(function, metric) != 0.0)).collect();
    differing.sort_by(|a, b| change(b, key).abs().total_cmp(&change(a, key).abs()));

    let (name, baseline) = (comparison.builds[build].name, comparison.builds[0].name);
    let cheaper = all().filter(|function| change(function, key) < 0.0).count();
    let dearer = all().filter(|function| change(function, key) > 0.0).count();
    let mut out = format!(
        "\n{HEADING}{}: {name} minus {baseline}.{HEADING:#} Of {} functions, {cheaper} cheaper and \
         {dearer} dearer.\n",
        group.title,
        all().len(),
    );
    if differing.is_empty() || top == 0 {
        return out;
    }

    let mut namesakes: FxHashMap<&str, usize> = FxHashMap::default();
    all().for_each(|function| *namesakes.entry(&function.name).or_default() += 1);
    let mut table = Table::default();
    table.heading(["Function", "base cost"].into_iter().chain(columns().map(|m| m.heading)));
    for function in differing.iter().take(top) {
        let name = match namesakes[function.name.as_str()] {
            1 => function.name.clone(),
            _ => format!("{} ({})", function.name, function.input),
        };
        let changes = columns().map(|metric| match change(function, metric) {
            0.0 => Cell::plain("."),
            change => {
                let sign = if change < 0.0 { '-' } else { '+' };
                Cell::styled(format!("{sign}{}", compact(change.abs())), verdict(change))
            }
        });
        let first = [name, compact(value(function, 0, key))].map(Cell::plain);
        table.row(first.into_iter().chain(changes));
    }
    out += &table.render(WIDTH);
    if differing.len() > top {
        out += &format!("{} more differ; see --top.\n", differing.len() - top);
    }
    out
}

/// A run under an emulator gives no figure, and would otherwise leave no trace.
fn uncounted_runs(comparison: &Comparison) -> &'static str {
    let is_only_checked =
        |run: &Run| run.failure.is_none() && run.process.is_none() && run.wall_time.is_none();
    match comparison.builds.iter().all(|build| build.run.as_ref().is_some_and(is_only_checked)) {
        true => "\nEvery build gave the same output under the emulator, which counts nothing.\n",
        false => "",
    }
}

fn wall_times(comparison: &Comparison) -> String {
    let lines: String = comparison.wall_times().map(|line| line + "\n").collect();
    let baseline = comparison.builds[0].name;
    match lines.is_empty() {
        true => lines,
        false => format!("\n{HEADING}Wall time against {baseline}{HEADING:#}\n{lines}"),
    }
}

/// Less is better, for every metric.
fn verdict(change: f64) -> Style {
    match change {
        0.0 => Style::new(),
        ..0.0 => BETTER,
        _ => WORSE,
    }
}
