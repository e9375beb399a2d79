//! Finds the code between an exclusive load and the store that completes it.

use cranelift_entity::SecondaryMap;

use crate::regalloc::problem::{Block, Inst, Problem};

/// What an instruction does to the processor's reservation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Takes,
    Needs,
    Ends,
    Keeps,
}

/// RISC-V and MIPS make such loops only after allocation.
fn effect_of(opcode: &str) -> Effect {
    let is = |names: &[&str]| names.iter().any(|n| opcode.trim_start_matches("t2").starts_with(n));
    if is(&[
        "LDREX",
        "LDAEX",
        "LDXR",
        "LDAXR",
        "LDXP",
        "LDAXP",
        "L2_loadw_locked",
        "L4_loadd_locked",
    ]) {
        Effect::Takes
    } else if is(&[
        "STREX",
        "STLEX",
        "STXR",
        "STLXR",
        "STXP",
        "STLXP",
        "S2_storew_locked",
        "S4_stored_locked",
    ]) {
        Effect::Needs
    } else if is(&["CLREX"]) {
        Effect::Ends
    } else {
        Effect::Keeps
    }
}

/// Marks as `exclusive` whatever lies on a path from such a load to such a store.
pub fn mark<'a>(problem: &mut Problem, opcode: impl Fn(Inst) -> &'a str) {
    let is_candidate = |inst| matches!(opcode(inst).as_bytes(), [b'S' | b't', ..]);
    if !problem.insts.keys().any(|i| is_candidate(i) && effect_of(opcode(i)) == Effect::Needs) {
        return;
    }
    let effect = |inst: Inst| match problem.insts[inst].clobbers {
        Some(_) => Effect::Ends,
        None => effect_of(opcode(inst)),
    };
    let carry =
        |source, inst, state| effect(inst) == source || (state && effect(inst) == Effect::Keeps);
    let successors =
        |block: Block| problem.blocks[block].successors.iter().map(|&e| problem.edges[e].to);
    // Whether a reservation may be held at each block's end, and may be needed from its start.
    let held_after = flood(problem, successors, |block, held| {
        problem.blocks[block].insts().fold(held, |held, inst| carry(Effect::Takes, inst, held))
    });
    let needed_before = flood(
        problem,
        |block| problem.predecessors(block),
        |block, needed| {
            problem.blocks[block]
                .insts()
                .rev()
                .fold(needed, |state, inst| carry(Effect::Needs, inst, state))
        },
    );

    let mut exclusive = Vec::new();
    for (block, data) in &problem.blocks {
        let mut needed = successors(block).any(|to| needed_before[to]);
        let needs = data.insts().rev().map(|inst| {
            needed = carry(Effect::Needs, inst, needed);
            needed
        });
        let mut needs: Vec<bool> = needs.collect();
        let mut held = problem.predecessors(block).any(|from| held_after[from]);
        for inst in data.insts() {
            exclusive.push(needs.pop() == Some(true) && held);
            held = carry(Effect::Takes, inst, held);
        }
    }
    for (data, is_exclusive) in problem.insts.values_mut().zip(exclusive) {
        data.exclusive = is_exclusive;
        data.folds.retain(|_| !is_exclusive);
    }
    for edge in problem.edges.values_mut() {
        edge.exclusive = held_after[edge.from] && needed_before[edge.to];
    }
}

/// The blocks that `pass` a fact on to the `next` ones, given whether it reaches them.
fn flood<Next: Iterator<Item = Block>>(
    problem: &Problem,
    next: impl Fn(Block) -> Next,
    pass: impl Fn(Block, bool) -> bool,
) -> SecondaryMap<Block, bool> {
    let mut passes = SecondaryMap::<Block, bool>::new();
    let mut pending: Vec<Block> =
        problem.blocks.keys().filter(|&block| pass(block, false)).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut passes[block], true) {
            pending.extend(next(block).filter(|&other| !passes[other] && pass(other, true)));
        }
    }
    passes
}
