//! Calls: direct, through a table, and in tail position.

use anyhow::Result;
use inkwell::basic_block::BasicBlock;
use inkwell::values::{
    CallSiteValue, FunctionValue, InstructionOpcode as Opcode, LLVMTailCallKind, OperandBundle,
    PointerValue,
};

use super::Role;
use super::body::Body;
use super::emitter::{Emitter, Value};
use super::flags::KCFI_TYPE;
use super::signature::{Convention, Signature};
use super::types::Type;
use crate::feature::Feature;
use crate::target::Architecture;
use crate::{one_in, pick};

#[derive(Clone)]
pub struct Callee<'c> {
    pub function: FunctionValue<'c>,
    pub signature: Signature,
    /// Whether some caller must have a landing pad.
    pub unwinds: bool,
}

#[derive(Clone)]
pub struct TailCall<'c> {
    candidates: [Callee<'c>; 2],
    /// One of them, if it is loaded at the start and so live throughout.
    early_target: Option<PointerValue<'c>>,
}

impl<'c> Callee<'c> {
    /// With a `pad` this is an invoke, after which the emitter is in a new block.
    pub fn call(
        &self,
        emit: &Emitter<'_, 'c>,
        arguments: &[Value<'c>],
        pad: Option<BasicBlock<'c>>,
    ) -> Result<CallSiteValue<'c>> {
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
        Ok(call)
    }

    pub fn result(&self, call: CallSiteValue<'c>) -> Option<Value<'c>> {
        self.signature.result.map(|ty| Value::returned(ty, call))
    }
}

impl<'c> Body<'_, 'c> {
    /// A statement in `block` that calls something, which may unwind through this function.
    pub fn call(&mut self, block: usize) -> Result<()> {
        let Some(callee) = self.rng.choice(&self.callees).cloned() else {
            return self.call_runtime();
        };
        let catches = callee.unwinds && !one_in(&mut self.rng, 6);
        self.this.unwinds |= callee.unwinds && !catches;
        let pad = catches.then(|| self.pad(block)).transpose()?;
        let arguments = self.arguments(&callee)?;
        let rarity = if self.has(Feature::Kcfi) { 1 } else { 4 };
        let call = if !callee.unwinds && one_in(&mut self.rng, rarity) {
            let target = self.load_target([&callee; 2])?;
            self.call_through(target, &callee, &arguments, self.has(Feature::Kcfi))?
        } else {
            callee.call(self.emit, &arguments, pad)?
        };
        callee.result(call).map_or(Ok(()), |result| self.assign(result))
    }

    /// A call that does little but clobber the scratch registers.
    pub fn call_runtime(&mut self) -> Result<()> {
        let argument = self.operand(Type::I32)?;
        self.absorb(Value::returned(Type::I32, self.runtime.call("mix", &[argument.llvm.into()])?))
    }

    pub fn arguments(&mut self, callee: &Callee<'c>) -> Result<Vec<Value<'c>>> {
        callee.signature.parameters.iter().map(|&ty| self.operand(ty)).collect()
    }

    /// Each of `earlier` has this function's signature.
    pub fn prepare_tail_call(&mut self, earlier: &[Callee<'c>]) -> Result<TailCall<'c>> {
        let candidates = [(); 2].map(|()| pick(&mut self.rng, earlier).clone());
        let early_target = self.rng.bool().then(|| self.load_target(candidates.each_ref()));
        Ok(TailCall { early_target: early_target.transpose()?, candidates })
    }

    pub fn make_tail_call(&mut self, tail_call: &TailCall<'c>) -> Result<()> {
        let TailCall { candidates, early_target } = tail_call;
        let callee = &candidates[0];
        self.this.unwinds |= candidates.iter().any(|candidate| candidate.unwinds);
        let preserves_scratch = matches!(
            callee.signature.convention,
            Convention::PreserveMost | Convention::PreserveAll
        );
        // KCFI's check comes after the epilogue, and would destroy one of them.
        let is_checked = self.has(Feature::Kcfi) && !preserves_scratch;
        // The epilogue would put the old arguments back.
        let preserves_arguments =
            preserves_scratch && self.recipe.processor.architecture != Architecture::AArch64;
        let arguments = match preserves_arguments || one_in(&mut self.rng, 4) {
            true => self.parameters(),
            false => self.arguments(callee)?,
        };
        let call = match early_target {
            Some(target) => self.call_through(*target, callee, &arguments, is_checked)?,
            None if self.rng.bool() => callee.call(self.emit, &arguments, None)?,
            None => {
                let target = self.load_target(candidates.each_ref())?;
                self.call_through(target, callee, &arguments, is_checked)?
            }
        };
        if self.role == Role::Subject {
            call.set_tail_call_kind(LLVMTailCallKind::LLVMTailCallKindMustTail);
        }
        self.emit.ret(callee.result(call))
    }

    fn load_target(&mut self, candidates: [&Callee<'c>; 2]) -> Result<PointerValue<'c>> {
        let addresses =
            candidates.map(|callee| callee.function.as_global_value().as_pointer_value());
        let index = self.emit.immediate(Opcode::And, self.operand(Type::I32)?, 1)?;
        self.emit.look_up(&addresses, index)
    }

    /// Calls `target`, which is like `callee`, and has KCFI check that if asked.
    fn call_through(
        &self,
        target: PointerValue<'c>,
        Callee { function, .. }: &Callee<'c>,
        arguments: &[Value<'c>],
        is_checked: bool,
    ) -> Result<CallSiteValue<'c>> {
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.llvm.into()).collect();
        let check = || OperandBundle::create("kcfi", &[self.emit.i32(KCFI_TYPE).into()]);
        let call = self.emit.builder.build_indirect_call_with_operand_bundles(
            function.get_type(),
            target,
            &arguments,
            (is_checked && self.role == Role::Subject).then(check).as_slice(),
            "",
        )?;
        call.set_call_convention(function.get_call_conventions());
        Ok(call)
    }
}
