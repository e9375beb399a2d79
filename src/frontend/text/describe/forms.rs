//! What else an instruction could be: run again elsewhere, given a memory operand, or commuted. The
//! checker takes all of this on trust, so each errs towards no.

use smallvec::SmallVec;

use super::{Describer, Source};
use crate::frontend::machine_function::{Instruction, InstructionFlags, Operand, Positions};
use crate::frontend::target::conventions::{self, WithImmediate};
use crate::frontend::target::description::{Fold, FoldAccess};
use crate::frontend::text::Target;
use crate::frontend::text::syntax::scan::take_number;
use crate::frontend::text::syntax::{OperandKind, Register};
use crate::regalloc::problem::{Access, RegisterClass};

/// The instruction that results when some operands are taken from memory.
#[derive(Clone, Copy, Debug)]
pub struct MemoryForm<'f> {
    pub operands: Positions,
    pub opcode: &'f str,
    /// If given, the address and this are the only explicit operands.
    pub immediate: Option<i64>,
    /// The bytes that it reads or writes.
    pub width: u32,
}

impl<'f> Describer<'f> {
    pub(super) fn add_forms(&mut self, source: Source<'f>, instruction: &mut Instruction) {
        if let Some(flags) = self.constant(source, instruction) {
            let inputs = source.text.operands[1..].iter().map(|operand| operand.text).collect();
            let next = self.values.len() as u32;
            instruction.value =
                Some(*self.values.entry((source.text.opcode, inputs)).or_insert(next));
            instruction.flags |= flags;
        }
        let target = self.out.target;
        if (target.conventions.forms.commutes)(source.description) {
            instruction.commutes = 0b110;
        }
        instruction.folds =
            memory_forms(target, source, instruction).iter().map(|form| form.operands).collect();
    }

    /// If it gives the same value wherever it runs: the flags that say how.
    fn constant(&self, source: Source, instruction: &Instruction) -> Option<InstructionFlags> {
        let (text, target) = (source.text, self.out.target);
        let origin = (target.conventions.source)(text.opcode)?;
        let (_, result) =
            instruction.variables().next().filter(|(first, _)| first.position == 0)?;
        let mut inputs = text.operands[1..].iter().filter_map(|operand| operand.register());
        let is_pure = inputs.all(|operand| match operand.register {
            Register::Physical(_) if operand.flags.def => {
                operand.flags.dead && (target.conventions.forms.quiet)(text.opcode).is_some()
            }
            Register::Physical(name) => target.conventions.constant_bases.contains(&name),
            Register::None => true,
            Register::Virtual(_) => false,
        });
        match origin {
            _ if !is_pure => None,
            conventions::Source::Immediate => Some(InstructionFlags::empty()),
            // The linker rewrites loads from the offset table, and knows only a few forms.
            _ if text.memory.ends_with(" from got)") => Some(InstructionFlags::LOADS),
            conventions::Source::Memory { is_whole } => {
                let mut flags = InstructionFlags::LOADS;
                let is_like_slot =
                    is_whole && is_slot_for(target.slot_class(result.declared)?, text.memory);
                flags.set(InstructionFlags::STANDS_IN_FOR_SLOT, is_like_slot);
                self.reads_unchanging_memory(source).then_some(flags)
            }
        }
    }

    fn reads_unchanging_memory(&self, source: Source) -> bool {
        let fixed = &self.out.syntax.fixed_stack;
        !source.text.memory.starts_with("(volatile")
            && source.text.operands.iter().any(|operand| match operand.kind {
                OperandKind::Constant(_) => true,
                OperandKind::FixedStackObject(id) => {
                    fixed.iter().any(|object| object.id == id && object.is_immutable)
                }
                _ => false,
            })
    }
}

/// Whether the memory of `(load (s64) from %fixed-stack.0, align 4)` is as wide and as aligned as a
/// slot of `class`. A scalar load may fill a vector variable, whose memory forms read all of it.
fn is_slot_for(class: &RegisterClass, memory: &str) -> bool {
    /// No narrower access has to be aligned.
    const VECTOR_BYTES: u32 = 16;
    let number_after = |key| Some(take_number(memory.split_once(key)?.1)?.0);
    let bytes = number_after("load (s").map(|bits| bits / 8);
    let alignment = number_after(", align ").unwrap_or(class.size);
    bytes == Some(class.size) && (class.size < VECTOR_BYTES || alignment >= class.alignment)
}

/// Every way in which `instruction`, made from `source`, can take operands from a slot.
pub fn memory_forms<'f>(
    target: &Target,
    source: Source<'f>,
    instruction: &Instruction,
) -> SmallVec<[MemoryForm<'f>; 4]> {
    let text = source.text;
    let variable = |position: usize| {
        let (operand, register) =
            instruction.variables().find(|(each, _)| each.position as usize == position)?;
        Some((operand, register, target.slot_class(register.declared)?))
    };
    let special = |operands, width, (opcode, immediate): WithImmediate| MemoryForm {
        operands,
        opcode,
        immediate: Some(immediate),
        width,
    };
    let mut forms = SmallVec::new();
    if instruction.value.is_some() {
        let immediate = text.operands.get(1).and_then(|operand| operand.immediate());
        forms.extend(variable(0).and_then(|(.., slot)| {
            let store =
                (target.conventions.forms.store_constant)(text.opcode, immediate, slot.size)?;
            Some(special(0b1, slot.size, store))
        }));
        return forms;
    }
    if source.description.folds.is_empty()
        || instruction.has(InstructionFlags::CHECKS_TYPE)
        // LLVM can emit i686's sum for the address of the offset table only in its register form.
        || text.text.contains("target-flags(x86-got-absolute-address)")
        || !(target.conventions.forms.may_fold)(source.description)
    {
        return forms;
    }

    // A slot holds its value from the low end, so only a low part can be read from its start.
    let readable = |operand: &Operand, slot: &RegisterClass| {
        let operand = Some(operand).filter(|operand| operand.access() == Access::Read)?;
        let Some(sub) = operand.sub() else { return Some(slot.size) };
        let bits = target.description.sub_register_indices[sub.as_u32() as usize].bits;
        bits.size.filter(|_| bits.offset == Some(0)).map(|size| size / 8)
    };
    if let Some(test) = (target.conventions.forms.self_test)(text.opcode)
        && let Some(((first, a, slot), (second, b, _))) = variable(0).zip(variable(1))
        && (a.number, a.sub, second.access()) == (b.number, b.sub, Access::Read)
    {
        forms.extend(readable(first, slot).map(|width| special(0b11, width, test)));
    }
    forms.extend(source.description.folds.iter().filter_map(|fold| {
        let ((operand, _, slot), width) = (variable(fold.operand)?, fold.width?);
        let mut ties =
            instruction.variables().filter_map(|(read, register)| Some((register.tied_to?, read)));
        let tie = ties.find(|(write, read)| [*write, read.position].contains(&operand.position));
        // A write through a sub-register may define the whole register, but not the whole slot.
        let fills_slot =
            operand.access() == Access::Write && operand.sub().is_none() && width == slot.size;
        let operands = match (fold.access, tie) {
            (FoldAccess::Load, None) if width <= readable(operand, slot)? => {
                Positions::checked_shl(1, operand.position)?
            }
            (FoldAccess::Store, None) if fills_slot => Positions::checked_shl(1, operand.position)?,
            (FoldAccess::Update, Some((0, read)))
                if fills_slot && read.position == 1 && read.sub().is_none() =>
            {
                0b11
            }
            _ => return None,
        };
        (fold.alignment <= slot.alignment && keeps_other_operands(target, source, fold))
            .then_some(MemoryForm { operands, opcode: &fold.opcode, immediate: None, width })
    }));
    forms
}

/// Whether the operands that stay in registers have the same classes in the memory form.
fn keeps_other_operands(target: &Target, source: Source, fold: &Fold) -> bool {
    let Some(folded) = target.description.instructions.named(&fold.opcode) else { return false };
    let replaced = if fold.access == FoldAccess::Update { 2 } else { 1 };
    let (old, new) = (&source.description.operands, &folded.operands);
    let (Some(before), Some(after)) = (old.get(..fold.operand), old.get(fold.operand + replaced..))
    else {
        return false;
    };
    let mut pairs = before.iter().zip(new).chain(after.iter().rev().zip(new.iter().rev()));
    pairs.all(|(old, new)| old.class == new.class && old.tied_to.is_some() == new.tied_to.is_some())
}
