//! Giving a step a memory operand in place of a register.

use crate::regalloc::cost::{self, Cost, Overhead};
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Access, InstKind, Location, OperandSet, Problem, Step, Temp};

/// What it adds to `step`, each time it runs, to have `temp` in memory with no load or store around
/// it. `None` if the step has no such form.
///
/// A copy has one: it becomes the load or the store, and saves its own price.
pub fn price(vcode: &VCode, step: &Step<Temp>, temp: Temp) -> Option<Cost> {
    let problem = vcode.problem;
    let has = |test: fn(Access) -> bool| {
        step.names(problem, |location, access| location == Location::Register(temp) && test(access))
    };
    let (reads, writes) = (has(Access::reads), has(Access::writes));
    let instead_of_a_move = |price: Cost| Some(price.saturating_sub(Overhead::Move.price()));
    match step {
        Step::Move { .. } if reads && writes => None,
        Step::Move { .. } if writes => instead_of_a_move(Overhead::Spill.price()),
        Step::Move { .. } => instead_of_a_move(load_price(vcode, temp)),
        Step::Inst { inst, .. } if problem.insts[*inst].kind == InstKind::Copy && !writes => {
            instead_of_a_move(load_price(vcode, temp))
        }
        _ if vcode.constant(temp).is_some_and(|remat| !problem.remats[remat].foldable) => None,
        _ => commuting(problem, step, temp)
            .map(|_| Overhead::FoldedAccess.price() * (u64::from(reads) + u64::from(writes))),
    }
}

/// What it takes to bring `temp` back to a register.
pub fn load_price(vcode: &VCode, temp: Temp) -> Cost {
    match vcode.constant(temp) {
        Some(remat) => cost::recomputation_price(vcode.problem, remat),
        None => Overhead::Reload.price(),
    }
}

/// Makes `step` find `temp` at `spill_location`. Returns false, and changes nothing, if no one step
/// can.
pub fn apply(problem: &Problem, step: &mut Step<Temp>, temp: Temp, memory: Location<Temp>) -> bool {
    let replace = |location| if location == Location::Register(temp) { memory } else { location };
    if let Some((class, to, from)) = step.as_transfer(problem) {
        return Step::transfer(class, replace(to), replace(from)).map(|new| *step = new).is_some();
    }
    let is_possible = !matches!(memory, Location::Constant(r) if !problem.remats[r].foldable);
    match (commuting(problem, step, temp).filter(|_| is_possible), step) {
        (Some(commute), Step::Inst { locations, commuted, .. }) => {
            *commuted = commute;
            locations.iter_mut().for_each(|location| *location = replace(*location));
            true
        }
        _ => false,
    }
}

/// Whether `temp` can be a memory operand of an instruction, and if so whether that takes
/// commuting.
fn commuting(problem: &Problem, step: &Step<Temp>, temp: Temp) -> Option<bool> {
    let Step::Inst { inst, locations, .. } = step else { return None };
    let data = &problem.insts[*inst];
    if data.folds.is_empty()
        || locations.len() > OperandSet::BITS as usize
        || locations.iter().any(|location| location.register().is_none())
    {
        return None;
    }
    [false, true].into_iter().find(|&commuted| {
        let mentions = (0..locations.len()).filter(|&i| locations[i] == Location::Register(temp));
        let places = mentions.fold(0, |set, index| set | 1 << data.operand_at(index, commuted));
        data.folds.contains(&places)
            && data.ties(commuted).all(|(write, read)| locations[write] == locations[read])
    })
}
