//! What each architecture must say by hand, because it exists only in LLVM's C++.

use super::description::{Description, Instruction};
use super::x86::X86;

/// The facts about one function that decide which registers and opcodes it may use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Circumstances {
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
}

/// A widest register class, and the opcodes that move its values.
#[derive(Clone, Copy, Debug)]
pub struct Home {
    pub class: &'static str,
    /// Which of the class's alternative orders applies, if not its default order.
    pub alternative_order: Option<usize>,
    pub load: &'static str,
    pub store: &'static str,
    pub swap: Option<&'static str>,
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

    /// A variable lives in the first of these that has its size and shares a register with its class.
    fn homes(&self) -> Vec<Home>;

    /// The most alignment that a new slot may ask for without changing the reserved registers.
    fn slot_alignment(&self) -> u32;

    fn callee_saved_set(&self) -> &'static str;

    /// The class behind an operand of type `ptr_rc` or its kin.
    fn pointer_class(&self, kind: u8) -> Option<&'static str>;

    /// The register that recomputation may destroy, so that its life must be tracked.
    fn flags(&self) -> &'static str;

    /// Whether a constant may name `register` and still be the same everywhere.
    fn is_constant_base(&self, register: &str) -> bool;

    /// Whether naming this register or sub-register index limits the instruction's other operands
    /// in a way that only their declared classes record.
    fn restricts_others(&self, name: &str) -> bool;

    /// Whether `opcode` can be run again elsewhere, given that its inputs never change.
    fn source(&self, opcode: &str) -> Option<Source>;

    /// The form of a recomputable `opcode` that leaves the flags alone.
    fn quiet_form(&self, opcode: &str) -> Option<WithImmediate>;

    /// The instruction that writes a constant straight to a slot of `size` bytes.
    fn store_constant(
        &self,
        opcode: &str,
        immediate: Option<i64>,
        size: u32,
    ) -> Option<WithImmediate>;

    /// The instruction that does to a slot what `opcode` does when both its operands are the same.
    fn self_test(&self, opcode: &str) -> Option<WithImmediate>;

    /// Whether the memory forms of `instruction` are both safe and worth having.
    fn may_fold(&self, instruction: &Instruction) -> bool;

    /// Whether operands 1 and 2 can trade places with nothing else changed.
    fn commutes(&self, instruction: &Instruction) -> bool;

    /// What follows a stack object to make a whole address of it.
    fn address_suffix(&self) -> &'static str;

    fn jump(&self) -> &'static str;
}

/// The conventions of `description`'s architecture, if Regatta has them.
pub fn conventions(
    description: &Description,
    circumstances: &Circumstances,
) -> Option<Box<dyn Conventions>> {
    match description.target.as_str() {
        "X86" => Some(Box::new(X86::new(description, circumstances))),
        _ => None,
    }
}
