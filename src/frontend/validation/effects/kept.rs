//! What an instruction does that is in both functions.

use super::{Builder, Effect, Source};
use crate::frontend::validation::placement::{Memory, Placement};
use crate::frontend::validation::snapshot::{Instruction, Operand, OperandFlags};
use crate::frontend::validation::storage::{Extent, Span, Spans, Storage, overlap, width};

impl<'a> Builder<'a, '_> {
    pub(super) fn kept(
        &mut self,
        old: &'a Instruction,
        new: &'a Instruction,
        placement: &Placement<'a>,
    ) {
        let pair = self.pair;
        for &reg in &pair.observed {
            self.read(&Operand::Physical(reg, OperandFlags::empty()), pair.registers.spans(reg));
        }
        let registers = &placement.registers;
        let defs = || registers.iter().filter(|(old, _)| old.is_def());
        // An early result may take the place only of what is tied to it, or is fixed there.
        let is_tied = |operand: &Operand| {
            let mut all = registers.iter().map(|(other, _)| other);
            all.any(|other| {
                other.is_use() && other.has(OperandFlags::TIED) && other.bare() == operand.bare()
            })
        };
        let is_late = |(old, _): &&(&Operand, &Operand)| old.variable().is_some() && !is_tied(old);
        self.read_registers(registers.iter().filter(|each| !is_late(each)));
        for (_, new) in defs().filter(|(old, _)| old.has(OperandFlags::EARLY_CLOBBER)) {
            self.destroy(new);
        }
        self.read_registers(registers.iter().filter(is_late));
        let slot = self.read_memory(placement);
        for operand in &new.operands {
            if let &Operand::Mask(mask) = operand {
                self.push(Effect::Clobber(mask));
            }
        }
        let folded_defs = placement.folded.iter().filter(|operand| operand.is_def());
        for def in defs().map(|(old, _)| old).chain(folded_defs.clone()) {
            self.undefine_rest(def);
        }
        for def in folded_defs {
            let spans = slot.iter().map(|&slot| Span::first(slot, width(&self.extent(def).spans)));
            self.write(def, &Extent { spans: spans.collect(), cleared: Spans::new() });
        }
        for (old, new) in defs() {
            self.write(old, &self.writable(new));
        }
        self.destroy_conflicts(new, placement);
        if let Some(expression) = self.expression_of(old) {
            let location = match defs().find(|(def, _)| std::ptr::eq(*def, &old.operands[0])) {
                Some((_, new)) => self.writable(new).spans,
                None => slot.iter().map(|&slot| Span::first(slot, expression.len)).collect(),
            };
            self.assign_expression(old, expression);
            self.copy(Effect::Move, &location, &[expression]);
        }
    }

    /// Returns the slot, if that is where the folded operands are.
    fn read_memory(&mut self, placement: &Placement<'a>) -> Option<Storage> {
        let storage = match placement.memory.as_ref()? {
            &Memory::Slot(slot) => Storage::Slot(slot),
            Memory::Load(load, registers) => {
                self.read_registers(registers.iter());
                self.expression_of(load)?.storage
            }
            &Memory::Constant(constant) => {
                for operand in &placement.folded {
                    let spans = self.readable(operand);
                    self.fill(Effect::Read, &spans, |offset| Source::Constant(constant, offset));
                }
                return None;
            }
        };
        for operand in placement.folded.iter().filter(|operand| operand.is_use()) {
            self.read(operand, &[Span::first(storage, width(&self.extent(operand).spans))]);
        }
        Some(storage)
    }

    /// Two results in one register leave neither there, and neither does a write that the input lacks.
    fn destroy_conflicts(&mut self, new: &'a Instruction, placement: &Placement<'a>) {
        let pair = self.pair;
        let defs = || placement.registers.iter().filter(|(old, _)| old.is_def());
        for (index, (old, own)) in
            defs().enumerate().filter(|(_, (old, _))| old.variable().is_some())
        {
            let collides = |(other_index, (other, theirs)): (usize, &(&Operand, &Operand))| {
                other_index != index
                    && other.bare() != old.bare()
                    && pair.share_a_register(own, theirs)
                    && overlap(&self.extent(own).spans, &self.extent(theirs).spans)
            };
            if defs().enumerate().any(collides) {
                self.destroy(own);
            }
        }
        for def in new.defs() {
            if !placement
                .registers
                .iter()
                .any(|(_, own)| own.is_def() && pair.share_a_register(own, def))
            {
                self.destroy(def);
            }
        }
    }
}
