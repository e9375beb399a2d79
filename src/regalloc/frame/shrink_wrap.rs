//! Where LLVM's shrink-wrapping will set up the frame and save the callee-saved registers.
//!
//! It takes one region, outside any loop, that is entered at one block and left in one way. A
//! function that has no such region around the uses of its frame sets it up on entry.

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::dominators::{BlockOrder, Dominators};
use crate::regalloc::analysis::loops::Loops;
use crate::regalloc::problem::{Block, Problem};

/// How many ever larger regions are tried. This keeps the time linear.
const MAX_TRIES: usize = 8;

pub struct Region {
    /// Where the prologue goes.
    pub head: Block,
    pub contains: SecondaryMap<Block, bool>,
}

/// The least region around `framed` and what always needs the frame, unless that is the whole
/// function.
pub(super) fn least_region(problem: &Problem, mut framed: Vec<Block>) -> Option<Region> {
    if framed.contains(&problem.entry()) {
        return None;
    }
    framed.extend(always_framed(problem));
    ShrinkWrap::of(problem, &BlockOrder::of(problem)).around(&framed)
}

/// The least region that an allocator could keep the frame to, if it runs less often than the
/// entry.
pub fn cold_region(problem: &Problem) -> Option<Region> {
    let mut framed: Vec<Block> = always_framed(problem).collect();
    if framed.contains(&problem.entry()) {
        return None;
    }
    let order = BlockOrder::of(problem);
    let wrap = ShrinkWrap::of(problem, &order);
    // With no calls, it is the loops that want more registers.
    if framed.is_empty() {
        framed.extend(problem.blocks.keys().filter(|&block| wrap.loops.depth(block) > 0));
    }
    let region = wrap.around(&framed).filter(|_| !problem.frame.returns_twice)?;
    (problem.blocks[region.head].frequency < problem.entry_frequency()).then_some(region)
}

/// Every region that holds what always needs the frame, in time quadratic in the blocks.
pub fn possible_regions(problem: &Problem) -> Vec<Region> {
    let (order, always) = (BlockOrder::of(problem), Vec::from_iter(always_framed(problem)));
    let wrap = ShrinkWrap::of(problem, &order);
    let heads = order.blocks.iter().filter(|&&block| wrap.can_head(block));
    let regions = heads.filter_map(|&head| wrap.headed_by(head));
    regions.filter(|region| always.iter().all(|&block| region.contains[block])).collect()
}

/// The blocks that need the frame however they are allocated.
fn always_framed(problem: &Problem) -> impl Iterator<Item = Block> {
    let callee_saved = problem.callee_saved_units();
    problem.blocks.keys().filter(move |&block| {
        problem.blocks[block].insts().map(|inst| &problem.insts[inst]).any(|data| {
            data.needs_frame || data.fixed_writes(&problem.machine).overlaps(callee_saved)
        })
    })
}

struct ShrinkWrap<'a> {
    problem: &'a Problem,
    order: &'a BlockOrder,
    dominators: Dominators<'a>,
    loops: Loops,
}

impl<'a> ShrinkWrap<'a> {
    fn of(problem: &'a Problem, order: &'a BlockOrder) -> Self {
        let (dominators, loops) = (Dominators::of(problem, order), Loops::of(problem, order));
        Self { problem, order, dominators, loops }
    }

    fn around(&self, framed: &[Block]) -> Option<Region> {
        let nearest = self.dominators.common(framed.iter().copied());
        std::iter::successors(nearest, |&block| self.dominators.parent(block))
            .filter(|&block| self.can_head(block))
            .take(MAX_TRIES)
            .find_map(|head| self.headed_by(head))
    }

    fn can_head(&self, block: Block) -> bool {
        self.loops.depth(block) == 0 && block != self.problem.entry()
    }

    /// The blocks that `head` dominates, if they are a region.
    fn headed_by(&self, head: Block) -> Option<Region> {
        let mut contains = SecondaryMap::new();
        for &block in &self.order.blocks[self.order.rank(head)..] {
            contains[block] =
                block == head || self.dominators.parent(block).is_some_and(|up| contains[up]);
        }
        Some(Region { head, contains }).filter(|region| self.has_one_way_out(region))
    }

    /// The epilogue goes in the one block that control leaves from. Failing that, LLVM makes one
    /// in front of the return to which all the ways out lead.
    fn has_one_way_out(&self, region: &Region) -> bool {
        let problem = self.problem;
        let mut ways: Vec<(Block, Option<Block>)> = Vec::new();
        for (block, data) in problem.blocks.iter().filter(|&(block, _)| region.contains[block]) {
            let targets = problem.successors(block);
            ways.extend(targets.filter(|&to| !region.contains[to]).map(|to| (block, Some(to))));
            ways.extend(data.successors.is_empty().then_some((block, None)));
        }
        let Some(&(from, to)) = ways.first() else { return false };
        let returns = to.is_some_and(|to| problem.blocks[to].successors.is_empty());
        (ways.iter().all(|way| way.0 == from) && self.loops.depth(from) == 0)
            || (returns && ways.iter().all(|way| way.1 == to))
    }
}
