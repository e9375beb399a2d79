//! The proof that a function whose blocks have been repeated does what it did.
//!
//! Each new block stands for an old one. If it has the same instructions, and its edges lead to
//! blocks that stand for the old one's successors, then every run of one function is a run of the
//! other.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;

use crate::regalloc::problem::{Block, Edge, InstData, Invalid, Problem};

/// `origins` says what each block of `new` stands for. Returns the same for its edges.
pub fn repetition(
    old: &Problem,
    new: &Problem,
    origins: &PrimaryMap<Block, Block>,
) -> Result<PrimaryMap<Edge, Edge>, Invalid> {
    let fault = |cause: String| Invalid {
        inst: None,
        reason: format!("the checker rejected an unrolling, which is a bug in Regatta: {cause}"),
    };
    let vars =
        |problem: &Problem| problem.vars.values().map(|v| (v.class, v.label)).collect::<Vec<_>>();
    if new.blocks.len() != origins.len()
        || origins[new.entry()] != old.entry()
        || vars(old) != vars(new)
    {
        return Err(fault("it has other blocks or variables".to_owned()));
    }
    let insts = |problem: &Problem, block: Block| -> Vec<InstData> {
        problem.blocks[block].insts().map(|inst| problem.insts[inst].clone()).collect()
    };
    for (block, &origin) in origins {
        let is_jump = |data: &InstData| {
            data.terminator && data.operands.is_empty() && data.clobbers.is_none()
        };
        let (before, after) = (insts(old, origin), insts(new, block));
        // What fell through to its exit may now have to jump there.
        let is_same = after
            .strip_prefix(&before[..])
            .is_some_and(|rest| rest.len() < 2 && rest.iter().all(is_jump));
        let mut targets: Vec<Block> =
            new.blocks[block].successors.iter().map(|&e| origins[new.edges[e].to]).collect();
        let mut expected: Vec<Block> =
            old.blocks[origin].successors.iter().map(|&e| old.edges[e].to).collect();
        targets.sort_unstable();
        expected.sort_unstable();
        if !is_same || targets != expected {
            return Err(fault(format!(
                "a repeat of bb.{} differs from it",
                old.blocks[origin].label
            )));
        }
    }
    let old_edges: BTreeMap<_, _> =
        old.edges.iter().map(|(edge, data)| ((data.from, data.to), edge)).collect();
    Ok(new.edges.values().map(|data| old_edges[&(origins[data.from], origins[data.to])]).collect())
}
