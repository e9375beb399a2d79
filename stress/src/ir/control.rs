//! The jumps that end blocks. Any block may be a target, so many loops have several entries.

use anyhow::{Context as _, Result};
use inkwell::basic_block::BasicBlock;
use inkwell::module::Linkage;
use inkwell::values::InstructionOpcode as Opcode;
use inkwell::{AddressSpace, IntPredicate};

use super::body::Body;
use super::emitter::Value;
use super::types::Type;

impl<'c> Body<'_, 'c> {
    /// Ends `block`. Without fuel it falls through to the next.
    pub fn terminate(&mut self, block: usize) -> Result<()> {
        let (builder, next) = (&self.emit.builder, self.blocks[block + 1]);
        match self.rng.u32(..10) {
            0 => builder.build_unconditional_branch(next)?,
            1..3 => {
                let (targets, choice) = self.choose_among(block, 8)?;
                let numbered = (0..).map(|number| self.emit.i32(number)).zip(targets);
                builder.build_switch(choice.int(), next, &numbered.skip(1).collect::<Vec<_>>())?
            }
            3..5 => return self.computed_goto(block),
            _ => {
                let ty = self.variable().ty.with_lanes(1);
                let (target, mut condition) = (self.target(block), self.condition(ty)?);
                if target <= block {
                    condition = self.emit.binary(Opcode::And, condition, self.burn_fuel()?.1)?;
                }
                builder.build_conditional_branch(condition.int(), self.blocks[target], next)?
            }
        };
        Ok(())
    }

    fn computed_goto(&mut self, block: usize) -> Result<()> {
        let (emit, (targets, choice)) = (self.emit, self.choose_among(block, 4)?);
        // SAFETY: the addresses serve only this function's `indirectbr`, which lists their blocks.
        let addresses = targets.iter().map(|target| unsafe { target.get_address() });
        let addresses: Vec<_> = addresses.collect::<Option<_>>().context("a jump to the entry")?;
        let pointer = emit.context.ptr_type(AddressSpace::default());
        let contents = pointer.const_array(&addresses);
        let table = emit.module.add_global(contents.get_type(), None, "targets");
        table.set_linkage(Linkage::Internal);
        table.set_initializer(&contents);
        let entry = emit.item(pointer.into(), table.as_pointer_value(), choice.int())?;
        let address = emit.builder.build_load(pointer, entry, "")?;
        emit.builder.build_indirect_branch(address, &targets)?;
        Ok(())
    }

    /// `count` targets, a power of two, of which the first is the next block, and which to take.
    fn choose_among(
        &mut self,
        block: usize,
        count: u32,
    ) -> Result<(Vec<BasicBlock<'c>>, Value<'c>)> {
        let mut targets = vec![block + 1];
        targets.extend((1..count).map(|_| self.target(block)));
        let (emit, (fuel, has_fuel)) = (self.emit, self.burn_fuel()?);
        // The fuel varies the choice even where the operand does not change.
        let number = emit.binary(Opcode::Add, self.operand(Type::I32)?, fuel)?;
        let number = emit.immediate(Opcode::And, number, (count - 1).into())?;
        let choice = emit.select(has_fuel, number, emit.constant(Type::I32, 0))?;
        Ok((targets.into_iter().map(|target| self.blocks[target]).collect(), choice))
    }

    /// Often close behind, for tight loops that nest.
    fn target(&mut self, block: usize) -> usize {
        match self.rng.u32(..3) {
            0 => self.rng.usize(block.saturating_sub(1)..=block),
            _ => self.rng.usize(..self.blocks.len()),
        }
    }

    /// The fuel that is left, and whether there is any.
    fn burn_fuel(&self) -> Result<(Value<'c>, Value<'c>)> {
        let (emit, tank) = (self.emit, self.runtime.fuel);
        let fuel = emit.immediate(Opcode::Sub, emit.load(Type::I32, tank)?, 1)?;
        emit.store(tank, fuel)?;
        Ok((fuel, emit.compare_ints(IntPredicate::SGT, fuel, emit.constant(Type::I32, 0))?))
    }
}
