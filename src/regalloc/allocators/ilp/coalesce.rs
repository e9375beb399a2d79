//! Grund and Hack's optimal coalescing: the colouring whose unequal ends cost least.
//!
//! The nodes are the segments of a walk, which end at φs and at constrained instructions. Nodes
//! that cannot matter are taken out first, and cuts tighten the program's relaxation, which would
//! otherwise give every node a little of every colour and pay nothing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use cranelift_entity::SecondaryMap;

use super::{Limits, Outcome};
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::recolour::{
    self, INFINITE, Link, Partner, Segment, Segments, recolour,
};
use crate::regalloc::problem::{AreaSet, Machine, Reg, RegMask};
use crate::regalloc::solvers::linear::{Column, Program};

const START_SWEEPS: u32 = 4;
/// A path cut is sought among this many nodes from each.
const PATH_REACH: usize = 64;
/// The columns for one piece of a function that is too large.
const PIECE_COLUMNS: usize = 1_000;

pub fn improve(
    machine: &Machine,
    segments: &mut Segments,
    usable: AreaSet,
    limits: &Limits,
) -> Outcome {
    recolour(machine, segments, usable, recolour::Limits::sweeps(START_SWEEPS));
    let mut graph = Graph::new(machine, segments, usable);
    let (start, mut bound) = (graph.cost(), 0);
    let columns: usize = graph.segments.keys().map(|segment| graph.colours(segment).len()).sum();
    if start > 0 && columns <= limits.columns && !limits.budget.is_spent() {
        let excess = graph.solve(&graph.segments.keys().collect(), limits);
        bound = excess.map_or(0, |excess| graph.cost().saturating_sub(excess as Cost));
    } else {
        let mut seeds: Vec<Segment> = graph.segments.keys().collect();
        seeds.sort_by_cached_key(|&segment| Reverse(graph.cost_at(segment)));
        let mut tried = BTreeSet::new();
        for seed in seeds {
            if graph.cost_at(seed) > 0 && !tried.contains(&seed) && !limits.budget.is_spent() {
                let piece = graph.piece_around(seed);
                graph.solve(&piece, limits);
                tried.extend(piece);
            }
        }
    }
    Outcome { start, value: graph.cost(), bound }
}

struct Graph<'a> {
    machine: &'a Machine,
    segments: &'a mut Segments,
    usable: AreaSet,
    /// For each segment, those of its bank that are under way as it starts, itself last: a clique.
    cliques: SecondaryMap<Segment, Vec<Segment>>,
    neighbours: SecondaryMap<Segment, Vec<Segment>>,
}

/// The column that is 1 if a node has `reg`.
#[derive(Clone, Copy)]
struct Colour {
    reg: Reg,
    column: Column,
}

/// The colours of each node that is free.
type Nodes = BTreeMap<Segment, Vec<Colour>>;

impl<'a> Graph<'a> {
    fn new(machine: &'a Machine, segments: &'a mut Segments, usable: AreaSet) -> Self {
        let (mut cliques, mut neighbours) =
            (SecondaryMap::<_, Vec<_>>::new(), SecondaryMap::<_, Vec<_>>::new());
        let mut open: Vec<Vec<Segment>> = vec![Vec::new(); machine.areas.banks.len()];
        for (segment, data) in segments.iter() {
            let open = &mut open[machine.areas.of_class[data.class].bank];
            open.retain(|&other| segments[other].time.end > data.time.start);
            open.iter().for_each(|&other| neighbours[other].push(segment));
            neighbours[segment].extend(&*open);
            open.push(segment);
            cliques[segment].clone_from(open);
        }
        Self { machine, segments, usable, cliques, neighbours }
    }

    fn areas(&self, reg: Reg) -> AreaSet {
        self.machine.areas.of_register[reg]
    }

    fn is_met(&self, segment: Segment, partner: Partner) -> bool {
        self.areas(self.segments[segment].reg).overlaps(self.areas(partner.register(self.segments)))
    }

    /// A link between segments is listed at both ends, and counted at the later.
    fn own_links(&self, segment: Segment) -> impl Iterator<Item = Link> {
        let links = self.segments[segment].links.iter().copied();
        links.filter(move |link| link.partner.segment().is_none_or(|other| other < segment))
    }

    fn cost_at(&self, segment: Segment) -> Cost {
        let unmet = self.own_links(segment).filter(|link| !self.is_met(segment, link.partner));
        unmet.map(|link| link.cost).filter(|&cost| cost < INFINITE).sum()
    }

    fn cost(&self) -> Cost {
        self.segments.keys().map(|segment| self.cost_at(segment)).sum()
    }

    fn colours(&self, segment: Segment) -> RegMask {
        let data = &self.segments[segment];
        let usable =
            self.machine.select(data.class, |reg| (self.areas(reg) - self.usable).is_empty());
        (data.allowed & usable) | self.machine.select(data.class, |reg| reg == data.reg)
    }

    /// Its colours that no neighbour has, of those that pass `is_fixed`.
    fn colours_left(
        &self,
        segment: Segment,
        is_fixed: impl Fn(Segment) -> bool,
    ) -> impl Iterator<Item = Reg> {
        let (machine, class) = (self.machine, self.segments[segment].class);
        let fixed = self.neighbours[segment].iter().filter(|&&other| is_fixed(other));
        let left = fixed.fold(self.colours(segment), |left, &other| {
            left - machine.aliases(class, self.segments[other].reg)
        });
        machine.members(class, left)
    }

    fn partners(&self, segment: Segment) -> impl Iterator<Item = Segment> {
        self.segments[segment].links.iter().filter_map(|link| link.partner.segment())
    }

    /// What is linked to `seed`, and what holds the registers that those would like.
    fn piece_around(&self, seed: Segment) -> BTreeSet<Segment> {
        let (mut piece, mut queue, mut columns) = (BTreeSet::new(), VecDeque::from([seed]), 0);
        while let Some(segment) = queue.pop_front().filter(|_| columns < PIECE_COLUMNS) {
            if piece.insert(segment) {
                columns += self.colours_left(segment, |other| !piece.contains(&other)).count() + 1;
                let is_in_the_way = |&other: &Segment| {
                    self.segments[segment].links.iter().any(|link| self.is_met(other, link.partner))
                };
                queue.extend(
                    self.partners(segment)
                        .chain(self.neighbours[segment].iter().copied().filter(is_in_the_way)),
                );
            }
        }
        piece
    }

    /// Takes out of `free` the nodes with no links that will find a colour whatever the others
    /// take. Returns them in an order in which they do.
    fn reduce(&self, free: &mut BTreeSet<Segment>) -> Vec<Segment> {
        let (mut removed, mut is_removed) = (Vec::new(), SecondaryMap::<Segment, bool>::new());
        let mut pending: Vec<Segment> = free.iter().copied().collect();
        while let Some(segment) = pending.pop() {
            let data = &self.segments[segment];
            if !data.links.is_empty() || !free.contains(&segment) {
                continue;
            }
            let denied = |&other: &Segment| {
                let members = self.machine.members(self.segments[other].class, self.colours(other));
                members.map(|reg| self.machine.aliases(data.class, reg).len()).max().unwrap_or(0)
            };
            let others = self.neighbours[segment].iter().filter(|&&other| !is_removed[other]);
            if others.map(denied).sum::<usize>() < self.colours(segment).len() {
                free.remove(&segment);
                is_removed[segment] = true;
                removed.push(segment);
                pending.extend(&self.neighbours[segment]);
            }
        }
        removed.reverse();
        removed
    }

    /// Recolours `piece`, with the rest as it is. Returns how far from optimal that may be.
    fn solve(&mut self, piece: &BTreeSet<Segment>, limits: &Limits) -> Option<f64> {
        let mut free = piece.clone();
        let removed = self.reduce(&mut free);
        let (mut program, mut start, mut nodes) = (Program::default(), Vec::new(), Nodes::new());
        for &segment in &free {
            let is_fixed = |partner: Partner| partner.segment().is_none_or(|s| !free.contains(&s));
            let mut colours = Vec::new();
            for reg in self.colours_left(segment, |other| !piece.contains(&other)) {
                let links =
                    self.segments[segment].links.iter().filter(|link| is_fixed(link.partner));
                let broken = links.filter(|link| {
                    !self.areas(reg).overlaps(self.areas(link.partner.register(self.segments)))
                });
                if !broken.clone().any(|l| l.cost >= INFINITE && self.is_met(segment, l.partner)) {
                    let price: Cost =
                        broken.map(|link| link.cost).filter(|&cost| cost < INFINITE).sum();
                    colours.push(Colour { reg, column: program.choice(price as i64) });
                }
            }
            program.at_least(colours.iter().map(|colour| (colour.column, 1)), 1);
            program.at_most(colours.iter().map(|colour| (colour.column, 1)), 1);
            let present = colours.iter().filter(|colour| colour.reg == self.segments[segment].reg);
            start.extend(present.map(|colour| colour.column));
            nodes.insert(segment, colours);
        }
        self.keep_apart(&mut program, &nodes);
        let prices = self.price_links(&mut program, &nodes, &mut start);
        self.cut(&mut program, &nodes, &prices);

        let solution = program.solve(Some(&start), limits.gap, &limits.budget)?;
        for (&segment, colours) in &nodes {
            self.segments[segment].reg =
                colours.iter().find(|colour| solution.is_taken(colour.column))?.reg;
        }
        let mut waiting: BTreeSet<Segment> = removed.iter().copied().collect();
        for segment in removed {
            let reg = self.colours_left(segment, |other| !waiting.contains(&other)).next();
            self.segments[segment].reg =
                reg.expect("a node is removed only if a colour will be left");
            waiting.remove(&segment);
        }
        Some(solution.excess)
    }

    /// In each clique, one node at most has each register unit.
    fn keep_apart(&self, program: &mut Program, nodes: &Nodes) {
        for &segment in nodes.keys() {
            let mut holders: BTreeMap<usize, Vec<(Column, i64)>> = BTreeMap::new();
            for &Colour { reg, column } in
                self.cliques[segment].iter().filter_map(|other| nodes.get(other)).flatten()
            {
                for unit in self.machine.units(reg).iter() {
                    holders.entry(unit).or_default().push((column, 1));
                }
            }
            holders.into_values().for_each(|columns| program.at_most(columns, 1));
        }
    }

    /// Returns, for each pair of linked nodes, the column that is 1 if their colours differ. A pair
    /// that must agree has none.
    fn price_links(&self, program: &mut Program, nodes: &Nodes, start: &mut Vec<Column>) -> Prices {
        let mut costs: BTreeMap<[Segment; 2], Cost> = BTreeMap::new();
        for (segment, Link { partner, cost }) in
            nodes.keys().flat_map(|&s| self.own_links(s).map(move |link| (s, link)))
        {
            if let Partner::Segment(other) = partner
                && nodes.contains_key(&other)
                && (cost < INFINITE || self.is_met(segment, partner))
            {
                let total = costs.entry([other, segment]).or_default();
                *total = total.saturating_add(cost);
            }
        }
        let price = |([a, b], cost): ([Segment; 2], Cost)| {
            let differs = (cost < INFINITE).then(|| program.consequence(cost as i64));
            start.extend(differs.filter(|_| !self.is_met(a, Partner::Segment(b))));
            for areas in nodes[&a].iter().map(|colour| self.areas(colour.reg)) {
                let same = nodes[&a].iter().filter(|own| self.areas(own.reg) == areas);
                let meeting = nodes[&b].iter().filter(|c| self.areas(c.reg).overlaps(areas));
                let met = meeting.map(|c| c.column).chain(differs).map(|column| (column, 1));
                program.at_least(same.map(|own| (own.column, -1)).chain(met), 0);
            }
            ([a, b], differs)
        };
        costs.into_iter().map(price).collect()
    }

    /// Adds path cuts: where links lead from a node to one that it interferes with, one is broken.
    /// And clique-ray cuts: of the links from one node into a clique, all but one are.
    fn cut(&self, program: &mut Program, nodes: &Nodes, prices: &Prices) {
        // Two values may share an area, and a tuple may meet two values.
        let is_plain = |segment: &Segment| {
            let footprint = self.machine.areas.of_class[self.segments[*segment].class];
            nodes.contains_key(segment) && footprint.areas == 1 && !footprint.is_part
        };
        let link = |a: Segment, b: Segment| prices.get(&[a.min(b), a.max(b)]).copied();
        let linked = |segment| {
            self.partners(segment)
                .filter(move |&other| is_plain(&other) && link(segment, other).is_some())
        };
        for source in nodes.keys().copied().filter(is_plain) {
            let mut paths = BTreeMap::from([(source, Vec::new())]);
            let mut queue = VecDeque::from([source]);
            while let Some(segment) = queue.pop_front().filter(|_| paths.len() < PATH_REACH) {
                for next in linked(segment) {
                    if paths.contains_key(&next) {
                        continue;
                    }
                    let mut path: Vec<Column> = paths[&segment].clone();
                    path.extend(link(segment, next).flatten());
                    match self.neighbours[source].contains(&next) {
                        true => program.at_least(path.iter().map(|&column| (column, 1)), 1),
                        false => queue.push_back(next),
                    }
                    paths.insert(next, path);
                }
            }
            let partners: BTreeSet<Segment> = linked(source).collect();
            for &partner in &partners {
                let ray = self.cliques[partner].iter().filter(|other| partners.contains(other));
                let columns = ray.clone().filter_map(|&other| link(source, other).flatten());
                program.at_least(columns.map(|column| (column, 1)), ray.count() as i64 - 1);
            }
        }
    }
}

type Prices = BTreeMap<[Segment; 2], Option<Column>>;
