//! Takes values out of registers. An allocator that finds no register for one uses
//! [`spill_everywhere`], but most of the work is done before it starts, by [`split`].
//!
//! Splitting cuts live ranges where registers run short, and sends the pieces between to memory.
//! Afterwards no point needs more registers than it has, a call counting only those that it keeps.
//! No register is chosen here. There are three steps:
//!
//! 1. [`evict`] walks forwards and, wherever too much is live, gives up the value whose next read
//!    is furthest. That shares out the registers.
//! 2. [`place`] takes each value that was evicted anywhere, and finds the cheapest loads, stores
//!    and memory operands for it within the registers that the others leave. This is what moves
//!    spill code out of loops, and to the cold side of a branch that has a call.
//! 3. [`rewrite`] inserts that code. Each piece in a register becomes a temporary of its own.
//!
//! [`pricing`] does the first two at once. A [`Splitter`] makes and prices many plans for one
//! function, of which only the best need be carried out.

mod estimate;
mod everywhere;
mod evict;
pub(super) mod fold;
mod forecast;
mod place;
#[cfg(feature = "ilp")]
mod placement;
mod plan;
mod pressure;
mod pricing;
mod rewrite;
mod share_constants;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use super::{PassOptions, VCode};
use crate::regalloc::analysis::live_intervals::LiveIntervals;
use crate::regalloc::analysis::liveness::{self, Liveness};
use crate::regalloc::problem::{Location, Temp};
pub use estimate::Estimate;
pub use everywhere::{spill_everywhere, spill_prices};
pub use forecast::spill_costs;
pub use plan::{SpillPlan, Splitter};
pub use pricing::Limits as PricingLimits;
pub use share_constants::share_constants;
#[cfg(feature = "ilp")]
pub use {
    place::Choices,
    placement::{Placement, split_refining},
};

pub fn split(vcode: &mut VCode, options: &PassOptions) {
    let intervals = vcode.intervals();
    let plan = Splitter::new(vcode, &intervals, Vec::new()).by_next_use(options);
    plan.carry_out(vcode, &intervals, options);
}

/// Where thousands of values are live through thousands of blocks, sends the least used to memory
/// for good, so that no later pass has to follow them.
pub fn spill_overlong(vcode: &mut VCode) {
    if !liveness::may_exceed_budget(vcode.problem, vcode.temps.len()) {
        return;
    }
    let spillable = |temp: &Temp| !vcode.temps[*temp].is_unspillable;
    let name = |location: Location<Temp>| location.register().filter(spillable);
    let overlong = Liveness::within_budget(vcode.problem, &vcode.code, name).left_out;
    if !overlong.is_empty() {
        spill_everywhere(vcode, &Vec::from_iter(overlong.into_iter().map(|temp| [temp])));
    }
}

/// Sorts by how often each is read or written.
fn heaviest_first(intervals: &LiveIntervals, temps: &mut [Temp]) {
    temps.sort_by_cached_key(|&temp| {
        let uses = intervals.uses_of(temp).map(|pos| &intervals[pos]);
        let mentions = uses.filter(|data| !data.kind.is_boundary());
        Reverse(mentions.map(|data| intervals.frequency(data.at)).sum::<u64>())
    });
}
