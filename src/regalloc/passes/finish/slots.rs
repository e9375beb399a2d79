//! Lets values that are never in memory at the same time share a stack slot.
//!
//! Steps are numbered through the function, each slot's live interval is a list of ranges, and a
//! slot joins a shared slot of its size in which those ranges are free.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::regalloc::analysis::liveness::{LiveSet, Liveness};
use crate::regalloc::analysis::webs::Webs;
use crate::regalloc::problem::{Allocation, Location, Problem, Slot, SlotData};

/// In how many shared slots a slot looks for holes. This keeps the pass linear.
const MAX_PROBES: usize = 256;

/// The ranges in which a shared slot is taken: the end of each, by its start.
pub(super) type Occupancy = BTreeMap<u32, u32>;

pub fn share(problem: &Problem, allocation: &mut Allocation, liveness: &Liveness<Slot>) {
    let intervals = intervals(problem, allocation, liveness);
    let mut slots: Vec<Slot> =
        allocation.slots.keys().filter(|&s| !intervals[s].is_empty()).collect();
    slots.sort_by_key(|&slot| intervals[slot][0].start);

    let mut shared: PrimaryMap<Slot, SlotData> = PrimaryMap::new();
    let mut occupancy: SecondaryMap<Slot, Occupancy> = SecondaryMap::new();
    let mut renamed: SecondaryMap<Slot, Option<Slot>> = SecondaryMap::new();
    let probes = if problem.frame.returns_twice { 0 } else { MAX_PROBES };
    // Nothing is known of these, so each is taken throughout.
    for &slot in &liveness.left_out {
        let own = shared.push(allocation.slots[slot]);
        occupancy[own].insert(0, u32::MAX);
        renamed[slot] = Some(own);
    }
    slots.retain(|&slot| renamed[slot].is_none());
    // The shared slots of each size and alignment, by where each is last taken.
    let mut by_end: BTreeMap<SlotData, BTreeSet<(u32, Slot)>> = BTreeMap::new();
    for slot in slots {
        let data = allocation.slots[slot];
        let alike = by_end.entry(data).or_default();
        let fits = |&candidate: &Slot| {
            shared[candidate] == data
                && intervals[slot].iter().all(|r| is_free(&occupancy[candidate], r))
        };
        let first_free = alike.first().map(|&(_, slot)| slot).filter(|_| probes > 0);
        let found = shared.keys().rev().take(probes).chain(first_free).find(fits);
        let target = found.unwrap_or_else(|| shared.push(data));
        let end = |occupancy: &Occupancy| occupancy.last_key_value().map_or(0, |(_, &end)| end);
        alike.remove(&(end(&occupancy[target]), target));
        occupancy[target].extend(intervals[slot].iter().map(|range| (range.start, range.end)));
        alike.insert((end(&occupancy[target]), target));
        renamed[slot] = Some(target);
    }
    for step in allocation.steps_mut() {
        step.rename_slots(|slot| renamed[slot].expect("a slot that a step names has an interval"));
    }
    allocation.slots = shared;
}

/// Gives each web a slot of its own, and says whether it could.
pub fn separate(problem: &Problem, allocation: &mut Allocation) -> bool {
    let liveness = Liveness::of_slots(problem, allocation);
    if problem.frame.returns_twice || !liveness.left_out.is_empty() {
        return false;
    }
    let Webs { names, of_mention } = Webs::of(problem, allocation, &liveness, Location::slot);
    let mut webs = of_mention.into_iter();
    for step in allocation.steps_mut() {
        step.rename_slots(|_| webs.next().expect("each mention has a web"));
    }
    allocation.slots = names.values().map(|&slot| allocation.slots[slot]).collect();
    true
}

/// Numbers the slots so that those named most often come last. LLVM puts those nearest to the stack
/// pointer, where offsets are short.
pub fn order_by_use(problem: &Problem, allocation: &mut Allocation) {
    let mut uses: SecondaryMap<Slot, u32> = SecondaryMap::new();
    for step in allocation.steps() {
        step.for_each_location(problem, |location, _| {
            location.slot().into_iter().for_each(|slot| uses[slot] += 1);
        });
    }
    let (old, mut order) = (allocation.slots.clone(), Vec::from_iter(allocation.slots.keys()));
    // Slots of one alignment stay together, so that no padding comes between them.
    order.sort_by_key(|&slot| (Reverse(old[slot].alignment), uses[slot]));
    let mut renamed: SecondaryMap<Slot, Option<Slot>> = SecondaryMap::new();
    allocation.slots.clear();
    order.into_iter().for_each(|slot| renamed[slot] = Some(allocation.slots.push(old[slot])));
    for step in allocation.steps_mut() {
        step.rename_slots(|slot| renamed[slot].expect("every slot has been numbered"));
    }
}

pub(super) fn is_free(occupancy: &Occupancy, range: &Range<u32>) -> bool {
    occupancy.range(..range.end).next_back().is_none_or(|(_, &end)| end <= range.start)
}

/// Each slot's ranges, ascending and disjoint. Positions count backwards through the code.
pub(super) fn intervals(
    problem: &Problem,
    allocation: &Allocation,
    liveness: &Liveness<Slot>,
) -> SecondaryMap<Slot, Vec<Range<u32>>> {
    let mut intervals: SecondaryMap<Slot, Vec<Range<u32>>> = SecondaryMap::new();
    let mut cover = |slot: Slot, range: Range<u32>| match intervals[slot].last_mut() {
        Some(last) if last.end >= range.start => last.end = range.end,
        _ => intervals[slot].push(range),
    };
    let mut live = LiveSet::default();
    let mut live_since: SecondaryMap<Slot, u32> = SecondaryMap::new();
    let mut position = 0;
    for site in allocation.sites().into_iter().rev() {
        live.reset(liveness.live_out(site));
        for &slot in live.members() {
            live_since[slot] = position;
        }
        for step in allocation[site].iter().rev() {
            step.for_each_location(problem, |location, _| {
                if let Location::Slot(slot) = location {
                    let start = if live.contains(slot) { live_since[slot] } else { position };
                    cover(slot, start..position + 1);
                    live_since[slot] = position;
                }
            });
            live.step_back(problem, step, Location::slot);
            position += 1;
        }
        position += 1;
        for &slot in live.members() {
            cover(slot, live_since[slot]..position);
        }
    }
    intervals
}
