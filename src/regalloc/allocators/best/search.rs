//! Runs the four strongest allocators, and then varies the [`PassOptions`] under which `ssa` runs,
//! keeping each change that lowers the cost.
//!
//! Each step is linear in the function, and spends most where frequencies are highest. The effort
//! says how many steps there are, so the result does not depend on the machine.

use super::{callee_saves, constants, goal};
use crate::regalloc::allocators::table::{CHORDAL, IRC, PUZZLE, SSA};
use crate::regalloc::allocators::{Allocator, Method};
use crate::regalloc::cost::{self, Cost, Overhead, Tally};
use crate::regalloc::frame::Usage;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode, finish, prepare};
use crate::regalloc::problem::{Allocation, Problem, UnitSet};

const SEARCH: &str = "search";
/// Saving fewer registers is tried if the saves are more than one part in this many of the cost.
const NEGLIGIBLE_SAVES: Cost = 50;

/// The cheapest result under one name.
pub struct Entry {
    pub name: &'static str,
    pub allocation: Allocation,
    pub tally: Tally,
}

/// What an effort buys.
struct Schedule {
    /// The numbers of pricing rounds to try. The first also serves the trials for the frame.
    pricings: Vec<u32>,
    /// How many times in a row saving one register less may fail to pay.
    patience: u32,
    /// How many of the best trials are recoloured, and for how long.
    finalists: usize,
    recolour_sweeps: u32,
}

impl Schedule {
    fn of(effort: u32) -> Self {
        Self {
            pricings: (2..=effort).filter(|&level| level != 3).map(|level| 8 + 6 * level).collect(),
            patience: effort.div_ceil(4).min(effort.saturating_sub(1)),
            finalists: effort.div_ceil(2) as usize,
            recolour_sweeps: effort + 1,
        }
    }
}

/// At least one entry.
pub fn entries(problem: &Problem, effort: u32) -> AllocResult<Vec<Entry>> {
    let weighted = goal::weighted(problem);
    let (schedule, entries, trials) = (Schedule::of(effort), Vec::new(), Vec::new());
    let mut search = Search { problem, weighted: &weighted, schedule: &schedule, entries, trials };
    let plain = search.prepare(PassOptions::default());
    let first = search.enter(SSA.name, &SSA, &plain);
    if first.as_ref().is_ok_and(|tally| tally.cost == 0) {
        return Ok(search.entries);
    }
    for other in [&IRC, &CHORDAL, &PUZZLE] {
        // One allocator may run out of registers where another does not.
        _ = search.enter(other.name, other, &plain);
    }
    match first {
        Ok(tally) => search.improve(&tally),
        Err(failure) if search.entries.is_empty() => return Err(failure),
        Err(_) => {}
    }
    Ok(search.entries)
}

struct Search<'a> {
    problem: &'a Problem,
    /// The same, with the frequencies that serve its goal.
    weighted: &'a Problem,
    schedule: &'a Schedule,
    entries: Vec<Entry>,
    /// The best runs of `ssa` so far, in order.
    trials: Vec<Trial<'a>>,
}

/// Options, and what the shared passes make of them, which is most of the work.
#[derive(Clone)]
struct Prepared<'a> {
    options: PassOptions,
    vcode: VCode<'a>,
}

struct Trial<'a> {
    start: Prepared<'a>,
    saved: UnitSet,
    tally: Tally,
}

impl<'a> Search<'a> {
    fn improve(&mut self, first: &Tally) {
        let schedule = self.schedule;
        let spills = [Overhead::Spill, Overhead::Reload, Overhead::Recomputation];
        let is_short_of_registers = spills.iter().any(|&overhead| first.count(overhead) > 0);
        let mut pricings = schedule.pricings.iter().copied();
        let pricing_rounds = pricings.next().unwrap_or(0);
        if is_short_of_registers && pricing_rounds > 0 {
            self.try_options(PassOptions { pricing_rounds, ..PassOptions::default() });
        }
        if schedule.patience > 0 {
            self.save_less(pricing_rounds, schedule.patience);
        }
        let Trial { start, tally, .. } = &self.trials[0];
        let shared_constants = constants::worth_sharing(self.weighted, tally.cost);
        if pricing_rounds > 0 && !shared_constants.is_empty() {
            self.try_options(PassOptions {
                pricing_rounds,
                shared_constants,
                ..start.options.clone()
            });
        }
        for pricing_rounds in pricings {
            self.try_options(PassOptions {
                pricing_rounds,
                ..self.trials[0].start.options.clone()
            });
        }
        let finalists = std::mem::take(&mut self.trials);
        if let Some(lead) = finalists.first().filter(|lead| lead.start.options.pricing_rounds > 0) {
            _ = self.enter(SEARCH, &IRC, &lead.start);
        }
        for Trial { mut start, .. } in finalists.into_iter().take(schedule.finalists) {
            start.options.recolour_sweeps = schedule.recolour_sweeps;
            _ = self.enter(SEARCH, &SSA, &start);
        }
    }

    /// Tries to keep the prologue off the usual path, and then to save one register less at a time.
    fn save_less(&mut self, pricing_rounds: u32, patience: u32) {
        let (problem, Trial { saved, tally, .. }) = (self.weighted, &self.trials[0]);
        let saves =
            Overhead::CalleeSave.at(problem.entry_frequency()) * tally.count(Overhead::CalleeSave);
        if saves * NEGLIGIBLE_SAVES <= tally.cost {
            return;
        }
        let banks = callee_saves::fewer(problem, *saved);
        if let Some(options) = callee_saves::shrink_wrapped(problem) {
            self.try_options(PassOptions { pricing_rounds, ..options });
        }
        for choices in banks {
            let mut misses = 0;
            for kept in choices {
                let Trial { start, saved, .. } = &self.trials[0];
                let options = callee_saves::saving_only(problem, &start.options, kept & *saved);
                misses = if self.try_options(PassOptions { pricing_rounds, ..options }) {
                    0
                } else {
                    misses + 1
                };
                if misses == patience {
                    break;
                }
            }
        }
    }

    /// Returns whether `options` took the lead.
    fn try_options(&mut self, options: PassOptions) -> bool {
        let lead = goal::rank(self.problem, &self.trials[0].tally);
        let tally = self.enter(SEARCH, &SSA, &self.prepare(options));
        tally.is_ok_and(|tally| goal::rank(self.problem, &tally) < lead)
    }

    fn prepare(&self, options: PassOptions) -> Prepared<'a> {
        Prepared { vcode: prepare(self.weighted, &options, &mut Dump::default()), options }
    }

    fn enter(
        &mut self,
        name: &'static str,
        allocator: &Allocator,
        start: &Prepared<'a>,
    ) -> AllocResult<Tally> {
        let Method::Assign(assign) = allocator.method else { unreachable!("`best` cannot enter") };
        let mut allocation = assign(start.vcode.clone(), &start.options, &mut Dump::default())?;
        finish::finish(self.weighted, &mut allocation, &start.options)?;
        let tally = cost::tally(self.problem, &allocation);
        let holds =
            |other: &Tally| goal::rank(self.problem, other) <= goal::rank(self.problem, &tally);
        if allocator.name == SSA.name {
            let saved = Usage::of(self.problem, &allocation).assigned_saves();
            let place = self.trials.partition_point(|trial| holds(&trial.tally));
            self.trials.insert(place, Trial { start: start.clone(), saved, tally: tally.clone() });
            self.trials.truncate(self.schedule.finalists.max(1));
        }
        let entry = Entry { name, allocation, tally: tally.clone() };
        match self.entries.iter_mut().find(|known| known.name == name) {
            Some(known) if holds(&known.tally) => {}
            Some(known) => *known = entry,
            None => self.entries.push(entry),
        }
        Ok(tally)
    }
}
