//! A VLIW function as LLVM has finished it, and the changes that go back. `plugin/Packets.cpp` writes
//! and reads these fields in this order.

use serde::{Deserialize, Serialize};

use crate::frontend::target::vliw::Encoding;
use crate::regalloc::problem::Reg;

#[derive(Deserialize)]
pub struct Finished<'a> {
    #[serde(borrow)]
    pub blocks: Vec<Block<'a>>,
    /// For each instruction of each block: whether LLVM has put it in the packet of the one before.
    pub is_bundled: Vec<Vec<bool>>,
    pub frequencies: Vec<u64>,
    /// The callee-saved registers that the prologue does not save.
    pub pristine: Vec<Reg>,
}

#[derive(Deserialize)]
pub struct Block<'a> {
    pub successors: Vec<usize>,
    pub may_unwind: bool,
    /// As they were before they went into packets, without those that emit nothing.
    #[serde(borrow)]
    pub instructions: Vec<Instruction<'a>>,
}

#[derive(Deserialize)]
pub struct Instruction<'a> {
    #[serde(borrow)]
    pub encoding: Encoding<'a>,
    pub is_return: bool,
    /// It does more than its operands show, and more than call.
    pub is_barrier: bool,
    pub is_ordered: bool,
    /// Bit `i`: it touches no memory that the instruction `i + 1` places before it does.
    pub apart: u64,
    /// For each operand: from the last write of its register in the block, by the itineraries.
    pub latencies: Vec<u32>,
}

/// New packets for the instructions of `block` from `first` on.
#[derive(Serialize)]
pub struct Proposal {
    pub block: usize,
    pub first: usize,
    pub packets: Vec<Vec<ProposedMember>>,
}

#[derive(Serialize)]
pub struct ProposedMember {
    /// Counted from the proposal's first.
    pub instruction: usize,
    /// LLVM's packetiser makes no packet with two jumps, so it is not shown the second.
    pub is_shown: bool,
    pub registers: Vec<ProposedRegister>,
}

#[derive(Serialize)]
pub struct ProposedRegister {
    pub position: usize,
    pub register: Reg,
    /// What the packetiser is shown. It reads a packet in order, and would take a read of the old
    /// value for one of the new.
    pub stand_in: Reg,
}

/// What the packetiser has made of a proposed packet.
#[derive(Deserialize)]
pub struct Formed<'a> {
    pub is_whole: bool,
    pub keeps_order: bool,
    #[serde(borrow)]
    pub members: Vec<Encoding<'a>>,
}
