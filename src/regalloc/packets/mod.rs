//! Packets and registers for the finished code of a VLIW processor.
//!
//! After allocation LLVM predicates, merges and rewrites too much for any packet to last. So this
//! runs last, on each straight region: a value that lives only there may take any register that is
//! free, and each operation any packet. [`anneal`] finds good solutions, and [`model`] better ones
//! and the proof that none is better still.

mod anneal;
mod graph;
mod model;
mod place;
mod score;
#[cfg(test)]
mod tests;
mod webs;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::allocators::{Bound, Parameters};
use super::check::packets::{Fault, check};
use super::problem::Problem;
use super::problem::packets::{Code, Packet};
use super::solvers::Budget;
use anneal::Annealer;
use graph::Graph;
use model::{MAX_WEBS, Registers};
use score::{Aim, Judge};

/// The work that an effort of 1 buys. Each level has four times the last one's.
const FIRST_WORK: u64 = 4_000;
/// What the heaviest region gets in the first round, for each of the two methods.
const ROUND_WORK: u64 = 200;
/// How many operations can be placed for one unit of work.
const PLACINGS_PER_WORK: u64 = 1_000;
/// Without the solver: the steps of a region's walk at effort 0. Each level doubles them.
const QUICK_STEPS: u64 = 16;
/// A region that is as short as can be gets this many rounds more to lose its stalls.
const POLISHING_ROUNDS: u32 = 3;

#[derive(Serialize, Deserialize)]
pub struct Packing {
    /// By region. `None` where nothing beats the packets that it has.
    pub plans: Vec<Option<Vec<Packet>>>,
    /// By region: no solution has fewer packets.
    least_lengths: Vec<u32>,
    /// By region: the cycles lost in its own packets, and in the plan's.
    stalls: Vec<[u32; 2]>,
}

struct Search<'a> {
    graph: &'a Graph<'a>,
    annealer: Annealer<'a>,
    /// What the model must be given to raise the bound. `None` once it can do no more.
    registers: Option<Registers>,
    rounds_to_polish: u32,
}

/// By a short walk alone.
pub fn pack_quickly(code: &Code, effort: u32) -> Result<Packing, Fault> {
    with_searches(code, Aim::NoMoreCycles, |searches| {
        for search in searches.iter_mut().filter(|search| !search.annealer.is_shortest()) {
            search.annealer.walk(QUICK_STEPS << effort, 1);
        }
    })
}

/// In rounds that each get twice the work of the last, until every region is proved shortest.
pub fn pack(code: &Code, parameters: Parameters) -> Result<Packing, Fault> {
    let budget = parameters.budget(FIRST_WORK);
    with_searches(code, Aim::Trade, |searches| {
        let mut open = Vec::from_iter(searches);
        open.sort_by_key(|search| Reverse(search.weight()));
        for round in 0..u32::BITS {
            open.retain(|search| !search.is_finished());
            let Some(heaviest) = open.first().map(|search| search.weight().max(1)) else { break };
            for search in open.iter_mut().take_while(|_| !budget.is_spent()) {
                // A region gets work by the root of its share of the weight.
                let divisor = (heaviest / search.weight().max(1)).isqrt().max(1);
                search.round(round, (ROUND_WORK << round) / divisor, &budget);
            }
        }
    })
}

fn with_searches(code: &Code, aim: Aim, run: impl FnOnce(&mut [Search])) -> Result<Packing, Fault> {
    let graphs = Vec::from_iter(code.regions.iter().map(|it| Graph::of(&code.processor, it)));
    let mut searches = Vec::from_iter(graphs.iter().map(|graph| Search::new(graph, aim)));
    run(&mut searches);
    let plan = |Search { graph, annealer, .. }: &Search| {
        let plan = annealer.best.as_ref().map(|best| graph.packets(best));
        plan.iter().try_for_each(|plan| check(graph.processor, graph.region, plan)).map(|()| plan)
    };
    let stalls = |Search { graph, annealer, .. }: &Search| {
        [Judge::new(graph, aim).score(&graph.region.given), annealer.score]
            .map(|it| it.cycles - it.length)
    };
    Ok(Packing {
        stalls: searches.iter().map(stalls).collect(),
        plans: searches.iter().map(plan).collect::<Result<_, _>>()?,
        least_lengths: searches.iter().map(|search| search.annealer.least_length).collect(),
    })
}

impl Packing {
    /// The cycles lost for each call, before and after. Those between regions are not known.
    pub fn stalls(&self, code: &Code) -> [f64; 2] {
        let mut sums = [0.0; 2];
        for ((region, plan), &[given, planned]) in
            code.regions.iter().zip(&self.plans).zip(&self.stalls)
        {
            let runs = region.frequency as f64 / Problem::ENTRY_FREQUENCY as f64;
            sums[0] += runs * f64::from(given);
            sums[1] += runs * f64::from(if plan.is_some() { planned } else { given });
        }
        sums
    }

    /// In packets for each call.
    pub fn bound(&self, code: &Code) -> Bound {
        let mut sums = [code.other_packets; 3];
        for ((region, plan), &least) in
            code.regions.iter().zip(&self.plans).zip(&self.least_lengths)
        {
            let given = region.given_length();
            let lengths = [given, plan.as_ref().map_or(given, |plan| plan.len() as u32), least];
            for (sum, length) in sums.iter_mut().zip(lengths) {
                *sum = sum.saturating_add(region.frequency.saturating_mul(length.into()));
            }
        }
        let [start, value, bound] = sums.map(|sum| sum as f64 / Problem::ENTRY_FREQUENCY as f64);
        Bound::new("packets", start, value, bound)
    }
}

impl<'a> Search<'a> {
    fn new(graph: &'a Graph<'a>, aim: Aim) -> Self {
        let mut annealer = Annealer::new(graph, aim);
        if !annealer.is_perfect() {
            annealer.start();
        }
        let (registers, rounds_to_polish) = (Some(Registers::Unlimited), POLISHING_ROUNDS);
        Self { graph, annealer, registers, rounds_to_polish }
    }

    fn weight(&self) -> u64 {
        self.graph.region.frequency.saturating_mul(self.graph.region.given_length().into())
    }

    fn is_finished(&self) -> bool {
        self.annealer.is_perfect() || self.rounds_to_polish == 0
    }

    fn round(&mut self, round: u32, work: u64, budget: &Budget) {
        if work == 0 {
            return;
        }
        self.walk(1 + round % 2, &budget.share(work));
        if let Some(registers) = self.registers.filter(|_| !self.annealer.is_shortest()) {
            self.solve(registers, &budget.share(work));
        }
        // A small region has few orders, and any that would do has been tried by now.
        let steps = work * PLACINGS_PER_WORK / self.graph.nodes.len() as u64;
        let is_spent = self.registers.is_none() && steps > (self.graph.nodes.len() as u64).pow(3);
        self.rounds_to_polish -= u32::from(self.annealer.is_shortest() || is_spent);
    }

    fn walk(&mut self, heat: u32, budget: &Budget) {
        const BATCH_WORK: u64 = 16;
        let steps = BATCH_WORK * PLACINGS_PER_WORK / self.graph.nodes.len() as u64;
        while !budget.is_spent() && !self.annealer.is_perfect() {
            self.annealer.walk(steps, heat);
            budget.spend(BATCH_WORK);
        }
    }

    fn solve(&mut self, registers: Registers, budget: &Budget) {
        let annealer = &mut self.annealer;
        let lengths = [annealer.least_length, annealer.score.length];
        let (found, is_complete) = model::solve(self.graph, registers, lengths, budget);
        if is_complete {
            let last = found.as_ref().and_then(|found| found.packets.iter().max());
            annealer.least_length = last.map_or(lengths[1], |last| last + 1);
            let can_choose = registers == Registers::Unlimited && self.graph.webs.len() <= MAX_WEBS;
            self.registers = can_choose.then_some(Registers::Chosen);
        }
        if let Some(found) = found {
            annealer.imitate(&found.packets);
            if registers == Registers::Chosen {
                annealer.offer(found);
            }
        }
    }
}
