//! Proves that instructions, or their inputs, may change places.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checked, Fault, Prover, require};
use crate::regalloc::check::order;
use crate::regalloc::problem::{
    Access, Block, Effect, End, Hoisting, Inst, InstData, Problem, Revisable, Role, UnitSet, Var,
    Worklist,
};

pub(super) fn check_orders(
    function: &Revisable,
    orders: &[(Block, Vec<Inst>)],
) -> Result<(), Fault> {
    let problem = &*function.problem;
    let live_out = fixed_live_out(problem);
    let hidden = |insts: [Inst; 2]| match insts.map(|inst| function.behaviours[inst].effect) {
        [Effect::Barrier, _] | [_, Effect::Barrier] => Some("one is a barrier"),
        _ if insts.iter().any(|&inst| problem.insts[inst].exclusive) => Some("one is exclusive"),
        [Effect::Stores, Effect::Loads | Effect::Stores] | [Effect::Loads, Effect::Stores] => {
            Some("they may share memory")
        }
        _ => None,
    };
    let mut seen = FxHashSet::default();
    for (block, order) in orders {
        // A second order would be of the first one's result.
        order::check_members(problem, *block, if seen.insert(block) { order } else { &[] })?;
        order::check_with(problem, *block, order, live_out[*block], hidden)?;
    }
    Ok(())
}

fn fixed_before(problem: &Problem, inst: Inst, after: UnitSet) -> UnitSet {
    let (machine, data) = (&*problem.machine, &problem.insts[inst]);
    (after - data.fixed_writes(machine)) | data.fixed_reads(machine)
}

fn fixed_live_out(problem: &Problem) -> SecondaryMap<Block, UnitSet> {
    let mut live_out = SecondaryMap::<Block, UnitSet>::new();
    let mut pending = Worklist::of_all_blocks(problem);
    while let Some(block) = pending.pop() {
        let insts = problem.blocks[block].insts().rev();
        let live = insts.fold(live_out[block], |live, inst| fixed_before(problem, inst, live));
        for from in problem.predecessors(block) {
            if !(live - live_out[from]).is_empty() {
                live_out[from] |= live;
                pending.add(from);
            }
        }
    }
    live_out
}

/// The instructions that a hoisted one has to pass.
#[derive(Default)]
struct Passed {
    /// For each variable that they name, whether they write it.
    vars: FxHashMap<Var, bool>,
}

impl Passed {
    fn add(&mut self, data: &InstData) {
        for operand in &data.operands {
            *self.vars.entry(operand.var).or_default() |= operand.access.writes();
        }
    }

    fn hinder(&self, data: &InstData) -> bool {
        let mut operands = data.operands.iter();
        operands.any(|o| {
            self.vars.get(&o.var).is_some_and(|&is_written| is_written || o.access.writes())
        })
    }
}

impl Prover<'_> {
    /// The fixed units that are live just before each instruction, and just after.
    fn fixed_live(&self) -> SecondaryMap<Inst, [UnitSet; 2]> {
        let (problem, live_out) = (self.problem, fixed_live_out(self.problem));
        let mut around = SecondaryMap::with_capacity(problem.insts.len());
        for (block, data) in &problem.blocks {
            data.insts().rev().fold(live_out[block], |after, inst| {
                around[inst] = [fixed_before(problem, inst, after), after];
                around[inst][0]
            });
        }
        around
    }

    pub(super) fn hoistings(&self, hoistings: &[Hoisting]) -> Result<(), Fault> {
        let (fixed, mut blocks) = (self.fixed_live(), FxHashSet::default());
        // By variable: the edges before which it is now written early.
        let mut early: SecondaryMap<Var, Vec<[Block; 2]>> = SecondaryMap::new();
        for hoisting in hoistings {
            let edge @ [from, to] =
                [hoisting.before, hoisting.insts[0]].map(|inst| self.before(inst).0);
            let is_alone = blocks.insert(from) && blocks.insert(to);
            let checked = require(is_alone, "a block takes part twice")
                .and_then(|()| self.hoisting(hoisting, edge, &fixed));
            self.blame(hoisting.insts[0], checked)?;
            let operands =
                hoisting.insts.iter().flat_map(|&inst| &self.problem.insts[inst].operands);
            operands
                .filter(|operand| operand.access.writes())
                .for_each(|operand| early[operand.var].push(edge));
        }
        let mut seen = FxHashSet::default();
        for (reader, operand) in self.reads().filter(|(_, operand)| !early[operand.var].is_empty())
        {
            let (var, mut is_spoilt) = (operand.var, false);
            let enter = |block| {
                let leaves_elsewhere = |&[from, to]: &[Block; 2]| {
                    to != block && self.problem.predecessors(block).any(|other| other == from)
                };
                let is_new = seen.insert((var, block));
                is_spoilt |= is_new && early[var].iter().any(leaves_elsewhere);
                !is_new
            };
            let followed = self.follow_back(
                self.before(reader),
                enter,
                |at| self.last_write(var, at),
                |_| Ok(false),
            );
            self.blame(
                reader,
                followed.and(require(!is_spoilt, "its input is overwritten for another path")),
            )?;
        }
        Ok(())
    }

    fn hoisting(
        &self,
        Hoisting { insts, before }: &Hoisting,
        [from, to]: [Block; 2],
        fixed: &SecondaryMap<Inst, [UnitSet; 2]>,
    ) -> Checked {
        let problem = self.problem;
        let is_only_way = to != problem.entry() && problem.predecessors(to).eq([from]);
        require(is_only_way, "its block can be reached in another way")?;
        require(self.is_open(*before), "no code may stand there")?;
        let (mut passed, mut insts) = (Passed::default(), insts.iter().peekable());
        (before.as_u32()..problem.blocks[from].insts.end)
            .for_each(|inst| passed.add(&problem.insts[Inst::from_u32(inst)]));
        for inst in problem.blocks[to].insts() {
            let data = &problem.insts[inst];
            if insts.next_if_eq(&&inst).is_none() {
                passed.add(data);
                continue;
            }
            let may_move = self.function.behaviours[inst].is_speculatable
                && self.function.origins[inst].role == Role::Kept
                && data.fixed_reads(&problem.machine).is_empty()
                && !data.exclusive
                && !problem.insts[*before].exclusive;
            require(may_move, "it may not run on another path")?;
            require(!passed.hinder(data), "it shares a variable with one that it passes")?;
            let live = fixed[*before][0] | fixed[inst][1];
            require(
                !data.fixed_writes(&problem.machine).overlaps(live),
                "it writes a fixed register that is read",
            )?;
        }
        require(insts.next().is_none(), "the instructions are not one block's, in order")
    }

    pub(super) fn commutations(&self, insts: &[Inst]) -> Result<(), Fault> {
        let fixed = self.fixed_live();
        insts.iter().try_for_each(|&inst| self.blame(inst, self.commutation(inst, fixed[inst][1])))
    }

    fn commutation(&self, inst: Inst, live_after: UnitSet) -> Checked {
        let (problem, data) = (self.problem, &self.problem.insts[inst]);
        let is_first = problem.blocks[self.before(inst).0].insts.start == inst.as_u32();
        require(
            self.function.behaviours[inst].commutes_with_fixed && !is_first,
            "it does not commute",
        )?;
        let copy = &problem.insts[Inst::from_u32(inst.as_u32() - 1)];
        let (Some((End::Fixed(reg), End::Operand(0))), Some(input)) =
            (copy.copy_ends(), data.operands.last())
        else {
            return require(false, "no copy to a fixed register precedes it");
        };
        let (copied, units) = (&copy.operands[0], problem.machine.units(reg));
        let are_alike = [copied, input]
            .iter()
            .all(|o| (o.access, o.sub, o.tied_to) == (Access::Read, None, None))
            && problem.vars[copied.var].class == problem.vars[input.var].class
            && data.fixed_reads(&problem.machine) == units;
        require(are_alike, "its inputs are not alike")?;
        let kept = units - data.fixed_writes(&problem.machine);
        require(!kept.overlaps(live_after), "the fixed register is read again")
    }
}
