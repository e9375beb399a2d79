//! What a front end is to do to its function. Blocks, instructions and debug uses go by their places
//! in the [`MachineFunction`](super::machine_function::MachineFunction).
//!
//! The plugin gets these in `postcard`'s encoding, and its C++ reads the fields in this order.

use serde::Serialize;
use smallvec::SmallVec;

use super::machine_function::Positions;
use super::target::registers::ClassId;
use crate::regalloc::problem::{Inst, Location, Reg, Remat, Slot, SlotData, SubIndex};

/// A change to an instruction, after which the function is lowered again.
#[derive(Serialize)]
pub enum Preparation {
    /// Have this value pass the instruction in a new variable: copy it out before, and back after,
    /// or at the start of each successor if the instruction is a terminator.
    CopyAround(Copied),
    /// Give the instruction's load an instruction of its own.
    Unfold,
    /// Give each operand that names part of a register a register of its own.
    Narrow,
    /// Make it the first of its block.
    Hoist,
    /// Say that it destroys this register.
    Destroy(Reg),
    /// Put it just before this one.
    Sink(Inst),
}

#[derive(Serialize)]
pub enum Copied {
    Physical { reg: Reg, class: ClassId },
    Virtual(u32),
}

/// A proved allocation.
#[derive(Default, Serialize)]
pub struct Rewrite {
    pub slots: Vec<SlotData>,
    /// An instruction that computes each rematerialisable value.
    pub remats: Vec<Inst>,
    /// The instructions that [`Edit::Repeat`] names.
    pub repeated: Vec<Inst>,
    /// For each debug use, where its value is.
    pub debug_places: Vec<Option<Location>>,
    /// Each reordered block, with its instructions in their new order.
    pub orders: Vec<(usize, Vec<Inst>)>,
    pub split_edges: Vec<SplitEdge>,
    /// For each of the function's.
    pub blocks: Vec<Code>,
    pub frame_pin: Option<FramePin>,
}

/// How to keep the frame from the function's entry to its returns.
#[derive(Serialize)]
pub struct FramePin {
    /// Callee-saved registers that only frame code writes, so that LLVM would not save them.
    pub saves: Vec<Reg>,
}

/// A one-block loop that is to stand so many times in a row.
#[derive(Serialize)]
pub struct Repeat {
    pub block: usize,
    pub times: u32,
}

/// A new block on an edge.
#[derive(Serialize)]
pub struct SplitEdge {
    pub from: usize,
    pub to: usize,
    pub route: Route,
    pub code: Code,
}

/// How control takes an edge, which is what splitting it must redirect.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Route {
    pub falls_through: bool,
    pub by_jump_table: bool,
}

#[derive(Serialize)]
pub struct Code {
    /// Besides the fixed registers that the block has already.
    pub live_ins: Vec<Reg>,
    pub edits: Vec<Edit>,
}

/// `Delete` and `Keep` use up the block's next instruction, and the others insert before it.
#[derive(Serialize)]
pub enum Edit {
    Delete,
    Keep(Kept),
    Move {
        to: Assignment,
        from: Assignment,
    },
    Swap {
        a: Assignment,
        b: Assignment,
        opcode: &'static str,
    },
    Spill {
        from: Assignment,
        to: Slot,
        class: ClassId,
    },
    Reload {
        to: Assignment,
        from: Slot,
        class: ClassId,
    },
    Recompute {
        to: Assignment,
        remat: Remat,
        quiet: bool,
    },
    /// A second instance of an instruction, by its place in [`Rewrite::repeated`].
    Repeat(usize, Kept),
}

/// The changes to an instruction, in the order in which they are made.
#[derive(Default, Serialize)]
pub struct Kept {
    /// One with the same operands.
    pub opcode: Option<&'static str>,
    pub commute: Positions,
    /// Fixed operands that are marked as killed, but that a variable now outlives.
    pub revive: SmallVec<[u32; 1]>,
    /// Operands that are now a part of a tuple.
    pub embed: SmallVec<[(u32, SubIndex); 1]>,
    pub registers: SmallVec<[Assignment; 3]>,
    /// Operands that are all in one slot, or one constant's memory.
    pub fold: Option<(Positions, Location)>,
}

/// The register of a whole variable.
#[derive(Clone, Copy, Serialize)]
pub struct Assignment {
    /// Of the operand, in an instruction that is kept.
    pub position: u32,
    pub reg: Reg,
    pub is_killed: bool,
    pub is_dead: bool,
}
