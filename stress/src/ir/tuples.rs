//! NEON's loads, stores and table look-ups, whose operands are two to four consecutive registers.

use anyhow::Result;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicValueEnum, CallSiteValue, InstructionOpcode as Opcode};

use super::body::Body;
use super::emitter::Value;
use super::types::Type;
use crate::pick;
use crate::target::Neon;

impl<'c> Body<'_, 'c> {
    /// A statement on a tuple of vectors as wide as `ty`.
    pub fn use_tuple(&mut self, neon: Neon, ty: Type) -> Result<()> {
        // Integers keep NaNs out of memory, and ARM has no tuples with wider lanes.
        let bits = ty.bits.min(32);
        let ty = Type::int(bits).with_lanes(ty.total_bits() / bits);
        let count = self.rng.u32(2..=4);
        match self.rng.u32(..4) {
            0 => self.load_tuple(neon, ty, count),
            // ARM cannot load one byte into each of several wide registers.
            1 if neon == Neon::AArch64 || bits > 8 => self.load_lane(neon, ty, count),
            2 => self.store_tuple(neon, ty, count),
            _ => self.look_up(neon, count),
        }
    }

    fn load_tuple(&mut self, neon: Neon, ty: Type, count: u32) -> Result<()> {
        let (address, overloads) = self.tuple_address(ty)?;
        let (name, alignment) = match neon {
            Neon::AArch64 => (format!("llvm.aarch64.neon.ld{count}"), None),
            Neon::Arm => (format!("llvm.arm.neon.vld{count}"), Some(self.emit.i32(1).into())),
        };
        let call =
            self.emit.intrinsic(&name, &overloads, [address].into_iter().chain(alignment))?;
        self.assign_tuple(call, ty, count)
    }

    /// Replaces one lane of each register, so the tuple is both read and written.
    fn load_lane(&mut self, neon: Neon, ty: Type, count: u32) -> Result<()> {
        let (emit, (address, overloads)) = (self.emit, self.tuple_address(ty)?);
        let (tuple, lane) = (self.tuple(ty, count)?, self.rng.u32(..ty.lanes));
        let (name, arguments) = match neon {
            Neon::AArch64 => {
                let lane = emit.constant(Type::int(64), lane.into()).llvm;
                (format!("llvm.aarch64.neon.ld{count}lane"), [tuple, vec![lane, address]].concat())
            }
            Neon::Arm => {
                let lane_and_alignment = vec![emit.i32(lane).into(), emit.i32(1).into()];
                let arguments = [vec![address], tuple, lane_and_alignment].concat();
                (format!("llvm.arm.neon.vld{count}lane"), arguments)
            }
        };
        self.assign_tuple(emit.intrinsic(&name, &overloads, arguments)?, ty, count)
    }

    fn store_tuple(&mut self, neon: Neon, ty: Type, count: u32) -> Result<()> {
        let tuple = self.tuple(ty, count)?;
        self.store_all(neon, ty, tuple)
    }

    /// A loop computes each register of a tuple by itself, and then they are stored together.
    pub fn accumulate_tuple(&mut self) -> Result<()> {
        let Some(neon) = self.recipe.processor.neon else { return Ok(()) };
        let (emit, ty) = (self.emit, Type::I32.with_lanes(*pick(&mut self.rng, &[2, 4])));
        let sums =
            (0..self.rng.u32(2..=4)).map(|_| self.temporary(ty)).collect::<Result<Vec<_>>>()?;
        sums.iter().try_for_each(|&sum| self.write(sum, emit.constant(ty, 0)))?;
        let store = |body: &mut Self| {
            let tuple = sums.iter().map(|&sum| Ok(body.read(sum)?.llvm)).collect::<Result<_>>()?;
            body.store_all(neon, ty, tuple)
        };
        self.repeat(|body| {
            for &sum in &sums {
                let term = body.runtime.input(&mut body.rng, ty)?;
                body.write(sum, emit.binary(Opcode::Add, body.read(sum)?, term)?)?;
                match body.rng.u32(..8) {
                    0 => store(body)?,
                    1 => body.statement()?,
                    _ => {}
                }
            }
            Ok(())
        })?;
        store(self)
    }

    fn store_all(&mut self, neon: Neon, ty: Type, tuple: Vec<BasicValueEnum<'c>>) -> Result<()> {
        let (emit, count, (address, [vector, pointer])) =
            (self.emit, tuple.len(), self.tuple_address(ty)?);
        match neon {
            Neon::AArch64 => {
                let arguments = [tuple, vec![address]].concat();
                emit.intrinsic(
                    &format!("llvm.aarch64.neon.st{count}"),
                    &[vector, pointer],
                    arguments,
                )
            }
            Neon::Arm => {
                let arguments = [vec![address], tuple, vec![emit.i32(1).into()]].concat();
                emit.intrinsic(&format!("llvm.arm.neon.vst{count}"), &[pointer, vector], arguments)
            }
        }?;
        Ok(())
    }

    /// Where an index is out of range, the result keeps the lane of one more operand.
    fn look_up(&mut self, neon: Neon, count: u32) -> Result<()> {
        let ty = Type::int(8).with_lanes(if neon == Neon::AArch64 { 16 } else { 8 });
        let (name, overloads) = match neon {
            Neon::AArch64 => (format!("llvm.aarch64.neon.tbx{count}"), vec![self.emit.ty(ty)]),
            Neon::Arm => (format!("llvm.arm.neon.vtbx{count}"), Vec::new()),
        };
        let arguments = self.tuple(ty, count + 2)?;
        self.assign(Value::returned(ty, self.emit.intrinsic(&name, &overloads, arguments)?))
    }

    /// An address, and the types by which an intrinsic that takes it is overloaded.
    fn tuple_address(&mut self, ty: Type) -> Result<(BasicValueEnum<'c>, [BasicTypeEnum<'c>; 2])> {
        let address = self.address(ty)?;
        Ok((address.into(), [self.emit.ty(ty), address.get_type().into()]))
    }

    fn tuple(&mut self, ty: Type, count: u32) -> Result<Vec<BasicValueEnum<'c>>> {
        (0..count).map(|_| Ok(self.operand(ty)?.llvm)).collect()
    }

    fn assign_tuple(&mut self, call: CallSiteValue<'c>, ty: Type, count: u32) -> Result<()> {
        let tuple = call.try_as_basic_value().unwrap_basic().into_struct_value();
        (0..count).try_for_each(|index| {
            self.assign(Value::new(ty, self.emit.builder.build_extract_value(tuple, index, "")?))
        })
    }
}
