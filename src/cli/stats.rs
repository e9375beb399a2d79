//! `regatta stats`: what became of a build's functions.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::streams;
use crate::diagnostic::printable;
use crate::driver::summary::{Group, Ranked, Summary};
use crate::symbol::demangle;

/// Sum up a build's statistics: what was allocated, what was left to greedy, and what costs most
#[derive(Args)]
pub struct Stats {
    /// What `--stats-file` or `-regatta-stats` wrote, or `-` for standard input
    file: PathBuf,
    /// How many of the costliest functions to list
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    top: usize,
}

impl Stats {
    pub fn run(self) -> Result<()> {
        let name = streams::input_name(&self.file);
        let summary = match streams::is_standard(&self.file) {
            true => Summary::of_stream(&name, io::stdin(), self.top),
            false => Summary::of_file(&self.file, self.top),
        }?;
        let text = String::from_iter(lines(&summary).iter().map(|line| printable(line) + "\n"));
        streams::write(Path::new("-"), text.as_bytes())?;
        let name = printable(&name);
        if let Some(line) = summary.unfinished_line {
            eprintln!(
                "regatta: warning: {name}:{line}: the last line is cut short, as by an interrupted \
                 build, and is left out"
            );
        }
        if summary.selects_nothing() {
            eprintln!(
                "regatta: warning: {name}: no function was selected; check the patterns of `--only`"
            );
        }
        Ok(())
    }
}

fn lines(summary: &Summary) -> Vec<String> {
    let allocated: usize = summary.allocated.values().sum();
    let others = summary.left_to_greedy.values().chain(&summary.failed).map(|group| group.count);
    let functions = counted(allocated + others.sum::<usize>(), "function");
    let modules = counted(summary.modules, "module");
    let mut lines = vec![format!("Regatta allocated {allocated} of {functions} in {modules}.")];
    if summary.superseded > 0 {
        let earlier = counted(summary.superseded, "earlier line");
        lines.push(format!("Each function counts once, by its last line: {earlier} left out."));
    }
    let allocators = summary.allocated.iter().map(|(name, &count)| (count, name.clone()));
    let failed = summary.failed.iter().map(|group| (group.count, example(group)));
    for (heading, rows) in [
        ("Allocated", by_count(allocators)),
        ("Left to greedy", by_reason(&summary.left_to_greedy)),
        ("Modules left to stock llc", by_reason(&summary.left_to_llc)),
        ("Stopped by an error", by_count(failed)),
        (
            "Costliest, in instructions and memory accesses added to a call",
            table(&summary.costliest),
        ),
    ] {
        if !rows.is_empty() {
            lines.extend([String::new(), format!("{heading}:")].into_iter().chain(rows));
        }
    }
    lines
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn by_reason(groups: &BTreeMap<String, Group>) -> Vec<String> {
    let rows = groups.iter();
    by_count(rows.map(|(reason, group)| (group.count, format!("{reason}: {}", example(group)))))
}

fn by_count(rows: impl Iterator<Item = (usize, String)>) -> Vec<String> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|&(count, _)| Reverse(count));
    rows.into_iter().map(|(count, text)| format!("{count:>8}  {text}")).collect()
}

fn example(Group { count, module, function }: &Group) -> String {
    let first = function.as_ref().map_or(module.clone(), |name| located(name, module));
    if *count == 1 { first } else { format!("{first}, and {} more", count - 1) }
}

fn located(symbol: &str, module: &str) -> String {
    format!("{} in {module}", demangle(symbol))
}

fn table(functions: &[Ranked]) -> Vec<String> {
    let costs = Vec::from_iter(functions.iter().map(|function| format!("{:.1}", function.cost)));
    let Some(widest) = costs.iter().map(String::len).max() else { return Vec::new() };
    let width = (widest + 2).max(8);
    let row = |(Ranked { module, name, spills, reloads, moves, .. }, cost): (&Ranked, &String)| {
        format!("{cost:>width$}  {spills:>6}  {reloads:>7}  {moves:>5}  {}", located(name, module))
    };
    let heading = format!("{:>width$}  Spills  Reloads  Moves  Function", "Cost");
    [heading].into_iter().chain(functions.iter().zip(&costs).map(row)).collect()
}
