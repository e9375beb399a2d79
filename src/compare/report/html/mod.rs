//! The comparison as one page that needs no other file and no network.
//!
//! The markup is fixed. All that comes from the program is embedded as JSON, which the page's
//! scripts show only as text. Each function's code is a separate element that is parsed when the
//! function is chosen, so that a page of thousands opens quickly.

use rayon::prelude::*;
use serde::Serialize;

use super::align::{self, Hunk, Line, LineKind};
use super::metrics::{Group, Section};
use super::verdict::Verdict;
use super::{Comparison, Function, Setting, Version, WallTime};
use crate::diagnostic::printable;
use crate::regalloc::occupancy::Occupancy;
use crate::symbol;

const MARKUP: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 7] = [
    include_str!("common.js"),
    include_str!("verdicts.js"),
    include_str!("summary.js"),
    include_str!("functions.js"),
    include_str!("assembly.js"),
    include_str!("ranges.js"),
    include_str!("main.js"),
];

/// What the page needs at once.
#[derive(Serialize)]
struct Overview<'a> {
    builds: Vec<String>,
    inputs: Vec<String>,
    verdicts: Vec<Verdict>,
    /// One for each verdict.
    times: Vec<Option<&'a WallTime>>,
    notes: Vec<String>,
    wall_times: Vec<String>,
    /// Labels and their texts.
    setting: Vec<(&'static str, String)>,
    totals: Vec<Section>,
    groups: &'a [Group],
    functions: Vec<Entry>,
    /// The function to open with, if the user named one.
    chosen: Option<usize>,
}

#[derive(Serialize)]
struct Entry {
    /// Demangled.
    name: String,
    short_name: String,
    /// If it differs from the name.
    symbol: Option<String>,
    input: String,
    /// By group, metric and build.
    values: Vec<Vec<Vec<Option<f64>>>>,
}

/// One build of one function.
#[derive(Serialize)]
struct Listing<'a> {
    /// One line for each label and instruction.
    text: String,
    /// For each line: how often a block runs, or the name of an instruction's role.
    notes: Vec<Note>,
    is_measured: bool,
    /// Against the baseline.
    alignment: Vec<Hunk>,
    fallback: Option<&'a str>,
    occupancy: Option<&'a Occupancy>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Note {
    Runs(f32),
    Role(&'static str),
}

/// The page opens at the function called `chosen`, or else at the largest difference.
pub fn page(comparison: &Comparison, chosen: Option<&str>) -> serde_json::Result<String> {
    let overview = data("overview", &Overview::of(comparison, chosen))?;
    let code = |(index, function)| data(&format!("function-{index}"), &listings(function));
    let code: serde_json::Result<String> =
        comparison.functions.par_iter().enumerate().map(code).collect();
    let (code, scripts) = (code?, SCRIPTS.join("\n"));
    Ok(format!(
        "{MARKUP}<style>\n{STYLE}</style>\n{overview}{code}\
         <script>\n\"use strict\";\n{scripts}</script>\n"
    ))
}

/// Inside a script element only `<` can start markup, and JSON has an escape for it.
fn data(id: &str, value: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string(value)?.replace('<', "\\u003c");
    Ok(format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n"))
}

impl<'a> Overview<'a> {
    fn of(comparison: &'a Comparison, chosen: Option<&str>) -> Self {
        let groups = comparison.groups();
        let entry = |function: &Function| {
            let values = |g: &Group| {
                g.metrics.iter().map(|m| m.across(function.each_build()).values).collect()
            };
            let values = groups.iter().map(values).collect();
            let name = symbol::demangle(&function.name);
            let symbol = (name != function.name).then(|| printable(&function.name));
            Entry {
                name: printable(&name),
                short_name: printable(&function.short_name()),
                symbol,
                input: printable(&function.input),
                values,
            }
        };
        let functions: Vec<Entry> = comparison.functions.iter().map(entry).collect();
        let mut inputs: Vec<String> = functions.iter().map(|entry| entry.input.clone()).collect();
        inputs.dedup();
        let mut verdicts = comparison.verdicts();
        verdicts.iter_mut().for_each(|verdict| verdict.sentence = printable(&verdict.sentence));
        Self {
            builds: (0..comparison.builds.len()).map(|build| comparison.label(build)).collect(),
            inputs,
            verdicts,
            times: comparison.builds[1..].iter().map(|build| build.wall_time()).collect(),
            notes: comparison.notes().iter().map(|note| printable(note)).collect(),
            wall_times: comparison.wall_times().collect(),
            setting: setting(&comparison.setting),
            totals: [true, false].into_iter().flat_map(|each| comparison.totals(each)).collect(),
            groups,
            functions,
            chosen: chosen
                .and_then(|name| comparison.functions.iter().position(|f| f.is_called(name))),
        }
    }
}

fn setting(setting: &Setting) -> Vec<(&'static str, String)> {
    let Setting { command, regatta, clang, flags, processor } = setting;
    let rows = [
        ("Command", command),
        ("Regatta", regatta),
        ("Clang", clang),
        ("Flags", &flags.join(" ")),
        ("Processor", processor),
    ];
    let known = rows.into_iter().filter(|(_, text)| !text.is_empty());
    known.map(|(label, text)| (label, printable(text))).collect()
}

fn listings(function: &Function) -> Vec<Listing<'_>> {
    let baseline = align::lines(function.builds[0].as_ref());
    function.builds.iter().map(|version| Listing::of(version.as_ref(), &baseline)).collect()
}

impl<'a> Listing<'a> {
    fn of(version: Option<&'a Version>, baseline: &[Line]) -> Self {
        let lines = align::lines(version);
        let note = |line: &Line| match line.kind {
            LineKind::Label(runs) => Note::Runs(runs as f32),
            LineKind::Instruction(role) => Note::Role(role.name()),
        };
        Self {
            text: lines.iter().map(|line| printable(line.text) + "\n").collect(),
            notes: lines.iter().map(note).collect(),
            is_measured: version.is_some_and(|version| version.executions.is_some()),
            alignment: align::align(baseline, &lines),
            fallback: version.and_then(|version| version.fallback.as_deref()),
            occupancy: version.and_then(|version| version.occupancy.as_deref()),
        }
    }
}
