//! What a VLIW target's tables say of an instruction, and what that means for a packet.

use serde::Deserialize;
use smallvec::SmallVec;

use super::Features;
use super::registers::ClassId;
use crate::regalloc::problem::Reg;
use crate::regalloc::problem::packets::Demands;

pub struct Vliw {
    /// Whether its packets can be modelled on this processor.
    pub is_modelled: fn(&Features) -> bool,
    pub capacities: Demands,
    /// The resource that counts each slot taken.
    pub all_slots: usize,
    /// `None` for an instruction whose packet is left to LLVM.
    pub issue: fn(&Encoding, &Features) -> Option<Issue>,
    /// The cycles to wait, for a latency as the itineraries give it.
    pub cycles: fn(u32, &Features) -> u32,
    pub stack_pointer: &'static str,
    /// Branches name it, but no packet's order depends on it.
    pub program_counter: &'static str,
    /// Flags that an instruction sets and never clears, unless it names them as an operand.
    pub sticky_flags: &'static str,
}

/// As `plugin/DescribeEncoding.cpp` writes it.
#[derive(Deserialize)]
pub struct Encoding<'a> {
    pub opcode: &'a str,
    /// The target's own, which LLVM calls `TSFlags`.
    pub flags: u64,
    /// For each stage of its itinerary: a bit for each slot that would do.
    pub stages: SmallVec<[u64; 1]>,
    pub loads: bool,
    pub stores: bool,
    pub is_call: bool,
    pub is_terminator: bool,
    pub operands: Vec<Operand>,
}

#[derive(Deserialize)]
pub struct Operand {
    pub target_flags: u32,
    pub kind: OperandKind,
}

#[derive(Deserialize)]
pub enum OperandKind {
    Register(RegisterOperand),
    Immediate(i64),
    Block,
    /// Of a symbol, a constant or a table.
    Address,
    /// The registers that a call keeps, a bit for each.
    Mask(Vec<u32>),
    Other,
}

#[derive(Deserialize)]
pub struct RegisterOperand {
    /// Register 0 stands for a virtual one, or for none.
    pub register: Reg,
    pub is_def: bool,
    pub origin: Origin,
    pub class: Option<ClassId>,
    /// Whether the class is that of predicates, and how wide it is.
    pub is_predicate: bool,
    pub bytes: u32,
    /// For a read: the position of the write that it is tied to.
    pub tied_to: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Origin {
    Explicit,
    /// Every instruction with the opcode has it.
    Opcode,
    /// An argument or a result, or else a hint to LLVM's liveness.
    Added,
}

/// How an instruction goes into a packet. Operands go by their positions.
#[derive(Default)]
pub struct Issue {
    pub demands: Demands,
    /// What it takes besides if its `value` is forwarded.
    pub forwarding_demands: Demands,
    /// Its predicate, and the truth value for which it runs.
    pub guard: Option<(usize, bool)>,
    /// The read, other than its guard, that can take a result from its own packet.
    pub value: Option<usize>,
    /// Which reads do so in this form.
    pub forwarded: SmallVec<[usize; 2]>,
    /// The reads and writes that could.
    pub forwardable: SmallVec<[usize; 2]>,
    pub can_keep_order: bool,
    pub is_fence: bool,
    pub jump: Option<Jump>,
}

/// A packet may have one of each, in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    First,
    Second,
}

impl Encoding<'_> {
    pub fn registers(&self) -> impl DoubleEndedIterator<Item = (usize, &RegisterOperand)> {
        self.operands.iter().enumerate().filter_map(|(position, operand)| match &operand.kind {
            OperandKind::Register(register) => Some((position, register)),
            _ => None,
        })
    }

    pub fn explicit(&self) -> impl DoubleEndedIterator<Item = (usize, &RegisterOperand)> {
        self.registers().filter(|(_, operand)| operand.origin == Origin::Explicit)
    }
}
