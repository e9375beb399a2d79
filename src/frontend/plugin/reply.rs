//! What the pass gets back, in `postcard`'s encoding. `plugin/Apply.cpp` reads these fields in this
//! order. Blocks, instructions and debug uses go by their places in the request.

use serde::Serialize;
use smallvec::SmallVec;

use super::request::Positions;
use crate::frontend::frame_code::FramePin;
use crate::regalloc::problem::{Inst, Location, Reg, Remat, Slot, SlotData};

#[derive(Serialize)]
pub enum Reply {
    /// Nothing to do. A function is then greedy's.
    Continue,
    /// Stop the compiler with this message.
    Stop(String),
    Apply {
        rewrite: Rewrite,
        /// Whether the allocator counted on shrink-wrapping; see `plugin/FrameSeal.h`.
        seals_frame: bool,
    },
    /// Send the function again with its timing, and that of these classes.
    Time(Vec<usize>),
    /// The function that was asked about is Regatta's.
    Take,
    /// Send the function again with greedy's result.
    Try,
    /// Make these changes, and send the function again.
    Prepare(Vec<(Inst, Preparation)>),
    /// Make each of these loops stand so many times in a row, and send the function again.
    Repeat(Vec<(usize, u32)>),
}

impl Reply {
    /// Whether the function is to be sent again.
    pub fn awaits_function(&self) -> bool {
        matches!(self, Self::Time(_) | Self::Try | Self::Prepare(_) | Self::Repeat(_))
    }
}

#[derive(Serialize)]
pub enum Preparation {
    /// See [`crate::frontend::shelter`].
    Shelter(Sheltered),
    /// Give the instruction's load an instruction of its own.
    Unfold,
    /// Give each operand that names part of a register a register of its own.
    Narrow,
    /// Make it the first of its block.
    Hoist,
    /// Say that it destroys this register.
    Destroy(Reg),
}

#[derive(Serialize)]
pub enum Sheltered {
    Physical { reg: Reg, class: usize },
    Virtual(u32),
}

#[derive(Default, Serialize)]
pub struct Rewrite {
    pub slots: Vec<SlotData>,
    /// An instruction that follows each rematerialisation.
    pub remats: Vec<Inst>,
    /// For each debug use, where its value is.
    pub debug_places: Vec<(usize, Option<Location>)>,
    /// Each reordered block, with its instructions in their new order.
    pub orders: Vec<(usize, Vec<Inst>)>,
    pub detours: Vec<Detour>,
    pub blocks: Vec<(usize, Code)>,
    pub frame_pin: Option<FramePin>,
}

/// A new block on an edge.
#[derive(Serialize)]
pub struct Detour {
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
/// Classes have LLVM's numbers.
#[derive(Serialize)]
pub enum Edit {
    Delete,
    Keep(Kept),
    Move { to: Assignment, from: Assignment },
    Swap { a: Assignment, b: Assignment, opcode: &'static str },
    Spill { from: Assignment, to: Slot, class: usize },
    Reload { to: Assignment, from: Slot, class: usize },
    Recompute { to: Assignment, remat: Remat, quiet: bool },
}

/// The changes to an instruction, in the order in which they are made.
#[derive(Default, Serialize)]
pub struct Kept {
    pub commute: Positions,
    /// Fixed operands that are marked as killed, but that a variable now outlives.
    pub revive: SmallVec<[u32; 1]>,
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
