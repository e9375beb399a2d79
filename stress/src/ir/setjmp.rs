//! `sigsetjmp`, and a second return from it after a fault, a signal or a plain `siglongjmp`.
//!
//! A variable that changes between the two returns would be indeterminate, so that stretch only
//! stores variables as they are.

use anyhow::Result;
use inkwell::values::InstructionOpcode as Opcode;

use super::body::Body;
use super::emitter::Value;
use super::types::Type;
use crate::one_in;

impl<'c> Body<'_, 'c> {
    pub fn setjmp_within(&mut self) -> Result<()> {
        let loaded = self.return_twice()?;
        self.absorb(loaded)
    }

    /// No variable is live at the interruption, though the second return needs them all.
    pub fn setjmp_and_return(&mut self) -> Result<()> {
        let loaded = self.return_twice()?;
        let result = self.this.signature.result;
        let result = result.map(|ty| self.emit.convert(&mut self.rng, loaded, ty)).transpose()?;
        self.emit.ret(result)
    }

    /// Gives what the interrupted code yields in the end.
    fn return_twice(&mut self) -> Result<Value<'c>> {
        let (emit, runtime) = (self.emit, self.runtime);
        let values = self.variables.iter().map(|&variable| self.read(variable));
        let values = values.collect::<Result<Vec<_>>>()?;
        // A use here keeps LLVM from sinking a value's computation to where it would run twice.
        for value in &values {
            emit.store_volatile(runtime.sink(0)?, value.llvm)?;
        }
        emit.store_volatile(runtime.hazard, emit.pointer().const_null().into())?;
        let status = runtime.call("__sigsetjmp", &[runtime.landing.into(), emit.i32(1).into()])?;

        let (second, both) = (emit.block(), emit.block());
        self.branch_on_bits(Value::returned(Type::I32, status), 1, [both, second])?;
        emit.builder.position_at_end(second);
        runtime.observe(
            runtime.fixed_address(&mut self.rng, Type::I32)?,
            emit.constant(Type::I32, 1),
        )?;
        emit.continue_in(both)?;
        for value in values.into_iter().filter(|value| value.ty == value.ty.in_memory()) {
            emit.store_volatile(runtime.fixed_address(&mut self.rng, value.ty)?, value.llvm)?;
        }

        // What follows a loop cannot be scheduled ahead of it.
        let sum = self.temporary(Type::I32)?;
        self.write(sum, emit.constant(Type::I32, 0))?;
        self.repeat(|body| {
            if one_in(&mut body.rng, 3) {
                runtime.call("maybe_interrupt", &[emit.i32(body.rng.u32(..2)).into()])?;
            }
            let address = emit.load_volatile(emit.pointer().into(), runtime.hazard)?;
            let loaded = emit.load_volatile(emit.ty(Type::I32), address.into_pointer_value())?;
            body.write(
                sum,
                emit.binary(Opcode::Add, body.read(sum)?, Value::new(Type::I32, loaded))?,
            )
        })?;
        self.read(sum)
    }
}
