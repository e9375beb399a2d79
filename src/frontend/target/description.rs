//! What TableGen knows about a target, reduced to what register allocation needs.
//!
//! MIR prints names and little else: no ties, no operand classes, no aliasing. A [`Description`]
//! supplies the rest, under the names that MIR uses: registers, classes, sub-register indices and
//! register masks in lower case, opcodes as they are. Records refer to one another by name, and
//! every such name is known to resolve once a description has been imported or read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::table::{Named, Table};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    /// The version of the file format.
    pub version: u32,
    /// TableGen's name for the target, such as `X86`.
    pub target: String,
    #[serde(default)]
    pub hardware_modes: Table<HardwareMode>,
    pub sub_register_indices: Table<SubRegisterIndex>,
    /// In LLVM's order: position + 1 is LLVM's number for the register.
    pub registers: Table<Register>,
    /// In LLVM's order, in which a class precedes its subclasses.
    pub classes: Table<Class>,
    pub callee_saved_sets: Table<CalleeSavedSet>,
    pub instructions: Table<Instruction>,
    #[serde(default)]
    pub features: Table<Feature>,
    #[serde(default)]
    pub processors: Table<Processor>,
}

/// A variant of the target in which registers have other sizes, such as `RV64`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HardwareMode {
    pub name: String,
    /// The features that select the mode, written as in `"target-features"`.
    pub features: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubRegisterIndex {
    pub name: String,
    pub bits: BitRange,
    /// The hardware modes in which `bits` differs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bits_by_mode: BTreeMap<String, BitRange>,
    /// LLVM's lane mask: two indices of one register overlap if their masks do.
    pub lanes: u64,
}

/// Where a sub-register lies. Either part is absent if it is unknown or the bits have gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BitRange {
    pub offset: Option<u32>,
    pub size: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Register {
    pub name: String,
    /// Ascending. Two registers alias exactly if they share a unit.
    pub units: Vec<u16>,
    /// Every sub-register, however deep, by the name of its index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sub_registers: BTreeMap<String, String>,
    /// TableGen's `CostPerUse`: one entry per cost model, or none if all are zero.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_per_use: Vec<u8>,
    /// Whether the sub-registers together hold every bit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub covered_by_sub_registers: bool,
    /// A part that no instruction can name, such as the top half of `eax`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub artificial: bool,
    /// Always reads the same value, as a zero register does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub constant: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Class {
    pub name: String,
    pub allocatable: bool,
    pub spill: SpillSlot,
    /// The hardware modes in which `spill` differs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spill_by_mode: BTreeMap<String, SpillSlot>,
    /// In the default allocation order, reserved registers included.
    pub members: Vec<String>,
    /// TableGen's `AltOrders`. Only LLVM's C++ knows when each applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alternative_orders: Vec<Vec<String>>,
}

/// The memory that a spilled register needs, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpillSlot {
    pub size: u32,
    pub alignment: u32,
}

/// A calling convention's promise, named as MIR names its register mask (`csr_64`).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CalleeSavedSet {
    pub name: String,
    /// What a prologue saves, in order.
    pub saved: Vec<String>,
    /// Every register that the mask leaves whole across a call.
    pub preserved: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Instruction {
    pub name: String,
    /// How many of the leading operands are results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defs: usize,
    /// The explicit operands in MIR's order, with addresses and the like flattened.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operands: Vec<Operand>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub implicit_uses: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub implicit_defs: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub flags: InstructionFlags,
    #[serde(default, skip_serializing_if = "is_default")]
    pub folds: Vec<Fold>,
}

bitflags::bitflags! {
    /// TableGen's flags, unjudged: `REMATERIALIZABLE` and `COMMUTABLE` only invite LLVM's C++ to
    /// decide. An effect with neither its `MAY_` nor its `NO_` flag is unknown, because TableGen
    /// infers it from selection patterns after the records are dumped.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(transparent)]
    pub struct InstructionFlags: u32 {
        const TERMINATOR = 1 << 0;
        const BRANCH = 1 << 1;
        const INDIRECT_BRANCH = 1 << 2;
        const BARRIER = 1 << 3;
        const CALL = 1 << 4;
        const RETURN = 1 << 5;
        const VARIADIC = 1 << 6;
        const REMATERIALIZABLE = 1 << 7;
        const COMMUTABLE = 1 << 8;
        const CHEAP_AS_MOVE = 1 << 9;
        const MOVE_IMMEDIATE = 1 << 10;
        const MOVE_REGISTER = 1 << 11;
        const FOLDABLE_AS_LOAD = 1 << 12;
        /// Emits no code, as `DBG_VALUE` and `KILL` do.
        const META = 1 << 13;
        const MAY_LOAD = 1 << 14;
        const NO_LOAD = 1 << 15;
        const MAY_STORE = 1 << 16;
        const NO_STORE = 1 << 17;
        const MAY_HAVE_SIDE_EFFECTS = 1 << 18;
        const NO_SIDE_EFFECTS = 1 << 19;
    }
}

/// One explicit operand. There are a hundred thousand, so a file spells each as a few words:
/// `gr32`, `gr32 tied=0`, `gr64 early-clobber`, `*1` for a pointer class, `-` for no class.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Operand {
    pub class: OperandClass,
    /// The earlier operand that must get the same register. Only the later of the two says so.
    pub tied_to: Option<usize>,
    pub early_clobber: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum OperandClass {
    /// Not a register, or one of any class, as in `COPY`.
    #[default]
    None,
    Class(String),
    /// `ptr_rc` and its kin: the kind that LLVM passes to `getPointerRegClass`.
    Pointer(u8),
}

/// A form of an instruction that takes one register operand from memory instead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fold {
    /// The operand that an address replaces.
    pub operand: usize,
    pub opcode: String,
    pub access: FoldAccess,
    /// The size in bytes of the memory operand's type, if it has one.
    pub width: Option<u32>,
    /// The alignment in bytes that the address needs.
    pub alignment: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FoldAccess {
    Load,
    Store,
    /// The two-address table: one address replaces operand 0 and operand 1, which is tied to it.
    Update,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feature {
    /// As written in `"target-features"`, without the sign.
    pub name: String,
    /// The features that this one implies directly.
    #[serde(default, skip_serializing_if = "is_default")]
    pub implies: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Processor {
    /// As written in `"target-cpu"`.
    pub name: String,
    pub features: Vec<String>,
}

macro_rules! named_by_field {
    ($($record:ty),*) => {$(
        impl Named for $record {
            fn name(&self) -> &str {
                &self.name
            }
        }
    )*};
}

named_by_field!(
    HardwareMode,
    SubRegisterIndex,
    Register,
    Class,
    CalleeSavedSet,
    Instruction,
    Feature,
    Processor
);

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<Operand> for String {
    fn from(Operand { class, tied_to, early_clobber }: Operand) -> String {
        let class = match class {
            OperandClass::None => "-".to_owned(),
            OperandClass::Class(name) => name,
            OperandClass::Pointer(kind) => format!("*{kind}"),
        };
        let tie = tied_to.map(|operand| format!(" tied={operand}")).unwrap_or_default();
        class + &tie + if early_clobber { " early-clobber" } else { "" }
    }
}

impl TryFrom<String> for Operand {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let malformed = || {
            format!("operand `{text}` is not of the form `CLASS|*KIND|- [tied=N] [early-clobber]`")
        };
        let mut words = text.split_ascii_whitespace();
        let class = match words.next().ok_or_else(malformed)? {
            "-" => OperandClass::None,
            word => match word.strip_prefix('*') {
                Some(kind) => OperandClass::Pointer(kind.parse().map_err(|_| malformed())?),
                None => OperandClass::Class(word.to_owned()),
            },
        };
        let mut operand = Operand { class, ..Operand::default() };
        for word in words {
            match word.strip_prefix("tied=") {
                Some(other) => operand.tied_to = Some(other.parse().map_err(|_| malformed())?),
                None if word == "early-clobber" => operand.early_clobber = true,
                None => return Err(malformed()),
            }
        }
        Ok(operand)
    }
}
