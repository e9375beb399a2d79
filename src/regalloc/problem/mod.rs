//! What an allocator is asked, and what it answers.
//!
//! A [`Problem`] is one function on one [`Machine`], as plain data with no trace of LLVM. An
//! [`Allocation`] rewrites each of its blocks as a sequence of [`Step`]s.

mod allocation;
mod areas;
mod encoding;
mod fit;
mod function;
mod instruction;
mod machine;
pub mod packets;
mod restrict;
mod revision;
mod sets;
mod text;
mod timing;
mod validate;
mod worklist;

pub use allocation::{Allocation, Code, Location, Locations, Site, SiteMap, SlotData, Step};
pub use areas::{Areas, Footprint};
pub use encoding::{ShortForm, Sizes};
pub use fit::{Constraints, FixedLive};
pub use function::{
    BlockData, ClobberSet, EdgeData, Frame, Frequency, Goal, Problem, RematData, VarData,
};
pub use instruction::{Access, End, FixedOperand, InstData, InstKind, Operand, OperandSet};
pub use machine::{Machine, MachineData, Register, RegisterClass, SubRegisterIndex};
pub use restrict::Restriction;
pub use revision::{
    Behaviour, Effect, Extensions, Halves, Hoisting, Lanes, Origin, Recomputation, Revisable,
    Revision, Role, Snapshot, UpperHalf,
};
pub use sets::{AreaSet, RegMask, UnitSet};
pub use timing::{Effects, Operation, OperationData, Output, Port, StateAccess, Timing, Transfers};
pub use validate::Invalid;
pub use worklist::Worklist;

/// Declares a typed index that prints with a prefix.
macro_rules! index {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(u32);
        const _: () = {
            use cranelift_entity::entity_impl;
            entity_impl!($name, $prefix);
        };
    };
}
pub(crate) use index;

index!(
    /// A physical register.
    Reg, "reg"
);
index!(
    /// A register class.
    Class, "class"
);
index!(
    /// A way to name part of a register.
    SubIndex, "sub"
);
index!(
    /// A variable: a virtual register of the input, which may be written many times.
    Var, "var"
);
index!(
    /// A temporary: a virtual register of an allocator's own, which is coloured as one.
    Temp, "t"
);
index!(
    /// A basic block. The first is the entry.
    Block, "block"
);
index!(
    /// A control-flow edge.
    Edge, "edge"
);
index!(
    /// An instruction of the input.
    Inst, "inst"
);
index!(
    /// A way to compute a value from nothing, anywhere in the function.
    Remat, "recipe"
);
index!(
    /// A set of registers that a call destroys.
    Clobbers, "clobbers"
);
index!(
    /// A stack slot that an allocation adds to the frame.
    Slot, "slot"
);
