//! Branches and loops. Any numbered block may be a target, so many loops have several entries.

use anyhow::{Context as _, Result};
use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::values::InstructionOpcode as Opcode;

use super::body::Body;
use super::emitter::Value;
use super::types::Type;

impl<'c> Body<'_, 'c> {
    /// Ends `block`. Without fuel it falls through to the next.
    pub fn terminate(&mut self, block: usize) -> Result<()> {
        let (builder, next) = (&self.emit.builder, self.blocks[block + 1]);
        match self.rng.u32(..if self.is_large { 10 } else { 30 }) {
            0 | 10.. => builder.build_unconditional_branch(next)?,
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

    /// Ends the current block with a jump to either of two new ones, each taken half the time.
    pub fn toss(&mut self) -> Result<[BasicBlock<'c>; 2]> {
        let targets = [self.emit.block(), self.emit.block()];
        let input = self.runtime.input(&mut self.rng, Type::I32)?;
        self.branch_on_bits(input, 1, targets)?;
        Ok(targets)
    }

    /// Jumps to the first target if `value` has none of the bits of `mask`.
    pub fn branch_on_bits(
        &self,
        value: Value<'c>,
        mask: i64,
        [none, some]: [BasicBlock<'c>; 2],
    ) -> Result<()> {
        let (emit, bits) = (self.emit, self.emit.immediate(Opcode::And, value, mask)?);
        let is_clear = emit.compare_ints(IntPredicate::EQ, bits, emit.constant(value.ty, 0))?;
        emit.builder.build_conditional_branch(is_clear.int(), none, some)?;
        Ok(())
    }

    /// On Hexagon this is a hardware loop, whose back edge has no room for the copies of its φs.
    pub fn counted_loop(&mut self) -> Result<()> {
        self.repeat(|body| {
            body.statements(10)?;
            let first = body.variable();
            body.rotate(first)?;
            body.statements(4)
        })
    }

    /// A loop that runs one to four times, as is known on entering it.
    pub fn repeat(&mut self, contents: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (emit, counter) = (self.emit, self.temporary(Type::I32)?);
        let input = self.runtime.input(&mut self.rng, Type::I32)?;
        self.write(
            counter,
            emit.immediate(Opcode::Add, emit.immediate(Opcode::And, input, 3)?, 1)?,
        )?;
        let head = emit.block();
        emit.continue_in(head)?;
        contents(self)?;
        let (left, exit) = (emit.immediate(Opcode::Sub, self.read(counter)?, 1)?, emit.block());
        self.write(counter, left)?;
        self.branch_on_bits(left, -1, [exit, head])?;
        emit.builder.position_at_end(exit);
        Ok(())
    }

    fn computed_goto(&mut self, block: usize) -> Result<()> {
        let (emit, (targets, choice)) = (self.emit, self.choose_among(block, 4)?);
        // SAFETY: the addresses serve only this function's `indirectbr`, which lists their blocks.
        let addresses = targets.iter().map(|target| unsafe { target.get_address() });
        let addresses: Vec<_> = addresses.collect::<Option<_>>().context("a jump to the entry")?;
        let address = emit.look_up(&addresses, choice)?;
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
