//! What an allocator may do with an instruction: drop it as a copy, recompute it, give it a memory
//! operand, or swap its inputs. The checker takes all of this on trust, so each errs towards no.

use smallvec::SmallVec;

use super::{Lowering, Source};
use crate::frontend::rules;
use crate::frontend::target::conventions::{self, WithImmediate};
use crate::frontend::target::description::{Fold, FoldAccess};
use crate::frontend::target::subtarget::Subtarget;
use crate::frontend::text::syntax::scan::take_number;
use crate::frontend::text::syntax::{OperandKind, Register};
use crate::regalloc::problem::{
    Access, Class, InstData, InstKind, OperandSet, Problem, RegisterClass, Remat, RematData,
    SubIndex,
};

/// Instructions with equal keys give equal values.
pub(super) type RematKey<'f> = (&'f str, Class, Option<SubIndex>, SmallVec<[&'f str; 6]>);

/// The instruction that results when some operands are taken from memory.
#[derive(Clone, Copy, Debug)]
pub struct MemoryForm<'f> {
    pub operands: OperandSet,
    pub opcode: &'f str,
    /// If given, the address and this are the only explicit operands.
    pub immediate: Option<i64>,
    /// The bytes that it reads or writes.
    pub width: u32,
}

impl<'f> Lowering<'f> {
    pub(super) fn add_options(&mut self, source: Source<'f>, data: &mut InstData) {
        let has_two_ends = data.operands.len() + data.fixed.len() == 2;
        let is_copy = match source.text.opcode {
            "COPY" => has_two_ends && source.text.operands.len() == 2,
            // Not a copy of the whole, but it vanishes when its result contains its input.
            "SUBREG_TO_REG" => has_two_ends && self.narrow_result(source, data),
            _ => false,
        };
        if is_copy {
            data.kind = InstKind::Copy;
            return;
        }
        if let Some(remat) = self.remat(source, data) {
            data.kind = InstKind::Constant(remat);
        }
        let target = &self.out.target;
        if target.conventions.commutes(source.description)
            && rules::has_like_reads(&self.out.problem, data)
        {
            data.commutes = Some((1, 2));
        }
        let forms = memory_forms(target, &self.out.problem, source, data);
        data.folds = forms.iter().map(|form| form.operands).collect();
    }

    /// Makes the result of a `SUBREG_TO_REG` a write through its sub-register index.
    fn narrow_result(&self, source: Source, data: &mut InstData) -> bool {
        let target = &self.out.target;
        let OperandKind::SubRegisterIndex(name) = source.text.operands[3].kind else {
            return false;
        };
        let (Some(sub), Some(0)) = (target.sub_index(name), source.variable_at(0)) else {
            return false;
        };
        rules::narrow_result(&self.out.problem, data, sub)
    }

    fn remat(&mut self, source: Source<'f>, data: &InstData) -> Option<Remat> {
        let (text, target) = (source.text, &self.out.target);
        let [result] = data.operands[..] else { return None };
        let origin = target.conventions.source(text.opcode)?;
        let clobbers = data.fixed_writes(&target.machine);
        let is_pure =
            text.operands[1..].iter().filter_map(|operand| operand.register()).all(|operand| {
                match operand.register {
                    Register::Physical(_) if operand.flags.def => {
                        operand.flags.dead && clobbers == target.flags
                    }
                    Register::Physical(name) => target.conventions.is_constant_base(name),
                    Register::None => true,
                    Register::Virtual(_) => false,
                }
            });
        let can_be_quiet =
            clobbers.is_empty() || target.conventions.quiet_form(text.opcode).is_some();
        if result.access != Access::Write
            || source.variable_at(0).is_none()
            || !is_pure
            || !can_be_quiet
        {
            return None;
        }
        let (loads, foldable) = match origin {
            conventions::Source::Immediate => (false, false),
            conventions::Source::Memory { is_whole } => {
                // The linker rewrites loads from the offset table, and knows only a few forms.
                let from_table = text.memory.ends_with(" from got)");
                if !from_table && !self.reads_unchanging_memory(source) {
                    return None;
                }
                let class = &target.machine.classes[self.out.problem.vars[result.var].class];
                let is_like_slot =
                    is_whole && result.sub.is_none() && is_slot_for(class, text.memory);
                (true, is_like_slot && !from_table)
            }
        };
        let class = self.out.problem.vars[result.var].class;
        let inputs = text.operands[1..].iter().map(|operand| operand.text).collect();
        let remat = self
            .remats_by_text
            .entry((text.opcode, class, result.sub, inputs))
            .or_insert_with(|| {
                self.out.remats.push(self.out.sources.next_key());
                let allowed = result.allowed;
                self.out.problem.remats.push(RematData {
                    class,
                    allowed,
                    clobbers,
                    loads,
                    foldable,
                    undefined: false,
                })
            });
        Some(*remat)
    }

    fn reads_unchanging_memory(&self, source: Source) -> bool {
        let function = self.out.function;
        !source.text.memory.starts_with("(volatile")
            && source.text.operands.iter().any(|operand| match operand.kind {
                OperandKind::Constant(_) => true,
                // A tail call may put its own arguments where the incoming ones were.
                OperandKind::FixedStackObject(id) => {
                    !function.frame_flag("hasTailCall")
                        && function
                            .fixed_stack
                            .iter()
                            .any(|object| object.id == id && object.is_immutable)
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

/// Every way in which `data`, lowered from `source`, can take operands from a slot.
pub fn memory_forms<'f>(
    target: &Subtarget<'f>,
    problem: &Problem,
    source: Source<'f>,
    data: &InstData,
) -> SmallVec<[MemoryForm<'f>; 4]> {
    let text = source.text;
    let slot = |index: usize| &target.machine.classes[problem.vars[data.operands[index].var].class];
    let special = |operands, width, (opcode, immediate): WithImmediate| MemoryForm {
        operands,
        opcode,
        immediate: Some(immediate),
        width,
    };
    let mut forms = SmallVec::new();
    if let InstKind::Constant(_) = data.kind {
        let immediate = text.operands.get(1).and_then(|operand| operand.immediate());
        let store = target.conventions.store_constant(text.opcode, immediate, slot(0).size);
        forms.extend(store.map(|store| special(0b1, slot(0).size, store)));
        return forms;
    }
    let is_annotated = text.attribute("cfi-type").is_some();
    // LLVM can emit i686's sum for the address of the offset table only in its register form.
    let finds_table = text.text.contains("target-flags(x86-got-absolute-address)");
    if source.description.folds.is_empty()
        || is_annotated
        || finds_table
        || !target.conventions.may_fold(source.description)
    {
        return forms;
    }

    // A slot holds its value from the low end, so only a low part can be read from its start.
    let readable = |index: usize| {
        let operand = &data.operands[index];
        let Some(sub) = operand.sub else { return Some(slot(index).size) };
        let bits = target.description.sub_register_indices[sub.as_u32() as usize].bits;
        bits.size.filter(|_| bits.offset == Some(0)).map(|size| size / 8)
    };
    if let ([a, b], Some(test)) = (&data.operands[..], target.conventions.self_test(text.opcode))
        && (a.var, a.sub, a.access, b.access) == (b.var, b.sub, Access::Read, Access::Read)
    {
        forms.extend(readable(0).map(|width| special(0b11, width, test)));
    }
    forms.extend(source.description.folds.iter().filter_map(|fold| {
        let index = source
            .variable_at(fold.operand)
            .filter(|&index| index < OperandSet::BITS as usize - 1)?;
        let (operand, width) = (&data.operands[index], fold.width?);
        let tied = data.ties(false).find(|&(write, read)| index == write || index == read);
        // A write through a sub-register may define the whole register, but not the whole slot.
        let fills_slot =
            operand.access == Access::Write && operand.sub.is_none() && width == slot(index).size;
        let operands = match (fold.access, tied) {
            (FoldAccess::Load, None)
                if operand.access == Access::Read && width <= readable(index)? =>
            {
                1 << index
            }
            (FoldAccess::Store, None) if fills_slot => 1 << index,
            (FoldAccess::Update, Some((0, 1))) if fills_slot && data.operands[1].sub.is_none() => {
                0b11
            }
            _ => return None,
        };
        (fold.alignment <= slot(index).alignment && keeps_other_operands(target, source, fold))
            .then_some(MemoryForm { operands, opcode: &fold.opcode, immediate: None, width })
    }));
    forms
}

/// Whether the operands that stay in registers have the same classes in the memory form.
fn keeps_other_operands(target: &Subtarget, source: Source, fold: &Fold) -> bool {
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
