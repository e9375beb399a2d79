//! What an instruction does that the allocator has added.

use super::{Builder, Effect, Source, ZERO};
use crate::frontend::validation::align::Insertion;
use crate::frontend::validation::pair::Simple;
use crate::frontend::validation::snapshot::{Flags, Instruction, OperandFlags};
use crate::frontend::validation::storage::{Span, Spans, Storage, width};

impl<'a> Builder<'a, '_> {
    pub(super) fn inserted(&mut self, new: &'a Instruction, insertion: &Insertion<'a>) {
        match *insertion {
            Insertion::Simple(Simple::Nothing) => {}
            Insertion::Simple(Simple::Copy(to, from)) => {
                let (to, from) = (self.writable(&self.destination(new, to)), self.readable(from));
                // LLVM deletes a copy of a register to itself.
                if to.spans != from || (self.pair.registers.values.is_clearing_copy)(&new.opcode) {
                    self.copy(Effect::Move, &to.spans, &from);
                    self.fill(Effect::Move, &to.cleared, |_| ZERO);
                }
            }
            Insertion::Simple(Simple::Undefine(to)) => {
                self.fill(Effect::Move, &self.writable(to).spans, |_| Source::Undefined);
            }
            Insertion::Simple(Simple::Constant(to, constant)) => {
                let spans = self.writable(to).spans;
                self.fill(Effect::Move, &spans, |offset| Source::Constant(constant, offset));
                self.finish_result(new, 1);
            }
            Insertion::Transfer(slot, ref spans) => {
                let slot = [Span::first(Storage::Slot(slot), width(spans))];
                if new.has(Flags::STORES) {
                    let is_undefined = new.explicit().any(|it| it.has(OperandFlags::UNDEF));
                    return self.copy(Effect::Move, &slot, if is_undefined { &[] } else { spans });
                }
                let results: Spans =
                    new.explicit().flat_map(|def| self.writable(def).spans).collect();
                self.copy(Effect::Move, &results, &slot);
                self.finish_result(new, new.defs().filter(|def| !def.is_implicit()).count());
            }
            Insertion::StoredConstant(slot, bytes, constant) => {
                self.push(Effect::Move(
                    Span::first(Storage::Slot(slot), bytes),
                    Source::Constant(constant, 0),
                ));
            }
            Insertion::Swap(a, b) => {
                let [a, b] = [a, b].map(|operand| self.writable(operand));
                self.copy(
                    Effect::Move,
                    &[&a.spans[..], &b.spans].concat(),
                    &[&b.spans[..], &a.spans].concat(),
                );
                self.fill(Effect::Move, &[a.cleared, b.cleared].concat(), |_| ZERO);
            }
            Insertion::Recomputation(old, ref placement) => {
                self.read_registers(placement.registers.iter());
                let expression = Spans::from_iter(self.expression_of(old));
                self.copy(Effect::Move, &self.writable(&new.operands[0]).spans, &expression);
                self.finish_result(new, 1);
            }
        }
    }

    /// What an inserted instruction does besides setting its first `results` operands.
    fn finish_result(&mut self, new: &'a Instruction, results: usize) {
        for (index, def) in new.defs().enumerate() {
            if index < results {
                self.fill(Effect::Move, &self.writable(def).cleared, |_| ZERO);
            } else if !self.pair.is_annotation(new, def) {
                self.destroy(def);
            }
        }
    }
}
