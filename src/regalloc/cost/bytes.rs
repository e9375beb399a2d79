//! The bytes of allocated code, by the target's own encodings.

use super::{Cost, recomputation};
use crate::regalloc::problem::{
    Class, InstKind, Location, Problem, Reg, Remat, ShortForm, Step, UnitSet,
};

pub fn of_recomputation(problem: &Problem, remat: Remat) -> Cost {
    problem.remats[remat].bytes.map_or_else(|| typical(problem, remat), Cost::from)
}

/// What computing `remat` takes beyond what its overheads say.
pub fn beyond_typical_constant(problem: &Problem, remat: Remat) -> i64 {
    problem.remats[remat].bytes.map_or(0, |bytes| i64::from(bytes) - typical(problem, remat) as i64)
}

/// What `step`, which is no identity, takes beyond what its overheads say.
pub(super) fn beyond_typical(problem: &Problem, step: &Step) -> i64 {
    let remat = match (step, step.inst().map(|inst| problem.insts[inst].kind)) {
        (&Step::Recompute { remat, .. }, _) | (_, Some(InstKind::Constant(remat))) => Some(remat),
        _ => None,
    };
    remat.map_or(0, |remat| beyond_typical_constant(problem, remat))
        + i64::from(problem.machine.sizes.long) * i64::from(misses_short_form(problem, step))
}

/// Where one instruction saves several registers, a long one among them makes it long, and the one
/// that restores them too.
pub fn of_long_saves(problem: &Problem, saved: UnitSet) -> i64 {
    let machine = &*problem.machine;
    let chosen = saved - problem.fixed_writes();
    let is_long =
        |&reg: &Reg| !machine.registers[reg].is_short && machine.units(reg).overlaps(chosen);
    let is_due = machine.sizes.lists_saves && problem.frame.callee_saved.iter().any(is_long);
    2 * i64::from(machine.sizes.long) * i64::from(is_due)
}

/// The form that `step` can take if its registers allow.
pub fn short_form(problem: &Problem, step: &Step) -> ShortForm {
    let machine = &*problem.machine;
    let is_transfer = |class: Class| machine.classes[class].has_short_transfers;
    let is_move = |class| is_transfer(class) && !machine.sizes.moves_are_short;
    let needs_short_registers = match (step, step.inst().map(|inst| &problem.insts[inst])) {
        (_, Some(copy)) if copy.kind == InstKind::Copy => copy.operands.iter().any(|operand| {
            is_move(problem.vars[operand.var].class)
                || (operand.sub.is_some() && !machine.sizes.moves_are_short)
        }),
        (_, Some(data)) => return data.short_form,
        (&Step::Move { class, .. }, _) => is_move(class),
        _ => step.as_transfer(problem).is_some_and(|(class, ..)| is_transfer(class)),
    };
    if needs_short_registers { ShortForm::SHORT_REGISTERS } else { ShortForm::empty() }
}

/// Whether short forms can name every fixed register of `step` that a variable could have.
pub fn has_short_fixed_registers(problem: &Problem, step: &Step) -> bool {
    let machine = &*problem.machine;
    let mut fixed = step.inst().into_iter().flat_map(|inst| &problem.insts[inst].fixed);
    fixed.all(|fixed| {
        machine.areas.of_register[fixed.reg].is_empty() || machine.registers[fixed.reg].is_short
    })
}

fn misses_short_form(problem: &Problem, step: &Step) -> bool {
    let (machine, form) = (&*problem.machine, short_form(problem, step));
    let is_long = |reg: Reg| !machine.registers[reg].is_short;
    let Step::Inst { inst, locations, .. } = step else {
        return !form.is_empty() && step.names_register(problem, is_long);
    };
    let operands = problem.insts[*inst].operands.iter().zip(locations);
    let mut named = operands.filter_map(|(operand, at)| machine.part(at.register()?, operand.sub));
    let shares = |index: usize| {
        matches!(locations.get(index), Some(Location::Register(_)))
            && locations[index] == locations[0]
    };
    !form.is_empty()
        && !form.applies(!named.any(is_long) && has_short_fixed_registers(problem, step), shares)
}

fn typical(problem: &Problem, remat: Remat) -> Cost {
    recomputation(problem, remat).iter().map(|each| each.bytes(&problem.machine.sizes)).sum()
}
