//! Landing pads, with φs and arithmetic on them.

use anyhow::Result;
use inkwell::basic_block::BasicBlock;

use super::body::{Body, Variable};

#[derive(Clone, Copy)]
pub struct Pad<'c> {
    start: BasicBlock<'c>,
    /// The block that it jumps to. Only invokes before that one may use it, or they could loop.
    continuation: usize,
}

impl<'c> Body<'_, 'c> {
    /// For an invoke in `block`. Sharing a pad makes several agree on where each value is.
    pub fn pad(&mut self, block: usize) -> Result<BasicBlock<'c>> {
        let usable = self.pads.last().filter(|pad| pad.continuation > block);
        match usable.filter(|_| self.rng.u32(..3) > 0) {
            Some(pad) => Ok(pad.start),
            None => self.new_pad(block, &[]),
        }
    }

    /// Each path gives some variables values of its own, so that they are φs in the one pad.
    pub fn invoke_on_two_paths(&mut self, block: usize) -> Result<()> {
        let mut pairs = Vec::new();
        for _ in 0..self.rng.u32(1..4) {
            let first = self.variable();
            pairs.push([first, self.variable_of(first.ty).unwrap_or(first)]);
        }
        let (emit, pad, thrower) =
            (self.emit, self.new_pad(block, &pairs)?, self.runtime.thrower()?);
        let (paths, join) = (self.toss()?, emit.block());
        for path in paths {
            emit.builder.position_at_end(path);
            for &variable in pairs.iter().flatten() {
                let value = self.runtime.input(&mut self.rng, variable.ty)?;
                self.write(variable, value)?;
            }
            self.statements(1)?;
            thrower.call(emit, &self.arguments(&thrower)?, Some(pad))?;
            emit.jump(join)?;
        }
        emit.builder.position_at_end(join);
        Ok(())
    }

    /// The pad starts by combining each of `pairs`. Both die there, which draws LLVM to move that
    /// instruction up to the φs.
    fn new_pad(&mut self, block: usize, pairs: &[[Variable<'c>; 2]]) -> Result<BasicBlock<'c>> {
        let (origin, start) = (self.emit.current_block(), self.emit.block());
        let continuation = self.rng.usize(block + 1..self.blocks.len());
        self.runtime.start_pad(start)?;
        for &[first, second] in pairs {
            let combined = self.combine(self.read(first)?, self.read(second)?)?;
            let fresh = self.constant(second.ty);
            self.write(second, fresh)?;
            self.write(first, combined)?;
        }
        self.statements(2)?;
        self.emit.jump(self.blocks[continuation])?;
        self.emit.builder.position_at_end(origin);
        self.pads.push(Pad { start, continuation });
        Ok(start)
    }
}
