//! The functions that account for the difference between a build and the baseline.

use rustc_hash::FxHashMap;

use super::text::{compact, grouped};
use super::{Cell, HEADING, Table, WIDTH, style};
use crate::compare::report::metrics::{Group, Metric};
use crate::compare::report::{Comparison, Function};

/// The `top` functions that differ most in the group's first metric.
pub fn render(comparison: &Comparison, build: usize, group: &Group, top: usize) -> String {
    let key = &group.metrics[0];
    if (key.read)(&comparison.builds[build].total).is_none() {
        return String::new();
    }
    let value = |function: &Function, build, metric: &Metric| {
        function.figures(build).and_then(metric.read).unwrap_or(0.0)
    };
    let change = |f: &Function, metric: &Metric| value(f, build, metric) - value(f, 0, metric);
    let columns = || group.metrics.iter().filter(|metric| !metric.heading.is_empty());
    let all = || comparison.functions.iter();
    let mut differing: Vec<&Function> =
        all().filter(|function| columns().any(|metric| change(function, metric) != 0.0)).collect();
    differing.sort_by(|a, b| change(b, key).abs().total_cmp(&change(a, key).abs()));
    if differing.is_empty() && comparison.is_control(build) {
        return String::new();
    }

    let [cheaper, dearer] =
        [-1.0, 1.0].map(|sign| all().filter(|f| sign * change(f, key) > 0.0).count());
    let mut out = format!(
        "\n{HEADING}{}: {} minus {}.{HEADING:#} Of {} functions, {cheaper} cheaper and {dearer} dearer.\n",
        group.title,
        comparison.label(build),
        comparison.label(0),
        grouped(all().len() as f64, 0),
    );
    if differing.is_empty() || top == 0 {
        return out;
    }

    let mut namesakes: FxHashMap<&str, usize> = FxHashMap::default();
    all().for_each(|function| *namesakes.entry(&function.name).or_default() += 1);
    let net: f64 = all().map(|function| change(function, key)).sum();
    let base = format!("base {}", key.heading);
    let first = ["Function", &base, key.heading].into_iter();
    let first = first.chain(group.is_measured.then_some("share"));
    let mut table = Table::default();
    table.heading(first.chain(columns().skip(1).map(|metric| metric.heading)));
    for function in differing.iter().take(top) {
        let name = match namesakes[function.name.as_str()] {
            1 => function.short_name(),
            _ => format!("{} ({})", function.short_name(), function.input),
        };
        let cell = |metric: &Metric| match change(function, metric) {
            0.0 => Cell::plain("."),
            change => {
                let sign = if change < 0.0 { '-' } else { '+' };
                let direction = comparison.direction(build, metric.is_goal, change);
                Cell::styled(format!("{sign}{}", compact(change.abs())), style(direction))
            }
        };
        let share =
            group.is_measured.then(|| match (100.0 * change(function, key) / net).round() {
                share if share.is_normal() => Cell::plain(format!("{share}%")),
                _ => Cell::plain("."),
            });
        let first = [Cell::plain(name), Cell::plain(compact(value(function, 0, key))), cell(key)];
        table.row(first.into_iter().chain(share).chain(columns().skip(1).map(cell)));
    }
    out += &table.render(WIDTH);
    if differing.len() > top {
        out += &format!("{} more differ; see --top.\n", differing.len() - top);
    }
    out
}
