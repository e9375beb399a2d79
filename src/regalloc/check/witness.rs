//! A path along which a wrong value is read.
//!
//! No need bears on another, so code that fails has one read that fails alone. This follows each
//! read back by itself, and remembers the way.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::needs::{Need, Needs};
use super::transfer::{Interpreter, reads};
use crate::regalloc::problem::{Allocation, Block, Inst, Problem, Step};

/// A step, or a deleted instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Step(Block, usize),
    Deleted(Inst),
}

#[derive(Debug)]
pub struct Witness {
    /// Backwards from the read: each event that changes or fails the need.
    pub trail: Vec<Event>,
    /// Forwards, from where the need fails to the read.
    pub path: Vec<Block>,
}

/// A stretch of a path, within one block.
struct Leg {
    block: Block,
    /// How many of the block's events come before it ends.
    end: usize,
    need: Need,
    /// The leg that follows it.
    next: Option<usize>,
    changes: Vec<Event>,
}

enum Outcome {
    Met,
    Failed,
    Open(Need),
}

struct Search<'a> {
    problem: &'a Problem,
    code: &'a Allocation,
    interpreter: Interpreter<'a>,
    events: Vec<Vec<Event>>,
    /// What has been followed back from the end of a block.
    seen: FxHashSet<(Block, Need)>,
}

/// `code` must fail, and have no steps on edges.
pub fn find<'a>(
    problem: &'a Problem,
    code: &'a Allocation,
    interpreter: Interpreter<'a>,
) -> Witness {
    let events = problem.blocks.keys().map(|block| events(problem, code, block)).collect();
    let mut search = Search { problem, code, interpreter, events, seen: FxHashSet::default() };
    for block in problem.blocks.keys() {
        for end in 0..search.events[block.as_u32() as usize].len() {
            let read = search.events[block.as_u32() as usize][end];
            for need in Vec::from_iter(search.reads(read)) {
                let changes = vec![read];
                if let Some(found) = search.follow(Leg { block, end, need, next: None, changes }) {
                    return found;
                }
            }
        }
    }
    unreachable!("a fault comes of some read")
}

/// In the order in which the interpreter takes them, reversed.
fn events(problem: &Problem, code: &Allocation, block: Block) -> Vec<Event> {
    let (mut events, mut insts) = (Vec::new(), code.insts(problem, block).rev());
    for (index, step) in code.blocks[block].iter().enumerate().rev() {
        if let Some(inst) = step.inst() {
            events.extend(insts.by_ref().take_while(|&later| later != inst).map(Event::Deleted));
        }
        events.push(Event::Step(block, index));
    }
    events.extend(insts.map(Event::Deleted));
    events.reverse();
    events
}

impl<'a> Search<'a> {
    fn reads(&self, event: Event) -> impl Iterator<Item = Need> + use<'a> {
        let (problem, code) = (self.problem, self.code);
        let found = match event {
            Event::Step(block, index) => match &code.blocks[block][index] {
                Step::Inst { inst, locations, .. } => Some(reads(&problem.insts[*inst], locations)),
                _ => None,
            },
            Event::Deleted(_) => None,
        };
        found.into_iter().flatten()
    }

    /// Breadth first, so that the path is short.
    fn follow(&mut self, first: Leg) -> Option<Witness> {
        let (mut done, mut pending) = (Vec::new(), VecDeque::from([first]));
        while let Some(mut leg) = pending.pop_front() {
            let need = match self.walk(&mut leg) {
                Outcome::Met => continue,
                Outcome::Failed => return Some(witness(&leg, &done)),
                Outcome::Open(need) => need,
            };
            if leg.block == self.problem.entry() && need.content.var().is_none() {
                return Some(witness(&leg, &done));
            }
            for block in self.problem.predecessors(leg.block) {
                if self.seen.insert((block, need)) {
                    let (end, next) =
                        (self.events[block.as_u32() as usize].len(), Some(done.len()));
                    pending.push_back(Leg { block, end, need, next, changes: Vec::new() });
                }
            }
            done.push(leg);
        }
        None
    }

    fn walk(&mut self, leg: &mut Leg) -> Outcome {
        let (mut need, mut needs) = (leg.need, Needs::default());
        if self.interpreter.need(need, &mut needs).is_err() {
            return Outcome::Failed;
        }
        for index in (0..leg.end).rev() {
            let event = self.events[leg.block.as_u32() as usize][index];
            let result = match event {
                Event::Step(block, index) => {
                    self.interpreter.undo(&self.code.blocks[block][index], &mut needs)
                }
                Event::Deleted(inst) => self.interpreter.deleted(inst, &mut needs),
            };
            if result.is_err() || needs.only() != Some(need) {
                leg.changes.push(event);
            }
            match (result, needs.only()) {
                (Err(_), _) => return Outcome::Failed,
                // An earlier read of the same is followed in its own turn.
                (_, Some(now)) if !self.reads(event).any(|read| read == now) => need = now,
                _ => return Outcome::Met,
            }
        }
        Outcome::Open(need)
    }
}

fn witness(first: &Leg, done: &[Leg]) -> Witness {
    let legs = Vec::from_iter(std::iter::successors(Some(first), |leg| Some(&done[leg.next?])));
    Witness {
        trail: legs.iter().rev().flat_map(|leg| leg.changes.iter().copied()).collect(),
        path: legs.iter().map(|leg| leg.block).collect(),
    }
}
