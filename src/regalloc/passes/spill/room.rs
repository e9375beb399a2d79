//! How many registers are free at each point, and who has claimed the others.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::lives::{Lives, Stop};
use crate::regalloc::analysis::survivors::Survivors;
use crate::regalloc::analysis::timeline::{Moment, Point};
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::{Draft, Temp};
use crate::regalloc::problem::{Class, Footprint};

/// In an auction, a point's price starts at one part in `FIRST_PRICE` of its frequency, which is
/// less than spilling outside a loop would cost. It stops at a multiple that any value would shun.
const FIRST_PRICE: Cost = 256;
const HIGHEST_PRICE: Cost = 64;
/// Each round adds this many times the price, divided by the number of rounds.
const TOTAL_RISE: Cost = 16;

/// How much of the way to a stop its value is in a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Nothing,
    /// At the stop, having been written or loaded there.
    Stop,
    /// At the stop, and through any gap before it.
    #[default]
    Reach,
}

#[derive(Clone)]
pub struct Room<'a> {
    draft: &'a Draft<'a>,
    lives: &'a Lives<Temp>,
    /// By bank, then by point. Negative where too much is claimed. Empty for an unused bank.
    free: Vec<Vec<i32>>,
    /// By class, sorted: the calls that keep some of its bank, but not at the width of this class.
    barriers: SecondaryMap<Class, Vec<Point>>,
    has_barriers: bool,
    /// Like `free`: what it costs to stay at a full point. Empty unless an auction is open.
    prices: Vec<Vec<Cost>>,
    claims: SecondaryMap<Stop, Claim>,
    /// An instruction has one memory operand at most. This is who has it.
    pub folder: SecondaryMap<Moment, Option<Temp>>,
}

impl<'a> Room<'a> {
    pub fn with_everything_resident(draft: &'a Draft<'a>, lives: &'a Lives<Temp>) -> Self {
        let (banks, reserved) = (&draft.problem.machine.areas.banks, &lives.timeline.reserved);
        // At first each entry is the change in what is claimed.
        let mut free = vec![Vec::new(); banks.len()];
        for (stop, data) in &lives.stops {
            let (Footprint { bank, areas, .. }, reach) =
                (draft.footprint(data.name), lives.reach(stop));
            if free[bank].is_empty() {
                free[bank] = vec![0; reserved.len() + 1];
            }
            free[bank][reach.start as usize] += areas;
            free[bank][reach.end as usize] -= areas;
        }
        for (free, &bank) in free.iter_mut().zip(banks) {
            let mut claimed = 0;
            for (free, &reserved) in free.iter_mut().zip(reserved) {
                claimed += *free;
                *free = (bank - reserved).len() as i32 - claimed;
            }
        }
        let barriers = barriers(draft, lives);
        Self {
            draft,
            lives,
            free,
            has_barriers: barriers.values().any(|points| !points.is_empty()),
            barriers,
            prices: Vec::new(),
            claims: SecondaryMap::with_capacity(lives.stops.len()),
            folder: SecondaryMap::new(),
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
            let overfull = &overfull[self.draft.footprint(temp).bank];
            let mut reaches = self.lives.stops_of(temp).map(|stop| self.lives.reach(stop));
            reaches.any(|reach| {
                overfull[reach.start as usize] != overfull[reach.end as usize]
                    || self.is_barred(temp, reach)
            }) && !self.draft.temps[temp].is_short
        };
        self.draft.temps.keys().filter(is_contended).collect()
    }

    pub fn is_barred(&self, temp: Temp, points: Range<Point>) -> bool {
        if !self.has_barriers {
            return false;
        }
        let barriers = &self.barriers[self.draft.class(temp)];
        barriers
            .get(barriers.partition_point(|&point| point < points.start))
            .is_some_and(|&point| point < points.end)
    }

    /// Whether `areas` more can certainly stay in `bank` all through `moment`.
    pub fn is_roomy(&self, bank: usize, moment: Moment, areas: i32) -> bool {
        let points = moment.before() as usize..=moment.after() as usize;
        !self.has_barriers && self.free[bank][points].iter().all(|&free| free >= areas)
    }

    pub fn free(&self, bank: usize, point: Point) -> i32 {
        self.free[bank][point as usize]
    }

    /// What `stop` itself must pay for room, counting what it has already. `None` if there is none.
    pub fn toll_at(&self, stop: Stop) -> Option<Cost> {
        self.toll(stop, self.lives.points(stop), self.claims[stop] >= Claim::Stop)
    }

    /// The same for the gap that leads to `stop`.
    pub fn toll_before(&self, stop: Stop) -> Option<Cost> {
        self.toll(stop, self.lives.gap_to(stop), self.claims[stop] == Claim::Reach)
    }

    fn toll(&self, stop: Stop, points: Range<Point>, is_claimed: bool) -> Option<Cost> {
        let temp = self.lives.stops[stop].name;
        let Footprint { bank, areas, .. } = self.draft.footprint(temp);
        let needed = if is_claimed { 0 } else { areas };
        let range = points.start as usize..points.end as usize;
        let mut free = self.free[bank][range.clone()].iter();
        let toll = match self.prices.get(bank) {
            None => free.all(|&free| free >= needed).then_some(0),
            Some(prices) => {
                let due = |(&free, &price)| if free < needed { price } else { 0 };
                Some(free.zip(&prices[range]).map(due).sum())
            }
        };
        toll.filter(|_| !self.is_barred(temp, points))
    }

    /// Opens an auction, or starts the next of its `rounds`. Returns whether any price rose.
    pub fn raise_prices(&mut self, rounds: u32) -> bool {
        self.prices.resize(self.free.len(), Vec::new());
        let mut has_risen = false;
        for (free, prices) in self.free.iter().zip(&mut self.prices) {
            prices.resize(free.len(), 0);
            for (moment, data) in self.lives.timeline.moments.iter().filter(|_| !free.is_empty()) {
                for point in moment.before() as usize..=moment.after() as usize {
                    let price = &mut prices[point];
                    if free[point] < 0 && *price < HIGHEST_PRICE * data.frequency {
                        *price += *price * TOTAL_RISE / Cost::from(rounds)
                            + data.frequency / FIRST_PRICE
                            + 1;
                        has_risen = true;
                    }
                }
            }
        }
        has_risen
    }

    pub fn close_auction(&mut self) {
        self.prices.clear();
    }

    /// Gives back all that `temps` have claimed, in time that does not depend on their lengths.
    pub fn release_all(&mut self, temps: &[Temp]) {
        let mut changes = vec![Vec::new(); self.free.len()];
        for &temp in temps {
            let Footprint { bank, areas, .. } = self.draft.footprint(temp);
            changes[bank].resize(self.free[bank].len(), 0);
            for stop in self.lives.stops_of(temp) {
                let claim = std::mem::replace(&mut self.claims[stop], Claim::Nothing);
                let points = self.points(stop, claim);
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

    /// Whether the claim that leads to `stop` covers `point`.
    #[cfg(feature = "ilp")]
    pub fn is_claimed(&self, stop: Stop, point: Point) -> bool {
        self.points(stop, self.claims[stop]).contains(&(point as usize))
    }

    pub fn claim_of(&self, stop: Stop) -> Claim {
        self.claims[stop]
    }

    /// Replaces the claim that leads to `stop`.
    pub fn claim(&mut self, stop: Stop, claim: Claim) {
        let old = std::mem::replace(&mut self.claims[stop], claim);
        if old == claim {
            return;
        }
        let Footprint { bank, areas, .. } = self.draft.footprint(self.lives.stops[stop].name);
        for (claim, change) in [(old, areas), (claim, -areas)] {
            let points = self.points(stop, claim);
            self.free[bank][points].iter_mut().for_each(|free| *free += change);
        }
    }

    fn points(&self, stop: Stop, claim: Claim) -> Range<usize> {
        let points = match claim {
            Claim::Nothing => 0..0,
            Claim::Stop => self.lives.points(stop),
            Claim::Reach => self.lives.reach(stop),
        };
        points.start as usize..points.end as usize
    }
}

fn barriers(draft: &Draft, lives: &Lives<Temp>) -> SecondaryMap<Class, Vec<Point>> {
    let (areas, timeline) = (&draft.problem.machine.areas, &lives.timeline);
    let mut classes: Vec<Class> = draft.problem.vars.values().map(|var| var.class).collect();
    classes.sort_unstable();
    classes.dedup();
    let survivors = Survivors::of(draft.problem);
    let mut barriers: SecondaryMap<Class, Vec<Point>> = SecondaryMap::new();
    for class in classes {
        let bank = areas.banks[areas.of_class[class].bank];
        let bars = |&&(point, set): &&(Point, _)| {
            survivors.of_clobbers(Some(set), class).is_empty()
                && (bank - timeline.reserved[point as usize]).len() > 0
        };
        barriers[class] = timeline.clobbers.iter().filter(bars).map(|&(point, _)| point).collect();
        barriers[class].sort_unstable();
    }
    barriers
}
