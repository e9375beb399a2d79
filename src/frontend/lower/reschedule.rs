//! Finished code as a problem in which only the order is left to choose.
//!
//! It has no variables: each register is a piece of state. Its blocks follow one another, since
//! nothing crosses an edge.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use serde::Deserialize;

use super::timing::timing;
use crate::frontend::machine_function::Timing;
use crate::frontend::target::Subtarget;
use crate::regalloc::problem::{BlockData, EdgeData, InstData, Problem};

/// As `plugin/Reschedule.cpp` writes it.
#[derive(Deserialize)]
pub struct Scheduled<'a> {
    /// The number of instructions in each, and how often it runs.
    pub blocks: Vec<(u32, u64)>,
    #[serde(borrow)]
    pub timing: Timing<'a>,
}

pub fn problem(name: &str, subtarget: &Subtarget, code: &Scheduled) -> Problem {
    let mut problem = Problem::new(name, Arc::clone(&subtarget.machine));
    for (label, &(length, runs)) in (0..).zip(&code.blocks) {
        let (start, frequency) = (
            problem.insts.len() as u32,
            Problem::frequency(runs as f64 / code.blocks[0].1.max(1) as f64),
        );
        (0..length).for_each(|_| _ = problem.insts.push(InstData::default()));
        let insts = start..start + length;
        let block =
            problem.blocks.push(BlockData { insts, frequency, label, ..BlockData::default() });
        if let Some(last) = block.index().checked_sub(1).map(EntityRef::new) {
            problem.add_edge(EdgeData { splittable: false, ..EdgeData::plain(last, block, 1) });
        }
    }
    problem.timing = Some(timing(&code.timing, subtarget, &[], |_| true));
    problem
}
