//! What `best` minimises for each [`Goal`].

use std::borrow::Cow;

use crate::regalloc::cost::{Cost, Tally};
use crate::regalloc::problem::{Frequency, Goal, Problem};

/// The problem that allocators should see. For size every place counts alike, and frequency only
/// breaks ties.
pub fn weighted(problem: &Problem) -> Cow<'_, Problem> {
    if problem.goal == Goal::Speed {
        return Cow::Borrowed(problem);
    }
    let flatten = |frequency: &mut Frequency| {
        *frequency = Problem::ENTRY_FREQUENCY + 8 * Frequency::from((*frequency + 1).ilog2());
    };
    let mut flat = problem.clone();
    flat.blocks.values_mut().for_each(|block| flatten(&mut block.frequency));
    flat.edges.values_mut().for_each(|edge| flatten(&mut edge.frequency));
    Cow::Owned(flat)
}

/// Less is better. The other goal breaks ties.
pub fn rank(problem: &Problem, tally: &Tally) -> [Cost; 2] {
    match problem.goal {
        Goal::Speed => [tally.cost, tally.bytes(&problem.machine.sizes)],
        Goal::Size => [tally.bytes(&problem.machine.sizes), tally.cost],
    }
}

/// For people: the cost of one call, or bytes.
pub fn figure(problem: &Problem, tally: &Tally) -> f64 {
    match problem.goal {
        Goal::Speed => tally.cost as f64 / Problem::ENTRY_FREQUENCY as f64,
        Goal::Size => tally.bytes(&problem.machine.sizes) as f64,
    }
}
