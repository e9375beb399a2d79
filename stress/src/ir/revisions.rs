//! Code that `best` revises before it allocates.

use anyhow::Result;
use inkwell::IntPredicate;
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

    /// Loads that must stay before a branch, and arithmetic on them that one path needs.
    pub fn sum_on_one_path(&mut self) -> Result<()> {
        let (emit, word) = (self.emit, self.word());
        let terms = (0..self.rng.u32(12..48))
            .map(|_| self.runtime.input(&mut self.rng, word))
            .collect::<Result<Vec<_>>>()?;
        let [add, join] = self.toss()?;
        emit.builder.position_at_end(add);
        let mut sum = terms[0];
        for &term in &terms[1..] {
            sum = emit.binary(*pick(&mut self.rng, &OPERATIONS), sum, term)?;
            if one_in(&mut self.rng, 24) {
                self.observe(sum)?;
            }
        }
        self.absorb(sum)?;
        emit.continue_in(join)?;
        let kept = *pick(&mut self.rng, &terms);
        self.observe(kept)
    }

    /// A jump into a row of cases, each of which adds to sums that start as constants.
    pub fn fall_through_cases(&mut self) -> Result<()> {
        let (emit, word) = (self.emit, self.word());
        let sums = [self.temporary(word)?, self.temporary(word)?, self.temporary(word)?];
        for sum in sums {
            let start = emit.constant(word, i64::from(one_in(&mut self.rng, 4)));
            self.write(sum, start)?;
        }
        let choice =
            emit.immediate(Opcode::And, self.runtime.input(&mut self.rng, Type::I32)?, 7)?;
        let cases: Vec<_> = (0..8).map(|number| (emit.i32(number), emit.block())).collect();
        emit.builder.build_switch(choice.int(), cases[0].1, &cases[1..])?;
        emit.builder.position_at_end(cases[0].1);
        for index in 0..cases.len() {
            for sum in sums {
                let other = *pick(&mut self.rng, &sums);
                let term = match one_in(&mut self.rng, 12) {
                    true => self.read(other)?,
                    false => self.runtime.input(&mut self.rng, word)?,
                };
                self.write(sum, emit.binary(Opcode::Add, self.read(sum)?, term)?)?;
            }
            cases.get(index + 1).into_iter().try_for_each(|&(_, next)| emit.continue_in(next))?;
        }
        sums.into_iter().try_for_each(|sum| self.absorb(self.read(sum)?))
    }

    /// The upper halves of products, some with a factor in common.
    pub fn widening_products(&mut self) -> Result<()> {
        let (emit, word) = (self.emit, self.word());
        let (double, common) = (Type::int(2 * word.bits), self.operand(word)?);
        for _ in 0..self.rng.u32(1..4) {
            let extension = *pick(&mut self.rng, &[Opcode::ZExt, Opcode::SExt]);
            let mut factors = [common, self.operand(word)?];
            self.rng.shuffle(&mut factors);
            let [a, b] = factors.map(|factor| emit.cast(extension, factor, double));
            let upper =
                emit.immediate(Opcode::LShr, emit.binary(Opcode::Mul, a?, b?)?, word.bits.into())?;
            self.absorb(emit.cast(Opcode::Trunc, upper, word)?)?;
        }
        Ok(())
    }

    /// Scalars that go through operations on vectors, and then live across a call.
    pub fn change_signs(&mut self, block: usize) -> Result<()> {
        let (emit, ty) = (self.emit, Type::float(*pick(&mut self.rng, &[32, 64])));
        let mut values = Vec::new();
        for _ in 0..self.rng.u32(2..12) {
            let number =
                emit.immediate(Opcode::AShr, self.runtime.input(&mut self.rng, Type::I32)?, 20)?;
            let value = emit.cast(Opcode::SIToFP, number, ty)?;
            let call = match values.last().filter(|_| self.rng.bool()) {
                Some(&Value { llvm, .. }) => {
                    emit.intrinsic("llvm.copysign", &[emit.ty(ty)], [value.llvm, llvm])
                }
                None => emit.intrinsic("llvm.fabs", &[emit.ty(ty)], [value.llvm]),
            };
            values.push(Value::returned(ty, call?));
        }
        self.call(block)?;
        values
            .windows(2)
            .try_for_each(|pair| self.observe(emit.binary(Opcode::FSub, pair[0], pair[1])?))
    }

    /// A loop that reads more masks than AVX-512 has registers for.
    pub fn hold_masks(&mut self) -> Result<()> {
        if !self.recipe.processor.vector_bits.contains(&512) {
            return Ok(());
        }
        let (emit, ty) = (self.emit, Type::I32.with_lanes(16));
        let mask = |_| {
            emit.compare_ints(
                IntPredicate::SLT,
                self.runtime.input(&mut self.rng, ty)?,
                emit.constant(ty, 0),
            )
        };
        let masks = (0..12).map(mask).collect::<Result<Vec<_>>>()?;
        self.repeat(|body| {
            for &mask in &masks {
                let [a, b] = [(); 2].map(|()| body.runtime.input(&mut body.rng, ty));
                body.observe(emit.select(mask, a?, b?)?)?;
            }
            body.statements(3)
        })
    }
}
