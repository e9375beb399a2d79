//! Which temporaries, slots or registers hold a value that may yet be read.
//!
//! Each is traced back from its reads, so time and memory follow the total length of the live
//! ranges, and not the number of blocks times the number of names.

use std::cmp::Reverse;
use std::mem::replace;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::regalloc::problem::{
    Access, Code, Edge, Frequency, Location, Problem, Site, Slot, Step,
};

/// [`Liveness::within_budget`] may find this many names live into blocks, and so many more for each
/// step. Only generated code comes near it.
const BUDGET: usize = 300_000;
const BUDGET_PER_STEP: usize = 6;
/// Once that is spent, a name is still followed through this many blocks for each that names it.
const SHORT_RANGE: usize = 8;

/// The names that are live at the start and end of each site, in ascending order.
pub struct Liveness<T> {
    live_in: Lists<T>,
    live_out: Lists<T>,
    /// The node of each edge that has steps. Blocks are the first nodes.
    edge_nodes: SecondaryMap<Edge, Option<u32>>,
    /// The names that were too long-lived to follow, in ascending order. No site lists them.
    pub left_out: Vec<T>,
}

impl<R: EntityRef> Liveness<R> {
    /// Of the names in register position, taken not to alias one another.
    pub fn of_registers(problem: &Problem, code: &Code<R>) -> Self {
        Self::of(problem, code, Location::register, usize::MAX)
    }
}

impl Liveness<Slot> {
    pub fn of_slots<R: Copy>(problem: &Problem, code: &Code<R>) -> Self {
        Self::within_budget(problem, code, Location::slot)
    }
}

impl<T: EntityRef> Liveness<T> {
    /// Takes time linear in the code. If that does not do for every name, those that are named
    /// least often are [left out](Self::left_out).
    pub fn within_budget<R: Copy>(
        problem: &Problem,
        code: &Code<R>,
        name: impl Fn(Location<R>) -> Option<T>,
    ) -> Self {
        Self::of(problem, code, name, budget(problem))
    }

    fn of<R: Copy>(
        problem: &Problem,
        code: &Code<R>,
        name: impl Fn(Location<R>) -> Option<T>,
        budget: usize,
    ) -> Self {
        let sites = code.sites();
        let mut edge_nodes: SecondaryMap<Edge, Option<u32>> = SecondaryMap::new();
        for (node, &site) in (0..).zip(&sites) {
            if let Site::Edge(edge) = site {
                edge_nodes[edge] = Some(node);
            }
        }
        let mut tracer = Tracer::new(problem, code, &sites, &edge_nodes, name);
        let mut names = tracer.exposed_names();
        let mut left_out = Vec::new();
        if !names.iter().all(|&name| tracer.trace(name, budget)) {
            tracer.restart();
            names.sort_by_cached_key(|&name| Reverse(tracer.weight(problem, &sites, name)));
            let mut limit = budget;
            for name in names {
                let short = tracer.entering.len() + SHORT_RANGE * tracer.nodes_naming(name).count();
                if !tracer.trace(name, limit.max(short)) {
                    left_out.push(name);
                    limit = 0;
                }
            }
            left_out.sort_by_key(|name| name.index());
            tracer.entering.sort_by_key(|(_, name)| name.index());
            tracer.leaving.sort_by_key(|(_, name)| name.index());
        }
        let [live_in, live_out] =
            [tracer.entering, tracer.leaving].map(|pairs| Lists::of(&pairs, sites.len()));
        Self { live_in, live_out, edge_nodes, left_out }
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

/// Whether [`Liveness::within_budget`] can leave anything out, where there are so many `names`.
pub fn may_exceed_budget(problem: &Problem, names: usize) -> bool {
    names.saturating_mul(problem.blocks.len()) > budget(problem)
}

fn budget(problem: &Problem) -> usize {
    BUDGET + BUDGET_PER_STEP * problem.insts.len()
}

/// Follows one name at a time back from its reads.
struct Tracer<T> {
    predecessors: Lists<u32>,
    /// By name: the nodes that read it before writing it, and the nodes that write it.
    exposed: Lists<u32>,
    written: Lists<u32>,
    /// By node: the last name found to stop here, and the last found to be live out of it.
    marks: Vec<[u32; 2]>,
    pending: Vec<u32>,
    /// Each node with each name that is live into it, and out of it.
    entering: Vec<(u32, T)>,
    leaving: Vec<(u32, T)>,
}

const NONE: [u32; 2] = [u32::MAX; 2];

impl<T: EntityRef> Tracer<T> {
    fn new<R: Copy>(
        problem: &Problem,
        code: &Code<R>,
        sites: &[Site],
        edge_nodes: &SecondaryMap<Edge, Option<u32>>,
        name: impl Fn(Location<R>) -> Option<T>,
    ) -> Self {
        // By name: the last node that has read or written it, and the last that has written it.
        let mut last: Vec<[u32; 2]> = Vec::new();
        let [mut exposed, mut written, mut arcs] =
            [(); 3].map(|()| Vec::with_capacity(sites.len()));
        let mut results = Vec::new();
        for (node, &site) in (0..).zip(sites) {
            for step in &code[site] {
                step.for_each_location(problem, |location, access| {
                    let Some(name) = name(location).map(T::index) else { return };
                    if name >= last.len() {
                        last.resize(2 * name + 64, NONE);
                    }
                    if access.reads() && replace(&mut last[name][0], node) != node {
                        exposed.push((name as u32, node));
                    }
                    if access.writes() {
                        results.push(name);
                    }
                });
                while let Some(name) = results.pop() {
                    if replace(&mut last[name], [node; 2])[1] != node {
                        written.push((name as u32, node));
                    }
                }
            }
            let source = |edge: Edge| problem.edges[edge].from.as_u32();
            match site {
                Site::Block(block) => arcs.extend(
                    (problem.blocks[block].predecessors.iter())
                        .map(|&edge| (node, edge_nodes[edge].unwrap_or_else(|| source(edge)))),
                ),
                Site::Edge(edge) => arcs.push((node, source(edge))),
            }
        }
        let names = exposed.iter().map(|&(name, _)| name + 1).max().unwrap_or(0);
        written.retain(|&(name, _)| name < names);
        Self {
            predecessors: Lists::of(&arcs, sites.len()),
            exposed: Lists::of(&exposed, names as usize),
            written: Lists::of(&written, names as usize),
            marks: vec![NONE; sites.len()],
            pending: Vec::new(),
            entering: Vec::with_capacity(4 * exposed.len()),
            leaving: Vec::with_capacity(4 * exposed.len()),
        }
    }

    fn exposed_names(&self) -> Vec<T> {
        let all = 0..self.exposed.starts.len() - 1;
        all.filter(|&name| !self.exposed.at(name).is_empty()).map(T::new).collect()
    }

    fn nodes_naming(&self, name: T) -> impl Iterator<Item = &u32> {
        self.exposed.at(name.index()).iter().chain(self.written.at(name.index()))
    }

    fn weight(&self, problem: &Problem, sites: &[Site], name: T) -> Frequency {
        self.nodes_naming(name).map(|&node| sites[node as usize].frequency(problem)).sum()
    }

    fn restart(&mut self) {
        self.marks.fill(NONE);
        self.entering.clear();
        self.leaving.clear();
    }

    /// Returns false, and enters nothing, if `entering` would grow past `limit`.
    fn trace(&mut self, name: T, limit: usize) -> bool {
        let (mark, reads) = (name.index() as u32, self.exposed.at(name.index()));
        let lengths = (self.entering.len(), self.leaving.len());
        for &node in reads.iter().chain(self.written.at(name.index())) {
            self.marks[node as usize][0] = mark;
        }
        self.pending.clear();
        self.pending.extend_from_slice(reads);
        while let Some(node) = self.pending.pop() {
            let predecessors = self.predecessors.at(node as usize);
            if self.entering.len() + self.pending.len() + predecessors.len() > limit {
                self.entering.truncate(lengths.0);
                self.leaving.truncate(lengths.1);
                return false;
            }
            self.entering.push((node, name));
            for &from in predecessors {
                let [stops, live_out] = &mut self.marks[from as usize];
                if replace(live_out, mark) != mark {
                    self.leaving.push((from, name));
                    if *stops != mark {
                        self.pending.push(from);
                    }
                }
            }
        }
        true
    }
}

/// A list for each of some numbers, end to end.
struct Lists<T> {
    names: Vec<T>,
    /// One more than there are lists.
    starts: Vec<usize>,
}

impl<T: Copy> Lists<T> {
    /// Keeps the order within each list.
    fn of(pairs: &[(u32, T)], count: usize) -> Self {
        let mut starts = vec![0; count + 1];
        pairs.iter().for_each(|&(list, _)| starts[list as usize] += 1);
        (0..count).for_each(|list| starts[list + 1] += starts[list]);
        let mut names: Vec<T> = pairs.iter().map(|&(_, name)| name).collect();
        for &(list, name) in pairs.iter().rev() {
            starts[list as usize] -= 1;
            names[starts[list as usize]] = name;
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
            start = replace(end, kept.len());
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
