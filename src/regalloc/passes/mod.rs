//! What allocators share: everything around the choice of a register.

mod clean;
mod commute;
mod dead_transfers;
pub mod draft;
pub mod dump;
pub mod edges;
mod exclusive;
pub mod finish;
mod fold;
pub mod interference;
mod parallel_move;
mod plan;
pub mod recolour;
pub mod reduce;
pub mod rounds;
pub mod select;
mod share_constants;
mod slots;
pub mod spill_everywhere;
pub mod split;
pub mod squeeze;
pub mod walk;

use crate::regalloc::problem::{Inst, Problem};
use draft::Draft;
use dump::Dump;
pub use plan::{Passes, Plan};

/// An instruction that needs more registers at once than the machine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfRegisters(pub Option<Inst>);

/// The passes that come before any register is chosen.
pub fn prepare<'a>(problem: &'a Problem, plan: &Plan, dump: &mut Dump) -> Draft<'a> {
    let mut draft = Draft::new(problem, plan);
    dump.add("input.txt", || draft.listing());
    if plan.runs(Passes::SPLITTING) {
        split::split(&mut draft, plan);
        dump.add("split.txt", || draft.listing());
    }
    draft
}
