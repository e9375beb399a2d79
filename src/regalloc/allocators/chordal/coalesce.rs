//! Coalescing after colouring: the ends of a copy move to a register that is free for both.
//! It changes only colours, so it can never cause a spill.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;

use crate::regalloc::passes::assign::graph::{Colours, Graph};
use crate::regalloc::problem::{Machine, RegMask, Temp};

/// These keep the pass linear: the largest group that may grow, and how many times over the
/// neighbours of all nodes may be looked at. The most frequent copies come first.
const MAX_GROUP: usize = 64;
const MAX_PASSES: usize = 16;

pub fn coalesce(machine: &Machine, graph: &Graph, colours: &mut Colours) {
    let mut moves: Vec<_> = graph.affinities.iter().filter(|affinity| affinity.is_move).collect();
    moves.sort_by_key(|affinity| Reverse(affinity.saving));
    let mut leaders: SecondaryMap<Temp, Option<Temp>> = SecondaryMap::new();
    let mut followers: SecondaryMap<Temp, Vec<Temp>> = SecondaryMap::new();
    let degree = |temp: Temp| graph.nodes[temp].neighbours.len();
    let mut budget = MAX_PASSES * graph.used().map(degree).sum::<usize>();
    for affinity in moves {
        let [a, b] = affinity.ends.map(|temp| leaders[temp].unwrap_or(temp));
        if a == b || followers[a].len() + followers[b].len() > MAX_GROUP {
            continue;
        }
        let group = [&[a, b][..], &followers[a], &followers[b]].concat();
        if colours[a] != colours[b] {
            let Some(left) = budget.checked_sub(group.iter().copied().map(degree).sum()) else {
                continue;
            };
            budget = left;
            if !recolour(machine, graph, colours, &group, affinity.saving) {
                continue;
            }
        }
        group.iter().for_each(|&temp| leaders[temp] = Some(a));
        followers[a] = group[1..].to_vec();
    }
}

/// Gives all of `group` one register, unless that loses copies to fixed registers worth `saving`.
fn recolour(
    machine: &Machine,
    graph: &Graph,
    colours: &mut Colours,
    group: &[Temp],
    saving: u64,
) -> bool {
    let class = graph.nodes[group[0]].class;
    let mut free = machine.all(class);
    for node in group.iter().map(|&temp| &graph.nodes[temp]) {
        free &= node.allowed;
        for other in &node.neighbours {
            free -= match colours[*other] {
                _ if group.contains(other) => machine.all(class),
                Some(reg) => machine.aliases(class, reg),
                None => RegMask::EMPTY,
            };
            if free.is_empty() {
                return false;
            }
        }
    }
    let met = |temp: Temp, reg| -> u64 {
        let gain = |&(fixed, saving)| if machine.alias(fixed, reg) { saving } else { 0 };
        graph.nodes[temp].preferences.iter().map(gain).sum()
    };
    let before: u64 = group.iter().filter_map(|&temp| Some(met(temp, colours[temp]?))).sum();
    let ranked = machine.members(class, free).map(|reg| {
        let is_new = group.iter().all(|&temp| colours[temp] != Some(reg));
        let after: u64 = group.iter().map(|&temp| met(temp, reg)).sum();
        (Reverse(after), is_new, machine.position(class, reg), reg)
    });
    let Some((_, _, _, reg)) = ranked.min().filter(|&(Reverse(after), ..)| after + saving > before)
    else {
        return false;
    };
    group.iter().for_each(|&temp| colours[temp] = Some(reg));
    true
}
