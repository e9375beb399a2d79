//! Small problems, built by hand for tests.

use std::sync::Arc;

use super::{Block, BlockData, EdgeData, MachineData, Problem};

/// Empty blocks joined by `edges`.
pub fn graph(blocks: u32, edges: &[(u32, u32)]) -> Problem {
    let machine = MachineData::default().try_into().unwrap();
    let mut problem = Problem::new("graph", Arc::new(machine));
    for label in 0..blocks {
        problem.blocks.push(BlockData { label, frequency: 1, ..BlockData::default() });
    }
    for &(from, to) in edges {
        let (from, to) = (Block::from_u32(from), Block::from_u32(to));
        problem.add_edge(EdgeData { from, to, frequency: 1, splittable: true, clobbers: None });
    }
    problem
}
