//! Depth-first order and the dominator tree, by Cooper, Harvey and Kennedy's iteration.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;

use crate::regalloc::problem::{Block, Problem};
use std::ops::Range;

/// A depth-first search from the entry, then from each block that it did not reach.
pub struct BlockOrder {
    /// Reverse postorder: each block follows its dominators. Unreachable blocks come last.
    pub blocks: Vec<Block>,
    rank: SecondaryMap<Block, u32>,
    reachable: usize,
    /// When the search entered and left each block.
    visit: SecondaryMap<Block, Range<u32>>,
}

impl BlockOrder {
    pub fn of(problem: &Problem) -> Self {
        let mut visit: SecondaryMap<Block, Range<u32>> = SecondaryMap::new();
        let (mut blocks, mut reachable, mut clock) = (Vec::new(), 0, 0);
        let mut tick = || {
            clock += 1;
            clock
        };
        for root in problem.blocks.keys() {
            if visit[root].start != 0 {
                continue;
            }
            // The likeliest successor is searched last, so that it comes next in the order.
            let successors = |block: Block| {
                let mut edges = problem.blocks[block].successors.clone();
                edges.sort_by_key(|&edge| Reverse(problem.edges[edge].frequency));
                edges
            };
            let first = blocks.len();
            visit[root].start = tick();
            let mut stack = vec![(root, successors(root))];
            while let Some((block, edges)) = stack.last_mut() {
                match edges.pop().map(|edge| problem.edges[edge].to) {
                    Some(next) if visit[next].start == 0 => {
                        visit[next].start = tick();
                        stack.push((next, successors(next)));
                    }
                    Some(_) => {}
                    None => {
                        visit[*block].end = tick();
                        blocks.push(*block);
                        stack.pop();
                    }
                }
            }
            blocks[first..].reverse();
            if first == 0 {
                reachable = blocks.len();
            }
        }
        let mut rank = SecondaryMap::new();
        for (position, &block) in (0..).zip(&blocks) {
            rank[block] = position;
        }
        Self { blocks, rank, reachable, visit }
    }

    pub fn rank(&self, block: Block) -> usize {
        self.rank[block] as usize
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank(block) < self.reachable
    }

    /// Whether the search reached `block` while it was inside `ancestor`.
    pub fn descends_from(&self, block: Block, ancestor: Block) -> bool {
        let (inner, outer) = (&self.visit[block], &self.visit[ancestor]);
        outer.start <= inner.start && inner.end <= outer.end
    }
}

pub struct Dominators<'a> {
    order: &'a BlockOrder,
    parent: SecondaryMap<Block, Option<Block>>,
}

impl<'a> Dominators<'a> {
    pub fn of(problem: &Problem, order: &'a BlockOrder) -> Self {
        let mut tree = Self { order, parent: SecondaryMap::new() };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &order.blocks[1..order.reachable] {
                let placed = |&from: &Block| from == problem.entry() || tree.parent[from].is_some();
                let parent = tree.common(problem.predecessors(block).filter(placed));
                changed |= std::mem::replace(&mut tree.parent[block], parent) != parent;
            }
        }
        tree
    }

    /// The immediate dominator. The entry and unreachable blocks have none.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parent[block]
    }

    /// The nearest block that dominates all the reachable ones among `blocks`.
    pub fn common(&self, blocks: impl Iterator<Item = Block>) -> Option<Block> {
        let mut blocks: Vec<Block> = blocks.filter(|&b| self.order.is_reachable(b)).collect();
        // Deepest first, so that a long chain of early exits is climbed once.
        blocks.sort_unstable_by_key(|&block| Reverse(self.order.rank(block)));
        let mut rest = blocks.into_iter();
        let mut found = rest.next()?;
        for mut other in rest {
            while found != other {
                let later = self.order.rank(found) > self.order.rank(other);
                let climber = if later { &mut found } else { &mut other };
                *climber = self.parent[*climber]?;
            }
        }
        Some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regalloc::testing::graph;

    #[test]
    fn an_irreducible_loop_is_dominated_by_what_precedes_both_entries() {
        let problem = graph(6, &[(0, 1), (1, 2), (1, 3), (2, 3), (3, 2), (3, 4), (5, 4)]);
        let order = BlockOrder::of(&problem);
        let tree = Dominators::of(&problem, &order);
        let parents: Vec<_> =
            problem.blocks.keys().map(|block| tree.parent(block).map(Block::as_u32)).collect();
        assert_eq!(parents, [None, Some(0), Some(1), Some(1), Some(3), None]);
    }
}
