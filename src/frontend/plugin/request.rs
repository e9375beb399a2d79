//! What the pass sends, in `postcard`'s encoding. `plugin/Describe*.cpp` writes these fields in
//! this order. Registers, sub-register indices and classes have LLVM's numbers, in which register 0
//! and index 0 mean none.

use bitflags::bitflags;
use serde::Deserialize;
use smallvec::SmallVec;

use crate::regalloc::cost::finished::LineKind;
use crate::regalloc::problem::{Inst, OperationData, Reg, StateAccess};

/// Operands of one instruction, as a bit for each position.
pub type Positions = u32;

#[derive(Deserialize)]
pub enum Request<'a> {
    /// Comes first.
    Options(Vec<&'a [u8]>),
    Machine(Machine),
    /// Asks only whether a function is Regatta's, before it has machine code.
    #[serde(borrow)]
    Select(Identity<'a>),
    Function(Box<Function<'a>>),
}

/// The registers that some functions may use.
#[derive(Deserialize)]
pub struct Machine {
    pub triple: String,
    pub registers: Vec<Register>,
    /// The name and lane mask of each.
    pub sub_indices: Vec<(String, u64)>,
    pub classes: Vec<Class>,
    pub callee_saved: Vec<Reg>,
}

#[derive(Deserialize)]
pub struct Register {
    pub name: String,
    pub is_reserved: bool,
    pub units: Vec<usize>,
    pub parts: Vec<(u32, Reg)>,
}

#[derive(Deserialize)]
pub struct Class {
    pub name: String,
    pub members: Vec<Reg>,
    /// Reserved registers included. Empty if the class is not allocatable.
    pub order: Vec<Reg>,
    pub size: u32,
    /// Absurdly large for a class that cannot be spilled.
    pub alignment: u64,
    /// The largest class to which the target lets a variable of this one be widened.
    pub widest: usize,
    /// Whether instruction selection puts some type in it.
    pub holds_a_type: bool,
}

#[derive(Deserialize)]
pub struct Identity<'a> {
    /// Names are bytes to LLVM.
    pub module: &'a [u8],
    pub name: &'a [u8],
    pub annotations: Vec<&'a [u8]>,
}

#[derive(Deserialize)]
pub struct Function<'a> {
    #[serde(borrow)]
    pub identity: Identity<'a>,
    /// Machines are numbered as they arrive.
    pub machine: usize,
    /// Whether greedy can be given a trial.
    pub has_greedy: bool,
    pub body: Body<'a>,
    /// Only once the server has asked for it.
    pub trial: Option<Trial>,
    /// Only once the server has asked for it.
    pub timing: Option<Timing>,
}

#[derive(Deserialize)]
pub struct Timing {
    pub issue_width: u32,
    pub is_out_of_order: bool,
    pub resources: Vec<u32>,
    pub instructions: Vec<Effects>,
    /// A spill and a reload for each class that was asked about.
    pub transfers: Vec<[OperationData; 2]>,
}

#[derive(Deserialize)]
pub struct Effects {
    pub operation: OperationData,
    pub is_barrier: bool,
    pub loads: bool,
    pub stores: bool,
    pub apart: u64,
    /// By LLVM's register units.
    pub state: Vec<(u32, StateAccess)>,
}

/// What greedy made of a copy of the body.
#[derive(Deserialize)]
pub struct Trial {
    pub slot_sizes: Vec<u64>,
    /// A slot, and the number of the virtual register whose values it holds.
    pub spilled: Vec<(usize, u32)>,
    pub blocks: Vec<Vec<TrialLine>>,
}

#[derive(Deserialize)]
pub struct TrialLine {
    /// The body's instruction that it is, unless greedy made it.
    pub origin: Option<Inst>,
    pub kind: LineKind,
    pub accesses: u32,
    pub slot: Option<usize>,
    /// Virtual registers, and explicit physical ones.
    pub operands: SmallVec<[TrialOperand; 3]>,
}

#[derive(Deserialize)]
pub struct TrialOperand {
    /// The body's virtual register that it is a piece of.
    pub variable: Option<u32>,
    pub is_def: bool,
    pub sub: u32,
    pub reg: Reg,
}

#[derive(Deserialize)]
pub struct Body<'a> {
    pub flags: BodyFlags,
    /// With the features that are in force. A keyword has the empty string for its value.
    pub attributes: Vec<(&'a [u8], &'a [u8])>,
    /// At least the size of the stack objects and of the arguments to calls.
    pub frame_bytes: u64,
    pub frame_alignment: u64,
    #[serde(borrow)]
    pub blocks: Vec<Block<'a>>,
    /// In the order of the code.
    pub debug_uses: Vec<DebugUse>,
    /// The mask of what unwinding keeps, if that is less than a call keeps.
    pub unwind_mask: Option<usize>,
    /// A bit for each register that a call keeps.
    pub masks: Vec<Vec<u32>>,
}

#[derive(Deserialize)]
pub struct Block<'a> {
    pub number: u32,
    /// In proportion to the other blocks'.
    pub frequency: u64,
    pub flags: BlockFlags,
    pub live_ins: Vec<Reg>,
    pub successors: SmallVec<[Successor; 2]>,
    /// Without debug instructions.
    #[serde(borrow)]
    pub instructions: Vec<Instruction<'a>>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Successor {
    pub block: usize,
    /// Out of 2^31.
    pub probability: u32,
    /// Whether a terminator names it.
    pub is_named: bool,
}

#[derive(Deserialize)]
pub struct Instruction<'a> {
    pub opcode: &'a str,
    pub flags: InstructionFlags,
    /// Only those that are registers.
    pub operands: Vec<Operand>,
    /// Indices into [`Body::masks`].
    pub masks: SmallVec<[usize; 1]>,
    /// The index of a `SUBREG_TO_REG`.
    pub inserted_as: u32,
    /// If it can be run again anywhere: a number that it shares with its equals.
    pub value: Option<u32>,
    /// Each set of operands that the target can take from one slot.
    pub folds: SmallVec<[Positions; 4]>,
    /// The two operands that can trade places, if any can.
    pub commutes: Positions,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Operand {
    pub position: u32,
    pub flags: OperandFlags,
    pub register: OperandRegister,
}

#[derive(Clone, Copy, Deserialize)]
pub enum OperandRegister {
    Physical(Reg),
    Virtual(Virtual),
}

#[derive(Clone, Copy, Deserialize)]
pub struct Virtual {
    pub number: u32,
    pub sub: u32,
    pub declared: u32,
    /// The class that the opcode asks for.
    pub demanded: Option<u32>,
    /// On a read: the position of the write.
    pub tied_to: Option<u32>,
}

/// Debug information's mention of a virtual register.
#[derive(Deserialize)]
pub struct DebugUse {
    pub block: usize,
    /// How many of the block's instructions precede it.
    pub after: u32,
    pub number: u32,
    pub sub: u32,
}

bitflags! {
    #[derive(Clone, Copy, Deserialize)]
    pub struct BodyFlags: u32 {
        const RETURNS_TWICE = 1;
        const HAS_TAIL_CALL = 1 << 1;
        const HAS_FUNCLETS = 1 << 2;
        const FOR_SIZE = 1 << 3;
        const POSITION_INDEPENDENT = 1 << 4;
    }

    #[derive(Clone, Copy, Deserialize)]
    pub struct BlockFlags: u32 {
        const LANDING_PAD = 1;
        const ASM_GOTO_TARGET = 1 << 1;
        const MACHINE_ADDRESS_TAKEN = 1 << 2;
        const IR_ADDRESS_TAKEN = 1 << 3;
        const IN_JUMP_TABLE = 1 << 4;
        /// The target understands its branches.
        const ANALYSABLE = 1 << 5;
        /// It does not end in a barrier.
        const OPEN_ENDED = 1 << 6;
    }

    #[derive(Clone, Copy, Deserialize)]
    pub struct InstructionFlags: u32 {
        const TERMINATOR = 1;
        const CALL = 1 << 1;
        const RETURN = 1 << 2;
        const INDIRECT_BRANCH = 1 << 3;
        const BUNDLED = 1 << 4;
        const NAMES_STACK_OBJECT = 1 << 5;
        const LOADS = 1 << 6;
        /// The memory that it loads would serve as its result's slot.
        const STANDS_IN_FOR_SLOT = 1 << 7;
        /// There may not be two of it.
        const UNIQUE = 1 << 8;
        /// A call that may return twice, unknown to the coalescer.
        const RETURNS_TWICE = 1 << 9;
        /// It sets up the frame, or a pointer to it.
        const FRAME_SETUP = 1 << 10;
        /// A call whose target will have its type checked.
        const CHECKS_TYPE = 1 << 11;
    }

    #[derive(Clone, Copy, Deserialize)]
    pub struct OperandFlags: u32 {
        const DEF = 1;
        const UNDEF = 1 << 1;
        const EARLY_CLOBBER = 1 << 2;
        const DEAD = 1 << 3;
        const KILLED = 1 << 4;
    }
}

impl Body<'_> {
    pub fn attribute(&self, key: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|entry| entry.0 == key.as_bytes())?;
        Some(str::from_utf8(value).unwrap_or_default())
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'_>> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }
}

impl Instruction<'_> {
    pub fn is_assembly(&self) -> bool {
        self.opcode.starts_with("INLINEASM")
    }

    /// The operands that become the problem's, in the same order.
    pub fn variables(&self) -> impl Iterator<Item = (&Operand, &Virtual)> {
        self.operands.iter().filter_map(|operand| match &operand.register {
            OperandRegister::Virtual(register) => Some((operand, register)),
            OperandRegister::Physical(_) => None,
        })
    }

    pub fn physicals(&self) -> impl Iterator<Item = (&Operand, Reg)> {
        self.operands.iter().filter_map(|operand| match operand.register {
            OperandRegister::Physical(reg) => Some((operand, reg)),
            OperandRegister::Virtual(_) => None,
        })
    }

    /// The problem's number for the operand at `position`.
    pub fn variable_at(&self, position: u32) -> Option<usize> {
        self.variables().position(|(operand, _)| operand.position == position)
    }
}
