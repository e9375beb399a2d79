//! Debug instructions that name a virtual register, which must now name where its value is.

use std::borrow::Cow;

use cranelift_entity::EntityRef;

use crate::check::Proved;
use crate::mir::lower::Lowered;
use crate::mir::print::Splice;
use crate::mir::syntax::{Instruction, Register};
use crate::problem::{Block, Inst, Location, Reg, Step, Var};

/// Where each variable's value is, at one point of a walk through a block.
pub struct Whereabouts<'a> {
    lowered: &'a Lowered<'a>,
    /// `None` where no debug instruction of the block asks.
    places: Option<Vec<(Var, Location)>>,
}

impl<'a> Whereabouts<'a> {
    pub fn at_entry(lowered: &'a Lowered<'a>, proved: &Proved, block: Block) -> Self {
        let debug =
            lowered.function.blocks[block.index()].instructions.iter().filter(|i| i.is_debug());
        let mut registers =
            debug.flat_map(|instruction| &instruction.operands).filter_map(|o| o.register());
        let is_asked = registers.any(|operand| matches!(operand.register, Register::Virtual(_)));
        Self { lowered, places: is_asked.then(|| proved.at_entry(block).collect()) }
    }

    /// Passes over an inserted step.
    pub fn step(&mut self, step: &Step) {
        let Some(places) = &self.places else { return };
        let transfer = step.as_transfer(&self.lowered.problem);
        let carried: Vec<(Var, Location)> = (places.iter())
            .filter_map(|&(var, place)| {
                transfer.filter(|&(_, _, from)| from == place).map(|(_, to, _)| (var, to))
            })
            .collect();
        self.forget_overwritten(step);
        self.places.iter_mut().for_each(|places| places.extend(&carried));
    }

    /// Passes over an instruction of the input, which became `step` or was deleted.
    pub fn inst(&mut self, inst: Inst, step: Option<&Step>) {
        let problem = &self.lowered.problem;
        let data = &problem.insts[inst];
        if let Some(step) = step.filter(|step| self.places.is_some() && !step.is_identity(problem))
        {
            self.forget_overwritten(step);
            let destroyed = data.fixed_writes(&problem.machine);
            self.forget(|reg| {
                problem.machine.units(reg).overlaps(destroyed)
                    || data.clobbers.is_some_and(|set| problem.clobber_sets[set].contains(reg))
            });
        }
        let Some(places) = &mut self.places else { return };
        let source = problem.renaming(inst).map(|(_, from)| data.operands[from].var);
        for (index, operand) in data.operands.iter().enumerate().filter(|(_, o)| o.access.writes())
        {
            let mut new: Vec<Location> =
                places.iter().filter(|(var, _)| Some(*var) == source).map(|p| p.1).collect();
            if let Some(Step::Inst { locations, .. }) = step {
                new.push(locations[index]);
            }
            places.retain(|&(var, _)| var != operand.var);
            places.extend(new.into_iter().map(|place| (operand.var, place)));
        }
    }

    fn forget_overwritten(&mut self, step: &Step) {
        let problem = &self.lowered.problem;
        step.for_each_location(problem, |written, access| match written {
            _ if !access.writes() => {}
            Location::Register(written) => self.forget(|reg| problem.machine.alias(reg, written)),
            _ => self
                .places
                .iter_mut()
                .for_each(|places| places.retain(|&(_, place)| place != written)),
        });
    }

    fn forget(&mut self, is_lost: impl Fn(Reg) -> bool) {
        if let Some(places) = &mut self.places {
            places.retain(|(_, place)| !place.register().is_some_and(&is_lost));
        }
    }

    /// The new text of a debug instruction, or `None` if it has nothing left to say.
    pub fn rewrite(&self, instruction: &Instruction<'a>, first_slot: u32) -> Option<Cow<'a, str>> {
        let Some(places) = &self.places else { return Some(instruction.text.into()) };
        let (problem, target) = (&self.lowered.problem, &self.lowered.target);
        let mut splice = Splice::new(instruction.text);
        for operand in &instruction.operands {
            let Some(written) = operand.register() else { continue };
            let Register::Virtual(index) = written.register else { continue };
            let var = self.lowered.vars[index as usize];
            let sub = written.sub_register.and_then(|name| target.sub_index(name));
            let mut found =
                places.iter().filter(|(held, _)| Some(*held) == var).map(|&(_, place)| place);
            let register =
                found.clone().find_map(|place| problem.machine.part(place.register()?, sub));
            match (register, instruction.opcode) {
                (Some(reg), _) => splice.replace(operand.text, problem.reg_name(reg)),
                (None, "DBG_PHI") => {
                    let slot = found.find_map(Location::slot).filter(|_| sub.is_none())?;
                    let bits = problem.machine.classes[problem.vars[var?].class].size * 8;
                    let number = instruction.operands.get(1)?.text;
                    return Some(
                        format!("DBG_PHI %stack.{}, {number}, {bits}", first_slot + slot.as_u32())
                            .into(),
                    );
                }
                (None, _) => splice.replace(operand.text, "$noreg"),
            }
        }
        Some(splice.finish().into())
    }
}
