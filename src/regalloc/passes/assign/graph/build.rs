//! Walks the code backwards, and enters in a graph what each step demands.

use bitflags::bitflags;
use smallvec::SmallVec;

use super::{Affinity, Graph, Node};
use crate::regalloc::analysis::liveness::LiveSet;
use crate::regalloc::analysis::preserved::PreservedRegs;
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::spill::spill_prices;
use crate::regalloc::passes::{CopyEnd, VCode};
use crate::regalloc::problem::{Frequency, InstData, Location, Machine, Site, Step, Temp, UnitSet};

bitflags! {
    /// What to find out besides each node's allowed registers and its copies.
    #[derive(Clone, Copy)]
    pub struct Findings: u8 {
        const EDGES = 1;
        const SPILL_COSTS = 1 << 1;
    }
}

pub struct Builder<'a> {
    vcode: &'a VCode<'a>,
    machine: &'a Machine,
    preserved: PreservedRegs<'a>,
    graph: &'a mut Graph,
    findings: Findings,
    /// What is live after the step at hand.
    pub live: LiveSet<Temp>,
}

impl<'a> Builder<'a> {
    /// Gives `graph` a node for each temporary that has none yet.
    pub fn new(vcode: &'a VCode, graph: &'a mut Graph, findings: Findings) -> Self {
        let (machine, known) = (&*vcode.problem.machine, graph.nodes.len());
        graph.nodes.reserve(vcode.temps.len() - known);
        for (temp, data) in vcode.temps.iter().skip(known) {
            graph.nodes.push(Node {
                class: vcode.class(temp),
                allowed: machine.all(vcode.class(temp)),
                neighbours: Vec::new(),
                spill_cost: if data.is_unspillable { Node::UNSPILLABLE } else { 0 },
                preferences: SmallVec::new(),
                is_used: false,
            });
        }
        let preserved = PreservedRegs::of(vcode.problem);
        Self { vcode, machine, preserved, graph, findings, live: LiveSet::default() }
    }

    pub fn graph(&self) -> &Graph {
        self.graph
    }

    /// `observe` sees each step, the last first, with what is live after it.
    pub fn site(
        &mut self,
        site: Site,
        live_out: &[Temp],
        mut observe: impl FnMut(&Step<Temp>, &[Temp]),
    ) {
        let (problem, fixed) = (self.vcode.problem, &self.vcode.fixed);
        let frequency = site.frequency(problem);
        let mut fixed_live = fixed.live_out(site);
        self.live.reset(live_out);
        for step in self.vcode.code[site].iter().rev() {
            observe(step, self.live.members());
            self.step(step, fixed_live, frequency);
            self.live.step_back(problem, step, Location::register);
            fixed.step_back(step, &mut fixed_live);
        }
        let Site::Block(block) = site else { return };
        let incoming = problem.blocks[block].predecessors.iter();
        for clobbers in incoming.filter_map(|&edge| problem.edges[edge].clobbers) {
            for &temp in self.live.members() {
                let node = &mut self.graph.nodes[temp];
                node.allowed &= self.preserved.of_clobbers(Some(clobbers), node.class);
            }
        }
    }

    /// `fixed_live` is what fixed registers hold after `step`.
    pub fn step(&mut self, step: &Step<Temp>, fixed_live: UnitSet, frequency: Frequency) {
        let problem = self.vcode.problem;
        let mut written: SmallVec<[Temp; 4]> = SmallVec::new();
        step.for_each_location(problem, |location, access| {
            if let Location::Register(temp) = location {
                self.graph.nodes[temp].is_used = true;
                written.extend(access.writes().then_some(temp));
            }
        });
        if self.findings.contains(Findings::SPILL_COSTS) {
            spill_prices(self.vcode, step, |temp, price| {
                let cost = &mut self.graph.nodes[temp].spill_cost;
                if *cost != Node::UNSPILLABLE {
                    *cost = cost.saturating_add(price * frequency).min(Node::UNSPILLABLE - 1);
                }
            });
        }

        // Chaitin's exception: a move's ends hold one value, so the move does not set them apart.
        let mut source = None;
        match *step {
            Step::Move { from, .. } => source = Some(from),
            Step::Recompute { remat, to, .. } => {
                self.graph.nodes[to].allowed &= problem.remats[remat].allowed;
            }
            Step::Inst { inst, ref locations, .. } => {
                let data = &problem.insts[inst];
                self.operands(data, locations);
                self.crossing(data, locations, &written);
            }
            Step::Spill { .. } | Step::Reload { .. } | Step::Swap { .. } => {}
        }
        self.copy(step, Overhead::Move.at(frequency));
        for &temp in &written {
            self.forbid(temp, fixed_live);
            if self.findings.contains(Findings::EDGES) {
                let others = self.live.members().iter().chain(&written);
                for &other in others.filter(|&&other| Some(other) != source) {
                    self.graph.separate(self.machine, temp, other);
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
                    self.graph.separate(machine, temp, input);
                }
            }
        }
    }

    /// What an instruction does to the values that live through it.
    fn crossing(&mut self, data: &InstData, locations: &[Location<Temp>], written: &[Temp]) {
        let machine = self.machine;
        if !data.destroys_registers(machine) {
            return;
        }
        for &temp in self.live.members().iter().filter(|temp| !written.contains(temp)) {
            let (node, is_source) =
                (&mut self.graph.nodes[temp], locations == [Location::Register(temp)]);
            node.allowed &= self.preserved.of_operand(data, node.class, is_source);
        }
    }

    fn copy(&mut self, step: &Step<Temp>, saving: Cost) {
        use CopyEnd::{Fixed, Virtual};
        match self.vcode.copy_ends(step) {
            Some([Virtual(to), Virtual(from)]) => {
                let is_move = step.inst().is_none();
                self.graph.affinities.push(Affinity { ends: [to, from], saving, is_move });
            }
            Some([Virtual(temp), Fixed(reg)] | [Fixed(reg), Virtual(temp)]) => {
                self.graph.nodes[temp].preferences.push((reg, saving));
            }
            _ => {}
        }
    }

    fn forbid(&mut self, temp: Temp, units: UnitSet) {
        let node = &mut self.graph.nodes[temp];
        node.allowed -= self.machine.touching(node.class, units);
    }
}
