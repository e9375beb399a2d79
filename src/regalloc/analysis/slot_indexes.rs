//! Numbers a function's steps, with its blocks laid end to end, as LLVM's `SlotIndexes` does.
//!
//! An index is one step, or a run of steps that must stay together, so code may be inserted between
//! any two. Each block also has an entry index and an exit index, which holds its terminators;
//! either may be empty. An index has three program points: where it reads, across it, and where it
//! has written.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};

use super::fixed_liveness::FixedLiveness;
use crate::regalloc::problem::{
    AreaSet, Block, Clobbers, Code, Frequency, InstData, Problem, Site, Step, UnitSet, index,
};

index!(
    /// Steps between which no code may go.
    SlotIndex, "moment"
);

pub type ProgramPoint = u32;

impl SlotIndex {
    pub fn of_point(point: ProgramPoint) -> Self {
        Self::from_u32(point / 3)
    }

    pub fn before(self) -> ProgramPoint {
        3 * self.as_u32()
    }

    pub fn across(self) -> ProgramPoint {
        self.before() + 1
    }

    pub fn after(self) -> ProgramPoint {
        self.before() + 2
    }
}

pub struct IndexData {
    pub block: Block,
    pub frequency: Frequency,
    steps: Range<u32>,
}

pub struct SlotIndexes {
    pub all: PrimaryMap<SlotIndex, IndexData>,
    /// By point: the areas that fixed registers and clobbers deny to variables.
    pub reserved: Vec<AreaSet>,
    /// The points at which a set of clobbers strikes.
    pub clobbers: Vec<(ProgramPoint, Clobbers)>,
    /// By block: its entry index. The last is one past the end.
    entries: Vec<u32>,
}

impl SlotIndexes {
    /// Steps on edges have no place in it.
    pub fn of<R: Copy>(problem: &Problem, code: &Code<R>, fixed: &FixedLiveness) -> Self {
        let mut this = Self {
            all: PrimaryMap::new(),
            reserved: Vec::new(),
            clobbers: Vec::new(),
            entries: vec![0],
        };
        let destroyed = destroyed_areas(problem);
        for (block, steps) in &code.blocks {
            this.add_block(problem, block, steps);
            this.reserve(problem, code, block, fixed, &destroyed);
        }
        this
    }

    pub fn entry(&self, block: Block) -> SlotIndex {
        SlotIndex::from_u32(self.entries[block.index()])
    }

    pub fn exit(&self, block: Block) -> SlotIndex {
        SlotIndex::from_u32(self.entries[block.index() + 1] - 1)
    }

    pub fn of_block(&self, block: Block) -> impl DoubleEndedIterator<Item = SlotIndex> + use<> {
        (self.entries[block.index()]..self.entries[block.index() + 1]).map(SlotIndex::from_u32)
    }

    pub fn points(&self, block: Block) -> Range<usize> {
        self.entry(block).before() as usize..self.exit(block).after() as usize + 1
    }

    pub fn steps<'c, R>(&self, code: &'c Code<R>, at: SlotIndex) -> &'c [Step<R>] {
        let IndexData { block, steps, .. } = &self.all[at];
        &code.blocks[*block][steps.start as usize..steps.end as usize]
    }

    fn add_block<R: Copy>(&mut self, problem: &Problem, block: Block, steps: &[Step<R>]) {
        let is_label = |step: &&Step<R>| {
            let data = step.inst().map(|inst| &problem.insts[inst]);
            data.is_some_and(|data| {
                data.in_block_prologue && !data.terminator && data.operands.is_empty()
            })
        };
        let labels = steps.iter().take_while(is_label).count();
        let runs = steps[labels..].chunk_by(|first, second| first.is_joined_to(second, problem));
        let falls_out = !steps.last().is_some_and(|last| last.is_terminator(problem));
        let (frequency, mut start) = (problem.blocks[block].frequency, 0);
        for length in [labels].into_iter().chain(runs.map(<[_]>::len)).chain(falls_out.then_some(0))
        {
            let end = start + length as u32;
            self.all.push(IndexData { block, frequency, steps: start..end });
            start = end;
        }
        self.entries.push(self.all.len() as u32);
    }

    fn reserve<R: Copy>(
        &mut self,
        problem: &Problem,
        code: &Code<R>,
        block: Block,
        fixed: &FixedLiveness,
        destroyed: &PrimaryMap<Clobbers, AreaSet>,
    ) {
        let machine = &*problem.machine;
        let areas = |units: UnitSet| machine.areas.of_units(units & machine.allocatable_units());
        let lost = |clobbers: Option<Clobbers>| clobbers.map_or(AreaSet::EMPTY, |c| destroyed[c]);
        self.reserved.resize(3 * self.all.len(), AreaSet::EMPTY);
        let mut live = fixed.live_out(Site::Block(block));
        for at in self.of_block(block).rev() {
            let (mut after, mut early, mut clobbered) = (live, UnitSet::EMPTY, AreaSet::EMPTY);
            for inst in self.steps(code, at).iter().rev().filter_map(Step::inst) {
                let data: &InstData = &problem.insts[inst];
                after |= data.fixed_writes(machine);
                early |= data.fixed_units(machine, |operand| operand.early);
                clobbered |= lost(data.clobbers);
                self.clobbers.extend(data.clobbers.map(|set| (at.across(), set)));
                live = fixed.before(inst, live);
            }
            let (before, after) = (areas(live | early), areas(after));
            let first = at.before() as usize;
            self.reserved[first..first + 3].copy_from_slice(&[
                before,
                before | clobbered | after,
                after,
            ]);
        }
        let point = self.entry(block).across();
        let incoming = problem.blocks[block].predecessors.iter();
        for set in incoming.filter_map(|&edge| problem.edges[edge].clobbers) {
            self.reserved[point as usize] |= destroyed[set];
            self.clobbers.push((point, set));
        }
    }
}

/// The areas of which each set of clobbers leaves nothing.
fn destroyed_areas(problem: &Problem) -> PrimaryMap<Clobbers, AreaSet> {
    let machine = &*problem.machine;
    let members = || machine.allocatable_registers().iter().copied();
    let destroyed = problem.clobber_sets.values().map(|set| {
        let kept = machine.areas.of_registers(members().filter(|&reg| !set.contains(reg)));
        machine.areas.of_registers(set.registers.iter().copied()) - kept
    });
    destroyed.collect()
}
