//! Frozen undefined values, which are arbitrary but the same at every use.

use anyhow::Result;
use inkwell::values::InstructionOpcode as Opcode;

use super::body::Body;
use super::emitter::Value;
use super::types::Type;
use crate::feature::Feature;
use crate::one_in;

impl Body<'_, '_> {
    pub fn freeze(&mut self) -> Result<()> {
        if one_in(&mut self.rng, 4) { self.freeze_undef() } else { self.freeze_phi() }
    }

    /// LLVM forgets before allocation that the uses of such a value must agree. So this one is
    /// masked out, and only has to do no harm.
    fn freeze_undef(&mut self) -> Result<()> {
        let (emit, word) = (self.emit, self.word());
        let frozen = emit.freeze(self.read(self.temporary(word)?)?);
        self.disturb()?;
        emit.store_volatile(self.runtime.sink(0)?, emit.constant(word, 0).llvm)?;
        let zero = emit.load_volatile(emit.ty(word), self.runtime.sink(0)?)?;
        self.absorb(emit.binary(Opcode::And, frozen, Value::new(word, zero))?)
    }

    /// Stores a φ that is undefined on one edge twice, and observes whether the two agree.
    fn freeze_phi(&mut self) -> Result<()> {
        let ty = self.variable().ty;
        let ty = if ty.is_mask() || ty == Type::X87 { self.word() } else { ty };
        let (emit, phi, join) = (self.emit, self.temporary(ty)?, self.emit.block());
        for _ in 0..self.rng.u32(1..3) {
            let [defining, other] = self.toss()?;
            emit.builder.position_at_end(defining);
            if self.rng.bool() {
                self.call_runtime()?;
            }
            let value = self.runtime.input(&mut self.rng, ty)?;
            self.write(phi, value)?;
            emit.jump(join)?;
            emit.builder.position_at_end(other);
        }
        emit.continue_in(join)?;
        let frozen = emit.freeze(self.read(phi)?);
        emit.store_volatile(self.runtime.sink(0)?, frozen.llvm)?;
        self.disturb()?;
        emit.store_volatile(self.runtime.sink(1)?, frozen.llvm)?;
        self.runtime.call("compare_sinks", &[emit.i32(ty.total_bits() / 8).into()])?;
        Ok(())
    }

    /// Gives the allocator reason to move or spill what is live.
    fn disturb(&mut self) -> Result<()> {
        self.statements(2)?;
        if self.has(Feature::TightAsm) { self.assembly(true) } else { self.call_runtime() }
    }
}
