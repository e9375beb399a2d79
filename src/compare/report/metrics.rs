//! The figures that people are shown, in one table for the terminal and the page.

use serde::Serialize;

use super::{Build, Comparison, Figures};

/// One number that can be read from a `T`, if it was measured.
#[derive(Serialize)]
#[serde(bound = "")]
pub struct Metric<T = Figures> {
    pub label: &'static str,
    /// For a narrow column; empty if it gets none.
    pub heading: &'static str,
    pub decimals: usize,
    #[serde(skip)]
    pub read: fn(&T) -> Option<f64>,
}

const fn count<T>(
    label: &'static str,
    heading: &'static str,
    read: fn(&T) -> Option<f64>,
) -> Metric<T> {
    Metric { label, heading, decimals: 0, read }
}

/// Metrics that are shown together. Functions are ranked by the first.
#[derive(Serialize)]
pub struct Group {
    pub title: &'static str,
    pub metrics: &'static [Metric],
}

pub const STATIC: Group = Group {
    title: "In the code",
    metrics: &[
        Metric { decimals: 1, ..count("Weighted cost", "cost", |f| Some(f.cost)) },
        count("Spills", "spill", |f| Some(f.overheads.spills as f64)),
        count("Reloads", "reload", |f| Some(f.overheads.reloads as f64)),
        count("Folded accesses", "folded", |f| Some(f.overheads.folded_accesses as f64)),
        count("Moves", "move", |f| Some(f.overheads.moves as f64)),
        count("Recomputations", "const", |f| Some(f.overheads.recomputations as f64)),
        count("Jumps", "", |f| Some(f.overheads.jumps as f64)),
        count("Callee-saved registers", "save", |f| Some(f.overheads.callee_saves as f64)),
        count("Frame bytes", "frame", |f| Some(f.frame_bytes as f64)),
        count("Code bytes", "bytes", |f| Some(f.code_bytes as f64)),
        Metric {
            decimals: 2,
            ..count("Allocation time, ms", "", |f| Some(f.allocation_seconds * 1e3))
        },
    ],
};

pub const EXECUTED: Group = Group {
    title: "Executed",
    metrics: &[
        count("Weighted cost", "cost", |f| Some(f.executed?.cost as f64)),
        count("Instructions", "instr", |f| Some(f.executed?.counts.instructions as f64)),
        count("Reads + writes", "memory", |f| {
            f.executed.map(|executed| (executed.counts.reads + executed.counts.writes) as f64)
        }),
        count("Spills", "spill", |f| Some(f.executed?.overheads.spills as f64)),
        count("Reloads", "reload", |f| Some(f.executed?.overheads.reloads as f64)),
        count("Folded accesses", "folded", |f| Some(f.executed?.overheads.folded_accesses as f64)),
        count("Moves", "move", |f| Some(f.executed?.overheads.moves as f64)),
        count("Recomputations", "", |f| Some(f.executed?.overheads.recomputations as f64)),
        count("Jumps", "", |f| Some(f.executed?.overheads.jumps as f64)),
        count("Callee-saves", "save", |f| Some(f.executed?.overheads.callee_saves as f64)),
    ],
};

const PROCESS: &[Metric<Build>] = &[
    count("Instructions", "", |build| Some(build.run.as_ref()?.process?.instructions as f64)),
    count("Reads", "", |build| Some(build.run.as_ref()?.process?.reads as f64)),
    count("Writes", "", |build| Some(build.run.as_ref()?.process?.writes as f64)),
];

/// One metric across the builds.
#[derive(Serialize)]
pub struct Series {
    pub label: &'static str,
    pub decimals: usize,
    pub values: Vec<Option<f64>>,
}

/// One group across the builds.
#[derive(Serialize)]
pub struct Section {
    pub title: &'static str,
    pub series: Vec<Series>,
}

impl Group {
    pub fn across<'a>(&self, builds: impl Iterator<Item = Option<&'a Figures>> + Clone) -> Section {
        let series = self.metrics.iter().map(|metric| metric.across(builds.clone()));
        Section { title: self.title, series: series.collect() }
    }
}

impl<T> Metric<T> {
    pub fn across<'a>(&self, builds: impl Iterator<Item = Option<&'a T>>) -> Series
    where
        T: 'a,
    {
        let values = builds.map(|build| build.and_then(self.read)).collect();
        Series { label: self.label, decimals: self.decimals, values }
    }
}

impl Comparison {
    /// The groups that were measured.
    pub(super) fn groups(&self) -> &'static [Group] {
        match self.builds[0].total.executed {
            Some(_) => &[STATIC, EXECUTED],
            None => &[STATIC],
        }
    }

    pub(super) fn totals(&self) -> Vec<Section> {
        let totals = || self.builds.iter().map(|build| Some(&build.total));
        let mut sections = Vec::from_iter(self.groups().iter().map(|group| group.across(totals())));
        if self.builds[0].run.as_ref().is_some_and(|run| run.process.is_some()) {
            let series = PROCESS.iter().map(|metric| metric.across(self.builds.iter().map(Some)));
            sections.push(Section { title: "Whole process", series: series.collect() });
        }
        sections
    }
}
