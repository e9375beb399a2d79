//! From an order of a region's operations to packets and registers: each in turn takes the first
//! packet that has room for it and a register for its result.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::graph::{Gap, Graph, Holder, Segment, Solution};
use crate::regalloc::problem::packets::{Demands, MAX_CAPACITY};
use crate::regalloc::problem::{Reg, UnitSet};

/// What decides a solution.
#[derive(Clone)]
pub struct Priorities {
    /// Each operation comes after those that it depends on.
    pub order: Vec<usize>,
    /// By operation: whether it waits a packet for each cycle of its inputs' latency.
    pub is_patient: Vec<bool>,
    pub policy: Policy,
}

/// How a web chooses among the registers that are vacant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// Its own, even if it must wait. This cannot fail in the region's own order.
    Original,
    /// Its own, unless it would have to wait.
    OriginalIfReady,
    /// The one that was vacated last.
    BestFit,
}

/// Amounts of resources, a byte for each, so that one addition tests them all.
#[derive(Clone, Copy)]
struct Load(u128);

impl Load {
    const OVERFLOW: u128 = u128::from_le_bytes([!MAX_CAPACITY; 16]);

    fn of(demands: Demands) -> Self {
        Self(u128::from_le_bytes(demands))
    }

    /// That of an empty packet.
    fn empty(capacities: Demands) -> Self {
        Self::of(capacities.map(|capacity| MAX_CAPACITY - capacity))
    }

    fn with(self, more: Self) -> Option<Self> {
        Some(Self(self.0 + more.0)).filter(|sum| sum.0 & Self::OVERFLOW == 0)
    }
}

/// What an operation does to registers.
#[derive(Clone, Default)]
struct Footprint {
    starts: SmallVec<[Holder; 2]>,
    /// With 1 for a write, after which the register is not vacant until the next packet.
    touches: SmallVec<[(Holder, u32); 4]>,
}

#[derive(Clone, Default)]
struct Unit {
    /// The first packet that may write a new value to it.
    vacant_from: u32,
    /// In points of the order: where the last web in it ends, and where values are pinned to it.
    taken_until: u32,
    pinned: SmallVec<[[u32; 2]; 2]>,
}

pub struct Placer<'a> {
    graph: &'a Graph<'a>,
    footprints: Vec<Footprint>,
    units_of: SecondaryMap<Reg, SmallVec<[u8; 2]>>,
    units: Vec<Unit>,
    /// By web.
    spans: Vec<[u32; 2]>,
    positions: Vec<u32>,
    loads: Vec<Load>,
    /// By operation: whether its value is forwarded to it.
    is_fed: Vec<bool>,
    solution: Solution,
}

impl<'a> Placer<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Self {
        let count = graph.nodes.len();
        let mut footprints = vec![Footprint::default(); count];
        for (&holder, segments) in &graph.segments {
            for Segment { start, writers, readers, .. } in segments {
                start.inspect(|&start| footprints[start].starts.push(holder));
                readers.iter().for_each(|&reader| footprints[reader].touches.push((holder, 0)));
                writers.iter().for_each(|&writer| footprints[writer].touches.push((holder, 1)));
            }
        }
        let mut units_of = SecondaryMap::new();
        for (reg, units) in graph.processor.units.iter() {
            units_of[reg] = units.iter().map(|unit| unit as u8).collect();
        }
        let all: UnitSet = graph.processor.units.values().copied().sum();
        let registers = graph.webs.iter().map(|web| web.original).collect();
        Self {
            graph,
            footprints,
            units_of,
            units: vec![Unit::default(); all.iter().last().map_or(0, |last| last + 1)],
            spans: vec![[0; 2]; graph.webs.len()],
            positions: vec![0; count],
            loads: Vec::new(),
            is_fed: vec![false; count],
            solution: Solution { packets: vec![0; count], registers },
        }
    }

    /// `None` if the order runs out of registers. Some packets may be left empty.
    pub fn place(&mut self, priorities: &Priorities) -> Option<&Solution> {
        self.start(&priorities.order);
        for &operation in &priorities.order {
            let earliest = self.earliest(operation, priorities)?;
            let packet = self.take_room(operation, earliest)?;
            self.solution.packets[operation] = packet;
            for index in 0..self.footprints[operation].starts.len() {
                if let Holder::Web(web) = self.footprints[operation].starts[index] {
                    self.take_register(web, packet, priorities.policy)?;
                }
            }
            for &(holder, delay) in &self.footprints[operation].touches {
                let units = match holder {
                    Holder::Web(web) => &self.units_of[self.solution.registers[web]][..],
                    Holder::Unit(unit) => &[unit as u8],
                };
                for &unit in units {
                    let unit = &mut self.units[usize::from(unit)];
                    unit.vacant_from = unit.vacant_from.max(packet + delay);
                }
            }
        }
        Some(&self.solution)
    }

    fn start(&mut self, order: &[usize]) {
        (0..).zip(order).for_each(|(position, &operation)| self.positions[operation] = position);
        self.loads.clear();
        self.units.fill(Unit::default());
        // An operation reads at one point, and writes at the next.
        let point = |operation: &usize, offset| 2 * self.positions[*operation] + offset;
        for (&holder, segments) in &self.graph.segments {
            for Segment { start, writers, readers, is_live_out } in segments {
                let ends = readers.iter().map(|it| point(it, 1));
                let end = ends.chain(writers.iter().map(|it| point(it, 2))).max();
                let end = end.filter(|_| !is_live_out).unwrap_or(u32::MAX);
                let span = [start.map_or(0, |start| point(&start, 2)), end];
                match holder {
                    Holder::Web(web) => self.spans[web] = span,
                    Holder::Unit(unit) => self.units[unit].pinned.push(span),
                }
            }
        }
    }

    fn earliest(&self, operation: usize, priorities: &Priorities) -> Option<u32> {
        let mut earliest = 0;
        for arc in &self.graph.nodes[operation].arcs {
            let is_later = arc.gap == Gap::AfterStore && self.is_fed[arc.from];
            let waits = priorities.is_patient[operation] && arc.gap == Gap::Later;
            let distance = arc.gap.least().max(if waits { arc.latency } else { is_later.into() });
            earliest = earliest.max(self.solution.packets[arc.from] + distance);
        }
        for &holder in &self.footprints[operation].starts {
            earliest = earliest.max(match holder {
                Holder::Unit(unit) => self.units[unit].vacant_from,
                Holder::Web(web) => {
                    let data = &self.graph.webs[web];
                    let own = self.vacancy(web, data.original);
                    match own
                        .filter(|&own| priorities.policy == Policy::Original || own <= earliest)
                    {
                        Some(own) => own,
                        None => {
                            data.candidates.iter().filter_map(|&it| self.vacancy(web, it)).min()?
                        }
                    }
                }
            });
        }
        Some(earliest)
    }

    /// The first packet in which `web` could start in `reg`, if it can have that at all.
    fn vacancy(&self, web: usize, reg: Reg) -> Option<u32> {
        let [start, end] = self.spans[web];
        self.units_of[reg].iter().try_fold(0, |from, &unit| {
            let Unit { vacant_from, taken_until, pinned } = &self.units[usize::from(unit)];
            let is_clear =
                *taken_until < start && pinned.iter().all(|it| it[1] < start || end < it[0]);
            is_clear.then_some(from.max(*vacant_from))
        })
    }

    fn take_room(&mut self, operation: usize, earliest: u32) -> Option<u32> {
        let (graph, packets) = (self.graph, &self.solution.packets);
        let (node, empty) = (&graph.nodes[operation], Load::empty(graph.processor.capacities));
        let forwarded = node.arcs.iter().filter(|arc| arc.gap == Gap::Forwarded);
        let source = forwarded.map(|arc| packets[arc.from]).max();
        for packet in earliest..=earliest.max(self.loads.len() as u32) {
            self.loads.resize(self.loads.len().max(packet as usize + 1), empty);
            let mut load = self.loads[packet as usize].with(Load::of(node.demands));
            self.is_fed[operation] = source == Some(packet);
            if self.is_fed[operation] {
                let more = graph.region.operations[operation].forwarding_demands;
                load = load.and_then(|load| load.with(Load::of(more)));
            }
            if let Some(load) = load {
                self.loads[packet as usize] = load;
                return Some(packet)
                    .filter(|_| !node.is_joined || packet == packets[operation - 1]);
            }
        }
        None
    }

    fn take_register(&mut self, web: usize, packet: u32, policy: Policy) -> Option<()> {
        let data = &self.graph.webs[web];
        let ready = |reg| Some((self.vacancy(web, reg).filter(|&from| from <= packet)?, reg));
        let own = ready(data.original).filter(|_| policy != Policy::BestFit);
        let best_fit =
            || data.candidates.iter().rev().filter_map(|&it| ready(it)).max_by_key(|it| it.0);
        let (_, reg) = own.or_else(best_fit)?;
        self.solution.registers[web] = reg;
        for &unit in &self.units_of[reg] {
            self.units[usize::from(unit)].taken_until = self.spans[web][1];
        }
        Some(())
    }
}
