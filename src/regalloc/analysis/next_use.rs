//! How far each value is from its next read, after Braun and Hack.
//!
//! Distance is counted in moments. An edge that leaves a loop is long, so that whatever the loop
//! reads is nearer than whatever only follows it. Where paths part, the distances are averaged by
//! their reciprocals and the branch probabilities: a read on a rare path is far, and a read on every
//! arm of a switch is near.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::dominators::BlockOrder;
use super::lives::{Lives, Stop, StopKind};
use super::loops::Loops;
use super::timeline::Moment;
use crate::regalloc::problem::Problem;

const LOOP_EXIT: f32 = 1000.0;
/// Each sweep carries distances once more round every loop.
const SWEEPS: usize = 2;

pub struct NextUses {
    /// From just after each stop. Infinite where the value is dead.
    distances: SecondaryMap<Stop, f32>,
}

impl NextUses {
    /// Only for `names`.
    pub fn of<R: EntityRef>(
        problem: &Problem,
        lives: &Lives<R>,
        order: &BlockOrder,
        names: &[R],
    ) -> Self {
        let mut this = Self { distances: SecondaryMap::with_default(f32::INFINITY) };
        this.distances.resize(lives.stops.len());
        // Reads within a block are known at once. Only what passes through has to be iterated.
        names
            .iter()
            .flat_map(|&name| lives.stops_of(name))
            .for_each(|stop| this.measure(lives, stop));
        let loops = Loops::of(problem, order);
        let mut nearness: SecondaryMap<R, f32> = SecondaryMap::new();
        let has_loops = problem.blocks.keys().any(|block| loops.depth(block) > 0);
        for _ in 0..if has_loops { SWEEPS } else { 1 } {
            for &block in order.blocks.iter().rev() {
                let frequency = problem.blocks[block].frequency.max(1) as f32;
                for edge in problem.blocks[block].successors.iter().map(|&e| &problem.edges[e]) {
                    let share = edge.frequency as f32 / frequency;
                    let exits = loops.depth(block).saturating_sub(loops.depth(edge.to));
                    let length = LOOP_EXIT * exits as f32;
                    for &entry in lives.entries(edge.to) {
                        nearness[lives.stops[entry].name] += share / (length + this.after(entry));
                    }
                }
                for &exit in lives.exits(block) {
                    this.distances[exit] =
                        1.0 / std::mem::take(&mut nearness[lives.stops[exit].name]);
                    this.measure(lives, exit.previous());
                }
            }
        }
        this
    }

    pub fn after(&self, stop: Stop) -> f32 {
        self.distances[stop]
    }

    /// From just after `now`, at which `name` must be live.
    pub fn from<R: EntityRef>(&self, lives: &Lives<R>, name: R, now: Moment) -> f32 {
        let block = lives.timeline.moments[now].block;
        let next = lives.first_after(name, now).filter(|&stop| lives.block(stop) == block);
        let next = next.or_else(|| lives.find(lives.exits(block), name));
        next.map_or(f32::INFINITY, |stop| self.until(lives, now, stop))
    }

    fn until<R: EntityRef>(&self, lives: &Lives<R>, now: Moment, stop: Stop) -> f32 {
        let next = &lives.stops[stop];
        let beyond = if next.kind == StopKind::Exit { self.after(stop) } else { 0.0 };
        (next.moment.index() - now.index()) as f32 + beyond
    }

    fn measure<R: EntityRef>(&mut self, lives: &Lives<R>, stop: Stop) {
        let data = &lives.stops[stop];
        if data.continues {
            self.distances[stop] = self.until(lives, data.moment, stop.next());
        }
    }
}
