//! The cheapest loads, stores and memory operands for one value, given where there is room for it.
//!
//! At each stop there are two choices: whether the value is *held* in a register, and whether it is
//! *dirty*, meaning that its slot may be stale. Only a held value may be dirty. A load is paid where
//! it becomes held, and a store where it stops being dirty. Those prices make a minimum cut.

use cranelift_entity::SecondaryMap;

use super::fold;
use super::rewrite::{Action, Effect, Place};
use super::room::{Claim, Room};
use crate::regalloc::analysis::junctions::{Junction, Junctions};
use crate::regalloc::analysis::lives::{Lives, Stop, StopKind};
use crate::regalloc::analysis::min_cut::{Choice, Network};
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::{Draft, Plan, Temp};
use crate::regalloc::problem::{Block, Edge, Frequency, InstKind, Problem, Step};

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
struct Locale {
    frequency: Frequency,
    /// Whether it costs a jump as well.
    jumps: bool,
    is_exclusive: bool,
}

/// What the other values leave open to this one at a stop.
#[derive(Clone, Copy, Default)]
struct Scope {
    is_surveyed: bool,
    /// The price of a register there, if one is to be had.
    room: Option<Cost>,
    /// The same, all through the gap before it.
    passage: Option<Cost>,
    may_fold: bool,
    /// Whether the gap is a choice of its own even though it is free.
    is_passage_open: bool,
}

/// What the choices for one value mean.
#[derive(Clone, Default)]
pub struct Shape {
    /// For each stop.
    states: Vec<State>,
    /// For each state: whether the value is held all through the gap before it.
    passages: Vec<Choice>,
    crossings: Vec<Crossing>,
}

/// The states at the ends of a critical edge.
#[derive(Clone, Copy)]
struct Crossing {
    edge: Edge,
    from: State,
    to: State,
}

#[cfg(feature = "ilp")]
impl Shape {
    /// For each stop: whether the value is held there, and in the gap before it.
    pub fn holdings(&self) -> impl Iterator<Item = [Choice; 2]> {
        self.states.iter().zip(&self.passages).map(|(state, &passage)| [state.held, passage])
    }
}

pub struct Placer<'a> {
    draft: &'a Draft<'a>,
    lives: &'a Lives<Temp>,
    junctions: Junctions,
    /// By source: the edges that join no junction, and so can have code of their own.
    critical: SecondaryMap<Block, Vec<Edge>>,
    /// The blocks that llc would remove if nothing were put in them.
    is_bare: SecondaryMap<Block, bool>,
    /// The blocks that run under an exclusive load's reservation, at least in part.
    is_exclusive: SecondaryMap<Block, bool>,
    plan: &'a Plan,
    scopes: SecondaryMap<Stop, Scope>,
    network: Network,
    /// These describe the value at hand.
    shape: Shape,
    at_junction: SecondaryMap<Junction, Option<State>>,
}

impl<'a> Placer<'a> {
    pub fn new(draft: &'a Draft<'a>, lives: &'a Lives<Temp>, plan: &'a Plan) -> Self {
        let problem = draft.problem;
        // Code for an edge that is not critical goes as well at one of its ends.
        let junctions = Junctions::of(problem, |edge| {
            !edge.splittable
                || problem.blocks[edge.from].successors.len() == 1
                || problem.blocks[edge.to].predecessors.len() == 1
        });
        let mut critical: SecondaryMap<Block, Vec<Edge>> = SecondaryMap::new();
        for (edge, data) in &problem.edges {
            if junctions.exit(data.from) != junctions.entry(data.to) {
                critical[data.from].push(edge);
            }
        }
        let (mut is_bare, mut is_exclusive) = (SecondaryMap::new(), SecondaryMap::new());
        for (block, steps) in &draft.code.blocks {
            is_exclusive[block] = problem.blocks[block].insts().any(|i| problem.insts[i].exclusive);
            is_bare[block] = problem.blocks[block].successors.len() == 1
                && block != problem.entry()
                && steps.iter().all(|step| step.is_terminator(problem));
        }
        Self {
            draft,
            lives,
            junctions,
            critical,
            is_bare,
            is_exclusive,
            plan,
            network: Network::default(),
            shape: Shape::default(),
            scopes: SecondaryMap::new(),
            at_junction: SecondaryMap::new(),
        }
    }

    /// Replaces the claims of `temp` by the best that fit, and `actions` by the code for those.
    pub fn place(&mut self, temp: Temp, room: &mut Room, actions: &mut Vec<Action>) {
        if self.survey(temp, room) {
            self.formulate(temp);
            self.network.solve();
            *actions =
                self.read_answer(temp, &self.shape, room, |choice| self.network.is_taken(choice));
        }
    }

    /// The choices of `temp` with no price on room. `full` is the room with nothing spilled, and
    /// any of `group` may give up its memory operands.
    #[cfg(feature = "ilp")]
    pub fn formulate_freely(
        &mut self,
        temp: Temp,
        room: &Room,
        full: &Room,
        group: &[Temp],
    ) -> (&Network, Shape) {
        for stop in self.lives.stops_of(temp) {
            let (data, gap) = (&self.lives.stops[stop], self.lives.gap_to(stop));
            self.scopes[stop] = Scope {
                is_surveyed: false,
                room: (!room.is_barred(temp, self.lives.points(stop))).then_some(0),
                passage: (data.kind.arrives() && !room.is_barred(temp, gap)).then_some(0),
                may_fold: !data.kind.is_boundary()
                    && room.folder[data.moment].is_none_or(|t| group.contains(&t)),
                is_passage_open: full.toll_before(stop).is_none(),
            };
        }
        self.formulate(temp);
        (&self.network, self.shape.clone())
    }

    fn formulate(&mut self, temp: Temp) {
        let lives = self.lives;
        self.network.clear();
        self.shape.states.clear();
        self.shape.passages.clear();
        self.shape.crossings.clear();
        let boundaries = lives.stops_of(temp).filter(|&stop| lives.stops[stop].kind.is_boundary());
        for stop in boundaries.clone().filter(|&stop| self.scopes[stop].room.is_none()) {
            let junction = self.junction(stop);
            self.at_junction[junction] = Some(State::IN_MEMORY);
        }
        for stop in lives.stops_of(temp) {
            self.visit(stop);
        }
        for stop in boundaries.clone().filter(|&stop| lives.stops[stop].kind == StopKind::Exit) {
            self.cross_critical_edges(stop);
        }
        for stop in boundaries {
            let junction = self.junction(stop);
            self.at_junction[junction] = None;
        }
    }

    /// Returns whether `temp` might now be placed better: what it uses has become dearer, or what
    /// it does without cheaper. Scope that was free and that it has lost, it was not using.
    fn survey(&mut self, temp: Temp, room: &Room) -> bool {
        let mut has_changed = false;
        for stop in self.lives.stops_of(temp) {
            let data = &self.lives.stops[stop];
            let scope = Scope {
                is_surveyed: true,
                room: room.toll_at(stop),
                passage: data.kind.arrives().then(|| room.toll_before(stop)).flatten(),
                may_fold: !data.kind.is_boundary()
                    && room.folder[data.moment].is_none_or(|t| t == temp),
                is_passage_open: false,
            };
            let old = std::mem::replace(&mut self.scopes[stop], scope);
            let matters = |old: Option<Cost>, new: Option<Cost>, use_of_it: Claim| {
                let is_dearer = new.unwrap_or(Cost::MAX) > old.unwrap_or(Cost::MAX);
                old != new
                    && (old, new) != (Some(0), None)
                    && is_dearer == (room.claim_of(stop) >= use_of_it)
            };
            has_changed |= !old.is_surveyed
                || matters(old.room, scope.room, Claim::Stop)
                || matters(old.passage, scope.passage, Claim::Reach)
                || (scope.may_fold && !old.may_fold);
        }
        has_changed
    }

    fn junction(&self, stop: Stop) -> Junction {
        match self.lives.stops[stop].kind {
            StopKind::Entry => self.junctions.entry(self.lives.block(stop)),
            _ => self.junctions.exit(self.lives.block(stop)),
        }
    }

    fn visit(&mut self, stop: Stop) {
        let data = self.lives.stops[stop];
        let state = self.state_at(stop);
        let Scope { room, passage, is_passage_open, .. } = self.scopes[stop];
        self.network.charge(state.held, Choice::NO, room.unwrap_or(0));
        let mut between = State::IN_MEMORY;
        if let Some(&left) = self.shape.states.last().filter(|_| data.kind.arrives()) {
            let block = self.lives.block(stop);
            let (frequency, jumps) = (self.frequency(block), self.is_bare[block]);
            let place = Locale { frequency, jumps, is_exclusive: self.is_exclusive[block] };
            if let Some(toll) = passage.filter(|&toll| toll > 0 || is_passage_open) {
                let held = self.network.choice();
                self.network.charge(held, Choice::NO, toll);
                between = self.state(data.name, held);
            }
            if passage == Some(0) && !is_passage_open {
                between = left;
            } else {
                self.charge(data.name, left, between, place);
            }
            self.charge(data.name, between, state, place);
        }
        self.shape.states.push(state);
        self.shape.passages.push(between.held);
    }

    /// A slot in a block that was to have no frame would cost every call a prologue.
    fn frequency(&self, block: Block) -> Frequency {
        let problem = self.draft.problem;
        let penalty = if self.plan.is_frameless[block] { FRAME_WEIGHT } else { 0 };
        problem.blocks[block].frequency + penalty
    }

    fn state_at(&mut self, stop: Stop) -> State {
        let data = self.lives.stops[stop];
        if data.kind.is_boundary() {
            let junction = self.junction(stop);
            let state = self.at_junction[junction].unwrap_or_else(|| {
                let held = self.network.choice();
                self.state(data.name, held)
            });
            self.at_junction[junction] = Some(state);
            return state;
        }
        if self.is_recomputed(stop) {
            return State::IN_MEMORY;
        }
        let Scope { room, may_fold, .. } = self.scopes[stop];
        let held = match fold_price(self.draft, self.lives, stop).filter(|_| may_fold) {
            None => Choice::YES,
            Some(_) if room.is_none() => Choice::NO,
            Some(price) => {
                let held = self.network.choice();
                let frequency = self.frequency(self.lives.block(stop));
                self.network.charge(Choice::YES, held, price * frequency + 1);
                held
            }
        };
        match data.kind {
            StopKind::Read => self.state(data.name, held),
            _ if self.is_undefined(stop) => State { held, dirty: Choice::NO },
            _ => State { held, dirty: held },
        }
    }

    fn state(&mut self, temp: Temp, held: Choice) -> State {
        match self.draft.constant(temp) {
            Some(_) => State { held, dirty: Choice::NO },
            None => State { held, dirty: self.network.choice_given(held) },
        }
    }

    /// A constant's own definitions go, and recomputations are placed like any other load.
    fn is_recomputed(&self, stop: Stop) -> bool {
        let data = &self.lives.stops[stop];
        data.kind.writes() && self.draft.constant(data.name).is_some()
    }

    /// A value that may be any bits needs no store.
    fn is_undefined(&self, stop: Stop) -> bool {
        let problem = self.draft.problem;
        let steps = self.lives.timeline.steps(&self.draft.code, self.lives.stops[stop].moment);
        matches!(steps, [Step::Inst { inst, .. }] if matches!(problem.insts[*inst].kind,
            InstKind::Constant(remat) if problem.remats[remat].undefined))
    }

    /// Prices going `from` one state `to` another.
    fn charge(
        &mut self,
        temp: Temp,
        from: State,
        to: State,
        Locale { frequency, jumps, is_exclusive }: Locale,
    ) {
        let jump = if jumps { Overhead::Jump.price() } else { 0 };
        let total = |price: Cost| (price + jump) * (frequency + SIZE_WEIGHT);
        self.network.charge(to.held, from.held, total(fold::load_price(self.draft, temp)));
        let factor = if is_exclusive { RESERVATION_FACTOR } else { 1 };
        self.network.charge(from.dirty, to.dirty, total(Overhead::Spill.price() * factor));
    }

    fn cross_critical_edges(&mut self, exit: Stop) {
        let (lives, temp) = (self.lives, self.lives.stops[exit].name);
        let block = lives.block(exit);
        for index in 0..self.critical[block].len() {
            let edge = self.critical[block][index];
            let data = &self.draft.problem.edges[edge];
            let from = self.at_junction[self.junctions.exit(block)];
            let to = self.at_junction[self.junctions.entry(data.to)];
            if let (Some(from), Some(to), Some(_)) =
                (from, to, lives.find(lives.entries(data.to), temp))
            {
                let (frequency, is_exclusive) = (data.frequency, data.exclusive);
                self.charge(temp, from, to, Locale { frequency, jumps: true, is_exclusive });
                self.shape.crossings.push(Crossing { edge, from, to });
            }
        }
    }

    /// Claims room for the choices that `is` takes, and returns their code.
    pub fn read_answer(
        &self,
        temp: Temp,
        shape: &Shape,
        room: &mut Room,
        is: impl Fn(Choice) -> bool,
    ) -> Vec<Action> {
        let mut actions = Vec::new();
        let mut act = |place, effect| actions.push(Action { place, effect, temp });
        for (index, (stop, state)) in self.lives.stops_of(temp).zip(&shape.states).enumerate() {
            let data = &self.lives.stops[stop];
            let mut claim = if is(state.held) { Claim::Stop } else { Claim::Nothing };
            if data.kind.arrives() {
                let (left, last) = (shape.states[index - 1], &self.lives.stops[stop.previous()]);
                if claim == Claim::Stop && is(shape.passages[index]) && is(left.held) {
                    claim = Claim::Reach;
                } else if claim == Claim::Stop {
                    act(Place::Moment(data.moment), Effect::Load);
                }
                if is(left.dirty) && !(claim == Claim::Reach && is(state.dirty)) {
                    // After a mere read, the register may already be someone else's.
                    let is_read = last.kind == StopKind::Read;
                    let effect = if is_read { Effect::StoreBefore } else { Effect::StoreAfter };
                    act(Place::Moment(last.moment), effect);
                }
            }
            if !data.kind.is_boundary() {
                room.folder[data.moment].take_if(|folder| *folder == temp);
            }
            if self.is_recomputed(stop) {
                act(Place::Moment(data.moment), Effect::Delete);
            } else if claim == Claim::Nothing && !data.kind.is_boundary() {
                room.folder[data.moment] = Some(temp);
                act(Place::Moment(data.moment), Effect::Fold);
            }
            room.claim(stop, claim);
        }
        for &Crossing { edge, from, to } in &shape.crossings {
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

/// What it would add for `stop` to use memory, if it can.
pub fn fold_price(draft: &Draft, lives: &Lives<Temp>, stop: Stop) -> Option<Cost> {
    let data = &lives.stops[stop];
    // A load for what follows a terminator would have to precede it.
    let is_last = data.moment == lives.timeline.exit(lives.block(stop));
    match lives.timeline.steps(&draft.code, data.moment) {
        [step] if !(is_last && data.continues) => fold::price(draft, step, data.name),
        _ => None,
    }
}
