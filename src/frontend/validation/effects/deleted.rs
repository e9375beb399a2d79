//! What an instruction does that is only in the input.

use smallvec::SmallVec;

use super::{Builder, Effect, Source, ZERO};
use crate::frontend::validation::pair::Simple;
use crate::frontend::validation::snapshot::{Instruction, Operand, OperandFlags};
use crate::frontend::validation::storage::{Extent, Span};

impl<'a> Builder<'a, '_> {
    pub(super) fn deleted(&mut self, old: &'a Instruction) {
        match self.pair.simple_input(old) {
            Some(Simple::Nothing) => {}
            Some(Simple::Copy(to, from)) => self.copy_of_input(old, to, from),
            Some(Simple::Undefine(to)) => self.assign(to, |_| Source::Undefined, Source::Undefined),
            Some(Simple::Constant(to, constant)) => {
                self.assign(to, |offset| Source::Constant(constant, offset), ZERO);
                for flags in self.side_results(old) {
                    self.fill(Effect::Assign, &self.extent(flags).spans, |_| Source::Undefined);
                }
            }
            None => {
                let recomputed = self.expression_of(old);
                recomputed.into_iter().for_each(|span| self.assign_expression(old, span));
                let defs = old.defs().skip(usize::from(recomputed.is_some()));
                for def in defs.filter(|def| !self.pair.is_annotation(old, def)) {
                    self.undefine_rest(def);
                    self.write(def, &Extent::default());
                }
            }
        }
    }

    /// What an instruction with one result writes besides, such as the flags.
    fn side_results(&self, instruction: &'a Instruction) -> SmallVec<[&'a Operand; 1]> {
        let is_real =
            |def: &&Operand| !self.pair.is_annotation(instruction, def) && !self.is_ignored(def);
        instruction.defs().skip(1).filter(is_real).collect()
    }

    fn copy_of_input(&mut self, old: &Instruction, to: &Operand, from: &Operand) {
        if self.is_ignored(to) {
            return;
        }
        let (destination, mut rest) = (self.destination(old, to), Source::Undefined);
        // `SUBREG_TO_REG` trusts what gave its input to have cleared the rest.
        let is_computed =
            from.variable().is_some_and(|it| it.sub == 0 && !self.copied.contains(&it.number));
        if old.opcode != "COPY" && (old.opcode != "SUBREG_TO_REG" || is_computed) {
            rest = ZERO;
        }
        let extent = self.extent(&destination);
        self.copy(Effect::Assign, &extent.spans, &self.readable(from));
        self.fill(Effect::Assign, &extent.cleared, |_| rest);
        if let Some(register) =
            to.variable().filter(|it| it.sub == 0 || to.has(OperandFlags::UNDEF))
        {
            self.undefine_outside(register, &extent);
        }
    }

    fn assign(&mut self, to: &Operand, source: impl Fn(u32) -> Source, rest: Source) {
        let extent = self.extent(to);
        self.undefine_rest(to);
        self.fill(Effect::Assign, &extent.spans, source);
        self.fill(Effect::Assign, &extent.cleared, |_| rest);
    }

    pub(super) fn assign_expression(&mut self, old: &Instruction, expression: Span) {
        let extent = self.extent(&old.operands[0]);
        self.undefine_rest(&old.operands[0]);
        self.copy(Effect::Assign, &extent.spans, &[expression]);
        self.fill(Effect::Assign, &extent.cleared, |_| ZERO);
    }
}
