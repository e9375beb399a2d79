//! What one instruction demands, and what an allocator may do with it.

use cranelift_entity::EntityRef;

use super::{Lowering, Refusal};
use crate::frontend::plugin::request::{
    self, BodyFlags, Instruction, InstructionFlags, OperandFlags, OperandRegister, Positions,
    Virtual,
};
use crate::frontend::plugin::target::{ClassId, sub_index};
use crate::frontend::rules;
use crate::regalloc::problem::{
    Access, Clobbers, FixedOperand, InstData, InstKind, Operand, OperandSet, Reg, Remat, RematData,
    Var, VarData,
};

impl<'f> Lowering<'f> {
    pub(super) fn instruction(&mut self, source: &'f Instruction<'f>) -> Result<(), Refusal> {
        let has = |flag| source.flags.contains(flag);
        if has(InstructionFlags::BUNDLED) {
            return Err(Refusal::new("instruction bundles are not supported"));
        }
        if source.opcode == "STATEPOINT" || source.masks.len() > 1 {
            return Err(Refusal::new(format!("`{}` is not supported", source.opcode)));
        }
        let mut data = InstData {
            terminator: has(InstructionFlags::TERMINATOR),
            needs_frame: has(InstructionFlags::NAMES_STACK_OBJECT)
                || (has(InstructionFlags::CALL) && !has(InstructionFlags::RETURN)),
            clobbers: source.masks.first().map(|&mask| self.clobbers(mask)),
            fixed: source.physicals().filter_map(|(o, reg)| self.fixed(o, reg)).collect(),
            ..InstData::default()
        };
        let is_restricted = self.is_restricted(source);
        for (operand, register) in source.variables() {
            data.operands.push(self.operand(source, (operand, register), is_restricted)?);
        }
        if !is_restricted || source.opcode == "COPY" {
            self.add_options(source, &mut data);
        }
        let restores_first = self.out.target.architecture.restores_before_branches;
        let follows_epilogue = has(InstructionFlags::RETURN) || (data.terminator && restores_first);
        if follows_epilogue && self.minds_frame_code {
            rules::follow_epilogue(&self.out.problem, &mut data);
        }
        rules::note_abort_status(source.opcode, &mut data);
        self.out.problem.insts.push(data);
        self.out.sources.push(source);
        Ok(())
    }

    /// Whether the operands must stay within their declared classes.
    fn is_restricted(&self, source: &Instruction) -> bool {
        let target = self.out.target;
        let (described, restricts) = (&target.described, target.architecture.restricts_others);
        rules::keeps_declared_class(source.opcode)
            || source.operands.iter().any(|operand| match operand.register {
                OperandRegister::Physical(reg) => restricts(&described.registers[reg.index()].name),
                OperandRegister::Virtual(Virtual { sub, declared, .. }) => {
                    restricts(&described.sub_indices[sub as usize].0)
                        || restricts(&described.classes[declared as usize].name)
                }
            })
    }

    fn var(&mut self, register: &Virtual) -> Var {
        let out = &mut self.out;
        *out.vars.entry(register.number).or_insert_with(|| {
            let class = out.target.home(&out.subtarget, register.declared as ClassId);
            out.problem.vars.push(VarData { class, label: register.number })
        })
    }

    fn operand(
        &mut self,
        source: &Instruction,
        (operand, register): (&request::Operand, &Virtual),
        is_restricted: bool,
    ) -> Result<Operand, Refusal> {
        let (var, sub) = (self.var(register), sub_index(register.sub));
        let home = self.out.problem.vars[var].class;
        let within = |sub, class: Option<u32>| {
            self.out.target.within(&self.out.subtarget, (home, sub, class.map(|id| id as ClassId)))
        };
        // The declared class meets the demands of all the variable's operands at once. Each
        // operand's own is wider, which lets a split piece of the variable use more registers.
        let mut allowed = within(sub, register.demanded);
        let is_undescribed =
            register.demanded.is_none() && !rules::takes_any_register(source.opcode);
        // What a tail call may jump through depends on the calling convention.
        if is_restricted || is_undescribed || source.flags.contains(InstructionFlags::RETURN) {
            allowed &= within(None, Some(register.declared));
        }
        let tied_to = register.tied_to.map(|position| {
            let index = source.variable_at(position).and_then(|index| u8::try_from(index).ok());
            index.ok_or_else(|| Refusal::new("a virtual register is tied to a physical one"))
        });
        Ok(Operand {
            var,
            access: access(operand, sub.is_some()),
            sub,
            allowed,
            early: operand.flags.contains(OperandFlags::EARLY_CLOBBER),
            tied_to: tied_to.transpose()?,
        })
    }

    /// A register that neither the allocator nor its inserted code can touch has no units, and is
    /// left out.
    fn fixed(&self, operand: &request::Operand, reg: Reg) -> Option<FixedOperand> {
        let early = operand.flags.contains(OperandFlags::EARLY_CLOBBER);
        let matters = !self.out.problem.machine.units(reg).is_empty();
        matters.then_some(FixedOperand { reg, access: access(operand, false), early })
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
            && match sub_index(source.inserted_as) {
                Some(sub) => {
                    source.variable_at(0).is_some()
                        && rules::narrow_result(&self.out.problem, data, sub)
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
            && rules::has_like_reads(&self.out.problem, data)
        {
            data.commutes = Some((1, 2));
        }
        // A tail call runs after the frame is gone.
        if !source.flags.contains(InstructionFlags::RETURN) {
            let folds = source.folds.iter().filter_map(|&fold| operand_set(source, fold));
            data.folds = folds.filter(|&fold| is_safe_fold(data, fold)).collect();
        }
    }

    fn remat(&mut self, source: &Instruction, data: &InstData) -> Option<Remat> {
        let (value, out) = (source.value?, &mut self.out);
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
            && out.body.flags.contains(BodyFlags::HAS_TAIL_CALL);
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
        };
        Some(*self.remats_by_value.entry((value, remat.class, result.sub)).or_insert_with(|| {
            out.remats.push(out.sources.next_key());
            out.problem.remats.push(remat)
        }))
    }
}

fn access(operand: &request::Operand, is_part: bool) -> Access {
    let has = |flag| operand.flags.contains(flag);
    rules::access(has(OperandFlags::DEF), has(OperandFlags::UNDEF), is_part)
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
