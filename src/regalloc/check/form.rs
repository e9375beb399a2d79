//! What can be checked one step at a time: order, operand constraints, ties and early clobbers.

use super::{Checked, Fault, FaultKind, order};
use crate::regalloc::problem::{
    Allocation, Class, InstData, Location, OperandSet, Problem, Reg, RegMask, Site, Slot, Step,
    UnitSet,
};

fn require(condition: bool, kind: FaultKind, reason: &str) -> Checked {
    if condition { Ok(()) } else { Err(kind.because(reason)) }
}

pub fn check(problem: &Problem, allocation: &Allocation) -> Result<(), Fault> {
    if (allocation.blocks.len(), allocation.edges.len())
        != (problem.blocks.len(), problem.edges.len())
    {
        let finding = FaultKind::Order.because("the allocation has other blocks or edges");
        return Err(Fault::at(problem, Site::Block(problem.entry()), &[], None, finding));
    }
    order::check_form(problem, allocation)?;
    let form = Form { problem, allocation };
    for site in allocation.sites() {
        let steps = &allocation[site];
        let fault = |index, finding| Fault::at(problem, site, steps, index, finding);
        form.order(site)?;
        for (index, step) in steps.iter().enumerate() {
            form.step(step).map_err(|finding| fault(Some(index), finding))?;
        }
        if let Some(index) = form.store_under_reservation(site) {
            let reason = "it may end an exclusive load's reservation".to_owned();
            return Err(fault(Some(index), FaultKind::Reservation.because(reason)));
        }
    }
    Ok(())
}

struct Form<'a> {
    problem: &'a Problem,
    allocation: &'a Allocation,
}

impl Form<'_> {
    /// Each instruction that may not be deleted appears once, in order, and inserted code stays
    /// out of the places that take none.
    fn order(&self, site: Site) -> Result<(), Fault> {
        let problem = self.problem;
        let steps = &self.allocation[site];
        let wrong = |index, reason: String| {
            Err(Fault::at(problem, site, steps, index, FaultKind::Order.because(reason)))
        };
        let mut expected = match site {
            Site::Block(block) => self.allocation.insts(problem, block),
            Site::Edge(edge) if !problem.edges[edge].splittable => {
                return wrong(None, "this edge cannot be split".to_owned());
            }
            Site::Edge(_) => {
                let Some(index) = steps.iter().position(|s| s.inst().is_some()) else {
                    return Ok(());
                };
                return wrong(Some(index), "an instruction has left its block".to_owned());
            }
        };
        let (mut ended, mut after_insertion) = (false, false);
        for (index, step) in steps.iter().enumerate() {
            let Some(inst) = step.inst() else {
                if ended {
                    return wrong(Some(index), "code follows a terminator".to_owned());
                }
                after_insertion = true;
                continue;
            };
            match expected.find(|&next| next == inst || !problem.insts[next].is_deletable()) {
                Some(next) if next == inst => {}
                Some(next) => {
                    return wrong(Some(index), format!("{next} is missing before {inst}"));
                }
                None => return wrong(Some(index), format!("{inst} is repeated or out of place")),
            }
            if problem.insts[inst].in_block_prologue && after_insertion {
                return wrong(Some(index), format!("no code may be inserted before {inst}"));
            }
            (ended, after_insertion) = (problem.insts[inst].terminator, false);
        }
        match expected.find(|&next| !problem.insts[next].is_deletable()) {
            Some(next) => wrong(None, format!("{next} is missing")),
            None => Ok(()),
        }
    }

    fn store_under_reservation(&self, site: Site) -> Option<usize> {
        let problem = self.problem;
        let mut is_reserved = problem.ends_exclusive(site);
        self.allocation[site].iter().rposition(|step| {
            is_reserved = step.inst().map_or(is_reserved, |inst| problem.insts[inst].exclusive);
            is_reserved && step.names(problem, |at, access| access.writes() && at.slot().is_some())
        })
    }

    fn step(&self, step: &Step) -> Checked {
        let machine = &*self.problem.machine;
        let member = |class, reg| {
            require(machine.classes.is_valid(class), FaultKind::Constraint, "unknown class")?;
            self.register(class, machine.all(class), reg)
        };
        match *step {
            Step::Inst { inst, ref locations, commuted } => {
                let data = &self.problem.insts[inst];
                self.locations(data, locations, commuted)?;
                self.overlaps(data, locations, commuted)
            }
            Step::Move { class, to, from } => {
                member(class, to).and(member(class, from)).or_else(|finding| {
                    let refuge = machine.classes.get(class).and_then(|class| class.refuge);
                    let crosses = |[own, other]: [Reg; 2]| {
                        member(class, own).is_ok()
                            && refuge.is_some_and(|refuge| member(refuge, other).is_ok())
                    };
                    if crosses([to, from]) || crosses([from, to]) { Ok(()) } else { Err(finding) }
                })
            }
            Step::Swap { class, a, b } => {
                member(class, a).and(member(class, b))?;
                let possible = machine.classes[class].swappable && !machine.alias(a, b);
                require(possible, FaultKind::Constraint, "these registers cannot be swapped")
            }
            Step::Spill { class, to: slot, from: reg }
            | Step::Reload { class, to: reg, from: slot } => {
                member(class, reg)?;
                self.slot(class, slot)
            }
            Step::Recompute { remat, to, .. } => match self.problem.remats.get(remat) {
                Some(remat) => self.register(remat.class, remat.allowed, to),
                None => Err(FaultKind::Constraint.because(format!("{remat} is unknown"))),
            },
        }
    }

    fn register(&self, class: Class, allowed: RegMask, reg: Reg) -> Checked {
        let machine = &*self.problem.machine;
        if machine.is_among(class, allowed, reg) {
            return Ok(());
        }
        let name = machine.registers.get(reg).map_or("an unknown register", |reg| &reg.name);
        let class = &machine.classes[class].name;
        Err(FaultKind::Constraint
            .because(format!("{name} is not an allowed {class} register here")))
    }

    fn slot(&self, class: Class, slot: Slot) -> Checked {
        let class = &self.problem.machine.classes[class];
        let fits = self.allocation.slots.get(slot).is_some_and(|slot| slot.holds(class));
        require(
            fits,
            FaultKind::Constraint,
            "the slot is unknown, too small, under-aligned or of another kind",
        )
    }

    fn locations(&self, data: &InstData, locations: &[Location], commuted: bool) -> Checked {
        let allowed = |condition, reason| require(condition, FaultKind::Constraint, reason);
        allowed(locations.len() == data.operands.len(), "the locations do not match the operands")?;
        allowed(!commuted || data.commutes.is_some(), "the instruction does not commute")?;
        let mut folded: OperandSet = 0;
        let mut memory = None;
        for (index, (operand, &location)) in data.operands.iter().zip(locations).enumerate() {
            let class = self.problem.vars[operand.var].class;
            match location {
                Location::Register(reg) => {
                    self.register(class, operand.allowed, reg)?;
                    continue;
                }
                Location::Slot(slot) => self.slot(class, slot)?,
                Location::Constant(remat) => {
                    let foldable = self.problem.remats.get(remat).is_some_and(|r| r.foldable);
                    allowed(foldable && !operand.access.writes(), "this constant does not fold")?;
                }
            }
            let place = data.operand_at(index, commuted);
            allowed(place < OperandSet::BITS as usize, "this operand cannot be in memory")?;
            allowed(*memory.get_or_insert(location) == location, "two memory operands")?;
            folded |= 1 << place;
        }
        allowed(folded == 0 || data.folds.contains(&folded), "these operands cannot be in memory")
    }

    fn overlaps(&self, data: &InstData, locations: &[Location], commuted: bool) -> Checked {
        let machine = &*self.problem.machine;
        let apart = |condition, reason| require(condition, FaultKind::Tie, reason);
        let units = |index: usize| {
            locations[index].register().map_or(UnitSet::EMPTY, |reg| machine.units(reg))
        };
        for (write, read) in data.ties(commuted) {
            apart(locations[write] == locations[read], "tied operands are in different places")?;
        }
        let fixed_early = data.fixed_units(machine, |fixed| fixed.early);
        for (index, operand) in data.operands.iter().enumerate() {
            if operand.access.reads() {
                apart(!units(index).overlaps(fixed_early), "an early clobber destroys an input")?;
            }
            if !operand.access.writes() {
                continue;
            }
            let mut others = data.fixed_writes(machine);
            if operand.early {
                others |= data.fixed_reads(machine);
            }
            for (other_index, other) in data.operands.iter().enumerate() {
                if other.var == operand.var && other.access.writes() {
                    apart(locations[index] == locations[other_index], "one result has two places")?;
                } else if other.access.writes() {
                    apart(locations[index] != locations[other_index], "two results share a place")?;
                    others |= units(other_index);
                } else if operand.early && other.access.reads() && other.var != operand.var {
                    others |= units(other_index);
                }
            }
            apart(
                !units(index).overlaps(others),
                "a result overlaps another, or an input that it precedes",
            )?;
        }
        Ok(())
    }
}
