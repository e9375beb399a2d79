//! Two ways to cut the circuits of a meeting graph into lighter ones.
//!
//! Where a circuit passes one point twice it has a pair of dual *chords*, along which it falls in
//! two. Chords that cross cannot both be used.

use std::cmp::Reverse;

use super::meeting::{Circuit, MeetingGraph};
use super::rotation::lcm;

/// Both searches are quadratic or worse, so a longer circuit is first cut near its middle.
const MAX_SEARCHED: usize = 1024;

/// Cuts along the largest set of chords that do not cross: a stable set of their circle graph.
pub fn by_most_chords(graph: &MeetingGraph) -> Vec<Circuit> {
    let mut circuits = Vec::new();
    for circuit in searchable(graph) {
        let (points, count) = (points(graph, &circuit), circuit.len());
        let returns = |i: usize| (i + 1..=count).filter(|&k| points[k] == points[i]).collect();
        let returns: Vec<Vec<usize>> = (0..count).map(returns).collect();
        // `most[i][j]`: how many circuits can be cut out of the nodes from `i` up to `j`.
        let mut most = vec![vec![0u16; count + 1]; count + 1];
        for i in (0..count).rev() {
            let mut row = most[i + 1].clone();
            for &k in &returns[i] {
                let closed = 1 + most[i + 1][k - 1];
                row[k..].iter_mut().zip(&most[k][k..]).for_each(|(a, b)| *a = (*a).max(closed + b));
            }
            most[i] = row;
        }
        // Stretches still to cut, each with the circuit that gets what is left of it.
        let mut pending = vec![(0, count, circuits.len())];
        circuits.push(Circuit::new());
        while let Some((i, j, owner)) = pending.pop() {
            if i >= j {
                continue;
            }
            let is_best =
                |&&k: &&usize| k <= j && most[i][j] == 1 + most[i + 1][k - 1] + most[k][j];
            match returns[i].iter().find(is_best) {
                Some(&k) => {
                    pending.extend([(k, j, owner), (i + 1, k, circuits.len())]);
                    circuits.push(vec![circuit[i]]);
                }
                None => {
                    pending.push((i + 1, j, owner));
                    circuits[owner].push(circuit[i]);
                }
            }
        }
    }
    circuits.retain(|circuit| !circuit.is_empty());
    circuits
}

/// Cuts along one pair of chords at a time: that which leaves the most chords, and of those the one
/// that gives the least common multiple.
pub fn by_dual_chords(graph: &MeetingGraph) -> Vec<Circuit> {
    cut_while(searchable(graph), |circuit| {
        let (points, weight) = (points(graph, circuit), graph.weight(circuit));
        let mut visits = vec![0; graph.points.len()];
        points[1..].iter().for_each(|&point| visits[point] += 1);
        let (mut inside, mut best) = (vec![0i64; visits.len()], None);
        for i in (0..circuit.len()).filter(|&i| visits[points[i]] > 1) {
            // A chord is lost if it has one end on each side.
            let (mut lost, mut length) = (0, 0);
            for j in i + 1..circuit.len() {
                let point = points[j - 1];
                lost += visits[point] - 2 * inside[point] - 1;
                inside[point] += 1;
                length += graph.nodes[circuit[j - 1]].length;
                if points[j] == points[i] {
                    let part = length / graph.ii;
                    best = best.max(Some(Reverse((lost, lcm(part, weight - part), i, j))));
                }
            }
            points[i..].iter().for_each(|&point| inside[point] = 0);
        }
        best.map(|Reverse((_, _, i, j))| (i, j))
    })
}

fn searchable(graph: &MeetingGraph) -> Vec<Circuit> {
    cut_while(graph.components(), |circuit| {
        let points = Some(circuit).filter(|c| c.len() > MAX_SEARCHED).map(|c| points(graph, c))?;
        let mut first = vec![None; graph.points.len()];
        let chords = (0..circuit.len()).map(|j| (*first[points[j]].get_or_insert(j), j));
        chords.filter(|(i, j)| i < j).min_by_key(|(i, j)| (j - i).abs_diff(circuit.len() / 2))
    })
}

/// Cuts each circuit, and then each piece, wherever `chord` says.
fn cut_while(
    mut pending: Vec<Circuit>,
    chord: impl Fn(&Circuit) -> Option<(usize, usize)>,
) -> Vec<Circuit> {
    let mut whole = Vec::new();
    while let Some(mut circuit) = pending.pop() {
        match chord(&circuit) {
            Some((i, j)) => pending.extend([circuit.drain(i..j).collect(), circuit]),
            None => whole.push(circuit),
        }
    }
    whole
}

/// Where each node starts, and where the last one ends.
fn points(graph: &MeetingGraph, circuit: &[usize]) -> Vec<usize> {
    circuit.iter().chain(&circuit[..1]).map(|&node| graph.nodes[node].from).collect()
}
