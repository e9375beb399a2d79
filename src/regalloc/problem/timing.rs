//! What scheduling needs beyond operands: how long instructions take, and what else orders them.

use cranelift_entity::{EntityRef, PrimaryMap};
use serde::{Deserialize, Serialize};

use super::{Class, Inst, index};

index!(
    /// A way in which instructions run.
    Operation, "operation"
);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    /// How many slots a cycle has.
    pub issue_width: u32,
    pub is_out_of_order: bool,
    /// How many units there are of each resource.
    pub resources: Vec<u32>,
    pub operations: PrimaryMap<Operation, OperationData>,
    pub effects: PrimaryMap<Inst, Effects>,
    /// For the class of each variable.
    pub transfers: Vec<Transfers>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OperationData {
    /// None if it emits no code.
    pub slots: u32,
    /// Resources, and the cycles for which it holds a unit of each.
    pub occupies: Vec<(usize, u32)>,
    /// Its slowest, which also serves for results that are not variables.
    pub output: Output,
    /// For each of an instruction's [`operands`](super::InstData::operands).
    pub ports: Vec<Port>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Output {
    pub latency: u32,
    /// What a [`Port`] calls results that come this way.
    pub path: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Port {
    pub output: Output,
    /// Paths, and how many cycles early it can read what comes by each. Path 0 stands for any.
    pub bypasses: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Transfers {
    pub class: Class,
    pub spill: Operation,
    pub reload: Operation,
}

/// What an instruction does that its operands do not show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Effects {
    pub operation: Operation,
    /// Nothing may pass it. Calls, terminators and sealed instructions are barriers anyway.
    pub is_barrier: bool,
    /// A volatile or atomic access does both.
    pub loads: bool,
    pub stores: bool,
    /// Bit `i`: it touches no memory that the instruction `i + 1` places before it does.
    pub apart: u64,
    /// Pieces of machine state, such as flags and reserved registers.
    pub state: Vec<(u32, StateAccess)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StateAccess {
    Read,
    Write,
    /// A write that nothing reads.
    Spoil,
}

impl Timing {
    /// Above any count of slots, units or cycles in a real processor.
    pub const MAX_COUNT: u32 = 1 << 10;

    /// Whether two instructions are known to touch different memory.
    pub fn are_apart(&self, a: Inst, b: Inst) -> bool {
        let distance = a.index().abs_diff(b.index());
        (1..=u64::BITS as usize).contains(&distance)
            && self.effects[a.max(b)].apart >> (distance - 1) & 1 != 0
    }

    pub fn transfers_of(&self, class: Class) -> Option<&Transfers> {
        self.transfers.iter().find(|transfers| transfers.class == class)
    }
}
