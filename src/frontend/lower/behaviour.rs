//! What each instruction does besides what its operands show, as far as a revision must know.

use cranelift_entity::EntityRef;

use super::Lowered;
use crate::frontend::machine_function::{Instruction, InstructionFlags, Operand, OperandFlags};
use crate::regalloc::problem::{
    Access, Behaviour, Effect, End, Halves, InstData, Lanes, Problem, Reg, Revisable, SubIndex,
    UpperHalf,
};

impl Lowered<'_> {
    /// `problem` is this function's, perhaps with fewer registers.
    pub fn revisable<'p>(&self, problem: &'p Problem) -> Revisable<'p> {
        let (halves, traits) = (self.halves(), self.subtarget.traits());
        let behaviour = |(source, data): (&&Instruction, &InstData)| Behaviour {
            effect: self.effect(source),
            upper: halves
                .map_or(UpperHalf::Unknown, |halves| self.upper_half(source, data, halves)),
            lanes: self.lanes(source, data),
            is_speculatable: self.is_speculatable(source),
            commutes_with_fixed: (traits.multiplies_fixed)(source.opcode),
            fills_tuple: traits.embeds_in_tuples
                && source.opcode == "COPY"
                && self.fills_tuple(data),
        };
        let behaviours = self.sources.values().zip(problem.insts.values()).map(behaviour);
        Revisable::new(problem, behaviours.collect(), halves)
    }

    fn effect(&self, source: &Instruction) -> Effect {
        let mut written =
            source.physicals().filter(|(operand, _)| operand.flags.contains(OperandFlags::DEF));
        if !source.has(InstructionFlags::MOVABLE)
            || !written.all(|(_, reg)| self.subtarget.tracks(reg))
        {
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

    fn is_speculatable(&self, source: &Instruction) -> bool {
        let only_spoils_flags = |(operand, reg): (&Operand, Reg)| {
            operand.flags.contains(OperandFlags::DEF | OperandFlags::DEAD)
                && self.problem.machine.units(reg) == self.subtarget.flags
                && self.subtarget.tracks(reg)
        };
        source.has(InstructionFlags::MOVABLE)
            && !source.has(InstructionFlags::NAMES_STACK_OBJECT)
            && (self.subtarget.traits().is_arithmetic)(source.opcode)
            && source.physicals().all(only_spoils_flags)
    }

    fn fills_tuple(&self, copy: &InstData) -> bool {
        let areas = |index: usize| {
            self.problem.machine.areas.of_class[self.problem.vars[copy.operands[index].var].class]
                .areas
        };
        matches!(copy.operands[..], [to, _] if to.access == Access::Update && to.sub.is_some())
            && areas(0) > areas(1)
    }

    fn lanes(&self, source: &Instruction, data: &InstData) -> Lanes {
        let Some(vectors) = &self.subtarget.traits().vectors else { return Lanes::All };
        let class = |var| &self.problem.machine.classes[self.problem.vars[var].class];
        // The classes of x87 share registers too, but a smaller one rounds.
        let is_vector = |var| vectors.classes.contains(&class(var).name.as_str());
        if !data.operands.iter().any(|operand| is_vector(operand.var)) {
            return Lanes::All;
        }
        let is_parallel = source.opcode == "COPY" || (vectors.is_bitwise)(source.opcode);
        if is_parallel && data.operands.iter().all(|operand| is_vector(operand.var)) {
            return Lanes::Parallel;
        }
        // LLVM's coalescer may give a variable a larger class than an instruction demands.
        let (classes, mut widest, mut demands_less) = (&self.subtarget.info.classes, 0, false);
        for ((_, register), operand) in
            source.variables().zip(&data.operands).filter(|(_, operand)| operand.access.reads())
        {
            let own = class(operand.var);
            let demanded = register
                .demanded
                .filter(|_| is_vector(operand.var) && !source.opcode.starts_with("INLINEASM"));
            let size = demanded.map_or(own.size, |class| classes[class].size);
            (widest, demands_less) = (widest.max(size), demands_less || size < own.size);
        }
        if demands_less { Lanes::First(widest) } else { Lanes::All }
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
