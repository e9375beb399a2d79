//! Objects in the frame, and cold branches that alone need one. LLVM moves the prologue and the
//! epilogue there, to where scratch registers are live.

use anyhow::Result;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicValue, InstructionOpcode as Opcode, PointerValue};

use super::Role;
use super::body::Body;
use super::emitter::{Value, instruction};
use super::types::Type;
use crate::feature::Feature;
use crate::{one_in, pick};

/// In bytes: around the limits of immediate offsets, and of stack probes that need no loop.
const SIZES: [u32; 8] = [64, 600, 2100, 5000, 20_000, 40_000, 70_000, 150_000];
const ALIGNMENTS: [u32; 8] = [4, 4, 4, 8, 16, 32, 64, 4096];

impl<'c> Body<'_, 'c> {
    /// `count` items in the fixed part of the frame. `mem2reg` leaves only arrays there.
    pub fn frame_object(&self, item: BasicTypeEnum<'c>, count: u32) -> Result<PointerValue<'c>> {
        let builder = self.emit.context.create_builder();
        builder.position_before(&self.entry.get_terminator().expect("the entry jumps on"));
        Ok(builder.build_array_alloca(item, self.emit.i32(count), "")?)
    }

    /// Where a variable lives. A few of a large function's stay in memory.
    pub fn home(&mut self, ty: Type) -> Result<PointerValue<'c>> {
        let item = self.emit.ty(ty);
        match self.rng.u32(..50) {
            0 if self.is_large && self.has(Feature::VariableFrames) => {
                self.variable_object(item, 1)
            }
            1 if self.is_large => self.frame_object(item, 3),
            _ => self.frame_object(item, 1),
        }
    }

    /// At least `least` items, but the compiler cannot foresee how many. The reference does
    /// without: on Hexagon, LLVM can spill through the base pointer before setting it.
    fn variable_object(&mut self, item: BasicTypeEnum<'c>, least: u32) -> Result<PointerValue<'c>> {
        let input = self.runtime.input(&mut self.rng, Type::I32)?;
        if self.role == Role::Reference {
            return self.frame_object(item, least);
        }
        let extra = self.emit.immediate(Opcode::And, input, 7)?;
        let count = self.emit.immediate(Opcode::Add, extra, least.into())?;
        Ok(self.emit.builder.build_array_alloca(item, count.int(), "")?)
    }

    /// Only the weights are cold: it is taken half the time.
    pub fn cold_branch(&mut self, block: usize) -> Result<()> {
        let (emit, origin) = (self.emit, self.emit.current_block());
        let [cold, join] = self.toss()?;
        emit.weigh(origin, [1, *pick(&mut self.rng, &[20, 2000, 2000])])?;
        emit.builder.position_at_end(cold);
        self.statements(1)?;
        match self.rng.u32(..8) {
            0 => self.call(block)?,
            1 => self.call_runtime()?,
            2 => self.repeat(Self::call_runtime)?,
            _ => self.use_array()?,
        }
        self.statements(1)?;
        if one_in(&mut self.rng, 4) {
            self.finish()?;
        } else {
            emit.jump(join)?;
        }
        emit.builder.position_at_end(join);
        Ok(())
    }

    /// Passes a value through an array, which may be large, over-aligned or of variable size.
    fn use_array(&mut self) -> Result<()> {
        let (emit, item) = (self.emit, self.emit.ty(Type::I32));
        let count = pick(&mut self.rng, &SIZES) / 4 + self.rng.u32(..16);
        let alignment = *pick(&mut self.rng, &ALIGNMENTS);
        let pointer = [emit.pointer().into()];
        let (array, saved_stack) = if self.has(Feature::VariableFrames) && self.rng.bool() {
            let saved = emit.intrinsic("llvm.stacksave", &pointer, [])?;
            (self.variable_object(item, count)?, saved.try_as_basic_value().basic())
        } else {
            (self.frame_object(item, count)?, None)
        };
        instruction(array.as_basic_value_enum()).set_alignment(alignment)?;

        let index = emit.immediate(Opcode::And, self.operand(Type::I32)?, 7)?;
        let index = emit.immediate(Opcode::Add, index, self.rng.u32(1..count - 8).into())?;
        let address = emit.item(item, array, index.int())?;
        emit.store_volatile(address, self.operand(Type::I32)?.llvm)?;
        if !one_in(&mut self.rng, 3) {
            let [count, alignment] = [count, alignment].map(|number| emit.i32(number).into());
            self.runtime.call("touch", &[array.into(), count, alignment])?;
        }
        self.absorb(Value::new(Type::I32, emit.load_volatile(item, address)?))?;
        if saved_stack.is_some() {
            emit.intrinsic("llvm.stackrestore", &pointer, saved_stack)?;
        }
        Ok(())
    }
}
