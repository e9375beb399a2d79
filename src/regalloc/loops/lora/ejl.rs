//! Eisenbeis, Jalby and Lichnewsky's heuristic.
//!
//! One scan over the interval hands each register that comes free to a lifetime that starts there.
//! At its end the values that cross into the next iteration are in a permutation of the registers
//! that they began in. The cycles of that permutation are the circuits, and its order the
//! unrolling.

use super::meeting::{Circuit, MeetingGraph};

pub fn circuits(graph: &MeetingGraph) -> Vec<Circuit> {
    let count = graph.nodes.len();
    let mut next = vec![None; count];
    // For each chain so far: its head by its tail, and its tail by its head.
    let (mut head, mut tail): (Vec<usize>, Vec<usize>) =
        (0..count).map(|node| (node, node)).unzip();
    let (ending, starting) = (graph.by_point(|node| node.to), graph.by_point(|node| node.from));
    for (mut ending, mut starting) in ending.into_iter().zip(starting) {
        // A value that can go back to the register that it began in closes a cycle.
        ending.sort_by_key(|&node| graph.nodes[head[node]].from != graph.nodes[node].to);
        for freed in ending {
            let place = starting.iter().position(|&node| node == head[freed]);
            let taker = starting.remove(place.unwrap_or(0));
            next[freed] = Some(taker);
            let (first, last) = (head[freed], tail[taker]);
            (head[last], tail[first]) = (first, last);
        }
    }
    let mut circuits = Vec::new();
    for first in 0..count {
        let mut node = first;
        let cycle = std::iter::from_fn(|| next[node].take().inspect(|&following| node = following));
        circuits.extend(Some(cycle.collect::<Circuit>()).filter(|circuit| !circuit.is_empty()));
    }
    circuits
}
