//! Takes values out of registers. An allocator that finds no register for one uses
//! [`spill_everywhere`], but most of the work is done before it starts, by [`split`].
//!
//! Splitting cuts live ranges where registers run short, and sends the pieces between to memory.
//! Afterwards no point needs more registers than it has, a call counting only those that it keeps.
//! No register is chosen here. There are three steps:
//!
//! 1. [`evict`] walks forwards and, wherever too much is live, gives up the value whose next read
//!    is furthest. That shares out the registers. [`PassOptions`] may ask for [`pricing`] instead.
//! 2. [`place`] takes each value that was evicted anywhere, and finds the cheapest loads, stores
//!    and memory operands for it within the registers that the others leave. This is what moves
//!    spill code out of loops, and to the cold side of a branch that has a call.
//! 3. [`rewrite`] inserts that code. Each piece in a register becomes a temporary of its own.

mod everywhere;
mod evict;
pub(super) mod fold;
mod place;
#[cfg(feature = "ilp")]
mod placement;
mod pressure;
mod pricing;
mod rewrite;
mod share_constants;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use super::{PassOptions, VCode};
use crate::regalloc::analysis::live_intervals::LiveIntervals;
use crate::regalloc::problem::Temp;
pub use everywhere::{spill_everywhere, spill_prices};
use place::Placer;
use pressure::Pressure;
#[cfg(feature = "ilp")]
pub use {
    place::Choices,
    placement::{Placement, split_refining},
};

pub fn split(vcode: &mut VCode, options: &PassOptions) {
    let shared = share_constants::share(vcode, &options.shared_constants);
    let intervals = vcode.intervals();
    let mut pressure = Pressure::unspilled(vcode, &intervals);
    let contended = pressure.contended();
    if contended.is_empty() && shared.is_empty() {
        return;
    }
    let mut evicted = match options.pricing_rounds {
        0 => evict::evict(vcode, &intervals, &mut pressure, &contended),
        _ => contended,
    };
    let resident: Vec<Temp> = shared.into_iter().filter(|temp| !evicted.contains(temp)).collect();
    evicted.extend(resident);
    heaviest_first(&intervals, &mut evicted);

    let mut placer = Placer::new(vcode, &intervals, options);
    let mut actions = vec![Vec::new(); evicted.len()];
    if let rounds @ 1.. = options.pricing_rounds {
        pricing::share_out(&mut placer, &mut pressure, &evicted, &mut actions, rounds);
    }
    placer.place_all(&evicted, &mut pressure, &mut actions);
    rewrite::rewrite(vcode, &intervals.indexes, actions.concat());
    vcode.separate_webs();
}

/// Sorts by how often each is read or written.
fn heaviest_first(intervals: &LiveIntervals, temps: &mut [Temp]) {
    temps.sort_by_cached_key(|&temp| {
        let uses = intervals.uses_of(temp).map(|pos| &intervals[pos]);
        let mentions = uses.filter(|data| !data.kind.is_boundary());
        Reverse(mentions.map(|data| intervals.frequency(data.at)).sum::<u64>())
    });
}
