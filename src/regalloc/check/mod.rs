//! The proof that an allocation computes what its problem does.
//!
//! The checker interprets the steps symbolically and backwards. Its state at a point is a set of
//! *needs*: "location L holds variable v here". Reading an operand adds a need. A move, spill or
//! reload passes a need from its destination to its source. A copy of the input, deleted or not,
//! renames the variable. Writing v to L meets the need (L, v); any other write to L, and any write
//! of v that leaves L stale, is a fault. Where paths part their needs are united, and the walk
//! repeats until nothing grows. A need that reaches the entry is for a variable that was never
//! written on that path, which any bits satisfy.
//!
//! If a block's instructions are in a new order, that is the order interpreted, and [`order`]
//! proves that it means the same.
//!
//! Going backwards keeps the state as small as what is live without computing liveness. So the
//! checker uses nothing from `analysis` or `passes`, and one bug cannot fool both sides.

mod form;
mod frame;
mod needs;
mod order;
pub mod packets;
mod repetition;
mod revision;
mod shared_set;
#[cfg(test)]
mod tests;
mod transfer;
mod witness;

use cranelift_entity::SecondaryMap;

use crate::regalloc::problem::{
    Allocation, Block, Edge, Inst, Location, Problem, Remat, Site, Step, Var, Worklist,
};
use needs::{Boundary, Needs, Numbering};
pub use needs::{Content, Need, Summary};
pub use repetition::repetition;
pub use revision::revise;
use transfer::Interpreter;
pub use witness::{Event, Witness};

/// The kinds of wrong allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Steps are missing, repeated, out of order, or where no code may go.
    Order,
    /// A location is not one that the operand or step accepts.
    Constraint,
    /// Tied operands are apart, or operands that must be apart overlap.
    Tie,
    /// A write destroys a value that is still needed.
    Overwritten,
    /// A value is needed in a place that its latest write did not reach.
    Stale,
    /// A step carries less than the whole value.
    Narrowed,
    /// Two variables share a slot in a function that returns twice.
    SharedSlot,
    /// A store stands between an exclusive load and its store.
    Reservation,
    /// A change to the input itself would alter what it computes.
    Revision,
}

/// Why an allocation is wrong, and where.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {reason}")]
pub struct Fault {
    pub kind: FaultKind,
    /// The input instruction at or before the fault.
    pub inst: Option<Inst>,
    place: String,
    reason: String,
}

/// A fault that has yet to be given a place.
#[derive(Debug)]
struct Finding {
    kind: FaultKind,
    reason: String,
}

type Checked<T = ()> = Result<T, Finding>;

impl FaultKind {
    fn because(self, reason: impl Into<String>) -> Finding {
        Finding { kind: self, reason: reason.into() }
    }
}

/// An allocation that the checker has accepted. Front ends take nothing else, and nothing can
/// change it.
pub struct Proved {
    allocation: Allocation,
    at_entry: SecondaryMap<Block, Boundary>,
    numbering: Numbering,
    pins_frame: bool,
}

impl Proved {
    pub fn allocation(&self) -> &Allocation {
        &self.allocation
    }

    /// Gives up the proof.
    pub fn into_allocation(self) -> Allocation {
        self.allocation
    }

    /// Whether the proof holds only with the prologue at the entry and epilogues at the returns.
    pub fn pins_frame(&self) -> bool {
        self.pins_frame
    }

    /// Where `block` expects those of `vars` that are live into it, and perhaps others.
    pub fn at_entry(
        &self,
        block: Block,
        vars: impl Iterator<Item = Var>,
    ) -> impl Iterator<Item = (Var, Location)> {
        let needs = self.at_entry[block].among(&self.numbering, vars);
        needs.into_iter().filter_map(|need| Some((need.content.var()?, need.location)))
    }

    pub fn needs_at_entry(&self, block: Block) -> Summary {
        self.at_entry[block].summary(&self.numbering)
    }

    /// Before any code on `edge`.
    pub fn needs_along(&self, problem: &Problem, edge: Edge) -> Summary {
        let after = &self.at_entry[problem.edges[edge].to];
        let mut interpreter = Interpreter::new(problem, &self.allocation);
        let mut needs = Needs::with(&self.numbering);
        interpreter.edge(edge, after, &mut needs).expect(PROVED).summary(&needs.numbering)
    }

    /// Just before the step at `cut`, which must be an instruction, or else at the end of `block`.
    pub fn needs_before(&self, problem: &Problem, block: Block, cut: Option<usize>) -> Summary {
        let mut interpreter = Interpreter::new(problem, &self.allocation);
        let mut needs = Needs::with(&self.numbering);
        interpreter.exit(block, &self.at_entry, &mut needs).expect(PROVED);
        let boundary = match cut {
            Some(_) => interpreter.block(block, &mut needs, cut).expect(PROVED),
            None => needs.boundary(),
        };
        boundary.summary(&needs.numbering)
    }
}

const PROVED: &str = "these steps have been proved";

/// Proves `allocation` right for `problem`, which must be valid.
pub fn check(problem: &Problem, allocation: Allocation) -> Result<Proved, Fault> {
    form::check(problem, &allocation)?;

    let mut interpreter = Interpreter::new(problem, &allocation);
    let mut needs = Needs::default();
    let at_entry = fixed_point(problem, &mut interpreter, &mut needs)?;
    for block in problem.blocks.keys().filter(|&block| !allocation.order[block].is_empty()) {
        interpreter.exit(block, &at_entry, &mut needs)?;
        order::check(problem, block, &allocation.order[block], needs.fixed)?;
    }
    let pins_frame = frame::must_pin(problem, &allocation);
    Ok(Proved { allocation, at_entry, numbering: needs.numbering.into_owned(), pins_frame })
}

/// The same proof of the values alone, for code whose form another tool answers for.
///
/// Such code may overwrite a variable that is undefined on the paths that matter. So a write does
/// not fail at once: what it destroys is needed of `garbage`, which no defined value equals.
pub fn check_values(problem: &Problem, code: &Allocation, garbage: Remat) -> Result<(), Witness> {
    let mut interpreter = Interpreter::new(problem, code).with_garbage(garbage);
    match fixed_point(problem, &mut interpreter, &mut Needs::default()) {
        Ok(_) => Ok(()),
        Err(_) => Err(witness::find(problem, code, interpreter)),
    }
}

/// What each block needs at its entry.
fn fixed_point(
    problem: &Problem,
    interpreter: &mut Interpreter,
    needs: &mut Needs,
) -> Result<SecondaryMap<Block, Boundary>, Fault> {
    let mut at_entry: SecondaryMap<Block, Boundary> =
        SecondaryMap::with_capacity(problem.blocks.len());
    let mut pending = Worklist::of_all_blocks(problem);
    while let Some(block) = pending.pop() {
        interpreter.exit(block, &at_entry, needs)?;
        let boundary = interpreter.block(block, needs, None)?;
        if boundary != at_entry[block] {
            at_entry[block] = boundary;
            pending.add_predecessors(problem, block);
        }
    }
    interpreter.entry(&at_entry[problem.entry()])?;
    Ok(at_entry)
}

impl Fault {
    /// Places a finding at step `index` of `site`, or at its start.
    fn at(
        problem: &Problem,
        site: Site,
        steps: &[Step],
        index: Option<usize>,
        Finding { kind, reason }: Finding,
    ) -> Self {
        let mut place = problem.site_name(site);
        let mut inst = None;
        if let Some(index) = index {
            place += &format!(", step {index}");
            inst = steps[..=index].iter().rev().find_map(Step::inst);
            // A malformed step may name things that do not exist.
            if !matches!(kind, FaultKind::Order | FaultKind::Constraint) {
                let text = problem.step_text(&steps[index], |reg| problem.reg_name(reg));
                place += &format!(" (`{text}`)");
            }
        }
        Self { kind, inst: inst.filter(|&inst| problem.insts.is_valid(inst)), place, reason }
    }
}
