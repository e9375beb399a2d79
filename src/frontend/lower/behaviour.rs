//! What each instruction does besides what its operands show, as far as a revision must know.

use cranelift_entity::EntityRef;

use super::Lowered;
use crate::frontend::machine_function::{Instruction, InstructionFlags, OperandFlags};
use crate::regalloc::problem::{
    Access, Behaviour, Effect, End, Halves, InstData, Problem, Reg, Revisable, SubIndex, UpperHalf,
};

impl Lowered<'_> {
    /// `problem` is this function's, perhaps with fewer registers.
    pub fn revisable<'p>(&self, problem: &'p Problem) -> Revisable<'p> {
        let halves = self.halves();
        let behaviour = |(source, data): (&&Instruction, &InstData)| Behaviour {
            effect: self.effect(source),
            upper: halves
                .map_or(UpperHalf::Unknown, |halves| self.upper_half(source, data, halves)),
        };
        let behaviours = self.sources.values().zip(problem.insts.values()).map(behaviour);
        Revisable::new(problem, behaviours.collect(), halves)
    }

    fn effect(&self, source: &Instruction) -> Effect {
        let is_tracked = |reg: Reg| {
            let all = self.subtarget.info.registers[reg.index()].units.len();
            self.problem.machine.units(reg).iter().count() == all
        };
        let mut written =
            source.physicals().filter(|(operand, _)| operand.flags.contains(OperandFlags::DEF));
        if !source.has(InstructionFlags::MOVABLE) || !written.all(|(_, reg)| is_tracked(reg)) {
            Effect::Barrier
        } else if source.has(InstructionFlags::STORES) {
            Effect::Stores
        } else if source.has(InstructionFlags::LOADS) {
            Effect::Loads
        } else if source.physicals().next().is_none()
            && (self.subtarget.traits().is_cheap)(source.opcode)
        {
            Effect::Repeatable
        } else {
            Effect::Computes
        }
    }

    fn halves(&self) -> Option<Halves> {
        let rule = self.subtarget.traits().zero_extension.as_ref()?;
        let classes = &self.problem.machine.classes;
        let class = |name| classes.keys().find(|&class| classes[class].name == name);
        let low = self.subtarget.info.sub_indices.iter().position(|sub| sub.name == rule.low)?;
        Some(Halves {
            narrow: class(rule.narrow)?,
            wide: class(rule.wide)?,
            low: SubIndex::new(low),
        })
    }

    fn upper_half(&self, source: &Instruction, data: &InstData, halves: Halves) -> UpperHalf {
        let (problem, rule) = (&self.problem, self.subtarget.traits().zero_extension.as_ref());
        let is_low = |index: usize| halves.is_low(problem, &data.operands[index]);
        let Some(rule) = rule.filter(|_| !data.operands.is_empty() && is_low(0)) else {
            return UpperHalf::Unknown;
        };
        let is_narrow = |end| match end {
            End::Operand(index) => is_low(index) && data.operands[index].access == Access::Read,
            End::Fixed(reg) => problem.machine.position(halves.narrow, reg).is_some(),
        };
        let starts_afresh = data.operands[0].access == Access::Write;
        match data.copy_ends() {
            Some((End::Operand(0), from))
                if source.opcode == "COPY" && starts_afresh && is_narrow(from) =>
            {
                UpperHalf::Extensible
            }
            _ if source.opcode == rule.opcode && starts_afresh && source.operands.len() == 2 => {
                UpperHalf::Extension
            }
            _ if (rule.zeroes)(source.opcode) => UpperHalf::Zeroed,
            _ => UpperHalf::Unknown,
        }
    }
}
