//! Calls, and invokes with their landing pads.

use anyhow::Result;
use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;

use super::body::Body;
use super::emitter::{Emitter, Value};
use super::types::Type;

pub struct Callee<'c> {
    pub function: FunctionValue<'c>,
    pub parameters: Vec<Type>,
    pub result: Type,
    /// Whether some caller must have a landing pad.
    pub unwinds: bool,
}

#[derive(Clone, Copy)]
pub struct Pad<'c> {
    start: BasicBlock<'c>,
    /// The block that it jumps to. Only invokes before that one may use it, or they could loop.
    continuation: usize,
}

impl<'c> Callee<'c> {
    /// With a `pad` this is an invoke, after which the emitter is in a new block.
    pub fn call(
        &self,
        emit: &Emitter<'_, 'c>,
        arguments: &[Value<'c>],
        pad: Option<BasicBlock<'c>>,
    ) -> Result<Value<'c>> {
        let arguments = arguments.iter().map(|argument| argument.llvm);
        let call = if let Some(pad) = pad {
            let (arguments, next) = (arguments.collect::<Vec<_>>(), emit.block());
            let invoke = emit.builder.build_invoke(self.function, &arguments, next, pad, "")?;
            emit.builder.position_at_end(next);
            invoke
        } else {
            let arguments: Vec<_> = arguments.map(Into::into).collect();
            emit.builder.build_call(self.function, &arguments, "")?
        };
        call.set_call_convention(self.function.get_call_conventions());
        Ok(Value::returned(self.result, call))
    }
}

impl<'c> Body<'_, 'c> {
    /// A statement in `block` that calls `callee`, and may let it unwind through this function.
    pub fn call(&mut self, callee: &Callee<'c>, block: usize) -> Result<()> {
        let catches = callee.unwinds && self.rng.u32(..6) > 0;
        self.signature.unwinds |= callee.unwinds && !catches;
        let pad = catches.then(|| self.pad(block)).transpose()?;
        let arguments = callee.parameters.iter().map(|&ty| self.operand(ty));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        self.assign(callee.call(self.emit, &arguments, pad)?)
    }

    /// Sharing a pad makes several invokes agree on where each value is.
    fn pad(&mut self, block: usize) -> Result<BasicBlock<'c>> {
        let usable = self.pads.last().filter(|pad| pad.continuation > block);
        if let Some(pad) = usable.filter(|_| self.rng.u32(..3) > 0) {
            return Ok(pad.start);
        }
        let builder = &self.emit.builder;
        let (origin, start) = (builder.get_insert_block(), self.emit.block());
        let continuation = self.rng.usize(block + 1..self.blocks.len());
        self.runtime.start_pad(self.emit, start)?;
        for _ in 0..self.rng.u32(..3) {
            self.statement()?;
        }
        builder.build_unconditional_branch(self.blocks[continuation])?;
        builder.position_at_end(origin.expect("a block is being built"));
        self.pads.push(Pad { start, continuation });
        Ok(start)
    }
}
