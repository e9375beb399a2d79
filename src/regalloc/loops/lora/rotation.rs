//! From circuits to the registers in which each lifetime takes turns.

use std::collections::BTreeMap;

use num_integer::Integer;

use super::meeting::{Circuit, MeetingGraph};

/// The allocation of one file.
#[derive(Default)]
pub struct Rotation {
    pub registers: u32,
    /// By a lifetime's place in the loop: its register in each iteration, until they repeat.
    pub turns: BTreeMap<usize, Vec<u32>>,
}

impl Rotation {
    /// With as many registers for each circuit as its weight.
    pub fn tight(graph: &MeetingGraph, circuits: &[Circuit]) -> Self {
        Self::stretched(graph, circuits, |weight| weight)
    }

    /// The least unrolling that `most` registers allow. A circuit can idle for further turns round
    /// the loop, at a register each, until its weight divides that.
    pub fn least_unrolled(graph: &MeetingGraph, circuits: &[Circuit], most: u64) -> Self {
        let weights: Vec<u64> = occupied(graph, circuits).map(|c| graph.weight(c)).collect();
        let (heaviest, tight) =
            (weights.iter().copied().max().unwrap_or(1), unrolling(graph, circuits));
        let divisor =
            |weight: u64, unroll: u64| (weight..=most).find(|d| unroll.is_multiple_of(*d));
        let fits = |&unroll: &u64| {
            let left = |left: u64, &weight: &u64| left.checked_sub(divisor(weight, unroll)?);
            weights.iter().try_fold(most, left).is_some()
        };
        match (heaviest..tight.min(super::DEFAULT_MAX_UNROLL.into())).find(fits) {
            Some(unroll) => Self::stretched(graph, circuits, |w| divisor(w, unroll).unwrap_or(w)),
            None => Self::tight(graph, circuits),
        }
    }

    fn stretched(graph: &MeetingGraph, circuits: &[Circuit], stretch: impl Fn(u64) -> u64) -> Self {
        let mut this = Self::default();
        for circuit in occupied(graph, circuits) {
            let (count, first) = (stretch(graph.weight(circuit)), this.registers);
            // The circuit's first register has the node at `time`; the next has it an iteration
            // later.
            let mut time = graph.nodes[circuit[0]].start % graph.ii;
            for node in circuit.iter().map(|&node| &graph.nodes[node]) {
                let lead = node.start / graph.ii + count - time / graph.ii % count;
                let turns = (0..count).map(|iteration| first + ((iteration + lead) % count) as u32);
                this.turns.extend(node.lifetime.map(|lifetime| (lifetime, turns.collect())));
                time += node.length;
            }
            this.registers += count as u32;
        }
        this
    }

    pub fn unroll(&self) -> u64 {
        self.turns.values().map(|turns| turns.len() as u64).fold(1, lcm)
    }
}

/// After how many iterations all of `circuits` repeat.
pub fn unrolling(graph: &MeetingGraph, circuits: &[Circuit]) -> u64 {
    occupied(graph, circuits).map(|circuit| graph.weight(circuit)).fold(1, lcm)
}

fn occupied<'a>(
    graph: &MeetingGraph,
    circuits: &'a [Circuit],
) -> impl Iterator<Item = &'a Circuit> {
    circuits
        .iter()
        .filter(|circuit| circuit.iter().any(|&node| graph.nodes[node].lifetime.is_some()))
}

/// Saturates.
pub fn lcm(a: u64, b: u64) -> u64 {
    (a / a.gcd(&b)).saturating_mul(b)
}
