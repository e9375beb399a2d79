//! Atomic operations, which are loops around an exclusive load or want fixed registers.

use anyhow::Result;
use inkwell::AtomicOrdering::{Acquire, Monotonic, SequentiallyConsistent};
use inkwell::AtomicRMWBinOp::{Add, And, Max, Nand, Or, Sub, UMin, Xchg, Xor};

use super::body::Body;
use super::emitter::Value;
use super::types::Type;
use crate::target::Architecture;
use crate::{one_in, pick};

impl Body<'_, '_> {
    pub fn atomic(&mut self) -> Result<()> {
        let bits = *pick(&mut self.rng, &[8, 16, 32, 32, 64, 64, 128]);
        let (emit, ty) = (self.emit, Type::int(bits.min(self.recipe.processor.atomic_bits)));
        let (address, operand) = (self.address(ty)?, self.operand(ty)?.int());
        let ordering = *pick(&mut self.rng, &[Monotonic, Acquire, SequentiallyConsistent]);
        let is_narrow_on = |wanted| self.recipe.processor.architecture == wanted && ty.bits < 32;
        // Stock LLVM would get the reference wrong. ARM zero-extends a narrow expected value in
        // place, though it may live on, and MIPS compares a narrow operand without extending it.
        let (spoils_expected, miscompares) =
            (is_narrow_on(Architecture::Arm), is_narrow_on(Architecture::Mips));
        let old = if one_in(&mut self.rng, 3) {
            let expected = if self.rng.bool() || spoils_expected {
                emit.load(ty, address)?
            } else {
                self.operand(ty)?
            };
            let pair = emit.builder.build_cmpxchg(
                address,
                expected.int(),
                operand,
                ordering,
                Monotonic,
            )?;
            emit.builder.build_extract_value(pair, 0, "")?.into_int_value()
        } else {
            let operation = *pick(&mut self.rng, &[Xchg, Add, Sub, And, Nand, Or, Xor, Max, UMin]);
            let operation =
                if miscompares && matches!(operation, Max | UMin) { Xor } else { operation };
            emit.builder.build_atomicrmw(operation, address, operand, ordering)?
        };
        self.absorb(Value::new(ty, old))
    }
}
