//! Which register each temporary would like, after Braun, Mallon and Hack.
//!
//! A temporary prefers a register that it is copied to or from, or that the other end of a copy
//! has. It avoids one that it would have to leave again: for a call, a fixed register, an operand
//! class, or a temporary that has the register elsewhere and will be back for it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::LocalRange;
use crate::regalloc::analysis::live_intervals::{LiveIntervals, UseKind};
use crate::regalloc::analysis::slot_indexes::SlotIndex;
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::{CopyEnd, VCode};
use crate::regalloc::problem::{
    AreaSet, Class, Frequency, Location, Machine, Problem, Reg, RegMask, Step, Temp,
};

/// How many moves it is worth, at the place at hand, to bring a value back to its usual register.
const RETURN_WEIGHT: Cost = 4;
/// How many of a temporary's copies are followed to a second one. This keeps the time linear.
const MAX_LOOKAHEAD: usize = 8;

/// A register, and what a value would gain from being in it.
#[derive(Clone, Copy)]
pub struct Hint {
    pub reg: Reg,
    pub gain: Cost,
}

/// Some registers, and what being in one of them saves.
#[derive(Clone, Copy)]
struct Preference {
    mask: RegMask,
    saving: Cost,
}

#[derive(Clone, Default)]
struct Profile {
    class: Option<Class>,
    preferred: SmallVec<[Preference; 1]>,
    partners: SmallVec<[(Temp, Cost); 1]>,
    /// The register that it has, or will go back to.
    usual: Option<Reg>,
    /// Where its prices start in `Preferences::prices`, once they are known.
    prices: Option<u32>,
}

pub struct Preferences<'a> {
    machine: &'a Machine,
    intervals: &'a LiveIntervals,
    profiles: SecondaryMap<Temp, Profile>,
    /// By point: the areas that are reserved, or are usual for something live there.
    taken: Vec<AreaSet>,
    /// By point: the areas that something live there prefers.
    wanted: Vec<AreaSet>,
    /// For each temporary in turn, what each register of its class would cost it.
    prices: Vec<i64>,
    /// The callee-saved areas that nothing uses yet, and what it costs to start.
    unsaved: AreaSet,
    saving: Cost,
}

impl<'a> Preferences<'a> {
    pub fn new<'p: 'a>(vcode: &VCode<'p>, intervals: &'a LiveIntervals) -> Self {
        let problem = vcode.problem;
        let machine = &*problem.machine;
        let mut this = Self {
            machine,
            intervals,
            profiles: SecondaryMap::with_capacity(vcode.temps.len()),
            taken: intervals.indexes.reserved.clone(),
            wanted: vec![AreaSet::EMPTY; intervals.indexes.reserved.len()],
            prices: Vec::new(),
            unsaved: machine.areas.of_units(problem.callee_saved_units()),
            // A quarter, since a later value is likely to need the register anyway.
            saving: Overhead::CalleeSave.at(problem.entry_frequency()) / 4,
        };
        for temp in vcode.temps.keys() {
            this.profiles[temp].class = Some(vcode.class(temp));
        }
        for (block, steps) in &vcode.code.blocks {
            steps
                .iter()
                .for_each(|step| this.collect_hints(vcode, step, problem.blocks[block].frequency));
        }
        for temp in vcode.temps.keys() {
            let single = this.profiles[temp].preferred.iter().filter(|a| a.mask.len() == 1);
            if let Some(position) =
                single.max_by_key(|a| a.saving).and_then(|a| a.mask.iter().next())
            {
                this.want(temp, machine.member(vcode.class(temp), position));
            }
        }
        this
    }

    fn collect_hints(&mut self, vcode: &VCode, step: &Step<Temp>, frequency: Frequency) {
        use CopyEnd::{Fixed, Virtual};
        let (machine, saving) = (self.machine, move_price(frequency));
        if let Step::Inst { inst, locations, .. } = step {
            for (operand, location) in vcode.problem.insts[*inst].operands.iter().zip(locations) {
                if let Location::Register(temp) = *location
                    && operand.allowed != machine.all(vcode.class(temp))
                {
                    self.profiles[temp]
                        .preferred
                        .push(Preference { mask: operand.allowed, saving });
                }
            }
        }
        match vcode.copy_ends(step).or_else(|| merged(vcode, step)) {
            Some([Virtual(a), Virtual(b)]) if a != b => {
                self.profiles[a].partners.push((b, saving));
                self.profiles[b].partners.push((a, saving));
            }
            Some([Virtual(temp), Fixed(reg)] | [Fixed(reg), Virtual(temp)]) => {
                let mask = machine.aliases(vcode.class(temp), reg);
                self.profiles[temp].preferred.push(Preference { mask, saving });
            }
            _ => {}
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
        mark(self.intervals, &mut self.taken, temp, areas);
        for index in 0..self.profiles[temp].partners.len() {
            let (partner, _) = self.profiles[temp].partners[index];
            if self.profiles[partner].usual.is_none() && index < MAX_LOOKAHEAD {
                self.want(partner, reg);
            }
        }
    }

    fn want(&mut self, temp: Temp, reg: Reg) {
        mark(self.intervals, &mut self.wanted, temp, self.machine.areas.of_register[reg]);
    }

    /// The best position in `among` for `range`, which is placed at `at`.
    pub fn choose_at(
        &mut self,
        range: &LocalRange,
        at: SlotIndex,
        among: RegMask,
    ) -> Option<usize> {
        let gain = move_price(self.intervals.frequency(at));
        let hints = [
            range.hint.map(|reg| Hint { reg, gain }),
            self.usual(range.temp).map(|reg| Hint { reg, gain: RETURN_WEIGHT * gain }),
        ];
        self.choose(range.temp, among, &hints.into_iter().flatten().collect::<SmallVec<[_; 2]>>())
    }

    /// The best position in `among` for `temp`, which would also gain from sharing each of `hints`.
    pub fn choose(&mut self, temp: Temp, among: RegMask, hints: &[Hint]) -> Option<usize> {
        let (machine, class, start) = (self.machine, self.class(temp), self.prices_of(temp));
        let unsaved = (self.unsaved.iter())
            .fold(RegMask::EMPTY, |mask, area| mask | machine.in_area(class, area));
        among.iter().min_by_key(|&position| {
            let saving = if unsaved.contains(position) { self.saving } else { 0 };
            let met =
                hints.iter().filter(|hint| machine.aliases(class, hint.reg).contains(position));
            self.prices[start + position] + saving as i64
                - met.map(|hint| hint.gain as i64).sum::<i64>()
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
        let mut charge = |mask: RegMask, price: i64| mask.iter().for_each(|i| prices[i] += price);

        let profile = &self.profiles[temp];
        profile.preferred.iter().for_each(|a| charge(a.mask, -(a.saving as i64)));
        for &(partner, saving) in &profile.partners {
            let other = &self.profiles[partner];
            if let Some(reg) = other.usual {
                charge(machine.aliases(class, reg), -(saving as i64));
            } else if other.class == Some(class) {
                // What may yet happen counts half.
                for &Preference { mask, saving: gain } in other.preferred.iter().take(MAX_LOOKAHEAD)
                {
                    charge(mask, -(saving.min(gain) as i64) / 2);
                }
            }
        }

        let bank = machine.areas.banks[machine.areas.of_class[class].bank];
        let (mut was_taken, mut was_wanted) = (AreaSet::EMPTY, AreaSet::EMPTY);
        for pos in self.intervals.uses_of(temp) {
            let at = self.intervals[pos].at;
            let price = move_price(self.intervals.frequency(at)) as i64;
            let (mut taken, mut wanted) = (AreaSet::EMPTY, AreaSet::EMPTY);
            let segment = self.intervals.segment(pos);
            for point in segment.start as usize..segment.end as usize {
                taken |= self.taken[point];
                wanted |= self.wanted[point];
            }
            // A conflict is paid for once, where it starts.
            match self.intervals[pos].kind {
                UseKind::Entry => (was_taken, was_wanted) = (taken, wanted),
                kind if kind.arrives() => {}
                _ => (was_taken, was_wanted) = (AreaSet::EMPTY, AreaSet::EMPTY),
            }
            // Making way takes a move out and a move back. A mere preference may never be met.
            for (areas, price) in [(taken - was_taken, 2 * price), (wanted - was_wanted, price / 4)]
            {
                (areas & bank).iter().for_each(|area| charge(machine.in_area(class, area), price));
            }
            (was_taken, was_wanted) = (was_taken | taken, was_wanted | wanted);
        }
        start
    }
}

/// The result and the input of an instruction that [merges](crate::regalloc::problem::InstData::merges).
fn merged(vcode: &VCode, step: &Step<Temp>) -> Option<[CopyEnd; 2]> {
    let Step::Inst { inst, locations, .. } = step else { return None };
    let [Location::Register(result), Location::Register(input)] = locations[..] else {
        return None;
    };
    vcode.problem.insts[*inst].merges.then_some([result, input].map(CopyEnd::Virtual))
}

/// A move takes space however rarely it runs, and a block that is thought cold may not be.
pub(super) fn move_price(frequency: Frequency) -> Cost {
    Overhead::Move.at(frequency + Problem::ENTRY_FREQUENCY / 8)
}

/// Adds `areas` to `points` wherever `temp` is live.
fn mark(intervals: &LiveIntervals, points: &mut [AreaSet], temp: Temp, areas: AreaSet) {
    for segment in intervals.uses_of(temp).map(|pos| intervals.segment(pos)) {
        points[segment.start as usize..segment.end as usize]
            .iter_mut()
            .for_each(|point| *point |= areas);
    }
}
