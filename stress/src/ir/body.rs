//! One random function: its variables, and the choice of statements that use them.

use anyhow::Result;
use fastrand::Rng;
use inkwell::basic_block::BasicBlock;
use inkwell::values::PointerValue;

use super::calls::{Callee, TailCall};
use super::emitter::{Emitter, Value};
use super::pads::Pad;
use super::runtime::Runtime;
use super::types::Type;
use super::{Recipe, Role};
use crate::feature::Feature;
use crate::{one_in, pick};

#[derive(Clone, Copy)]
pub struct Variable<'c> {
    pub ty: Type,
    pub home: PointerValue<'c>,
}

/// Emits a few statements or blocks within the block of the given number.
type Shape<'a, 'c> = fn(&mut Body<'a, 'c>, usize) -> Result<()>;

pub struct Body<'a, 'c> {
    pub emit: &'a Emitter<'a, 'c>,
    pub runtime: &'a Runtime<'a, 'c>,
    pub recipe: Recipe<'a>,
    pub role: Role,
    pub rng: Rng,
    /// This function, as its callers will see it.
    pub this: Callee<'c>,
    pub callees: Vec<Callee<'c>>,
    /// It holds the objects of the frame, and nothing else.
    pub entry: BasicBlock<'c>,
    /// The targets of jumps. The last one returns.
    pub blocks: Vec<BasicBlock<'c>>,
    pub pads: Vec<Pad<'c>>,
    pub variables: Vec<Variable<'c>>,
    /// A small function has about as many variables as there are scratch registers and seldom
    /// calls, so that much of it can run without a frame.
    pub is_large: bool,
    tail_call: Option<TailCall<'c>>,
    palette: Vec<Type>,
    /// The variables that the current block uses. The others are live through it.
    working_set: Vec<Variable<'c>>,
}

impl<'a, 'c> Body<'a, 'c> {
    pub fn new(
        runtime: &'a Runtime<'a, 'c>,
        recipe: Recipe<'a>,
        role: Role,
        rng: Rng,
        this: Callee<'c>,
        palette: Vec<Type>,
        is_large: bool,
    ) -> Self {
        Self {
            emit: runtime.emit,
            runtime,
            recipe,
            role,
            rng,
            entry: runtime.emit.context.append_basic_block(this.function, ""),
            this,
            callees: Vec::new(),
            blocks: Vec::new(),
            pads: Vec::new(),
            variables: Vec::new(),
            is_large,
            tail_call: None,
            palette,
            working_set: Vec::new(),
        }
    }

    pub fn generate(mut self, earlier: &[Callee<'c>]) -> Result<Callee<'c>> {
        self.callees = earlier.to_vec();
        if self.has(Feature::LandingPads) {
            self.callees.push(self.runtime.thrower()?);
        }
        self.emit.builder.position_at_end(self.entry);
        self.emit.continue_in(self.emit.block())?;
        if self.has(Feature::Setjmp) || one_in(&mut self.rng, 4) {
            self.return_early()?;
        }
        self.declare_variables()?;
        if self.has(Feature::Musttail) && !earlier.is_empty() {
            self.tail_call = Some(self.prepare_tail_call(earlier)?);
        }

        let exit = self.rng.usize(if self.is_large { 1..9 } else { 1..3 });
        self.blocks = (0..=exit).map(|_| self.emit.block()).collect();
        self.emit.jump(self.blocks[0])?;
        let shapes = self.shapes().into_iter();
        let shapes: Vec<_> = shapes.map(|shape| (self.rng.usize(..exit), shape)).collect();
        for block in 0..exit {
            self.enter(block);
            self.statements_and_calls(block)?;
            for (_, shape) in shapes.iter().filter(|(place, _)| *place == block) {
                shape(&mut self, block)?;
            }
            self.terminate(block)?;
        }
        self.enter(exit);
        self.finish()?;
        Ok(self.this)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.recipe.features.has(feature)
    }

    pub fn word(&self) -> Type {
        Type::int(self.recipe.processor.word_bits)
    }

    /// A few of each that the program's features ask for.
    fn shapes(&mut self) -> Vec<Shape<'a, 'c>> {
        let all: [(Feature, usize, Shape); 19] = [
            (Feature::ColdFrames, 1, |body, block| body.cold_branch(block)),
            (Feature::CountedLoops, 2, |body, _| body.counted_loop()),
            (Feature::LandingPads, 1, |body, block| body.invoke_on_two_paths(block)),
            (Feature::Setjmp, 1, |body, _| body.setjmp_within()),
            (Feature::Atomics, 3, |body, _| body.atomic()),
            (Feature::Freeze, 2, |body, _| body.freeze()),
            (Feature::Shuffles, 2, |body, _| body.shuffle_parameters()),
            (Feature::Extensions, 3, |body, _| body.extend_across_blocks()),
            (Feature::Invariants, 2, |body, block| body.loop_over_invariants(block)),
            (Feature::WideExpressions, 2, |body, _| body.wide_expression()),
            (Feature::WideExpressions, 1, |body, _| body.sum_on_one_path()),
            (Feature::Coalescing, 1, |body, _| body.fall_through_cases()),
            (Feature::Coalescing, 2, |body, _| body.widening_products()),
            (Feature::Coalescing, 1, |body, block| body.change_signs(block)),
            (Feature::Coalescing, 2, |body, _| body.accumulate_tuple()),
            (Feature::Coalescing, 1, |body, _| body.hold_masks()),
            (Feature::ScalableVectors, 1, |body, block| body.scalable_vectors(block)),
            (Feature::Asm, 3, |body, _| body.assembly(false)),
            (Feature::TightAsm, 3, |body, _| body.assembly(true)),
        ];
        let mut shapes = Vec::new();
        for (feature, most, shape) in all {
            if self.has(feature) {
                shapes.extend(vec![shape; self.rng.usize(1..=most)]);
            }
        }
        self.rng.shuffle(&mut shapes);
        shapes
    }

    fn statements_and_calls(&mut self, block: usize) -> Result<()> {
        let (count, rarity_of_calls) = if self.is_large { (1..10, 8) } else { (0..3, 12) };
        for _ in 0..self.rng.u32(count) {
            if one_in(&mut self.rng, rarity_of_calls) {
                self.call(block)?;
            } else {
                self.statement()?;
            }
        }
        Ok(())
    }

    /// A path that needs no frame, so that LLVM moves the prologue and the epilogue inwards.
    fn return_early(&mut self) -> Result<()> {
        let (exit, rest) = (self.emit.block(), self.emit.block());
        let input = self.runtime.input(&mut self.rng, Type::I32)?;
        self.branch_on_bits(input, 7, [exit, rest])?;
        self.emit.builder.position_at_end(exit);
        let result = self.this.signature.result.map(|ty| self.constant(ty));
        self.emit.ret(result)?;
        self.emit.builder.position_at_end(rest);
        Ok(())
    }

    fn declare_variables(&mut self) -> Result<()> {
        let mut values = self.parameters();
        let scratch = self.recipe.processor.scratch_registers as usize;
        let count = match self.rng.u32(..4) {
            _ if self.is_large => values.len() + self.rng.usize(6..36),
            0 => self.rng.usize(..scratch),
            1 if !self.has(Feature::ColdFrames) => self.rng.usize(scratch..scratch + 16),
            _ => self.rng.usize(scratch - 2..scratch + 3),
        };
        while values.len() < count.max(3) {
            let ty = *pick(&mut self.rng, &self.palette);
            let ty = if self.is_large || self.rng.bool() { ty } else { self.word() };
            values.push(match one_in(&mut self.rng, if self.is_large { 5 } else { 10 }) {
                true => self.constant(ty),
                false => self.runtime.input(&mut self.rng, ty)?,
            });
        }
        for value in values {
            let variable = Variable { ty: value.ty, home: self.home(value.ty)? };
            self.write(variable, value)?;
            self.variables.push(variable);
        }
        self.working_set.clone_from(&self.variables);
        Ok(())
    }

    pub fn parameters(&self) -> Vec<Value<'c>> {
        let types = self.this.signature.parameters.iter();
        types
            .zip(self.this.function.get_param_iter())
            .map(|(&ty, llvm)| Value::new(ty, llvm))
            .collect()
    }

    fn enter(&mut self, block: usize) {
        self.emit.builder.position_at_end(self.blocks[block]);
        self.working_set.clone_from(&self.variables);
        self.rng.shuffle(&mut self.working_set);
        self.working_set.truncate(self.rng.usize(3..=self.variables.len()));
    }

    /// Returns, and keeps most variables live until then.
    pub fn finish(&mut self) -> Result<()> {
        if self.has(Feature::Setjmp) && self.tail_call.is_none() && self.rng.bool() {
            return self.setjmp_and_return();
        }
        // One sum is less to compile than a store for each.
        let mut sum = self.emit.constant(self.word(), 0);
        for variable in self.variables.clone() {
            let value = self.read(variable)?;
            match self.rng.u32(..8) {
                0 => {}
                2.. if variable.ty == sum.ty => sum = self.emit.accumulate(sum, value)?,
                _ => self.observe(value)?,
            }
        }
        self.observe(sum)?;
        if let Some(tail_call) = self.tail_call.clone().filter(|_| !one_in(&mut self.rng, 6)) {
            return self.make_tail_call(&tail_call);
        }
        let result = self.this.signature.result.map(|ty| self.operand(ty)).transpose()?;
        self.emit.ret(result)
    }

    pub fn observe(&mut self, value: Value<'c>) -> Result<()> {
        self.runtime.observe(self.runtime.fixed_address(&mut self.rng, value.ty)?, value)
    }

    /// Any statement but a call. It stays within its block.
    pub fn statement(&mut self) -> Result<()> {
        let variable = self.variable();
        let (emit, ty, old) = (self.emit, variable.ty, self.read(variable)?);
        let new = match (self.rng.u32(..20), self.recipe.processor.neon) {
            (0..2, _) => return self.runtime.observe(self.address(ty)?, old),
            (2..4, _) => return self.rotate(variable),
            (4..10, Some(neon)) if ty.is_vector() => return self.use_tuple(neon, ty),
            (10, _) => {
                let loaded = emit.load(ty.in_memory(), self.address(ty)?)?;
                emit.convert(&mut self.rng, loaded, ty)?
            }
            (11, _) => self.operand(ty)?,
            (12..15, _) => self.expression(ty)?,
            _ => {
                let change = self.expression(ty)?;
                self.combine(old, change)?
            }
        };
        self.write(variable, new)
    }

    pub fn statements(&mut self, most: u32) -> Result<()> {
        (0..self.rng.u32(..=most)).try_for_each(|_| self.statement())
    }

    /// Swaps a few variables' values round, which in a loop makes a cycle of φs.
    pub fn rotate(&mut self, first: Variable<'c>) -> Result<()> {
        for _ in 0..self.rng.u32(1..4) {
            let Some(other) = self.variable_of(first.ty) else { break };
            let (a, b) = (self.read(first)?, self.read(other)?);
            self.write(first, b)?;
            self.write(other, a)?;
        }
        Ok(())
    }

    pub fn variable(&mut self) -> Variable<'c> {
        *pick(&mut self.rng, &self.working_set)
    }

    pub fn variable_of(&mut self, ty: Type) -> Option<Variable<'c>> {
        let matching: Vec<_> = self.working_set.iter().filter(|v| v.ty == ty).copied().collect();
        self.rng.choice(matching)
    }

    /// Most often one that needs no conversion.
    fn variable_for(&mut self, ty: Type) -> Variable<'c> {
        let matching = self.variable_of(ty).filter(|_| self.rng.u32(..5) > 0);
        matching.unwrap_or_else(|| self.variable())
    }

    /// A variable that no statement will choose.
    pub fn temporary(&self, ty: Type) -> Result<Variable<'c>> {
        Ok(Variable { ty, home: self.frame_object(self.emit.ty(ty), 1)? })
    }

    pub fn read(&self, variable: Variable<'c>) -> Result<Value<'c>> {
        self.emit.load(variable.ty, variable.home)
    }

    pub fn write(&self, variable: Variable<'c>, value: Value<'c>) -> Result<()> {
        self.emit.store(variable.home, value)
    }

    /// Gives `value` to some variable.
    pub fn assign(&mut self, value: Value<'c>) -> Result<()> {
        let variable = self.variable_for(value.ty);
        let value = self.emit.convert(&mut self.rng, value, variable.ty)?;
        self.write(variable, value)
    }

    /// Mixes `value` into some variable, whose old value so stays live.
    pub fn absorb(&mut self, value: Value<'c>) -> Result<()> {
        let variable = self.variable_for(value.ty);
        let value = self.emit.convert(&mut self.rng, value, variable.ty)?;
        let combined = self.combine(self.read(variable)?, value)?;
        self.write(variable, combined)
    }

    pub fn operand(&mut self, ty: Type) -> Result<Value<'c>> {
        if self.rng.u32(..10) == 0 {
            return Ok(self.constant(ty));
        }
        let variable = self.variable_for(ty);
        let value = self.read(variable)?;
        self.emit.convert(&mut self.rng, value, ty)
    }

    /// Targets make constants of each size in a different way.
    pub fn constant(&mut self, ty: Type) -> Value<'c> {
        let shift = pick(&mut self.rng, &[0, 32, 48, 56, 63]);
        let distinct = if self.rng.bool() { 1 } else { ty.lanes };
        let numbers: Vec<_> = (0..distinct).map(|_| self.rng.i64(..) >> shift).collect();
        self.emit.constant_lanes(ty, &numbers)
    }

    /// An address that depends on a variable.
    pub fn address(&mut self, ty: Type) -> Result<PointerValue<'c>> {
        let place = self.operand(Type::I32)?;
        self.runtime.address(ty, place)
    }
}
