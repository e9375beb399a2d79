//! Inkwell's builder, for values whose types are known only at run time.

use std::num::NonZeroU32;

use anyhow::{Context as _, Result};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::llvm_sys::core::LLVMBuildFreeze;
use inkwell::module::{Linkage, Module};
use inkwell::types::{BasicTypeEnum, FloatType, IntType, PointerType, VectorType};
use inkwell::values::{
    AsValueRef, BasicValue, BasicValueEnum, CallSiteValue, InstructionOpcode as Opcode,
    InstructionValue, IntValue, PointerValue,
};
use inkwell::{AddressSpace, FloatPredicate, IntPredicate};

use super::types::Type;

#[derive(Clone, Copy)]
pub struct Value<'c> {
    pub ty: Type,
    pub llvm: BasicValueEnum<'c>,
}

impl<'c> Value<'c> {
    pub fn new(ty: Type, llvm: impl BasicValue<'c>) -> Self {
        Self { ty, llvm: llvm.as_basic_value_enum() }
    }

    pub fn returned(ty: Type, call: CallSiteValue<'c>) -> Self {
        Self::new(ty, call.try_as_basic_value().unwrap_basic())
    }

    pub fn int(self) -> IntValue<'c> {
        self.llvm.into_int_value()
    }
}

pub struct Emitter<'a, 'c> {
    pub context: &'c Context,
    pub module: &'a Module<'c>,
    pub builder: Builder<'c>,
}

impl<'a, 'c> Emitter<'a, 'c> {
    pub fn new(context: &'c Context, module: &'a Module<'c>) -> Self {
        Self { context, module, builder: context.create_builder() }
    }

    pub fn ty(&self, ty: Type) -> BasicTypeEnum<'c> {
        match (ty.is_float, ty.is_vector()) {
            (false, false) => self.int_type(ty.bits).into(),
            (false, true) => self.int_type(ty.bits).vec_type(ty.lanes).into(),
            (true, false) => self.float_type(ty.bits).into(),
            (true, true) => self.float_type(ty.bits).vec_type(ty.lanes).into(),
        }
    }

    fn int_type(&self, bits: u32) -> IntType<'c> {
        let ty = NonZeroU32::new(bits).map(|bits| self.context.custom_width_int_type(bits));
        ty.and_then(Result::ok).expect("every width in use is one that LLVM has")
    }

    fn float_type(&self, bits: u32) -> FloatType<'c> {
        match bits {
            32 => self.context.f32_type(),
            64 => self.context.f64_type(),
            _ => self.context.x86_f80_type(),
        }
    }

    pub fn pointer(&self) -> PointerType<'c> {
        self.context.ptr_type(AddressSpace::default())
    }

    /// A constant with `number` in every lane, cut to fit.
    pub fn constant(&self, ty: Type, number: i64) -> Value<'c> {
        self.constant_lanes(ty, &[number])
    }

    /// A constant whose lanes go round `numbers`.
    pub fn constant_lanes(&self, ty: Type, numbers: &[i64]) -> Value<'c> {
        let lane = |&number: &i64| -> BasicValueEnum {
            if ty.is_float {
                self.float_type(ty.bits).const_float(f64::from(number as i16) / 8.0).into()
            } else {
                self.int_type(ty.bits).const_int(number as u64, true).into()
            }
        };
        let lanes: Vec<_> = numbers.iter().cycle().take(ty.lanes as usize).map(lane).collect();
        match lanes[..] {
            [lane] => Value::new(ty, lane),
            _ => Value::new(ty, VectorType::const_vector(&lanes)),
        }
    }

    pub fn i32(&self, number: u32) -> IntValue<'c> {
        self.context.i32_type().const_int(number.into(), false)
    }

    pub fn binary(&self, opcode: Opcode, a: Value<'c>, b: Value<'c>) -> Result<Value<'c>> {
        Ok(Value::new(a.ty, self.builder.build_binop(opcode, a.llvm, b.llvm, "")?))
    }

    pub fn immediate(&self, opcode: Opcode, a: Value<'c>, number: i64) -> Result<Value<'c>> {
        self.binary(opcode, a, self.constant(a.ty, number))
    }

    /// Adds `value` to `sum` so that the order of the terms matters.
    pub fn accumulate(&self, sum: Value<'c>, value: Value<'c>) -> Result<Value<'c>> {
        self.binary(Opcode::Xor, self.immediate(Opcode::Mul, sum, 3)?, value)
    }

    pub fn freeze(&self, value: Value<'c>) -> Value<'c> {
        // SAFETY: the builder has a position, and the result has the type of its operand.
        let frozen = unsafe {
            let (builder, operand) = (self.builder.as_mut_ptr(), value.llvm.as_value_ref());
            BasicValueEnum::new(LLVMBuildFreeze(builder, operand, c"".as_ptr()))
        };
        Value::new(value.ty, frozen)
    }

    pub fn cast(&self, opcode: Opcode, value: Value<'c>, to: Type) -> Result<Value<'c>> {
        Ok(Value::new(to, self.builder.build_cast(opcode, value.llvm, self.ty(to), "")?))
    }

    pub fn compare_ints(&self, how: IntPredicate, a: Value<'c>, b: Value<'c>) -> Result<Value<'c>> {
        let ty = Type::int(1).with_lanes(a.ty.lanes);
        Ok(if a.ty.is_vector() {
            let [a, b] = [a, b].map(|value| value.llvm.into_vector_value());
            Value::new(ty, self.builder.build_int_compare(how, a, b, "")?)
        } else {
            Value::new(ty, self.builder.build_int_compare(how, a.int(), b.int(), "")?)
        })
    }

    pub fn compare_floats(
        &self,
        how: FloatPredicate,
        a: Value<'c>,
        b: Value<'c>,
    ) -> Result<Value<'c>> {
        let ty = Type::int(1).with_lanes(a.ty.lanes);
        Ok(if a.ty.is_vector() {
            let [a, b] = [a, b].map(|value| value.llvm.into_vector_value());
            Value::new(ty, self.builder.build_float_compare(how, a, b, "")?)
        } else {
            let [a, b] = [a, b].map(|value| value.llvm.into_float_value());
            Value::new(ty, self.builder.build_float_compare(how, a, b, "")?)
        })
    }

    pub fn select(&self, mask: Value<'c>, a: Value<'c>, b: Value<'c>) -> Result<Value<'c>> {
        let chosen = if mask.ty.is_vector() {
            self.builder.build_select(mask.llvm.into_vector_value(), a.llvm, b.llvm, "")?
        } else {
            self.builder.build_select(mask.int(), a.llvm, b.llvm, "")?
        };
        Ok(Value::new(a.ty, chosen))
    }

    /// `lanes` counts through `a` and then `b`.
    pub fn shuffle(
        &self,
        [a, b]: [Value<'c>; 2],
        lanes: impl Iterator<Item = u32>,
    ) -> Result<Value<'c>> {
        let lanes: Vec<_> = lanes.map(|lane| self.i32(lane)).collect();
        let ty = a.ty.with_lanes(lanes.len() as u32);
        let [a, b] = [a, b].map(|value| value.llvm.into_vector_value());
        let lanes = VectorType::const_vector(&lanes);
        Ok(Value::new(ty, self.builder.build_shuffle_vector(a, b, lanes, "")?))
    }

    pub fn extract(&self, vector: Value<'c>, lane: u32) -> Result<Value<'c>> {
        let (ty, vector) = (vector.ty.with_lanes(1), vector.llvm.into_vector_value());
        Ok(Value::new(ty, self.builder.build_extract_element(vector, self.i32(lane), "")?))
    }

    pub fn insert(&self, vector: Value<'c>, lane: u32, value: Value<'c>) -> Result<Value<'c>> {
        let (ty, vector) = (vector.ty, vector.llvm.into_vector_value());
        Ok(Value::new(
            ty,
            self.builder.build_insert_element(vector, value.llvm, self.i32(lane), "")?,
        ))
    }

    pub fn load(&self, ty: Type, address: PointerValue<'c>) -> Result<Value<'c>> {
        Ok(Value::new(ty, self.builder.build_load(self.ty(ty), address, "")?))
    }

    pub fn store(&self, address: PointerValue<'c>, value: Value<'c>) -> Result<()> {
        self.builder.build_store(address, value.llvm)?;
        Ok(())
    }

    pub fn load_volatile(
        &self,
        ty: BasicTypeEnum<'c>,
        address: PointerValue<'c>,
    ) -> Result<BasicValueEnum<'c>> {
        let loaded = self.builder.build_load(ty, address, "")?;
        instruction(loaded).set_volatile(true)?;
        Ok(loaded)
    }

    pub fn store_volatile(
        &self,
        address: PointerValue<'c>,
        value: BasicValueEnum<'c>,
    ) -> Result<()> {
        Ok(self.builder.build_store(address, value)?.set_volatile(true)?)
    }

    /// One of `addresses`, from a table that the compiler cannot see through.
    pub fn look_up(
        &self,
        addresses: &[PointerValue<'c>],
        index: Value<'c>,
    ) -> Result<PointerValue<'c>> {
        let contents = self.pointer().const_array(addresses);
        let table = self.module.add_global(contents.get_type(), None, "targets");
        table.set_linkage(Linkage::Internal);
        table.set_initializer(&contents);
        let entry = self.item(self.pointer().into(), table.as_pointer_value(), index.int())?;
        Ok(self.builder.build_load(self.pointer(), entry, "")?.into_pointer_value())
    }

    /// The address of item `index` in an array of `item`s at `base`.
    pub fn item(
        &self,
        item: BasicTypeEnum<'c>,
        base: PointerValue<'c>,
        index: IntValue<'c>,
    ) -> Result<PointerValue<'c>> {
        // SAFETY: LLVM needs the indices to suit the type, and a single index suits every type.
        Ok(unsafe { self.builder.build_gep(item, base, &[index], "") }?)
    }

    /// Calls the intrinsic that `name` stands for at the types `overloads`.
    pub fn intrinsic(
        &self,
        name: &str,
        overloads: &[BasicTypeEnum<'c>],
        arguments: impl IntoIterator<Item = BasicValueEnum<'c>>,
    ) -> Result<CallSiteValue<'c>> {
        let function =
            Intrinsic::find(name).and_then(|i| i.get_declaration(self.module, overloads));
        let function = function.with_context(|| format!("LLVM has no intrinsic {name}"))?;
        let arguments: Vec<_> = arguments.into_iter().map(Into::into).collect();
        Ok(self.builder.build_call(function, &arguments, "")?)
    }

    pub fn current_block(&self) -> BasicBlock<'c> {
        self.builder.get_insert_block().expect("a block is being built")
    }

    /// A new block at the end of the function being built.
    pub fn block(&self) -> BasicBlock<'c> {
        let function = self.current_block().get_parent().expect("a block is in a function");
        // Text cannot carry the addresses of unnamed blocks once llc has named another.
        self.context.append_basic_block(function, "b")
    }

    pub fn jump(&self, target: BasicBlock<'c>) -> Result<()> {
        self.builder.build_unconditional_branch(target)?;
        Ok(())
    }

    pub fn continue_in(&self, next: BasicBlock<'c>) -> Result<()> {
        self.jump(next)?;
        self.builder.position_at_end(next);
        Ok(())
    }

    /// Says how often the branch that ends `block` goes either way.
    pub fn weigh(&self, block: BasicBlock<'c>, weights: [u32; 2]) -> Result<()> {
        let [first, second] = weights.map(|weight| self.i32(weight).into());
        let name = self.context.metadata_string("branch_weights").into();
        let node = self.context.metadata_node(&[name, first, second]);
        let branch = block.get_terminator().context("the block has no branch")?;
        Ok(branch.set_metadata(node, self.context.get_kind_id("prof"))?)
    }

    pub fn ret(&self, result: Option<Value<'c>>) -> Result<()> {
        self.builder.build_return(result.as_ref().map(|value| &value.llvm as &dyn BasicValue))?;
        Ok(())
    }
}

/// The instruction that defines `value`, which must have one.
pub fn instruction(value: BasicValueEnum<'_>) -> InstructionValue<'_> {
    value.as_instruction_value().expect("loads and allocas are never folded")
}
