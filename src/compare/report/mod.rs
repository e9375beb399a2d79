//! What `regatta compare` found, and its renderings for a terminal, a browser and other programs.
//!
//! The JSON is these types as they stand. Fields may be added; any other change needs a new
//! [`VERSION`]. `docs/compare.md` describes them.

mod accuracy;
mod align;
mod figures;
pub mod html;
pub mod loops;
mod metrics;
pub mod terminal;

use serde::Serialize;

use crate::compare::listing;
use crate::regalloc::occupancy::Occupancy;
use crate::toolchain::callgrind::Counts;

pub use figures::{Executed, Figures};

const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Comparison {
    version: u32,
    pub setting: Setting,
    /// What the builds' runs were held to, if they were run.
    pub held_to: Option<HeldTo>,
    /// The first is the baseline.
    pub builds: Vec<Build>,
    /// In the order of the inputs.
    pub functions: Vec<Function>,
}

/// What it takes to make the comparison again.
#[derive(Default, Serialize)]
pub struct Setting {
    /// As for a shell.
    pub command: String,
    pub regatta: String,
    pub clang: String,
    /// The compiler's flags. For a project, those that all its compiles share.
    pub flags: Vec<String>,
    pub processor: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HeldTo {
    /// The baseline's output and exit status.
    Output,
    /// Only that, since the baseline does not repeat its own output.
    ExitStatus,
}

#[derive(Serialize)]
pub struct Build {
    /// A later build with the baseline's name is the control.
    pub name: &'static str,
    /// Processor time. For a project that of its whole build, and for files that of llc and Regatta.
    pub compile_seconds: f64,
    pub total: Figures,
    pub run: Option<Run>,
}

#[derive(Default, Serialize)]
pub struct Run {
    /// How it crashed, hung or differed from the baseline.
    pub failure: Option<String>,
    /// What the whole process executed, libraries included.
    pub process: Option<Counts>,
    pub wall_time: Option<WallTime>,
}

/// A build's time against the baseline's. Each figure is a geometric mean.
#[derive(Serialize)]
pub struct WallTime {
    pub method: Method,
    /// Why the two could not share a core, if they could not.
    pub why_alternating: Option<String>,
    pub pairs: usize,
    /// How many link orders each build was run in.
    pub layouts: usize,
    pub baseline_seconds: f64,
    pub seconds: f64,
    pub ratio: f64,
    /// For the ratio, with 95% confidence.
    pub interval: [f64; 2],
    pub is_noise: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Both builds at once on one core, by processor time.
    Duet,
    /// One after the other, by the clock.
    Alternating,
}

#[derive(Serialize)]
pub struct Function {
    pub input: String,
    pub name: String,
    /// One for each of [`Comparison::builds`]. A build may lack a function that a late pass made.
    pub builds: Vec<Option<Version>>,
}

/// One function in one build.
#[derive(Serialize)]
pub struct Version {
    #[serde(flatten)]
    pub figures: Figures,
    /// Why greedy allocated it in place of the allocator that was asked for.
    pub fallback: Option<String>,
    #[serde(skip)]
    pub code: listing::Function,
    /// How often each instruction of `code` ran.
    #[serde(skip)]
    pub executions: Option<Vec<u64>>,
    #[serde(skip)]
    pub occupancy: Option<Box<Occupancy>>,
}

impl Comparison {
    pub fn new(builds: Vec<Build>, functions: Vec<Function>) -> Self {
        Self { version: VERSION, setting: Setting::default(), held_to: None, builds, functions }
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// A sentence for each build that crashed, hung or differed.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        self.builds.iter().filter_map(|build| {
            Some(format!(
                "{}'s build failed: {}",
                build.name,
                build.run.as_ref()?.failure.as_ref()?
            ))
        })
    }

    /// A sentence for each build that was timed.
    fn wall_times(&self) -> impl Iterator<Item = String> {
        self.builds.iter().filter_map(|build| {
            let time = build.run.as_ref()?.wall_time.as_ref()?;
            let WallTime { pairs, seconds, ratio, interval: [low, high], .. } = time;
            let verdict = match time.is_noise {
                true => "the difference is noise",
                false if *ratio < 1.0 => "faster",
                false => "slower",
            };
            Some(format!(
                "{}: {seconds:.3} s, ratio {ratio:.3} (95%: {low:.3} to {high:.3}, {pairs} pairs): \
                 {verdict}",
                build.name
            ))
        })
    }
}

impl Function {
    fn figures(&self, build: usize) -> Option<&Figures> {
        self.builds[build].as_ref().map(|version| &version.figures)
    }

    fn each_build(&self) -> impl Iterator<Item = Option<&Figures>> + Clone {
        (0..self.builds.len()).map(|build| self.figures(build))
    }
}
