//! Which temporaries, slots or registers hold a value that may yet be read.
//!
//! Each is traced back from its reads, so time and memory follow the total length of the live
//! ranges, and not the number of blocks times the number of names.

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::regalloc::problem::{
    Access, Block, Code, Edge, Inst, Location, Problem, Site, Slot, Step, UnitSet,
};

/// The names that are live at the start and end of each site, in ascending order.
pub struct Liveness<T> {
    live_in: ByNode<T>,
    live_out: ByNode<T>,
    /// The node of each edge that has steps. Blocks are the first nodes.
    edge_nodes: SecondaryMap<Edge, Option<u32>>,
}

impl<R: EntityRef> Liveness<R> {
    /// Of the names in register position, taken not to alias one another.
    pub fn of_registers(problem: &Problem, code: &Code<R>) -> Self {
        Self::of(problem, code, Location::register)
    }
}

impl Liveness<Slot> {
    pub fn of_slots<R: Copy>(problem: &Problem, code: &Code<R>) -> Self {
        Self::of(problem, code, Location::slot)
    }
}

impl<T: EntityRef> Liveness<T> {
    fn of<R: Copy>(
        problem: &Problem,
        code: &Code<R>,
        name: impl Fn(Location<R>) -> Option<T>,
    ) -> Self {
        let sites = code.sites();
        let mut edge_nodes: SecondaryMap<Edge, Option<u32>> = SecondaryMap::new();

        // By name: the nodes that read it before writing it, and the nodes that write it.
        let mut exposed: SecondaryMap<T, SmallVec<[u32; 4]>> = SecondaryMap::new();
        let mut written: SecondaryMap<T, SmallVec<[u32; 4]>> = SecondaryMap::new();
        for (node, &site) in (0..).zip(&sites) {
            if let Site::Edge(edge) = site {
                edge_nodes[edge] = Some(node);
            }
            for step in &code[site] {
                step.for_each_location(problem, |location, access| {
                    if let Some(name) = name(location).filter(|_| access.reads())
                        && written[name].last() != Some(&node)
                        && exposed[name].last() != Some(&node)
                    {
                        exposed[name].push(node);
                    }
                });
                step.for_each_location(problem, |location, access| {
                    if let Some(name) = name(location).filter(|_| access.writes())
                        && written[name].last() != Some(&node)
                    {
                        written[name].push(node);
                    }
                });
            }
        }

        let source = |edge: Edge| problem.edges[edge].from.as_u32();
        let predecessors: Vec<SmallVec<[u32; 4]>> = (sites.iter())
            .map(|&site| match site {
                Site::Block(block) => (problem.blocks[block].predecessors.iter())
                    .map(|&edge| edge_nodes[edge].unwrap_or_else(|| source(edge)))
                    .collect(),
                Site::Edge(edge) => SmallVec::from_slice(&[source(edge)]),
            })
            .collect();
        // By node: the last name found to stop here, and the last found to be live out of it.
        let mut marks = vec![(usize::MAX, usize::MAX); sites.len()];
        let (mut pending, mut entering, mut leaving) = (Vec::new(), Vec::new(), Vec::new());
        for (name, reads) in exposed.iter() {
            for &node in reads.iter().chain(&written[name]) {
                marks[node as usize].0 = name.index();
            }
            pending.extend_from_slice(reads);
            while let Some(node) = pending.pop() {
                entering.push((node, name));
                for &from in &predecessors[node as usize] {
                    let (uses, live_out) = &mut marks[from as usize];
                    if std::mem::replace(live_out, name.index()) != name.index() {
                        leaving.push((from, name));
                        if *uses != name.index() {
                            pending.push(from);
                        }
                    }
                }
            }
        }
        let [live_in, live_out] = [entering, leaving].map(|pairs| ByNode::of(&pairs, sites.len()));
        Self { live_in, live_out, edge_nodes }
    }

    /// Brings this up to date after the other names have been spilled everywhere.
    pub fn retain(&mut self, keeps: impl Fn(T) -> bool) {
        self.live_in.retain(&keeps);
        self.live_out.retain(&keeps);
    }

    pub fn live_in(&self, site: Site) -> &[T] {
        self.live_in.at(self.node(site))
    }

    pub fn live_out(&self, site: Site) -> &[T] {
        self.live_out.at(self.node(site))
    }

    fn node(&self, site: Site) -> usize {
        match site {
            Site::Block(block) => block.index(),
            Site::Edge(edge) => {
                self.edge_nodes[edge].expect("only a split edge is a site") as usize
            }
        }
    }
}

/// A list for each node, end to end.
struct ByNode<T> {
    names: Vec<T>,
    /// One more than there are nodes.
    starts: Vec<usize>,
}

impl<T: EntityRef> ByNode<T> {
    /// Keeps the order of each node's names.
    fn of(pairs: &[(u32, T)], nodes: usize) -> Self {
        let mut starts = vec![0; nodes + 1];
        pairs.iter().for_each(|&(node, _)| starts[node as usize] += 1);
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        let mut names = vec![T::new(0); pairs.len()];
        for &(node, name) in pairs.iter().rev() {
            starts[node as usize] -= 1;
            names[starts[node as usize]] = name;
        }
        Self { names, starts }
    }

    fn at(&self, node: usize) -> &[T] {
        &self.names[self.starts[node]..self.starts[node + 1]]
    }

    fn retain(&mut self, keeps: impl Fn(T) -> bool) {
        let (mut kept, mut start) = (Vec::with_capacity(self.names.len()), 0);
        for end in &mut self.starts[1..] {
            kept.extend(self.names[start..*end].iter().filter(|&&name| keeps(name)));
            start = std::mem::replace(end, kept.len());
        }
        self.names = kept;
    }
}

/// The live names at one point of a backward walk.
pub struct LiveSet<T: EntityRef> {
    members: Vec<T>,
    position: SecondaryMap<T, u32>,
}

impl<T: EntityRef> Default for LiveSet<T> {
    fn default() -> Self {
        Self { members: Vec::new(), position: SecondaryMap::new() }
    }
}

impl<T: EntityRef> LiveSet<T> {
    pub fn reset(&mut self, members: &[T]) {
        self.members.clear();
        for &member in members {
            self.insert(member);
        }
    }

    pub fn members(&self) -> &[T] {
        &self.members
    }

    pub fn contains(&self, name: T) -> bool {
        self.members.get(self.position[name] as usize) == Some(&name)
    }

    /// Returns whether `name` is new.
    pub fn insert(&mut self, name: T) -> bool {
        let new = !self.contains(name);
        if new {
            self.position[name] = self.members.len() as u32;
            self.members.push(name);
        }
        new
    }

    /// Returns whether `name` was there.
    pub fn remove(&mut self, name: T) -> bool {
        let present = self.contains(name);
        if present {
            let hole = self.position[name];
            self.members.swap_remove(hole as usize);
            if let Some(&moved) = self.members.get(hole as usize) {
                self.position[moved] = hole;
            }
        }
        present
    }

    /// Moves from just after `step` to just before it.
    pub fn step_back<R: Copy>(
        &mut self,
        problem: &Problem,
        step: &Step<R>,
        name: impl Fn(Location<R>) -> Option<T>,
    ) {
        step.for_each_location(problem, |location, access| {
            if let (Some(name), Access::Write) = (name(location), access) {
                self.remove(name);
            }
        });
        step.for_each_location(problem, |location, access| {
            if let Some(name) = name(location).filter(|_| access.reads()) {
                self.insert(name);
            }
        });
    }
}

/// The units in which the input keeps a value of its own: an argument, a result, the flags.
#[derive(Clone)]
pub struct FixedLiveness<'a> {
    problem: &'a Problem,
    live_in: SecondaryMap<Block, UnitSet>,
    /// Counted as live all through a block, but not on the way to it.
    withheld: SecondaryMap<Block, UnitSet>,
}

impl<'a> FixedLiveness<'a> {
    pub fn of(problem: &'a Problem) -> Self {
        let mut this =
            Self { problem, live_in: SecondaryMap::new(), withheld: SecondaryMap::new() };
        let mut pending: BTreeSet<Block> = problem.blocks.keys().collect();
        while let Some(block) = pending.pop_last() {
            let live = (problem.blocks[block].insts().rev())
                .fold(this.live_out(Site::Block(block)), |live, inst| this.before(inst, live));
            if std::mem::replace(&mut this.live_in[block], live) != live {
                pending.extend(problem.predecessors(block));
            }
        }
        this
    }

    /// Keeps variables out of some registers, as if the caller's values were still in them.
    pub fn withholding(self, withheld: SecondaryMap<Block, UnitSet>) -> Self {
        Self { withheld, ..self }
    }

    pub fn withheld(&self, block: Block) -> UnitSet {
        self.withheld[block]
    }

    pub fn live_in(&self, block: Block) -> UnitSet {
        self.live_in[block] | self.withheld[block]
    }

    pub fn live_out(&self, site: Site) -> UnitSet {
        match site {
            Site::Edge(edge) if self.problem.edges[edge].clobbers.is_some() => UnitSet::EMPTY,
            Site::Edge(edge) => self.live_in[self.problem.edges[edge].to],
            Site::Block(block) => (self.problem.blocks[block].successors.iter())
                .fold(self.withheld[block], |live, &edge| live | self.live_out(Site::Edge(edge))),
        }
    }

    /// What is live before `inst`, if `after` is live after it.
    pub fn before(&self, inst: Inst, after: UnitSet) -> UnitSet {
        let (machine, data) = (&self.problem.machine, &self.problem.insts[inst]);
        (after - data.fixed_writes(machine)) | data.fixed_reads(machine)
    }

    /// Moves `live` from just after `step` to just before it.
    pub fn step_back<R: Copy>(&self, step: &Step<R>, live: &mut UnitSet) {
        if let Some(inst) = step.inst() {
            *live = self.before(inst, *live);
        }
    }
}
