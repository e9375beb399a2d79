//! Finishes an expression before a branch, if its inputs are too many to keep until after it.
//!
//! LLVM sinks arithmetic to the one path that needs it, but the loads that feed it may have to stay.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::schedule::Pressure;
use super::survey::Survey;
use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::problem::{
    Access, Block, Hoisting, Inst, Problem, Revisable, Revision, Role, Var,
};

pub fn propose(function: &Revisable, survey: &Survey) -> Option<Revision> {
    let problem = &*function.problem;
    let (mut fixed, mut takes_part) = (None, SecondaryMap::<Block, bool>::new());
    let mut hoistings = Vec::new();
    // A block with more ways out would do the work in vain too often.
    let is_two_way = |&block: &Block| problem.blocks[block].successors.len() == 2;
    for from in problem.blocks.keys().filter(is_two_way) {
        let mut pressure = Pressure::none(problem);
        survey.live_out(from).iter().for_each(|&var| pressure.add(problem, var, 1));
        for to in problem
            .successors(from)
            .filter(|&to| pressure.excess() > 0 && problem.head_takes_code(to))
        {
            let fixed = fixed.get_or_insert_with(|| FixedLiveness::of(problem));
            if !takes_part[from]
                && !takes_part[to]
                && from != to
                && let Some(hoisting) = hoisting(function, survey, fixed, [from, to], &pressure)
            {
                (takes_part[from], takes_part[to]) = (true, true);
                hoistings.push(hoisting);
            }
        }
    }
    (!hoistings.is_empty()).then_some(Revision::Hoist(hoistings))
}

/// The last instruction of `block` that code can precede, with no fixed register live.
fn landing(
    problem: &Problem,
    survey: &Survey,
    fixed: &FixedLiveness,
    block: Block,
) -> Option<Inst> {
    let clear = fixed.backwards(block).filter(|(_, live)| live.before.is_empty());
    clear.map(|(inst, _)| inst).find(|&inst| survey.is_open(problem, inst))
}

fn hoisting(
    function: &Revisable,
    survey: &Survey,
    fixed: &FixedLiveness,
    [from, to]: [Block; 2],
    at_branch: &Pressure,
) -> Option<Hoisting> {
    let (problem, machine) = (&*function.problem, &*function.problem.machine);
    let before = landing(problem, survey, fixed, from)?;
    let other = problem.successors(from).find(|&other| other != to)?;
    // The variables that the instructions which stay name, and whether they write them.
    let mut passed: FxHashMap<Var, bool> = FxHashMap::default();
    let stay = |passed: &mut FxHashMap<Var, bool>, inst: Inst| {
        for operand in &problem.insts[inst].operands {
            *passed.entry(operand.var).or_default() |= operand.access.writes();
        }
    };
    (before.as_u32()..problem.blocks[from].insts.end)
        .for_each(|inst| stay(&mut passed, Inst::from_u32(inst)));
    // Such a value would be stored each time that the branch runs.
    let is_local = |var: Var| {
        let first = survey.writers[var].first().map(|&write| survey.block(write));
        first.is_some_and(|block| block == from || block == to)
            && survey.is_followed(var)
            && survey.live_in(other).binary_search(&var).is_err()
    };
    let (mut insts, mut pressure, mut freed) = (Vec::new(), at_branch.clone(), 0);
    let (mut most_freed, mut enough, mut relief) = (0, 0, 0);
    for (inst, fixed_live) in Vec::from_iter(fixed.backwards(to)).into_iter().rev() {
        let data = &problem.insts[inst];
        let is_free =
            |var, writes: bool| passed.get(&var).is_none_or(|&is_written| !is_written && !writes);
        let is_last_read = |var: Var| {
            !passed.contains_key(&var)
                && (!survey.is_live_after(var, inst) || data.operands[0].var == var)
        };
        let moves = function.behaviours[inst].is_speculatable
            && function.origins[inst].role == Role::Kept
            && !data.exclusive
            && !data.fixed_writes(machine).overlaps(fixed_live.after)
            && data.operands.iter().all(|o| is_free(o.var, o.access.writes()) && is_local(o.var))
            && data.operands.iter().all(|o| o.access == Access::Write || is_last_read(o.var));
        if !moves {
            stay(&mut passed, inst);
            continue;
        }
        insts.push(inst);
        for (index, operand) in data.operands.iter().enumerate() {
            let is_again = data.operands[..index]
                .iter()
                .any(|o| (o.var, o.access) == (operand.var, operand.access));
            let change = i32::from(operand.access == Access::Write)
                - i32::from(operand.access == Access::Read && !is_again);
            pressure.add(problem, operand.var, change);
            freed -= change;
        }
        // Past the point where nothing spills, it still frees registers that would have to be saved.
        if freed > most_freed {
            (most_freed, enough) = (freed, insts.len());
            relief = (at_branch.excess() - pressure.excess()).max(0) as Cost;
        }
    }
    insts.truncate(enough);
    let [runs, is_needed] = [from, to].map(|block| problem.blocks[block].frequency);
    let saved = relief * (Overhead::Spill.at(runs) + Overhead::FoldedAccess.at(is_needed));
    (saved > insts.len() as Cost * runs.saturating_sub(is_needed))
        .then_some(Hoisting { insts, before })
}
