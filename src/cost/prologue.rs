//! Where shrink-wrapping will save the callee-saved registers, and how many there are.

use crate::analysis::dominators::{BlockOrder, Dominators};
use crate::analysis::loops::Loops;
use crate::problem::{Allocation, Frequency, Location, Problem, Site, UnitSet};

pub struct Prologue {
    pub saved_registers: usize,
    pub frequency: Frequency,
}

/// All saves go to one block: the nearest, outside any loop, that dominates every use of the
/// frame or of a callee-saved register.
pub fn place(problem: &Problem, allocation: &Allocation) -> Prologue {
    let machine = &problem.machine;
    let callee_saved = problem.callee_saved_units();
    let mut written = UnitSet::EMPTY;
    let mut framed = Vec::new();
    for site in allocation.sites() {
        let mut named = UnitSet::EMPTY;
        let mut needs_frame = false;
        for step in &allocation[site] {
            step.for_each_location(problem, |location, _| match location {
                Location::Register(reg) => named |= machine.units(reg),
                Location::Slot(_) => needs_frame = true,
                Location::Constant(_) => {}
            });
            if let Some(inst) = step.inst() {
                named |= problem.insts[inst].fixed_writes(machine);
                needs_frame |= problem.insts[inst].needs_frame;
            }
        }
        written |= named;
        if needs_frame || named.overlaps(callee_saved) {
            framed.push(match site {
                Site::Block(block) => block,
                Site::Edge(edge) => problem.edges[edge].from,
            });
        }
    }

    let saved = problem.frame.callee_saved.iter();
    let saved_registers = saved.filter(|&&reg| machine.units(reg).overlaps(written)).count();
    let mut frequency = problem.blocks[problem.entry()].frequency;
    if saved_registers > 0 {
        let order = BlockOrder::of(problem);
        let (dominators, loops) = (Dominators::of(problem, &order), Loops::of(problem, &order));
        let nearest = dominators.common(framed.into_iter());
        let mut candidates = std::iter::successors(nearest, |&block| dominators.parent(block));
        if let Some(block) = candidates.find(|&block| loops.depth(block) == 0) {
            frequency = frequency.min(problem.blocks[block].frequency);
        }
    }
    Prologue { saved_registers, frequency }
}
