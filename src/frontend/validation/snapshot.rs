//! A function as LLVM had it, before or after allocation.
//!
//! `plugin/Snapshot.cpp` writes these fields in this order, in `postcard`'s encoding. As JSON they
//! are the stored [case file](super::case). Registers, classes and sub-register indices have LLVM's
//! numbers, in which 0 means none.

use std::fmt::Write;

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize)]
pub struct Machine {
    pub triple: String,
    pub registers: Vec<Register>,
    pub classes: Vec<Class>,
    pub sub_indices: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Register {
    pub name: String,
    /// Of its widest class, or 0 if none can be allocated.
    pub bytes: u32,
    /// Whether writes to it are ignored.
    pub is_constant: bool,
    /// Its largest parts, lowest first.
    pub cover: Vec<u32>,
    /// Every part, after its index.
    pub parts: Vec<(u32, u32)>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Class {
    pub name: String,
    pub bytes: u32,
    /// Any one register of the class.
    pub member: u32,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Snapshot {
    /// How many calls of the IR may return twice.
    pub setjmp_calls: u32,
    pub flags: FunctionFlags,
    pub blocks: Vec<Block>,
    /// A bit for each register.
    pub reserved: Vec<u64>,
    /// For each stack object: its size if it is a spill slot, and otherwise 0.
    pub slot_bytes: Vec<u64>,
    pub jump_tables: Vec<Vec<u32>>,
    /// For a file: the fixed stack objects, the others, and the constant pool, as text to compare.
    pub tables: [Vec<String>; 3],
    /// The mask of what unwinding keeps, if that is less than a call keeps.
    pub unwind_mask: Option<u32>,
    /// A bit for each register that a call keeps.
    pub masks: Vec<Vec<u32>>,
    pub forms: Vec<Vec<Form>>,
    pub files: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Block {
    pub number: u32,
    pub flags: BlockFlags,
    pub live_ins: Vec<u32>,
    pub successors: Vec<u32>,
    pub instructions: Vec<Instruction>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Instruction {
    pub opcode: String,
    pub flags: Flags,
    pub operands: Vec<Operand>,
    /// Before allocation: the size of a load that can be folded. After: that of a transfer, unless it
    /// moves the whole register. Otherwise 0.
    pub bytes: u32,
    /// An index into [`Snapshot::forms`].
    pub forms: Option<u32>,
    /// An index into [`Snapshot::files`], and a line.
    pub source: Option<(u32, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operand {
    Physical(u32, OperandFlags),
    Virtual(Virtual, OperandFlags),
    None,
    Immediate(i64),
    Block(u32),
    /// On the stack. Fixed objects are negative.
    Object(i64),
    Mask(u32),
    Symbol(Box<str>),
    /// An entry of the constant pool whose bits are all alike.
    Filled {
        index: u32,
        bytes: u32,
        is_set: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Virtual {
    pub number: u32,
    pub class: u32,
    pub sub: u32,
}

/// An instruction that, by LLVM's word, does the work of another: commuted, or with a slot folded in.
#[derive(Clone, Deserialize, Serialize)]
pub struct Form {
    pub opcode: String,
    /// A bit for each of the original's operands that is in the slot.
    pub folded: u32,
    /// Without implicit registers.
    pub operands: Vec<FormOperand>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FormOperand {
    Original(u32),
    Slot,
    Literal(Operand),
}

bitflags! {
    #[derive(Clone, Copy, Deserialize, Serialize)]
    pub struct FunctionFlags: u32 {
        const HAS_FUNCLETS = 1;
        /// Tied operands differ, or a memory operand names the wrong slot.
        const INCONSISTENT = 1 << 1;
        /// LLVM's verifier rejects its live-in lists or its flags.
        const WRONG_LIVENESS = 1 << 2;
    }

    #[derive(Clone, Copy, Deserialize, Serialize)]
    pub struct BlockFlags: u32 {
        const LANDING_PAD = 1;
        const ASM_GOTO_TARGET = 1 << 1;
    }

    #[derive(Clone, Copy, Deserialize, Serialize)]
    pub struct Flags: u32 {
        const TERMINATOR = 1;
        const BARRIER = 1 << 1;
        const JUMP = 1 << 2;
        const CALL = 1 << 3;
        const BUNDLED = 1 << 4;
        const STORES = 1 << 5;
        /// After allocation: a plain load or store at the start of a stack object.
        const TRANSFER = 1 << 6;
        /// Before: it does nothing but write its operands.
        const PURE = 1 << 7;
        /// Before: it gives the same result from the same registers, wherever it runs.
        const REPEATABLE = 1 << 8;
        /// A direct call of a function such as `setjmp`.
        const RETURNS_TWICE = 1 << 9;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
    pub struct OperandFlags: u8 {
        const DEF = 1;
        const IMPLICIT = 1 << 1;
        const UNDEF = 1 << 2;
        const EARLY_CLOBBER = 1 << 3;
        const DEAD = 1 << 4;
        const TIED = 1 << 5;
    }
}

impl Operand {
    /// Whether it is a register with all of `flags`.
    pub fn has(&self, flags: OperandFlags) -> bool {
        matches!(self, Self::Physical(_, own) | Self::Virtual(_, own) if own.contains(flags))
    }

    pub fn is_register(&self) -> bool {
        self.has(OperandFlags::empty())
    }

    pub fn is_def(&self) -> bool {
        self.has(OperandFlags::DEF)
    }

    pub fn is_use(&self) -> bool {
        self.is_register() && !self.is_def()
    }

    pub fn is_implicit(&self) -> bool {
        self.has(OperandFlags::IMPLICIT)
    }

    pub fn physical(&self) -> Option<u32> {
        if let &Self::Physical(reg, _) = self { Some(reg) } else { None }
    }

    pub fn variable(&self) -> Option<Virtual> {
        if let &Self::Virtual(register, _) = self { Some(register) } else { None }
    }

    /// Without the flags, which say nothing of its value.
    pub fn bare(&self) -> Self {
        match *self {
            Self::Physical(reg, _) => Self::Physical(reg, OperandFlags::empty()),
            Self::Virtual(register, _) => Self::Virtual(register, OperandFlags::empty()),
            _ => self.clone(),
        }
    }
}

impl Instruction {
    pub fn has(&self, flags: Flags) -> bool {
        self.flags.contains(flags)
    }

    /// All but its implicit registers.
    pub fn explicit(&self) -> impl Iterator<Item = &Operand> + Clone {
        self.operands.iter().filter(|operand| !operand.is_implicit())
    }

    pub fn defs(&self) -> impl Iterator<Item = &Operand> + Clone {
        self.operands.iter().filter(|operand| operand.is_def())
    }

    /// Its explicit operands that are not results.
    pub fn inputs(&self) -> impl Iterator<Item = &Operand> + Clone {
        self.explicit().filter(|operand| !operand.is_def())
    }
}

impl Snapshot {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn is_reserved(&self, reg: u32) -> bool {
        self.reserved.get(reg as usize / 64).is_some_and(|word| word >> (reg % 64) & 1 != 0)
    }

    pub fn block_name(&self, index: u32) -> String {
        format!("bb.{}", self.blocks[index as usize].number)
    }

    /// `file:line`, if there is debug information.
    pub fn source_of(&self, instruction: &Instruction) -> Option<String> {
        instruction.source.map(|(file, line)| format!("{}:{line}", self.files[file as usize]))
    }

    /// Much as MIR has it, without flags and implicit operands.
    pub fn text(&self, machine: &Machine, instruction: &Instruction) -> String {
        let is_listed = |operand: &&Operand| match operand {
            // Those of inline assembly only describe its other operands.
            Operand::Immediate(_) => !instruction.opcode.starts_with("INLINEASM"),
            Operand::Symbol(text) => !text.starts_with('!'),
            _ => !matches!(operand, Operand::Mask(_)),
        };
        let mut words = instruction.explicit().filter(is_listed).peekable();
        let name = |operand| self.operand_text(machine, operand);
        let results =
            Vec::from_iter(std::iter::from_fn(|| words.next_if(|it| it.is_def())).map(name));
        let mut text = results.join(", ") + if results.is_empty() { "" } else { " = " };
        _ = write!(text, "{} {}", instruction.opcode, Vec::from_iter(words.map(name)).join(", "));
        text.trim_end().to_owned()
    }

    fn operand_text(&self, machine: &Machine, operand: &Operand) -> String {
        match *operand {
            Operand::Physical(reg, _) => format!("${}", machine.registers[reg as usize].name),
            Operand::Virtual(Virtual { number, sub: 0, .. }, _) => format!("%{number}"),
            Operand::Virtual(Virtual { number, sub, .. }, _) => {
                format!("%{number}.{}", machine.sub_indices[sub as usize])
            }
            Operand::None => "$noreg".to_owned(),
            Operand::Immediate(value) => value.to_string(),
            Operand::Block(index) => format!("%{}", self.block_name(index)),
            Operand::Object(index @ 0..) => format!("%stack.{index}"),
            Operand::Object(index) => format!("%fixed-stack.{}", !index),
            Operand::Mask(_) => "<regmask>".to_owned(),
            Operand::Symbol(ref text) => text.to_string(),
            Operand::Filled { index, .. } => format!("%const.{index}"),
        }
    }
}
