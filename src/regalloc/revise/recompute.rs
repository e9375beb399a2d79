//! Computes a cheap expression again where it is read, so that its result need not be kept.
//!
//! LLVM hoists out of loops and merges common expressions as if registers were endless. A base plus
//! an offset that is then spilled costs a store and a load for each use, where the base is at hand.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::survey::Survey;
use crate::regalloc::analysis::dominators::{BlockOrder, Dominators};
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::spill::spill_costs;
use crate::regalloc::problem::{
    Effect, Goal, Inst, InstKind, Problem, Recomputation, Revisable, Revision, Snapshot, Var,
};

/// Readers that are no further apart share one result.
const REACH: usize = 24;
/// How many steps up the dominator tree a reader may be from the repeat that serves it.
const MAX_DEPTH: usize = 4;
/// An expression that would stand in more places is left alone, for the sake of size.
const MAX_REPEATS: usize = 8;

/// A snapshot is one more value to keep, so it must stand for at least this many.
const MIN_SHARERS: usize = 3;
/// Each repeat is charged this part of a call for its size, so that none is made for a trifle.
const SIZE_SHARE: Cost = 50;

/// What spilling would cost each variable. It is worked out when first needed.
#[derive(Default)]
pub struct Forecast(OnceCell<SecondaryMap<Var, Cost>>);

impl Forecast {
    fn costs(&self, problem: &Problem, survey: &Survey) -> &SecondaryMap<Var, Cost> {
        self.0.get_or_init(|| {
            let mut costs = spill_costs(problem);
            for &var in survey.overlong() {
                let reload =
                    |&reader: &Inst| Overhead::Reload.at(survey.frequency(problem, reader));
                costs[var] = survey.readers[var].iter().map(reload).sum();
            }
            costs
        })
    }
}

struct Candidate {
    def: Inst,
    result: Var,
    /// The readers that would share each repeat.
    runs: Vec<SmallVec<[Inst; 2]>>,
    /// Whether some readers are close enough to keep the original.
    stays: bool,
}

fn candidates(function: &Revisable, survey: &Survey) -> Vec<Candidate> {
    let problem = &*function.problem;
    let is_repeatable = |&def: &Inst| {
        function.behaviours[def].effect == Effect::Repeatable
            && problem.insts[def].kind == InstKind::Plain
    };
    let defs = problem.insts.keys().filter(|_| problem.goal == Goal::Speed).filter(is_repeatable);
    defs.filter_map(|def| Candidate::of(problem, survey, def)).collect()
}

/// Keeps the value of an input that is overwritten too soon. The last of a row of offsets is usually
/// added to the base in place.
pub fn propose_snapshots(
    function: &Revisable,
    survey: &Survey,
    forecast: &Forecast,
) -> Option<Revision> {
    let problem = &*function.problem;
    let mut readers: BTreeMap<_, Vec<Inst>> = BTreeMap::new();
    for candidate @ Candidate { def, result, .. } in &candidates(function, survey) {
        for input in
            candidate.inputs(problem).filter(|&input| !survey.outlasts(problem, input, *def))
        {
            let version = survey.writers[input].partition_point(|write| write < def);
            if forecast.costs(problem, survey)[*result] > 0 {
                let group = readers.entry((input, survey.block(*def), version)).or_default();
                group.extend(Some(*def).filter(|def| group.last() != Some(def)));
            }
        }
    }
    readers.retain(|_, group| group.len() >= MIN_SHARERS && survey.is_open(problem, group[0]));
    let snapshots: Vec<_> =
        readers.into_iter().map(|((var, ..), readers)| Snapshot { var, readers }).collect();
    (!snapshots.is_empty()).then_some(Revision::Snapshots(snapshots))
}

pub fn propose(function: &Revisable, survey: &Survey, forecast: &Forecast) -> Option<Revision> {
    let problem = &*function.problem;
    let mut candidates = candidates(function, survey);
    candidates.retain(|candidate| survey.is_steady(problem, candidate.def));
    if candidates.is_empty() {
        return None;
    }
    let spilled = forecast.costs(problem, survey);
    // How many spilled results each variable could stand for.
    let mut sharers: SecondaryMap<Var, Cost> = SecondaryMap::new();
    for candidate in candidates.iter().filter(|candidate| spilled[candidate.result] > 0) {
        candidate.inputs(problem).for_each(|input| sharers[input] += 1);
    }
    let gain = |candidate: &Candidate| {
        let dropped = if candidate.stays { 0 } else { survey.frequency(problem, candidate.def) };
        // The search finds a cheaper plan than the forecast's.
        let saved = spilled[candidate.result] * 3 / 4 + Overhead::Recomputation.at(dropped);
        saved.saturating_sub(candidate.price(problem, survey, spilled, &sharers))
    };
    let order = BlockOrder::of(problem);
    let dominators = Dominators::of(problem, &order);
    for candidate in candidates.iter_mut().filter(|each| spilled[each.result] > 0) {
        if gain(candidate) == 0 {
            candidate.join_runs(survey, &order, &dominators);
        }
    }
    let mut gains: Vec<_> = candidates.iter().map(|each| (gain(each), each)).collect();
    gains.retain(|&(gain, _)| gain > 0);
    gains.sort_by_key(|&(gain, _)| std::cmp::Reverse(gain));
    // A repeat reads the variables that the original does, so those must stay.
    let [mut is_input, mut is_result] = [(); 2].map(|()| SecondaryMap::<Var, bool>::new());
    let mut chosen = Vec::new();
    for (_, candidate @ &Candidate { def, result, .. }) in gains {
        if !is_input[result] && !candidate.inputs(problem).any(|input| is_result[input]) {
            is_result[result] = true;
            candidate.inputs(problem).for_each(|input| is_input[input] = true);
            chosen.extend(
                candidate.runs.iter().map(|run| Recomputation { def, readers: run.clone() }),
            );
        }
    }
    (!chosen.is_empty()).then_some(Revision::Recompute(chosen))
}

impl Candidate {
    fn of(problem: &Problem, survey: &Survey, def: Inst) -> Option<Self> {
        let result = survey.sole_result(problem, def)?;
        let is_near = |first: Inst, second: Inst| {
            let mut between = (first.as_u32()..second.as_u32()).map(Inst::from_u32);
            first < second
                && survey.block(first) == survey.block(second)
                && between.len() <= REACH
                && !(first < def && def < second)
                && between.all(|inst| problem.insts[inst].clobbers.is_none())
        };
        let mut runs: Vec<SmallVec<[Inst; 2]>> = Vec::new();
        let mut stays = false;
        for run in survey.readers[result].chunk_by(|&first, &second| is_near(first, second)) {
            match is_near(def, run[0]) {
                true => stays = true,
                false => runs.push(SmallVec::from(run)),
            }
        }
        let is_possible = (1..=MAX_REPEATS).contains(&runs.len())
            && runs.iter().all(|run| survey.is_open(problem, run[0]));
        is_possible.then_some(Self { def, result, runs, stays })
    }

    /// Lets a repeat serve the runs that soon follow it on every path, past calls and branches too.
    fn join_runs(&mut self, survey: &Survey, order: &BlockOrder, dominators: &Dominators) {
        let above = |inst| {
            std::iter::successors(Some(survey.block(inst)), |&block| dominators.parent(block))
        };
        let def = self.def;
        // If the repeat dominated `def`, that could run between it and a reader.
        let follows_def = |inst| order.rank(survey.block(inst)) > order.rank(survey.block(def));
        self.runs.dedup_by(|later, first| {
            let (from, to) = (first[0], later[0]);
            let mut between =
                above(to).take(MAX_DEPTH).take_while(|&block| block != survey.block(def));
            let joins = to.as_u32() - first[first.len() - 1].as_u32() <= REACH as u32
                && between.any(|block| block == survey.block(from))
                && follows_def(from);
            if joins {
                first.append(later);
            }
            joins
        });
    }

    fn inputs(&self, problem: &Problem) -> impl Iterator<Item = Var> {
        problem.insts[self.def].operands[1..].iter().map(|operand| operand.var)
    }

    /// Of the repeats, and of having their inputs in registers.
    fn price(
        &self,
        problem: &Problem,
        survey: &Survey,
        spilled: &SecondaryMap<Var, Cost>,
        sharers: &SecondaryMap<Var, Cost>,
    ) -> Cost {
        let price = |reader: Inst| {
            let runs = survey.frequency(problem, reader);
            let reload = Overhead::Reload.at(runs);
            let fetch = |input: Var| match survey.is_live_before(input, reader) {
                // If it is spilled, it is taken to be in a register half the time.
                true => reload.min(spilled[input] / 2),
                // It takes the place of the results, and is read as often as they all were.
                false => {
                    (reload.max(spilled[self.result] / self.runs.len() as Cost)
                        + spilled[input].min(reload))
                        / sharers[input].max(1)
                }
            };
            Overhead::Recomputation.at(runs)
                + self.inputs(problem).map(fetch).sum::<Cost>()
                + problem.entry_frequency() / SIZE_SHARE
        };
        self.runs.iter().map(|run| price(run[0])).sum()
    }
}
