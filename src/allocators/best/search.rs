//! Runs every allocator, and then varies the [`Plan`] under which `ssa` runs, keeping each change
//! that lowers the cost.
//!
//! Each step is linear in the function, and spends most where frequencies are highest. The effort
//! says how many steps there are, so the result does not depend on the machine.

use super::{frames, goal};
use crate::allocators::{Allocator, CHORDAL, IRC, Method, PUZZLE, SSA};
use crate::cost::{self, Cost, Overhead, Tally};
use crate::passes::dump::Dump;
use crate::passes::{OutOfRegisters, Plan, finish};
use crate::problem::{Allocation, Problem, UnitSet};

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
pub fn entries(problem: &Problem, effort: u32) -> Result<Vec<Entry>, OutOfRegisters> {
    let weighted = goal::weighted(problem);
    let mut search =
        Search { problem, weighted: &weighted, entries: Vec::new(), trials: Vec::new() };
    let first = search.enter(SSA.name, &SSA, &Plan::default());
    if first.as_ref().is_ok_and(|tally| tally.cost == 0) {
        return Ok(search.entries);
    }
    for other in [&IRC, &CHORDAL, &PUZZLE] {
        // One allocator may run out of registers where another does not.
        _ = search.enter(other.name, other, &Plan::default());
    }
    match first {
        Ok(tally) => search.improve(&tally, &Schedule::of(effort)),
        Err(failure) if search.entries.is_empty() => return Err(failure),
        Err(_) => {}
    }
    Ok(search.entries)
}

struct Search<'a> {
    problem: &'a Problem,
    /// The same, with the frequencies that serve its goal.
    weighted: &'a Problem,
    entries: Vec<Entry>,
    /// The plans that `ssa` has run under, the best first.
    trials: Vec<Trial>,
}

struct Trial {
    plan: Plan,
    saved: UnitSet,
    tally: Tally,
}

impl Search<'_> {
    fn improve(&mut self, first: &Tally, schedule: &Schedule) {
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
        for auction_rounds in auctions {
            self.challenge(Plan { auction_rounds, ..self.trials[0].plan.clone() });
        }
        let finalists = self.trials.iter().take(schedule.finalists);
        let plans: Vec<Plan> = finalists.map(|trial| trial.plan.clone()).collect();
        if let Some(plan) = plans.first().filter(|plan| plan.auction_rounds > 0) {
            _ = self.enter(SEARCH, &IRC, plan);
        }
        for plan in plans {
            _ = self.enter(
                SEARCH,
                &SSA,
                &Plan { recolour_sweeps: schedule.recolour_sweeps, ..plan },
            );
        }
    }

    /// Tries to keep the prologue off the usual path, and then to save one register less at a time.
    fn save_less(&mut self, auction_rounds: u32, patience: u32) {
        let (problem, Trial { saved, tally, .. }) = (self.weighted, &self.trials[0]);
        let entry = problem.blocks[problem.entry()].frequency;
        let saves = Overhead::CalleeSave.at(entry) * tally.count(Overhead::CalleeSave);
        if saves * NEGLIGIBLE_SAVES <= tally.cost {
            return;
        }
        let banks = frames::fewer(problem, *saved);
        if let Some(plan) = frames::shrink_wrapped(problem) {
            self.challenge(Plan { auction_rounds, ..plan });
        }
        for choices in banks {
            let mut misses = 0;
            for kept in choices {
                let Trial { plan, saved, .. } = &self.trials[0];
                let plan = frames::saving_only(problem, plan, kept & *saved);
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
        self.enter(SEARCH, &SSA, &plan).is_ok_and(|tally| goal::rank(self.problem, &tally) < lead)
    }

    fn enter(
        &mut self,
        name: &'static str,
        allocator: &Allocator,
        plan: &Plan,
    ) -> Result<Tally, OutOfRegisters> {
        let Method::Assign(assign) = allocator.method else { unreachable!("`best` cannot enter") };
        let mut allocation = assign(self.weighted, plan, &mut Dump::default())?;
        finish::finish(self.weighted, &mut allocation, plan);
        let tally = cost::tally(self.problem, &allocation);
        let holds =
            |other: &Tally| goal::rank(self.problem, other) <= goal::rank(self.problem, &tally);
        if allocator.name == SSA.name {
            let saved = frames::saved(self.problem, &allocation);
            let place = self.trials.partition_point(|trial| holds(&trial.tally));
            self.trials.insert(place, Trial { plan: plan.clone(), saved, tally: tally.clone() });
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
