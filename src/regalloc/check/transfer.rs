//! From what is needed after a step, what is needed before it.

use std::borrow::Cow;

use cranelift_entity::SecondaryMap;

use super::needs::{Boundary, Content, Need, Needs, Taken};
use super::{Checked, Fault, FaultKind, Finding};
use crate::regalloc::problem::{
    Allocation, Block, Class, Clobbers, Edge, Inst, InstData, InstKind, Location, Problem, Reg,
    Remat, Site, Slot, Step, UnitSet, Var,
};

pub struct Interpreter<'a> {
    problem: &'a Problem,
    allocation: &'a Allocation,
    /// Where the function returns twice: the one variable that each slot may hold.
    slot_owners: SecondaryMap<Slot, Option<Var>>,
    /// See [`check_values`](super::check_values).
    garbage: Option<Remat>,
}

impl<'a> Interpreter<'a> {
    pub fn new(problem: &'a Problem, allocation: &'a Allocation) -> Self {
        Self { problem, allocation, slot_owners: SecondaryMap::new(), garbage: None }
    }

    pub fn with_garbage(self, garbage: Remat) -> Self {
        Self { garbage: Some(garbage), ..self }
    }

    /// Goes back from the end of `block` to its start, or only through the step at `cut`.
    pub fn block(
        &mut self,
        block: Block,
        needs: &mut Needs,
        cut: Option<usize>,
    ) -> Result<Boundary, Fault> {
        let (problem, steps) = (self.problem, &self.allocation.blocks[block]);
        let fault = |index, finding| Fault::at(problem, Site::Block(block), steps, index, finding);
        // A deleted instruction only renames needs, so its order among inserted steps is
        // immaterial.
        let mut insts = self.allocation.insts(problem, block).rev();
        for (index, step) in steps.iter().enumerate().rev() {
            let here = |finding| fault(Some(index), finding);
            if let Some(inst) = step.inst() {
                for deleted in insts.by_ref().take_while(|&later| later != inst) {
                    self.deleted(deleted, needs).map_err(here)?;
                }
            }
            self.step(step, needs).map_err(here)?;
            if cut == Some(index) {
                return Ok(needs.boundary());
            }
        }
        for deleted in insts {
            self.deleted(deleted, needs).map_err(|finding| fault(None, finding))?;
        }
        Ok(needs.boundary())
    }

    /// Sets `needs` to what the successors of `block` need of it, given what each block needs
    /// `at_entry`.
    pub fn exit(
        &mut self,
        block: Block,
        at_entry: &SecondaryMap<Block, Boundary>,
        needs: &mut Needs,
    ) -> Result<(), Fault> {
        let (problem, mut at_exit) = (self.problem, Taken::new());
        for &edge in &problem.blocks[block].successors {
            at_exit.push(self.edge(edge, &at_entry[problem.edges[edge].to], needs)?);
        }
        needs.reset(&at_exit);
        Ok(())
    }

    /// `needs` is only room to work in.
    pub fn edge<'s>(
        &mut self,
        edge: Edge,
        after: &'s Boundary,
        needs: &mut Needs,
    ) -> Result<Cow<'s, Boundary>, Fault> {
        let (problem, steps) = (self.problem, &self.allocation.edges[edge]);
        let clobbers = problem.edges[edge].clobbers;
        if steps.is_empty() && clobbers.is_none() {
            return Ok(Cow::Borrowed(after));
        }
        let fault = |index, finding| Fault::at(problem, Site::Edge(edge), steps, index, finding);
        needs.reset(&[Cow::Borrowed(after)]);
        for (index, step) in steps.iter().enumerate().rev() {
            self.step(step, needs).map_err(|finding| fault(Some(index), finding))?;
        }
        if let Some(clobbers) = clobbers {
            self.clobber(clobbers, needs).map_err(|finding| fault(None, finding))?;
            needs.fixed = UnitSet::EMPTY;
        }
        Ok(Cow::Owned(needs.boundary()))
    }

    pub fn entry(&self, needs: &Boundary) -> Result<(), Fault> {
        match needs.need_for_constant() {
            Some(need) => {
                let site = Site::Block(self.problem.entry());
                Err(Fault::at(self.problem, site, &[], None, self.stale(need)))
            }
            None => Ok(()),
        }
    }

    fn step(&mut self, step: &Step, needs: &mut Needs) -> Checked {
        self.undo(step, needs)?;
        if let Step::Inst { inst, locations, .. } = step {
            let data = &self.problem.insts[*inst];
            reads(data, locations).try_for_each(|need| self.need(need, needs))?;
            needs.fixed |= data.fixed_reads(&self.problem.machine);
        }
        Ok(())
    }

    /// Takes `needs` back over `step`, without adding what an instruction reads.
    #[inline]
    pub fn undo(&mut self, step: &Step, needs: &mut Needs) -> Checked {
        match *step {
            Step::Inst { inst, ref locations, .. } => {
                return self.writes(inst, locations, step.is_identity(self.problem), needs);
            }
            Step::Swap { class, a, b } => {
                let (a, b) = (Location::Register(a), Location::Register(b));
                let first = self.carry(class, a, b, needs)?;
                let second = self.carry(class, b, a, needs)?;
                return first.into_iter().chain(second).try_for_each(|need| self.need(need, needs));
            }
            Step::Recompute { remat, quiet: false, .. } => {
                self.spare_fixed(self.problem.remats[remat].clobbers, needs)?;
            }
            _ => {}
        }
        match step.as_transfer(self.problem) {
            Some((class, to, from)) => self.transfer(class, to, from, needs),
            None => Ok(()),
        }
    }

    /// Undoes the writes of an instruction. An `identity` copy changes names but no bits.
    fn writes(
        &mut self,
        inst: Inst,
        locations: &[Location],
        identity: bool,
        needs: &mut Needs,
    ) -> Checked {
        let problem = self.problem;
        let (machine, data) = (&*problem.machine, &problem.insts[inst]);
        let class = |index: usize| problem.vars[data.operands[index].var].class;
        self.rename(inst, needs)?;
        if let Some((to, from)) = problem.renaming(inst) {
            self.transfer(class(to), locations[to], locations[from], needs)?;
        } else if let InstKind::Constant(remat) = data.kind {
            self.transfer(class(0), locations[0], Location::Constant(remat), needs)?;
        } else {
            let results = || data.operands.iter().zip(locations).filter(|(o, _)| o.access.writes());
            for (operand, &location) in results() {
                let content = Content::Var(operand.var);
                if let Some(&other) = needs.take_content(content).iter().find(|&&l| l != location) {
                    return Err(self.stale(Need { location: other, content }));
                }
            }
            for (_, &location) in results().filter(|_| !identity) {
                let lost = self.overwrite(location, needs)?;
                self.lose(lost, needs)?;
            }
        }
        let written = data.fixed_writes(machine);
        needs.fixed -= written;
        if !identity && !written.is_empty() {
            self.spare_registers(needs, |reg| machine.units(reg).overlaps(written))?;
        }
        data.clobbers.map_or(Ok(()), |clobbers| self.clobber(clobbers, needs))
    }

    pub fn deleted(&mut self, inst: Inst, needs: &mut Needs) -> Checked {
        let data = &self.problem.insts[inst];
        let lost = |what| {
            Err(FaultKind::Stale.because(format!("{inst} is deleted, but {what} is needed")))
        };
        if data.fixed_writes(&self.problem.machine).overlaps(needs.fixed) {
            return lost("a fixed register that it writes".to_owned());
        }
        if self.rename(inst, needs)? {
            return Ok(());
        }
        for operand in data.operands.iter().filter(|operand| operand.access.writes()) {
            if !needs.take_content(Content::Var(operand.var)).is_empty() {
                return lost(self.problem.var_name(operand.var));
            }
        }
        Ok(())
    }

    /// If `inst` sets a variable to another or to a constant, needs that instead, and says so.
    fn rename(&mut self, inst: Inst, needs: &mut Needs) -> Checked<bool> {
        let data = &self.problem.insts[inst];
        let (written, source) = match (self.problem.renaming(inst), data.kind) {
            (Some((to, from)), _) => (to, Content::Var(data.operands[from].var)),
            (None, InstKind::Constant(remat)) => (0, Content::Constant(remat)),
            (None, _) => return Ok(false),
        };
        for location in needs.take_content(Content::Var(data.operands[written].var)) {
            self.need(Need { location, content: source }, needs)?;
        }
        Ok(true)
    }

    fn transfer(
        &mut self,
        class: Class,
        to: Location,
        from: Location,
        needs: &mut Needs,
    ) -> Checked {
        if to == from {
            return Ok(());
        }
        self.carry(class, to, from, needs)?.into_iter().try_for_each(|need| self.need(need, needs))
    }

    /// Removes the needs on `to`, and returns them as needs on `from`.
    fn carry(
        &self,
        class: Class,
        to: Location,
        from: Location,
        needs: &mut Needs,
    ) -> Checked<Taken<Need>> {
        let machine = &*self.problem.machine;
        let size = |class| machine.classes[class].size;
        let mut carried = self.overwrite(to, needs)?;
        for need in &mut carried {
            let Need { location, content } = *need;
            if size(self.class_of(content)) > size(class) {
                let (what, class) = (self.content_name(content), &machine.classes[class].name);
                return Err(FaultKind::Narrowed.because(format!("{what} is wider than {class}")));
            }
            let source = match (location, to, from) {
                _ if location == to => Some(from),
                // A wide move carries each part to the same part.
                (Location::Register(part), Location::Register(to), Location::Register(from)) => {
                    machine.counterpart(part, to, from).map(Location::Register)
                }
                _ => None,
            };
            need.location = source.ok_or_else(|| self.overwritten(*need))?;
        }
        Ok(carried)
    }

    /// Removes and returns the needs that a write to `location` bears on.
    fn overwrite(&self, location: Location, needs: &mut Needs) -> Checked<Taken<Need>> {
        let machine = &*self.problem.machine;
        if let Location::Register(reg) = location {
            self.spare_fixed(machine.units(reg), needs)?;
        }
        Ok(needs.take_overlapping(machine, location))
    }

    pub fn need(&mut self, need: Need, needs: &mut Needs) -> Checked {
        match (need.location, need.content) {
            (_, Content::Constant(remat)) if self.problem.remats[remat].undefined => {
                return Ok(());
            }
            (Location::Constant(given), Content::Constant(wanted)) => {
                return if given == wanted { Ok(()) } else { Err(self.stale(need)) };
            }
            (Location::Slot(slot), Content::Var(var)) if self.problem.frame.returns_twice => {
                let owner = *self.slot_owners[slot].get_or_insert(var);
                if owner != var {
                    let [a, b] = [owner, var].map(|var| self.problem.var_name(var));
                    let reason =
                        format!("{a} and {b} share {slot}, but the function returns twice");
                    return Err(FaultKind::SharedSlot.because(reason));
                }
            }
            _ => {}
        }
        needs.add(need);
        Ok(())
    }

    fn clobber(&mut self, clobbers: Clobbers, needs: &mut Needs) -> Checked {
        let destroyed = &self.problem.clobber_sets[clobbers];
        self.spare_registers(needs, |reg| destroyed.contains(reg))
    }

    fn spare_registers(&mut self, needs: &mut Needs, destroyed: impl Fn(Reg) -> bool) -> Checked {
        let lost = needs.take_registers(destroyed);
        self.lose(lost, needs)
    }

    /// The locations of `lost` are overwritten.
    #[inline]
    fn lose(&mut self, lost: Taken<Need>, needs: &mut Needs) -> Checked {
        lost.into_iter().try_for_each(|need| match self.garbage {
            Some(garbage) => {
                self.need(Need { location: Location::Constant(garbage), ..need }, needs)
            }
            None => Err(self.overwritten(need)),
        })
    }

    fn spare_fixed(&self, destroyed: UnitSet, needs: &Needs) -> Checked {
        let lost = destroyed & needs.fixed;
        if lost.is_empty() {
            return Ok(());
        }
        let mut registers = self.problem.machine.registers.values();
        let name = registers.find(|reg| reg.units.overlaps(lost)).map_or("?", |reg| &reg.name);
        Err(FaultKind::Overwritten.because(format!("it overwrites ${name}, which is read later")))
    }

    fn class_of(&self, content: Content) -> Class {
        match content {
            Content::Var(var) => self.problem.vars[var].class,
            Content::Constant(remat) => self.problem.remats[remat].class,
        }
    }

    fn content_name(&self, content: Content) -> String {
        match content {
            Content::Var(var) => self.problem.var_name(var),
            Content::Constant(remat) => remat.to_string(),
        }
    }

    fn overwritten(&self, Need { location, content }: Need) -> Finding {
        let (place, what) = (self.problem.location_name(location), self.content_name(content));
        FaultKind::Overwritten
            .because(format!("it overwrites {place}, from which {what} is read later"))
    }

    fn stale(&self, Need { location, content }: Need) -> Finding {
        let (place, what) = (self.problem.location_name(location), self.content_name(content));
        FaultKind::Stale
            .because(format!("{what} is read later from {place}, which does not receive it"))
    }
}

pub fn reads(data: &InstData, locations: &[Location]) -> impl Iterator<Item = Need> {
    let operands = data.operands.iter().zip(locations).filter(|(each, _)| each.access.reads());
    operands.map(|(operand, &location)| Need { location, content: Content::Var(operand.var) })
}
