//! When an allocator runs out of registers at an instruction, a stricter problem may lead it to a
//! solution that it would not find by itself. An allocation of that is one of the original too.

use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::problem::{
    ClobberSet, Constraints, Inst, InstData, InstKind, Problem, RegMask, Site, UnitSet,
};

/// An instruction with more operands than this is taken to be as tight as one that has failed.
const FEW_OPERANDS: usize = 3;

/// `None` if there is nothing left to try.
pub fn stricter(problem: &Problem, stuck_at: Option<Inst>, retries: u32) -> Option<Problem> {
    let is_exclusive = |inst: Inst| {
        let next = problem.insts.get(Inst::from_u32(inst.as_u32() + 1));
        problem.insts[inst].exclusive || next.is_some_and(|next| next.exclusive)
    };
    let emptied = || emptied_at_exclusive_loads(problem);
    // Each retry takes on more, so that there are few however many instructions are tight.
    let is_suspect = |inst: Inst| match retries {
        0 | 1 if stuck_at.is_some() => stuck_at == Some(inst),
        0..4 => stuck_at == Some(inst) || problem.insts[inst].operands.len() > FEW_OPERANDS,
        _ => true,
    };
    let pinned = || with_operands_pinned(problem, is_suspect);
    if stuck_at.is_some_and(is_exclusive) {
        emptied().or_else(pinned)
    } else {
        pinned().or_else(emptied)
    }
}

/// Leaves each operand of the chosen instructions one register, which a search has found to fit.
fn with_operands_pinned(problem: &Problem, is_chosen: impl Fn(Inst) -> bool) -> Option<Problem> {
    let (fixed, mut stricter) = (FixedLiveness::of(problem), problem.clone());
    for block in problem.blocks.keys() {
        for (inst, around) in fixed.backwards(block) {
            let data = &problem.insts[inst];
            if !is_chosen(inst) || data.kind != InstKind::Plain {
                continue;
            }
            let constraints = Constraints::of(problem, data, around);
            // What does not fit may yet do so with an operand in memory.
            let registers =
                constraints.fit(problem, UnitSet::EMPTY, UnitSet::EMPTY).unwrap_or_default();
            let data = &mut stricter.insts[inst];
            data.commutes.take_if(|_| !registers.is_empty());
            for (operand, reg) in data.operands.iter_mut().zip(registers) {
                let position = problem.machine.position(problem.vars[operand.var].class, reg)?;
                operand.allowed = RegMask::only(position);
            }
        }
    }
    (stricter.insts != problem.insts).then_some(stricter)
}

/// With every value in memory before an exclusive load, nothing needs storing until its store.
fn emptied_at_exclusive_loads(problem: &Problem) -> Option<Problem> {
    let can_clobber = |data: &InstData| {
        data.clobbers.is_none() && data.kind == InstKind::Plain && !data.in_block_prologue
    };
    let mut loads = Vec::new();
    for (block, data) in &problem.blocks {
        let mut is_followed = problem.ends_exclusive(Site::Block(block));
        for inst in data.insts().rev() {
            let data = &problem.insts[inst];
            loads.extend((is_followed && !data.exclusive && can_clobber(data)).then_some(inst));
            is_followed = data.exclusive;
        }
    }
    if loads.is_empty() {
        return None;
    }
    let mut stricter = problem.clone();
    let registers = problem.machine.allocatable_registers().to_vec();
    let everything = stricter.clobber_sets.push(ClobberSet { registers });
    loads.into_iter().for_each(|load| stricter.insts[load].clobbers = Some(everything));
    Some(stricter)
}
