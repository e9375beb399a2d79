//! Frozen undefined values, which are arbitrary but the same at every use.

use anyhow::Result;

use super::Role;
use super::body::Body;
use super::emitter::Value;
use super::types::Type;
use crate::feature::Feature;
use crate::one_in;

impl<'c> Body<'_, 'c> {
    pub fn freeze(&mut self) -> Result<()> {
        if one_in(&mut self.rng, 4) { self.freeze_undef() } else { self.freeze_phi() }
    }

    fn freeze_undef(&mut self) -> Result<()> {
        let word = self.word();
        let mut value = self.read(self.temporary(word)?)?;
        if self.role == Role::Reference {
            // Stock LLVM can lose this freeze at -O0 too.
            value = Value::new(word, value.llvm.get_type().const_zero());
        }
        self.store_twice(value, word)
    }

    /// Of a φ that is undefined on one edge.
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
        self.store_twice(self.read(phi)?, ty)
    }

    /// Freezes `value`, and observes whether two stores of it agree.
    fn store_twice(&mut self, value: Value<'c>, ty: Type) -> Result<()> {
        let (emit, frozen) = (self.emit, self.emit.freeze(value));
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
