//! What `regatta compare` found, and its renderings for a terminal, a browser and other programs.
//!
//! The JSON is these types as they stand, with the verdicts and the demangled names. Fields may be
//! added; any other change needs a new [`VERSION`]. `docs/compare.md` describes them.

mod accuracy;
mod align;
mod figures;
pub mod html;
pub mod loops;
mod metrics;
mod names;
#[cfg(test)]
mod samples;
pub mod terminal;
mod verdict;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::compare::listing;
use crate::regalloc::occupancy::Occupancy;
use crate::symbol;
use crate::toolchain::callgrind::Counts;
use verdict::{Direction, Verdict};

pub use figures::{Executed, Figures};
pub use names::no_such_function;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware: Option<Firmware>,
}

/// What the compiled inputs take of a microcontroller.
#[derive(Clone, Copy, Serialize)]
pub struct Firmware {
    pub flash_bytes: u64,
    /// At the end of the deepest chain of direct calls.
    pub stack_bytes: u64,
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

pub struct Function {
    pub input: String,
    /// The symbol.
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
        #[derive(Serialize)]
        struct Json<'a> {
            #[serde(flatten)]
            comparison: &'a Comparison,
            verdicts: Vec<Verdict>,
            notes: Vec<String>,
        }
        let json = Json { comparison: self, verdicts: self.verdicts(), notes: self.notes() };
        Ok(serde_json::to_string_pretty(&json)? + "\n")
    }

    /// A sentence for each build that crashed, hung or differed.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        self.builds.iter().enumerate().filter_map(|(index, build)| {
            let name = if self.is_control(index) { "the control" } else { build.name };
            Some(format!("{name}'s build failed: {}", build.failure()?))
        })
    }

    fn is_control(&self, build: usize) -> bool {
        build > 0 && self.builds[build].name == self.builds[0].name
    }

    /// A build's name as people are shown it.
    fn label(&self, build: usize) -> String {
        let role = if self.is_control(build) { " (control)" } else { "" };
        format!("{}{role}", self.builds[build].name)
    }

    /// Whether a build's `change` in a figure is for the better or the worse.
    fn direction(&self, build: usize, is_goal: bool, change: f64) -> Option<Direction> {
        Direction::of(change).filter(|_| is_goal && !self.is_control(build))
    }

    /// The figures behind the verdict, in a line for each build that was timed.
    fn wall_times(&self) -> impl Iterator<Item = String> {
        self.builds.iter().enumerate().filter_map(|(index, build)| {
            let WallTime { pairs, layouts, seconds, ratio, interval: [low, high], .. } =
                build.wall_time()?;
            let orders = if *layouts > 1 { format!(" in {layouts} link orders") } else { String::new() };
            Some(format!(
                "{}: {seconds:.3} s, ratio {ratio:.3} (95%: {low:.3} to {high:.3}), {pairs} pairs{orders}",
                self.label(index)
            ))
        })
    }
}

impl Build {
    fn failure(&self) -> Option<&str> {
        self.run.as_ref()?.failure.as_deref()
    }

    fn packets(&self) -> Option<f64> {
        Some(self.run.as_ref()?.process?.packets as f64).filter(|&count| count > 0.0)
    }

    fn wall_time(&self) -> Option<&WallTime> {
        self.run.as_ref()?.wall_time.as_ref()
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

impl Serialize for Function {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { input, name, builds } = self;
        let mut fields = serializer.serialize_struct("Function", 4)?;
        fields.serialize_field("input", input)?;
        fields.serialize_field("name", name)?;
        fields.serialize_field("demangled", &symbol::demangle(name))?;
        fields.serialize_field("builds", builds)?;
        fields.end()
    }
}
