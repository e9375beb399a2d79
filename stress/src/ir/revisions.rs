//! Code that `best` revises before it allocates.

use anyhow::Result;
use inkwell::values::InstructionOpcode as Opcode;

use super::body::Body;
use super::emitter::Value;
use super::types::Type;
use crate::{one_in, pick};

const OPERATIONS: [Opcode; 4] = [Opcode::Add, Opcode::Sub, Opcode::Xor, Opcode::Mul];

impl<'c> Body<'_, 'c> {
    /// Extends a 32-bit value that comes from other blocks, not always with its upper half zero.
    pub fn extend_across_blocks(&mut self) -> Result<()> {
        let (emit, narrow, wide) = (self.emit, self.temporary(Type::I32)?, Type::int(64));
        let first = self.narrow_value()?;
        self.write(narrow, first)?;
        self.repeat(|body| {
            let extended = emit.cast(Opcode::ZExt, body.read(narrow)?, wide)?;
            let [change, join] = body.toss()?;
            emit.builder.position_at_end(change);
            let next = body.narrow_value()?;
            body.write(narrow, next)?;
            body.statements(3)?;
            emit.continue_in(join)?;
            let other = body.runtime.input(&mut body.rng, wide)?;
            body.observe(emit.binary(Opcode::Xor, other, extended)?)?;
            body.absorb(extended)
        })
    }

    fn narrow_value(&mut self) -> Result<Value<'c>> {
        if self.rng.bool() {
            return self.expression(Type::I32);
        }
        let wide = self.runtime.input(&mut self.rng, Type::int(64))?;
        self.observe(wide)?;
        self.emit.cast(Opcode::Trunc, wide, Type::I32)
    }

    /// A loop that reads more offsets from a few bases than there are registers.
    pub fn loop_over_invariants(&mut self, block: usize) -> Result<()> {
        let (emit, word) = (self.emit, self.word());
        let bases = [self.operand(word)?, self.runtime.input(&mut self.rng, word)?];
        let mut sums = Vec::new();
        for _ in 0..self.rng.usize(4..40) {
            let base = *pick(&mut self.rng, &bases);
            sums.push(emit.immediate(Opcode::Add, base, self.rng.i64(-999..999))?);
        }
        self.repeat(|body| {
            for &sum in &sums {
                body.observe(sum)?;
                if one_in(&mut body.rng, 12) {
                    body.call(block)?;
                }
            }
            Ok(())
        })
    }

    /// Many values that are all computed before any is used, with loads and stores among them.
    pub fn wide_expression(&mut self) -> Result<()> {
        let (emit, word) = (self.emit, self.word());
        let mut values = Vec::new();
        for _ in 0..self.rng.usize(12..48) {
            let value = match one_in(&mut self.rng, 3) {
                true => emit.load(word, self.address(word)?)?,
                false => self.operand(word)?,
            };
            values.push(emit.immediate(Opcode::Mul, value, self.rng.i64(3..99))?);
        }
        while values.len() > 1 {
            let taken = values.swap_remove(self.rng.usize(..values.len()));
            for _ in 0..self.rng.u32(1..3) {
                let other = self.rng.usize(..values.len());
                values[other] =
                    emit.binary(*pick(&mut self.rng, &OPERATIONS), values[other], taken)?;
            }
            if one_in(&mut self.rng, 10) {
                self.statement()?;
            }
        }
        self.absorb(values[0])
    }
}
