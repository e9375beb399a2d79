//! The price of saving the callee-saved registers, where shrink-wrapping will do it.

use super::{Overhead, Tally};
use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::shrink_wrap::{self, Region, ShrinkWrap};
use crate::regalloc::problem::{Allocation, Block, Location, Problem, Reg, UnitSet};

/// What allocated code asks of the frame, besides what the input's instructions do.
#[derive(Default)]
pub struct Usage {
    named: UnitSet,
    /// Of the callee-saved registers, once they are needed.
    callee_saved: Option<UnitSet>,
    framed: Vec<Block>,
}

impl Usage {
    pub fn of(problem: &Problem, allocation: &Allocation) -> Self {
        let mut this = Self::default();
        for site in allocation.sites() {
            let (mut named, mut names_slot) = (UnitSet::EMPTY, false);
            for step in &allocation[site] {
                step.for_each_location(problem, |location, _| match location {
                    Location::Register(reg) => named |= problem.machine.units(reg),
                    Location::Slot(_) => names_slot = true,
                    Location::Constant(_) => {}
                });
            }
            this.note(problem, site.block(problem), named, names_slot);
        }
        this
    }

    pub fn note(&mut self, problem: &Problem, block: Block, registers: UnitSet, names_slot: bool) {
        let callee_saved = *self.callee_saved.get_or_insert_with(|| problem.callee_saved_units());
        self.named |= registers;
        if (names_slot || registers.overlaps(callee_saved)) && self.framed.last() != Some(&block) {
            self.framed.push(block);
        }
    }

    /// The registers that are saved, and the region that saves them unless that is the whole function.
    pub fn prologue(mut self, problem: &Problem) -> (Vec<Reg>, Option<Region>) {
        let (machine, written) = (&*problem.machine, self.named | problem.fixed_writes());
        let mut saved = problem.frame.callee_saved.clone();
        saved.retain(|&reg| machine.units(reg).overlaps(written));
        let is_pinned = problem.frame.returns_twice || self.named.overlaps(problem.scratch_units());
        if saved.is_empty() || is_pinned {
            return (saved, None);
        }
        self.framed.extend(shrink_wrap::always_framed(problem));
        (saved, ShrinkWrap::of(problem, &BlockOrder::of(problem)).region(&self.framed))
    }

    pub fn charge(self, problem: &Problem, tally: &mut Tally) {
        let (saved, region) = self.prologue(problem);
        let heads = region.iter().map(|region| region.head).chain([problem.entry()]);
        let frequency = heads.map(|block| problem.blocks[block].frequency).min().unwrap_or(0);
        tally.prologue_frequency = frequency;
        saved.iter().for_each(|_| tally.add(Overhead::CalleeSave, frequency));
    }
}
