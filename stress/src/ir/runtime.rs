//! The fixed part of a program, `runtime.ll`, and the ways to reach its memory.

use anyhow::{Context as _, Result, anyhow};
use fastrand::Rng;
use inkwell::AddressSpace;
use inkwell::basic_block::BasicBlock;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, InstructionOpcode as Opcode, PointerValue};

use super::calls::Callee;
use super::emitter::{Emitter, Value};
use super::types::Type;

/// No access to `@memory` starts beyond this.
const MEMORY_BYTES: u32 = 1024;

pub fn parse(context: &Context) -> Result<Module<'_>> {
    let text = include_str!("runtime.ll");
    let buffer = MemoryBuffer::create_from_memory_range_copy(text.as_bytes(), "random");
    context.create_module_from_ir(buffer).map_err(|message| anyhow!("{message}"))
}

pub struct Runtime<'c> {
    pub fuel: PointerValue<'c>,
    memory: PointerValue<'c>,
    personality: FunctionValue<'c>,
    maybe_unwind: FunctionValue<'c>,
    stir: FunctionValue<'c>,
    round: FunctionValue<'c>,
}

impl<'c> Runtime<'c> {
    pub fn of(module: &Module<'c>) -> Result<Self> {
        let missing = |name| format!("runtime.ll has no @{name}");
        let global = |name| module.get_global(name).with_context(|| missing(name));
        let function = |name| module.get_function(name).with_context(|| missing(name));
        Ok(Self {
            fuel: global("fuel")?.as_pointer_value(),
            memory: global("memory")?.as_pointer_value(),
            personality: function("__gcc_personality_v0")?,
            maybe_unwind: function("maybe_unwind")?,
            stir: function("stir")?,
            round: function("round")?,
        })
    }

    /// The function in which all unwinding starts.
    pub fn thrower(&self) -> Callee<'c> {
        let (parameters, result) = (vec![Type::I32], Type::I32);
        Callee { function: self.maybe_unwind, parameters, result, unwinds: true }
    }

    /// Defines `@round`, which calls each function on fresh input.
    pub fn define_round(&self, emit: &Emitter<'_, 'c>, callees: &[Callee<'c>]) -> Result<()> {
        let mut rng = Rng::with_seed(0);
        emit.builder.position_at_end(emit.context.append_basic_block(self.round, ""));
        for callee in callees {
            let arguments = callee.parameters.iter().map(|&ty| self.input(emit, &mut rng, ty));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            let (pad, next) = (callee.unwinds.then(|| emit.block()), emit.block());
            let result = callee.call(emit, &arguments, pad)?;
            self.observe(emit, self.memory, result)?;
            emit.builder.build_unconditional_branch(next)?;
            if let Some(pad) = pad {
                self.start_pad(emit, pad)?;
                emit.builder.build_unconditional_branch(next)?;
            }
            emit.builder.position_at_end(next);
            emit.builder.build_call(self.stir, &[], "")?;
        }
        emit.builder.build_return(None)?;
        Ok(())
    }

    /// Makes `pad` a landing pad, and continues there.
    pub fn start_pad(&self, emit: &Emitter<'_, 'c>, pad: BasicBlock<'c>) -> Result<()> {
        let pointer = emit.context.ptr_type(AddressSpace::default());
        let exception = emit.context.struct_type(&[pointer.into(), emit.ty(Type::I32)], false);
        emit.builder.position_at_end(pad);
        emit.builder.build_landing_pad(exception, self.personality, &[], true, "")?;
        Ok(())
    }

    /// Where the memory holds a `ty`, chosen by the 32-bit `place`.
    pub fn address(
        &self,
        emit: &Emitter<'_, 'c>,
        ty: Type,
        place: Value<'c>,
    ) -> Result<PointerValue<'c>> {
        let ty = ty.in_memory();
        let count = MEMORY_BYTES * 8 / ty.total_bits();
        let index = emit.immediate(Opcode::And, place, (count - 1).into())?;
        emit.item(emit.ty(ty), self.memory, index.int())
    }

    /// A value that the compiler cannot foresee.
    pub fn input(&self, emit: &Emitter<'_, 'c>, rng: &mut Rng, ty: Type) -> Result<Value<'c>> {
        let address = self.address(emit, ty, emit.constant(Type::I32, rng.i64(..)))?;
        emit.convert(rng, emit.load(ty.in_memory(), address)?, ty)
    }

    /// Makes the checksum depend on `value`. Adding, unlike storing, hides no earlier value.
    pub fn observe(
        &self,
        emit: &Emitter<'_, 'c>,
        address: PointerValue<'c>,
        value: Value<'c>,
    ) -> Result<()> {
        let bits = emit.bits(value)?;
        emit.store(address, emit.binary(Opcode::Add, emit.load(bits.ty, address)?, bits)?)
    }
}
