//! Finished code for a VLIW processor, whose packets and short-lived registers are to be chosen anew.
//!
//! The operations of a *packet* run at once. Each reads its registers as they were before the packet,
//! unless an operand is *forwarded* from another of them.

use cranelift_entity::SecondaryMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Frequency, Reg, UnitSet};

/// How much of each of a packet's resources, none of which has more than [`MAX_CAPACITY`].
pub type Demands = [u8; 16];
pub const MAX_CAPACITY: u8 = 15;

#[derive(Serialize)]
pub struct Code {
    pub processor: Processor,
    pub regions: Vec<Region>,
    /// The packets that are in no region, each times its frequency.
    pub other_packets: u64,
}

#[derive(Serialize)]
pub struct Processor {
    pub capacities: Demands,
    pub units: SecondaryMap<Reg, UnitSet>,
    /// Only the registers that the function may use for any value.
    pub classes: Vec<Vec<Reg>>,
}

/// Operations that run one after another. Control leaves only at the last one or two.
#[derive(Serialize)]
pub struct Region {
    pub operations: Vec<Operation>,
    /// The packet that each is in so far.
    pub given: Vec<u32>,
    /// What a callee or any later code reads.
    pub live_out: UnitSet,
    pub frequency: Frequency,
}

#[derive(Clone, Default, Serialize)]
pub struct Operation {
    pub operands: SmallVec<[Operand; 4]>,
    pub guard: Option<Guard>,
    pub demands: Demands,
    /// What it takes besides if an operand other than its guard is forwarded.
    pub forwarding_demands: Demands,
    pub memory: Memory,
    /// Bit `i`: it touches no memory that the operation `i + 1` places before it does.
    pub apart: u64,
    /// No operation may pass it, though any may join its packet. A branch is one.
    pub is_fence: bool,
}

#[derive(Clone, Copy, Serialize)]
pub struct Operand {
    pub register: Reg,
    pub access: Access,
    /// Without one, its register is fixed.
    pub class: Option<usize>,
    /// For a read: the write that must have the same register.
    pub tied_to: Option<usize>,
    /// A value is forwarded only if both its write and its read allow that.
    pub forwarding: Forwarding,
    /// For a read: the cycles after the write until it can be had without a stall.
    pub latency: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Access {
    Read,
    /// It leaves the old value if the operation's guard fails.
    Write,
    /// Sets bits and clears none, so that any number may come in any order.
    Accumulate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Forwarding {
    Never,
    Possible,
    /// From the operation just before, which is a fence.
    Required,
}

/// The operation does nothing unless this operand has this truth value.
#[derive(Clone, Copy, Serialize)]
pub struct Guard {
    pub operand: usize,
    pub sense: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Memory {
    pub loads: bool,
    pub stores: bool,
    /// It is volatile or atomic, or it changes which memory the stack has.
    pub is_ordered: bool,
    /// Whether a packet that [keeps its order](Packet::keeps_order) may have it.
    pub can_keep_order: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packet {
    /// Stores take effect in this order, and so do branches.
    pub members: Vec<Member>,
    /// Whether a load finds what an earlier member stores, and not what was there before.
    pub keeps_order: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub operation: usize,
    /// For each operand: its register, and whether it is forwarded.
    pub operands: SmallVec<[(Reg, bool); 4]>,
}

impl Memory {
    fn is_touched(self) -> bool {
        self.loads || self.stores || self.is_ordered
    }
}

impl Region {
    /// Whether it matters which of two operations gets to memory first.
    pub fn conflict(&self, earlier: usize, later: usize) -> bool {
        let [first, second] = [earlier, later].map(|index| self.operations[index].memory);
        let known = self.operations[later].apart.checked_shr((later - earlier - 1) as u32);
        let is_apart = known.is_some_and(|bits| bits & 1 != 0);
        first.is_touched()
            && second.is_touched()
            && (first.is_ordered
                || second.is_ordered
                || ((first.stores || second.stores) && !is_apart))
    }

    pub fn given_length(&self) -> u32 {
        self.given.last().map_or(0, |last| last + 1)
    }
}
