//! Sums up a file of statistics, for `regatta stats`.
//!
//! A build appends [`lines`], and the commands that see a whole program write one [`document`].

mod document;
mod lines;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::report::NOT_SELECTED;

#[derive(Default)]
pub struct Summary {
    pub modules: usize,
    /// How many functions each allocator had.
    pub allocated: BTreeMap<String, usize>,
    /// Functions, by the reason.
    pub left_to_greedy: BTreeMap<String, Group>,
    /// Whole modules, by the reason.
    pub left_to_llc: BTreeMap<String, Group>,
    /// The functions at which an error of Regatta's stopped the compiler.
    pub failed: Option<Group>,
    /// The costliest first, and none that costs nothing. Equals are in the file's order.
    pub costliest: Vec<Ranked>,
    /// How many lines a later one for the same function has replaced.
    pub superseded: usize,
    /// The number of the last line, if that is cut short and so left out.
    pub unfinished_line: Option<usize>,
}

/// The functions or modules that had the same fate.
pub struct Group {
    pub count: usize,
    /// The module of the first.
    pub module: String,
    /// The first function, in a group of functions.
    pub function: Option<String>,
}

pub struct Ranked {
    pub module: String,
    pub name: String,
    pub cost: f64,
    pub spills: u64,
    pub reloads: u64,
    pub moves: u64,
}

/// What is needed of a function, in either form of file.
///
/// A flattened `Option<Stats>` would take a malformed count for a function that has none.
#[derive(Deserialize)]
#[serde(expecting = "the statistics of a function")]
struct Record {
    /// Only in lines, like `allocator`.
    module: Option<String>,
    name: String,
    allocator: Option<String>,
    fallback: Option<String>,
    cost: Option<f64>,
    spills: Option<u64>,
    reloads: Option<u64>,
    moves: Option<u64>,
}

impl Record {
    /// The first count that it lacks, unless it has none at all.
    fn missing_count(&self) -> Option<&'static str> {
        let counts = [
            ("cost", self.cost.is_some()),
            ("spills", self.spills.is_some()),
            ("reloads", self.reloads.is_some()),
            ("moves", self.moves.is_some()),
        ];
        let missing = counts.iter().find(|(_, is_present)| !is_present)?;
        counts.iter().any(|&(_, is_present)| is_present).then_some(missing.0)
    }
}

impl Summary {
    /// Keeps the `top` costliest functions.
    pub fn of_file(path: &Path, top: usize) -> Result<Self> {
        let name = &path.display().to_string();
        let file = File::open(path).with_context(|| unreadable(name))?;
        match file.metadata().with_context(|| unreadable(name))?.is_file() {
            true => Self::read(name, file, top),
            false => Self::of_stream(name, file, top),
        }
    }

    /// The same for what can be read only once.
    pub fn of_stream(name: &str, mut stream: impl Read, top: usize) -> Result<Self> {
        let mut copy = tempfile::tempfile().context("cannot create a temporary file")?;
        io::copy(&mut stream, &mut copy).with_context(|| unreadable(name))?;
        Self::read(name, copy, top)
    }

    fn read(name: &str, file: File, top: usize) -> Result<Self> {
        let mut input = Input { name, reader: BufReader::new(file) };
        let mut tally = Tally { summary: Self::default(), modules: FxHashSet::default(), top };
        match lines::is_first_of_document(&mut input)? {
            true => document::read(&mut input, &mut tally)?,
            false => lines::read(&mut input, &mut tally)?,
        }
        tally.trim();
        Ok(Self { modules: tally.modules.len(), ..tally.summary })
    }

    /// Whether there are functions, and `--only` or annotations kept them all from Regatta.
    pub fn selects_nothing(&self) -> bool {
        self.allocated.is_empty()
            && self.failed.is_none()
            && self.left_to_greedy.keys().eq([NOT_SELECTED])
    }
}

struct Input<'a> {
    name: &'a str,
    reader: BufReader<File>,
}

impl Input<'_> {
    fn rewind(&mut self) -> Result<()> {
        self.reader.rewind().with_context(|| unreadable(self.name))
    }
}

fn unreadable(name: &str) -> String {
    format!("cannot read {name}")
}

/// A summary in the making.
struct Tally {
    summary: Summary,
    modules: FxHashSet<String>,
    top: usize,
}

impl Tally {
    fn add_module(&mut self, module: &str, fallback: Option<String>) {
        if !self.modules.contains(module) {
            self.modules.insert(module.to_owned());
        }
        if let Some(reason) = fallback {
            let group = || Group { count: 0, module: module.to_owned(), function: None };
            self.summary.left_to_llc.entry(reason).or_insert_with(group).count += 1;
        }
    }

    fn add_function(&mut self, module: &str, allocator: &str, record: Record) {
        let Record { name, fallback, cost, spills, reloads, moves, .. } = record;
        let group = || Group { count: 0, module: module.to_owned(), function: Some(name.clone()) };
        let summary = &mut self.summary;
        match (fallback, cost, spills, reloads, moves) {
            (Some(reason), ..) => {
                summary.left_to_greedy.entry(reason).or_insert_with(group).count += 1;
            }
            (None, Some(cost), Some(spills), Some(reloads), Some(moves)) => {
                *summary.allocated.entry(allocator.to_owned()).or_default() += 1;
                self.rank(Ranked { module: module.to_owned(), name, cost, spills, reloads, moves });
            }
            (None, ..) => summary.failed.get_or_insert_with(group).count += 1,
        }
    }

    fn rank(&mut self, function: Ranked) {
        self.summary.costliest.extend((function.cost > 0.0).then_some(function));
        // Trimming only now and then keeps the work for each function constant.
        if self.summary.costliest.len() / 2 > self.top {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.summary.costliest.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        self.summary.costliest.truncate(self.top);
    }
}
