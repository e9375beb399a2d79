//! What one instruction demands, and what an allocator may do with it.

use cranelift_entity::EntityRef;

use super::{Lowering, opcodes};
use crate::frontend::machine_function::{
    self, FunctionFlags, Instruction, InstructionFlags, OperandFlags, Positions, Register,
    VirtualRegister,
};
use crate::frontend::target::Subtarget;
use crate::frontend::target::encodings::Shape;
use crate::frontend::target::registers::ClassId;
use crate::regalloc::problem::{
    Access, Class, Clobbers, FixedOperand, InstData, InstKind, Operand, OperandSet, Problem, Reg,
    RegMask, Remat, RematData, SubIndex, Var, VarData,
};

impl<'f> Lowering<'f> {
    pub(super) fn instruction(&mut self, source: &'f Instruction<'f>) -> Result<(), String> {
        let has = |flag| source.flags.contains(flag);
        if has(InstructionFlags::BUNDLED) {
            return Err("instruction bundles are not supported".to_owned());
        }
        if source.opcode == "STATEPOINT" || source.masks.len() > 1 {
            return Err(format!("`{}` is not supported", source.opcode));
        }
        let mut data = InstData {
            terminator: has(InstructionFlags::TERMINATOR),
            needs_frame: has(InstructionFlags::NAMES_STACK_OBJECT)
                || (has(InstructionFlags::CALL) && !has(InstructionFlags::RETURN)),
            clobbers: source.masks.first().map(|&mask| self.clobbers(mask)),
            short_form: (self.out.subtarget.traits().encodings.short_form)(&shape(
                self.out.subtarget,
                source,
            )),
            merges: (self.out.subtarget.traits().merges)(source.opcode),
            ..InstData::default()
        };
        for fixed in source.physicals().filter_map(|(operand, reg)| self.fixed(operand, reg)) {
            data.fixed.push(fixed);
        }
        let is_restricted = self.is_restricted(source);
        for (operand, register) in source.variables() {
            data.operands.push(self.operand(source, operand, register, is_restricted)?);
        }
        if !is_restricted || source.opcode == "COPY" {
            self.add_options(source, &mut data);
        }
        let restores_first = self.out.subtarget.traits().restores_before_branches;
        let follows_epilogue = has(InstructionFlags::RETURN) || (data.terminator && restores_first);
        if follows_epilogue && self.minds_frame_code {
            // It has given the callee-saved registers their old values back.
            let problem = &self.out.problem;
            for operand in &mut data.operands {
                let class = problem.vars[operand.var].class;
                operand.allowed -= problem.machine.touching(class, problem.callee_saved_units());
            }
        }
        // An aborted transaction has its status in `eax` from the moment that it leaves `xbegin`,
        // and this instruction only marks that.
        if let ("XABORT_DEF", Some(&status)) = (source.opcode, data.fixed.first()) {
            data.fixed.push(FixedOperand { access: Access::Read, ..status });
        }
        self.out.problem.insts.push(data);
        self.out.sources.push(source);
        Ok(())
    }

    /// Whether the operands must stay within their declared classes.
    fn is_restricted(&self, source: &Instruction) -> bool {
        let (info, restricts) =
            (&self.out.subtarget.info, self.out.subtarget.traits().restricts_others);
        opcodes::keeps_declared_class(source.opcode)
            || source.operands.iter().any(|operand| match operand.register {
                Register::Physical(reg) => restricts(&info.registers[reg.index()].name),
                Register::Virtual(VirtualRegister { sub, declared, .. }) => {
                    sub.is_some_and(|sub| restricts(&info.sub_indices[sub.index()].name))
                        || restricts(&info.classes[declared].name)
                }
            })
    }

    fn var(&mut self, register: &VirtualRegister) -> Result<Var, String> {
        let (subtarget, out) = (self.out.subtarget, &mut self.out);
        let Some(class) = subtarget.widest(register.declared) else {
            let name = &subtarget.info.classes[register.declared].name;
            let reason = subtarget.traits().reason_for_greedy(name).map(str::to_owned);
            return Err(reason.unwrap_or(format!(
                "the class `{name}` has no register that this function may use"
            )));
        };
        let data = VarData { class, label: register.number };
        Ok(*out.vars.entry(register.number).or_insert_with(|| out.problem.vars.push(data)))
    }

    fn within(
        &mut self,
        class: Class,
        sub: Option<SubIndex>,
        demanded: Option<ClassId>,
    ) -> RegMask {
        let select = || self.out.subtarget.within(class, sub, demanded);
        *self.masks.entry((class, sub, demanded)).or_insert_with(select)
    }

    fn operand(
        &mut self,
        source: &Instruction,
        operand: &machine_function::Operand,
        register: &VirtualRegister,
        is_restricted: bool,
    ) -> Result<Operand, String> {
        let (var, sub) = (self.var(register)?, register.sub);
        let class = self.out.problem.vars[var].class;
        // The declared class meets the demands of all the variable's operands at once. Each
        // operand's own is wider, which lets a split piece of the variable use more registers.
        let mut allowed = self.within(class, sub, register.demanded);
        let is_undescribed =
            register.demanded.is_none() && !opcodes::takes_any_register(source.opcode);
        if is_restricted || is_undescribed {
            allowed &= self.within(class, None, Some(register.declared));
        }
        let tied_to = register.tied_to.map(|position| {
            let index = source.variable_at(position).and_then(|index| u8::try_from(index).ok());
            index.ok_or_else(|| "a virtual register is tied to a physical one".to_owned())
        });
        Ok(Operand {
            var,
            access: operand.access(),
            sub,
            allowed,
            early: operand.flags.contains(OperandFlags::EARLY_CLOBBER),
            tied_to: tied_to.transpose()?,
        })
    }

    /// A register that neither the allocator nor its inserted code can touch has no units, and is
    /// left out.
    fn fixed(&self, operand: &machine_function::Operand, reg: Reg) -> Option<FixedOperand> {
        let early = operand.flags.contains(OperandFlags::EARLY_CLOBBER);
        let matters = !self.out.problem.machine.units(reg).is_empty();
        matters.then_some(FixedOperand { reg, access: operand.access(), early })
    }

    fn clobbers(&mut self, mask: usize) -> Clobbers {
        if let Some(&known) = self.clobbers_by_mask.get(&mask) {
            return known;
        }
        let set = self.clobber_set(|reg| self.mask_destroys(mask, reg));
        *self.clobbers_by_mask.entry(mask).or_insert(self.out.problem.clobber_sets.push(set))
    }

    fn add_options(&mut self, source: &Instruction, data: &mut InstData) {
        let has_two_ends =
            source.operands.len() == 2 && data.operands.len() + data.fixed.len() == 2;
        let is_copy = has_two_ends
            && match source.inserted_as {
                Some(sub) => {
                    source.variable_at(0).is_some() && narrow_result(&self.out.problem, data, sub)
                }
                None => source.opcode == "COPY",
            };
        if is_copy {
            data.kind = InstKind::Copy;
            return;
        }
        if let Some(remat) = self.remat(source, data) {
            data.kind = InstKind::Constant(remat);
        }
        if operand_set(source, source.commutes) == Some(0b110)
            && has_like_reads(&self.out.problem, data)
        {
            data.commutes = Some((1, 2));
        }
        // A tail call runs after the frame is gone.
        if !source.folds.is_empty() && !source.has(InstructionFlags::RETURN) {
            let folds = source.folds.iter().filter_map(|&fold| operand_set(source, fold));
            data.folds = folds.filter(|&fold| is_safe_fold(data, fold)).collect();
        }
    }

    fn remat(&mut self, source: &Instruction, data: &InstData) -> Option<Remat> {
        let (traits, out) = (self.out.subtarget.traits(), &mut self.out);
        let value = source.value.filter(|_| !(traits.stays_with_readers)(source.opcode))?;
        let [result] = data.operands[..] else { return None };
        let (machine, has) = (&out.problem.machine, |flag| source.flags.contains(flag));
        let mut side_effects =
            source.physicals().filter(|(operand, _)| operand.flags.contains(OperandFlags::DEF));
        let spoils_only_flags = side_effects.all(|(operand, reg)| {
            let units = machine.units(reg);
            operand.flags.contains(OperandFlags::DEAD)
                && units == out.subtarget.flags
                && !units.is_empty()
        });
        // A tail call may put its own arguments where the incoming ones were.
        let may_change = has(InstructionFlags::LOADS | InstructionFlags::NAMES_STACK_OBJECT)
            && out.function.flags.contains(FunctionFlags::HAS_TAIL_CALL);
        let reads = !data.fixed_reads(machine).is_empty();
        if result.access != Access::Write || !spoils_only_flags || may_change || reads {
            return None;
        }
        let remat = RematData {
            class: out.problem.vars[result.var].class,
            allowed: result.allowed,
            clobbers: data.fixed_writes(machine),
            loads: has(InstructionFlags::LOADS),
            foldable: has(InstructionFlags::STANDS_IN_FOR_SLOT) && result.sub.is_none(),
            undefined: false,
            bytes: (traits.encodings.constant_bytes)(&shape(out.subtarget, source)),
        };
        Some(*self.remats_by_value.entry((value, remat.class, result.sub)).or_insert_with(|| {
            out.remats.push(out.sources.next_key());
            out.problem.remats.push(remat)
        }))
    }
}

fn shape<'a>(subtarget: &'a Subtarget, source: &Instruction<'a>) -> Shape<'a> {
    Shape {
        opcode: source.opcode,
        immediate: source.immediate,
        names_stack_object: source.has(InstructionFlags::NAMES_STACK_OBJECT),
        names_reserved: source.physicals().any(|(_, reg)| !subtarget.info.is_free(reg)),
        features: &subtarget.info.features,
    }
}

/// Makes the result of a `SUBREG_TO_REG` a write through `sub`, if it names no part already. It is
/// then a copy, which vanishes when its result contains its input.
fn narrow_result(problem: &Problem, data: &mut InstData, sub: SubIndex) -> bool {
    let (machine, result) = (&problem.machine, &mut data.operands[0]);
    let is_whole = result.sub.is_none();
    if is_whole {
        let has_part = |reg| machine.part(reg, Some(sub)).is_some();
        result.sub = Some(sub);
        result.allowed &= machine.select(problem.vars[result.var].class, has_part);
    }
    is_whole
}

/// Whether `data` has a result and then two reads that would fit in each other's places.
fn has_like_reads(problem: &Problem, data: &InstData) -> bool {
    let [_, a, b] = data.operands[..] else { return false };
    [a, b].iter().all(|operand| operand.access == Access::Read && operand.sub.is_none())
        && problem.vars[a.var].class == problem.vars[b.var].class
        && a.allowed == b.allowed
}

/// The problem's names for the operands at `positions`, if it has them all.
fn operand_set(source: &Instruction, positions: Positions) -> Option<OperandSet> {
    let mut members = (0..Positions::BITS - positions.leading_zeros())
        .filter(|position| positions >> position & 1 != 0);
    members.try_fold(0, |set, position| {
        Some(set | OperandSet::checked_shl(1, source.variable_at(position)? as u32)?)
    })
}

/// A write through a sub-register may define the whole register, but not the whole slot. Only for
/// a constant does the target know which it is.
fn is_safe_fold(data: &InstData, fold: OperandSet) -> bool {
    let operands = data.operands.iter().take(OperandSet::BITS as usize).enumerate();
    operands.filter(|(index, _)| fold >> index & 1 != 0).all(|(_, operand)| match operand.access {
        Access::Read => true,
        Access::Write => operand.sub.is_none() || matches!(data.kind, InstKind::Constant(_)),
        Access::Undef | Access::Update => false,
    })
}
