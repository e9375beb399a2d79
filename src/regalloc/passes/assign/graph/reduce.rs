//! The steps that take an interference graph apart: simplify, coalesce, freeze and pick a spill.
//! The graph allocators differ in how they put these together.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use cranelift_entity::SecondaryMap;

use super::Graph;
use super::colourability::{Colourability, Degrees};
use crate::regalloc::cost::Cost;
use crate::regalloc::problem::{Machine, RegMask, Temp};

/// When the ends of a move may be merged, given that they could share a register.
#[derive(Clone, Copy)]
pub enum Coalescing {
    Aggressive,
    Briggs,
    BriggsOrGeorge,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Status {
    /// Unused, simplified or merged into another.
    #[default]
    Removed,
    /// Sure of a register, and in no open move.
    Simplifiable,
    /// Sure of a register, and in an open move.
    Freezable,
    /// Not sure of a register.
    Significant,
}

#[derive(Clone, Default)]
struct State {
    status: Status,
    /// Of the neighbours that are still in the graph.
    degrees: Degrees,
    moves: Vec<usize>,
    open_moves: u32,
    /// The moves that failed their test and have not been tried since.
    waiting_moves: Vec<usize>,
}

struct Move {
    ends: [Temp; 2],
    is_open: bool,
}

pub struct Reducer<'a> {
    graph: &'a mut Graph,
    colourability: Colourability,
    states: SecondaryMap<Temp, State>,
    /// The most frequent first.
    moves: Vec<Move>,
    ready_moves: BTreeSet<usize>,
    /// The cheapest first, so that the dearest choose their registers first.
    simplifiable: BTreeSet<(Cost, Temp)>,
    freezable: BTreeSet<(Cost, Temp)>,
    /// May hold nodes that have left, and ranks that are out of date.
    significant: BinaryHeap<Reverse<(Cost, Temp)>>,
    /// The nodes that have been taken out, in that order.
    stack: Vec<Temp>,
}

impl<'a> Reducer<'a> {
    pub fn new(machine: &Machine, graph: &'a mut Graph) -> Self {
        // An unspillable temporary stays out of moves: merged, it would make its partner
        // unspillable.
        let spillable = |temp: &Temp| graph.nodes[*temp].is_spillable();
        let mut copies: Vec<_> =
            graph.affinities.iter().filter(|a| a.is_move && a.ends.iter().all(spillable)).collect();
        copies.sort_by_key(|affinity| Reverse(affinity.saving));
        let moves = copies.iter().map(|a| Move { ends: a.ends, is_open: true }).collect();
        Self::with_moves(machine, graph, moves)
    }

    /// For a graph that has been coalesced already.
    pub fn without_moves(machine: &Machine, graph: &'a mut Graph) -> Self {
        Self::with_moves(machine, graph, Vec::new())
    }

    fn with_moves(machine: &Machine, graph: &'a mut Graph, moves: Vec<Move>) -> Self {
        let colourability = Colourability::new(machine, graph);
        let mut states: SecondaryMap<Temp, State> = SecondaryMap::with_capacity(graph.nodes.len());
        for (index, copy) in moves.iter().enumerate() {
            for temp in copy.ends {
                states[temp].moves.push(index);
                states[temp].open_moves += 1;
            }
        }
        let is_present = |temp: &Temp| graph.nodes[*temp].is_used && graph.is_leader(*temp);
        let used: Vec<Temp> = graph.nodes.keys().filter(is_present).collect();
        for &temp in &used {
            let mut degrees = colourability.no_neighbours();
            for other in graph.nodes[temp].neighbours.iter().copied().filter(is_present) {
                *colourability.count(&mut degrees, graph.nodes[other].class) += 1;
            }
            states[temp].degrees = degrees;
        }
        let mut this = Self {
            graph,
            colourability,
            states,
            ready_moves: (0..moves.len()).collect(),
            moves,
            simplifiable: BTreeSet::new(),
            freezable: BTreeSet::new(),
            significant: BinaryHeap::new(),
            stack: Vec::new(),
        };
        for temp in used {
            this.classify(temp);
        }
        this
    }

    /// Takes out a node that is sure of a register and is in no open move, if there is one.
    pub fn simplify(&mut self) -> bool {
        self.simplifiable.pop_first().map(|(_, temp)| self.push(temp)).is_some()
    }

    /// Tries the most frequent move that is worth trying, if there is one.
    pub fn coalesce(&mut self, rule: Coalescing) -> bool {
        self.ready_moves.pop_first().map(|index| self.try_move(index, rule)).is_some()
    }

    /// Coalesces what `rule` allows, and gives up on the other moves.
    pub fn coalesce_all(&mut self, rule: Coalescing) {
        while self.coalesce(rule) {}
        (0..self.moves.len()).for_each(|index| self.close(index));
    }

    /// Gives up on the moves of a node that is sure of a register, if there is one.
    pub fn freeze(&mut self) -> bool {
        self.freezable.pop_first().map(|(_, temp)| self.give_up_on(temp)).is_some()
    }

    /// Takes out the node that is cheapest to spill, of those that are not sure of a register.
    pub fn take_significant(&mut self) -> Option<Temp> {
        let temp = self.cheapest_to_spill()?;
        self.give_up_on(temp);
        self.push(temp);
        Some(temp)
    }

    /// Takes out every node, sure of a register or not, and returns the order for colouring.
    pub fn optimistic_order(mut self) -> Vec<Temp> {
        while self.simplify() || self.take_significant().is_some() {}
        self.order()
    }

    /// The nodes that have been taken out, the last first.
    pub fn order(mut self) -> Vec<Temp> {
        self.stack.reverse();
        self.stack
    }

    fn neighbours(&self, temp: Temp) -> impl Iterator<Item = Temp> {
        let all = self.graph.nodes[temp].neighbours.iter().copied();
        all.filter(|&other| self.states[other].status != Status::Removed)
    }

    /// Puts `temp` on the worklist where it now belongs.
    fn classify(&mut self, temp: Temp) {
        let (node, state) = (&self.graph.nodes[temp], &self.states[temp]);
        let status =
            match self.colourability.is_colourable(node.class, node.allowed, &state.degrees) {
                false => Status::Significant,
                true if state.open_moves > 0 => Status::Freezable,
                true => Status::Simplifiable,
            };
        self.set_status(temp, status);
    }

    fn set_status(&mut self, temp: Temp, status: Status) {
        let old = std::mem::replace(&mut self.states[temp].status, status);
        if old == status {
            return;
        }
        let key = (self.graph.nodes[temp].spill_cost, temp);
        match old {
            Status::Simplifiable => _ = self.simplifiable.remove(&key),
            Status::Freezable => _ = self.freezable.remove(&key),
            Status::Significant | Status::Removed => {}
        }
        match status {
            Status::Simplifiable => _ = self.simplifiable.insert(key),
            Status::Freezable => _ = self.freezable.insert(key),
            Status::Significant => self.significant.push(Reverse((self.spill_rank(temp), temp))),
            Status::Removed => {}
        }
    }

    fn push(&mut self, temp: Temp) {
        self.set_status(temp, Status::Removed);
        self.stack.push(temp);
        for other in self.neighbours(temp).collect::<Vec<_>>() {
            self.lose_neighbour(other, temp);
        }
    }

    fn lose_neighbour(&mut self, temp: Temp, lost: Temp) {
        *self.colourability.count(&mut self.states[temp].degrees, self.graph.nodes[lost].class) -=
            1;
        if self.states[temp].status != Status::Significant {
            return;
        }
        self.classify(temp);
        if self.states[temp].status != Status::Significant {
            for affected in self.neighbours(temp).chain([temp]).collect::<Vec<_>>() {
                self.retry_moves(affected);
            }
        }
    }

    fn retry_moves(&mut self, temp: Temp) {
        let waiting = self.states[temp].waiting_moves.drain(..);
        self.ready_moves.extend(waiting.filter(|&index| self.moves[index].is_open));
    }

    fn try_move(&mut self, index: usize, rule: Coalescing) {
        let mut ends = self.moves[index].ends.map(|temp| self.graph.leader(temp));
        ends.sort_by_key(|&temp| self.graph.nodes[temp].neighbours.len());
        let [small, large] = ends;
        let allowed = self.graph.nodes[small].allowed & self.graph.nodes[large].allowed;
        let is_safe = || match rule {
            Coalescing::Aggressive => true,
            Coalescing::Briggs => self.briggs(small, large, allowed),
            Coalescing::BriggsOrGeorge => {
                self.george(small, large, allowed) || self.briggs(small, large, allowed)
            }
        };
        if small == large || allowed.is_empty() || self.graph.interfere(small, large) {
            self.close(index);
        } else if is_safe() {
            self.close(index);
            self.merge(small, large);
        } else {
            self.states[small].waiting_moves.push(index);
            self.states[large].waiting_moves.push(index);
        }
    }

    /// `small` brings `large` no constraint, and no significant neighbour, that it lacks.
    fn george(&self, small: Temp, large: Temp, allowed: RegMask) -> bool {
        allowed == self.graph.nodes[large].allowed
            && self.neighbours(small).all(|other| {
                self.states[other].status != Status::Significant
                    || self.graph.interfere(other, large)
            })
    }

    /// The merged node is sure of a register once its insignificant neighbours are gone.
    fn briggs(&self, small: Temp, large: Temp, allowed: RegMask) -> bool {
        let only_small =
            self.neighbours(small).filter(|&other| !self.graph.interfere(other, large));
        let class = self.graph.nodes[large].class;
        let mut degrees = self.colourability.no_neighbours();
        (only_small.chain(self.neighbours(large)))
            .filter(|&other| self.states[other].status == Status::Significant)
            .all(|other| {
                *self.colourability.count(&mut degrees, self.graph.nodes[other].class) += 1;
                self.colourability.is_colourable(class, allowed, &degrees)
            })
    }

    fn merge(&mut self, from: Temp, into: Temp) {
        // Off the worklists while their keys change.
        self.set_status(from, Status::Removed);
        self.set_status(into, Status::Removed);
        self.retry_moves(from);
        let merged = std::mem::take(&mut self.states[from]);
        self.states[into].moves.extend(merged.moves);
        self.states[into].open_moves += merged.open_moves;

        // Simplified neighbours need the edge too: they are coloured after the merged node.
        let mut shared = Vec::new();
        for (other, is_new) in self.graph.merge(from, into) {
            if self.states[other].status == Status::Removed {
                continue;
            }
            if is_new {
                let other_class = self.graph.nodes[other].class;
                *self.colourability.count(&mut self.states[into].degrees, other_class) += 1;
            } else {
                shared.push(other);
            }
        }
        self.classify(into);
        for other in shared {
            self.lose_neighbour(other, from);
        }
    }

    fn close(&mut self, index: usize) {
        if !std::mem::take(&mut self.moves[index].is_open) {
            return;
        }
        self.ready_moves.remove(&index);
        for end in self.moves[index].ends {
            let temp = self.graph.leader(end);
            self.states[temp].open_moves -= 1;
            self.classify(temp);
        }
    }

    /// Stops trying to coalesce `temp`.
    fn give_up_on(&mut self, temp: Temp) {
        for index in std::mem::take(&mut self.states[temp].moves) {
            self.close(index);
        }
    }

    /// Cost per neighbour relieved. Unspillable ones come last, the least constrained first.
    fn spill_rank(&self, temp: Temp) -> Cost {
        let node = &self.graph.nodes[temp];
        if !node.is_spillable() {
            return Cost::MAX - node.allowed.len() as Cost;
        }
        let degree: u32 = self.states[temp].degrees.iter().sum();
        node.spill_cost.min(Cost::MAX >> 9) * 256 / Cost::from(degree + 1)
    }

    fn cheapest_to_spill(&mut self) -> Option<Temp> {
        loop {
            let Reverse((recorded, temp)) = self.significant.pop()?;
            if self.states[temp].status == Status::Significant {
                let rank = self.spill_rank(temp);
                if rank <= recorded {
                    return Some(temp);
                }
                self.significant.push(Reverse((rank, temp)));
            }
        }
    }
}
