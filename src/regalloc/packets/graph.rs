//! What orders a region's operations, whichever registers its webs get.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::webs::{Web, Webs};
use crate::regalloc::problem::packets::{
    Access, Demands, Forwarding, Member, Packet, Processor, Region,
};
use crate::regalloc::problem::{Reg, UnitSet};

/// How an operation stands to one that it depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    NotBefore,
    /// In the same packet it takes its forwarding demands too.
    Forwarded,
    /// A load, which may share a store's packet unless the store's value is forwarded.
    AfterStore,
    Later,
}

#[derive(Clone, Copy)]
pub struct Arc {
    pub from: usize,
    pub gap: Gap,
    pub latency: u32,
}

/// The time for which one value has its register.
#[derive(Default)]
pub struct Segment {
    /// `None` if it is live in.
    pub start: Option<usize>,
    pub writers: Vec<usize>,
    pub readers: Vec<usize>,
    pub is_live_out: bool,
}

/// A web, or a unit of a register that is not free to change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Web(usize),
    Unit(usize),
}

#[derive(Default)]
pub struct Node {
    pub arcs: Vec<Arc>,
    pub demands: Demands,
    /// It is in the packet of the operation before, which bears its arcs and demands.
    pub is_joined: bool,
    /// The packets that must come before its own, and after.
    pub head: u32,
    pub tail: u32,
    /// For each operand that could be forwarded: the operation that writes it.
    sources: SmallVec<[(usize, usize); 1]>,
}

pub struct Graph<'a> {
    pub processor: &'a Processor,
    pub region: &'a Region,
    pub nodes: Vec<Node>,
    pub webs: Vec<Web>,
    web_of: Vec<Vec<Option<usize>>>,
    /// In order. A web has one.
    pub segments: BTreeMap<Holder, Vec<Segment>>,
}

#[derive(Clone)]
pub struct Solution {
    /// By operation.
    pub packets: Vec<u32>,
    /// By web.
    pub registers: Vec<Reg>,
}

/// An operand's touch of a holder.
#[derive(Clone, Copy)]
struct Mention {
    operation: usize,
    operand: usize,
}

impl Gap {
    pub fn least(self) -> u32 {
        (self == Self::Later).into()
    }
}

impl<'a> Graph<'a> {
    pub fn of(processor: &'a Processor, region: &'a Region) -> Self {
        let Webs { all: webs, of_operand: web_of } = Webs::of(processor, region);
        let nodes = region.operations.iter();
        let nodes = nodes.map(|data| Node { demands: data.demands, ..Node::default() }).collect();
        let mut this = Self { processor, region, nodes, webs, web_of, segments: BTreeMap::new() };
        this.order_registers();
        this.order_effects();
        this.join_forwarded();
        this.measure_paths();
        let is_named = |&unit: &usize| this.segments.contains_key(&Holder::Unit(unit));
        let passing: UnitSet = region.live_out.iter().filter(|unit| !is_named(unit)).collect();
        for web in &mut this.webs {
            web.candidates.retain(|&reg| !processor.units[reg].overlaps(passing));
        }
        this
    }

    fn holders(&self, operation: usize, operand: usize) -> SmallVec<[Holder; 2]> {
        let reg = self.region.operations[operation].operands[operand].register;
        match self.web_of[operation][operand] {
            Some(web) => [Holder::Web(web)].into_iter().collect(),
            None => self.processor.units[reg].iter().map(Holder::Unit).collect(),
        }
    }

    fn add(&mut self, to: usize, arc: Arc) {
        let arcs = &mut self.nodes[to].arcs;
        match arcs.iter_mut().find(|known| known.from == arc.from) {
            _ if arc.from == to => {}
            Some(known) => {
                known.gap = known.gap.max(arc.gap);
                known.latency = known.latency.max(arc.latency);
            }
            None => arcs.push(arc),
        }
    }

    fn order_registers(&mut self) {
        let region = self.region;
        let operand_of = |it: Mention| &region.operations[it.operation].operands[it.operand];
        // Since the last write that was sure to happen.
        let mut mentions: BTreeMap<Holder, Vec<Mention>> = BTreeMap::new();
        let mut guards = Vec::new();
        for (operation, data) in region.operations.iter().enumerate() {
            guards.push(data.guard.map(|guard| {
                let holder = self.holders(operation, guard.operand)[0];
                let writes = mentions.get(&holder).into_iter().flatten();
                let last = writes.rev().find(|&&it| operand_of(it).access != Access::Read);
                ((holder, last.map(|it| it.operation)), guard.sense)
            }));
            let mut own = Vec::from_iter(
                (0..data.operands.len()).map(|operand| Mention { operation, operand }),
            );
            own.sort_by_key(|&it| operand_of(it).access != Access::Read);
            for mention in own {
                let access = operand_of(mention).access;
                for holder in self.holders(operation, mention.operand) {
                    let earlier = mentions.entry(holder).or_default();
                    for &other in earlier.iter() {
                        let both = guards[other.operation].zip(guards[operation]);
                        let are_exclusive = both.is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1);
                        self.depend(other, mention, are_exclusive);
                    }
                    let is_sure = access == Access::Write && data.guard.is_none();
                    earlier.retain(|_| !is_sure);
                    earlier.push(mention);
                    self.extend_segment(holder, operation, access, is_sure);
                }
            }
        }
        for unit in region.live_out.iter() {
            let last = self.segments.get_mut(&Holder::Unit(unit)).and_then(|all| all.last_mut());
            last.into_iter().for_each(|segment| segment.is_live_out = true);
        }
    }

    fn depend(&mut self, earlier: Mention, later: Mention, are_exclusive: bool) {
        let operations = &self.region.operations;
        let [first, second] =
            [earlier, later].map(|it| operations[it.operation].operands[it.operand]);
        let can_forward = first.register == second.register
            && ![first.forwarding, second.forwarding].contains(&Forwarding::Never);
        let (gap, latency) = match (first.access, second.access) {
            (Access::Read, Access::Read) | (Access::Accumulate, Access::Accumulate) => return,
            (Access::Read, _) => (Gap::NotBefore, 0),
            _ if are_exclusive => (Gap::NotBefore, 0),
            (_, Access::Read) if can_forward => {
                self.nodes[later.operation].sources.push((later.operand, earlier.operation));
                let guard = operations[later.operation].guard;
                let is_guard = guard.is_some_and(|guard| guard.operand == later.operand);
                (if is_guard { Gap::NotBefore } else { Gap::Forwarded }, second.latency)
            }
            (_, Access::Read) => (Gap::Later, second.latency),
            _ => (Gap::Later, 0),
        };
        self.add(later.operation, Arc { from: earlier.operation, gap, latency });
    }

    fn extend_segment(&mut self, holder: Holder, operation: usize, access: Access, is_sure: bool) {
        let all = self.segments.entry(holder).or_default();
        if all.is_empty() || (is_sure && matches!(holder, Holder::Unit(_))) {
            all.push(Segment { start: is_sure.then_some(operation), ..Segment::default() });
        }
        let Segment { readers, writers, .. } = all.last_mut().expect("one was just added");
        if access == Access::Read { readers } else { writers }.push(operation);
    }

    fn order_effects(&mut self) {
        let region = self.region;
        for (later, second) in region.operations.iter().enumerate() {
            for (from, first) in region.operations[..later].iter().enumerate() {
                let (a, b) = (first.memory, second.memory);
                let gap = match region.conflict(from, later) {
                    true if a.is_ordered => Gap::Later,
                    true if a.stores && b.loads && a.can_keep_order && b.can_keep_order => {
                        Gap::AfterStore
                    }
                    true if a.stores && b.loads => Gap::Later,
                    true => Gap::NotBefore,
                    false if first.is_fence || second.is_fence => Gap::NotBefore,
                    false => continue,
                };
                self.add(later, Arc { from, gap, latency: 0 });
            }
        }
    }

    fn join_forwarded(&mut self) {
        for (reader, data) in self.region.operations.iter().enumerate().skip(1) {
            if data.operands.iter().any(|operand| operand.forwarding == Forwarding::Required) {
                let node = &mut self.nodes[reader];
                let to_writer = Arc { from: reader - 1, gap: Gap::NotBefore, latency: 0 };
                let arcs = std::mem::replace(&mut node.arcs, vec![to_writer]);
                let demands = std::mem::take(&mut node.demands);
                node.is_joined = true;
                arcs.into_iter().for_each(|arc| self.add(reader - 1, arc));
                let sums = self.nodes[reader - 1].demands.iter_mut();
                sums.zip(demands).for_each(|(sum, demand)| *sum += demand);
            }
        }
    }

    fn measure_paths(&mut self) {
        let nodes = &mut self.nodes;
        for to in 0..nodes.len() {
            let heads = nodes[to].arcs.iter().map(|arc| nodes[arc.from].head + arc.gap.least());
            nodes[to].head = heads.max().unwrap_or(0);
        }
        for to in (0..nodes.len()).rev() {
            for index in 0..nodes[to].arcs.len() {
                let (Arc { from, gap, .. }, tail) = (nodes[to].arcs[index], nodes[to].tail);
                nodes[from].tail = nodes[from].tail.max(tail + gap.least());
            }
        }
    }

    /// No solution has fewer packets: those with the longest tails need room, and then their tails.
    pub fn least_length(&self) -> u32 {
        let mut nodes = Vec::from_iter(&self.nodes);
        nodes.sort_by_key(|node| std::cmp::Reverse(node.tail));
        let mut least = nodes.iter().map(|node| node.head + node.tail + 1).max().unwrap_or(0);
        for (resource, &capacity) in self.processor.capacities.iter().enumerate() {
            let users = Vec::from_iter(nodes.iter().filter(|node| node.demands[resource] > 0));
            for head in users.iter().map(|node| node.head) {
                let mut work = 0;
                for node in users.iter().filter(|node| node.head >= head) {
                    work += u32::from(node.demands[resource]);
                    least = least.max(head + work.div_ceil(capacity.into()) + node.tail);
                }
            }
        }
        least
    }

    pub fn packets(&self, solution: &Solution) -> Vec<Packet> {
        let mut packets: BTreeMap<u32, Packet> = BTreeMap::new();
        for (operation, node) in self.nodes.iter().enumerate() {
            let shares = |other: usize| solution.packets[other] == solution.packets[operation];
            let operands = self.region.operations[operation].operands.iter().enumerate();
            let operands = operands.map(|(index, operand)| {
                let web = self.web_of[operation][index];
                let is_forwarded = node.sources.iter().any(|it| it.0 == index && shares(it.1));
                (web.map_or(operand.register, |web| solution.registers[web]), is_forwarded)
            });
            let packet = packets.entry(solution.packets[operation]).or_default();
            packet.members.push(Member { operation, operands: operands.collect() });
            packet.keeps_order |=
                node.arcs.iter().any(|arc| arc.gap == Gap::AfterStore && shares(arc.from));
        }
        packets.into_values().collect()
    }
}
