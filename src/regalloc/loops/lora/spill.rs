//! What to spill when a file has too few registers.
//!
//! Spilling a circuit of the meeting graph frees as many registers as its weight, in every cycle.
//! The *critical* one is that which frees them at the least cost in uses.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::meeting::{Circuit, MeetingGraph};
use super::{Loop, chords};

/// Some of `members`, whose graph is `graph`, without which no more than `width` are live.
pub fn candidates(
    body: &Loop,
    members: &[usize],
    graph: &MeetingGraph,
    width: u64,
) -> BTreeSet<usize> {
    let circuits = chords::by_most_chords(graph);
    let lifetimes = |circuit: &Circuit| -> Vec<usize> {
        circuit.iter().filter_map(|&node| graph.nodes[node].lifetime).collect()
    };
    let uses =
        |circuit| lifetimes(circuit).iter().map(|&at| u64::from(body.lifetimes[at].uses)).sum();
    let mut left: Vec<(&Circuit, u64, u64)> =
        circuits.iter().map(|circuit| (circuit, uses(circuit), graph.weight(circuit))).collect();
    let (mut spilled, mut excess) = (BTreeSet::new(), graph.width - width);
    while excess > 0 {
        // A register beyond those that are needed is worth nothing.
        left.sort_by(|a, b| (b.1 * a.2.min(excess)).cmp(&(a.1 * b.2.min(excess))));
        let (critical, _, weight) = left.pop().expect("the weights add up to the width");
        spilled.extend(lifetimes(critical));
        excess = excess.saturating_sub(weight);
    }
    // Not all of a circuit need be where registers are short.
    let mut dearest_first: Vec<usize> = spilled.iter().copied().collect();
    dearest_first
        .sort_by_key(|&at| (Reverse(body.lifetimes[at].uses), body.lifetimes[at].length()));
    for lifetime in dearest_first {
        spilled.remove(&lifetime);
        if MeetingGraph::max_live(body, &without(members, &spilled)) > width {
            spilled.insert(lifetime);
        }
    }
    spilled
}

fn without(members: &[usize], spilled: &BTreeSet<usize>) -> Vec<usize> {
    members.iter().copied().filter(|member| !spilled.contains(member)).collect()
}
