//! Inkwell's builder, for values whose types are known only at run time.

use std::num::NonZeroU32;

use anyhow::{Context as _, Result};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::types::{BasicTypeEnum, FloatType, IntType, VectorType};
use inkwell::values::{
    BasicValue, BasicValueEnum, CallSiteValue, InstructionOpcode as Opcode, IntValue, PointerValue,
};
use inkwell::{FloatPredicate, IntPredicate};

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

    /// A constant with `number` in every lane, cut to fit.
    pub fn constant(&self, ty: Type, number: i64) -> Value<'c> {
        let lane: BasicValueEnum = if ty.is_float {
            self.float_type(ty.bits).const_float(f64::from(number as i16) / 8.0).into()
        } else {
            self.int_type(ty.bits).const_int(number as u64, true).into()
        };
        match ty.lanes {
            1 => Value::new(ty, lane),
            lanes => Value::new(ty, VectorType::const_vector(&vec![lane; lanes as usize])),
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

    /// A new block at the end of the function being built.
    pub fn block(&self) -> BasicBlock<'c> {
        let function = self.builder.get_insert_block().and_then(BasicBlock::get_parent);
        // Text cannot carry the addresses of unnamed blocks once llc has named another.
        self.context.append_basic_block(function.expect("a function is being built"), "b")
    }
}
