//! Translation validation: proves what another allocator has made of a function.
//!
//! ```text
//! two snapshots ─ align ─ effects ─ lanes ─ the checker ─ verdict
//! ```
//!
//! As in Rideau and Leroy's validator, the allocator says nothing of what it did. [`align`] guesses
//! which instruction is which, [`effects`] says what each does to bytes, and [`lanes`] makes that a
//! problem and its allocation. The checker then works out which value must be where.

mod align;
pub mod case;
mod control_flow;
mod effects;
mod lanes;
mod pair;
mod placement;
pub mod record;
mod rejection;
mod setjmp;
pub mod snapshot;
mod storage;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::target::Architecture;
use align::{Breadth, Choices, Position};
use lanes::Lanes;
use pair::Pair;
pub use rejection::Rejection;
use rejection::Trail;
use snapshot::{Flags, FunctionFlags, Machine, Snapshot};
use storage::RegisterFile;

/// How many alignments are tried for one function.
const MAX_ATTEMPTS: usize = 32;

#[derive(Clone, Serialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    Proved,
    Rejected(Box<Rejection>),
    Undecided { reason: String },
}

/// What one round of allocation has made of a function.
#[derive(Clone, Deserialize, Serialize)]
pub struct Round {
    /// Whether it may leave virtual registers to a later round.
    pub is_partial: bool,
    pub before: Snapshot,
    pub after: Snapshot,
}

/// For the functions of one machine.
pub struct Validator<'a>(Result<RegisterFile<'a>, String>);

/// What came of one alignment, if not a proof.
struct Setback {
    verdict: Verdict,
    /// The guesses that may be to blame.
    doubts: Vec<Position>,
}

impl<'a> Validator<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let architecture = Architecture::of_triple(&machine.triple);
        let unsupported = || format!("the target `{}` is not supported", machine.triple);
        Self(architecture.map(|it| RegisterFile::new(machine, it.traits())).ok_or_else(unsupported))
    }

    pub fn validate(&self, round: &Round) -> Verdict {
        let decide = || {
            let registers = self.0.as_ref().map_err(String::clone)?;
            check_scope(round)?;
            let pair = Pair::new(registers, &round.before, &round.after)?;
            let verdict = match search(&pair, Breadth::First) {
                Verdict::Proved => Verdict::Proved,
                _ => search(&pair, Breadth::All),
            };
            match verdict {
                Verdict::Proved => check_assumptions(&round.after).map(|()| Verdict::Proved),
                other => Ok(other),
            }
        };
        decide().unwrap_or_else(undecided)
    }
}

fn undecided(reason: String) -> Verdict {
    Verdict::Undecided { reason }
}

/// Fails on what the effects would not describe.
fn check_scope(Round { is_partial, before, after }: &Round) -> Result<(), String> {
    let operands = || after.instructions().flat_map(|each| &each.operands);
    let [fixed, objects, constants] = &after.tables;
    let reason = if before.flags.contains(FunctionFlags::HAS_FUNCLETS) {
        "exception funclets are not followed"
    } else if before.instructions().chain(after.instructions()).any(|each| each.has(Flags::BUNDLED))
    {
        "instruction bundles are not followed"
    } else if before
        .instructions()
        .any(|each| matches!(&*each.opcode, "PHI" | "INSERT_SUBREG" | "REG_SEQUENCE"))
    {
        "the input is in SSA form, and so is not an allocator's"
    } else if !is_partial && operands().any(|operand| operand.variable().is_some()) {
        "the output still has virtual registers"
    } else if *fixed != before.tables[0] || !objects.starts_with(&before.tables[1]) {
        "a stack object of the input has changed"
    } else if !constants.starts_with(&before.tables[2]) {
        "the constant pool has changed"
    } else {
        return Ok(());
    };
    Err(reason.to_owned())
}

/// Fails on what could spoil code whose values are right.
fn check_assumptions(after: &Snapshot) -> Result<(), String> {
    let reason = if after.flags.contains(FunctionFlags::INCONSISTENT) {
        "tied operands differ, or a memory operand names the wrong slot"
    } else if after.flags.contains(FunctionFlags::WRONG_LIVENESS) {
        "its values are right, but LLVM's verifier rejects its live-in lists or its flags"
    } else {
        return Ok(());
    };
    Err(reason.to_owned())
}

/// A function is rejected only once every guess that bears on a fault has been tried the other way.
fn search(pair: &Pair, breadth: Breadth) -> Verdict {
    let (mut pending, mut tried) = (vec![Choices::new()], BTreeSet::new());
    let mut likeliest = None;
    while let Some(choices) = pending.pop() {
        if tried.len() == MAX_ATTEMPTS {
            return undecided(
                "its instructions can be matched with the input's in too many ways".to_owned(),
            );
        }
        if !tried.insert(choices.clone()) {
            continue;
        }
        let Err(Setback { verdict, doubts }) = attempt(pair, &choices, breadth) else {
            return Verdict::Proved;
        };
        // The first alignment that fits explains a fault best.
        if likeliest.is_none()
            || matches!(
                (&likeliest, &verdict),
                (Some(Verdict::Undecided { .. }), Verdict::Rejected(_))
            )
        {
            likeliest = Some(verdict);
        }
        for doubt in doubts {
            let mut other = choices.clone();
            *other.entry(doubt).or_default() += 1;
            pending.push(other);
        }
    }
    likeliest.expect("there is a first attempt")
}

fn attempt(pair: &Pair, choices: &Choices, breadth: Breadth) -> Result<(), Setback> {
    let alignment = align::align(pair, choices, breadth);
    let doubts = alignment.doubts.iter();
    if let Some((block, reason)) = &alignment.failure {
        let verdict = undecided(format!("in {}, {reason}", pair.after.block_name(*block)));
        return Err(Setback {
            verdict,
            doubts: doubts.map(|it| it.0).filter(|at| at.0 == *block).collect(),
        });
    }
    let certain = |reason| Setback { verdict: undecided(reason), doubts: Vec::new() };
    let pieces = effects::pieces(pair, &alignment).map_err(certain)?;
    let lanes = Lanes::of(pair, &pieces).map_err(certain)?;
    let Err(witness) = lanes.check() else { return setjmp::check(pair, &pieces).map_err(certain) };
    let trail = Trail::of(&witness, &lanes, &pieces);
    let doubts = doubts.filter(|&&((block, place), old)| {
        trail.passes(&pair.after.blocks[block as usize].instructions[place])
            || old.iter().any(|old| trail.passes(old))
    });
    let verdict = if alignment.is_reordered {
        undecided("two like instructions seem to have traded places".to_owned())
    } else if trail.rests_on_expression() {
        undecided("a recomputation cannot be shown to have its original's inputs".to_owned())
    } else {
        Verdict::Rejected(Box::new(trail.explain(pair, &pieces)))
    };
    Err(Setback { verdict, doubts: doubts.map(|doubt| doubt.0).collect() })
}
