//! Closes the gap from both sides, in rounds that each get more work than the last.
//!
//! From above, parts of the function are solved again with their borders pinned. From below, each
//! block is solved alone, and then the whole function if it is small enough.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::model::{self, Context, Decoder, TIE_BREAK};
use super::neighbourhoods::Neighbourhood;
use super::region::{Fragment, Place, Region, Scope};
use crate::regalloc::check::{self, Fault, Proved};
use crate::regalloc::cost::{self, Cost};
use crate::regalloc::passes::finish;
use crate::regalloc::problem::{Allocation, Block, InstKind, Location, Site, Step, UnitSet};
use crate::regalloc::solvers::Budget;
use crate::regalloc::solvers::constraints::{CoreGuided, descend};

/// A block is solved alone for its bound up to this many instructions.
const MAX_RELAXED: usize = 64;
/// The work for one part in the first round.
const FIRST_WORK: u64 = 1_500;
/// The sizes of parts in successive rounds.
const SIZES: [usize; 6] = [16, 24, 32, 40, 48, 64];
/// In the first round a block is passed over if it weighs less than one part in this many.
const NEGLIGIBLE: Cost = 200;

pub struct Progress {
    pub proved: Proved,
    pub score: [Cost; 2],
    /// No solution of the model scores less.
    pub bound: Cost,
}

type Report<'a> = &'a dyn Fn(&Progress);

pub struct Search<'a> {
    pub progress: Progress,
    budget: Budget,
    /// The share of the score that is close enough to the bound.
    gap: f64,
    report: Report<'a>,
    /// Parts that cannot be improved, with the code that they had then.
    exhausted: FxHashMap<Neighbourhood, Vec<Step>>,
}

/// The model of the whole function, and the allocation that it was built from.
struct Whole<'a> {
    region: Region,
    base: Allocation,
    decoder: Decoder<'a>,
    solver: CoreGuided,
}

impl<'a> Search<'a> {
    pub fn new(progress: Progress, budget: Budget, gap: f64, report: Report<'a>) -> Self {
        Self { progress, budget, gap, report, exhausted: FxHashMap::default() }
    }

    pub fn run(&mut self, mut context: Context) -> Result<(), Fault> {
        context.least_costs = self.least_costs(&context);
        let (context, problem) = (&context, context.problem);
        let weigh = |(block, least): (Block, &Cost)| least * weight(context, Site::Block(block));
        let blocks: Cost = context.least_costs.iter().map(weigh).sum();
        // The input may write a callee-saved register itself, such as a link register.
        let bare = cost::tally(problem, &Allocation::empty(problem));
        self.raise(blocks + context.measure.of_prologue(&bare));
        let is_small = Region::whole(problem, &self.progress.proved).is_tractable();
        let (mut whole, mut is_from_whole) = (None, false);
        for round in 0..u32::MAX {
            let (start, score) = (self.budget.spent(), self.progress.score);
            let is_exhausted = self.sweep(context, round)? && score == self.progress.score;
            if is_small && !self.is_done() {
                let whole = whole.get_or_insert_with(|| self.whole(context));
                let work = (self.budget.spent() - start).max(FIRST_WORK << round.min(32));
                let before = self.progress.score;
                self.search_all(context, whole, 2 * work)?;
                is_from_whole |= self.progress.score < before;
            }
            let is_stuck = is_exhausted
                && round as usize >= SIZES.len()
                && whole.as_ref().is_none_or(|w| w.solver.is_finished);
            if self.is_done() || is_stuck {
                break;
            }
        }
        // A solution of the whole may have copies that cost no cycle, and yet serve nothing.
        if is_from_whole && context.measure.pipeline.is_some() {
            for (block, _) in self.blocks(context) {
                let around = Neighbourhood::around(problem, block, SIZES[3]);
                for part in
                    around.into_iter().chain(Neighbourhood::windows(problem, block, SIZES[1]))
                {
                    self.improve(context, part, FIRST_WORK)?;
                }
            }
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        let Progress { score: [score, _], bound, .. } = self.progress;
        self.budget.is_spent() || (score - bound) as f64 <= self.gap * score as f64
    }

    fn raise(&mut self, bound: Cost) {
        let bound = bound.min(self.progress.score[0]);
        if bound > self.progress.bound {
            self.progress.bound = bound;
            (self.report)(&self.progress);
        }
    }

    fn offer(&mut self, context: &Context, mut allocation: Allocation) -> Result<(), Fault> {
        finish::tidy(context.problem, &mut allocation);
        let score = context.measure.score(&allocation);
        // Even what is no better is checked, since a wrong solution would mean a wrong model.
        let proved = match check::check(context.problem, allocation) {
            // The model leaves reservations out, which only lowers its bound.
            Err(fault) if fault.kind == check::FaultKind::Reservation => return Ok(()),
            result => result?,
        };
        let is_light = |site| {
            let [new, old] = [&proved, &self.progress.proved]
                .map(|it| context.measure.burden(&it.allocation()[site]));
            new[0] <= old[0] && new[1] <= old[1]
        };
        // Tidying may have moved code from one site to another.
        let is_allowed = !context.measure.is_out_of_order()
            || proved.allocation().sites().into_iter().all(is_light);
        if score < self.progress.score && is_allowed {
            self.progress = Progress { proved, score, bound: self.progress.bound.min(score[0]) };
            (self.report)(&self.progress);
        }
        Ok(())
    }

    /// The blocks that weigh most come first.
    fn blocks(&self, context: &Context) -> Vec<(Block, Cost)> {
        let allocation = self.progress.proved.allocation();
        let total = |block| {
            let site = Site::Block(block);
            let edges =
                context.problem.blocks[block].successors.iter().map(|&edge| Site::Edge(edge));
            let of_site = |site| {
                weight(context, site)
                    * context.measure.of_steps(site, &allocation[site], UnitSet::EMPTY)[0]
            };
            (block, edges.chain([site]).map(of_site).sum())
        };
        let mut blocks: Vec<(Block, Cost)> = context.problem.blocks.keys().map(total).collect();
        blocks.sort_by_key(|&(_, total)| Reverse(total));
        blocks
    }

    /// What each block takes for each run however the others are allocated. A fifth of the budget
    /// goes on this.
    fn least_costs(&self, context: &Context) -> SecondaryMap<Block, Cost> {
        let (problem, proved) = (context.problem, &self.progress.proved);
        let budget = self.budget.portion(5);
        let mut least_costs = SecondaryMap::new();
        for (block, _) in self.blocks(context) {
            least_costs[block] = issue_cycles(context, block);
            if problem.blocks[block].insts.len() > MAX_RELAXED || budget.is_spent() {
                continue;
            }
            let region = Region::relaxed(problem, proved, block);
            let (site, fixed) = (Site::Block(block), region.fragments[0].fixed_out);
            let live_out = problem.machine.allocatable_units() | fixed;
            let measure = &context.measure;
            let [mut cutoff, overhead] =
                measure.of_steps(site, &proved.allocation()[site], live_out);
            // In order, a bound on the cycles alone is one on the block's length too.
            if !measure.is_out_of_order() {
                cutoff -= measure.per_overhead * overhead;
            }
            if cutoff > least_costs[block] {
                let (model, _) = model::build(context, &region, proved.allocation(), Some(cutoff));
                let (mut solver, budget) =
                    (CoreGuided::new(&model, &budget), budget.share(FIRST_WORK));
                while solver.resume(cutoff, &budget).is_some() {}
                least_costs[block] = solver.bound.min(cutoff).max(least_costs[block]);
            }
        }
        least_costs
    }

    /// Returns whether every part was solved to the end.
    fn sweep(&mut self, context: &Context, round: u32) -> Result<bool, Fault> {
        let (problem, size) = (context.problem, SIZES[(SIZES.len() - 1).min(round as usize)]);
        let least = (self.progress.score[0] / NEGLIGIBLE).checked_shr(2 * round).unwrap_or(0);
        let (work, mut is_exhausted) = (FIRST_WORK << round.min(32), least == 0);
        let mut is_covered: SecondaryMap<Block, bool> = SecondaryMap::new();
        for (block, _) in self.blocks(context).into_iter().filter(|&(_, total)| total > least) {
            let around = Neighbourhood::around(problem, block, size)
                .filter(|_| round > 0 && !is_covered[block]);
            if let Some(Neighbourhood::Blocks(blocks)) = &around {
                blocks.iter().for_each(|&block| is_covered[block] = true);
            }
            for part in Neighbourhood::windows(problem, block, size).chain(around) {
                if self.is_done() {
                    return Ok(false);
                }
                is_exhausted &= self.improve(context, part, work)?;
            }
        }
        Ok(is_exhausted)
    }

    /// Returns whether `part` is now as good as it can be.
    fn improve(
        &mut self,
        context: &Context,
        part: Neighbourhood,
        work: u64,
    ) -> Result<bool, Fault> {
        let (problem, base) = (context.problem, self.progress.proved.allocation());
        if self.budget.is_spent() {
            return Ok(false);
        }
        let region = part.region(problem, &self.progress.proved);
        let steps = |fragment: &Fragment| &base[fragment.site][fragment.steps.clone()];
        let code: Vec<Step> = region.fragments.iter().flat_map(steps).cloned().collect();
        let cutoff = present_objective(context, &region, base);
        self.budget.spend(1 + problem.insts.len() as u64 / 100);
        if cutoff == 0 || !region.is_tractable() || self.exhausted.get(&part) == Some(&code) {
            return Ok(true);
        }
        let (model, decoder) = model::build(context, &region, base, Some(cutoff));
        let (found, is_complete) = descend(model, cutoff, &self.budget.share(work));
        if let Some(solution) = &found {
            self.offer(context, decoder.apply(&region, base, solution))?;
        }
        if is_complete {
            self.exhausted.insert(part, code);
        }
        Ok(is_complete)
    }

    fn whole<'c>(&self, context: &'c Context<'c>) -> Whole<'c> {
        let Progress { proved, score: [cutoff, _], .. } = &self.progress;
        let (region, base) = (Region::whole(context.problem, proved), proved.allocation().clone());
        let (model, decoder) = model::build(context, &region, &base, Some(*cutoff));
        Whole { region, base, decoder, solver: CoreGuided::new(&model, &self.budget) }
    }

    fn search_all(&mut self, context: &Context, whole: &mut Whole, work: u64) -> Result<(), Fault> {
        let budget = self.budget.share(work);
        while let Some(solution) = whole.solver.resume(self.progress.score[0], &budget) {
            self.offer(context, whole.decoder.apply(&whole.region, &whole.base, &solution))?;
        }
        self.raise(whole.solver.bound);
        Ok(())
    }
}

fn weight(context: &Context, site: Site) -> Cost {
    context.measure.weight(site.frequency(context.problem))
}

/// What the model of a part would charge for the code that it has now.
fn present_objective(context: &Context, region: &Region, base: &Allocation) -> Cost {
    debug_assert!(region.scope == Scope::Part);
    let machine = &context.problem.machine;
    let price = |site, steps: &[Step], live_out| {
        let [first, second] = context.measure.of_steps(site, steps, live_out);
        let scale = if context.measure.pipeline.is_some() { TIE_BREAK } else { 1 };
        weight(context, site) * (scale * first + second)
    };
    let of_fragment = |fragment: &Fragment| {
        let units = fragment.exit.iter().map(|held| match held.place {
            Place::Pinned(Location::Register(reg)) => machine.units(reg),
            Place::Pinned(_) => UnitSet::EMPTY,
            Place::Open(_) => machine.allocatable_units(),
        });
        let live_out = fragment.fixed_out | units.sum();
        price(fragment.site, &base[fragment.site][fragment.steps.clone()], live_out)
    };
    let of_edge = |&edge| price(Site::Edge(edge), &base.edges[edge], machine.allocatable_units());
    region.fragments.iter().map(of_fragment).chain(region.bare_edges.iter().map(of_edge)).sum()
}

/// The cycles that it takes just to issue what no allocation can remove from `block`.
fn issue_cycles(context: &Context, block: Block) -> Cost {
    let (problem, Some(pipeline)) = (context.problem, &context.measure.pipeline) else { return 0 };
    let timing = pipeline.timing;
    let plain =
        problem.blocks[block].insts().filter(|&inst| problem.insts[inst].kind == InstKind::Plain);
    let slots = plain.map(|inst| {
        timing.operations[timing.effects[inst].operation].slots.min(timing.issue_width)
    });
    slots.map(Cost::from).sum::<Cost>().div_ceil(timing.issue_width.into())
        * context.measure.per_cycle
}
