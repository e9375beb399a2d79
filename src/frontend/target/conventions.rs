//! What text must be told of an architecture, because it exists only in LLVM's C++.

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

pub trait Conventions: Send + Sync {
    /// Whether `register`, and with it every alias, is kept from the allocator.
    fn is_reserved(&self, register: &str) -> bool;

    /// Whether instructions can name `register`. One that cannot may be part of one that can.
    fn exists(&self, _register: &str) -> bool {
        true
    }

    /// The description's hardware mode that applies, if not the default.
    fn hardware_mode(&self) -> Option<&'static str> {
        None
    }

    /// A variable lives in the first of these that has its size and shares a register with its class.
    fn spill_classes(&self) -> Vec<SpillClass>;

    /// The most alignment that a new slot may ask for without changing the reserved registers.
    fn slot_alignment(&self) -> u32 {
        16
    }

    fn callee_saved_set(&self) -> &'static str;

    /// The class behind an operand of type `ptr_rc` or its kin.
    fn pointer_class(&self, kind: u8) -> Option<&'static str>;

    /// Whether a constant may name `register` and still be the same everywhere.
    fn is_constant_base(&self, register: &str) -> bool;

    /// Whether `opcode` can be run again elsewhere, given that its inputs never change.
    fn source(&self, opcode: &str) -> Option<Source>;

    /// The form of a recomputable `opcode` that leaves the flags alone.
    fn quiet_form(&self, _opcode: &str) -> Option<WithImmediate> {
        None
    }

    /// The instruction that writes a constant straight to a slot of `size` bytes.
    fn store_constant(
        &self,
        _opcode: &str,
        _immediate: Option<i64>,
        _size: u32,
    ) -> Option<WithImmediate> {
        None
    }

    /// The instruction that does to a slot what `opcode` does when both its operands are the same.
    fn self_test(&self, _opcode: &str) -> Option<WithImmediate> {
        None
    }

    /// Whether the memory forms of `instruction` are both safe and worth having.
    fn may_fold(&self, _instruction: &Instruction) -> bool {
        false
    }

    /// Whether operands 1 and 2 can trade places with nothing else changed.
    fn commutes(&self, _instruction: &Instruction) -> bool {
        false
    }

    /// Whether LLVM has, for this architecture, the pass that tracks debug values and not places.
    fn can_follow_debug_values(&self) -> bool {
        false
    }

    fn jump(&self) -> &'static str;
}
