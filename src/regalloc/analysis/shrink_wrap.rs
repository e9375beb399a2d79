//! Where LLVM's shrink-wrapping will set up the frame and save the callee-saved registers.
//!
//! It takes one region, outside any loop, that is entered at one block and left in one way. A
//! function that has no such region around the uses of its frame sets it up on entry.

use cranelift_entity::SecondaryMap;

use super::dominators::{BlockOrder, Dominators};
use super::loops::Loops;
use crate::regalloc::problem::{Block, Problem};

/// How many ever larger regions are tried. This keeps the time linear.
const MAX_TRIES: usize = 8;

pub struct Region {
    /// Where the prologue goes.
    pub head: Block,
    pub contains: SecondaryMap<Block, bool>,
}

/// The blocks that need the frame however they are allocated.
pub fn always_framed(problem: &Problem) -> impl Iterator<Item = Block> {
    let callee_saved = problem.callee_saved_units();
    problem.blocks.keys().filter(move |&block| {
        problem.blocks[block].insts().map(|inst| &problem.insts[inst]).any(|data| {
            data.needs_frame || data.fixed_writes(&problem.machine).overlaps(callee_saved)
        })
    })
}

pub struct ShrinkWrap<'a> {
    problem: &'a Problem,
    order: &'a BlockOrder,
    dominators: Dominators<'a>,
    loops: Loops,
}

impl<'a> ShrinkWrap<'a> {
    pub fn of(problem: &'a Problem, order: &'a BlockOrder) -> Self {
        let (dominators, loops) = (Dominators::of(problem, order), Loops::of(problem, order));
        Self { problem, order, dominators, loops }
    }

    /// The least region around `framed`, unless that is the whole function.
    pub fn region(&self, framed: &[Block]) -> Option<Region> {
        let nearest = self.dominators.common(framed.iter().copied());
        std::iter::successors(nearest, |&block| self.dominators.parent(block))
            .filter(|&block| self.can_head(block))
            .take(MAX_TRIES)
            .map(|head| self.dominated_by(head))
            .find(|region| self.has_one_way_out(region))
    }

    /// Every region, in time quadratic in the blocks.
    pub fn regions(&self) -> impl Iterator<Item = Region> {
        let heads = self.order.blocks.iter().filter(|&&block| self.can_head(block));
        heads.map(|&head| self.dominated_by(head)).filter(|region| self.has_one_way_out(region))
    }

    fn can_head(&self, block: Block) -> bool {
        self.loops.depth(block) == 0 && block != self.problem.entry()
    }

    fn dominated_by(&self, head: Block) -> Region {
        let mut contains = SecondaryMap::new();
        for &block in &self.order.blocks[self.order.rank(head)..] {
            contains[block] =
                block == head || self.dominators.parent(block).is_some_and(|up| contains[up]);
        }
        Region { head, contains }
    }

    /// The epilogue goes in the one block that control leaves from. Failing that, LLVM makes one
    /// in front of the return to which all the ways out lead.
    fn has_one_way_out(&self, region: &Region) -> bool {
        let problem = self.problem;
        let mut ways: Vec<(Block, Option<Block>)> = Vec::new();
        for (block, data) in problem.blocks.iter().filter(|&(block, _)| region.contains[block]) {
            let targets = data.successors.iter().map(|&edge| problem.edges[edge].to);
            ways.extend(targets.filter(|&to| !region.contains[to]).map(|to| (block, Some(to))));
            ways.extend(data.successors.is_empty().then_some((block, None)));
        }
        let Some(&(from, to)) = ways.first() else { return false };
        let returns = to.is_some_and(|to| problem.blocks[to].successors.is_empty());
        (ways.iter().all(|way| way.0 == from) && self.loops.depth(from) == 0)
            || (returns && ways.iter().all(|way| way.1 == to))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regalloc::testing::graph;

    fn head(blocks: u32, edges: &[(u32, u32)], framed: u32) -> Option<u32> {
        let problem = graph(blocks, edges);
        let order = BlockOrder::of(&problem);
        let region = ShrinkWrap::of(&problem, &order).region(&[Block::from_u32(framed)]);
        region.map(|region| region.head.as_u32())
    }

    #[test]
    fn one_side_of_a_branch_is_a_region() {
        assert_eq!(head(3, &[(0, 1), (0, 2), (1, 2)], 1), Some(1));
    }

    #[test]
    fn a_region_starts_outside_any_loop() {
        assert_eq!(head(5, &[(0, 1), (0, 4), (1, 2), (2, 2), (2, 3), (3, 4)], 2), Some(1));
    }

    #[test]
    fn a_second_exit_spoils_a_region() {
        assert_eq!(head(5, &[(0, 1), (0, 4), (1, 2), (1, 3), (3, 4)], 1), None);
    }
}
