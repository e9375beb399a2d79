//! Prices code that another allocator has produced, on the same scale as an allocation.
//!
//! Its overhead is whatever a block has beyond the input's plain instructions, which no allocator
//! can remove. So nothing needs to be matched up, only counted.

use serde::Deserialize;

use super::{Overhead, Tally};
use crate::regalloc::frame::Usage;
use crate::regalloc::problem::{Block, Problem, UnitSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum LineKind {
    /// It emits no code.
    Free,
    Move,
    Spill,
    Reload,
    Other,
}

/// One machine instruction.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub kind: LineKind,
    /// How many times it reads or writes memory.
    pub accesses: u32,
    pub registers: UnitSet,
    pub names_slot: bool,
}

pub struct FinishedBlock {
    pub block: Block,
    pub lines: Vec<Line>,
    /// The input's instructions that `lines` must be taken to include.
    pub plain: Vec<Line>,
}

pub fn tally(problem: &Problem, blocks: &[FinishedBlock]) -> Tally {
    let (mut tally, mut usage) = (Tally::default(), Usage::new(problem));
    for FinishedBlock { block, lines, plain } in blocks {
        let beyond = |measure: &dyn Fn(&Line) -> u32| {
            lines.iter().map(measure).sum::<u32>().saturating_sub(plain.iter().map(measure).sum())
        };
        let mut left = beyond(&|line| u32::from(line.kind != LineKind::Free));
        // A plain instruction with a memory operand may look like a spill or a reload.
        let [moves, spills, reloads] =
            [LineKind::Move, LineKind::Spill, LineKind::Reload].map(|kind| {
                let count = beyond(&|line| u32::from(line.kind == kind)).min(left);
                left -= count;
                count
            });
        let folded = beyond(&|line| line.accesses).saturating_sub(spills + reloads);
        for (overhead, count) in [
            (Overhead::Move, moves),
            (Overhead::Spill, spills),
            (Overhead::Reload, reloads),
            (Overhead::FoldedAccess, folded),
            (Overhead::Recomputation, left),
        ] {
            (0..count).for_each(|_| tally.add(overhead, problem.blocks[*block].frequency));
        }
        lines.iter().for_each(|line| usage.note(*block, line.registers, line.names_slot));
    }
    let prologue = usage.prologue();
    tally.add_prologue(prologue.saves, prologue.frequency);
    tally
}
