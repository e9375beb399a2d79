//! The cheapest loads, stores and memory operands for one value, given where a register is free.
//!
//! At each use there are two choices: whether the value is *held* in a register, and whether it is
//! *dirty*, meaning that its slot may be stale. Only a held value may be dirty. A load is paid
//! where it becomes held, and a store where it stops being dirty. Those prices make a minimum cut.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::fold;
use super::pressure::{Claim, Pressure};
use super::rewrite::{Action, Effect, Place};
use crate::regalloc::analysis::edge_bundles::{EdgeBundle, EdgeBundles};
use crate::regalloc::analysis::live_intervals::{LiveIntervals, UseKind, UsePos};
use crate::regalloc::analysis::min_cut::{Choice, Network};
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::{PassOptions, VCode};
use crate::regalloc::problem::{Block, Edge, Frequency, InstKind, Problem, Step, Temp};

/// Added to the frequency of each load and store, so that of two equal ways the shorter wins.
const SIZE_WEIGHT: Frequency = 2;
/// A store under an exclusive load's reservation must be taken out again, which needs a register.
const RESERVATION_FACTOR: Cost = 64;
const FRAME_WEIGHT: Frequency = 4 * Problem::ENTRY_FREQUENCY;

#[derive(Clone, Copy)]
struct State {
    held: Choice,
    dirty: Choice,
}

impl State {
    const IN_MEMORY: Self = Self { held: Choice::NO, dirty: Choice::NO };
}

/// What decides the price of code at some place.
#[derive(Clone, Copy)]
struct InsertPoint {
    frequency: Frequency,
    /// Whether it costs a jump as well.
    jumps: bool,
    is_exclusive: bool,
}

/// What the other values leave open to this one at a use.
#[derive(Clone, Copy, Default)]
struct Availability {
    is_known: bool,
    /// Whether a register is to be had there, and all through the gap before it.
    at_use: bool,
    gap: bool,
    may_fold: bool,
    /// Whether the gap is a choice of its own even though it is free.
    is_gap_open: bool,
}

/// What the choices for one value mean.
#[derive(Clone, Default)]
pub struct Choices {
    /// For each use.
    states: Vec<State>,
    /// For each state: whether the value is held all through the gap before it.
    gaps: Vec<Choice>,
    crossings: Vec<Crossing>,
}

/// The states at the ends of a critical edge.
#[derive(Clone, Copy)]
struct Crossing {
    edge: Edge,
    from: State,
    to: State,
}

impl Choices {
    /// For each use: whether the value is held there, and in the gap before it.
    pub fn holdings(&self) -> impl Iterator<Item = [Choice; 2]> {
        self.states.iter().zip(&self.gaps).map(|(state, &gap)| [state.held, gap])
    }
}

/// Where code can go, and what that entails.
pub struct Layout {
    bundles: EdgeBundles,
    /// By source: the edges that are within no bundle, and so can have code of their own.
    critical: SecondaryMap<Block, SmallVec<[Edge; 2]>>,
    /// The blocks that llc would remove if nothing were put in them.
    is_bare: SecondaryMap<Block, bool>,
    /// The blocks that run under an exclusive load's reservation, at least in part.
    is_exclusive: SecondaryMap<Block, bool>,
}

impl Layout {
    pub fn of(vcode: &VCode) -> Self {
        let problem = vcode.problem;
        // Code for an edge that is not critical goes as well at one of its ends.
        let bundles = EdgeBundles::of(problem, |edge| {
            !edge.splittable
                || problem.blocks[edge.from].successors.len() == 1
                || problem.blocks[edge.to].predecessors.len() == 1
        });
        let mut critical: SecondaryMap<Block, SmallVec<[Edge; 2]>> = SecondaryMap::new();
        for (edge, data) in &problem.edges {
            if bundles.exit(data.from) != bundles.entry(data.to) {
                critical[data.from].push(edge);
            }
        }
        let (mut is_bare, mut is_exclusive) = (SecondaryMap::new(), SecondaryMap::new());
        for (block, steps) in &vcode.code.blocks {
            is_exclusive[block] = problem.blocks[block].insts().any(|i| problem.insts[i].exclusive);
            is_bare[block] = problem.blocks[block].successors.len() == 1
                && block != problem.entry()
                && steps.iter().all(|step| step.is_terminator(problem));
        }
        Self { bundles, critical, is_bare, is_exclusive }
    }
}

pub struct Placer<'a> {
    pub vcode: &'a VCode<'a>,
    pub intervals: &'a LiveIntervals,
    layout: &'a Layout,
    options: &'a PassOptions,
    available: SecondaryMap<UsePos, Availability>,
    network: Network,
    /// These describe the value at hand.
    choices: Choices,
    at_bundle: SecondaryMap<EdgeBundle, Option<State>>,
}

impl<'a> Placer<'a> {
    pub fn new(
        vcode: &'a VCode,
        intervals: &'a LiveIntervals,
        layout: &'a Layout,
        options: &'a PassOptions,
    ) -> Self {
        Self {
            vcode,
            intervals,
            layout,
            options,
            network: Network::default(),
            choices: Choices::default(),
            available: SecondaryMap::with_capacity(intervals.uses.len()),
            at_bundle: SecondaryMap::new(),
        }
    }

    /// Places each of `temps` twice, the second time with the registers that the others gave back.
    pub fn place_all(&mut self, temps: &[Temp], pressure: &mut Pressure, code: &mut [Vec<Action>]) {
        for index in (0..2).flat_map(|_| 0..temps.len()) {
            self.place(temps[index], pressure, &mut code[index]);
        }
    }

    /// Replaces the claims of `temp` by the best that fit, and `actions` by the code for those.
    pub fn place(&mut self, temp: Temp, pressure: &mut Pressure, actions: &mut Vec<Action>) {
        if self.refresh(temp, pressure) {
            self.formulate(temp);
            self.network.solve();
            let is_taken = |choice| self.network.is_taken(choice);
            *actions = self.read_answer(temp, &self.choices, pressure, is_taken);
        }
    }

    /// The choices of `temp` with no price on registers. `full` is the pressure with nothing
    /// spilled, and any of `group` may give up its memory operands.
    pub fn formulate_freely(
        &mut self,
        temp: Temp,
        pressure: &Pressure,
        full: &Pressure,
        group: &[Temp],
    ) -> (&Network, Choices) {
        for pos in self.intervals.uses_of(temp) {
            let (data, gap) = (&self.intervals[pos], self.intervals.gap_to(pos));
            self.available[pos] = Availability {
                is_known: false,
                at_use: !pressure.is_barred(temp, self.intervals.points(pos)),
                gap: data.kind.arrives() && !pressure.is_barred(temp, gap),
                may_fold: !data.kind.is_boundary()
                    && pressure.folded[data.at].is_none_or(|t| group.contains(&t)),
                is_gap_open: !full.has_room_before(pos),
            };
        }
        self.formulate(temp);
        (&self.network, self.choices.clone())
    }

    fn formulate(&mut self, temp: Temp) {
        let intervals = self.intervals;
        self.network.clear();
        self.choices.states.clear();
        self.choices.gaps.clear();
        self.choices.crossings.clear();
        let boundaries = intervals.uses_of(temp).filter(|&pos| intervals[pos].kind.is_boundary());
        for pos in boundaries.clone().filter(|&pos| !self.available[pos].at_use) {
            let bundle = self.bundle(pos);
            self.at_bundle[bundle] = Some(State::IN_MEMORY);
        }
        for pos in intervals.uses_of(temp) {
            self.visit(pos);
        }
        for pos in boundaries.clone().filter(|&pos| intervals[pos].kind == UseKind::Exit) {
            self.cross_critical_edges(pos);
        }
        for pos in boundaries {
            let bundle = self.bundle(pos);
            self.at_bundle[bundle] = None;
        }
    }

    /// Returns whether `temp` might now be placed better: whether something that it did
    /// without has come free. A register that it has lost, it was not using.
    fn refresh(&mut self, temp: Temp, pressure: &Pressure) -> bool {
        let mut has_changed = false;
        for pos in self.intervals.uses_of(temp) {
            let data = &self.intervals[pos];
            let new = Availability {
                is_known: true,
                at_use: pressure.has_room_at(pos),
                gap: data.kind.arrives() && pressure.has_room_before(pos),
                may_fold: !data.kind.is_boundary()
                    && pressure.folded[data.at].is_none_or(|t| t == temp),
                is_gap_open: false,
            };
            let old = std::mem::replace(&mut self.available[pos], new);
            let claim = pressure.claim_of(pos);
            has_changed |= !old.is_known
                || (new.at_use && !old.at_use && claim < Claim::AtUse)
                || (new.gap && !old.gap && claim < Claim::Segment)
                || (new.may_fold && !old.may_fold);
        }
        has_changed
    }

    fn bundle(&self, pos: UsePos) -> EdgeBundle {
        match self.intervals[pos].kind {
            UseKind::Entry => self.layout.bundles.entry(self.intervals.block(pos)),
            _ => self.layout.bundles.exit(self.intervals.block(pos)),
        }
    }

    fn visit(&mut self, pos: UsePos) {
        let data = self.intervals[pos];
        let state = self.state_at(pos);
        let Availability { gap, is_gap_open, .. } = self.available[pos];
        let mut between = State::IN_MEMORY;
        if let Some(&left) = self.choices.states.last().filter(|_| data.kind.arrives()) {
            let block = self.intervals.block(pos);
            let (frequency, jumps) = (self.frequency(block), self.layout.is_bare[block]);
            let place =
                InsertPoint { frequency, jumps, is_exclusive: self.layout.is_exclusive[block] };
            if gap && is_gap_open {
                let held = self.network.choice();
                between = self.state(data.temp, held);
            }
            if gap && !is_gap_open {
                between = left;
            } else {
                self.charge(data.temp, left, between, place);
            }
            self.charge(data.temp, between, state, place);
        }
        self.choices.states.push(state);
        self.choices.gaps.push(between.held);
    }

    /// A slot in a block that was to have no frame would cost every call a prologue.
    fn frequency(&self, block: Block) -> Frequency {
        let penalty = if self.options.is_frameless[block] { FRAME_WEIGHT } else { 0 };
        self.vcode.problem.blocks[block].frequency + penalty
    }

    fn state_at(&mut self, pos: UsePos) -> State {
        let data = self.intervals[pos];
        if data.kind.is_boundary() {
            let bundle = self.bundle(pos);
            let state = self.at_bundle[bundle].unwrap_or_else(|| {
                let held = self.network.choice();
                self.state(data.temp, held)
            });
            self.at_bundle[bundle] = Some(state);
            return state;
        }
        if self.is_recomputed(pos) {
            return State::IN_MEMORY;
        }
        let Availability { at_use, may_fold, .. } = self.available[pos];
        let held = match fold_price(self.vcode, self.intervals, pos).filter(|_| may_fold) {
            None => Choice::YES,
            Some(_) if !at_use => Choice::NO,
            Some(price) => {
                let held = self.network.choice();
                let frequency = self.frequency(self.intervals.block(pos));
                self.network.charge(Choice::YES, held, price * frequency + 1);
                held
            }
        };
        match data.kind {
            UseKind::Read => self.state(data.temp, held),
            _ if self.is_undefined(pos) => State { held, dirty: Choice::NO },
            _ => State { held, dirty: held },
        }
    }

    fn state(&mut self, temp: Temp, held: Choice) -> State {
        match self.vcode.constant(temp) {
            Some(_) => State { held, dirty: Choice::NO },
            None => State { held, dirty: self.network.choice_given(held) },
        }
    }

    /// A constant's own definitions go, and recomputations are placed like any other load.
    fn is_recomputed(&self, pos: UsePos) -> bool {
        let data = &self.intervals[pos];
        data.kind.writes() && self.vcode.constant(data.temp).is_some()
    }

    /// A value that may be any bits needs no store.
    fn is_undefined(&self, pos: UsePos) -> bool {
        let problem = self.vcode.problem;
        let steps = self.intervals.indexes.steps(&self.vcode.code, self.intervals[pos].at);
        matches!(steps, [Step::Inst { inst, .. }] if matches!(problem.insts[*inst].kind,
            InstKind::Constant(remat) if problem.remats[remat].undefined))
    }

    /// Prices going `from` one state `to` another.
    fn charge(&mut self, temp: Temp, from: State, to: State, place: InsertPoint) {
        let InsertPoint { frequency, jumps, is_exclusive } = place;
        let jump = if jumps { Overhead::Jump.price() } else { 0 };
        let total = |price: Cost| (price + jump) * (frequency + SIZE_WEIGHT);
        self.network.charge(to.held, from.held, total(fold::load_price(self.vcode, temp)));
        let factor = if is_exclusive { RESERVATION_FACTOR } else { 1 };
        self.network.charge(from.dirty, to.dirty, total(Overhead::Spill.price() * factor));
    }

    fn cross_critical_edges(&mut self, exit: UsePos) {
        let (intervals, temp) = (self.intervals, self.intervals[exit].temp);
        let block = intervals.block(exit);
        for index in 0..self.layout.critical[block].len() {
            let edge = self.layout.critical[block][index];
            let data = &self.vcode.problem.edges[edge];
            let from = self.at_bundle[self.layout.bundles.exit(block)];
            let to = self.at_bundle[self.layout.bundles.entry(data.to)];
            let is_live = intervals.find(intervals.entries(data.to), temp).is_some();
            if let Some((from, to)) = from.zip(to).filter(|_| is_live) {
                let (frequency, is_exclusive) = (data.frequency, data.exclusive);
                self.charge(temp, from, to, InsertPoint { frequency, jumps: true, is_exclusive });
                self.choices.crossings.push(Crossing { edge, from, to });
            }
        }
    }

    /// Claims registers for the choices that `is` takes, and returns their code.
    pub fn read_answer(
        &self,
        temp: Temp,
        choices: &Choices,
        pressure: &mut Pressure,
        is: impl Fn(Choice) -> bool,
    ) -> Vec<Action> {
        let mut actions = Vec::new();
        let mut act = |place, effect| actions.push(Action { place, effect, temp });
        for (index, (pos, state)) in self.intervals.uses_of(temp).zip(&choices.states).enumerate() {
            let data = &self.intervals[pos];
            let mut claim = if is(state.held) { Claim::AtUse } else { Claim::Nothing };
            if data.kind.arrives() {
                let (left, last) = (choices.states[index - 1], &self.intervals[pos.previous()]);
                if claim == Claim::AtUse && is(choices.gaps[index]) && is(left.held) {
                    claim = Claim::Segment;
                } else if claim == Claim::AtUse {
                    act(Place::At(data.at), Effect::Load);
                }
                if is(left.dirty) && !(claim == Claim::Segment && is(state.dirty)) {
                    // After a mere read, the register may already be someone else's.
                    let is_read = last.kind == UseKind::Read;
                    let effect = if is_read { Effect::StoreBefore } else { Effect::StoreAfter };
                    act(Place::At(last.at), effect);
                }
            }
            if !data.kind.is_boundary() {
                pressure.folded[data.at].take_if(|folded| *folded == temp);
            }
            if self.is_recomputed(pos) {
                act(Place::At(data.at), Effect::Delete);
            } else if claim == Claim::Nothing && !data.kind.is_boundary() {
                pressure.folded[data.at] = Some(temp);
                act(Place::At(data.at), Effect::Fold);
            }
            pressure.claim(pos, claim);
        }
        for &Crossing { edge, from, to } in &choices.crossings {
            if is(from.dirty) && !is(to.dirty) {
                act(Place::Edge(edge), Effect::StoreBefore);
            }
            if is(to.held) && !is(from.held) {
                act(Place::Edge(edge), Effect::Load);
            }
        }
        actions
    }
}

/// What it would add for `pos` to use memory, if it can.
pub fn fold_price(vcode: &VCode, intervals: &LiveIntervals, pos: UsePos) -> Option<Cost> {
    let data = &intervals[pos];
    // A load for what follows a terminator would have to precede it.
    let is_last = data.at == intervals.indexes.exit(intervals.block(pos));
    match intervals.indexes.steps(&vcode.code, data.at) {
        [step] if !(is_last && data.continues) => fold::price(vcode, step, data.temp),
        _ => None,
    }
}
