//! LLVM's machine function, as far as allocation cares, with the target's answers about each
//! instruction. Both front ends produce it.
//!
//! The plugin's arrives in `postcard`'s encoding: `plugin/Describe*.cpp` writes these fields in this
//! order.

use bitflags::bitflags;
use serde::{Deserialize, Deserializer};
use smallvec::SmallVec;

use super::target::registers::ClassId;
use super::target::vliw::Encoding;
use crate::regalloc::problem::{Access, OperationData, Reg, StateAccess, SubIndex};

/// Operands of one instruction, as a bit for each position.
pub type Positions = u32;

#[derive(Default, Deserialize)]
pub struct MachineFunction<'a> {
    pub flags: FunctionFlags,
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

#[derive(Default, Deserialize)]
pub struct Block<'a> {
    pub number: u32,
    /// In proportion to the other blocks'.
    #[serde(deserialize_with = "frequency")]
    pub frequency: f64,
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
    #[serde(deserialize_with = "probability")]
    pub probability: f64,
    /// Whether a terminator names it.
    pub is_named: bool,
}

#[derive(Default, Deserialize)]
pub struct Instruction<'a> {
    pub opcode: &'a str,
    pub flags: InstructionFlags,
    /// Only those that are registers.
    pub operands: Vec<Operand>,
    /// The first that it has.
    pub immediate: Option<i64>,
    /// Indices into [`MachineFunction::masks`].
    pub masks: SmallVec<[usize; 1]>,
    /// The index of a `SUBREG_TO_REG`.
    #[serde(deserialize_with = "sub_index")]
    pub inserted_as: Option<SubIndex>,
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
    pub register: Register,
}

#[derive(Clone, Copy, Deserialize)]
pub enum Register {
    Physical(Reg),
    Virtual(VirtualRegister),
}

#[derive(Clone, Copy, Deserialize)]
pub struct VirtualRegister {
    pub number: u32,
    #[serde(deserialize_with = "sub_index")]
    pub sub: Option<SubIndex>,
    pub declared: ClassId,
    /// The class that the opcode asks for.
    pub demanded: Option<ClassId>,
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
    #[serde(deserialize_with = "sub_index")]
    pub sub: Option<SubIndex>,
}

/// How a function goes through the pipeline, by the scheduling model.
#[derive(Deserialize)]
pub struct Timing<'a> {
    pub issue_width: u32,
    pub is_out_of_order: bool,
    pub resources: Vec<u32>,
    #[serde(borrow)]
    pub instructions: Vec<Effects<'a>>,
    /// A spill and a reload for each class that was asked about.
    pub transfers: Vec<[Timed<'a>; 2]>,
    pub copy: Option<Timed<'a>>,
}

#[derive(Deserialize)]
pub struct Timed<'a> {
    pub operation: OperationData,
    /// Only on a VLIW target, whose scheduling model says little.
    #[serde(borrow)]
    pub encoding: Option<Encoding<'a>>,
}

#[derive(Deserialize)]
pub struct Effects<'a> {
    #[serde(borrow)]
    pub timed: Timed<'a>,
    pub is_barrier: bool,
    pub loads: bool,
    pub stores: bool,
    pub apart: u64,
    /// By LLVM's register units.
    pub state: Vec<(u32, StateAccess)>,
}

bitflags! {
    #[derive(Clone, Copy, Default, Deserialize)]
    pub struct FunctionFlags: u32 {
        const RETURNS_TWICE = 1;
        const HAS_TAIL_CALL = 1 << 1;
        const HAS_FUNCLETS = 1 << 2;
        const FOR_SIZE = 1 << 3;
        const POSITION_INDEPENDENT = 1 << 4;
    }

    #[derive(Clone, Copy, Default, Deserialize)]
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

    #[derive(Clone, Copy, Default, Deserialize)]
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
        const STORES = 1 << 12;
        /// Its operands, and whether it loads or stores, are all that orders it among others.
        const MOVABLE = 1 << 13;
    }

    #[derive(Clone, Copy, Default, Deserialize)]
    pub struct OperandFlags: u32 {
        const DEF = 1;
        const UNDEF = 1 << 1;
        const EARLY_CLOBBER = 1 << 2;
        const DEAD = 1 << 3;
        const KILLED = 1 << 4;
    }
}

impl Operand {
    pub fn sub(&self) -> Option<SubIndex> {
        match self.register {
            Register::Virtual(register) => register.sub,
            Register::Physical(_) => None,
        }
    }

    /// What LLVM's `def` and `undef` flags mean. A write of a part keeps the rest unless it is `undef`.
    pub fn access(&self) -> Access {
        match (self.flags.contains(OperandFlags::DEF), self.flags.contains(OperandFlags::UNDEF)) {
            (false, false) => Access::Read,
            (false, true) => Access::Undef,
            (true, false) if self.sub().is_some() => Access::Update,
            (true, _) => Access::Write,
        }
    }
}

impl<'a> MachineFunction<'a> {
    pub fn attribute(&self, key: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|entry| entry.0 == key.as_bytes())?;
        Some(str::from_utf8(value).unwrap_or_default())
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }
}

impl Instruction<'_> {
    pub fn is_assembly(&self) -> bool {
        self.opcode.starts_with("INLINEASM")
    }

    pub fn has(&self, flags: InstructionFlags) -> bool {
        self.flags.contains(flags)
    }

    /// The operands that become the problem's, in the same order.
    pub fn variables(&self) -> impl Iterator<Item = (&Operand, &VirtualRegister)> {
        self.operands.iter().filter_map(|operand| match &operand.register {
            Register::Virtual(register) => Some((operand, register)),
            Register::Physical(_) => None,
        })
    }

    pub fn physicals(&self) -> impl Iterator<Item = (&Operand, Reg)> {
        self.operands.iter().filter_map(|operand| match operand.register {
            Register::Physical(reg) => Some((operand, reg)),
            Register::Virtual(_) => None,
        })
    }

    /// The problem's number for the operand at `position`.
    pub fn variable_at(&self, position: u32) -> Option<usize> {
        self.variables().position(|(operand, _)| operand.position == position)
    }
}

/// To LLVM, index 0 is none.
pub fn sub_index<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SubIndex>, D::Error> {
    u32::deserialize(input).map(|number| (number != 0).then(|| SubIndex::from_u32(number)))
}

fn frequency<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    u64::deserialize(input).map(|frequency| frequency as f64)
}

/// LLVM's are out of 2^31.
fn probability<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    u32::deserialize(input).map(|share| f64::from(share) / f64::from(1u32 << 31))
}
