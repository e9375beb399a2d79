//! Pre-spilling: removes nodes until no clique has more members than its bank has registers.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use crate::regalloc::passes::assign::graph::{Graph, Node};
use crate::regalloc::problem::{Machine, Temp};

struct Clique {
    members: Vec<Temp>,
    excess: usize,
}

/// The nodes to spill, sorted. Next to go is the one that is cheapest for each oversized clique
/// that it is in. `order` is that of a maximum cardinality search.
pub fn pre_spill(machine: &Machine, graph: &Graph, order: &[Temp]) -> Vec<Temp> {
    let mut cliques = oversized(machine, graph, order);
    let mut memberships: SecondaryMap<Temp, Vec<usize>> = SecondaryMap::new();
    for (index, clique) in cliques.iter().enumerate() {
        clique.members.iter().for_each(|&temp| memberships[temp].push(index));
    }
    let rank = |temp: Temp, cliques: &[Clique]| {
        let relieved = memberships[temp].iter().filter(|&&index| cliques[index].excess > 0).count();
        let cost = Some(graph.nodes[temp].spill_cost).filter(|&cost| cost != Node::UNSPILLABLE)?;
        Some(Reverse((cost.checked_div(relieved as u64)?, temp)))
    };
    let mut queue: BinaryHeap<_> = memberships.keys().filter_map(|t| rank(t, &cliques)).collect();
    let mut spilled = Vec::new();
    while let Some(recorded @ Reverse((_, temp))) = queue.pop() {
        match rank(temp, &cliques) {
            Some(current) if current == recorded => {
                for &index in &memberships[temp] {
                    cliques[index].excess = cliques[index].excess.saturating_sub(1);
                }
                spilled.push(temp);
            }
            current => queue.extend(current),
        }
    }
    spilled.sort_unstable();
    spilled
}

/// Each node with its earlier neighbours, where that is a maximal clique and too large.
fn oversized(machine: &Machine, graph: &Graph, order: &[Temp]) -> Vec<Clique> {
    let mut is_visited: SecondaryMap<Temp, bool> = SecondaryMap::new();
    let mut cliques: Vec<Clique> = Vec::new();
    for &temp in order {
        let node = &graph.nodes[temp];
        is_visited[temp] = true;
        let registers = machine.areas.banks[machine.areas.of_class[node.class].bank].len();
        let earlier = node.neighbours.iter().copied().filter(|&other| is_visited[other]);
        if earlier.clone().count() < registers {
            continue;
        }
        // Where the graph is not chordal, some of the earlier neighbours do not belong.
        let mut members = vec![temp];
        for other in earlier.filter(|&o| !machine.areas.of_class[graph.nodes[o].class].is_part) {
            if members.iter().all(|&member| graph.interfere(member, other)) {
                members.push(other);
            }
        }
        if let Some(excess @ 1..) = members.len().checked_sub(registers) {
            cliques.pop_if(|last| last.members.iter().all(|member| members.contains(member)));
            cliques.push(Clique { members, excess });
        }
    }
    cliques
}
