//! The options of `best`, which every command and the plugin share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};

use crate::allocators::{Brief, DEFAULT_EFFORT, Incumbent, MAX_EFFORT};
use crate::problem::Goal;

#[derive(Args, Clone, Copy, Debug, Default)]
pub struct Tuning {
    /// How hard `best` searches, from 0 to 9 [default: 3]
    #[arg(long, value_name = "LEVEL", value_parser = value_parser!(u32).range(..=i64::from(MAX_EFFORT)))]
    effort: Option<u32>,
    /// What `best` makes small [default: size under -Os and -Oz, and otherwise speed]
    #[arg(long, value_parser = PossibleValuesParser::new(["speed", "size"]).map(goal_named))]
    pub goal: Option<Goal>,
    /// Leave greedy's own result out of `best`'s choice
    #[arg(long)]
    pub no_incumbent: bool,
}

impl Tuning {
    pub fn brief(self, incumbent: Option<&Incumbent>) -> Brief<'_> {
        Brief { effort: self.effort.unwrap_or(DEFAULT_EFFORT), incumbent }
    }

    /// The goal for a function that is, or is not, marked to be optimised for size.
    pub fn goal_for(self, is_marked_for_size: bool) -> Goal {
        self.goal.unwrap_or(if is_marked_for_size { Goal::Size } else { Goal::Speed })
    }

    /// These options, with `weaker` to fill the gaps.
    pub fn over(self, weaker: Self) -> Self {
        Self {
            effort: self.effort.or(weaker.effort),
            goal: self.goal.or(weaker.goal),
            no_incumbent: self.no_incumbent || weaker.no_incumbent,
        }
    }

    /// As the plugin spells them.
    pub fn for_llvm(self) -> impl Iterator<Item = String> {
        let goal = self.goal.map(|goal| if goal == Goal::Size { "size" } else { "speed" });
        (self.effort.map(|effort| format!("-regatta-effort={effort}")).into_iter())
            .chain(goal.map(|goal| format!("-regatta-goal={goal}")))
            .chain(self.no_incumbent.then(|| "-regatta-no-incumbent".to_owned()))
    }
}

fn goal_named(name: String) -> Goal {
    if name == "size" { Goal::Size } else { Goal::Speed }
}
