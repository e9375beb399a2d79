//! Problems for the toy machine, built by hand.

use std::sync::Arc;

use super::toy;
use crate::regalloc::problem::{
    Access, Block, BlockData, Class, ClobberSet, Clobbers, Edge, EdgeData, FixedOperand, Frequency,
    Inst, InstData, InstKind, Operand, Problem, Reg, Remat, RematData, SubIndex, UnitSet, Var,
    VarData,
};

/// Appends to a problem. Instructions go to the latest block.
pub struct Builder {
    pub problem: Problem,
    pub call_clobbers: Clobbers,
}

impl Builder {
    /// An empty entry block, on a machine with this many integer registers.
    pub fn new(integers: usize) -> Self {
        let mut problem = Problem::new("test", Arc::new(toy::machine(integers)));
        let registers = &problem.machine.registers;
        let (kept, lost): (Vec<Reg>, _) =
            registers.keys().partition(|&reg| toy::is_preserved(&registers[reg].name, integers));
        let is_saved = |&reg: &Reg| registers[reg].name.starts_with(['r', 'd']);
        problem.frame.callee_saved = kept.into_iter().filter(is_saved).collect();
        let call_clobbers = problem.clobber_sets.push(ClobberSet { registers: lost });
        let mut this = Self { problem, call_clobbers };
        this.block(1);
        this
    }

    pub fn reg(&self, name: &str) -> Reg {
        self.problem.machine.registers.iter().find(|(_, reg)| reg.name == name).unwrap().0
    }

    pub fn class(&self, name: &str) -> Class {
        self.problem.machine.classes.iter().find(|(_, class)| class.name == name).unwrap().0
    }

    pub fn sub(&self, name: &str) -> SubIndex {
        self.problem.machine.sub_indices.iter().find(|(_, sub)| sub.name == name).unwrap().0
    }

    pub fn var(&mut self, class: &str) -> Var {
        let (class, label) = (self.class(class), self.problem.vars.len() as u32);
        self.problem.vars.push(VarData { class, label })
    }

    pub fn wide<const N: usize>(&mut self) -> [Var; N] {
        [(); N].map(|()| self.var("wide"))
    }

    /// Starts a block that runs `times` for each call.
    pub fn block(&mut self, times: Frequency) -> Block {
        let start = self.problem.insts.len() as u32;
        self.problem.blocks.push(BlockData {
            insts: start..start,
            frequency: times * Problem::ENTRY_FREQUENCY,
            label: self.problem.blocks.len() as u32,
            ..BlockData::default()
        })
    }

    pub fn edge(&mut self, from: u32, to: u32) -> Edge {
        let [from, to] = [from, to].map(Block::from_u32);
        let frequency = self.problem.blocks[from].frequency.min(self.problem.blocks[to].frequency);
        self.problem.add_edge(EdgeData::plain(from, to, frequency))
    }

    pub fn edges(&mut self, edges: &[(u32, u32)]) {
        edges.iter().for_each(|&(from, to)| _ = self.edge(from, to));
    }

    pub fn operand(&self, var: Var, access: Access) -> Operand {
        let allowed = self.problem.machine.all(self.problem.vars[var].class);
        Operand { var, access, sub: None, allowed, early: false, tied_to: None }
    }

    pub fn fixed(&self, name: &str, access: Access) -> FixedOperand {
        FixedOperand { reg: self.reg(name), access, early: false }
    }

    /// Adds an instruction, and lends it for finishing touches.
    pub fn op(&mut self, writes: &[Var], reads: &[Var]) -> &mut InstData {
        let writes = writes.iter().map(|&var| self.operand(var, Access::Write));
        let operands = writes.chain(reads.iter().map(|&var| self.operand(var, Access::Read)));
        let inst: Inst = self
            .problem
            .insts
            .push(InstData { operands: operands.collect(), ..InstData::default() });
        self.problem.blocks.values_mut().next_back().unwrap().insts.end += 1;
        &mut self.problem.insts[inst]
    }

    /// Adds an instruction that also names the fixed register `name`.
    pub fn op_with(
        &mut self,
        writes: &[Var],
        reads: &[Var],
        name: &str,
        access: Access,
    ) -> &mut InstData {
        let fixed = self.fixed(name, access);
        let data = self.op(writes, reads);
        data.fixed.push(fixed);
        data
    }

    pub fn copy(&mut self, to: Var, from: Var) -> &mut InstData {
        let data = self.op(&[to], &[from]);
        data.kind = InstKind::Copy;
        data
    }

    pub fn call(&mut self) -> &mut InstData {
        let clobbers = self.call_clobbers;
        let data = self.op_with(&[], &[], "flags", Access::Write);
        (data.clobbers, data.needs_frame) = (Some(clobbers), true);
        data
    }

    /// A constant that either destroys the flags, as a zeroing `xor` does, or is loaded from
    /// memory.
    pub fn remat(&mut self, class: Class, loads: bool) -> Remat {
        let machine = &self.problem.machine;
        self.problem.remats.push(RematData {
            bytes: None,
            class,
            allowed: machine.all(class),
            clobbers: if loads { UnitSet::EMPTY } else { machine.units(self.reg("flags")) },
            loads,
            foldable: loads,
            undefined: false,
        })
    }

    pub fn constant(&mut self, var: Var, remat: Remat) {
        let data = match self.problem.remats[remat].loads {
            true => self.op(&[var], &[]),
            false => self.op_with(&[var], &[], "flags", Access::Write),
        };
        data.kind = InstKind::Constant(remat);
    }
}

/// Empty blocks joined by `edges`.
pub fn graph(blocks: u32, edges: &[(u32, u32)]) -> Problem {
    let mut builder = Builder::new(2);
    for _ in 1..blocks {
        builder.block(1);
    }
    builder.edges(edges);
    builder.problem
}
