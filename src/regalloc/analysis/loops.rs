//! The loop forest, after Havlak. An irreducible loop is headed by the entry that the search
//! reached first.

use cranelift_entity::SecondaryMap;

use super::dominators::BlockOrder;
use crate::regalloc::problem::{Block, Problem};

/// A loop is named by its header.
pub struct Loops {
    depth: SecondaryMap<Block, u32>,
}

impl Loops {
    pub fn of(problem: &Problem, order: &BlockOrder) -> Self {
        let mut innermost: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        let mut parent: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        // Inner loops are found first, and then stand in for their blocks.
        let mut collapsed: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for &header in order.blocks.iter().rev() {
            let inside = |&block: &Block| order.descends_from(block, header);
            let mut pending: Vec<Block> = problem.predecessors(header).filter(inside).collect();
            if !pending.is_empty() {
                innermost[header] = Some(header);
            }
            while let Some(block) = pending.pop() {
                let member = outermost(&mut collapsed, block);
                if member == header {
                    continue;
                }
                collapsed[member] = Some(header);
                match innermost[member] {
                    Some(_) => parent[member] = Some(header),
                    None => innermost[member] = Some(header),
                }
                pending.extend(problem.predecessors(member).filter(inside));
            }
        }
        let mut depth = SecondaryMap::new();
        for &block in &order.blocks {
            depth[block] = match innermost[block] {
                Some(header) if header == block => {
                    parent[block].map_or(0, |outer| depth[outer]) + 1
                }
                Some(header) => depth[header],
                None => 0,
            };
        }
        Self { depth }
    }

    /// How many loops hold `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.depth[block]
    }
}

/// The header of the outermost loop found so far around `block`, or `block`.
fn outermost(collapsed: &mut SecondaryMap<Block, Option<Block>>, mut block: Block) -> Block {
    while let Some(next) = collapsed[block] {
        collapsed[block] = collapsed[next].or(Some(next));
        block = next;
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regalloc::testing::graph;

    fn depths(blocks: u32, edges: &[(u32, u32)]) -> Vec<u32> {
        let problem = graph(blocks, edges);
        let loops = Loops::of(&problem, &BlockOrder::of(&problem));
        problem.blocks.keys().map(|block| loops.depth(block)).collect()
    }

    #[test]
    fn loops_nest() {
        let edges = [(0, 1), (1, 2), (2, 2), (2, 3), (3, 1), (3, 4)];
        assert_eq!(depths(5, &edges), [0, 1, 2, 1, 0]);
    }

    #[test]
    fn a_cycle_with_two_entries_is_a_loop() {
        assert_eq!(depths(4, &[(0, 1), (0, 2), (1, 2), (2, 1), (2, 3)]), [0, 1, 1, 0]);
    }
}
