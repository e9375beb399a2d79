//! One random function: its variables, and the choice of statements that use them.

use anyhow::Result;
use fastrand::Rng;
use inkwell::basic_block::BasicBlock;
use inkwell::module::Linkage;
use inkwell::types::BasicType;
use inkwell::values::{InstructionOpcode as Opcode, PointerValue};

use super::Options;
use super::calls::{Callee, Pad};
use super::emitter::{Emitter, Value};
use super::runtime::Runtime;
use super::types::Type;
use crate::pick;

/// LLVM's numbers for `ccc` and `fastcc`.
const CONVENTIONS: [u32; 2] = [0, 8];

#[derive(Clone, Copy)]
pub struct Variable<'c> {
    pub ty: Type,
    home: PointerValue<'c>,
}

pub struct Body<'a, 'c> {
    pub emit: &'a Emitter<'a, 'c>,
    pub runtime: &'a Runtime<'c>,
    pub options: Options<'a>,
    pub rng: Rng,
    /// This function, as its callers will see it.
    pub signature: Callee<'c>,
    /// The targets of jumps. The last one returns.
    pub blocks: Vec<BasicBlock<'c>>,
    pub pads: Vec<Pad<'c>>,
    palette: Vec<Type>,
    variables: Vec<Variable<'c>>,
    /// The variables that the current block uses. The others are live through it.
    working_set: Vec<Variable<'c>>,
}

impl<'a, 'c> Body<'a, 'c> {
    pub fn start(
        emit: &'a Emitter<'a, 'c>,
        runtime: &'a Runtime<'c>,
        options: Options<'a>,
        mut rng: Rng,
        index: usize,
    ) -> Self {
        let palette = Type::palette(&mut rng, options.processor);
        let parameters: Vec<Type> = (0..rng.u32(..12)).map(|_| *pick(&mut rng, &palette)).collect();
        let result = *pick(&mut rng, &palette);
        let types: Vec<_> = parameters.iter().map(|&ty| emit.ty(ty).into()).collect();
        let ty = emit.ty(result).fn_type(&types, false);
        let function = emit.module.add_function(&format!("f{index}"), ty, Some(Linkage::Internal));
        function.set_call_conventions(*pick(&mut rng, &CONVENTIONS));
        emit.builder.position_at_end(emit.context.append_basic_block(function, ""));
        Self {
            emit,
            runtime,
            options,
            signature: Callee { function, parameters, result, unwinds: false },
            blocks: (0..rng.u32(2..10)).map(|_| emit.block()).collect(),
            pads: Vec::new(),
            palette,
            variables: Vec::new(),
            working_set: Vec::new(),
            rng,
        }
    }

    pub fn generate(mut self, callees: &[Callee<'c>]) -> Result<Callee<'c>> {
        self.declare_variables()?;
        self.emit.builder.build_unconditional_branch(self.blocks[0])?;
        let exit = self.blocks.len() - 1;
        for block in 0..exit {
            self.enter(block);
            for _ in 0..self.rng.u32(1..10) {
                if !callees.is_empty() && self.rng.u32(..8) == 0 {
                    let callee = pick(&mut self.rng, callees);
                    self.call(callee, block)?;
                } else {
                    self.statement()?;
                }
            }
            self.terminate(block)?;
        }
        self.enter(exit);
        self.finish()?;
        Ok(self.signature)
    }

    fn declare_variables(&mut self) -> Result<()> {
        let parameters = self.signature.parameters.iter();
        let parameters = parameters.zip(self.signature.function.get_param_iter());
        let mut values: Vec<_> = parameters.map(|(&ty, llvm)| Value::new(ty, llvm)).collect();
        for _ in 0..self.rng.u32(6..36) {
            let ty = *pick(&mut self.rng, &self.palette);
            values.push(match self.rng.u32(..5) {
                0 => self.constant(ty),
                _ => self.runtime.input(self.emit, &mut self.rng, ty)?,
            });
        }
        for value in values {
            let home = self.home(value.ty)?;
            self.emit.store(home, value)?;
            self.variables.push(Variable { ty: value.ty, home });
        }
        Ok(())
    }

    /// `mem2reg` leaves arrays in the frame, where one of variable size takes a frame pointer.
    fn home(&mut self, ty: Type) -> Result<PointerValue<'c>> {
        let (emit, item) = (self.emit, self.emit.ty(ty));
        let count = match self.rng.u32(..150) {
            0 => {
                let input = self.runtime.input(emit, &mut self.rng, Type::I32)?;
                emit.immediate(Opcode::Or, emit.immediate(Opcode::And, input, 7)?, 1)?.int()
            }
            1..4 => emit.i32(3),
            _ => return Ok(emit.builder.build_alloca(item, "")?),
        };
        Ok(emit.builder.build_array_alloca(item, count, "")?)
    }

    fn enter(&mut self, block: usize) {
        self.emit.builder.position_at_end(self.blocks[block]);
        self.working_set.clone_from(&self.variables);
        self.rng.shuffle(&mut self.working_set);
        self.working_set.truncate(self.rng.usize(3..=self.variables.len()));
    }

    /// Keeps most variables live to the end.
    fn finish(&mut self) -> Result<()> {
        for variable in self.variables.clone() {
            if self.rng.u32(..5) > 0 {
                let place = self.constant(Type::I32);
                let address = self.runtime.address(self.emit, variable.ty, place)?;
                self.runtime.observe(self.emit, address, self.read(variable)?)?;
            }
        }
        let result = self.operand(self.signature.result)?;
        self.emit.builder.build_return(Some(&result.llvm))?;
        Ok(())
    }

    /// Any statement but a call.
    pub fn statement(&mut self) -> Result<()> {
        let variable = self.variable();
        let (emit, ty, old) = (self.emit, variable.ty, self.read(variable)?);
        let new = match (self.rng.u32(..20), self.options.processor.neon) {
            (0..2, _) => return self.runtime.observe(emit, self.address(ty)?, old),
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
        emit.store(variable.home, new)
    }

    /// Swaps a few variables' values round, which in a loop makes a cycle of φs.
    fn rotate(&mut self, first: Variable<'c>) -> Result<()> {
        for _ in 0..self.rng.u32(1..4) {
            let Some(other) = self.variable_of(first.ty) else { break };
            let (a, b) = (self.read(first)?, self.read(other)?);
            self.emit.store(first.home, b)?;
            self.emit.store(other.home, a)?;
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

    pub fn read(&self, variable: Variable<'c>) -> Result<Value<'c>> {
        self.emit.load(variable.ty, variable.home)
    }

    /// Gives `value` to some variable.
    pub fn assign(&mut self, value: Value<'c>) -> Result<()> {
        let variable = self.variable_for(value.ty);
        self.emit.store(variable.home, self.emit.convert(&mut self.rng, value, variable.ty)?)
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
    fn constant(&mut self, ty: Type) -> Value<'c> {
        let shift = pick(&mut self.rng, &[0, 32, 48, 56, 63]);
        self.emit.constant(ty, self.rng.i64(..) >> shift)
    }

    /// An address that depends on a variable.
    pub fn address(&mut self, ty: Type) -> Result<PointerValue<'c>> {
        let place = self.operand(Type::I32)?;
        self.runtime.address(self.emit, ty, place)
    }
}
