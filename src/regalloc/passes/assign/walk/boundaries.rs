//! Where values are as a block starts, and the moves on edges that disagree.
//!
//! An edge that cannot be split takes no moves. All the boundaries that such edges join are a
//! *bundle*, which gives each value one place, and each block that ends there moves its values to
//! those places before its terminators.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::layout::bystander;
use super::preferences::{Wish, move_price};
use super::{Held, LiveIn, Piece, Span, Strategy, Walker, transfer};
use crate::regalloc::analysis::junctions::{Junction, Junctions};
use crate::regalloc::analysis::lives::StopKind;
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::Temp;
use crate::regalloc::passes::assign::recolour::RIGID;
use crate::regalloc::problem::{
    Block, Class, Clobbers, Edge, EdgeData, Location, Problem, Reg, RegMask, Site, UnitSet,
};

type Wishes = SmallVec<[Wish; 4]>;

pub struct Bundles {
    junctions: Junctions,
    edges: SecondaryMap<Junction, Vec<Edge>>,
    /// Settled when the walk first comes to the bundle. A value with no register is parked.
    places: SecondaryMap<Junction, Option<BTreeMap<Temp, Option<Reg>>>>,
}

impl Bundles {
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
        let junctions = Junctions::of(problem, binds);
        let mut edges: SecondaryMap<Junction, Vec<Edge>> = SecondaryMap::new();
        for (edge, data) in problem.edges.iter().filter(|(_, data)| binds(data)) {
            edges[junctions.exit(data.from)].push(edge);
        }
        Self { junctions, edges, places: SecondaryMap::new() }
    }

    /// The bundles in which `block` starts and ends.
    pub fn around(&self, block: Block) -> [Option<Junction>; 2] {
        let ends = [self.junctions.entry(block), self.junctions.exit(block)];
        ends.map(|junction| (!self.edges[junction].is_empty()).then_some(junction))
    }

    fn place(&self, junction: Junction, temp: Temp) -> Option<Option<Reg>> {
        self.places[junction].as_ref()?.get(&temp).copied()
    }
}

impl Walker<'_, '_> {
    pub(super) fn enter(&mut self, block: Block, strategy: &mut dyn Strategy) {
        let (problem, lives) = (self.draft.problem, self.lives);
        let temps = lives.entries(block).iter().map(|&stop| lives.stops[stop].name);
        let junction = self.bundles.junctions.entry(block);
        let edges = &problem.blocks[block].predecessors;
        if edges.iter().all(|&edge| problem.edges[edge].splittable)
            && let Some(state) = strategy.opening(&|| self.inherited(block))
        {
            let mut taken = self.draft.fixed.live_in(block);
            self.held =
                state.iter().filter_map(|v| Some(Held { temp: v.temp, reg: v.reg? })).collect();
            self.held.retain(|&Held { reg, .. }| {
                let is_free = !taken.overlaps(problem.machine.units(reg));
                taken |= problem.machine.units(reg);
                is_free
            });
            return;
        }
        if let ([edge], true) = (&edges[..], self.bundles.edges[junction].is_empty())
            && self.is_walked[problem.edges[*edge].from]
            && self.draft.code.edges[*edge].is_empty()
            && !self.starts_afresh(*edge)
        {
            let held = |temp| Some(Held { temp, reg: self.leaving(*edge, temp)? });
            self.held = temps.filter_map(held).collect();
            return;
        }
        if self.bundles.places[junction].is_none() {
            let wishes = temps.clone().map(|temp| (temp, self.wishes_on_entry(block, temp)));
            let taken = self.draft.fixed.live_in(block);
            let all = |class| problem.machine.avoiding(class, taken);
            self.held = self.grant(wishes.collect(), all);
        }
        if self.settle_bundle(junction) {
            let held = |temp| Some(Held { temp, reg: self.bundles.place(junction, temp)?? });
            self.held = temps.filter_map(held).collect();
        }
        self.held.iter().for_each(|held| self.preferences.note(held.temp, held.reg));
    }

    fn inherited(&self, block: Block) -> Vec<LiveIn> {
        let (problem, lives) = (self.draft.problem, self.lives);
        let edges = problem.blocks[block].predecessors.iter().copied();
        let walked = edges.filter(|&edge| self.is_walked[problem.edges[edge].from]);
        let likeliest = walked.max_by_key(|&edge| problem.edges[edge].frequency);
        let temps = lives.entries(block).iter().map(|&stop| lives.stops[stop].name);
        temps
            .map(|temp| LiveIn { temp, reg: likeliest.and_then(|e| self.leaving(e, temp)) })
            .collect()
    }

    /// Whether the target of `edge` has places of its own, or withholds registers that its source
    /// may use.
    fn starts_afresh(&self, edge: Edge) -> bool {
        let (data, fixed) = (&self.draft.problem.edges[edge], &self.draft.fixed);
        let must_vacate = !(fixed.withheld(data.to) - fixed.withheld(data.from)).is_empty();
        data.splittable && (must_vacate || self.guide().is_some())
    }

    /// The register in which `temp` starts along `edge`.
    fn leaving(&self, edge: Edge, temp: Temp) -> Option<Reg> {
        let exits = self.lives.exits(self.draft.problem.edges[edge].from);
        self.at_boundary[self.lives.find(exits, temp)?]
    }

    /// Each predecessor pulls towards where it leaves `temp`. Those not walked yet will try for its
    /// usual register.
    fn wishes_on_entry(&self, block: Block, temp: Temp) -> Wishes {
        let problem = self.draft.problem;
        if let Some(reg) = self.guide().and_then(|guide| guide.on_entry(block, temp)) {
            return Wishes::from_slice(&[Wish { reg, gain: RIGID }]);
        }
        let mut wishes = Wishes::new();
        let mut wish =
            |reg: Option<Reg>, gain: Cost| match wishes.iter_mut().find(|w| Some(w.reg) == reg) {
                Some(known) => known.gain += gain,
                None => wishes.extend(reg.map(|reg| Wish { reg, gain })),
            };
        let usual = self.preferences.usual(temp);
        for &edge in &problem.blocks[block].predecessors {
            let data = &problem.edges[edge];
            let gain = move_price(data.frequency);
            wish(if self.is_walked[data.from] { self.leaving(edge, temp) } else { usual }, gain);
        }
        // Later blocks are likely to want it there too.
        wish(usual, move_price(problem.blocks[block].frequency) / 2);
        wishes.sort_by_key(|wish| Reverse(wish.gain));
        wishes
    }

    /// Gives registers out of `allowed` to as many values as it can, the strongest wishes first.
    fn grant(
        &mut self,
        mut wishes: Vec<(Temp, Wishes)>,
        allowed: impl Fn(Class) -> RegMask,
    ) -> Vec<Held> {
        let machine = self.board.machine;
        wishes.sort_by_key(|(_, wishes)| Reverse(wishes.first().map(|wish| wish.gain)));
        let mut granted: Vec<Held> = Vec::with_capacity(wishes.len());
        let mut taken = UnitSet::EMPTY;
        wishes.retain(|(temp, wishes)| {
            let class = self.draft.class(*temp);
            let is_free = |&reg: &Reg| {
                machine.is_among(class, allowed(class), reg) && !machine.units(reg).overlaps(taken)
            };
            let Some(reg) = wishes.first().map(|wish| wish.reg).filter(is_free) else {
                return true;
            };
            taken |= machine.units(reg);
            granted.push(Held { temp: *temp, reg });
            false
        });
        for (temp, wishes) in wishes {
            let class = self.draft.class(temp);
            let free = allowed(class) - machine.touching(class, taken);
            if let Some(position) = self.preferences.choose(temp, free, &wishes) {
                let reg = machine.member(class, position);
                taken |= machine.units(reg);
                granted.push(Held { temp, reg });
            }
        }
        granted
    }

    /// Returns whether `block` ends in a bundle.
    pub(super) fn bind_exit(&mut self, block: Block) -> bool {
        self.settle_bundle(self.bundles.junctions.exit(block))
    }

    /// If `junction` is a bundle, sees that its values have their places, and returns true.
    fn settle_bundle(&mut self, junction: Junction) -> bool {
        let (problem, lives) = (self.draft.problem, self.lives);
        if self.bundles.edges[junction].is_empty() || self.bundles.places[junction].is_some() {
            return self.bundles.places[junction].is_some();
        }
        let edges = || self.bundles.edges[junction].iter().map(|&edge| &problem.edges[edge]);
        let mut sources: Vec<Block> = edges().map(|edge| edge.from).collect();
        let mut targets: Vec<Block> = edges().map(|edge| edge.to).collect();
        for blocks in [&mut sources, &mut targets] {
            blocks.sort_unstable();
            blocks.dedup();
        }
        let mut wishes: BTreeMap<Temp, Wishes> = BTreeMap::new();
        for &block in &targets {
            for &stop in lives.entries(block) {
                let (temp, gain) = (lives.stops[stop].name, problem.blocks[block].frequency);
                let guided = self.guide().and_then(|guide| guide.on_entry(block, temp));
                let reg = guided.or(self.preferences.usual(temp)).or(self.register_of(temp));
                let first = || Wishes::from_iter(reg.map(|reg| Wish { reg, gain: 0 }));
                let wishes = wishes.entry(temp).or_insert_with(first);
                wishes.iter_mut().for_each(|wish| wish.gain += gain);
            }
        }
        let mut taken = self.room_for_terminators(&sources);
        targets.iter().for_each(|&block| taken |= self.draft.fixed.live_in(block));
        let mut places: BTreeMap<_, _> = wishes.keys().map(|&temp| (temp, None)).collect();
        let mut clobbers: Vec<_> = edges().filter_map(|edge| edge.clobbers).collect();
        // No store can follow a terminator, so what one writes is served first.
        for &block in &sources {
            let exit = lives.timeline.exit(block);
            for stop in lives.mentions(exit).iter().map(|&stop| &lives.stops[stop]) {
                if stop.kind.writes()
                    && let Some(wishes) = wishes.remove(&stop.name)
                {
                    let (class, demand) =
                        (self.draft.class(stop.name), self.demand(exit, stop.name));
                    let free =
                        demand.reading & demand.writing & self.left_by(class, taken, &clobbers);
                    let position = self.preferences.choose(stop.name, free, &wishes);
                    let reg = position.map(|position| problem.machine.member(class, position));
                    taken |= reg.map_or(UnitSet::EMPTY, |reg| problem.machine.units(reg));
                    places.insert(stop.name, reg);
                }
            }
        }
        for &block in &sources {
            let insts = problem.blocks[block].insts().rev().map(|inst| &problem.insts[inst]);
            clobbers.extend(insts.take(self.run_length(block)).filter_map(|data| data.clobbers));
        }
        let classes = problem.machine.classes.keys();
        let allowed: PrimaryMap<Class, RegMask> =
            classes.map(|class| self.left_by(class, taken, &clobbers)).collect();
        let granted = self.grant(wishes.into_iter().collect(), |class| allowed[class]);
        places.extend(granted.into_iter().map(|held| (held.temp, Some(held.reg))));
        self.bundles.places[junction] = Some(places);
        true
    }

    fn left_by(&self, class: Class, taken: UnitSet, clobbers: &[Clobbers]) -> RegMask {
        let kept = clobbers.iter().map(|&set| self.survivors.of_clobbers(Some(set), class));
        kept.fold(self.board.machine.avoiding(class, taken), |free, kept| free & kept)
    }

    fn run_length(&self, block: Block) -> usize {
        self.lives.timeline.steps(&self.draft.code, self.lives.timeline.exit(block)).len()
    }

    /// Units that, if no value of the bundle is in them, are enough for each source's terminators.
    fn room_for_terminators(&self, sources: &[Block]) -> UnitSet {
        let (machine, lives) = (self.board.machine, self.lives);
        let in_use =
            self.held.iter().fold(UnitSet::EMPTY, |units, held| units | machine.units(held.reg));
        let mut room = UnitSet::EMPTY;
        for &block in sources {
            let exit = lives.timeline.exit(block);
            let mut own = self.draft.fixed.live_out(Site::Block(block));
            for step in lives.timeline.steps(&self.draft.code, exit).iter().rev() {
                let data = step.inst().map(|inst| &self.draft.problem.insts[inst]);
                own |= data.map_or(UnitSet::EMPTY, |data| data.fixed_units(machine, |_| true));
            }
            let stops = lives.mentions(exit).iter().map(|&stop| &lives.stops[stop]);
            for stop in stops.filter(|stop| stop.kind == StopKind::Read) {
                let class = self.draft.class(stop.name);
                let mut free = self.demand(exit, stop.name).reading - machine.touching(class, own);
                if let Some(reg) = self.guide().and_then(|guide| guide.dying_at(exit, stop.name)) {
                    let wanted = free & machine.select(class, |member| member == reg);
                    free = if wanted.is_empty() { free } else { wanted };
                }
                let options =
                    free.iter().map(|position| machine.units(machine.member(class, position)));
                own |= options
                    .min_by_key(|units| (!units.overlaps(room), units.overlaps(in_use)))
                    .unwrap_or_default();
            }
            room |= own;
        }
        room
    }

    /// Confines the board at the exit of `block` to the places of its bundle.
    pub(super) fn bind_pieces(&mut self, block: Block) {
        let (machine, junction) = (self.board.machine, self.bundles.junctions.exit(block));
        for &stop in self.lives.exits(block) {
            let temp = self.lives.stops[stop].name;
            let Some(place) = self.bundles.place(junction, temp) else { continue };
            let (class, previous) = (self.draft.class(temp), self.register_of(temp));
            let only = machine.select(class, |reg| Some(reg) == place);
            let pieces = &mut self.board.pieces;
            let index = pieces.iter().position(|piece| piece.temp == temp && piece.leaves);
            match index.map(|index| (index, &mut pieces[index])) {
                Some((_, piece)) if piece.is_written || !(piece.allowed & only).is_empty() => {
                    (piece.allowed, piece.is_parkable) = (piece.allowed & only, false);
                    continue;
                }
                Some((index, _)) if place.is_none() => self.board.park(index),
                // What is left of the piece serves only the terminator.
                Some((_, piece)) => {
                    *piece = Piece { span: Span::Before, allowed: piece.reading, ..*piece };
                    (piece.leaves, piece.is_parkable) = (false, false);
                }
                None => {}
            }
            if place.is_some() {
                let piece = Piece { is_parkable: false, ..bystander(temp, class, only, previous) };
                let beside = self.board.pieces.iter().position(|piece| piece.temp == temp);
                self.board.pieces.insert(beside.unwrap_or(0), piece);
            }
        }
    }

    /// Writes the code for `edge`: the draft's own loads and stores, and moves, all in parallel.
    pub(super) fn resolve(&mut self, edge: Edge) {
        let (problem, lives) = (self.draft.problem, self.lives);
        if !problem.edges[edge].splittable {
            return;
        }
        let (entries, steps) =
            (lives.entries(problem.edges[edge].to), self.draft.code.edges[edge].clone());
        let agrees = |&stop| self.at_boundary[stop] == self.leaving(edge, lives.stops[stop].name);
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
                transfers.push(transfer(self.draft, temp, None, from));
            }
        }
        for &stop in entries {
            let temp = lives.stops[stop].name;
            let from = self.leaving(edge, temp).filter(|_| !loaded.contains(&temp));
            transfers.push(transfer(self.draft, temp, self.at_boundary[stop], from));
        }
        let mut out = Vec::new();
        self.sequence(&transfers, self.draft.fixed.live_out(Site::Edge(edge)), &mut out);
        self.out.edges[edge] = out;
    }
}
