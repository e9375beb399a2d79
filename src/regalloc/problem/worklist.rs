//! The blocks that a backward data-flow analysis has yet to visit.

use super::{Block, Problem};

const WORD: usize = u64::BITS as usize;

/// Yields blocks in sweeps from the last to the first. A block that comes back waits for its turn,
/// so one with a thousand successors is visited once for all of them.
pub struct Worklist {
    pending: Vec<u64>,
    count: usize,
    /// The sweep goes on below this block.
    cursor: usize,
}

impl Worklist {
    pub fn of_all_blocks(problem: &Problem) -> Self {
        let count = problem.blocks.len();
        let mut pending = vec![u64::MAX; count / WORD];
        pending.push((1 << (count % WORD)) - 1);
        Self { pending, count, cursor: count }
    }

    pub fn add_predecessors(&mut self, problem: &Problem, block: Block) {
        problem.predecessors(block).for_each(|from| self.add(from));
    }

    pub fn add(&mut self, block: Block) {
        let index = block.as_u32() as usize;
        let (word, bit) = (&mut self.pending[index / WORD], 1 << (index % WORD));
        self.count += usize::from(*word & bit == 0);
        *word |= bit;
    }

    pub fn pop(&mut self) -> Option<Block> {
        self.count = self.count.checked_sub(1)?;
        let mut word = self.cursor / WORD;
        let mut bits = self.pending[word] & ((1 << (self.cursor % WORD)) - 1);
        while bits == 0 {
            word = word.checked_sub(1).unwrap_or(self.pending.len() - 1);
            bits = self.pending[word];
        }
        self.pending[word] ^= 1 << bits.ilog2();
        self.cursor = word * WORD + bits.ilog2() as usize;
        Some(Block::from_u32(self.cursor as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regalloc::testing::graph;

    #[test]
    fn a_block_that_comes_back_waits_for_the_next_sweep() {
        for count in [2, 64, 65, 200] {
            let mut list = Worklist::of_all_blocks(&graph(count, &[]));
            let last = list.pop().unwrap();
            [last, Block::from_u32(0), last].into_iter().for_each(|block| list.add(block));
            let rest = Vec::from_iter(std::iter::from_fn(|| list.pop()).map(Block::as_u32));
            assert_eq!(rest, Vec::from_iter((0..count - 1).rev().chain([count - 1])));
        }
    }
}
