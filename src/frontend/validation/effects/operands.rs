//! What reading, writing or copying an operand does to bytes.

use smallvec::smallvec;

use super::{Builder, Effect, Source, ZERO};
use crate::frontend::validation::snapshot::{Instruction, Operand, OperandFlags, Virtual};
use crate::frontend::validation::storage::{Extent, Span, Spans, Storage, beside, overlap, width};

impl Builder<'_, '_> {
    pub(super) fn extent(&self, operand: &Operand) -> Extent {
        self.pair.registers.extent(operand)
    }

    /// Whether what it holds is of no concern, or what is written to it is lost.
    pub(super) fn is_ignored(&self, operand: &Operand) -> bool {
        let is_constant =
            operand.physical().is_some_and(|reg| self.pair.registers.is_constant(reg));
        (is_constant && operand.is_def())
            || (self.pair.is_reserved(operand) && !self.pair.is_among(operand, &self.pair.tracked))
    }

    pub(super) fn readable(&self, operand: &Operand) -> Spans {
        if operand.has(OperandFlags::UNDEF) { Spans::new() } else { self.extent(operand).spans }
    }

    pub(super) fn writable(&self, def: &Operand) -> Extent {
        if self.is_ignored(def) { Extent::default() } else { self.extent(def) }
    }

    /// The part of `to` that a copy writes.
    pub(super) fn destination(&self, copy: &Instruction, to: &Operand) -> Operand {
        let (Some(&Operand::Immediate(sub)), "SUBREG_TO_REG") =
            (copy.explicit().last(), &*copy.opcode)
        else {
            return to.clone();
        };
        let registers = self.pair.registers;
        let part = |reg| registers.part(reg, sub as u32);
        match *to {
            Operand::Physical(reg, flags) => part(reg).map(|part| Operand::Physical(part, flags)),
            Operand::Virtual(register, flags) => {
                let member = registers.machine.classes[register.class as usize].member;
                let part = registers.part(member, register.sub).and_then(part);
                let parts = &registers.machine.registers[member as usize].parts;
                let composed = parts.iter().find(|each| Some(each.1) == part);
                composed.map(|&(sub, _)| Operand::Virtual(Virtual { sub, ..register }, flags))
            }
            _ => None,
        }
        .unwrap_or(to.clone())
    }

    /// All at once. What `from` does not reach is undefined.
    pub(super) fn copy(&mut self, effect: fn(Span, Source) -> Effect, to: &[Span], from: &[Span]) {
        if to == from {
            return;
        }
        let mut from = Spans::from_slice(from);
        if overlap(to, &from) {
            let temporary = Span::first(Storage::Temporary, width(&from));
            self.copy(effect, &[temporary], &from);
            from = smallvec![temporary];
        }
        for (to, from) in beside(to, &from) {
            self.push(effect(to, from.map_or(Source::Undefined, Source::Bytes)));
        }
    }

    /// `source` takes the offset of each span among them all.
    pub(super) fn fill(
        &mut self,
        effect: fn(Span, Source) -> Effect,
        spans: &[Span],
        source: impl Fn(u32) -> Source,
    ) {
        let mut offset = 0;
        for &span in spans {
            self.push(effect(span, source(offset)));
            offset += span.len;
        }
    }

    /// A write of a part that is marked `undef` leaves the other parts undefined.
    pub(super) fn undefine_rest(&mut self, def: &Operand) {
        if let Some(register) =
            def.variable().filter(|it| it.sub != 0 && def.has(OperandFlags::UNDEF))
        {
            self.undefine_outside(register, &self.extent(def));
        }
    }

    pub(super) fn undefine_outside(&mut self, register: Virtual, written: &Extent) {
        let whole = self.pair.registers.whole(register);
        let mut kept: Spans = written.spans.iter().chain(&written.cleared).copied().collect();
        kept.sort_by_key(|span| span.start);
        let mut start = 0;
        for next in kept.into_iter().chain([Span { start: whole.len, len: 0, ..whole }]) {
            if start < next.start {
                self.push(Effect::Assign(
                    Span { start, len: next.start - start, ..whole },
                    Source::Undefined,
                ));
            }
            start = next.end();
        }
    }

    pub(super) fn read(&mut self, operand: &Operand, location: &[Span]) {
        if !self.is_ignored(operand) {
            for (value, found) in beside(&self.readable(operand), location) {
                self.push(Effect::Read(value, found.map_or(Source::Undefined, Source::Bytes)));
            }
        }
    }

    pub(super) fn read_registers<'o>(
        &mut self,
        operands: impl Iterator<Item = &'o (&'o Operand, &'o Operand)>,
    ) {
        for (old, new) in operands.filter(|(old, _)| old.is_use()) {
            self.read(old, &self.readable(new));
        }
    }

    pub(super) fn write(&mut self, def: &Operand, location: &Extent) {
        if self.is_ignored(def) {
            return;
        }
        let value = self.extent(def);
        for (span, to) in beside(&value.spans, &location.spans) {
            self.push(Effect::Write(span, to.unwrap_or(Span::first(Storage::Nowhere, span.len))));
        }
        for (unused, _) in
            beside(&location.spans, &value.spans).into_iter().filter(|it| it.1.is_none())
        {
            self.push(Effect::Move(unused, Source::Undefined));
        }
        self.fill(Effect::Assign, &value.cleared, |_| ZERO);
        self.fill(Effect::Move, &location.cleared, |_| ZERO);
    }

    pub(super) fn destroy(&mut self, def: &Operand) {
        let Extent { spans, cleared } = self.writable(def);
        self.fill(Effect::Move, &[spans, cleared].concat(), |_| Source::Undefined);
    }
}
