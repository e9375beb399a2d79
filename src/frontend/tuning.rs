//! The options that steer an allocator, which every command and the plugin share.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};

use crate::regalloc::allocators::{
    Allocator, DEFAULT_EFFORT, Incumbent, MAX_EFFORT, Parameters, SolverLimits,
};
use crate::regalloc::loops::unroll;
use crate::regalloc::passes::Passes;
use crate::regalloc::problem::Goal;

#[derive(Args, Clone, Debug, Default)]
pub struct Tuning {
    /// How hard `best`, `exact` and `ilp` search, from 0 to 9 [default: 3]
    #[arg(long, value_name = "LEVEL", value_parser = value_parser!(u32).range(..=i64::from(MAX_EFFORT)))]
    effort: Option<u32>,
    /// What `best` and `exact` make small [default: size under -Os and -Oz, and otherwise speed]
    #[arg(long, value_parser = PossibleValuesParser::new(["speed", "size"]).map(goal_named))]
    pub goal: Option<Goal>,
    /// Leave greedy's own result out of `best`'s choice
    #[arg(long)]
    pub no_incumbent: bool,
    /// Let `exact` and `ilp` take this long for each function; the result then varies from run to run
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Let `exact` and `ilp` stop once they are this near to their lower bound [default: 0]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    gap: Option<f64>,
    /// Keep the results of `exact` and `ilp` in this directory, and use them again
    #[arg(long, value_name = "DIR")]
    pub(super) cache: Option<PathBuf>,
    /// Write `exact`'s model of each function to this directory, as MiniZinc
    #[arg(long, value_name = "DIR")]
    pub(super) emit_model: Option<PathBuf>,
    /// Show the progress of `exact` and `ilp` even if standard error is not a terminal
    #[arg(long)]
    progress: bool,
    /// Leave these shared passes out, to see an algorithm bare
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    without: Vec<Pass>,
    /// Unroll loops of one block at most this often, where that removes moves
    #[arg(long, value_name = "TIMES", value_parser = value_parser!(u32).range(1..=i64::from(unroll::MAX_TIMES)))]
    pub unroll_loops: Option<u32>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Pass {
    Cleaning,
    Folding,
    #[value(aliases = ["remat", "rematerialization"])]
    Rematerialisation,
    Splitting,
    All,
}

impl Pass {
    fn flags(&self) -> Passes {
        match self {
            Self::Cleaning => Passes::CLEANING,
            Self::Folding => Passes::FOLDING,
            Self::Rematerialisation => Passes::REMATERIALISATION,
            Self::Splitting => Passes::SPLITTING,
            Self::All => Passes::all(),
        }
    }
}

impl Tuning {
    pub fn parameters<'a>(&'a self, incumbent: Option<&'a Incumbent>) -> Parameters<'a> {
        let limits = SolverLimits {
            time_limit: self.time_limit,
            ignores_effort: self.time_limit.is_some() && self.effort.is_none(),
            gap: self.gap.unwrap_or(0.0) / 100.0,
            wants_model: self.emit_model.is_some(),
            on_progress: None,
        };
        let without = self.without.iter().map(Pass::flags).collect();
        Parameters { effort: self.effort.unwrap_or(DEFAULT_EFFORT), incumbent, limits, without }
    }

    /// Fails on an option that `allocator` cannot honour.
    pub fn suits(&self, allocator: &Allocator) -> Result<()> {
        let name = allocator.name;
        ensure!(
            self.without.is_empty() || allocator.is_single_algorithm(),
            "`--without` is for one algorithm such as `--allocator irc`, and `{name}` combines several"
        );
        ensure!(
            self.unroll_loops.is_none() || !allocator.runs_a_solver(),
            "`--unroll-loops` cannot be used with `{name}`"
        );
        Ok(())
    }

    pub fn shows_progress(&self) -> bool {
        self.progress || io::stderr().is_terminal()
    }

    /// The goal for a function that is, or is not, marked to be optimised for size.
    pub fn goal_for(&self, is_marked_for_size: bool) -> Goal {
        self.goal.unwrap_or(if is_marked_for_size { Goal::Size } else { Goal::Speed })
    }

    /// These options, with `weaker` to fill the gaps.
    pub fn over(self, weaker: Self) -> Self {
        Self {
            effort: self.effort.or(weaker.effort),
            goal: self.goal.or(weaker.goal),
            no_incumbent: self.no_incumbent || weaker.no_incumbent,
            time_limit: self.time_limit.or(weaker.time_limit),
            gap: self.gap.or(weaker.gap),
            cache: self.cache.or(weaker.cache),
            emit_model: self.emit_model.or(weaker.emit_model),
            progress: self.progress || weaker.progress,
            unroll_loops: self.unroll_loops.or(weaker.unroll_loops),
            without: if self.without.is_empty() { weaker.without } else { self.without },
        }
    }

    /// As the plugin spells them.
    pub fn for_llvm(&self) -> impl Iterator<Item = OsString> {
        let goal = self.goal.map(|goal| if goal == Goal::Size { "size" } else { "speed" });
        let option = |name: &str, value: &OsStr| {
            OsString::from_iter([format!("-regatta-{name}=").as_ref(), value])
        };
        let number =
            |name, value: Option<f64>| value.map(|value| option(name, value.to_string().as_ref()));
        let options = [
            number("effort", self.effort.map(f64::from)),
            goal.map(|goal| option("goal", goal.as_ref())),
            self.no_incumbent.then(|| "-regatta-no-incumbent".into()),
            number("time-limit", self.time_limit.map(|time| time.as_secs_f64())),
            number("gap", self.gap),
            number("unroll-loops", self.unroll_loops.map(f64::from)),
            self.cache.as_ref().map(|path| option("cache", path.as_ref())),
            self.emit_model.as_ref().map(|path| option("emit-model", path.as_ref())),
            self.progress.then(|| "-regatta-progress".into()),
        ];
        let passes = self.without.iter().filter_map(Pass::to_possible_value);
        options
            .into_iter()
            .flatten()
            .chain(passes.map(move |pass| option("without", pass.get_name().as_ref())))
    }
}

fn goal_named(name: String) -> Goal {
    if name == "size" { Goal::Size } else { Goal::Speed }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or_else(|| format!("`{text}` is not a number of seconds"))
}

fn percent(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|share| (0.0..=100.0).contains(share));
    share.ok_or_else(|| format!("`{text}` is not a percentage from 0 to 100"))
}
