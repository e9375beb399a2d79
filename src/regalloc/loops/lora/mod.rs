//! LoRA: Eisenbeis and Lelait's register allocation for pipelined loops.
//!
//! A value that outlives the initiation interval overlaps its own next instance. Unrolling the loop
//! lets the instances take turns in several registers, with no moves. The heuristics trade the
//! number of registers against the degree of unrolling.
//!
//! ```
//! use regatta::lora::{self, Heuristic, Lifetime, Loop};
//!
//! let body = Loop::new(4, vec![Lifetime::new("a", 0..6, "int"), Lifetime::new("b", 2..4, "int")]);
//! let solution = lora::allocate(&body, Heuristic::MtgMinr, lora::DEFAULT_MAX_UNROLL)?;
//! assert_eq!((solution.unroll, solution.registers["int"]), (2, 2));
//! # Ok::<(), lora::Error>(())
//! ```

mod chords;
mod ejl;
mod family;
mod hendren;
mod heuristic;
pub(crate) mod meeting;
mod rotation;
mod spill;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use family::{Lifetime, Loop};
pub use heuristic::Heuristic;
use meeting::MeetingGraph;
use rotation::{Rotation, lcm};

/// A limit on unrolling that only a runaway least common multiple meets.
pub const DEFAULT_MAX_UNROLL: u32 = 4096;
/// The most that the lifetimes times the unrolling may come to.
const MAX_INSTANCES: u64 = 1 << 20;

/// Registers for a loop that is unrolled `unroll` times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Solution {
    /// How many iterations the new body has.
    pub unroll: u32,
    /// How many each file needs.
    pub registers: BTreeMap<String, u32>,
    /// For each lifetime in turn, each of its iterations.
    pub assignment: Vec<Instance>,
}

/// A lifetime in one iteration `i`. It covers `start + i·ii` to `end + i·ii`, modulo `unroll·ii`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Instance {
    /// The lifetime's.
    pub name: String,
    /// Counted from 0.
    pub iteration: u32,
    /// Counted from 0 in each file.
    pub register: u32,
}

/// Why there is no [`Solution`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The loop makes no sense, or is past a limit of size.
    #[error("{cause}")]
    Invalid {
        /// The place of the one at fault.
        lifetime: Option<usize>,
        /// In words.
        cause: String,
    },
    /// The heuristic would unroll too often.
    #[error("this would unroll the loop {}{needed} times, and the limit is {limit}", if *needed == u64::MAX { "over " } else { "" })]
    Unrolling {
        /// What it would take.
        needed: u64,
        /// What is allowed.
        limit: u64,
    },
    /// A file needs more registers than its limit.
    #[error("there are too few registers, unless these are spilled: {}", spill.join(", "))]
    OutOfRegisters {
        /// What each file would need.
        needed: BTreeMap<String, u32>,
        /// The names of lifetimes without which the rest fit.
        spill: Vec<String>,
    },
}

/// Allocates each register file of `body` apart, and unrolls by the least common multiple.
pub fn allocate(body: &Loop, heuristic: Heuristic, max_unroll: u32) -> Result<Solution, Error> {
    body.validate()?;
    let limit = u64::from(max_unroll).min(MAX_INSTANCES / body.lifetimes.len().max(1) as u64);
    let within_limit =
        |needed| if needed <= limit { Ok(needed) } else { Err(Error::Unrolling { needed, limit }) };
    if heuristic == Heuristic::LamHendren {
        within_limit(hendren::lam_unrolling(body))?;
    }
    let (rotations, mut excess) = by_file(body, heuristic)?;
    let registers = rotations.iter().map(|(&file, r)| (file.to_owned(), r.registers)).collect();
    if !excess.is_empty() {
        // A heuristic that can need more registers than are live may still not fit.
        let (mut rest, mut spill) = (body.clone(), Vec::new());
        while !excess.is_empty() {
            let mut places = 0..;
            let is_spilled =
                |_: &mut Lifetime| places.next().is_some_and(|at| excess.contains(&at));
            spill.extend(rest.lifetimes.extract_if(.., is_spilled).map(|lifetime| lifetime.name));
            excess = by_file(&rest, heuristic)?.1;
        }
        return Err(Error::OutOfRegisters { needed: registers, spill });
    }
    let unroll = within_limit(rotations.values().map(Rotation::unroll).fold(1, lcm))? as u32;
    let instances = body.lifetimes.iter().enumerate().flat_map(|(index, lifetime)| {
        let turns = rotations[lifetime.file.as_str()].turns[&index].iter().cycle();
        let name = || lifetime.name.clone();
        (0..unroll).zip(turns).map(move |(iteration, &register)| Instance {
            name: name(),
            iteration,
            register,
        })
    });
    Ok(Solution { unroll, registers, assignment: instances.collect() })
}

type Rotations<'a> = BTreeMap<&'a str, Rotation>;

/// Also returns what to spill from the files that pass their limits.
fn by_file(body: &Loop, heuristic: Heuristic) -> Result<(Rotations<'_>, BTreeSet<usize>), Error> {
    let (mut rotations, mut excess) = (Rotations::new(), BTreeSet::new());
    let lam = hendren::lam_unrolling(body);
    for (file, members) in body.files() {
        let (graph, limit) = (MeetingGraph::of(body, &members)?, body.limits.get(file).copied());
        let rotation = heuristic.solve(&graph, limit, lam);
        if let Some(limit) = limit.filter(|&limit| rotation.registers > limit) {
            let width = u64::from(limit).min(graph.width - 1);
            excess.extend(spill::candidates(body, &members, &graph, width));
        }
        rotations.insert(file, rotation);
    }
    Ok((rotations, excess))
}
