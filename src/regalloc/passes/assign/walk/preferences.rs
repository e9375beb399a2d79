//! Which register each temporary would like, after Braun, Mallon and Hack.
//!
//! A register attracts a temporary that is copied to or from it, or to or from something that has
//! it. It repels one that would have to leave it again: for a call, a fixed register, an operand
//! class, or a temporary that has the register elsewhere and will be back for it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Piece;
use crate::regalloc::analysis::lives::{Lives, StopKind};
use crate::regalloc::analysis::timeline::Moment;
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::{Draft, Temp};
use crate::regalloc::problem::{
    AreaSet, Class, End, Frequency, Location, Machine, Problem, Reg, RegMask, Step,
};

/// How many moves it is worth, at the place at hand, to bring a value back to its usual register.
const RETURN_WEIGHT: Cost = 4;
/// How many of a temporary's copies are followed to a second one. This keeps the time linear.
const MAX_LOOKAHEAD: usize = 8;

/// A register, and what a value would gain from being in it.
#[derive(Clone, Copy)]
pub struct Wish {
    pub reg: Reg,
    pub gain: Cost,
}

/// Some registers, and what being in one of them saves.
#[derive(Clone, Copy)]
struct Attraction {
    mask: RegMask,
    saving: Cost,
}

#[derive(Clone, Default)]
struct Profile {
    class: Option<Class>,
    attractions: SmallVec<[Attraction; 1]>,
    partners: SmallVec<[(Temp, Cost); 1]>,
    /// The register that it has, or will go back to.
    usual: Option<Reg>,
    /// Where its prices start in `Preferences::prices`, once they are known.
    prices: Option<u32>,
}

pub struct Preferences<'a> {
    machine: &'a Machine,
    lives: &'a Lives<Temp>,
    profiles: SecondaryMap<Temp, Profile>,
    /// By point: the areas that are reserved, or are usual for something live there.
    taken: Vec<AreaSet>,
    /// By point: the areas that something live there is attracted to.
    wanted: Vec<AreaSet>,
    /// For each temporary in turn, what each register of its class would cost it.
    prices: Vec<i64>,
    /// The callee-saved areas that nothing uses yet, and what it costs to start.
    unsaved: AreaSet,
    saving: Cost,
}

impl<'a> Preferences<'a> {
    pub fn new<'p: 'a>(draft: &Draft<'p>, lives: &'a Lives<Temp>) -> Self {
        let problem = draft.problem;
        let machine = &*problem.machine;
        let mut this = Self {
            machine,
            lives,
            profiles: SecondaryMap::with_capacity(draft.temps.len()),
            taken: lives.timeline.reserved.clone(),
            wanted: vec![AreaSet::EMPTY; lives.timeline.reserved.len()],
            prices: Vec::new(),
            unsaved: machine.areas.of_units(problem.callee_saved_units()),
            // A quarter, since a later value is likely to need the register anyway.
            saving: Overhead::CalleeSave.at(problem.entry_frequency()) / 4,
        };
        for temp in draft.temps.keys() {
            this.profiles[temp].class = Some(draft.class(temp));
        }
        for (block, steps) in &draft.code.blocks {
            steps.iter().for_each(|step| this.study(draft, step, problem.blocks[block].frequency));
        }
        for temp in draft.temps.keys() {
            let single = this.profiles[temp].attractions.iter().filter(|a| a.mask.len() == 1);
            if let Some(position) =
                single.max_by_key(|a| a.saving).and_then(|a| a.mask.iter().next())
            {
                this.want(temp, machine.member(draft.class(temp), position));
            }
        }
        this
    }

    fn study(&mut self, draft: &Draft, step: &Step<Temp>, frequency: Frequency) {
        let (machine, saving) = (self.machine, move_price(frequency));
        let mut pair = None;
        match step {
            Step::Move { to, from, .. } => pair = Some((*to, *from)),
            Step::Inst { inst, locations, .. } => {
                let data = &draft.problem.insts[*inst];
                for (operand, location) in data.operands.iter().zip(locations) {
                    if let Location::Register(temp) = *location
                        && operand.allowed != machine.all(draft.class(temp))
                    {
                        self.profiles[temp]
                            .attractions
                            .push(Attraction { mask: operand.allowed, saving });
                    }
                }
                match data.copy_ends() {
                    Some((End::Operand(to), End::Operand(from))) => {
                        pair = locations[to].register().zip(locations[from].register());
                    }
                    Some(
                        (End::Operand(at), End::Fixed(reg)) | (End::Fixed(reg), End::Operand(at)),
                    ) => {
                        if let Location::Register(temp) = locations[at] {
                            let mask = machine.aliases(draft.class(temp), reg);
                            self.profiles[temp].attractions.push(Attraction { mask, saving });
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        if let Some((a, b)) = pair.filter(|(a, b)| a != b) {
            self.profiles[a].partners.push((b, saving));
            self.profiles[b].partners.push((a, saving));
        }
    }

    fn class(&self, temp: Temp) -> Class {
        self.profiles[temp].class.expect("each temporary has a profile")
    }

    pub fn usual(&self, temp: Temp) -> Option<Reg> {
        self.profiles[temp].usual
    }

    /// Records that `temp` was put in `reg`. The first register that it gets becomes its usual one.
    pub fn note(&mut self, temp: Temp, reg: Reg) {
        let areas = self.machine.areas.of_register[reg];
        self.unsaved -= areas;
        if self.profiles[temp].usual.is_some() {
            return;
        }
        self.prices_of(temp);
        self.profiles[temp].usual = Some(reg);
        mark(self.lives, &mut self.taken, temp, areas);
        for index in 0..self.profiles[temp].partners.len() {
            let (partner, _) = self.profiles[temp].partners[index];
            if self.profiles[partner].usual.is_none() && index < MAX_LOOKAHEAD {
                self.want(partner, reg);
            }
        }
    }

    fn want(&mut self, temp: Temp, reg: Reg) {
        mark(self.lives, &mut self.wanted, temp, self.machine.areas.of_register[reg]);
    }

    /// The best position in `among` for `piece`, which is placed at `moment`.
    pub fn choose_at(&mut self, piece: &Piece, moment: Moment, among: RegMask) -> Option<usize> {
        let gain = move_price(self.lives.timeline.moments[moment].frequency);
        let wishes = [
            piece.hint.map(|reg| Wish { reg, gain }),
            self.usual(piece.temp).map(|reg| Wish { reg, gain: RETURN_WEIGHT * gain }),
        ];
        self.choose(piece.temp, among, &wishes.into_iter().flatten().collect::<SmallVec<[_; 2]>>())
    }

    /// The best position in `among` for `temp`, which would also gain from sharing each of `wishes`.
    pub fn choose(&mut self, temp: Temp, among: RegMask, wishes: &[Wish]) -> Option<usize> {
        let (machine, class, start) = (self.machine, self.class(temp), self.prices_of(temp));
        let unsaved = (self.unsaved.iter())
            .fold(RegMask::EMPTY, |mask, area| mask | machine.in_area(class, area));
        among.iter().min_by_key(|&position| {
            let saving = if unsaved.contains(position) { self.saving } else { 0 };
            let met =
                wishes.iter().filter(|wish| machine.aliases(class, wish.reg).contains(position));
            self.prices[start + position] + saving as i64
                - met.map(|wish| wish.gain as i64).sum::<i64>()
        })
    }

    /// Works out the prices of `temp` when they are first asked for, and returns where they start.
    fn prices_of(&mut self, temp: Temp) -> usize {
        if let Some(start) = self.profiles[temp].prices {
            return start as usize;
        }
        let (machine, class, start) = (self.machine, self.class(temp), self.prices.len());
        self.profiles[temp].prices = Some(start as u32);
        self.prices.resize(start + machine.classes[class].order.len(), 0);
        let prices = &mut self.prices[start..];
        let mut charge = |mask: RegMask, price: i64| mask.iter().for_each(|at| prices[at] += price);

        let profile = &self.profiles[temp];
        profile.attractions.iter().for_each(|a| charge(a.mask, -(a.saving as i64)));
        for &(partner, saving) in &profile.partners {
            let other = &self.profiles[partner];
            if let Some(reg) = other.usual {
                charge(machine.aliases(class, reg), -(saving as i64));
            } else if other.class == Some(class) {
                // What may yet happen counts half.
                for &Attraction { mask, saving: gain } in
                    other.attractions.iter().take(MAX_LOOKAHEAD)
                {
                    charge(mask, -(saving.min(gain) as i64) / 2);
                }
            }
        }

        let bank = machine.areas.banks[machine.areas.of_class[class].bank];
        let (mut was_taken, mut was_wanted) = (AreaSet::EMPTY, AreaSet::EMPTY);
        for stop in self.lives.stops_of(temp) {
            let moment = self.lives.stops[stop].moment;
            let price = move_price(self.lives.timeline.moments[moment].frequency) as i64;
            let (mut taken, mut wanted) = (AreaSet::EMPTY, AreaSet::EMPTY);
            let reach = self.lives.reach(stop);
            for point in reach.start as usize..reach.end as usize {
                taken |= self.taken[point];
                wanted |= self.wanted[point];
            }
            // A conflict is paid for once, where it starts.
            match self.lives.stops[stop].kind {
                StopKind::Entry => (was_taken, was_wanted) = (taken, wanted),
                kind if kind.arrives() => {}
                _ => (was_taken, was_wanted) = (AreaSet::EMPTY, AreaSet::EMPTY),
            }
            // Making way takes a move out and a move back. A mere wish may never be granted.
            for (areas, price) in [(taken - was_taken, 2 * price), (wanted - was_wanted, price / 4)]
            {
                (areas & bank).iter().for_each(|area| charge(machine.in_area(class, area), price));
            }
            (was_taken, was_wanted) = (was_taken | taken, was_wanted | wanted);
        }
        start
    }
}

/// A move takes space however rarely it runs, and a block that is thought cold may not be.
pub(super) fn move_price(frequency: Frequency) -> Cost {
    Overhead::Move.at(frequency + Problem::ENTRY_FREQUENCY / 8)
}

/// Adds `areas` to `points` wherever `temp` is live.
fn mark(lives: &Lives<Temp>, points: &mut [AreaSet], temp: Temp, areas: AreaSet) {
    for reach in lives.stops_of(temp).map(|stop| lives.reach(stop)) {
        points[reach.start as usize..reach.end as usize]
            .iter_mut()
            .for_each(|point| *point |= areas);
    }
}
