//! Traub, Holloway and Smith's second-chance binpacking.
//!
//! Registers are bins, and one scan over the blocks as they are laid out both fills them and
//! rewrites the code. A temporary keeps its bin through the holes in its lifetime, and another may
//! be packed into such a hole. One that is evicted stays in memory only until it is next named:
//! that is its second chance, in whichever register is then free. The scan ignores control flow, so
//! the edges are resolved afterwards.

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::live_intervals::{LiveIntervals, UsePos};
use crate::regalloc::analysis::slot_indexes::{ProgramPoint, SlotIndex};
use crate::regalloc::passes::assign::walk::{LiveIn, LocalProblem, Policy, Preferences, walk_with};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};
use crate::regalloc::problem::{Block, Machine, Problem, Reg, RegMask, Temp};

pub fn assign(mut vcode: VCode, options: &PassOptions, _: &mut Dump) -> AllocResult {
    let (problem, intervals) = (vcode.problem, vcode.intervals());
    walk_with(&mut vcode, &intervals, options, &mut Bins::new(&problem.machine, &intervals))
}

struct Bins<'a> {
    machine: &'a Machine,
    intervals: &'a LiveIntervals,
    /// Where the scan last left each temporary, unless that was in memory.
    bin: SecondaryMap<Temp, Option<Reg>>,
    /// By area: the temporaries that have been packed there, and may come back.
    owners: Vec<Vec<Temp>>,
    /// By area: the points at which a fixed register or a call takes it.
    reserved: Vec<Vec<ProgramPoint>>,
    /// The first use from each on that names its temporary.
    next_mention: SecondaryMap<UsePos, Option<UsePos>>,
}

impl<'a> Bins<'a> {
    fn new(machine: &'a Machine, intervals: &'a LiveIntervals) -> Self {
        let count = machine.areas.units.len();
        let mut reserved = vec![Vec::new(); count];
        for (point, areas) in (0..).zip(&intervals.indexes.reserved) {
            areas.iter().for_each(|area| reserved[area].push(point));
        }
        let (mut next_mention, mut later) = (SecondaryMap::new(), None);
        for (pos, data) in intervals.uses.iter().rev() {
            later = later.filter(|&later: &UsePos| intervals[later].temp == data.temp);
            later = if data.kind.is_boundary() { later } else { Some(pos) };
            next_mention[pos] = later;
        }
        let (bin, owners) = (SecondaryMap::new(), vec![Vec::new(); count]);
        Self { machine, intervals, bin, owners, reserved, next_mention }
    }

    /// Its own bin; or a hole that it fits in, a copy's other end or else the smallest; or the
    /// largest.
    fn choose(&mut self, local: &LocalProblem, index: usize, free: RegMask) -> Option<usize> {
        let (machine, intervals, range) = (self.machine, self.intervals, &local.ranges[index]);
        let own = self.bin[range.temp].and_then(|reg| machine.position(range.class, reg));
        own.filter(|&own| free.contains(own)).or_else(|| {
            let end =
                intervals.uses_of(range.temp).next_back().map(|last| intervals.points(last).end);
            free.iter().min_by_key(|&position| {
                let reg = machine.member(range.class, position);
                let hole_end = self.hole_end(reg, range.temp, local.at);
                match Some(hole_end) >= end {
                    true => (false, !local.hinted(index).contains(position), hole_end),
                    false => (true, true, ProgramPoint::MAX - hole_end),
                }
            })
        })
    }

    /// When something other than `temp` next claims `reg`.
    fn hole_end(&mut self, reg: Reg, temp: Temp, now: SlotIndex) -> ProgramPoint {
        let (machine, intervals, mut end) = (self.machine, self.intervals, ProgramPoint::MAX);
        for area in machine.areas.of_register[reg].iter() {
            let points = &self.reserved[area];
            let next = points.get(points.partition_point(|&point| point < now.after()));
            end = next.map_or(end, |&point| end.min(point));
            self.owners[area].retain(|&owner| {
                let bin =
                    self.bin[owner].filter(|&bin| machine.areas.of_register[bin].contains(area));
                let Some((bin, pos)) = bin.zip(intervals.first_after(owner, now)) else {
                    return false;
                };
                if owner != temp && machine.alias(bin, reg) {
                    end = end.min(intervals.points(pos).start);
                }
                true
            });
        }
        end
    }

    fn pack(&mut self, temp: Temp, reg: Option<Reg>) {
        if std::mem::replace(&mut self.bin[temp], reg) != reg {
            let areas = reg.into_iter().flat_map(|reg| self.machine.areas.of_register[reg].iter());
            areas.for_each(|area| self.owners[area].push(temp));
        }
    }
}

impl Policy for Bins<'_> {
    fn order(&self, problem: &Problem) -> Vec<Block> {
        problem.blocks.keys().collect()
    }

    fn solve(&mut self, local: &mut LocalProblem, preferences: &mut Preferences) -> bool {
        let now = local.at;
        while !local.colour(|local, index, free| self.choose(local, index, free)) {
            if !local.evict(|temp| self.eviction_priority(self.intervals, temp, now)) {
                match local.permute(preferences) {
                    true => break,
                    false => return false,
                }
            }
        }
        local.ranges.iter().for_each(|range| self.pack(range.temp, range.placed));
        local.spilled.iter().for_each(|held| self.pack(held.temp, None));
        true
    }

    /// The distance to its next mention in the scan, over how often that runs.
    fn eviction_priority(&self, intervals: &LiveIntervals, temp: Temp, now: SlotIndex) -> f64 {
        let mention = intervals.first_after(temp, now).and_then(|pos| self.next_mention[pos]);
        mention.map_or(f64::INFINITY, |pos| {
            let at = intervals[pos].at;
            let frequency = intervals.frequency(at).max(1);
            f64::from(at.as_u32() - now.as_u32()) / frequency as f64
        })
    }

    fn entry_state(&mut self, inherited: &dyn Fn() -> Vec<LiveIn>) -> Option<Vec<LiveIn>> {
        let in_bin = |live: &LiveIn| LiveIn { reg: self.bin[live.temp], ..*live };
        Some(inherited().iter().map(in_bin).collect())
    }
}
