//! What an effort buys for one function.
//!
//! Most steps take time in proportion to the uses in the live intervals. Each is allowed so many for
//! each instruction, so a function with a great many values live at once gets a simpler plan.

use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::recolour;
use crate::regalloc::passes::spill::PricingLimits;
use crate::regalloc::problem::Problem;

/// The least effort at which the function is revised first.
pub const REVISING_EFFORT: u32 = 2;
/// The least effort at which every entrant runs, greedy included.
pub const THOROUGH_EFFORT: u32 = 4;

/// Below that, a step must stand to save more than one part in this many of the running time.
const NEGLIGIBLE: Cost = 500;
/// For each instruction and level of effort: the uses that the trials for the frame may place in
/// all, the uses that pricing may place in each round, and the segments that recolouring may visit.
const FRAME_USES: usize = 24;
const PRICED_USES: usize = 10;
const RECOLOURED_SEGMENTS: usize = 16;
/// For each level: the instructions of the largest function for which `irc` runs. It seldom wins
/// in a larger one.
const GRAPH_INSTS: usize = 300;
/// Added to the instructions, since whatever is done for a small function is cheap.
const ALLOWANCE: usize = 200;

#[derive(Clone, Copy)]
pub struct Schedule {
    /// No step is taken that could save only this much.
    pub negligible: Cost,
    /// How many plans that save less may be made, and how many in a row may fail to pay.
    pub frame_trials: usize,
    pub patience: u32,
    pub pricing: Option<PricingLimits>,
    pub recolouring: Option<recolour::Limits>,
    pub runs_irc: bool,
    /// How many plans besides the best are given registers.
    pub runners_up: usize,
    pub is_thorough: bool,
}

impl Schedule {
    pub fn of(problem: &Problem, uses: usize, effort: u32) -> Self {
        let is_thorough = effort >= THOROUGH_EFFORT;
        let executed =
            problem.blocks.values().map(|block| block.frequency * block.insts.len() as Cost);
        let negligible = if is_thorough { 0 } else { executed.sum::<Cost>() / NEGLIGIBLE };
        // From there on, each level doubles the allowance.
        let levels = (effort as usize) << (effort + 1).saturating_sub(THOROUGH_EFFORT);
        let allowed = |each: usize| each * levels * (problem.insts.len() + ALLOWANCE);
        let recolouring =
            recolour::Limits { sweeps: effort + 1, work: allowed(RECOLOURED_SEGMENTS) };
        let pricing = PricingLimits { rounds: 4 * effort.max(2) - 2, uses: allowed(PRICED_USES) };
        Self {
            negligible,
            frame_trials: allowed(FRAME_USES) / uses.max(1),
            patience: effort.div_ceil(3),
            pricing: (effort >= 3).then_some(pricing),
            recolouring: (effort >= 2).then_some(recolouring),
            runs_irc: effort >= 2 && problem.insts.len() <= GRAPH_INSTS * levels,
            runners_up: (effort + 1).saturating_sub(THOROUGH_EFFORT) as usize,
            is_thorough,
        }
    }
}
