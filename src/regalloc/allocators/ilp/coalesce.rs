//! Grund and Hack's optimal coalescing: the colouring whose unequal ends cost least.
//!
//! The nodes are the stays of a walk, which end at φs and at constrained instructions. Nodes that
//! cannot matter are taken out first, and cuts tighten the program's relaxation, which would
//! otherwise give every node a little of every colour and pay nothing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use cranelift_entity::SecondaryMap;

use super::{Limits, Outcome};
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::recolour::{Link, Partner, RIGID, Stay, Stays, recolour};
use crate::regalloc::problem::{AreaSet, Machine, Reg, RegMask};
use crate::regalloc::solvers::linear::{Column, Program};

const START_SWEEPS: u32 = 4;
/// A path cut is sought among this many nodes from each.
const PATH_REACH: usize = 64;
/// The columns for one piece of a function that is too large.
const PIECE_COLUMNS: usize = 1_000;

pub fn improve(machine: &Machine, stays: &mut Stays, usable: AreaSet, limits: &Limits) -> Outcome {
    recolour(machine, stays, usable, START_SWEEPS);
    let mut graph = Graph::new(machine, stays, usable);
    let (start, mut bound) = (graph.cost(), 0);
    let columns: usize = graph.stays.keys().map(|stay| graph.colours(stay).len()).sum();
    if start > 0 && columns <= limits.columns && !limits.budget.is_spent() {
        let excess = graph.solve(&graph.stays.keys().collect(), limits);
        bound = excess.map_or(0, |excess| graph.cost().saturating_sub(excess as Cost));
    } else {
        let mut seeds: Vec<Stay> = graph.stays.keys().collect();
        seeds.sort_by_cached_key(|&stay| Reverse(graph.cost_at(stay)));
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
    stays: &'a mut Stays,
    usable: AreaSet,
    /// For each stay, those of its bank that are under way as it starts, itself last: a clique.
    cliques: SecondaryMap<Stay, Vec<Stay>>,
    neighbours: SecondaryMap<Stay, Vec<Stay>>,
}

/// The column that is 1 if a node has `reg`.
#[derive(Clone, Copy)]
struct Colour {
    reg: Reg,
    column: Column,
}

/// The colours of each node that is free.
type Nodes = BTreeMap<Stay, Vec<Colour>>;

impl<'a> Graph<'a> {
    fn new(machine: &'a Machine, stays: &'a mut Stays, usable: AreaSet) -> Self {
        let (mut cliques, mut neighbours) =
            (SecondaryMap::<_, Vec<_>>::new(), SecondaryMap::<_, Vec<_>>::new());
        let mut open: Vec<Vec<Stay>> = vec![Vec::new(); machine.areas.banks.len()];
        for (stay, data) in stays.iter() {
            let open = &mut open[machine.areas.of_class[data.class].bank];
            open.retain(|&other| stays[other].time.end > data.time.start);
            open.iter().for_each(|&other| neighbours[other].push(stay));
            neighbours[stay].extend(&*open);
            open.push(stay);
            cliques[stay].clone_from(open);
        }
        Self { machine, stays, usable, cliques, neighbours }
    }

    fn areas(&self, reg: Reg) -> AreaSet {
        self.machine.areas.of_register[reg]
    }

    fn register(&self, partner: Partner) -> Reg {
        match partner {
            Partner::Stay(stay) => self.stays[stay].reg,
            Partner::Fixed(reg) => reg,
        }
    }

    fn is_met(&self, stay: Stay, partner: Partner) -> bool {
        self.areas(self.stays[stay].reg).overlaps(self.areas(self.register(partner)))
    }

    /// A link between stays is listed at both ends, and counted at the later.
    fn own_links(&self, stay: Stay) -> impl Iterator<Item = Link> {
        let links = self.stays[stay].links.iter().copied();
        links.filter(move |link| !matches!(link.partner, Partner::Stay(other) if other >= stay))
    }

    fn cost_at(&self, stay: Stay) -> Cost {
        let unmet = self.own_links(stay).filter(|link| !self.is_met(stay, link.partner));
        unmet.map(|link| link.cost).filter(|&cost| cost < RIGID).sum()
    }

    fn cost(&self) -> Cost {
        self.stays.keys().map(|stay| self.cost_at(stay)).sum()
    }

    fn colours(&self, stay: Stay) -> RegMask {
        let data = &self.stays[stay];
        let usable =
            self.machine.select(data.class, |reg| (self.areas(reg) - self.usable).len() == 0);
        (data.allowed & usable) | self.machine.select(data.class, |reg| reg == data.reg)
    }

    /// Its colours that no neighbour has, of those that pass `is_fixed`.
    fn colours_left(
        &self,
        stay: Stay,
        is_fixed: impl Fn(Stay) -> bool,
    ) -> impl Iterator<Item = Reg> {
        let (machine, class) = (self.machine, self.stays[stay].class);
        let fixed = self.neighbours[stay].iter().filter(|&&other| is_fixed(other));
        let left = fixed.fold(self.colours(stay), |left, &other| {
            left - machine.aliases(class, self.stays[other].reg)
        });
        machine.members(class, left)
    }

    fn partners(&self, stay: Stay) -> impl Iterator<Item = Stay> {
        self.stays[stay].links.iter().filter_map(|link| match link.partner {
            Partner::Stay(other) => Some(other),
            Partner::Fixed(_) => None,
        })
    }

    /// What is linked to `seed`, and what holds the registers that those would like.
    fn piece_around(&self, seed: Stay) -> BTreeSet<Stay> {
        let (mut piece, mut queue, mut columns) = (BTreeSet::new(), VecDeque::from([seed]), 0);
        while let Some(stay) = queue.pop_front().filter(|_| columns < PIECE_COLUMNS) {
            if piece.insert(stay) {
                columns += self.colours_left(stay, |other| !piece.contains(&other)).count() + 1;
                let is_in_the_way = |&other: &Stay| {
                    self.stays[stay].links.iter().any(|link| self.is_met(other, link.partner))
                };
                queue.extend(
                    self.partners(stay)
                        .chain(self.neighbours[stay].iter().copied().filter(is_in_the_way)),
                );
            }
        }
        piece
    }

    /// Takes out of `free` the nodes with no links that will find a colour whatever the others
    /// take. Returns them in an order in which they do.
    fn reduce(&self, free: &mut BTreeSet<Stay>) -> Vec<Stay> {
        let (mut removed, mut is_removed) = (Vec::new(), SecondaryMap::<Stay, bool>::new());
        let mut pending: Vec<Stay> = free.iter().copied().collect();
        while let Some(stay) = pending.pop() {
            let data = &self.stays[stay];
            if !data.links.is_empty() || !free.contains(&stay) {
                continue;
            }
            let squeeze = |&other: &Stay| {
                let members = self.machine.members(self.stays[other].class, self.colours(other));
                members.map(|reg| self.machine.aliases(data.class, reg).len()).max().unwrap_or(0)
            };
            let others = self.neighbours[stay].iter().filter(|&&other| !is_removed[other]);
            if others.map(squeeze).sum::<usize>() < self.colours(stay).len() {
                free.remove(&stay);
                is_removed[stay] = true;
                removed.push(stay);
                pending.extend(&self.neighbours[stay]);
            }
        }
        removed.reverse();
        removed
    }

    /// Recolours `piece`, with the rest as it is. Returns how far from optimal that may be.
    fn solve(&mut self, piece: &BTreeSet<Stay>, limits: &Limits) -> Option<f64> {
        let mut free = piece.clone();
        let removed = self.reduce(&mut free);
        let (mut program, mut start, mut nodes) = (Program::default(), Vec::new(), Nodes::new());
        for &stay in &free {
            let is_fixed =
                |partner| !matches!(partner, Partner::Stay(other) if free.contains(&other));
            let mut colours = Vec::new();
            for reg in self.colours_left(stay, |other| !piece.contains(&other)) {
                let links = self.stays[stay].links.iter().filter(|link| is_fixed(link.partner));
                let broken = links.filter(|link| {
                    !self.areas(reg).overlaps(self.areas(self.register(link.partner)))
                });
                if !broken.clone().any(|l| l.cost >= RIGID && self.is_met(stay, l.partner)) {
                    let price: Cost =
                        broken.map(|link| link.cost).filter(|&cost| cost < RIGID).sum();
                    colours.push(Colour { reg, column: program.choice(price as i64) });
                }
            }
            program.at_least(colours.iter().map(|colour| (colour.column, 1)), 1);
            program.at_most(colours.iter().map(|colour| (colour.column, 1)), 1);
            let present = colours.iter().filter(|colour| colour.reg == self.stays[stay].reg);
            start.extend(present.map(|colour| colour.column));
            nodes.insert(stay, colours);
        }
        self.keep_apart(&mut program, &nodes);
        let prices = self.price_links(&mut program, &nodes, &mut start);
        self.cut(&mut program, &nodes, &prices);

        let solution = program.solve(Some(&start), limits.gap, &limits.budget)?;
        for (&stay, colours) in &nodes {
            self.stays[stay].reg =
                colours.iter().find(|colour| solution.is_taken(colour.column))?.reg;
        }
        let mut waiting: BTreeSet<Stay> = removed.iter().copied().collect();
        for stay in removed {
            let reg = self.colours_left(stay, |other| !waiting.contains(&other)).next();
            self.stays[stay].reg = reg.expect("a node is removed only if a colour will be left");
            waiting.remove(&stay);
        }
        Some(solution.excess)
    }

    /// In each clique, one node at most has each register unit.
    fn keep_apart(&self, program: &mut Program, nodes: &Nodes) {
        for &stay in nodes.keys() {
            let mut holders: BTreeMap<usize, Vec<(Column, i64)>> = BTreeMap::new();
            for &Colour { reg, column } in
                self.cliques[stay].iter().filter_map(|other| nodes.get(other)).flatten()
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
        let mut costs: BTreeMap<[Stay; 2], Cost> = BTreeMap::new();
        for (stay, Link { partner, cost }) in
            nodes.keys().flat_map(|&s| self.own_links(s).map(move |link| (s, link)))
        {
            if let Partner::Stay(other) = partner
                && nodes.contains_key(&other)
                && (cost < RIGID || self.is_met(stay, partner))
            {
                let total = costs.entry([other, stay]).or_default();
                *total = total.saturating_add(cost);
            }
        }
        let price = |([a, b], cost): ([Stay; 2], Cost)| {
            let differs = (cost < RIGID).then(|| program.consequence(cost as i64));
            start.extend(differs.filter(|_| !self.is_met(a, Partner::Stay(b))));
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
        let is_plain = |stay: &Stay| {
            let footprint = self.machine.areas.of_class[self.stays[*stay].class];
            nodes.contains_key(stay) && footprint.areas == 1 && !footprint.is_part
        };
        let link = |a: Stay, b: Stay| prices.get(&[a.min(b), a.max(b)]).copied();
        let linked = |stay| {
            self.partners(stay)
                .filter(move |&other| is_plain(&other) && link(stay, other).is_some())
        };
        for source in nodes.keys().copied().filter(is_plain) {
            let mut paths = BTreeMap::from([(source, Vec::new())]);
            let mut queue = VecDeque::from([source]);
            while let Some(stay) = queue.pop_front().filter(|_| paths.len() < PATH_REACH) {
                for next in linked(stay) {
                    if paths.contains_key(&next) {
                        continue;
                    }
                    let path: Vec<Column> =
                        paths[&stay].iter().copied().chain(link(stay, next).flatten()).collect();
                    match self.neighbours[source].contains(&next) {
                        true => program.at_least(path.iter().map(|&column| (column, 1)), 1),
                        false => queue.push_back(next),
                    }
                    paths.insert(next, path);
                }
            }
            let partners: BTreeSet<Stay> = linked(source).collect();
            for &partner in &partners {
                let ray = self.cliques[partner].iter().filter(|other| partners.contains(other));
                let columns = ray.clone().filter_map(|&other| link(source, other).flatten());
                program.at_least(columns.map(|column| (column, 1)), ray.count() as i64 - 1);
            }
        }
    }
}

type Prices = BTreeMap<[Stay; 2], Option<Column>>;
