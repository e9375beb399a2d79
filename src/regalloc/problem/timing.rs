//! What scheduling needs beyond operands: how long instructions take, and what else orders them.

use cranelift_entity::{EntityRef, PrimaryMap};
use serde::{Deserialize, Serialize};

use super::{Class, Inst, Origin, Problem, Revisable, Role, index};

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
    /// How a move runs, in any class. Without one it takes a slot and a cycle.
    pub copy: Option<Operation>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OperationData {
    /// None if it emits no code.
    pub slots: u32,
    /// Resources, and the cycles for which it holds a unit of each.
    pub occupies: Vec<(usize, u32)>,
    /// Its slowest, which also serves for results that are not variables.
    pub output: Output,
    /// For each of an instruction's [`operands`](super::InstData::operands), and then perhaps for each
    /// access to [state](Effects::state).
    pub ports: Vec<Port>,
    /// If results are written back in order: the latency of its first, which may not come before the
    /// last of an earlier operation's.
    pub first_write_back: Option<u32>,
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

    /// Whether nothing may pass `inst`.
    pub fn is_barrier(&self, problem: &Problem, inst: Inst) -> bool {
        let data = &problem.insts[inst];
        self.effects[inst].is_barrier
            || data.terminator
            || data.in_block_prologue
            || data.clobbers.is_some()
    }

    /// Whether two instructions are known to touch different memory.
    pub fn are_apart(&self, a: Inst, b: Inst) -> bool {
        let distance = a.index().abs_diff(b.index());
        (1..=u64::BITS as usize).contains(&distance)
            && self.effects[a.max(b)].apart >> (distance - 1) & 1 != 0
    }

    /// That of `revised`, which has been made of `original`.
    pub fn for_revision(&self, original: &Problem, revised: &Revisable) -> Self {
        let (mut this, origins) = (self.clone(), &revised.origins);
        let operation = this.operations.push(OperationData::default());
        let effects = |(inst, origin): (Inst, &Origin)| {
            if matches!(origin.role, Role::Dropped | Role::Snapshot) {
                let (is_barrier, loads, stores, apart, state) = Default::default();
                return Effects { operation, is_barrier, loads, stores, apart, state };
            }
            let earlier = origins.values().as_slice()[..inst.index()].iter().rev();
            let bits = (0..u64::BITS).zip(earlier);
            let apart =
                bits.map(|(bit, other)| u64::from(self.are_apart(other.inst, origin.inst)) << bit);
            Effects { apart: apart.sum(), ..self.effects[origin.inst].clone() }
        };
        this.effects = origins.iter().map(effects).collect();
        for (var, data) in &original.vars {
            let class = revised.problem.vars[var].class;
            let wider =
                self.transfers_of(data.class).filter(|_| this.transfers_of(class).is_none());
            this.transfers.extend(wider.map(|&wider| Transfers { class, ..wider }));
        }
        this
    }

    pub fn transfers_of(&self, class: Class) -> Option<&Transfers> {
        self.transfers.iter().find(|transfers| transfers.class == class)
    }
}
