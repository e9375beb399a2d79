//! Runs the four strongest allocators, and then varies the [`Plan`] under which `ssa` runs, keeping each change
//! that lowers the cost.
//!
//! Each step is linear in the function, and spends most where frequencies are highest. The effort
//! says how many steps there are, so the result does not depend on the machine.

use super::{callee_saves, constants, goal};
use crate::regalloc::allocators::table::{CHORDAL, IRC, PUZZLE, SSA};
use crate::regalloc::allocators::{Allocator, Method};
use crate::regalloc::cost::{self, Cost, Overhead, Tally};
use crate::regalloc::frame::Usage;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, Draft, Plan, finish, prepare};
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
    /// The length of each auction to try. The first also serves the plans for the frame.
    auctions: Vec<u32>,
    /// How many times in a row saving one register less may fail to pay.
    patience: u32,
    /// How many of the best plans are recoloured, and for how long.
    finalists: usize,
    recolour_sweeps: u32,
}

impl Schedule {
    fn of(effort: u32) -> Self {
        Self {
            auctions: (2..=effort).filter(|&level| level != 3).map(|level| 8 + 6 * level).collect(),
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
    let plain = search.prepare(Plan::default());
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

/// A plan, and what the shared passes make of it, which is most of the work.
#[derive(Clone)]
struct Start<'a> {
    plan: Plan,
    draft: Draft<'a>,
}

struct Trial<'a> {
    start: Start<'a>,
    saved: UnitSet,
    tally: Tally,
}

impl<'a> Search<'a> {
    fn improve(&mut self, first: &Tally) {
        let schedule = self.schedule;
        let spills = [Overhead::Spill, Overhead::Reload, Overhead::Recomputation];
        let is_short_of_registers = spills.iter().any(|&overhead| first.count(overhead) > 0);
        let mut auctions = schedule.auctions.iter().copied();
        let auction_rounds = auctions.next().unwrap_or(0);
        if is_short_of_registers && auction_rounds > 0 {
            self.challenge(Plan { auction_rounds, ..Plan::default() });
        }
        if schedule.patience > 0 {
            self.save_less(auction_rounds, schedule.patience);
        }
        let Trial { start, tally, .. } = &self.trials[0];
        let shared_constants = constants::worth_sharing(self.weighted, tally.cost);
        if auction_rounds > 0 && !shared_constants.is_empty() {
            self.challenge(Plan { auction_rounds, shared_constants, ..start.plan.clone() });
        }
        for auction_rounds in auctions {
            self.challenge(Plan { auction_rounds, ..self.trials[0].start.plan.clone() });
        }
        let finalists = std::mem::take(&mut self.trials);
        if let Some(lead) = finalists.first().filter(|lead| lead.start.plan.auction_rounds > 0) {
            _ = self.enter(SEARCH, &IRC, &lead.start);
        }
        for Trial { mut start, .. } in finalists.into_iter().take(schedule.finalists) {
            start.plan.recolour_sweeps = schedule.recolour_sweeps;
            _ = self.enter(SEARCH, &SSA, &start);
        }
    }

    /// Tries to keep the prologue off the usual path, and then to save one register less at a time.
    fn save_less(&mut self, auction_rounds: u32, patience: u32) {
        let (problem, Trial { saved, tally, .. }) = (self.weighted, &self.trials[0]);
        let saves =
            Overhead::CalleeSave.at(problem.entry_frequency()) * tally.count(Overhead::CalleeSave);
        if saves * NEGLIGIBLE_SAVES <= tally.cost {
            return;
        }
        let banks = callee_saves::fewer(problem, *saved);
        if let Some(plan) = callee_saves::shrink_wrapped(problem) {
            self.challenge(Plan { auction_rounds, ..plan });
        }
        for choices in banks {
            let mut misses = 0;
            for kept in choices {
                let Trial { start, saved, .. } = &self.trials[0];
                let plan = callee_saves::saving_only(problem, &start.plan, kept & *saved);
                misses =
                    if self.challenge(Plan { auction_rounds, ..plan }) { 0 } else { misses + 1 };
                if misses == patience {
                    break;
                }
            }
        }
    }

    /// Returns whether `plan` took the lead.
    fn challenge(&mut self, plan: Plan) -> bool {
        let lead = goal::rank(self.problem, &self.trials[0].tally);
        let tally = self.enter(SEARCH, &SSA, &self.prepare(plan));
        tally.is_ok_and(|tally| goal::rank(self.problem, &tally) < lead)
    }

    fn prepare(&self, plan: Plan) -> Start<'a> {
        Start { draft: prepare(self.weighted, &plan, &mut Dump::default()), plan }
    }

    fn enter(
        &mut self,
        name: &'static str,
        allocator: &Allocator,
        start: &Start<'a>,
    ) -> AllocResult<Tally> {
        let Method::Assign(assign) = allocator.method else { unreachable!("`best` cannot enter") };
        let mut allocation = assign(start.draft.clone(), &start.plan, &mut Dump::default())?;
        finish::finish(self.weighted, &mut allocation, &start.plan)?;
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
