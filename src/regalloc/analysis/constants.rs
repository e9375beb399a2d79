//! The variables that hold the same constant wherever they are live, and so never need a slot.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::fixed_liveness::FixedLiveness;
use crate::regalloc::problem::{InstKind, Invalid, Problem, Remat, Var};

#[derive(Clone, Copy, Default, PartialEq)]
enum Holds {
    #[default]
    Nothing,
    Constant(Remat),
    Varying,
}

pub fn constant_variables(problem: &Problem) -> SecondaryMap<Var, Option<Remat>> {
    if problem.remats.is_empty() {
        return SecondaryMap::new();
    }
    let mut holds: SecondaryMap<Var, Holds> = SecondaryMap::with_capacity(problem.vars.len());
    let mut copied_to: SecondaryMap<Var, SmallVec<[Var; 4]>> = SecondaryMap::new();
    let mut pending: Vec<(Var, Holds)> = Vec::with_capacity(problem.insts.len());
    for (inst, data) in &problem.insts {
        if let Some((to, from)) = problem.renaming(inst) {
            copied_to[data.operands[from].var].push(data.operands[to].var);
            continue;
        }
        let value = match data.kind {
            InstKind::Constant(remat) if data.is_deletable() && fits_anywhere(problem, remat) => {
                Holds::Constant(remat)
            }
            _ => Holds::Varying,
        };
        let written = data.operands.iter().filter(|operand| operand.access.writes());
        pending.extend(written.map(|operand| (operand.var, value)));
    }
    while let Some((var, value)) = pending.pop() {
        let merged =
            if [Holds::Nothing, value].contains(&holds[var]) { value } else { Holds::Varying };
        if std::mem::replace(&mut holds[var], merged) != merged {
            pending.extend(copied_to[var].iter().map(|&copy| (copy, merged)));
        }
    }
    let mut constants = SecondaryMap::new();
    for (var, &value) in holds.iter() {
        if let Holds::Constant(remat) = value {
            constants[var] = Some(remat);
        }
    }
    constants
}

/// A constant may be deleted, so nothing may read the flags that it leaves. The front ends have
/// LLVM's word for that, and a problem file has not.
pub fn validate_constants(problem: &Problem) -> Result<(), Invalid> {
    let fixed = FixedLiveness::of(problem);
    for (inst, live) in problem.blocks.keys().flat_map(|block| fixed.backwards(block)) {
        let data = &problem.insts[inst];
        let is_constant = matches!(data.kind, InstKind::Constant(_));
        if is_constant && data.fixed_writes(&problem.machine).overlaps(live.after) {
            let reason = "a constant writes a fixed register that is then read".to_owned();
            return Err(Invalid { inst: Some(inst), reason });
        }
    }
    Ok(())
}

/// A value comes back to whichever register is free, so one that only some can receive needs a
/// slot.
fn fits_anywhere(problem: &Problem, remat: Remat) -> bool {
    let data = &problem.remats[remat];
    data.allowed == problem.machine.all(data.class)
}
