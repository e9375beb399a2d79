//! The parts of a function that are solved again, one at a time.

use std::collections::BTreeSet;
use std::ops::Range;

use super::region::Region;
use crate::regalloc::check::Proved;
use crate::regalloc::problem::{Block, Problem};

/// Bounds a neighbourhood where blocks have few instructions or none.
const BLOCK_SIZE: usize = 3;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Neighbourhood {
    Window(Block, Range<usize>),
    Blocks(BTreeSet<Block>),
}

impl Neighbourhood {
    /// Runs of `size` instructions that cover `block`, each overlapping the next by half.
    pub fn windows(
        problem: &Problem,
        block: Block,
        size: usize,
    ) -> impl Iterator<Item = Self> + use<> {
        let (length, stride) = (problem.blocks[block].insts.len(), size / 2);
        let starts = (0..length.saturating_sub(stride).max(1)).step_by(stride);
        starts.map(move |start| Self::Window(block, start..length.min(start + size)))
    }

    /// `seed`, and the blocks that the most frequent edges add to it, up to `size` instructions.
    pub fn around(problem: &Problem, seed: Block, size: usize) -> Option<Self> {
        let size_of = |block: Block| problem.blocks[block].insts.len() + BLOCK_SIZE;
        let (mut blocks, mut left) = (BTreeSet::from([seed]), size.checked_sub(size_of(seed))?);
        loop {
            let data = blocks.iter().map(|&block| &problem.blocks[block]);
            let edges = data.flat_map(|data| data.successors.iter().chain(&data.predecessors));
            let ends = edges
                .map(|&edge| &problem.edges[edge])
                .flat_map(|e| [(e.frequency, e.from), (e.frequency, e.to)]);
            let next =
                ends.filter(|&(_, block)| !blocks.contains(&block) && size_of(block) <= left).max();
            let Some((_, next)) = next else { return Some(Self::Blocks(blocks)) };
            blocks.insert(next);
            left -= size_of(next);
        }
    }

    pub fn region(&self, problem: &Problem, proved: &Proved) -> Region {
        match self {
            Self::Window(block, span) => Region::window(problem, proved, *block, span.clone()),
            Self::Blocks(blocks) => Region::of_blocks(problem, proved, blocks),
        }
    }
}
