//! Maximum cardinality search: next comes the node with the most neighbours already visited.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use crate::regalloc::passes::assign::graph::Graph;
use crate::regalloc::problem::{Machine, Temp};

/// In a chordal graph, the earlier neighbours of each node in this order form a clique.
///
/// Fixed registers count as visited from the start, so a node starts with one for each register
/// that it may not have.
pub fn maximum_cardinality(machine: &Machine, graph: &Graph) -> Vec<Temp> {
    // `None` once visited.
    let mut weights: SecondaryMap<Temp, Option<usize>> = SecondaryMap::new();
    let entry = |temp: Temp, weight| (weight, graph.nodes[temp].spill_cost, Reverse(temp));
    let mut queue = BinaryHeap::new();
    for temp in graph.used() {
        let node = &graph.nodes[temp];
        let denied = (machine.all(node.class) - node.allowed).len();
        weights[temp] = Some(denied);
        queue.push(entry(temp, denied));
    }
    let mut order = Vec::with_capacity(queue.len());
    while let Some((_, _, Reverse(temp))) = queue.pop() {
        if weights[temp].take().is_none() {
            continue;
        }
        order.push(temp);
        for &other in &graph.nodes[temp].neighbours {
            if let Some(weight) = &mut weights[other] {
                *weight += 1;
                queue.push(entry(other, *weight));
            }
        }
    }
    order
}
