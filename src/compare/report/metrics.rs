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
    /// Whether less of it is better. The others are traded for each other, or are noisy.
    pub is_goal: bool,
    #[serde(skip)]
    pub read: fn(&T) -> Option<f64>,
}

const fn count<T>(
    label: &'static str,
    heading: &'static str,
    read: fn(&T) -> Option<f64>,
) -> Metric<T> {
    Metric { label, heading, decimals: 0, is_goal: false, read }
}

const fn goal<T>(
    label: &'static str,
    heading: &'static str,
    read: fn(&T) -> Option<f64>,
) -> Metric<T> {
    Metric { is_goal: true, ..count(label, heading, read) }
}

/// Metrics that are shown together. Functions are ranked by the first.
#[derive(Serialize)]
pub struct Group {
    pub title: &'static str,
    /// Whether it comes from a run, so that the functions' differences add up to the program's.
    pub is_measured: bool,
    pub metrics: &'static [Metric],
}

const STATIC: Group = Group {
    title: "In the code",
    is_measured: false,
    metrics: &[
        Metric { decimals: 1, ..goal("Weighted cost", "cost", |f| Some(f.cost)) },
        count("Spills", "spill", |f| Some(f.overheads.spills as f64)),
        count("Reloads", "reload", |f| Some(f.overheads.reloads as f64)),
        count("Folded accesses", "folded", |f| Some(f.overheads.folded_accesses as f64)),
        count("Moves", "move", |f| Some(f.overheads.moves as f64)),
        count("Recomputations", "const", |f| Some(f.overheads.recomputations as f64)),
        count("Jumps", "", |f| Some(f.overheads.jumps as f64)),
        count("Callee-saved registers", "save", |f| Some(f.overheads.callee_saves as f64)),
        count("Frame bytes", "frame", |f| Some(f.frame_bytes as f64)),
        goal("Code bytes", "bytes", |f| Some(f.code_bytes as f64)),
        Metric {
            decimals: 2,
            ..count("Allocation time, ms", "", |f| {
                Some(f.allocation_seconds * 1e3).filter(|&time| time > 0.0)
            })
        },
    ],
};

const EXECUTED_IN_PACKETS: Group = Group {
    title: "Executed",
    is_measured: true,
    metrics: &[
        goal("Packets", "packets", |f| Some(f.executed?.counts.packets as f64)),
        goal("Instructions", "instr", |f| Some(f.executed?.counts.instructions as f64)),
        goal("Reads + writes", "memory", |f| {
            f.executed.map(|executed| (executed.counts.reads + executed.counts.writes) as f64)
        }),
        goal("Weighted cost", "", |f| Some(f.executed?.cost as f64)),
        count("Spills", "spill", |f| Some(f.executed?.overheads.spills as f64)),
        count("Reloads", "reload", |f| Some(f.executed?.overheads.reloads as f64)),
        count("Folded accesses", "folded", |f| Some(f.executed?.overheads.folded_accesses as f64)),
        count("Moves", "move", |f| Some(f.executed?.overheads.moves as f64)),
        count("Recomputations", "", |f| Some(f.executed?.overheads.recomputations as f64)),
        count("Jumps", "", |f| Some(f.executed?.overheads.jumps as f64)),
        count("Callee-saves", "", |f| Some(f.executed?.overheads.callee_saves as f64)),
    ],
};

const EXECUTED: Group =
    Group { metrics: EXECUTED_IN_PACKETS.metrics.split_at(1).1, ..EXECUTED_IN_PACKETS };

const PROCESS: &[Metric<Build>] = &[
    goal("Packets", "", Build::packets),
    goal("Instructions", "", |build| Some(build.run.as_ref()?.process?.instructions as f64)),
    goal("Reads", "", |build| Some(build.run.as_ref()?.process?.reads as f64)),
    goal("Writes", "", |build| Some(build.run.as_ref()?.process?.writes as f64)),
];

const FIRMWARE: &[Metric<Build>] = &[
    goal("Flash bytes", "", |build| Some(build.firmware?.flash_bytes as f64)),
    goal("Stack bytes", "", |build| Some(build.firmware?.stack_bytes as f64)),
];

const COMPILE_TIME: Metric<Build> = Metric {
    decimals: 2,
    ..count("Compile time, s", "", |build| Some(build.compile_seconds).filter(|&time| time > 0.0))
};

/// One metric across the builds.
#[derive(Serialize)]
pub struct Series {
    pub label: &'static str,
    pub decimals: usize,
    pub is_goal: bool,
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
        Series { label: self.label, decimals: self.decimals, is_goal: self.is_goal, values }
    }
}

impl Comparison {
    /// The groups that have figures, the best evidence first.
    pub(super) fn groups(&self) -> &'static [Group] {
        match self.builds[0].total.executed {
            _ if self.functions.is_empty() => &[],
            Some(executed) if executed.counts.packets > 0 => &[EXECUTED_IN_PACKETS, STATIC],
            Some(_) => &[EXECUTED, STATIC],
            None => &[STATIC],
        }
    }

    /// The totals of what was measured, or else of what was read from the code.
    pub(super) fn totals(&self, is_measured: bool) -> Vec<Section> {
        let groups = self.groups().iter().filter(|group| group.is_measured == is_measured);
        let totals = || self.builds.iter().map(|build| Some(&build.total));
        let mut sections = Vec::from_iter(groups.map(|group| group.across(totals())));
        if is_measured {
            for (title, metrics) in
                [("Firmware", FIRMWARE), ("Whole process", PROCESS), ("Build", &[COMPILE_TIME])]
            {
                let series =
                    metrics.iter().map(|metric| metric.across(self.builds.iter().map(Some)));
                let series = Vec::from_iter(series.filter(|series| series.values[0].is_some()));
                sections.extend((!series.is_empty()).then_some(Section { title, series }));
            }
        }
        sections
    }
}
