//! The interference graph, with what colouring needs to know about each node.
//!
//! Fixed registers are not nodes. A conflict with one takes a register out of the node's
//! [`allowed`](Node::allowed) set, and a copy to or from one becomes a preference.

mod build;
mod colourability;
mod reduce;
mod select;
#[cfg(test)]
mod tests;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::regalloc::analysis::liveness::Liveness;
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Class, Machine, Reg, RegMask, Site, Temp};
pub use build::{Builder, Findings};
pub use reduce::{Coalescing, Reducer};
pub use select::{Colours, Selector, coloured, select, until_coloured};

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

    pub fn is_spillable(&self) -> bool {
        self.spill_cost != Self::UNSPILLABLE
    }
}

/// A copy between two nodes, which vanishes if their registers coincide.
#[derive(Clone, Copy, Debug)]
pub struct Affinity {
    pub ends: [Temp; 2],
    pub saving: Cost,
    /// Whether it copies the whole value within one class, so that the nodes could be merged.
    pub is_move: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: PrimaryMap<Temp, Node>,
    pub affinities: Vec<Affinity>,
    edges: FxHashSet<(Temp, Temp)>,
    merged_into: SecondaryMap<Temp, Option<Temp>>,
}

impl Graph {
    pub fn of(vcode: &VCode) -> Self {
        Self::with(vcode, &Liveness::of_registers(vcode.problem, &vcode.code), Findings::all())
    }

    pub fn with(vcode: &VCode, liveness: &Liveness<Temp>, findings: Findings) -> Self {
        let mut graph = Self::default();
        graph.visit(vcode, liveness, findings, &vcode.code.sites());
        graph
    }

    /// Adds what `sites` demand to what is known.
    pub fn visit(
        &mut self,
        vcode: &VCode,
        liveness: &Liveness<Temp>,
        findings: Findings,
        sites: &[Site],
    ) {
        let mut builder = Builder::new(vcode, self, findings);
        for &site in sites {
            builder.site(site, liveness.live_out(site), |_, _| {});
        }
    }

    /// The node that stands for `temp` after coalescing.
    pub fn leader(&self, mut temp: Temp) -> Temp {
        while let Some(next) = self.merged_into[temp] {
            temp = next;
        }
        temp
    }

    pub fn is_leader(&self, temp: Temp) -> bool {
        self.merged_into[temp].is_none()
    }

    /// By leader: all that it stands for.
    pub fn members(&self) -> SecondaryMap<Temp, Vec<Temp>> {
        let mut members: SecondaryMap<Temp, Vec<Temp>> = SecondaryMap::new();
        self.used().for_each(|temp| members[self.leader(temp)].push(temp));
        members
    }

    /// All that each of `leaders` stands for.
    pub fn groups(&self, leaders: Vec<Temp>) -> Vec<Vec<Temp>> {
        let mut members = if leaders.is_empty() { SecondaryMap::new() } else { self.members() };
        leaders.into_iter().map(|leader| std::mem::take(&mut members[leader])).collect()
    }

    /// Makes `into` stand for `from` too. Returns the neighbours of `from`, each with whether it is
    /// new to `into`.
    pub fn merge(&mut self, from: Temp, into: Temp) -> Vec<(Temp, bool)> {
        let Node { class, allowed, spill_cost, preferences, mut neighbours, .. } =
            self.nodes[from].clone();
        let node = &mut self.nodes[into];
        debug_assert_eq!(class, node.class);
        node.allowed &= allowed;
        node.spill_cost = node.spill_cost.saturating_add(spill_cost).min(Node::UNSPILLABLE - 1);
        node.preferences.extend(preferences);
        self.merged_into[from] = Some(into);
        neighbours.retain(|&other| self.is_leader(other));
        neighbours.into_iter().map(|other| (other, self.add_edge(into, other))).collect()
    }

    /// Keeps `a` and `b` apart, which takes an edge only if their classes can alias.
    pub fn separate(&mut self, machine: &Machine, a: Temp, b: Temp) {
        let units = |temp: Temp| machine.class_units(self.nodes[temp].class);
        if units(a).overlaps(units(b)) {
            self.add_edge(a, b);
        }
    }

    pub fn interfere(&self, a: Temp, b: Temp) -> bool {
        self.edges.contains(&(a.min(b), a.max(b)))
    }

    /// Returns whether the edge is new.
    fn add_edge(&mut self, a: Temp, b: Temp) -> bool {
        let new = a != b && self.edges.insert((a.min(b), a.max(b)));
        if new {
            self.nodes[a].neighbours.push(b);
            self.nodes[b].neighbours.push(a);
        }
        new
    }

    /// For Graphviz. Copies are dotted.
    pub fn dot(&self, vcode: &VCode) -> String {
        let mut text = String::from("graph interference {\n");
        for temp in self.used() {
            let (node, var) = (&self.nodes[temp], vcode.problem.var_name(vcode.temps[temp].var));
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
