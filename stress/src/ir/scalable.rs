//! More of SVE's vectors and predicates than there are registers, live across a loop and its calls.
//! The operations are in `scalable.ll`.

use anyhow::Result;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, PointerValue};

use super::body::Body;
use super::emitter::Value;
use super::types::Type;
use crate::pick;

const OPERATIONS: [&str; 9] = [
    "vector_add",
    "vector_multiply",
    "vector_shift",
    "vector_neon",
    "vector_tuple2",
    "vector_tuple3",
    "vector_tuple4",
    "vector_leaf",
    "vector_call",
];

#[derive(Clone, Copy)]
struct Scalable<'c> {
    ty: BasicTypeEnum<'c>,
    home: PointerValue<'c>,
}

impl<'c> Body<'_, 'c> {
    pub fn scalable_vectors(&mut self, block: usize) -> Result<()> {
        let (mut vectors, mut predicates) = (Vec::new(), Vec::new());
        for _ in 0..*pick(&mut self.rng, &[3, 8, 20, 36]) {
            let seed = self.runtime.input(&mut self.rng, Type::I32)?;
            vectors.push(self.keep(self.apply("vector_start", &[seed.llvm.into()])?)?);
        }
        for _ in 0..*pick(&mut self.rng, &[1, 4, 10, 18]) {
            let inputs = [self.any_of(&vectors)?, self.any_of(&vectors)?];
            predicates.push(self.keep(self.apply("predicate_start", &inputs)?)?);
        }
        self.repeat(|body| {
            for _ in 0..body.rng.u32(2..10) {
                let inputs =
                    [body.any_of(&vectors)?, body.any_of(&vectors)?, body.any_of(&predicates)?];
                let (name, results) = match body.rng.u32(..4) {
                    0 => ("predicate_mix", &predicates),
                    _ => (*pick(&mut body.rng, &OPERATIONS), &vectors),
                };
                let home = pick(&mut body.rng, results).home;
                body.emit.builder.build_store(home, body.apply(name, &inputs)?)?;
                body.statements(1)?;
            }
            Ok(())
        })?;
        if self.rng.bool() {
            self.call(block)?;
        }
        let mut sum = self.any_of(&vectors)?;
        for place in 0..vectors.len().max(predicates.len()) {
            let [vector, predicate] = [&vectors, &predicates].map(|all| all[place % all.len()]);
            let (vector, predicate) = (self.fetch(vector)?, self.fetch(predicate)?);
            let product = self.apply("vector_multiply", &[sum, vector, predicate])?;
            sum = self.apply("vector_add", &[product.into(), vector, predicate])?.into();
        }
        self.observe(Value::new(Type::I32, self.apply("vector_sum", &[sum])?))
    }

    fn apply(
        &self,
        name: &str,
        inputs: &[BasicMetadataValueEnum<'c>],
    ) -> Result<BasicValueEnum<'c>> {
        Ok(self.runtime.call(name, inputs)?.try_as_basic_value().unwrap_basic())
    }

    fn keep(&self, value: BasicValueEnum<'c>) -> Result<Scalable<'c>> {
        let (ty, home) = (value.get_type(), self.frame_object(value.get_type(), 1)?);
        self.emit.builder.build_store(home, value)?;
        Ok(Scalable { ty, home })
    }

    fn fetch(&self, Scalable { ty, home }: Scalable<'c>) -> Result<BasicMetadataValueEnum<'c>> {
        Ok(self.emit.builder.build_load(ty, home, "")?.into())
    }

    fn any_of(&mut self, all: &[Scalable<'c>]) -> Result<BasicMetadataValueEnum<'c>> {
        let one = *pick(&mut self.rng, all);
        self.fetch(one)
    }
}
