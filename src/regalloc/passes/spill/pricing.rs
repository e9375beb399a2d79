//! Shares out registers by price: an alternative to [`super::evict`] that is slower, and sees what
//! each value really stands to lose.
//!
//! Everything starts in a register. Round by round, the price of each overfull spot rises, and
//! every value is [placed](super::place) afresh, paying for the full spots at which it stays. So
//! the one to leave is whichever has the cheapest way round, wherever its loads and stores then go.
//! Each value keeps its network and its flow, and a round only sends on what the prices have added.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::place::{Choices, Placer};
use super::pressure::Pressure;
use super::rewrite::Action;
use crate::regalloc::analysis::live_intervals::LiveIntervals;
use crate::regalloc::analysis::min_cut::{Choice, Network};
use crate::regalloc::analysis::slot_indexes::{ProgramPoint, SlotIndex};
use crate::regalloc::cost::Cost;
use crate::regalloc::problem::{Footprint, Frequency, Temp};

/// A spot's price starts at one part in `FIRST_PRICE` of its frequency, which is less than spilling
/// outside a loop would cost. It stops at a multiple that any value would shun.
const FIRST_PRICE: Cost = 256;
const HIGHEST_PRICE: Cost = 64;
/// Each round adds this many times the price, divided by the number of rounds.
const TOTAL_RISE: Cost = 16;
/// The price of what is not to be had.
const PROHIBITIVE: Cost = 1 << 44;
/// Looking at this many spots is as much work as placing one use.
const SPOTS_PER_USE: usize = 32;

#[derive(Clone, Copy)]
pub struct Limits {
    pub rounds: u32,
    /// How many uses may be placed in each.
    pub uses: usize,
}

/// Some successive points that were overfull at first, and between which no value can come or go.
struct Spot {
    /// Negative while too much is claimed.
    free: i32,
    price: Cost,
    frequency: Frequency,
}

/// What one choice to hold a value has to pay for.
struct Toll {
    choice: Choice,
    spots: Range<usize>,
    /// As the network has it.
    due: Cost,
    is_held: bool,
}

/// A choice that takes its instruction's one memory operand if it is refused.
struct Fold {
    choice: Choice,
    at: SlotIndex,
    /// Whether the network has it that another value has the operand.
    is_barred: bool,
}

struct Bidder {
    temp: Temp,
    areas: i32,
    network: Network,
    choices: Choices,
    tolls: Vec<Toll>,
    folds: Vec<Fold>,
}

struct Market {
    spots: Vec<Spot>,
    folded: SecondaryMap<SlotIndex, Option<Temp>>,
    /// Whether full spots are closed, and no longer merely dear.
    is_closed: bool,
}

pub struct Auction {
    market: Market,
    /// The heaviest first.
    bidders: Vec<Bidder>,
    rounds: u32,
}

impl Auction {
    /// `full` is the pressure with nothing spilled, and `temps` are in falling order of weight.
    /// `None` if that is too much for `limits`.
    pub fn open(
        placer: &mut Placer,
        full: &Pressure,
        temps: &[Temp],
        limits: Limits,
    ) -> Option<Self> {
        let (vcode, intervals) = (placer.vcode, placer.intervals);
        let mut market =
            Market { spots: Vec::new(), folded: SecondaryMap::new(), is_closed: false };
        let banks = 0..vcode.problem.machine.areas.banks.len();
        let first_spots = Vec::from_iter(banks.map(|bank| {
            let own = temps.iter().copied().filter(|&temp| vcode.footprint(temp).bank == bank);
            market.add_spots(intervals, full.free_in(bank), own)
        }));
        let spots = |temp, points: Range<ProgramPoint>| {
            let first = &first_spots[vcode.footprint(temp).bank];
            first[points.start as usize] as usize..first[points.end as usize] as usize
        };
        let uses =
            temps.iter().flat_map(|&temp| intervals.uses_of(temp).map(move |pos| (temp, pos)));
        let work =
            uses.map(|(temp, pos)| SPOTS_PER_USE + spots(temp, intervals.segment(pos)).len());
        if work.sum::<usize>() / SPOTS_PER_USE > limits.uses {
            return None;
        }

        let mut bidders = Vec::with_capacity(temps.len());
        for &temp in temps {
            let (network, choices) = placer.formulate_freely(temp, full, full, &[]);
            let (mut tolls, mut folds) = (Vec::new(), Vec::new());
            for (pos, [at_use, in_gap]) in intervals.uses_of(temp).zip(choices.holdings()) {
                let stretches = [(at_use, intervals.points(pos)), (in_gap, intervals.gap_to(pos))];
                for (choice, points) in stretches {
                    let toll = Toll { choice, spots: spots(temp, points), due: 0, is_held: true };
                    tolls.extend((!toll.spots.is_empty() && choice != Choice::YES).then_some(toll));
                }
                if intervals[pos].kind.is_boundary() {
                    continue;
                }
                // Such a use must have the memory operand, and cannot bid for it.
                if full.is_barred(temp, intervals.points(pos)) {
                    return None;
                }
                let fold = Fold { choice: at_use, at: intervals[pos].at, is_barred: false };
                folds.extend(at_use.index().map(|_| fold));
            }
            let Footprint { areas, .. } = vcode.footprint(temp);
            let mut bidder =
                Bidder { temp, areas, network: network.solved(), choices, tolls, folds };
            bidder.claim(&mut market);
            bidder.tolls.retain(|toll| toll.choice != Choice::NO);
            bidders.push(bidder);
        }
        Some(Self { market, bidders, rounds: limits.rounds })
    }

    /// Changes the claims in `pressure`, and returns the code for them.
    pub fn run(self, placer: &Placer, pressure: &mut Pressure) -> Vec<Action> {
        let Self { mut market, mut bidders, rounds } = self;
        for _ in 0..rounds {
            if !market.raise_prices(rounds) {
                break;
            }
            bidders.iter_mut().rev().for_each(|bidder| bidder.bid(&mut market));
        }
        // Where a spot is still overfull the lightest must go. The heaviest then take what is left.
        market.is_closed = true;
        bidders.iter_mut().rev().for_each(|bidder| bidder.bid(&mut market));
        bidders.iter_mut().for_each(|bidder| bidder.bid(&mut market));
        pressure.release_all(&Vec::from_iter(bidders.iter().map(|bidder| bidder.temp)));
        let code = |Bidder { temp, network, choices, .. }| {
            placer.read_answer(temp, &choices, pressure, |choice| network.is_taken(choice))
        };
        bidders.into_iter().flat_map(code).collect()
    }
}

impl Market {
    /// Adds the spots of one bank. Returns, by point, the first spot that starts there or later.
    fn add_spots(
        &mut self,
        intervals: &LiveIntervals,
        free: &[i32],
        temps: impl Iterator<Item = Temp>,
    ) -> Vec<u32> {
        let mut is_cut = Vec::new();
        for points in temps.flat_map(|temp| intervals.uses_of(temp)).map(|p| intervals.points(p)) {
            is_cut.resize(free.len(), false);
            (is_cut[points.start as usize], is_cut[points.end as usize]) = (true, true);
        }
        let (mut first_spots, mut is_open) = (Vec::with_capacity(is_cut.len()), false);
        for (point, (&is_cut, &free)) in (0..).zip(is_cut.iter().zip(free)) {
            first_spots.push(self.spots.len() as u32);
            is_open &= !is_cut;
            match self.spots.last_mut().filter(|_| is_open) {
                _ if free >= 0 => {}
                Some(spot) => spot.free = spot.free.min(free),
                None => {
                    let frequency = intervals.frequency(SlotIndex::of_point(point));
                    self.spots.push(Spot { free, price: 0, frequency });
                    is_open = true;
                }
            }
        }
        first_spots
    }

    /// Starts the next of `rounds`. Returns whether any price rose.
    fn raise_prices(&mut self, rounds: u32) -> bool {
        let mut has_risen = false;
        for Spot { free, price, frequency } in &mut self.spots {
            if *free < 0 && *price < HIGHEST_PRICE * *frequency {
                *price += *price * TOTAL_RISE / Cost::from(rounds) + *frequency / FIRST_PRICE + 1;
                has_risen = true;
            }
        }
        has_risen
    }

    /// For a value that needs so many more areas than it has at `spots`.
    fn price(&self, spots: &Range<usize>, needed: i32) -> Cost {
        let mut full = self.spots[spots.clone()].iter().filter(|spot| spot.free < needed);
        match self.is_closed {
            true => full.next().map_or(0, |_| PROHIBITIVE),
            false => full.map(|spot| spot.price).sum::<Cost>().min(PROHIBITIVE),
        }
    }
}

impl Bidder {
    fn bid(&mut self, market: &mut Market) {
        for toll in &mut self.tolls {
            let due = market.price(&toll.spots, if toll.is_held { 0 } else { self.areas });
            if due != toll.due {
                self.network.reprice(toll.choice, due as i64 - toll.due as i64);
                toll.due = due;
            }
        }
        for fold in &mut self.folds {
            let is_barred = market.folded[fold.at].is_some_and(|owner| owner != self.temp);
            if is_barred != std::mem::replace(&mut fold.is_barred, is_barred) {
                let fine = 8 * PROHIBITIVE as i64;
                self.network.reprice(fold.choice, if is_barred { -fine } else { fine });
            }
        }
        if self.network.solve_again() {
            self.claim(market);
        }
    }

    /// Takes from the market what the network's answer needs, and gives back the rest.
    fn claim(&mut self, market: &mut Market) {
        for toll in &mut self.tolls {
            let is_held = self.network.is_taken(toll.choice);
            if is_held != std::mem::replace(&mut toll.is_held, is_held) {
                let change = if is_held { -self.areas } else { self.areas };
                market.spots[toll.spots.clone()].iter_mut().for_each(|spot| spot.free += change);
            }
        }
        for fold in &self.folds {
            let owner = &mut market.folded[fold.at];
            match self.network.is_taken(fold.choice) {
                true => _ = owner.take_if(|owner| *owner == self.temp),
                false => _ = owner.get_or_insert(self.temp),
            }
        }
    }
}
