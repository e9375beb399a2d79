//! Makes a value of any type from one of any other, which is where sub-registers come from.

use anyhow::Result;
use fastrand::Rng;
use inkwell::FloatPredicate;
use inkwell::values::InstructionOpcode as Opcode;

use super::emitter::{Emitter, Value};
use super::types::Type;

impl<'c> Emitter<'_, 'c> {
    pub fn convert(&self, rng: &mut Rng, value: Value<'c>, to: Type) -> Result<Value<'c>> {
        let from = value.ty;
        if from.lanes == to.lanes {
            self.convert_lanes(value, to, rng.bool())
        } else if !to.is_vector() {
            self.convert_lanes(self.extract(value, rng.u32(..from.lanes))?, to, rng.bool())
        } else if !from.is_vector() {
            let lane = self.convert_lanes(value, to.with_lanes(1), rng.bool())?;
            let vector = self.insert(self.constant(to, 0), 0, lane)?;
            self.shuffle([vector; 2], (0..to.lanes).map(|_| 0))
        } else {
            // Take a part of the register, or repeat it, and then read its bits afresh.
            let (words, wanted) = (from.in_memory().total_bits() / 32, to.in_memory());
            let source =
                self.cast(Opcode::BitCast, self.bits(value)?, Type::I32.with_lanes(words))?;
            let (count, part) = (wanted.total_bits() / 32, rng.u32(..4));
            let sized =
                self.shuffle([source; 2], (0..count).map(|i| (part * count + i) % words))?;
            self.convert_lanes(self.cast(Opcode::BitCast, sized, wanted)?, to, true)
        }
    }

    pub fn convert_lanes(&self, value: Value<'c>, to: Type, is_signed: bool) -> Result<Value<'c>> {
        let opcode = match (value.ty.is_float, to.is_float) {
            _ if value.ty == to => return Ok(value),
            (true, false) => return self.convert_lanes(self.bits(value)?, to, is_signed),
            // libgcc's routines for this use the register of AArch64's shadow call stack.
            (false, true) if value.ty.bits > 64 => {
                let narrow = self.convert_lanes(value, Type::int(64), is_signed)?;
                return self.convert_lanes(narrow, to, is_signed);
            }
            (false, true) => Opcode::SIToFP,
            (true, true) if to.bits > value.ty.bits => Opcode::FPExt,
            (true, true) => Opcode::FPTrunc,
            (false, false) if to.bits < value.ty.bits => Opcode::Trunc,
            (false, false) if is_signed => Opcode::SExt,
            (false, false) => Opcode::ZExt,
        };
        self.cast(opcode, value, to)
    }

    /// `value` as [`Type::in_memory`], with zero for any NaN.
    pub fn bits(&self, value: Value<'c>) -> Result<Value<'c>> {
        let ints = value.ty.in_memory();
        let value =
            self.convert_lanes(value, Type { is_float: value.ty.is_float, ..ints }, true)?;
        if !value.ty.is_float {
            return Ok(value);
        }
        let is_nan = self.compare_floats(FloatPredicate::UNO, value, value)?;
        self.select(is_nan, self.constant(ints, 0), self.cast(Opcode::BitCast, value, ints)?)
    }
}
