//! An instruction, reduced to what it demands of registers and what it lets an allocator change.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Clobbers, Machine, Reg, RegMask, Remat, ShortForm, SubIndex, UnitSet, Var};

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    /// Names a register, but does not depend on its contents.
    Undef,
    /// Replaces the whole value, even through a sub-register: on x86 a 32-bit write zeroes the
    /// rest.
    Write,
    /// Writes a part and keeps the rest, so it also reads.
    Update,
}

impl Access {
    pub fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Update)
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Update)
    }
}

/// A mention of a variable. Its location is that of the whole variable, whatever `sub` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operand {
    pub var: Var,
    pub access: Access,
    pub sub: Option<SubIndex>,
    /// The registers of the variable's class that this operand accepts.
    pub allowed: RegMask,
    /// Written before the other operands are read.
    pub early: bool,
    /// On a read: the write that must have the same location.
    pub tied_to: Option<u8>,
}

/// A mention of a physical register. Its value lives from the write to the last read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixedOperand {
    pub reg: Reg,
    pub access: Access,
    pub early: bool,
}

/// Some operands of one instruction, as a bit for each.
pub type OperandSet = u16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstKind {
    #[default]
    Plain,
    /// Has one write and one read, and vanishes when both are the same register.
    Copy,
    /// Writes its one operand with a value that can be rematerialised.
    Constant(Remat),
}

/// One end of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// An index into [`InstData::operands`].
    Operand(usize),
    Fixed(Reg),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct InstData {
    pub kind: InstKind,
    pub operands: SmallVec<[Operand; 3]>,
    pub fixed: SmallVec<[FixedOperand; 2]>,
    /// Destroyed after the reads and before the writes.
    pub clobbers: Option<Clobbers>,
    /// Each set of operands that may be taken together from one stack slot.
    pub folds: SmallVec<[OperandSet; 4]>,
    /// Two reads that may trade places, and with that their ties.
    pub commutes: Option<(u8, u8)>,
    /// No code may be inserted after it. An instruction that can leave its block, such as a call
    /// that may unwind to a landing pad, is one.
    pub terminator: bool,
    /// No code may be inserted before it.
    pub in_block_prologue: bool,
    /// It comes after an exclusive load, and no later than the store that completes that. No other
    /// store may be inserted before it.
    pub exclusive: bool,
    /// It calls or touches the stack, so the prologue must have run.
    pub needs_frame: bool,
    pub short_form: ShortForm,
    /// Its result keeps the rest of what was in its register. In any register but its input's, it
    /// waits for an unrelated instruction, and may hand a slow denormal to vector arithmetic.
    pub merges: bool,
}

impl InstData {
    /// Whether it does nothing but write its operands.
    pub fn is_deletable(&self) -> bool {
        self.kind != InstKind::Plain && !self.in_block_prologue
    }

    /// For a copy: where it writes and where it reads.
    #[inline]
    pub fn copy_ends(&self) -> Option<(End, End)> {
        if self.kind != InstKind::Copy {
            return None;
        }
        let (first, second, one, other) = match (&self.operands[..], &self.fixed[..]) {
            ([a, b], []) => (End::Operand(0), End::Operand(1), a.access, b.access),
            ([a], [b]) => (End::Operand(0), End::Fixed(b.reg), a.access, b.access),
            ([], [a, b]) => (End::Fixed(a.reg), End::Fixed(b.reg), a.access, b.access),
            _ => return None,
        };
        match (one.writes(), other.writes()) {
            (true, false) => Some((first, second)),
            (false, true) => Some((second, first)),
            _ => None,
        }
    }

    /// The operand that sits in the place of operand `index`.
    pub fn operand_at(&self, index: usize, commuted: bool) -> usize {
        match self.commutes.filter(|_| commuted).map(|(a, b)| (usize::from(a), usize::from(b))) {
            Some((a, b)) if index == a => b,
            Some((a, b)) if index == b => a,
            _ => index,
        }
    }

    /// The pairs of a write and a read that must share a location.
    pub fn ties(&self, commuted: bool) -> impl Iterator<Item = (usize, usize)> {
        self.operands.iter().enumerate().filter_map(move |(index, operand)| {
            Some((usize::from(operand.tied_to?), self.operand_at(index, commuted)))
        })
    }

    /// The units of the fixed operands that pass `test`.
    pub fn fixed_units(&self, machine: &Machine, test: impl Fn(&FixedOperand) -> bool) -> UnitSet {
        self.fixed.iter().filter(|f| test(f)).map(|f| machine.units(f.reg)).sum()
    }

    /// Whether it clobbers, or writes a fixed register that a variable could have.
    pub fn destroys_registers(&self, machine: &Machine) -> bool {
        self.clobbers.is_some() || self.fixed_writes(machine).overlaps(machine.allocatable_units())
    }

    pub fn fixed_reads(&self, machine: &Machine) -> UnitSet {
        self.fixed_units(machine, |operand| operand.access.reads())
    }

    pub fn fixed_writes(&self, machine: &Machine) -> UnitSet {
        self.fixed_units(machine, |operand| operand.access.writes())
    }
}
