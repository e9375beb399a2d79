//! Where each variable's value is, at one point of a walk through an allocated block. Debug
//! information needs to know.

use crate::regalloc::check::Proved;
use crate::regalloc::problem::{Block, Inst, Location, Problem, Reg, Step, SubIndex, Var};

pub struct VariableLocations<'a> {
    problem: &'a Problem,
    places: Vec<(Var, Location)>,
}

impl<'a> VariableLocations<'a> {
    pub fn at_entry(problem: &'a Problem, proved: &Proved, block: Block) -> Self {
        Self { problem, places: proved.at_entry(block).collect() }
    }

    /// The register that holds part `sub` of `var`, or else a slot that holds all of it.
    pub fn find(&self, var: Var, sub: Option<SubIndex>) -> Option<Location> {
        let mut places = self.places.iter().filter(|held| held.0 == var).map(|held| held.1);
        let part =
            places.clone().find_map(|place| self.problem.machine.part(place.register()?, sub));
        part.map(Location::Register).or_else(|| places.find(|place| place.slot().is_some()))
    }

    /// Passes over an inserted step.
    pub fn step(&mut self, step: &Step) {
        let machine = &self.problem.machine;
        let across = |place: Location, from, to| {
            machine.counterpart(place.register()?, from, to).map(Location::Register)
        };
        let destination = |place| match (step, step.as_transfer(self.problem)) {
            (&Step::Swap { a, b, .. }, _) => across(place, a, b).or_else(|| across(place, b, a)),
            (&Step::Move { to, from, .. }, _) => across(place, from, to),
            (_, transfer) => transfer.filter(|&(_, _, from)| from == place).map(|(_, to, _)| to),
        };
        let carried: Vec<(Var, Location)> = self
            .places
            .iter()
            .filter_map(|&(var, place)| Some((var, destination(place)?)))
            .collect();
        self.forget_overwritten(step);
        self.places.extend(carried);
    }

    /// Passes over an instruction of the input, which became `step` or was deleted.
    pub fn inst(&mut self, inst: Inst, step: Option<&Step>) {
        let problem = self.problem;
        let data = &problem.insts[inst];
        if let Some(step) = step.filter(|step| !step.is_identity(problem)) {
            self.forget_overwritten(step);
            let destroyed = data.fixed_writes(&problem.machine);
            self.forget(|reg| {
                problem.machine.units(reg).overlaps(destroyed)
                    || data.clobbers.is_some_and(|set| problem.clobber_sets[set].contains(reg))
            });
        }
        let source = problem.renaming(inst).map(|(_, from)| data.operands[from].var);
        for (index, operand) in data.operands.iter().enumerate().filter(|(_, o)| o.access.writes())
        {
            let copied = self.places.iter().filter(|(var, _)| Some(*var) == source);
            let mut new: Vec<Location> = copied.map(|&(_, place)| place).collect();
            if let Some(Step::Inst { locations, .. }) = step {
                new.push(locations[index]);
            }
            self.places.retain(|&(var, _)| var != operand.var);
            self.places.extend(new.into_iter().map(|place| (operand.var, place)));
        }
    }

    fn forget_overwritten(&mut self, step: &Step) {
        let problem = self.problem;
        step.for_each_location(problem, |written, access| match written {
            _ if !access.writes() => {}
            Location::Register(written) => self.forget(|reg| problem.machine.alias(reg, written)),
            _ => self.places.retain(|&(_, place)| place != written),
        });
    }

    fn forget(&mut self, is_lost: impl Fn(Reg) -> bool) {
        self.places.retain(|(_, place)| !place.register().is_some_and(&is_lost));
    }
}
