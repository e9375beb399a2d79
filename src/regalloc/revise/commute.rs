//! Chooses which factor of a widening multiplication goes to its fixed register.
//!
//! LLVM takes the first. The copy vanishes only for one that is read for the last time.

use super::survey::Survey;
use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::problem::{
    Access, End, Inst, InstKind, Problem, Reg, Revisable, Revision, Site, Var,
};

pub fn propose(function: &Revisable, survey: &Survey) -> Option<Revision> {
    let problem = &*function.problem;
    let pays = |&inst: &Inst| {
        function.behaviours[inst].commutes_with_fixed && is_better_commuted(problem, survey, inst)
    };
    let mut insts: Vec<Inst> = problem.insts.keys().filter(pays).collect();
    if !insts.is_empty() {
        let fixed = FixedLiveness::of(problem);
        insts.retain(|&inst| !is_read_again(problem, survey, &fixed, inst));
    }
    (!insts.is_empty()).then_some(Revision::Commute(insts))
}

fn is_better_commuted(problem: &Problem, survey: &Survey, inst: Inst) -> bool {
    let mut earlier = problem.blocks[survey.block(inst)].insts.start..inst.as_u32();
    let (Some(copy), Some(input)) = (earlier.next_back(), problem.insts[inst].operands.last())
    else {
        return false;
    };
    let copy = &problem.insts[Inst::from_u32(copy)];
    let Some((End::Fixed(reg), End::Operand(0))) = copy.copy_ends() else { return false };
    let copied = &copy.operands[0];
    [copied, input].iter().all(|operand| (operand.access, operand.sub) == (Access::Read, None))
        && problem.vars[copied.var].class == problem.vars[input.var].class
        && problem.insts[inst].fixed_reads(&problem.machine) == problem.machine.units(reg)
        && affinity(problem, survey, input.var, reg, inst)
            > affinity(problem, survey, copied.var, reg, inst)
}

/// How likely `var` is to get to `reg` for `inst` without a move.
#[derive(PartialEq, PartialOrd)]
enum Affinity {
    LivesOn,
    ComesFromElsewhere,
    Dies,
    CanBeMadeThere,
    IsThere,
}

fn affinity(problem: &Problem, survey: &Survey, var: Var, reg: Reg, inst: Inst) -> Affinity {
    if survey.is_live_after(var, inst) {
        return Affinity::LivesOn;
    }
    let [def] = survey.writers[var][..] else { return Affinity::Dies };
    match (problem.insts[def].copy_ends(), problem.insts[def].kind) {
        (Some((_, End::Fixed(from))), _) if from == reg => Affinity::IsThere,
        (Some((_, End::Fixed(_))), _) => Affinity::ComesFromElsewhere,
        (_, InstKind::Constant(_)) => Affinity::CanBeMadeThere,
        _ => Affinity::Dies,
    }
}

/// Whether the fixed register that `inst` reads still matters after it.
fn is_read_again(problem: &Problem, survey: &Survey, fixed: &FixedLiveness, inst: Inst) -> bool {
    let (machine, block) = (&*problem.machine, survey.block(inst));
    let mut units = problem.insts[inst].fixed_reads(machine);
    for later in (inst.as_u32()..problem.blocks[block].insts.end).map(Inst::from_u32) {
        if later != inst && problem.insts[later].fixed_reads(machine).overlaps(units) {
            return true;
        }
        units -= problem.insts[later].fixed_writes(machine);
        if units.is_empty() {
            return false;
        }
    }
    fixed.live_out(Site::Block(block)).overlaps(units)
}
