//! Where values are as a block starts, and the moves on edges that disagree.
//!
//! An edge that cannot be split takes no moves. All the boundaries that such edges join are a rigid
//! edge bundle, which gives each value one place, and each block that ends there moves its values
//! to those places before its terminators.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::layout::live_through;
use super::preferences::{Hint, move_price};
use super::{Held, LiveIn, LocalRange, Policy, Span, Walker, transfer};
use crate::regalloc::analysis::edge_bundles::{EdgeBundle, EdgeBundles};
use crate::regalloc::analysis::live_intervals::UseKind;
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::recolour::INFINITE;
use crate::regalloc::problem::{
    Block, Class, Clobbers, Edge, EdgeData, Location, Problem, Reg, RegMask, Site, Temp, UnitSet,
};

type Hints = SmallVec<[Hint; 4]>;

pub struct RigidBundles {
    all: EdgeBundles,
    edges: SecondaryMap<EdgeBundle, Vec<Edge>>,
    /// Settled when the walk first comes to the bundle. A value with no register is spilled.
    places: SecondaryMap<EdgeBundle, Option<BTreeMap<Temp, Option<Reg>>>>,
}

impl RigidBundles {
    pub fn of(problem: &Problem, order: &[Block]) -> Self {
        let mut rank = SecondaryMap::new();
        order.iter().enumerate().for_each(|(place, &block)| rank[block] = place);
        // A block with one predecessor simply starts as that one ends.
        let binds = |edge: &EdgeData| {
            let inherits = problem.blocks[edge.to].predecessors.len() == 1
                && edge.clobbers.is_none()
                && rank[edge.from] < rank[edge.to];
            !edge.splittable && !inherits
        };
        let all = EdgeBundles::of(problem, binds);
        let mut edges: SecondaryMap<EdgeBundle, Vec<Edge>> = SecondaryMap::new();
        for (edge, data) in problem.edges.iter().filter(|(_, data)| binds(data)) {
            edges[all.exit(data.from)].push(edge);
        }
        Self { all, edges, places: SecondaryMap::new() }
    }

    /// The rigid bundles in which `block` starts and ends.
    pub fn around(&self, block: Block) -> [Option<EdgeBundle>; 2] {
        let ends = [self.all.entry(block), self.all.exit(block)];
        ends.map(|bundle| (!self.edges[bundle].is_empty()).then_some(bundle))
    }

    fn place(&self, bundle: EdgeBundle, temp: Temp) -> Option<Option<Reg>> {
        self.places[bundle].as_ref()?.get(&temp).copied()
    }
}

impl Walker<'_, '_> {
    pub(super) fn enter(&mut self, block: Block, policy: &mut dyn Policy) {
        let (problem, intervals) = (self.vcode.problem, self.intervals);
        let temps = intervals.entries(block).iter().map(|&pos| intervals[pos].temp);
        let bundle = self.bundles.all.entry(block);
        let edges = &problem.blocks[block].predecessors;
        if edges.iter().all(|&edge| problem.edges[edge].splittable)
            && let Some(state) = policy.entry_state(&|| self.inherited(block))
        {
            let mut taken = self.vcode.fixed.live_in(block);
            self.held =
                state.iter().filter_map(|v| Some(Held { temp: v.temp, reg: v.reg? })).collect();
            self.held.retain(|&Held { reg, .. }| {
                let is_free = !taken.overlaps(problem.machine.units(reg));
                taken |= problem.machine.units(reg);
                is_free
            });
            return;
        }
        if let ([edge], true) = (&edges[..], self.bundles.edges[bundle].is_empty())
            && self.is_walked[problem.edges[*edge].from]
            && self.vcode.code.edges[*edge].is_empty()
            && !self.starts_afresh(*edge)
        {
            let held = |temp| Some(Held { temp, reg: self.leaving(*edge, temp)? });
            self.held = temps.filter_map(held).collect();
            return;
        }
        if self.bundles.places[bundle].is_none() {
            let hints = temps.clone().map(|temp| (temp, self.hints_on_entry(block, temp)));
            let taken = self.vcode.fixed.live_in(block);
            let all = |class| problem.machine.avoiding(class, taken);
            self.held = self.assign_hinted(hints.collect(), all);
        }
        if self.settle_bundle(bundle) {
            let held = |temp| Some(Held { temp, reg: self.bundles.place(bundle, temp)?? });
            self.held = temps.filter_map(held).collect();
        }
        self.held.iter().for_each(|held| self.preferences.note(held.temp, held.reg));
    }

    fn inherited(&self, block: Block) -> Vec<LiveIn> {
        let (problem, intervals) = (self.vcode.problem, self.intervals);
        let edges = problem.blocks[block].predecessors.iter().copied();
        let walked = edges.filter(|&edge| self.is_walked[problem.edges[edge].from]);
        let likeliest = walked.max_by_key(|&edge| problem.edges[edge].frequency);
        let temps = intervals.entries(block).iter().map(|&pos| intervals[pos].temp);
        let live_in = |temp| LiveIn { temp, reg: likeliest.and_then(|e| self.leaving(e, temp)) };
        temps.map(live_in).collect()
    }

    /// Whether the target of `edge` has places of its own, or withholds registers that its source
    /// may use.
    fn starts_afresh(&self, edge: Edge) -> bool {
        let (data, fixed) = (&self.vcode.problem.edges[edge], &self.vcode.fixed);
        let must_vacate = !(fixed.withheld(data.to) - fixed.withheld(data.from)).is_empty();
        data.splittable && (must_vacate || self.recorded().is_some())
    }

    /// The register in which `temp` starts along `edge`.
    fn leaving(&self, edge: Edge, temp: Temp) -> Option<Reg> {
        let exits = self.intervals.exits(self.vcode.problem.edges[edge].from);
        self.at_boundary[self.intervals.find(exits, temp)?]
    }

    /// Each predecessor pulls towards where it leaves `temp`. Those not walked yet will try for its
    /// usual register.
    fn hints_on_entry(&self, block: Block, temp: Temp) -> Hints {
        let problem = self.vcode.problem;
        if let Some(reg) = self.recorded().and_then(|trace| trace.on_entry(block, temp)) {
            return Hints::from_slice(&[Hint { reg, gain: INFINITE }]);
        }
        let mut hints = Hints::new();
        let mut add =
            |reg: Option<Reg>, gain: Cost| match hints.iter_mut().find(|w| Some(w.reg) == reg) {
                Some(known) => known.gain += gain,
                None => hints.extend(reg.map(|reg| Hint { reg, gain })),
            };
        let usual = self.preferences.usual(temp);
        for &edge in &problem.blocks[block].predecessors {
            let data = &problem.edges[edge];
            let gain = move_price(data.frequency);
            add(if self.is_walked[data.from] { self.leaving(edge, temp) } else { usual }, gain);
        }
        // Later blocks are likely to want it there too.
        add(usual, move_price(problem.blocks[block].frequency) / 2);
        hints.sort_by_key(|hint| Reverse(hint.gain));
        hints
    }

    /// Gives registers out of `allowed` to as many values as it can, the strongest hints first.
    fn assign_hinted(
        &mut self,
        mut hints: Vec<(Temp, Hints)>,
        allowed: impl Fn(Class) -> RegMask,
    ) -> Vec<Held> {
        let machine = self.local.machine;
        hints.sort_by_key(|(_, hints)| Reverse(hints.first().map(|hint| hint.gain)));
        let mut assigned: Vec<Held> = Vec::with_capacity(hints.len());
        let mut taken = UnitSet::EMPTY;
        hints.retain(|(temp, hints)| {
            let class = self.vcode.class(*temp);
            let is_free = |&reg: &Reg| {
                machine.is_among(class, allowed(class), reg) && !machine.units(reg).overlaps(taken)
            };
            let Some(reg) = hints.first().map(|h| h.reg).filter(is_free) else { return true };
            taken |= machine.units(reg);
            assigned.push(Held { temp: *temp, reg });
            false
        });
        for (temp, hints) in hints {
            let class = self.vcode.class(temp);
            let free = allowed(class) - machine.touching(class, taken);
            if let Some(position) = self.preferences.choose(temp, free, &hints) {
                let reg = machine.member(class, position);
                taken |= machine.units(reg);
                assigned.push(Held { temp, reg });
            }
        }
        assigned
    }

    /// Returns whether `block` ends in a rigid bundle.
    pub(super) fn bind_exit(&mut self, block: Block) -> bool {
        self.settle_bundle(self.bundles.all.exit(block))
    }

    /// If `bundle` is rigid, sees that its values have their places, and returns true.
    fn settle_bundle(&mut self, bundle: EdgeBundle) -> bool {
        let (problem, intervals) = (self.vcode.problem, self.intervals);
        if self.bundles.edges[bundle].is_empty() || self.bundles.places[bundle].is_some() {
            return self.bundles.places[bundle].is_some();
        }
        let edges = || self.bundles.edges[bundle].iter().map(|&edge| &problem.edges[edge]);
        let mut sources: Vec<Block> = edges().map(|edge| edge.from).collect();
        let mut targets: Vec<Block> = edges().map(|edge| edge.to).collect();
        for blocks in [&mut sources, &mut targets] {
            blocks.sort_unstable();
            blocks.dedup();
        }
        let mut hints: BTreeMap<Temp, Hints> = BTreeMap::new();
        for &block in &targets {
            for &pos in intervals.entries(block) {
                let (temp, gain) = (intervals[pos].temp, problem.blocks[block].frequency);
                let recorded = self.recorded().and_then(|trace| trace.on_entry(block, temp));
                let reg = recorded.or(self.preferences.usual(temp)).or(self.register_of(temp));
                let first = || Hints::from_iter(reg.map(|reg| Hint { reg, gain: 0 }));
                let hints = hints.entry(temp).or_insert_with(first);
                hints.iter_mut().for_each(|hint| hint.gain += gain);
            }
        }
        let mut taken = self.terminator_units(&sources);
        targets.iter().for_each(|&block| taken |= self.vcode.fixed.live_in(block));
        let mut places: BTreeMap<_, _> = hints.keys().map(|&temp| (temp, None)).collect();
        let mut clobbers: Vec<_> = edges().filter_map(|edge| edge.clobbers).collect();
        // No store can follow a terminator, so what one writes is served first.
        for &block in &sources {
            let exit = intervals.indexes.exit(block);
            for data in intervals.mentions(exit).iter().map(|&pos| &intervals[pos]) {
                if data.kind.writes()
                    && let Some(hints) = hints.remove(&data.temp)
                {
                    let (class, own) =
                        (self.vcode.class(data.temp), self.constraint(exit, data.temp));
                    let free = own.reading & own.writing & self.left_by(class, taken, &clobbers);
                    let position = self.preferences.choose(data.temp, free, &hints);
                    let reg = position.map(|position| problem.machine.member(class, position));
                    taken |= reg.map_or(UnitSet::EMPTY, |reg| problem.machine.units(reg));
                    places.insert(data.temp, reg);
                }
            }
        }
        for &block in &sources {
            clobbers.extend(self.insts(intervals.indexes.exit(block)).filter_map(|i| i.clobbers));
        }
        let classes = problem.machine.classes.keys();
        let allowed: PrimaryMap<Class, RegMask> =
            classes.map(|class| self.left_by(class, taken, &clobbers)).collect();
        let assigned = self.assign_hinted(hints.into_iter().collect(), |class| allowed[class]);
        places.extend(assigned.into_iter().map(|held| (held.temp, Some(held.reg))));
        self.bundles.places[bundle] = Some(places);
        true
    }

    fn left_by(&self, class: Class, taken: UnitSet, clobbers: &[Clobbers]) -> RegMask {
        let kept = clobbers.iter().map(|&set| self.preserved.of_clobbers(Some(set), class));
        kept.fold(self.local.machine.avoiding(class, taken), |free, kept| free & kept)
    }

    /// Units that, if no value of the bundle is in them, are enough for each source's terminators.
    fn terminator_units(&self, sources: &[Block]) -> UnitSet {
        let (machine, intervals) = (self.local.machine, self.intervals);
        let in_use: UnitSet = self.held.iter().map(|held| machine.units(held.reg)).sum();
        let mut units_kept = UnitSet::EMPTY;
        for &block in sources {
            let exit = intervals.indexes.exit(block);
            let mut own = self.vcode.fixed.live_out(Site::Block(block));
            self.insts(exit).for_each(|data| own |= data.fixed_units(machine, |_| true));
            let uses = intervals.mentions(exit).iter().map(|&pos| &intervals[pos]);
            for data in uses.filter(|data| data.kind == UseKind::Read) {
                let class = self.vcode.class(data.temp);
                let mut free =
                    self.constraint(exit, data.temp).reading - machine.touching(class, own);
                if let Some(reg) = self.recorded().and_then(|trace| trace.dying_at(exit, data.temp))
                {
                    let wanted = free & machine.select(class, |member| member == reg);
                    free = if wanted.is_empty() { free } else { wanted };
                }
                let options =
                    free.iter().map(|position| machine.units(machine.member(class, position)));
                own |= options
                    .min_by_key(|units| (!units.overlaps(units_kept), units.overlaps(in_use)))
                    .unwrap_or_default();
            }
            units_kept |= own;
        }
        units_kept
    }

    /// Confines the local problem at the exit of `block` to the places of its bundle.
    pub(super) fn bind_ranges(&mut self, block: Block) {
        let (machine, bundle) = (self.local.machine, self.bundles.all.exit(block));
        for &pos in self.intervals.exits(block) {
            let temp = self.intervals[pos].temp;
            let Some(place) = self.bundles.place(bundle, temp) else { continue };
            let (class, previous) = (self.vcode.class(temp), self.register_of(temp));
            let only = machine.select(class, |reg| Some(reg) == place);
            let ranges = &mut self.local.ranges;
            let index = ranges.iter().position(|range| range.temp == temp && range.leaves);
            match index.map(|index| (index, &mut ranges[index])) {
                Some((_, range)) if range.is_written || !(range.allowed & only).is_empty() => {
                    (range.allowed, range.is_spillable) = (range.allowed & only, false);
                    continue;
                }
                Some((index, _)) if place.is_none() => self.local.spill(index),
                // What is left of the range serves only the terminator.
                Some((_, range)) => {
                    *range = LocalRange { span: Span::Before, allowed: range.reading, ..*range };
                    (range.leaves, range.is_spillable) = (false, false);
                }
                None => {}
            }
            if place.is_some() {
                let range =
                    LocalRange { is_spillable: false, ..live_through(temp, class, only, previous) };
                let beside = self.local.ranges.iter().position(|range| range.temp == temp);
                self.local.ranges.insert(beside.unwrap_or(0), range);
            }
        }
    }

    /// Writes the code for `edge`: the loads and stores that it has, and moves, all in parallel.
    pub(super) fn resolve(&mut self, edge: Edge) {
        let (problem, intervals) = (self.vcode.problem, self.intervals);
        if !problem.edges[edge].splittable {
            return;
        }
        let (entries, steps) =
            (intervals.entries(problem.edges[edge].to), self.vcode.code.edges[edge].clone());
        let agrees = |&pos| self.at_boundary[pos] == self.leaving(edge, intervals[pos].temp);
        if steps.is_empty() && entries.iter().all(agrees) {
            return;
        }
        let mut transfers = Vec::new();
        let mut loaded: SmallVec<[Temp; 4]> = SmallVec::new();
        for (_, to, from) in steps.iter().filter_map(|step| step.as_transfer(problem)) {
            if let Location::Register(temp) = to {
                loaded.push(temp);
            } else if let Location::Register(temp) = from {
                let from = self.leaving(edge, temp);
                transfers.push(transfer(self.vcode, temp, None, from));
            }
        }
        for &pos in entries {
            let temp = intervals[pos].temp;
            let from = self.leaving(edge, temp).filter(|_| !loaded.contains(&temp));
            transfers.push(transfer(self.vcode, temp, self.at_boundary[pos], from));
        }
        let mut out = Vec::new();
        self.sequence(&transfers, self.vcode.fixed.live_out(Site::Edge(edge)), &mut out);
        self.out.edges[edge] = out;
    }
}
