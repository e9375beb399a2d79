//! Lam's unrolling, and Hendren, Gao, Altman and Mukerji's colouring of what it leaves.
//!
//! A *fat spot* is where the most are live. Each arc that crosses the start of the body is given a
//! *fat cover*: other arcs that can share its register and fill every fat spot, so that taking them
//! all away lowers the width by one. What is left are plain intervals, coloured from left to right.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Loop;
use super::meeting::MeetingGraph;
use super::rotation::Rotation;

/// The least unrolling with which no lifetime overlaps itself.
pub fn lam_unrolling(body: &Loop) -> u64 {
    let lengths = body.lifetimes.iter().map(|lifetime| lifetime.length());
    lengths.map(|length| length.div_ceil(body.ii.into())).fold(1, u64::max)
}

/// A lifetime in one iteration, between two points of the unrolled body.
#[derive(Clone, Copy)]
struct Arc {
    lifetime: usize,
    iteration: usize,
    start: usize,
    /// Past the last point if it wraps round.
    end: usize,
}

pub fn colour(graph: &MeetingGraph, unroll: u64) -> Rotation {
    let (per_iteration, unroll) = (graph.points.len(), unroll as usize);
    let count = per_iteration * unroll;
    let mut rotation = Rotation::default();
    let (mut wrapping, mut starting, mut live) =
        (Vec::new(), vec![Vec::new(); count], vec![0; count]);
    for (node, lifetime) in graph.nodes.iter().filter_map(|node| Some((node, node.lifetime?))) {
        let [first, last] =
            [node.start, node.start + node.length].map(|at| (at / graph.ii) as usize);
        let length = (last - first) * per_iteration + node.to - node.from;
        rotation.turns.insert(lifetime, vec![0; unroll]);
        for iteration in 0..unroll {
            let start = (first + iteration) % unroll * per_iteration + node.from;
            let arc = Arc { lifetime, iteration, start, end: start + length };
            (arc.start..arc.end).for_each(|point| live[point % count] += 1);
            if arc.end > count { wrapping.push(arc) } else { starting[start].push(arc) }
        }
    }
    let mut give = |arc: Arc, register: u32| {
        rotation.turns.entry(arc.lifetime).and_modify(|turns| turns[arc.iteration] = register);
        rotation.registers = rotation.registers.max(register + 1);
    };

    // The longest has the least choice.
    wrapping.sort_by_key(|arc| Reverse(arc.end - arc.start));
    let mut registers = 0..;
    for (&wrapper, register) in wrapping.iter().zip(&mut registers) {
        for arc in take_cover(wrapper, &mut starting, &live).into_iter().chain([wrapper]) {
            (arc.start..arc.end).for_each(|point| live[point % count] -= 1);
            give(arc, register);
        }
    }
    let mut busy_until: BinaryHeap<Reverse<(usize, u32)>> = BinaryHeap::new();
    for arc in starting.into_iter().flatten() {
        let is_free = busy_until.peek().is_some_and(|first| first.0.0 <= arc.start);
        let register =
            if is_free { busy_until.pop().map(|first| first.0.1) } else { registers.next() };
        let register = register.expect("neither runs out");
        busy_until.push(Reverse((arc.end, register)));
        give(arc, register);
    }
    rotation
}

/// Takes from `starting` the arcs in the gap of `wrapper` that leave the fewest fat spots bare, and
/// after that the least of the gap.
fn take_cover(wrapper: Arc, starting: &mut [Vec<Arc>], live: &[u32]) -> Vec<Arc> {
    let (first, last) = (wrapper.end - live.len(), wrapper.start);
    let width = live.iter().copied().max().unwrap_or(0);
    // From each point of the gap on: what is left bare, and which arc to start with, if any.
    let mut best = vec![((0, 0), None); last + 1];
    for point in (first..last).rev() {
        let (fat, any) = best[point + 1].0;
        let skip = ((fat + u32::from(live[point] == width), any + 1), None);
        let fitting = starting[point].iter().enumerate().filter(|(_, arc)| arc.end <= last);
        best[point] =
            fitting.map(|(place, arc)| (best[arc.end].0, Some(place))).fold(skip, Ord::min);
    }
    let (mut cover, mut point) = (Vec::new(), first);
    while point < last {
        let arc = best[point].1.map(|place| starting[point].swap_remove(place));
        point = arc.map_or(point + 1, |arc| arc.end);
        cover.extend(arc);
    }
    cover
}
