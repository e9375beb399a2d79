//! How far each value is from its next read, after Braun and Hack.
//!
//! Distance is counted in instructions. An edge that leaves a loop is long, so that whatever the
//! loop reads is nearer than whatever only follows it. Where paths part, the distances are averaged
//! by their reciprocals and the branch probabilities: a read on a rare path is far, and a read on
//! every arm of a switch is near.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::dominators::BlockOrder;
use super::live_intervals::{LiveIntervals, UseKind, UsePos};
use super::loops::Loops;
use super::slot_indexes::SlotIndex;
use crate::regalloc::problem::{Problem, Temp};

const LOOP_EXIT: f32 = 1000.0;
/// Each sweep carries distances once more round every loop.
const SWEEPS: usize = 2;

pub struct NextUses {
    /// From just after each use. Infinite where the value is dead.
    distances: SecondaryMap<UsePos, f32>,
}

impl NextUses {
    pub fn of(problem: &Problem, intervals: &LiveIntervals, order: &BlockOrder) -> Self {
        let mut this = Self { distances: SecondaryMap::with_default(f32::INFINITY) };
        this.distances.resize(intervals.uses.len());
        // Reads within a block are known at once. Only what passes through has to be iterated.
        for pos in intervals.uses.keys() {
            this.measure(intervals, pos);
        }
        let loops = Loops::of(problem, order);
        let mut nearness: SecondaryMap<Temp, f32> = SecondaryMap::new();
        let has_loops = problem.blocks.keys().any(|block| loops.depth(block) > 0);
        for _ in 0..if has_loops { SWEEPS } else { 1 } {
            for &block in order.blocks.iter().rev() {
                let frequency = problem.blocks[block].frequency.max(1) as f32;
                for edge in problem.blocks[block].successors.iter().map(|&e| &problem.edges[e]) {
                    let share = edge.frequency as f32 / frequency;
                    let exits = loops.depth(block).saturating_sub(loops.depth(edge.to));
                    let length = LOOP_EXIT * exits as f32;
                    for &entry in intervals.entries(edge.to) {
                        nearness[intervals[entry].temp] += share / (length + this.after(entry));
                    }
                }
                for &exit in intervals.exits(block) {
                    this.distances[exit] =
                        1.0 / std::mem::take(&mut nearness[intervals[exit].temp]);
                    this.measure(intervals, exit.previous());
                }
            }
        }
        this
    }

    pub fn after(&self, pos: UsePos) -> f32 {
        self.distances[pos]
    }

    /// From just after `now`, at which `temp` must be live.
    pub fn from(&self, intervals: &LiveIntervals, temp: Temp, now: SlotIndex) -> f32 {
        let block = intervals.indexes.all[now].block;
        let next = intervals.first_after(temp, now).filter(|&pos| intervals.block(pos) == block);
        let next = next.or_else(|| intervals.find(intervals.exits(block), temp));
        next.map_or(f32::INFINITY, |pos| self.until(intervals, now, pos))
    }

    fn until(&self, intervals: &LiveIntervals, now: SlotIndex, pos: UsePos) -> f32 {
        let next = &intervals[pos];
        let beyond = if next.kind == UseKind::Exit { self.after(pos) } else { 0.0 };
        (next.at.index() - now.index()) as f32 + beyond
    }

    fn measure(&mut self, intervals: &LiveIntervals, pos: UsePos) {
        let data = &intervals[pos];
        if data.continues {
            self.distances[pos] = self.until(intervals, data.at, pos.next());
        }
    }
}
