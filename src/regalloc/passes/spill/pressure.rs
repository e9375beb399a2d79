//! How many registers are free at each point, and who has claimed the others.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::live_intervals::{LiveIntervals, UsePos};
use crate::regalloc::analysis::preserved::PreservedRegs;
use crate::regalloc::analysis::slot_indexes::{ProgramPoint, SlotIndex};
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Class, Footprint, Temp};

/// Under pricing, a point's price starts at one part in `FIRST_PRICE` of its frequency, which is
/// less than spilling outside a loop would cost. It stops at a multiple that any value would shun.
const FIRST_PRICE: Cost = 256;
const HIGHEST_PRICE: Cost = 64;
/// Each round adds this many times the price, divided by the number of rounds.
const TOTAL_RISE: Cost = 16;

/// How much of the way to a use its value is in a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Nothing,
    /// At the use, having been written or loaded there.
    AtUse,
    /// At the use, and through any gap before it.
    #[default]
    Segment,
}

#[derive(Clone)]
pub struct Pressure<'a> {
    vcode: &'a VCode<'a>,
    intervals: &'a LiveIntervals,
    /// By bank, then by point. Negative where too much is claimed. Empty for an unused bank.
    free: Vec<Vec<i32>>,
    /// By class, sorted: the calls that keep some of its bank, but not at the width of this class.
    barriers: SecondaryMap<Class, Vec<ProgramPoint>>,
    has_barriers: bool,
    /// Like `free`: what it costs to stay at a full point. Empty except during pricing.
    prices: Vec<Vec<Cost>>,
    claims: SecondaryMap<UsePos, Claim>,
    /// An instruction has one memory operand at most. This is who has it.
    pub folded: SecondaryMap<SlotIndex, Option<Temp>>,
}

impl<'a> Pressure<'a> {
    pub fn unspilled(vcode: &'a VCode<'a>, intervals: &'a LiveIntervals) -> Self {
        let (banks, reserved) = (&vcode.problem.machine.areas.banks, &intervals.indexes.reserved);
        // At first each entry is the change in what is claimed.
        let mut free = vec![Vec::new(); banks.len()];
        for (pos, data) in &intervals.uses {
            let Footprint { bank, areas, .. } = vcode.footprint(data.temp);
            let segment = intervals.segment(pos);
            if free[bank].is_empty() {
                free[bank] = vec![0; reserved.len() + 1];
            }
            free[bank][segment.start as usize] += areas;
            free[bank][segment.end as usize] -= areas;
        }
        for (free, &bank) in free.iter_mut().zip(banks) {
            let mut claimed = 0;
            for (free, &reserved) in free.iter_mut().zip(reserved) {
                claimed += *free;
                *free = (bank - reserved).len() as i32 - claimed;
            }
        }
        let barriers = barriers(vcode, intervals);
        Self {
            vcode,
            intervals,
            free,
            has_barriers: barriers.values().any(|points| !points.is_empty()),
            barriers,
            prices: Vec::new(),
            claims: SecondaryMap::with_capacity(intervals.uses.len()),
            folded: SecondaryMap::new(),
        }
    }

    /// The temporaries that are live where too much is claimed. No other needs to move.
    pub fn contended(&self) -> Vec<Temp> {
        let overfull_before = |free: &Vec<i32>| -> Vec<u32> {
            let count = |seen: &mut u32, &free: &i32| {
                Some(std::mem::replace(seen, *seen + u32::from(free < 0)))
            };
            free.iter().scan(0, count).collect()
        };
        let overfull: Vec<Vec<u32>> = self.free.iter().map(overfull_before).collect();
        let is_contended = |&temp: &Temp| {
            let overfull = &overfull[self.vcode.footprint(temp).bank];
            let mut segments = self.intervals.uses_of(temp).map(|pos| self.intervals.segment(pos));
            segments.any(|segment| {
                overfull[segment.start as usize] != overfull[segment.end as usize]
                    || self.is_barred(temp, segment)
            }) && !self.vcode.temps[temp].is_unspillable
        };
        self.vcode.temps.keys().filter(is_contended).collect()
    }

    pub fn is_barred(&self, temp: Temp, points: Range<ProgramPoint>) -> bool {
        if !self.has_barriers {
            return false;
        }
        let barriers = &self.barriers[self.vcode.class(temp)];
        let next = barriers.get(barriers.partition_point(|&point| point < points.start));
        next.is_some_and(|&point| point < points.end)
    }

    /// Whether `areas` more can certainly stay in `bank` all through `at`.
    pub fn has_free(&self, bank: usize, at: SlotIndex, areas: i32) -> bool {
        let points = at.before() as usize..=at.after() as usize;
        !self.has_barriers && self.free[bank][points].iter().all(|&free| free >= areas)
    }

    pub fn free(&self, bank: usize, point: ProgramPoint) -> i32 {
        self.free[bank][point as usize]
    }

    /// What `pos` itself must pay for a register, beyond its claim. `None` if none is to be had.
    pub fn price_at(&self, pos: UsePos) -> Option<Cost> {
        self.price(pos, self.intervals.points(pos), self.claims[pos] >= Claim::AtUse)
    }

    /// The same for the gap that leads to `pos`.
    pub fn price_before(&self, pos: UsePos) -> Option<Cost> {
        self.price(pos, self.intervals.gap_to(pos), self.claims[pos] == Claim::Segment)
    }

    fn price(&self, pos: UsePos, points: Range<ProgramPoint>, is_claimed: bool) -> Option<Cost> {
        let temp = self.intervals[pos].temp;
        let Footprint { bank, areas, .. } = self.vcode.footprint(temp);
        let needed = if is_claimed { 0 } else { areas };
        let range = points.start as usize..points.end as usize;
        let mut free = self.free[bank][range.clone()].iter();
        let price = match self.prices.get(bank) {
            None => free.all(|&free| free >= needed).then_some(0),
            Some(prices) => {
                let due = |(&free, &price)| if free < needed { price } else { 0 };
                Some(free.zip(&prices[range]).map(due).sum())
            }
        };
        price.filter(|_| !self.is_barred(temp, points))
    }

    /// Starts the next of `rounds` of pricing. Returns whether any price rose.
    pub fn raise_prices(&mut self, rounds: u32) -> bool {
        self.prices.resize(self.free.len(), Vec::new());
        let mut has_risen = false;
        for (free, prices) in self.free.iter().zip(&mut self.prices) {
            prices.resize(free.len(), 0);
            for (at, data) in self.intervals.indexes.all.iter().filter(|_| !free.is_empty()) {
                for point in at.before() as usize..=at.after() as usize {
                    let price = &mut prices[point];
                    if free[point] < 0 && *price < HIGHEST_PRICE * data.frequency {
                        let least = data.frequency / FIRST_PRICE + 1;
                        *price += *price * TOTAL_RISE / Cost::from(rounds) + least;
                        has_risen = true;
                    }
                }
            }
        }
        has_risen
    }

    pub fn drop_prices(&mut self) {
        self.prices.clear();
    }

    /// Gives back all that `temps` have claimed, in time that does not depend on their lengths.
    pub fn release_all(&mut self, temps: &[Temp]) {
        let mut changes = vec![Vec::new(); self.free.len()];
        for &temp in temps {
            let Footprint { bank, areas, .. } = self.vcode.footprint(temp);
            changes[bank].resize(self.free[bank].len(), 0);
            for pos in self.intervals.uses_of(temp) {
                let claim = std::mem::replace(&mut self.claims[pos], Claim::Nothing);
                let points = self.points(pos, claim);
                changes[bank][points.start] += areas;
                changes[bank][points.end] -= areas;
            }
        }
        for (free, changes) in self.free.iter_mut().zip(changes) {
            let mut released = 0;
            for (free, change) in free.iter_mut().zip(changes) {
                released += change;
                *free += released;
            }
        }
    }

    /// Whether the claim that leads to `pos` covers `point`.
    #[cfg(feature = "ilp")]
    pub fn is_claimed(&self, pos: UsePos, point: ProgramPoint) -> bool {
        self.points(pos, self.claims[pos]).contains(&(point as usize))
    }

    pub fn claim_of(&self, pos: UsePos) -> Claim {
        self.claims[pos]
    }

    /// Replaces the claim that leads to `pos`.
    pub fn claim(&mut self, pos: UsePos, claim: Claim) {
        let old = std::mem::replace(&mut self.claims[pos], claim);
        if old == claim {
            return;
        }
        let Footprint { bank, areas, .. } = self.vcode.footprint(self.intervals[pos].temp);
        for (claim, change) in [(old, areas), (claim, -areas)] {
            let points = self.points(pos, claim);
            self.free[bank][points].iter_mut().for_each(|free| *free += change);
        }
    }

    fn points(&self, pos: UsePos, claim: Claim) -> Range<usize> {
        let points = match claim {
            Claim::Nothing => 0..0,
            Claim::AtUse => self.intervals.points(pos),
            Claim::Segment => self.intervals.segment(pos),
        };
        points.start as usize..points.end as usize
    }
}

fn barriers(vcode: &VCode, intervals: &LiveIntervals) -> SecondaryMap<Class, Vec<ProgramPoint>> {
    let (areas, indexes) = (&vcode.problem.machine.areas, &intervals.indexes);
    let mut classes: Vec<Class> = vcode.problem.vars.values().map(|var| var.class).collect();
    classes.sort_unstable();
    classes.dedup();
    let preserved = PreservedRegs::of(vcode.problem);
    let mut barriers: SecondaryMap<Class, Vec<ProgramPoint>> = SecondaryMap::new();
    for class in classes {
        let bank = areas.banks[areas.of_class[class].bank];
        let bars = |&&(point, set): &&(ProgramPoint, _)| {
            preserved.of_clobbers(Some(set), class).is_empty()
                && (bank - indexes.reserved[point as usize]).len() > 0
        };
        barriers[class] = indexes.clobbers.iter().filter(bars).map(|&(point, _)| point).collect();
        barriers[class].sort_unstable();
    }
    barriers
}
