//! Random expressions, chosen for the demands that their instructions make on registers.

use anyhow::Result;
use inkwell::values::InstructionOpcode as Opcode;
use inkwell::{FloatPredicate, IntPredicate};

use super::Role;
use super::body::Body;
use super::emitter::Value;
use super::types::Type;
use crate::pick;
use crate::target::Architecture;

impl<'c> Body<'_, 'c> {
    pub fn expression(&mut self, ty: Type) -> Result<Value<'c>> {
        let (a, b) = (self.operand(ty)?, self.operand(ty)?);
        match self.rng.u32(..10) {
            0 => {
                let mask = self.condition(ty)?;
                self.emit.select(mask, a, b)
            }
            1..3 if ty.is_vector() => self.emit.shuffle([a, b], self.pattern(ty.lanes).into_iter()),
            3 if ty.is_vector() => {
                let lane = self.operand(ty.with_lanes(1))?;
                self.emit.insert(a, self.rng.u32(..ty.lanes), lane)
            }
            _ if ty.is_float => self.float_expression(a, b),
            _ if ty.is_mask() => {
                let opcode = *pick(&mut self.rng, &[Opcode::And, Opcode::Or]);
                self.emit.binary(opcode, a, self.condition(ty)?)
            }
            4..7 if !ty.is_vector() => self.scalar_expression(a, b),
            _ => self.integer_expression(a, b),
        }
    }

    /// Mixes `change` into `old` and loses nothing of it, so that a wrong value stays wrong.
    pub fn combine(&mut self, old: Value<'c>, change: Value<'c>) -> Result<Value<'c>> {
        let opcodes: &[Opcode] = match old.ty.is_float {
            true => &[Opcode::FAdd, Opcode::FSub],
            false => &[Opcode::Add, Opcode::Sub, Opcode::Xor],
        };
        self.emit.binary(*pick(&mut self.rng, opcodes), old, change)
    }

    /// A mask with as many lanes as `ty`.
    pub fn condition(&mut self, ty: Type) -> Result<Value<'c>> {
        use {FloatPredicate as F, IntPredicate as I};
        let mask = self.variable_of(Type::int(1).with_lanes(ty.lanes));
        if let Some(mask) = mask.filter(|_| self.rng.bool()) {
            return self.read(mask);
        }
        let ty = if ty.is_mask() { ty.in_memory() } else { ty };
        let (a, b) = (self.operand(ty)?, self.operand(ty)?);
        if ty.is_float {
            self.emit.compare_floats(*pick(&mut self.rng, &[F::OLT, F::OGE, F::UGT, F::ONE]), a, b)
        } else {
            self.emit.compare_ints(*pick(&mut self.rng, &[I::SLT, I::ULT, I::SGE, I::UGT]), a, b)
        }
    }

    /// Shuffles that are an instruction or two on most targets.
    fn pattern(&mut self, lanes: u32) -> Vec<u32> {
        let (kind, start) = (self.rng.u32(..4), self.rng.u32(..lanes));
        let source = |lane: u32| match kind {
            0 => start + lane,
            1 => lane / 2 + lane % 2 * lanes,
            2 => lane + lane % 2 * lanes,
            _ => lane % (lanes / 2) + lane / (lanes / 2) * lanes,
        };
        (0..lanes).map(source).collect()
    }

    fn float_expression(&mut self, a: Value<'c>, b: Value<'c>) -> Result<Value<'c>> {
        // Hexagon would call a library that it does not have here.
        let can_divide = self.recipe.processor.architecture != Architecture::Hexagon;
        match self.rng.u32(..8) {
            0 => self.uniform_intrinsic("llvm.fabs", &[a]),
            1 if can_divide => self.emit.binary(Opcode::FDiv, a, b),
            // Products of variables would soon all be infinite.
            2..4 => {
                let factor = self.emit.constant(a.ty, self.rng.i64(-12..12));
                self.uniform_intrinsic("llvm.fmuladd", &[a, factor, b])
            }
            _ => self.combine(a, b),
        }
    }

    fn integer_expression(&mut self, a: Value<'c>, b: Value<'c>) -> Result<Value<'c>> {
        use Opcode::{AShr, Add, And, LShr, Mul, Or, Shl, Sub, Xor};
        match self.rng.u32(..8) {
            0 => {
                let name = *pick(&mut self.rng, &["llvm.smin", "llvm.umax"]);
                self.uniform_intrinsic(name, &[a, b])
            }
            1 => {
                let distance = self.rng.u32(..a.ty.bits).into();
                self.emit.immediate(*pick(&mut self.rng, &[Shl, LShr, AShr]), a, distance)
            }
            _ => self.emit.binary(*pick(&mut self.rng, &[Add, Sub, Mul, And, Or, Xor]), a, b),
        }
    }

    /// These want fixed registers, pairs or the flags.
    fn scalar_expression(&mut self, a: Value<'c>, b: Value<'c>) -> Result<Value<'c>> {
        use Opcode::{
            AShr, Add, And, LShr, Mul, Or, SDiv, SExt, SRem, Shl, Trunc, UDiv, URem, ZExt,
        };
        let (emit, ty) = (self.emit, a.ty);
        let fits_a_register = ty.bits <= self.recipe.processor.word_bits;
        match self.rng.u32(..7) {
            0 => {
                let positive = emit.immediate(Or, emit.immediate(LShr, b, 2)?, 1)?;
                emit.binary(*pick(&mut self.rng, &[SDiv, SRem, UDiv, URem]), a, positive)
            }
            1 => {
                let distance = self.operand(ty)?;
                let distance = self.reduced_for_reference(distance)?;
                self.uniform_intrinsic("llvm.fshl", &[a, b, distance])
            }
            2 if fits_a_register => {
                let (extend, wide) = (*pick(&mut self.rng, &[SExt, ZExt]), Type::int(2 * ty.bits));
                let [a, b] = [a, b].map(|factor| emit.cast(extend, factor, wide));
                let high = emit.immediate(LShr, emit.binary(Mul, a?, b?)?, ty.bits.into())?;
                emit.cast(Trunc, high, ty)
            }
            3 => {
                let sum = emit.binary(Add, a, b)?;
                let carry = emit.compare_ints(IntPredicate::ULT, sum, a)?;
                emit.binary(Add, sum, emit.cast(ZExt, carry, ty)?)
            }
            4 if ty.bits > 8 => self.uniform_intrinsic("llvm.bswap", &[a]),
            _ => {
                let distance = emit.immediate(And, b, (ty.bits - 1).into())?;
                emit.binary(*pick(&mut self.rng, &[Shl, LShr, AShr]), a, distance)
            }
        }
    }

    /// An intrinsic whose arguments and result have one type.
    /// Stock LLVM for Hexagon needs a funnel shift's distance in range, and drops a plain mask.
    fn reduced_for_reference(&self, distance: Value<'c>) -> Result<Value<'c>> {
        let is_hexagon = self.recipe.processor.architecture == Architecture::Hexagon;
        if !is_hexagon || self.role == Role::Subject {
            return Ok(distance);
        }
        let (emit, ty) = (self.emit, distance.ty);
        let inputs =
            [emit.convert_lanes(distance, Type::I32, false)?.llvm, emit.i32(ty.bits - 1).into()];
        let reduced = emit.intrinsic("llvm.hexagon.A2.andir", &[], inputs)?;
        emit.convert_lanes(Value::returned(Type::I32, reduced), ty, false)
    }

    fn uniform_intrinsic(&self, name: &str, arguments: &[Value<'c>]) -> Result<Value<'c>> {
        let (ty, arguments) = (arguments[0].ty, arguments.iter().map(|value| value.llvm));
        Ok(Value::returned(ty, self.emit.intrinsic(name, &[self.emit.ty(ty)], arguments)?))
    }
}
