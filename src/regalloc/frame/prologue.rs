//! The prologue that LLVM will give allocated code.

use super::shrink_wrap::{self, Region};
use crate::regalloc::problem::{Allocation, Block, Frequency, Problem, UnitSet};

pub struct Prologue {
    /// How many registers it saves, and their units.
    pub saves: usize,
    pub saved: UnitSet,
    /// How often it runs.
    pub frequency: Frequency,
    /// The blocks that have the frame, unless all do.
    region: Option<Region>,
}

impl Prologue {
    pub fn is_frameless(&self, block: Block) -> bool {
        self.region.as_ref().is_some_and(|region| !region.contains[block])
    }
}

/// What allocated code asks of the frame, besides what the input's instructions do.
pub struct Usage<'a> {
    problem: &'a Problem,
    callee_saved: UnitSet,
    named: UnitSet,
    framed: Vec<Block>,
}

impl<'a> Usage<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let callee_saved = problem.callee_saved_units();
        Self { problem, callee_saved, named: UnitSet::EMPTY, framed: Vec::new() }
    }

    pub fn of(problem: &'a Problem, allocation: &Allocation) -> Self {
        let mut this = Self::new(problem);
        for site in allocation.sites() {
            for step in &allocation[site] {
                let names_slot = step.names(problem, |location, _| location.slot().is_some());
                this.note(site.block(problem), step.named_units(problem), names_slot);
            }
        }
        this
    }

    pub fn note(&mut self, block: Block, registers: UnitSet, names_slot: bool) {
        self.named |= registers;
        let needs_frame = names_slot || registers.overlaps(self.callee_saved);
        if needs_frame && self.framed.last() != Some(&block) {
            self.framed.push(block);
        }
    }

    pub fn prologue(self) -> Prologue {
        let Self { problem, named, framed, .. } = self;
        let (machine, written) = (&*problem.machine, named | problem.fixed_writes());
        let mut saved = problem.frame.callee_saved.clone();
        saved.retain(|&reg| machine.units(reg).overlaps(written));
        let is_pinned = problem.frame.returns_twice || named.overlaps(problem.scratch_units());
        let may_move = !saved.is_empty() && !is_pinned;
        let region = may_move.then(|| shrink_wrap::least_region(problem, framed)).flatten();
        let heads = region.iter().map(|region| region.head).chain([problem.entry()]);
        let frequency = heads.map(|block| problem.blocks[block].frequency).min().unwrap_or(0);
        Prologue { saves: saved.len(), saved: machine.units_of(&saved), frequency, region }
    }
}
