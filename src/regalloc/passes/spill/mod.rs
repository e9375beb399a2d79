//! Takes values out of registers. An allocator that finds no register for one uses
//! [`spill_everywhere`], but most of the work is done before it starts, by [`split`].
//!
//! That splits live ranges where registers run short, and sends the pieces between to memory.
//!
//! Afterwards no point needs more registers than it has, a call counting only those that it keeps.
//! No register is chosen here. There are three steps:
//!
//! 1. [`evict`] walks forwards and, wherever too much is live, gives up the value whose next read
//!    is furthest. That shares out the [`Room`]. A [`Plan`] may ask for an [`auction`] instead.
//! 2. [`place`] takes each value that was evicted anywhere, and finds the cheapest loads, stores and
//!    memory operands for it within the room that the others leave. This is what moves spill code
//!    out of loops, and to the cold side of a branch that has a call.
//! 3. [`rewrite`] inserts that code. Each stay in a register becomes a temporary of its own.

mod auction;
mod everywhere;
mod evict;
pub(super) mod fold;
mod place;
#[cfg(feature = "ilp")]
mod placement;
mod rewrite;
mod room;
mod share_constants;

use std::cmp::Reverse;

use super::{Draft, Plan, Temp};
use crate::regalloc::analysis::lives::Lives;
pub use everywhere::{spill_everywhere, spill_prices};
use place::Placer;
use room::Room;
#[cfg(feature = "ilp")]
pub use {
    place::Shape,
    placement::{Placement, split_refining},
};

/// How often each value is placed. Later rounds use the room that earlier ones gave back.
const ROUNDS: usize = 2;

pub fn split(draft: &mut Draft, plan: &Plan) {
    let shared = share_constants::share(draft, &plan.shared_constants);
    let lives = Lives::of(draft.problem, &draft.code, &draft.fixed);
    let mut room = Room::with_everything_resident(draft, &lives);
    let contended = room.contended();
    if contended.is_empty() && shared.is_empty() {
        return;
    }
    let mut evicted = match plan.auction_rounds {
        0 => evict::evict(draft, &lives, &mut room, &contended),
        _ => contended,
    };
    let resident: Vec<Temp> = shared.into_iter().filter(|temp| !evicted.contains(temp)).collect();
    evicted.extend(resident);
    heaviest_first(&lives, &mut evicted);

    let mut placer = Placer::new(draft, &lives, plan);
    let mut actions = vec![Vec::new(); evicted.len()];
    if plan.auction_rounds > 0 {
        auction::auction(&mut placer, &mut room, &evicted, &mut actions, plan.auction_rounds);
    }
    for _ in 0..ROUNDS {
        for (&temp, actions) in evicted.iter().zip(&mut actions) {
            placer.place(temp, &mut room, actions);
        }
    }
    rewrite::rewrite(draft, &lives.timeline, actions.concat());
    draft.separate_webs();
}

fn heaviest_first(lives: &Lives<Temp>, temps: &mut [Temp]) {
    temps.sort_by_cached_key(|&temp| Reverse(weight(lives, temp)));
}

/// How often `temp` is read or written.
fn weight(lives: &Lives<Temp>, temp: Temp) -> u64 {
    let stops = lives.stops_of(temp).map(|stop| &lives.stops[stop]);
    let mentions = stops.filter(|stop| !stop.kind.is_boundary());
    mentions.map(|stop| lives.timeline.moments[stop.moment].frequency).sum()
}
