//! The price of saving the callee-saved registers, where shrink-wrapping will do it.

use super::{Overhead, Tally};
use crate::analysis::dominators::BlockOrder;
use crate::analysis::shrink_wrap::{self, ShrinkWrap};
use crate::problem::{Block, Problem, UnitSet};

/// What allocated code asks of the frame, besides what the input's instructions do.
#[derive(Default)]
pub struct Usage {
    named: UnitSet,
    /// Of the callee-saved registers, once they are needed.
    callee_saved: Option<UnitSet>,
    framed: Vec<Block>,
}

impl Usage {
    pub fn note(&mut self, problem: &Problem, block: Block, registers: UnitSet, names_slot: bool) {
        let callee_saved = *self.callee_saved.get_or_insert_with(|| problem.callee_saved_units());
        self.named |= registers;
        if (names_slot || registers.overlaps(callee_saved)) && self.framed.last() != Some(&block) {
            self.framed.push(block);
        }
    }

    pub fn charge(mut self, problem: &Problem, tally: &mut Tally) {
        let (machine, written) = (&*problem.machine, self.named | problem.fixed_writes());
        let saved = problem.frame.callee_saved.iter();
        let count = saved.filter(|&&reg| machine.units(reg).overlaps(written)).count();
        if count == 0 {
            return;
        }
        self.framed.extend(shrink_wrap::always_framed(problem));
        let order = BlockOrder::of(problem);
        let region = ShrinkWrap::of(problem, &order).region(&self.framed);
        let frequency = (region.iter().map(|region| region.head).chain([problem.entry()]))
            .fold(Problem::MAX_FREQUENCY, |least, block| {
                least.min(problem.blocks[block].frequency)
            });
        (0..count).for_each(|_| tally.add(Overhead::CalleeSave, frequency));
    }
}
