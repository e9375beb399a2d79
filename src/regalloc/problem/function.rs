//! The function to allocate: its variables, blocks, edges and frame.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use serde::{Deserialize, Serialize};

use super::{
    Access, Block, Class, Clobbers, Edge, End, Inst, InstData, Machine, Reg, RegMask, Remat, Site,
    Timing, UnitSet, Var,
};

/// How often something runs, where the function is entered [`Problem::ENTRY_FREQUENCY`] times.
pub type Frequency = u64;

/// One function. It is not in SSA form: a variable may have many writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub name: String,
    pub machine: Arc<Machine>,
    pub vars: PrimaryMap<Var, VarData>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub edges: PrimaryMap<Edge, EdgeData>,
    pub insts: PrimaryMap<Inst, InstData>,
    pub remats: PrimaryMap<Remat, RematData>,
    pub clobber_sets: PrimaryMap<Clobbers, ClobberSet>,
    pub frame: Frame,
    pub goal: Goal,
    /// Without it, instructions keep their order.
    pub timing: Option<Timing>,
}

/// What to make small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    #[default]
    Speed,
    Size,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VarData {
    /// The widest class that can hold it. Each operand narrows that for itself.
    pub class: Class,
    /// What the front end calls it.
    pub label: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockData {
    /// Blocks hold consecutive runs of instructions, in block order.
    pub insts: Range<u32>,
    pub frequency: Frequency,
    pub predecessors: Vec<Edge>,
    pub successors: Vec<Edge>,
    /// What the front end calls it.
    pub label: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EdgeData {
    pub from: Block,
    pub to: Block,
    pub frequency: Frequency,
    /// Whether code can be put on it. It cannot for a computed goto or a landing pad.
    pub splittable: bool,
    /// Destroyed on the way, as by unwinding. No fixed register's value crosses such an edge.
    pub clobbers: Option<Clobbers>,
    /// On the way from an exclusive load to its store, so that no store may be put on it.
    pub exclusive: bool,
}

/// How to recompute a value that depends on no variable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RematData {
    pub class: Class,
    pub allowed: RegMask,
    /// State that its usual form destroys, such as the flags. If there is any, it also has a quiet
    /// form, which destroys nothing but is longer.
    pub clobbers: UnitSet,
    /// Whether it reads memory.
    pub loads: bool,
    /// Whether that memory can stand in for a stack slot in an instruction that only reads it.
    pub foldable: bool,
    /// Whether the value is undefined, so that any bits will do and no code is needed.
    pub undefined: bool,
    /// Of its usual form, if that is not [typical](super::Sizes::constant).
    pub bytes: Option<u8>,
}

/// Registers and not units, because a call may keep `D8` and destroy `Q8`, whose units are equal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClobberSet {
    /// Sorted.
    pub registers: Vec<Reg>,
}

impl ClobberSet {
    pub fn contains(&self, reg: Reg) -> bool {
        self.registers.binary_search(&reg).is_ok()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    /// The registers that the prologue saves if anything writes them.
    pub callee_saved: Vec<Reg>,
    /// The registers that the prologue or epilogue may destroy, live or not. An allocation that
    /// uses one pins them to the function's entry and returns.
    pub scratch: Vec<Reg>,
    /// The registers through which outlined code is called. Code that leaves them alone can be shared.
    pub outliner_links: Vec<Reg>,
    /// Whether it calls `setjmp`, after which a slot may be read again by a path that the control
    /// flow graph does not show. Each variable then keeps a slot to itself.
    pub returns_twice: bool,
}

impl EdgeData {
    /// One that takes code, and destroys nothing.
    pub fn plain(from: Block, to: Block, frequency: Frequency) -> Self {
        Self { from, to, frequency, splittable: true, clobbers: None, exclusive: false }
    }
}

impl BlockData {
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + use<> {
        self.insts.clone().map(Inst::from_u32)
    }
}

impl Problem {
    pub const ENTRY_FREQUENCY: Frequency = 1 << 12;
    /// Leaves room to add up the costs of any function without overflow.
    pub const MAX_FREQUENCY: Frequency = 1 << 36;

    /// From runs for each call. Never zero, so that even code that should not run has a price.
    pub fn frequency(runs: f64) -> Frequency {
        ((runs * Self::ENTRY_FREQUENCY as f64).round() as Frequency).clamp(1, Self::MAX_FREQUENCY)
    }

    /// A function with no blocks yet.
    pub fn new(name: &str, machine: Arc<Machine>) -> Self {
        Self {
            name: name.to_owned(),
            machine,
            vars: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            edges: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            remats: PrimaryMap::new(),
            clobber_sets: PrimaryMap::new(),
            frame: Frame::default(),
            goal: Goal::default(),
            timing: None,
        }
    }

    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    pub fn entry_frequency(&self) -> Frequency {
        self.blocks[self.entry()].frequency
    }

    pub fn add_edge(&mut self, data: EdgeData) -> Edge {
        let (from, to) = (data.from, data.to);
        let edge = self.edges.push(data);
        self.blocks[from].successors.push(edge);
        self.blocks[to].predecessors.push(edge);
        edge
    }

    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block].predecessors.iter().map(|&edge| self.edges[edge].from)
    }

    pub fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block].successors.iter().map(|&edge| self.edges[edge].to)
    }

    /// Every block, then every edge.
    pub fn sites(&self) -> impl Iterator<Item = Site> + use<> {
        self.blocks.keys().map(Site::Block).chain(self.edges.keys().map(Site::Edge))
    }

    /// Whether an exclusive load's store may be yet to come at the end of `site`.
    pub fn ends_exclusive(&self, site: Site) -> bool {
        match site {
            Site::Edge(edge) => self.edges[edge].exclusive,
            Site::Block(block) => {
                self.blocks[block].successors.iter().any(|&edge| self.edges[edge].exclusive)
            }
        }
    }

    /// How many instructions lead `block` that no code may precede.
    pub fn block_prologue_len(&self, block: Block) -> usize {
        self.blocks[block].insts().take_while(|&inst| self.insts[inst].in_block_prologue).count()
    }

    /// Whether `block` has one edge in, and code on that can as well stand at its start.
    pub fn head_takes_code(&self, block: Block) -> bool {
        let has_one_way_in = self.blocks[block].predecessors.len() == 1 && block != self.entry();
        has_one_way_in && self.block_prologue_len(block) == 0
    }

    /// The one edge out of `block`, if code on it can as well stand before the block's terminators.
    pub fn tail_edge(&self, block: Block) -> Option<Edge> {
        let [edge] = self.blocks[block].successors[..] else { return None };
        let is_jump = |data: &InstData| {
            data.operands.is_empty()
                && data.fixed.is_empty()
                && data.clobbers.is_none()
                && !data.in_block_prologue
        };
        let insts = self.blocks[block].insts().rev().map(|inst| &self.insts[inst]);
        let only_jumps = insts.take_while(|data| data.terminator).all(is_jump);
        (only_jumps && self.edges[edge].splittable).then_some(edge)
    }

    /// If `inst` only gives a value a second name: the operands that it writes and reads.
    ///
    /// A copy between widths is not one, and where the function returns twice no copy is, which
    /// keeps every variable's slot apart.
    #[inline]
    pub fn renaming(&self, inst: Inst) -> Option<(usize, usize)> {
        self.handover(inst).filter(|&(to, _)| self.insts[inst].operands[to].sub.is_none())
    }

    /// A [renaming](Self::renaming), or a copy of one part to the same part that leaves the rest
    /// undefined. Copying the whole variable would do for that.
    #[inline]
    pub fn handover(&self, inst: Inst) -> Option<(usize, usize)> {
        let data = &self.insts[inst];
        let (End::Operand(to), End::Operand(from)) = data.copy_ends()? else { return None };
        let (write, read) = (&data.operands[to], &data.operands[from]);
        let renames = (write.access, read.access, write.sub)
            == (Access::Write, Access::Read, read.sub)
            && self.vars[write.var].class == self.vars[read.var].class
            && data.is_deletable()
            && !self.frame.returns_twice;
        renames.then_some((to, from))
    }

    /// The units that the input names and writes itself.
    pub fn fixed_writes(&self) -> UnitSet {
        self.insts.values().map(|data| data.fixed_writes(&self.machine)).sum()
    }

    pub fn scratch_units(&self) -> UnitSet {
        self.machine.units_of(&self.frame.scratch)
    }

    /// The units of all callee-saved registers.
    pub fn callee_saved_units(&self) -> UnitSet {
        self.machine.units_of(&self.frame.callee_saved)
    }
}
