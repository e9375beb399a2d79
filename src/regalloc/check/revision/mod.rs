//! The proof that a [`Revision`] leaves what a function computes as it was.
//!
//! Most rest on claims about a point of the function, such as that a variable's upper half is zero
//! there, or that an instruction would give the result that it last gave. A claim is followed back
//! along every path, to the writes that make it true or false.

mod coalescing;
mod extensions;
mod motion;
mod repeats;
mod widths;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Checked, Fault, FaultKind};
use crate::regalloc::problem::{Block, Inst, Operand, Problem, Revisable, Revision, Site, Var};

/// Makes `revision`, if it is right. The function's problem must be valid.
pub fn revise(function: &mut Revisable, revision: &Revision) -> Result<(), Fault> {
    let prover = || Prover::new(function);
    match revision {
        Revision::Reorder(orders) => motion::check_orders(function, orders),
        Revision::Extensions(extensions) => prover().extensions(extensions),
        Revision::Snapshots(snapshots) => prover().snapshots(snapshots),
        Revision::Recompute(recomputations) => prover().recomputations(recomputations),
        Revision::Hoist(hoistings) => prover().hoistings(hoistings),
        Revision::Commute(insts) => prover().commutations(insts),
        Revision::Merge(groups) => prover().merges(groups),
        Revision::Embed(copies) => prover().embeddings(copies),
        Revision::Narrow(vars) => prover().narrowings(vars),
    }?;
    function.apply(revision);
    Ok(())
}

/// In a block, just before the instruction of this number, or at its end.
type Point = (Block, u32);

struct Prover<'a> {
    function: &'a Revisable<'a>,
    problem: &'a Problem,
    /// In order.
    writes: SecondaryMap<Var, SmallVec<[Inst; 4]>>,
}

fn require(holds: bool, reason: &str) -> Checked {
    if holds { Ok(()) } else { Err(FaultKind::Revision.because(reason)) }
}

impl<'a> Prover<'a> {
    fn new(function: &'a Revisable) -> Self {
        let problem = &*function.problem;
        let mut writes: SecondaryMap<Var, SmallVec<[Inst; 4]>> =
            SecondaryMap::with_capacity(problem.vars.len());
        for (inst, data) in &problem.insts {
            let written = data.operands.iter().filter(|operand| operand.access.writes());
            written.for_each(|operand| writes[operand.var].push(inst));
        }
        Self { function, problem, writes }
    }

    fn before(&self, inst: Inst) -> Point {
        let blocks = self.problem.blocks.values().as_slice();
        let block = blocks.partition_point(|data| data.insts.end <= inst.as_u32());
        (Block::from_u32(block as u32), inst.as_u32())
    }

    fn blame(&self, inst: Inst, checked: Checked) -> Result<(), Fault> {
        checked.map_err(|finding| {
            let site = Site::Block(self.before(inst).0);
            Fault { inst: Some(inst), ..Fault::at(self.problem, site, &[], None, finding) }
        })
    }

    fn last_write(&self, var: Var, at: Point) -> Option<Inst> {
        self.last_of(&self.writes[var], at)
    }

    /// The last of `insts`, which are in order, before a point and in its block.
    fn last_of(&self, insts: &[Inst], (block, end): Point) -> Option<Inst> {
        let earlier = &insts[..insts.partition_point(|inst| inst.as_u32() < end)];
        earlier
            .last()
            .copied()
            .filter(|inst| inst.as_u32() >= self.problem.blocks[block].insts.start)
    }

    fn ends_before(&self, block: Block) -> impl Iterator<Item = Point> {
        self.problem.predecessors(block).map(|from| (from, self.problem.blocks[from].insts.end))
    }

    /// Whether code can be put before `inst`.
    fn is_open(&self, inst: Inst) -> bool {
        let mut earlier = self.problem.blocks[self.before(inst).0].insts.start..inst.as_u32();
        !self.problem.insts[inst].in_block_prologue
            && earlier
                .next_back()
                .is_none_or(|inst| !self.problem.insts[Inst::from_u32(inst)].terminator)
    }

    /// Follows each path back from `at`, as far as the `last` of some instructions on it. `meet` judges
    /// that one, and says whether to go on past it. `seen` says whether a block's start has been passed before.
    fn follow_back(
        &self,
        at: Point,
        mut seen: impl FnMut(Block) -> bool,
        last: impl Fn(Point) -> Option<Inst>,
        meet: impl Fn(Inst) -> Checked<bool>,
    ) -> Checked {
        let mut pending = vec![at];
        while let Some(at) = pending.pop() {
            match last(at) {
                Some(inst) => pending.extend(meet(inst)?.then_some((at.0, inst.as_u32()))),
                None if seen(at.0) => {}
                None => pending.extend(self.ends_before(at.0)),
            }
        }
        Ok(())
    }

    /// Each operand whose value matters, with its instruction.
    fn reads(&self) -> impl Iterator<Item = (Inst, &Operand)> {
        let operands = self
            .problem
            .insts
            .iter()
            .flat_map(|(inst, data)| data.operands.iter().map(move |o| (inst, o)));
        operands.filter(|(_, operand)| operand.access.reads())
    }
}
