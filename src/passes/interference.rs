//! The interference graph of a draft, with what colouring needs to know about each node.
//!
//! Fixed registers are not nodes. A conflict with one takes a register out of the node's
//! [`allowed`](Node::allowed) set, and a copy to or from one becomes a preference.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::draft::{Draft, Temp};
use super::spill_everywhere;
use crate::analysis::liveness::{FixedLiveness, LiveSet, Liveness};
use crate::analysis::survivors::Survivors;
use crate::cost::{Cost, Overhead};
use crate::problem::{
    Class, End, Frequency, InstData, Location, Machine, Reg, RegMask, Site, Step, UnitSet,
};

#[derive(Clone, Debug)]
pub struct Node {
    pub class: Class,
    pub allowed: RegMask,
    pub neighbours: Vec<Temp>,
    /// What spilling it everywhere would add, or [`Node::UNSPILLABLE`].
    pub spill_cost: Cost,
    /// Fixed registers that it is copied to or from, and what sharing one would save.
    pub preferences: SmallVec<[(Reg, Cost); 1]>,
    /// Whether any step names it.
    pub is_used: bool,
}

impl Node {
    pub const UNSPILLABLE: Cost = Cost::MAX;
}

/// A copy between two nodes, which vanishes if their registers coincide.
#[derive(Clone, Copy, Debug)]
pub struct Affinity {
    pub ends: [Temp; 2],
    pub saving: Cost,
    /// Whether it copies the whole value within one class, so that the nodes could be merged.
    pub is_move: bool,
}

#[derive(Clone, Debug)]
pub struct Graph {
    pub nodes: PrimaryMap<Temp, Node>,
    pub affinities: Vec<Affinity>,
    edges: FxHashSet<(Temp, Temp)>,
}

impl Graph {
    pub fn of(draft: &Draft) -> Self {
        let problem = draft.problem;
        let nodes = draft.temps.iter().map(|(temp, data)| Node {
            class: draft.class(temp),
            allowed: problem.machine.all(draft.class(temp)),
            neighbours: Vec::new(),
            spill_cost: if data.is_short { Node::UNSPILLABLE } else { 0 },
            preferences: SmallVec::new(),
            is_used: false,
        });
        let graph =
            Self { nodes: nodes.collect(), affinities: Vec::new(), edges: FxHashSet::default() };
        let mut builder = Builder {
            draft,
            machine: &problem.machine,
            survivors: Survivors::of(problem),
            graph,
            live: LiveSet::default(),
        };
        let liveness = Liveness::of_registers(problem, &draft.code);
        for site in draft.code.sites() {
            builder.site(site, &liveness, &draft.fixed);
        }
        builder.graph
    }

    pub fn interfere(&self, a: Temp, b: Temp) -> bool {
        self.edges.contains(&(a.min(b), a.max(b)))
    }

    /// Returns whether the edge is new.
    pub fn add_edge(&mut self, a: Temp, b: Temp) -> bool {
        let new = a != b && self.edges.insert((a.min(b), a.max(b)));
        if new {
            self.nodes[a].neighbours.push(b);
            self.nodes[b].neighbours.push(a);
        }
        new
    }

    /// For Graphviz. Copies are dotted.
    pub fn dot(&self, draft: &Draft) -> String {
        let mut text = String::from("graph interference {\n");
        for temp in self.used() {
            let (node, var) = (&self.nodes[temp], draft.problem.var_name(draft.temps[temp].var));
            text +=
                &format!("  {temp} [label=\"{temp}: {var}\\n{} allowed\"]\n", node.allowed.len());
            let later = node.neighbours.iter().filter(|&&other| other > temp);
            text.extend(later.map(|other| format!("  {temp} -- {other}\n")));
        }
        for Affinity { ends: [a, b], .. } in &self.affinities {
            text += &format!("  {a} -- {b} [style=dotted]\n");
        }
        text + "}\n"
    }

    /// The nodes that need a colour.
    pub fn used(&self) -> impl Iterator<Item = Temp> + '_ {
        (0..self.nodes.len()).map(Temp::new).filter(|&temp| self.nodes[temp].is_used)
    }
}

struct Builder<'a> {
    draft: &'a Draft<'a>,
    machine: &'a Machine,
    survivors: Survivors<'a>,
    graph: Graph,
    /// What is live after the step at hand.
    live: LiveSet<Temp>,
}

impl Builder<'_> {
    fn site(&mut self, site: Site, liveness: &Liveness<Temp>, fixed: &FixedLiveness) {
        let problem = self.draft.problem;
        let frequency = site.frequency(problem);
        let mut fixed_live = fixed.live_out(site);
        self.live.reset(liveness.live_out(site));
        for step in self.draft.code[site].iter().rev() {
            self.step(step, fixed_live, frequency);
            self.live.step_back(problem, step, Location::register);
            fixed.step_back(step, &mut fixed_live);
        }
        let Site::Block(block) = site else { return };
        let incoming = problem.blocks[block].predecessors.iter();
        for clobbers in incoming.filter_map(|&edge| problem.edges[edge].clobbers) {
            for &temp in self.live.members() {
                let node = &mut self.graph.nodes[temp];
                node.allowed &= self.survivors.of_clobbers(Some(clobbers), node.class);
            }
        }
    }

    fn step(&mut self, step: &Step<Temp>, fixed_live: UnitSet, frequency: Frequency) {
        let problem = self.draft.problem;
        let mut written: SmallVec<[Temp; 4]> = SmallVec::new();
        step.for_each_location(problem, |location, access| {
            if let Location::Register(temp) = location {
                self.graph.nodes[temp].is_used = true;
                written.extend(access.writes().then_some(temp));
            }
        });
        spill_everywhere::prices(self.draft, step, |temp, price| {
            let cost = &mut self.graph.nodes[temp].spill_cost;
            if *cost != Node::UNSPILLABLE {
                *cost = cost.saturating_add(price * frequency).min(Node::UNSPILLABLE - 1);
            }
        });

        // Chaitin's exception: a move's ends hold one value, so the move does not set them apart.
        let mut source = None;
        match *step {
            Step::Move { to, from, .. } => {
                source = Some(from);
                let saving = Overhead::Move.at(frequency);
                self.graph.affinities.push(Affinity { ends: [to, from], saving, is_move: true });
            }
            Step::Recompute { recipe, to, .. } => {
                self.graph.nodes[to].allowed &= problem.recipes[recipe].allowed;
            }
            Step::Inst { inst, ref locations, .. } => {
                let data = &problem.insts[inst];
                self.operands(data, locations);
                self.crossing(data, locations, &written);
                self.copy(data, locations, Overhead::Move.at(frequency));
            }
            Step::Spill { .. } | Step::Reload { .. } | Step::Swap { .. } => {}
        }
        for &temp in &written {
            self.forbid(temp, fixed_live);
            for &other in self.live.members().iter().chain(&written) {
                if Some(other) != source {
                    conflict(&mut self.graph, self.machine, temp, other);
                }
            }
        }
    }

    /// What an instruction demands of its own operands.
    fn operands(&mut self, data: &InstData, locations: &[Location<Temp>]) {
        let machine = self.machine;
        let in_registers =
            || data.operands.iter().zip(locations).filter_map(|(o, l)| Some((o, l.register()?)));
        for (operand, temp) in in_registers() {
            self.graph.nodes[temp].allowed &= operand.allowed;
            if operand.access.reads() {
                self.forbid(temp, data.fixed_units(machine, |fixed| fixed.early));
            }
            if operand.access.writes() {
                self.forbid(temp, data.fixed_writes(machine));
            }
            if operand.early {
                self.forbid(temp, data.fixed_reads(machine));
                for (_, input) in in_registers().filter(|(input, _)| input.access.reads()) {
                    conflict(&mut self.graph, machine, temp, input);
                }
            }
        }
    }

    /// What an instruction does to the values that live through it.
    fn crossing(&mut self, data: &InstData, locations: &[Location<Temp>], written: &[Temp]) {
        let machine = self.machine;
        let destroyed = data.fixed_writes(machine);
        if data.clobbers.is_none() && !machine.allocatable_units().overlaps(destroyed) {
            return;
        }
        for &temp in self.live.members().iter().filter(|temp| !written.contains(temp)) {
            let node = &mut self.graph.nodes[temp];
            let mut safe = self.survivors.of_inst(data, node.class);
            if locations == [Location::Register(temp)] {
                safe |= self.survivors.of_own_copy(data, node.class);
            }
            node.allowed &= safe;
        }
    }

    fn copy(&mut self, data: &InstData, locations: &[Location<Temp>], saving: Cost) {
        let temp = |index: usize| locations[index].register();
        match data.copy_ends() {
            Some((End::Operand(to), End::Operand(from))) => {
                if let Some((to, from)) = temp(to).zip(temp(from)) {
                    self.graph.affinities.push(Affinity {
                        ends: [to, from],
                        saving,
                        is_move: false,
                    });
                }
            }
            Some(
                (End::Operand(index), End::Fixed(reg)) | (End::Fixed(reg), End::Operand(index)),
            ) => {
                if let Some(temp) = temp(index) {
                    self.graph.nodes[temp].preferences.push((reg, saving));
                }
            }
            _ => {}
        }
    }

    fn forbid(&mut self, temp: Temp, units: UnitSet) {
        let node = &mut self.graph.nodes[temp];
        node.allowed -= self.machine.touching(node.class, units);
    }
}

/// Keeps `a` and `b` apart, which takes an edge only if their classes can alias.
fn conflict(graph: &mut Graph, machine: &Machine, a: Temp, b: Temp) {
    let units = |temp: Temp| machine.class_units(graph.nodes[temp].class);
    if units(a).overlaps(units(b)) {
        graph.add_edge(a, b);
    }
}
