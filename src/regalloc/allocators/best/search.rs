//! Settles what to spill and how many registers to save by comparing plans, which are cheap to
//! price. Only the best plan is given registers, by `ssa`, and then its moves are worked on.
//!
//! A step is taken only if what it could save is a fair part of the function's running time. The
//! [`Schedule`] counts work, so the result does not depend on the machine.

use super::schedule::Schedule;
use super::{callee_saves, constants, goal};
use crate::regalloc::allocators::table::{CHORDAL, IRC, PUZZLE, SSA};
use crate::regalloc::allocators::{Allocator, Method};
use crate::regalloc::cost::{self, Cost, Tally};
use crate::regalloc::passes::assign::recolour::recolour;
use crate::regalloc::passes::assign::walk::{ByPreference, Recording, walk};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::spill::{Estimate, SpillPlan, Splitter, share_constants};
use crate::regalloc::passes::{AllocResult, PassOptions, VCode, finish};
use crate::regalloc::problem::{Allocation, Goal, Problem, Remat};

const SEARCH: &str = "search";

/// The cheapest result under one name.
pub struct Entry {
    pub name: &'static str,
    pub allocation: Allocation,
    pub tally: Tally,
}

/// At least one entry.
pub fn entries(problem: &Problem, effort: u32) -> AllocResult<Vec<Entry>> {
    let links =
        problem.machine.areas.widen(problem.machine.units_of(&problem.frame.outliner_links));
    if effort > 0 && problem.goal == Goal::Size && !links.is_empty() {
        let mut sparing = PassOptions::default();
        problem.blocks.keys().for_each(|block| sparing.withheld[block] = links);
        // Inline assembly may need every register.
        if let Ok(entries) = entries_under(problem, effort, sparing) {
            return Ok(entries);
        }
    }
    entries_under(problem, effort, PassOptions::default())
}

fn entries_under(problem: &Problem, effort: u32, base: PassOptions) -> AllocResult<Vec<Entry>> {
    let weighted = goal::weighted(problem);
    let vcode = VCode::new(&weighted);
    let intervals = vcode.intervals();
    let schedule = Schedule::of(&weighted, intervals.uses.len(), effort);
    let mut search = Search { problem, weighted: &weighted, schedule, entries: Vec::new() };

    let splitter = Splitter::new(&vcode, &intervals, Vec::new());
    let plain = Candidate::by_next_use(&splitter, base);
    let mut field = Field { problem, lead: plain.clone(), beaten: Vec::new() };
    search.save_less(&mut field);

    let remats = search.constants_to_share(&field.lead);
    let (mut joined, joined_intervals, joined_splitter);
    if !remats.is_empty() {
        joined = vcode.clone();
        let shared = share_constants(&mut joined, &remats);
        joined_intervals = joined.intervals();
        joined_splitter = Splitter::new(&joined, &joined_intervals, shared);
        search.price(&joined_splitter, &mut field);
    }
    // Pricing gives a shared constant no register where it does not pay, so once is nearly enough.
    if (remats.is_empty() || schedule.is_thorough)
        && field.lead.estimate.spill_code > schedule.negligible
    {
        search.price(&splitter, &mut field);
    }

    let first = search.colour(&field.lead);
    field.beaten.sort_by_key(|candidate| goal::rank(problem, &candidate.estimate.total));
    for candidate in field.beaten.iter().take(schedule.runners_up) {
        _ = search.colour(candidate);
    }
    // One allocator may run out of registers where another does not.
    if schedule.is_thorough || first.is_err() {
        let vcode = plain.carried_out();
        for other in [&SSA, &IRC, &CHORDAL, &PUZZLE] {
            _ = search.run(other, other.name, vcode.clone(), &plain.options);
        }
    }
    search.sink_the_best();
    match first {
        Err(failure) if search.entries.is_empty() => Err(failure),
        _ => Ok(search.entries),
    }
}

/// A way to spill and save, with no register chosen yet.
#[derive(Clone)]
struct Candidate<'a> {
    splitter: &'a Splitter<'a>,
    options: PassOptions,
    plan: SpillPlan,
    estimate: Estimate,
    /// Whether it is what a single algorithm would start from.
    is_plain: bool,
}

impl<'a> Candidate<'a> {
    fn new(splitter: &'a Splitter, options: PassOptions, plan: SpillPlan) -> Self {
        let estimate = Estimate::of(splitter, &plan, &options);
        Self { splitter, options, plan, estimate, is_plain: false }
    }

    fn by_next_use(splitter: &'a Splitter, options: PassOptions) -> Self {
        let (plan, is_plain) = (splitter.by_next_use(&options), options.withheld.is_empty());
        Self { is_plain, ..Self::new(splitter, options, plan) }
    }

    fn carried_out(&self) -> VCode<'a> {
        let mut vcode = self.splitter.vcode.clone();
        self.plan.carry_out(&mut vcode, self.splitter.intervals, &self.options);
        vcode
    }

    fn name(&self, allocator: &Allocator) -> &'static str {
        if self.is_plain { allocator.name } else { SEARCH }
    }
}

struct Field<'a> {
    problem: &'a Problem,
    lead: Candidate<'a>,
    beaten: Vec<Candidate<'a>>,
}

impl<'a> Field<'a> {
    /// Returns whether `candidate` took the lead.
    fn enter(&mut self, mut candidate: Candidate<'a>) -> bool {
        let rank = |candidate: &Candidate| goal::rank(self.problem, &candidate.estimate.total);
        let wins = rank(&candidate) < rank(&self.lead);
        if wins {
            std::mem::swap(&mut self.lead, &mut candidate);
        }
        self.beaten.push(candidate);
        wins
    }
}

struct Search<'a> {
    problem: &'a Problem,
    /// The same, with the frequencies that serve its goal.
    weighted: &'a Problem,
    schedule: Schedule,
    entries: Vec<Entry>,
}

impl Search<'_> {
    /// Tries to keep the prologue off the usual path, and then to save one register less at a time.
    fn save_less(&self, field: &mut Field) {
        let (problem, splitter) = (self.weighted, field.lead.splitter);
        let Schedule { negligible, patience, frame_trials, .. } = self.schedule;
        let may_go_on = |field: &Field| {
            field.beaten.len() < frame_trials
                && field.lead.estimate.total.prologue_cost() > negligible
        };
        if may_go_on(field)
            && let Some(options) = callee_saves::shrink_wrapped(problem, &field.lead.options)
        {
            field.enter(Candidate::by_next_use(splitter, options));
        }
        for bank in 0..field.lead.plan.saves.len() {
            let (mut misses, mut saves) = (0, field.lead.plan.saves[bank]);
            while saves > 0 && misses < patience && may_go_on(field) {
                let options =
                    callee_saves::saving_only(problem, &field.lead.options, bank, saves - 1);
                let candidate = Candidate::by_next_use(splitter, options);
                saves = candidate.plan.saves[bank].min(saves - 1);
                misses = if field.enter(candidate) { 0 } else { misses + 1 };
            }
        }
    }

    fn constants_to_share(&self, lead: &Candidate) -> Vec<Remat> {
        match self.schedule.pricing {
            Some(_) => constants::worth_sharing(
                self.weighted,
                self.schedule.negligible,
                lead.estimate.total.cost,
            ),
            None => Vec::new(),
        }
    }

    /// Enters the plan that pricing makes under the options of the lead.
    fn price<'s>(&self, splitter: &'s Splitter, field: &mut Field<'s>) {
        let options = field.lead.options.clone();
        if let Some(plan) =
            self.schedule.pricing.and_then(|limits| splitter.by_price(&options, limits))
        {
            field.enter(Candidate::new(splitter, options, plan));
        }
    }

    /// Chooses registers for `candidate` in one way, and in more while its moves matter.
    fn colour(&mut self, candidate: &Candidate) -> AllocResult<()> {
        let (options, schedule) = (&candidate.options, self.schedule);
        let (vcode, name) = (candidate.carried_out(), candidate.name(&SSA));
        let Some(limits) = schedule.recolouring else {
            return self.enter(name, walk(vcode, options, &mut ByPreference)?, options).map(drop);
        };
        let is_settled =
            |cost: Cost| cost <= candidate.estimate.without_moves + schedule.negligible;
        let (mut recording, allocation) = Recording::of(vcode)?;
        let mut cost = self.enter(name, allocation, options)?;
        if !is_settled(cost) {
            let (segments, usable) = recording.segments();
            if recolour(&self.problem.machine, segments, usable, limits) > 0 {
                let replayed = recording.replay().and_then(|new| self.enter(SEARCH, new, options));
                cost = replayed.map_or(cost, |new| new.min(cost));
            }
        }
        if schedule.runs_irc && !is_settled(cost) {
            _ = self.run(&IRC, candidate.name(&IRC), recording.vcode, options);
        }
        Ok(())
    }

    fn sink_the_best(&mut self) {
        let rank = |tally: &Tally| goal::rank(self.problem, tally);
        let best = self.entries.iter().min_by_key(|entry| rank(&entry.tally));
        let best = best.filter(|_| self.schedule.recolouring.is_some());
        if let Some(allocation) = best.and_then(|best| finish::sunk(self.problem, &best.allocation))
        {
            self.keep(Entry {
                name: SEARCH,
                tally: cost::tally(self.problem, &allocation),
                allocation,
            });
        }
    }

    fn run(
        &mut self,
        allocator: &Allocator,
        name: &'static str,
        vcode: VCode,
        options: &PassOptions,
    ) -> AllocResult<Cost> {
        let Method::Assign(assign) = allocator.method else { unreachable!("`best` cannot enter") };
        self.enter(name, assign(vcode, options, &mut Dump::default())?, options)
    }

    /// Returns the weighted cost.
    fn enter(
        &mut self,
        name: &'static str,
        mut allocation: Allocation,
        options: &PassOptions,
    ) -> AllocResult<Cost> {
        finish::finish(self.weighted, &mut allocation, options)?;
        let tally = cost::tally(self.problem, &allocation);
        let cost = match self.problem.goal {
            Goal::Speed => tally.cost,
            Goal::Size => cost::tally(self.weighted, &allocation).cost,
        };
        self.keep(Entry { name, allocation, tally });
        Ok(cost)
    }

    /// Unless there is a better one of its name.
    fn keep(&mut self, entry: Entry) {
        let rank = goal::rank(self.problem, &entry.tally);
        match self.entries.iter_mut().find(|known| known.name == entry.name) {
            Some(known) if goal::rank(self.problem, &known.tally) <= rank => {}
            Some(known) => *known = entry,
            None => self.entries.push(entry),
        }
    }
}
