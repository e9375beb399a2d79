//! What text must be told of an architecture, because it exists only in LLVM's C++.

use std::collections::BTreeSet;

use super::Architecture;
use super::description::Instruction;

/// The facts about one function that decide which registers and opcodes it may use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FunctionAttributes {
    pub architecture: Architecture,
    pub cpu: String,
    pub features: String,
    pub calling_convention: String,
    /// An attribute or a builtin asks for a frame pointer.
    pub wants_frame_pointer: bool,
    /// The stack pointer moves by amounts that are unknown at compile time.
    pub has_dynamic_stack: bool,
    /// An attribute asks for the stack to be realigned.
    pub forces_realignment: bool,
    /// The largest alignment of a stack object.
    pub max_alignment: u64,
    /// The alignment that callers promise, if the module overrides the usual one.
    pub stack_alignment: Option<u64>,
    /// The most bytes of arguments that it passes on the stack, if that is known yet.
    pub call_frame_size: Option<u64>,
    /// It is built with speculative load hardening.
    pub hardens_loads: bool,
}

impl FunctionAttributes {
    /// Whether the prologue aligns the stack further than the `usual` that callers promise.
    pub fn realigns(&self, usual: u64) -> bool {
        self.forces_realignment || self.max_alignment > usual
    }

    pub fn needs_frame_pointer(&self, usual_alignment: u64) -> bool {
        self.wants_frame_pointer || self.has_dynamic_stack || self.realigns(usual_alignment)
    }
}

/// A widest register class, and the opcodes that move its values.
#[derive(Clone, Copy, Debug)]
pub struct SpillClass {
    pub class: &'static str,
    /// Which of the class's alternative orders applies, if not its default order.
    pub alternative_order: Option<usize>,
    pub load: &'static str,
    pub store: &'static str,
    /// What follows a stack object to make the whole address that those two take.
    pub address_suffix: &'static str,
    /// The sub-register indices of the registers that those two take, if not the whole register.
    pub parts: &'static [&'static str],
}

impl SpillClass {
    pub fn new(
        class: &'static str,
        load: &'static str,
        store: &'static str,
        address_suffix: &'static str,
    ) -> Self {
        Self { class, alternative_order: None, load, store, address_suffix, parts: &[] }
    }
}

/// How an instruction with no register inputs comes by its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// From its own encoding.
    Immediate,
    /// From memory. If `is_whole`, the memory is as wide and as aligned as a slot of its class.
    Memory { is_whole: bool },
}

/// An opcode and its last operand, which together replace another instruction.
pub type WithImmediate = (&'static str, i64);

/// The registers of one function, and the opcodes that spill them.
pub struct RegisterRules {
    /// These are kept from the allocator, and with them every alias.
    pub reserved: Vec<String>,
    /// No instruction can name these, though they may be parts of registers that one can.
    pub nameless: &'static [&'static str],
    /// The description's hardware mode that applies, if not the default.
    pub hardware_mode: Option<&'static str>,
    /// A variable lives in the first of these that has its size and shares a register with its class.
    pub spill_classes: Vec<SpillClass>,
    /// The most alignment that a new slot may ask for without changing the reserved registers.
    pub slot_alignment: u32,
    pub callee_saved_set: &'static str,
}

#[derive(Clone, Copy)]
pub struct Conventions {
    pub tablegen_name: &'static str,
    /// The parts of its data layout that tell it from the others'.
    pub layout: &'static [&'static str],
    pub stack_pointer: &'static str,
    pub jump: &'static str,
    /// The pass after which llc resumes from allocated MIR.
    pub last_allocation_pass: &'static str,
    /// Whether LLVM has, for this architecture, the pass that tracks debug values and not places.
    pub can_follow_debug_values: bool,
    /// For a function with these features.
    pub registers: fn(&BTreeSet<&str>, &FunctionAttributes) -> RegisterRules,
    /// By kind: the class behind an operand of type `ptr_rc` or its kin.
    pub pointer_classes: &'static [&'static str],
    /// The registers that a constant may name and still be the same everywhere.
    pub constant_bases: &'static [&'static str],
    /// Whether an opcode can be run again elsewhere, given that its inputs never change.
    pub source: fn(&str) -> Option<Source>,
    pub forms: Forms,
}

/// The other forms that an instruction can take.
#[derive(Clone, Copy)]
pub struct Forms {
    /// That of a rematerialisable opcode which leaves the flags alone.
    pub quiet: fn(&str) -> Option<WithImmediate>,
    /// The instruction that writes an opcode's constant, given its immediate, straight to a slot of
    /// so many bytes.
    pub store_constant: fn(&str, Option<i64>, u32) -> Option<WithImmediate>,
    /// The instruction that does to a slot what an opcode does when both its operands are the same.
    pub self_test: fn(&str) -> Option<WithImmediate>,
    /// Whether its memory forms are both safe and worth having.
    pub may_fold: fn(&Instruction) -> bool,
    /// Whether operands 1 and 2 can trade places with nothing else changed.
    pub commutes: fn(&Instruction) -> bool,
}

impl Forms {
    pub const NONE: Self = Self {
        quiet: |_| None,
        store_constant: |_, _, _| None,
        self_test: |_| None,
        may_fold: |_| false,
        commutes: |_| false,
    };
}
