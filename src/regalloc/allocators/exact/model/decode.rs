//! From a solution to the allocation that has it in place of the region's old code.

use cranelift_entity::{EntityRef, PrimaryMap};

use super::super::region::Region;
use super::super::values::Values;
use super::{End, Mode, Op, OpData, Source, Temp, TempData};
use crate::regalloc::analysis::dependences::Dependences;
use crate::regalloc::problem::{Allocation, Inst, Location, Problem, Site, Slot, SlotData, Step};
use crate::regalloc::solvers::constraints::{Assignment, Int};

pub struct Decoder<'a> {
    pub(super) problem: &'a Problem,
    pub(super) fragments: Vec<Parts<'a>>,
    pub(super) slots: PrimaryMap<Slot, SlotData>,
}

/// What is kept of one fragment's model.
pub(super) struct Parts<'a> {
    pub ops: PrimaryMap<Op, OpData<'a>>,
    pub temps: PrimaryMap<Temp, TempData>,
    pub times: Vec<Int>,
    pub values: Values,
    pub dependences: Dependences,
}

impl Decoder<'_> {
    /// `base` is the allocation from which `region` was taken.
    pub fn apply(&self, region: &Region, base: &Allocation, solution: &Assignment) -> Allocation {
        let problem = self.problem;
        let mut allocation = Allocation { slots: self.slots.clone(), ..base.clone() };
        region.bare_edges.iter().for_each(|&edge| allocation.edges[edge].clear());
        for (fragment, parts) in region.fragments.iter().zip(&self.fragments) {
            let mut chosen: Vec<(Op, &Mode)> = (parts.ops.iter())
                .filter_map(|(op, data)| {
                    Some((op, data.modes.iter().find(|mode| solution.holds(mode.chosen))?))
                })
                .collect();
            chosen.sort_by_key(|(op, _)| solution.value(parts.times[op.index()]));
            let steps = chosen.iter().map(|(_, mode)| parts.step(problem, mode, solution));
            allocation[fragment.site].splice(fragment.steps.clone(), steps);
            if let Site::Block(block) = fragment.site {
                let kept =
                    chosen.iter().filter_map(|(op, _)| parts.values.kept.get(op.index() - 1));
                let mut order: Vec<Inst> = base.insts(problem, block).collect();
                let places = parts.dependences.complete(kept.map(|kept| kept.place));
                order.splice(fragment.span.clone(), places.iter().map(|&it| fragment.insts[it]));
                allocation.order[block] = if order.is_sorted() { Vec::new() } else { order };
            }
        }
        allocation
    }
}

impl Parts<'_> {
    fn step(&self, problem: &Problem, mode: &Mode, solution: &Assignment) -> Step {
        let of_temp = |temp: Temp| {
            let data = &self.temps[temp];
            let position = data.registers.iter().position(|&lit| solution.holds(lit));
            let register =
                position.map(|at| problem.machine.member(self.values.data[data.value].class, at));
            register.map(Location::Register).or(data.slot.map(Location::Slot))
        };
        let of_source = |sources: &[Source]| {
            of_temp(sources.iter().find(|source| solution.holds(source.chosen))?.temp)
        };
        let locations = mode.ends.iter().map(|end| match end {
            End::Temp(temp) => of_temp(*temp),
            End::Read(sources) => of_source(sources),
            End::Memory(sources, remat) => of_source(sources).or(remat.map(Location::Constant)),
            End::Register(reg) => Some(Location::Register(*reg)),
        });
        let mut locations =
            locations.map(|location| location.expect("an active operation has its places"));
        if let Step::Inst { inst, commuted, .. } = mode.step {
            return Step::Inst { inst, locations: locations.collect(), commuted };
        }
        let transfer = mode.step.as_transfer(problem).and_then(|(class, _, from)| {
            Step::transfer(class, locations.next()?, locations.next().unwrap_or(from))
        });
        transfer.expect("an optional copy is a transfer")
    }
}
