//! The choices in which the allocators that walk differ.

use cranelift_entity::EntityRef;

use super::{LocalProblem, Preferences};
use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::live_intervals::LiveIntervals;
use crate::regalloc::analysis::slot_indexes::SlotIndex;
use crate::regalloc::problem::{Block, Problem, Reg, Temp};

/// A value that is live into a block.
pub struct LiveIn {
    pub temp: Temp,
    /// None if it is in memory.
    pub reg: Option<Reg>,
}

pub trait Policy {
    /// Places every range, or returns false.
    fn solve(&mut self, local: &mut LocalProblem, preferences: &mut Preferences) -> bool;

    /// Whether the walk may first try to place the operands by preference, and move nothing else.
    fn leaves_bystanders(&self) -> bool {
        false
    }

    fn order(&self, problem: &Problem) -> Vec<Block> {
        BlockOrder::of(problem).blocks
    }

    /// Of the values that could give up a register, the one with the highest is spilled. By
    /// default: when it is next named in this block, or else the block's exit.
    fn eviction_priority(&self, intervals: &LiveIntervals, temp: Temp, now: SlotIndex) -> f64 {
        intervals.first_after(temp, now).map_or(-1.0, |pos| intervals[pos].at.index() as f64)
    }

    /// How a block starts, where that is a free choice. `inherited` gives the state at the end of
    /// the likeliest predecessor that has been walked. By default, with `None`, preferences decide.
    fn entry_state(&mut self, _inherited: &dyn Fn() -> Vec<LiveIn>) -> Option<Vec<LiveIn>> {
        None
    }
}

/// Gives each new value the free register that it prefers, and moves live values only if that fails.
pub struct ByPreference;

impl Policy for ByPreference {
    fn solve(&mut self, local: &mut LocalProblem, preferences: &mut Preferences) -> bool {
        local.colour(|local, index, free| local.preferred(index, free, preferences))
            || local.permute(preferences)
    }

    fn leaves_bystanders(&self) -> bool {
        true
    }
}

/// A function is a policy with nothing of its own but a way to solve.
impl<F: FnMut(&mut LocalProblem, &mut Preferences) -> bool> Policy for F {
    fn solve(&mut self, local: &mut LocalProblem, preferences: &mut Preferences) -> bool {
        self(local, preferences)
    }
}
