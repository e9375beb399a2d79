//! The comparison as text, at most [`WIDTH`] columns wide. It has colours, which the caller strips
//! where they are not wanted.

mod differences;
mod side_by_side;
pub mod table;
mod text;

use anstyle::{AnsiColor, Style};

use super::Comparison;
use super::metrics::{Section, Series};
use super::verdict::{Basis, Direction, Verdict};
use crate::symbol;
use text::wrapped;

pub use table::{Cell, Table};
pub use text::grouped;

const WIDTH: usize = 100;
const HEADING: Style = Style::new().bold();

/// The verdicts, and then the evidence, from the best to the weakest. Each table of functions has
/// the `top` that differ most from the baseline.
pub fn summary(comparison: &Comparison, top: usize) -> String {
    let mut out = answer(comparison);
    for is_measured in [true, false] {
        for group in comparison.groups().iter().filter(|group| group.is_measured == is_measured) {
            for build in 1..comparison.builds.len() {
                out += &differences::render(comparison, build, group, top);
                let accuracy = comparison.accuracy(build).filter(|_| !is_measured);
                out.extend(accuracy.map(|accuracy| format!("{accuracy}\n")));
            }
        }
        if is_measured {
            out += &wall_times(comparison);
        }
        out += &totals(comparison, comparison.totals(is_measured));
    }
    out
}

/// The figures and the assembly of each function called `name`. If the program was run, its
/// verdicts follow.
pub fn function(comparison: &Comparison, name: &str) -> String {
    let mut parts = Vec::new();
    for function in comparison.functions.iter().filter(|function| function.is_called(name)) {
        let demangled = symbol::demangle(&function.name);
        let title = wrapped(&format!("{demangled} in {}", function.input), WIDTH);
        let mut out = format!("{HEADING}{}{HEADING:#}\n", title.trim_end());
        if demangled != function.name {
            out += &wrapped(&function.name, WIDTH);
        }
        let sections = comparison.groups().iter().map(|group| group.across(function.each_build()));
        out += &totals(comparison, sections.collect());
        for build in 1..comparison.builds.len() {
            out += &side_by_side::render(comparison, function, build);
        }
        parts.push(out);
    }
    if comparison.builds[0].run.is_some() {
        parts.push(format!("{HEADING}The whole program{HEADING:#}\n{}", answer(comparison)));
    }
    parts.join("\n")
}

fn answer(comparison: &Comparison) -> String {
    let mut out = String::new();
    for Verdict { basis, direction, sentence, claim, warning, .. } in comparison.verdicts() {
        let has_failed = basis == Basis::Failure;
        let style = style(direction.or(has_failed.then_some(Direction::Worse))).bold();
        out += &wrapped(&sentence, WIDTH).replacen(&claim, &format!("{style}{claim}{style:#}"), 1);
        out.extend(warning.map(|warning| wrapped(&format!("Warning: {warning}"), WIDTH)));
    }
    let notes = String::from_iter(comparison.notes().iter().map(|note| wrapped(note, WIDTH)));
    if notes.is_empty() { out } else { format!("{out}\n{notes}") }
}

/// A row for each series, and for each build a column of values and one of ratios.
fn totals(comparison: &Comparison, sections: Vec<Section>) -> String {
    if sections.is_empty() {
        return String::new();
    }
    let labels = Vec::from_iter((0..comparison.builds.len()).map(|build| comparison.label(build)));
    let table = |builds: &[usize]| {
        let mut table = Table::default();
        for Section { title, series } in &sections {
            let name = |build: usize| labels[build].as_str();
            let headings = builds.iter().flat_map(|&build| [name(build), "ratio"]);
            table.heading([*title, name(0)].into_iter().chain(headings));
            for Series { label, decimals, is_goal, values } in series {
                let value = |build: usize| {
                    Cell::plain(values[build].map_or("-".to_owned(), |v| grouped(v, *decimals)))
                };
                let ratio = |build: usize| match values[build].zip(values[0]) {
                    Some((value, baseline)) if baseline != 0.0 => {
                        // What reads as 1.000 gets no colour.
                        let ratio = (1000.0 * value / baseline).round() / 1000.0;
                        let direction = comparison.direction(build, *is_goal, ratio - 1.0);
                        Cell::styled(format!("{ratio:.3}"), style(direction))
                    }
                    _ => Cell::plain("-"),
                };
                let cells = builds.iter().flat_map(|&build| [value(build), ratio(build)]);
                table.row([Cell::plain(*label), value(0)].into_iter().chain(cells));
            }
        }
        table
    };
    // As many builds as fit go in one table, and the rest in further ones.
    let others: Vec<usize> = (1..comparison.builds.len()).collect();
    let (mut rest, mut out) = (&others[..], String::new());
    while !rest.is_empty() {
        let count = (2..=rest.len()).rfind(|&n| table(&rest[..n]).width() <= WIDTH).unwrap_or(1);
        out += &format!("\n{}", table(&rest[..count]).render(WIDTH));
        rest = &rest[count..];
    }
    out
}

fn wall_times(comparison: &Comparison) -> String {
    let lines: String = comparison.wall_times().map(|line| line + "\n").collect();
    let baseline = comparison.builds[0].name;
    match lines.is_empty() {
        true => lines,
        false => format!("\n{HEADING}Time against {baseline}{HEADING:#}\n{lines}"),
    }
}

fn style(direction: Option<Direction>) -> Style {
    match direction {
        Some(Direction::Better) => AnsiColor::Green.on_default(),
        Some(Direction::Worse) => AnsiColor::Red.on_default(),
        None => Style::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::report::samples::{against_greedy, build, timed};

    #[test]
    fn only_a_real_difference_has_colour() {
        let opening = |name, low, high| answer(&against_greedy([build(name, timed(low, high))]));
        assert!(opening("best", 0.97, 0.99).contains("\u{1b}[32m2.0% faster\u{1b}[0m"));
        assert!(opening("best", 1.01, 1.03).contains("\u{1b}[31m2.0% slower\u{1b}[0m"));
        assert!(!opening("best", 0.97, 1.01).contains("\u{1b}[3"));
        let control = summary(&against_greedy([build("greedy", timed(1.01, 1.03))]), 10);
        assert!(!control.contains("\u{1b}[3"), "{control}");
        assert!(control.contains("Warning: The control is off by 2.0%"), "{control}");
        assert!(control.contains("greedy (control): 0.510 s"), "{control}");
    }

    #[test]
    fn without_functions_there_are_no_tables_of_them() {
        let mut comparison = against_greedy([build("best", timed(0.97, 0.99))]);
        comparison.functions.clear();
        let text = summary(&comparison, 10);
        assert!(text.contains("Whole process") && !text.contains("In the code"), "{text}");
    }
}
