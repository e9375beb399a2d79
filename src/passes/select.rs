//! Gives the nodes of a graph their registers, in an order that the allocator chooses.
//!
//! Any free register would be correct. The one taken is the one that saves the most copies, spoils
//! the fewest for nodes still to come, and does not make the prologue save another register.

use cranelift_entity::SecondaryMap;

use super::OutOfRegisters;
use super::draft::{Draft, Temp};
use super::interference::{Graph, Node};
use crate::cost::{Cost, Overhead};
use crate::problem::{Machine, Problem, Reg, RegMask, UnitSet};

/// The graph's nodes after coalescing: each temporary follows its leader.
pub type Leaders = SecondaryMap<Temp, Option<Temp>>;

pub type Colours = SecondaryMap<Temp, Option<Reg>>;

/// Adds the leaders in `order` to `colours`. Returns the groups of coalesced temporaries that found
/// no register, or lost theirs, and must be spilled.
pub fn select(
    draft: &Draft,
    graph: &Graph,
    leaders: &Leaders,
    order: impl Iterator<Item = Temp>,
    colours: &mut Colours,
) -> Result<Vec<Vec<Temp>>, OutOfRegisters> {
    let mut selector = Selector::new(draft.problem, graph, leaders, colours);
    let mut spilled = Vec::new();
    for temp in order {
        if !selector.colour(temp) {
            let evicted = selector.make_room(temp);
            spilled.extend(evicted.ok_or_else(|| OutOfRegisters(draft.first_inst(temp)))?);
        }
    }
    if spilled.is_empty() {
        return Ok(Vec::new());
    }
    let mut members: SecondaryMap<Temp, Vec<Temp>> = SecondaryMap::new();
    for temp in graph.used() {
        members[selector.leader(temp)].push(temp);
    }
    Ok(spilled.into_iter().map(|temp| std::mem::take(&mut members[temp])).collect())
}

struct Selector<'a> {
    problem: &'a Problem,
    machine: &'a Machine,
    graph: &'a Graph,
    leaders: &'a Leaders,
    colours: &'a mut Colours,
    /// By leader: the leaders that it is copied to or from, and what each copy costs.
    partners: SecondaryMap<Temp, Vec<(Temp, Cost)>>,
    /// By leader: the register that it would gain most from, and how much.
    favourite: SecondaryMap<Temp, Option<(Reg, Cost)>>,
    /// The callee-saved units that nothing uses yet.
    unsaved: UnitSet,
}

impl<'a> Selector<'a> {
    fn new(
        problem: &'a Problem,
        graph: &'a Graph,
        leaders: &'a Leaders,
        colours: &'a mut Colours,
    ) -> Self {
        let mut this = Self {
            problem,
            machine: &problem.machine,
            graph,
            leaders,
            colours,
            partners: SecondaryMap::new(),
            favourite: SecondaryMap::new(),
            unsaved: problem.callee_saved_units(),
        };
        for reg in graph.used().filter_map(|temp| this.colours[temp]).collect::<Vec<_>>() {
            this.note_use(reg);
        }
        for affinity in &graph.affinities {
            let [a, b] = affinity.ends.map(|temp| this.leader(temp));
            if a != b {
                this.partners[a].push((b, affinity.saving));
                this.partners[b].push((a, affinity.saving));
            }
        }
        for (temp, node) in &graph.nodes {
            for &(reg, saving) in &node.preferences {
                this.suggest(temp, reg, saving);
            }
        }
        this
    }

    fn leader(&self, temp: Temp) -> Temp {
        self.leaders[temp].unwrap_or(temp)
    }

    fn suggest(&mut self, temp: Temp, reg: Reg, saving: Cost) {
        let node = &self.graph.nodes[temp];
        let possible = !(self.machine.aliases(node.class, reg) & node.allowed).is_empty();
        if possible && self.favourite[temp].is_none_or(|(_, best)| saving > best) {
            self.favourite[temp] = Some((reg, saving));
        }
    }

    fn coloured_neighbours(&self, temp: Temp) -> impl Iterator<Item = (Temp, Reg)> {
        let neighbours = self.graph.nodes[temp].neighbours.iter();
        neighbours.filter_map(|&other| Some((other, self.colours[other]?)))
    }

    /// Returns whether a register was free.
    fn colour(&mut self, temp: Temp) -> bool {
        let (machine, node) = (self.machine, &self.graph.nodes[temp]);
        let free = (self.coloured_neighbours(temp))
            .fold(node.allowed, |free, (_, reg)| free - machine.aliases(node.class, reg));
        let gains = self.gains(temp, free);
        let Some(position) = free.iter().min_by_key(|&position| -gains[position]) else {
            return false;
        };
        let reg = machine.member(node.class, position);
        self.colours[temp] = Some(reg);
        self.note_use(reg);
        for (partner, saving) in std::mem::take(&mut self.partners[temp]) {
            self.suggest(partner, reg, saving);
        }
        true
    }

    fn note_use(&mut self, reg: Reg) {
        if self.machine.units(reg).overlaps(self.unsaved) {
            for &saved in
                self.problem.frame.callee_saved.iter().filter(|&&s| self.machine.alias(s, reg))
            {
                self.unsaved -= self.machine.units(saved);
            }
        }
    }

    /// What each of the `free` registers is worth to `temp`, in half units of cost.
    fn gains(&self, temp: Temp, free: RegMask) -> [i64; RegMask::CAPACITY] {
        let (machine, node) = (self.machine, &self.graph.nodes[temp]);
        let mut gains = [0; RegMask::CAPACITY];
        let mut credit = |registers: RegMask, gain: i64| {
            for position in (registers & free).iter() {
                gains[position] += gain;
            }
        };
        let sharing = |reg| machine.aliases(node.class, reg);
        for &(reg, saving) in &node.preferences {
            credit(sharing(reg), 2 * saving as i64);
        }
        // What may yet happen counts half.
        for &(partner, saving) in &self.partners[temp] {
            match (self.colours[partner], self.favourite[partner]) {
                (Some(reg), _) => credit(sharing(reg), 2 * saving as i64),
                (None, Some((reg, gain))) => credit(sharing(reg), saving.min(gain) as i64),
                (None, None) => {}
            }
        }
        for &other in &node.neighbours {
            if let (None, None, Some((reg, saving))) =
                (self.leaders[other], self.colours[other], self.favourite[other])
            {
                credit(sharing(reg), -(saving as i64));
            }
        }
        let save = Overhead::CalleeSave.at(self.problem.blocks[self.problem.entry()].frequency);
        credit(machine.touching(node.class, self.unsaved), -2 * save as i64);
        gains
    }

    /// Decides what to spill now that `temp` has no register: itself, or if it cannot be spilled,
    /// the cheapest neighbours that hold one of its registers.
    fn make_room(&mut self, temp: Temp) -> Option<Vec<Temp>> {
        let (machine, nodes) = (self.machine, &self.graph.nodes);
        let node = &nodes[temp];
        if node.spill_cost != Node::UNSPILLABLE {
            return Some(vec![temp]);
        }
        let holders = |position: usize| -> Vec<Temp> {
            let wanted = machine.member(node.class, position);
            let holders = self.coloured_neighbours(temp).filter(|&(_, r)| machine.alias(r, wanted));
            holders.map(|(other, _)| other).collect()
        };
        let price = |temps: &Vec<Temp>| {
            temps.iter().fold(0, |sum: Cost, &other| sum.saturating_add(nodes[other].spill_cost))
        };
        let evicted = node.allowed.iter().map(holders).min_by_key(price)?;
        if evicted.iter().any(|&other| nodes[other].spill_cost == Node::UNSPILLABLE) {
            return None;
        }
        for &other in &evicted {
            self.colours[other] = None;
        }
        self.colour(temp).then_some(evicted)
    }
}
