//! The checker's witness, in the terms of LLVM's code.

use std::collections::VecDeque;
use std::fmt;

use cranelift_entity::EntityRef;
use serde::Serialize;

use super::effects::{Effect, Origin, Piece, Source};
use super::lanes::Lanes;
use super::pair::Pair;
use super::snapshot::{Instruction, Snapshot};
use super::storage::{Span, Storage};
use crate::regalloc::check::Witness;

/// A wrong value that an instruction can read.
#[derive(Clone, Serialize)]
pub struct Rejection {
    #[serde(flatten)]
    pub reader: Mention,
    /// The input's name for the value.
    pub expected: String,
    /// Where the instruction looks for it.
    pub location: String,
    /// The input's instruction that gives the value. One that the input never copies has none.
    pub definition: Option<Mention>,
    /// How the location came by what it has, the latest write first.
    pub writes: Vec<Write>,
    /// Whether the last of `writes` is of another value. If not, the value never got there.
    pub is_overwritten: bool,
    /// From the entry to the read.
    pub path: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Mention {
    pub instruction: String,
    pub block: String,
    /// As `file:line`.
    pub source: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Write {
    pub location: String,
    #[serde(flatten)]
    pub by: Mention,
}

/// The effects along a witness, backwards from the read.
pub struct Trail<'a> {
    steps: Vec<(u32, Effect, Origin<'a>)>,
    path: Vec<usize>,
}

impl<'a> Trail<'a> {
    pub fn of(witness: &Witness, lanes: &Lanes, pieces: &[Piece<'a>]) -> Self {
        let mut places = Vec::from_iter(witness.trail.iter().map(|&event| lanes.effect_of(event)));
        places.dedup();
        let step = |(piece, index): (usize, usize)| {
            let (effect, origin) = pieces[piece].effects[index];
            (pieces[piece].block, effect, origin)
        };
        let mut path = way_to(pieces, witness.path[0].index());
        path.extend(witness.path[1..].iter().map(|block| block.index()));
        Self { steps: places.into_iter().map(step).collect(), path }
    }

    /// Of either function.
    pub fn passes(&self, instruction: &Instruction) -> bool {
        let mut all = self.steps.iter().flat_map(|(.., origin)| [origin.old, origin.new]).flatten();
        all.any(|each| std::ptr::eq(each, instruction))
    }

    /// Whether it went wrong over a value that was taken to be recomputed.
    pub fn rests_on_expression(&self) -> bool {
        let is_expression = |span: Span| matches!(span.storage, Storage::Expression(_));
        matches!(self.steps.last(), Some(&(_, Effect::Write(value, _), _)) if is_expression(value))
            && self.steps.iter().any(|step| matches!(step.1, Effect::Move(_, Source::Bytes(from)) if is_expression(from)))
    }

    pub fn explain(&self, pair: &Pair, pieces: &[Piece]) -> Rejection {
        let mention =
            |function: &Snapshot, block, instruction: Option<&Instruction>, origin: Origin| {
                let source = [(pair.after, origin.new), (pair.before, origin.old)].into_iter();
                Some(Mention {
                    instruction: function.text(pair.registers.machine, instruction?),
                    block: pair.after.block_name(block),
                    source: source.filter_map(|(function, it)| function.source_of(it?)).next(),
                })
            };
        let name = |source| match source {
            Source::Bytes(span) => pair.registers.name(span),
            Source::Constant(..) => "a constant".to_owned(),
            Source::Undefined => "an operand that is undefined or too narrow".to_owned(),
        };
        let (block, Effect::Read(value, mut location), origin) = self.steps[0] else {
            unreachable!("a trail starts with a read")
        };
        let mut rejection = Rejection {
            reader: mention(pair.after, block, origin.new, origin).expect("only the output reads"),
            expected: pair.registers.name(value),
            location: name(location),
            definition: None,
            writes: Vec::new(),
            is_overwritten: false,
            path: Vec::new(),
        };
        for (index, &(block, effect, origin)) in self.steps.iter().enumerate().skip(1) {
            let is_last = index + 1 == self.steps.len();
            let written = match effect {
                Effect::Move(_, from) => Some(from),
                Effect::Clobber(_) => Some(Source::Undefined),
                Effect::Write(..) if !is_last => Some(Source::Undefined),
                _ => None,
            };
            let Some(from) = written else {
                // An argument or a result in a fixed register is better known by its variable.
                if let Effect::Assign(to, from) = effect {
                    let from = if let Source::Bytes(span) = from { span } else { to };
                    let variable =
                        [to, from].into_iter().find(|it| matches!(it.storage, Storage::Virtual(_)));
                    if let Some(variable) = variable.filter(|_| rejection.expected.starts_with('$'))
                    {
                        rejection.expected = pair.registers.name(variable);
                    }
                }
                let definition = mention(pair.before, block, origin.old, origin);
                rejection.definition = definition.or(rejection.definition);
                continue;
            };
            let is_real = matches!(location, Source::Bytes(it) if it.storage != Storage::Temporary);
            if let Some(by) = mention(pair.after, block, origin.new, origin).filter(|_| is_real) {
                rejection.writes.push(Write { location: name(location), by });
            }
            (location, rejection.is_overwritten) = (from, !matches!(from, Source::Bytes(_)));
        }
        // A block that is cut in two is still one.
        let is_second_part =
            |&index: &usize| index > 1 && pieces[index - 1].block == pieces[index].block;
        let blocks = self.path.iter().filter(|&index| *index != 0 && !is_second_part(index));
        rejection.path = blocks.map(|&index| pair.after.block_name(pieces[index].block)).collect();
        rejection
    }
}

/// A shortest path from the entry.
fn way_to(pieces: &[Piece], goal: usize) -> Vec<usize> {
    let (mut came_from, mut pending) = (vec![None; pieces.len()], VecDeque::from([0]));
    while let Some(from) = pending.pop_front() {
        for &to in &pieces[from].successors {
            if came_from[to].is_none() {
                came_from[to] = Some(from);
                pending.push_back(to);
            }
        }
    }
    let mut way = Vec::from_iter(std::iter::successors(Some(goal), |&index| came_from[index]));
    way.reverse();
    way
}

impl fmt::Display for Mention {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "`{}` in {}", self.instruction, self.block)?;
        self.source.iter().try_for_each(|source| write!(formatter, " ({source})"))
    }
}

impl Rejection {
    pub fn lines(&self) -> Vec<String> {
        let Self { reader, expected, location, .. } = self;
        let mut lines = vec![format!("{reader} expects {expected} in {location}")];
        lines.push(match &self.definition {
            Some(definition) => format!("the value comes from {definition}"),
            None => "the value comes from outside the function".to_owned(),
        });
        for (index, Write { location, by }) in self.writes.iter().enumerate() {
            let is_culprit = self.is_overwritten && index + 1 == self.writes.len();
            let verb = if is_culprit { "overwritten" } else { "last written" };
            lines.push(format!("{location} is {verb} by {by}"));
        }
        if !self.is_overwritten {
            lines.push(
                "nothing puts the value there, so what is read is left from before".to_owned(),
            );
        }
        lines.push(format!("path: {}", self.path.join(" -> ")));
        lines
    }
}
