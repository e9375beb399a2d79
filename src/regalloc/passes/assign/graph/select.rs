//! Gives the nodes of a graph their registers, in an order that the allocator chooses.
//!
//! Any free register would be correct. The one taken is the one that saves the most copies, spoils
//! the fewest for nodes still to come, and does not make the prologue save another register.

use cranelift_entity::SecondaryMap;

use super::Graph;
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::frame;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::spill::spill_everywhere;
use crate::regalloc::passes::{AllocResult, OutOfRegisters, VCode};
use crate::regalloc::problem::{Allocation, Machine, Problem, Reg, RegMask, Temp, UnitSet};

pub type Colours = SecondaryMap<Temp, Option<Reg>>;

/// The groups of temporaries that are to share a slot.
type Spills = Vec<Vec<Temp>>;

/// Chaitin's outer loop: build the graph, try to colour it, spill what failed, and start afresh.
/// `colour` either gives every leader of the graph a register, or returns something to spill.
pub fn until_coloured(
    mut vcode: VCode,
    dump: &mut Dump,
    colour: impl Fn(&VCode, &mut Graph, &mut Colours) -> AllocResult<Spills>,
) -> AllocResult {
    loop {
        let (mut graph, mut colours) = (Graph::of(&vcode), Colours::new());
        dump.add("interference.dot", || graph.dot(&vcode));
        let spills = colour(&vcode, &mut graph, &mut colours)?;
        if spills.is_empty() {
            return Ok(coloured(&vcode, &graph, &colours));
        }
        spill_everywhere(&mut vcode, &spills);
        dump.add("spilled.txt", || vcode.listing());
    }
}

/// Adds the leaders in `order` to `colours`. Returns the groups of coalesced temporaries that found
/// no register, or lost theirs, and must be spilled.
pub fn select(
    vcode: &VCode,
    graph: &Graph,
    order: impl IntoIterator<Item = Temp>,
    colours: &mut Colours,
) -> AllocResult<Spills> {
    let mut selector = Selector::new(vcode, graph, colours);
    let mut spilled = Vec::new();
    for temp in order {
        spilled.extend(selector.colour_or_spill(temp)?);
    }
    Ok(graph.groups(spilled))
}

/// The code with each temporary in its leader's register.
pub fn coloured(vcode: &VCode, graph: &Graph, colours: &Colours) -> Allocation {
    vcode.code.map_registers(|temp| colours[graph.leader(temp)].expect("every node is coloured"))
}

pub struct Selector<'a> {
    vcode: &'a VCode<'a>,
    problem: &'a Problem,
    machine: &'a Machine,
    graph: &'a Graph,
    colours: &'a mut Colours,
    /// By leader: the leaders that it is copied to or from, and what each copy costs.
    partners: SecondaryMap<Temp, Vec<(Temp, Cost)>>,
    /// By leader: the register that it would gain most from, and how much.
    hint: SecondaryMap<Temp, Option<(Reg, Cost)>>,
    /// The callee-saved units that nothing uses yet.
    unsaved: UnitSet,
}

impl<'a> Selector<'a> {
    pub fn new(vcode: &'a VCode, graph: &'a Graph, colours: &'a mut Colours) -> Self {
        let problem = vcode.problem;
        let mut this = Self {
            vcode,
            problem,
            machine: &problem.machine,
            graph,
            colours,
            partners: SecondaryMap::new(),
            hint: SecondaryMap::new(),
            unsaved: problem.callee_saved_units(),
        };
        for reg in graph.used().filter_map(|temp| this.colours[temp]).collect::<Vec<_>>() {
            this.note_use(reg);
        }
        for affinity in &graph.affinities {
            let [a, b] = affinity.ends.map(|temp| graph.leader(temp));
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

    fn suggest(&mut self, temp: Temp, reg: Reg, saving: Cost) {
        let node = &self.graph.nodes[temp];
        let possible = !(self.machine.aliases(node.class, reg) & node.allowed).is_empty();
        if possible && self.hint[temp].is_none_or(|(_, best)| saving > best) {
            self.hint[temp] = Some((reg, saving));
        }
    }

    fn coloured_neighbours(&self, temp: Temp) -> impl Iterator<Item = (Temp, Reg)> {
        let neighbours = self.graph.nodes[temp].neighbours.iter();
        neighbours.filter_map(|&other| Some((other, self.colours[other]?)))
    }

    /// The registers that `temp` could take now.
    pub fn free(&self, temp: Temp) -> RegMask {
        let node = &self.graph.nodes[temp];
        (self.coloured_neighbours(temp))
            .fold(node.allowed, |free, (_, reg)| free - self.machine.aliases(node.class, reg))
    }

    /// Gives one register to all of `group`, which are of one class and do not interfere. Returns
    /// whether any was free.
    pub fn colour(&mut self, group: &[Temp]) -> bool {
        let class = self.graph.nodes[group[0]].class;
        let free = group.iter().fold(self.machine.all(class), |free, &temp| free & self.free(temp));
        let mut gains = [0; RegMask::CAPACITY];
        group.iter().for_each(|&temp| self.add_gains(temp, free, &mut gains));
        let save = Overhead::CalleeSave.at(self.problem.entry_frequency());
        for position in self.machine.touching(class, self.unsaved).iter() {
            gains[position] -= 2 * save as i64;
        }
        let Some(position) = free.iter().min_by_key(|&position| -gains[position]) else {
            return false;
        };
        let reg = self.machine.member(class, position);
        self.note_use(reg);
        for &temp in group {
            self.colours[temp] = Some(reg);
            for (partner, saving) in std::mem::take(&mut self.partners[temp]) {
                self.suggest(partner, reg, saving);
            }
        }
        true
    }

    /// Returns what must be spilled: nothing if a register is free, and otherwise `temp`, or
    /// neighbours that free one for it.
    pub fn colour_or_spill(&mut self, temp: Temp) -> AllocResult<Vec<Temp>> {
        if self.colour(&[temp]) {
            return Ok(Vec::new());
        }
        self.choose_spills(temp).ok_or_else(|| OutOfRegisters(self.vcode.first_inst(temp)))
    }

    fn note_use(&mut self, reg: Reg) {
        if self.machine.units(reg).overlaps(self.unsaved) {
            for saved in frame::saves_for(self.problem, reg) {
                self.unsaved -= self.machine.units(saved);
            }
        }
    }

    /// Adds what each of the `free` registers is worth to `temp`, in half units of cost.
    fn add_gains(&self, temp: Temp, free: RegMask, gains: &mut [i64]) {
        let (machine, node) = (self.machine, &self.graph.nodes[temp]);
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
            match (self.colours[partner], self.hint[partner]) {
                (Some(reg), _) => credit(sharing(reg), 2 * saving as i64),
                (None, Some((reg, gain))) => credit(sharing(reg), saving.min(gain) as i64),
                (None, None) => {}
            }
        }
        for &other in &node.neighbours {
            if let (true, None, Some((reg, saving))) =
                (self.graph.is_leader(other), self.colours[other], self.hint[other])
            {
                credit(sharing(reg), -(saving as i64));
            }
        }
    }

    /// Decides what to spill now that `temp` has no register: itself, or if it cannot be spilled,
    /// the cheapest neighbours that hold one of its registers.
    fn choose_spills(&mut self, temp: Temp) -> Option<Vec<Temp>> {
        let (machine, nodes) = (self.machine, &self.graph.nodes);
        let node = &nodes[temp];
        if node.is_spillable() {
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
        if evicted.iter().any(|&other| !nodes[other].is_spillable()) {
            return None;
        }
        for &other in &evicted {
            self.colours[other] = None;
        }
        self.colour(&[temp]).then_some(evicted)
    }
}
