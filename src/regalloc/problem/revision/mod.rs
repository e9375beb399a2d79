//! Changes to the input itself, which are made before it is allocated.
//!
//! An allocation keeps the input's instructions and their order. A [`Revision`] does not, so it needs
//! to know more about each instruction than its operands: its [`Behaviour`].

mod apply;

use std::borrow::Cow;

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;

use super::{Block, Class, Inst, Operand, Problem, SubIndex, Var};

/// What an instruction does besides reading and writing its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    /// Nothing, and it is as cheap as a move. It may run again anywhere.
    Repeatable,
    /// It may read state that only a barrier changes.
    Computes,
    Loads,
    /// It may load too.
    Stores,
    #[default]
    Barrier,
}

/// What an instruction that writes the lower of two [`Halves`] does to the upper.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UpperHalf {
    #[default]
    Unknown,
    Zeroed,
    /// It zeroes it, and otherwise only copies its second operand to its first.
    Extension,
    /// It is a copy, and an extension could take its place.
    Extensible,
}

/// How much of each vector register an instruction depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lanes {
    #[default]
    All,
    /// Only the first so many bytes.
    First(u32),
    /// Each byte of its result comes from the same byte of its inputs.
    Parallel,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Behaviour {
    pub effect: Effect,
    pub upper: UpperHalf,
    pub lanes: Lanes,
    /// It depends on its variables alone and cannot trap, so it may run where it did not.
    pub is_speculatable: bool,
    /// The variable and the fixed register that it reads may trade values.
    pub commutes_with_fixed: bool,
    /// It copies to one register of a tuple, and whatever writes that register leaves the others alone.
    pub fills_tuple: bool,
}

/// Each narrow register is the `low` part of a wide one, and a narrow move or reload zeroes the rest.
#[derive(Clone, Copy)]
pub struct Halves {
    pub narrow: Class,
    pub wide: Class,
    pub low: SubIndex,
}

/// Where an instruction of a revised function comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub inst: Inst,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Kept,
    /// A copy that has become an extension.
    Extended,
    /// It has no operands, and only marks the place.
    Dropped,
    /// A second instance, or one that has left its block.
    Repeated,
    /// The copy that a [`Snapshot`] has put before it.
    Snapshot,
}

#[derive(Clone, Debug)]
pub enum Revision {
    /// Blocks, each with its instructions in a new order.
    Reorder(Vec<(Block, Vec<Inst>)>),
    Extensions(Extensions),
    Snapshots(Vec<Snapshot>),
    Recompute(Vec<Recomputation>),
    Hoist(Vec<Hoisting>),
    /// Instructions whose input trades places with that of the copy to a fixed register just before them.
    Commute(Vec<Inst>),
    /// Groups of variables that each become one.
    Merge(Vec<Vec<Var>>),
    /// Copies to a part of a tuple, which are dropped. Their source lives in that part from the start.
    Embed(Vec<Inst>),
    /// Variables, each with a class of the same registers and a smaller size.
    Narrow(Vec<(Var, Class)>),
}

/// `insts` leave their block, and run `before` an instruction of its only predecessor.
#[derive(Clone, Debug)]
pub struct Hoisting {
    pub insts: Vec<Inst>,
    pub before: Inst,
}

#[derive(Clone, Debug, Default)]
pub struct Extensions {
    /// Copies that become extensions.
    pub added: Vec<Inst>,
    /// Extensions that become copies, since the upper half is zero already.
    pub relaxed: Vec<Inst>,
    /// Such extensions that go altogether. Their readers read the source's whole register.
    pub bypassed: Vec<Inst>,
}

/// `var` is copied before the first of `readers`, which read the copy.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub var: Var,
    pub readers: Vec<Inst>,
}

/// `def` runs again before the first of `readers`, which take its result from there. It is dropped if
/// it has no reader left.
#[derive(Clone, Debug)]
pub struct Recomputation {
    pub def: Inst,
    pub readers: SmallVec<[Inst; 2]>,
}

/// A function, with the revisions that have been made so far.
#[derive(Clone)]
pub struct Revisable<'a> {
    pub problem: Cow<'a, Problem>,
    pub behaviours: PrimaryMap<Inst, Behaviour>,
    pub origins: PrimaryMap<Inst, Origin>,
    pub halves: Option<Halves>,
}

impl Behaviour {
    pub const COMPUTES: Self = Self {
        effect: Effect::Computes,
        upper: UpperHalf::Unknown,
        lanes: Lanes::All,
        is_speculatable: false,
        commutes_with_fixed: false,
        fills_tuple: false,
    };
}

impl Role {
    /// Whether the input has no such instruction.
    pub fn is_added(self) -> bool {
        matches!(self, Self::Repeated | Self::Snapshot)
    }
}

impl Halves {
    /// Whether `operand` names a narrow register, or the low part of a wide one.
    pub fn is_low(&self, problem: &Problem, operand: &Operand) -> bool {
        let shape = (problem.vars[operand.var].class, operand.sub);
        shape == (self.narrow, None) || shape == (self.wide, Some(self.low))
    }

    pub fn is_wide(&self, problem: &Problem, operand: &Operand) -> bool {
        (problem.vars[operand.var].class, operand.sub) == (self.wide, None)
    }
}

impl<'a> Revisable<'a> {
    pub fn new(
        problem: &'a Problem,
        behaviours: PrimaryMap<Inst, Behaviour>,
        halves: Option<Halves>,
    ) -> Self {
        let origins = problem.insts.keys().map(|inst| Origin { inst, role: Role::Kept }).collect();
        Self { problem: Cow::Borrowed(problem), behaviours, origins, halves }
    }

    /// Whether no instruction may pass `inst`.
    pub fn is_barrier(&self, inst: Inst) -> bool {
        let data = &self.problem.insts[inst];
        self.behaviours[inst].effect == Effect::Barrier
            || data.terminator
            || data.in_block_prologue
            || data.exclusive
            || data.clobbers.is_some()
    }

    pub fn is_revised(&self) -> bool {
        matches!(self.problem, Cow::Owned(_))
    }
}
