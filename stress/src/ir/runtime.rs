//! The ways to reach the runtime, which `runtime.ll` declares.

use anyhow::{Context as _, Result};
use fastrand::Rng;
use inkwell::basic_block::BasicBlock;
use inkwell::values::{
    BasicMetadataValueEnum, CallSiteValue, FunctionValue, InstructionOpcode as Opcode, PointerValue,
};

use super::Role;
use super::calls::Callee;
use super::emitter::{Emitter, Value};
use super::signature::{Convention, Signature};
use super::types::Type;

/// No access to `@memory` starts beyond this.
const MEMORY_BYTES: u32 = 1024;
const SINK_BYTES: u32 = 64;

/// That of `runtime.ll`, and its name on Windows.
pub const PERSONALITIES: [&str; 2] = ["__gcc_personality_v0", "__gcc_personality_seh0"];

pub struct Runtime<'a, 'c> {
    pub emit: &'a Emitter<'a, 'c>,
    pub fuel: PointerValue<'c>,
    pub landing: PointerValue<'c>,
    pub hazard: PointerValue<'c>,
    memory: PointerValue<'c>,
    sinks: PointerValue<'c>,
}

impl<'a, 'c> Runtime<'a, 'c> {
    pub fn of(emit: &'a Emitter<'a, 'c>) -> Result<Self> {
        let global = |name| {
            let global = emit.module.get_global(name).map(|global| global.as_pointer_value());
            global.with_context(|| format!("runtime.ll has no @{name}"))
        };
        Ok(Self {
            emit,
            fuel: global("fuel")?,
            landing: global("landing")?,
            hazard: global("hazard")?,
            memory: global("memory")?,
            sinks: global("sinks")?,
        })
    }

    fn function(&self, name: &str) -> Result<FunctionValue<'c>> {
        self.emit.module.get_function(name).with_context(|| format!("runtime.ll has no @{name}"))
    }

    pub fn call(
        &self,
        name: &str,
        arguments: &[BasicMetadataValueEnum<'c>],
    ) -> Result<CallSiteValue<'c>> {
        Ok(self.emit.builder.build_call(self.function(name)?, arguments, "")?)
    }

    /// The function in which all unwinding starts.
    pub fn thrower(&self) -> Result<Callee<'c>> {
        let (parameters, result) = (vec![Type::I32], Some(Type::I32));
        let signature = Signature { parameters, result, convention: Convention::C };
        Ok(Callee { function: self.function("maybe_unwind")?, signature, unwinds: true })
    }

    /// Defines the function that plays a round: it calls each of `callees` on fresh input.
    pub fn define_entry(&self, role: Role, callees: &[Callee<'c>]) -> Result<()> {
        let (emit, mut rng) = (self.emit, Rng::with_seed(0));
        let ty = emit.context.i32_type().fn_type(&[], false);
        let entry = emit.module.add_function(role.name(), ty, None);
        emit.builder.position_at_end(emit.context.append_basic_block(entry, ""));
        for (index, callee) in (0..).zip(callees) {
            let arguments = callee.signature.parameters.iter().map(|&ty| self.input(&mut rng, ty));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            let (pad, next) = (callee.unwinds.then(|| emit.block()), emit.block());
            if let Some(result) = callee.result(callee.call(emit, &arguments, pad)?) {
                self.observe(self.memory, result)?;
            }
            emit.jump(next)?;
            if let Some(pad) = pad {
                self.start_pad(pad)?;
                emit.jump(next)?;
            }
            emit.builder.position_at_end(next);
            self.call("report", &[emit.i32(index).into()])?;
        }
        emit.builder.build_return(Some(&emit.i32(1)))?;
        Ok(())
    }

    /// Makes `pad` a landing pad, and continues there.
    pub fn start_pad(&self, pad: BasicBlock<'c>) -> Result<()> {
        let (emit, personality) = (
            self.emit,
            self.function(PERSONALITIES[0]).or_else(|_| self.function(PERSONALITIES[1]))?,
        );
        let exception =
            emit.context.struct_type(&[emit.pointer().into(), emit.ty(Type::I32)], false);
        emit.builder.position_at_end(pad);
        emit.builder.build_landing_pad(exception, personality, &[], true, "")?;
        Ok(())
    }

    /// Where the memory holds a `ty`, chosen by the 32-bit `place`.
    pub fn address(&self, ty: Type, place: Value<'c>) -> Result<PointerValue<'c>> {
        let (emit, ty) = (self.emit, ty.in_memory());
        let count = MEMORY_BYTES * 8 / ty.total_bits();
        let index = emit.immediate(Opcode::And, place, (count - 1).into())?;
        emit.item(emit.ty(ty), self.memory, index.int())
    }

    pub fn fixed_address(&self, rng: &mut Rng, ty: Type) -> Result<PointerValue<'c>> {
        self.address(ty, self.emit.constant(Type::I32, rng.i64(..)))
    }

    /// The first or the second of two places that take any value.
    pub fn sink(&self, index: u32) -> Result<PointerValue<'c>> {
        self.emit.item(self.emit.ty(Type::int(8)), self.sinks, self.emit.i32(index * SINK_BYTES))
    }

    /// A value that the compiler cannot foresee.
    pub fn input(&self, rng: &mut Rng, ty: Type) -> Result<Value<'c>> {
        let loaded = self.emit.load(ty.in_memory(), self.fixed_address(rng, ty)?)?;
        self.emit.convert(rng, loaded, ty)
    }

    /// Makes the checksum depend on `value`. Adding, unlike storing, hides no earlier value.
    pub fn observe(&self, address: PointerValue<'c>, value: Value<'c>) -> Result<()> {
        let (emit, bits) = (self.emit, self.emit.bits(value)?);
        emit.store(address, emit.binary(Opcode::Add, emit.load(bits.ty, address)?, bits)?)
    }
}
