//! A function's blocks laid end to end, as a row of *moments* between which code may be inserted.
//!
//! A moment is one step, or a run of steps that must stay together. Each block also has an entry
//! moment and an exit moment, which holds its terminators; either may be empty. A moment has three
//! *points*: where it reads, across it, and where it has written.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};

use super::liveness::FixedLiveness;
use crate::regalloc::problem::{
    AreaSet, Block, Clobbers, Code, Frequency, InstData, Problem, Site, Step, UnitSet, index,
};

index!(
    /// Steps with no room for code between them.
    Moment, "moment"
);

pub type Point = u32;

impl Moment {
    pub fn before(self) -> Point {
        3 * self.as_u32()
    }

    pub fn across(self) -> Point {
        self.before() + 1
    }

    pub fn after(self) -> Point {
        self.before() + 2
    }
}

pub struct MomentData {
    pub block: Block,
    pub frequency: Frequency,
    steps: Range<u32>,
}

pub struct Timeline {
    pub moments: PrimaryMap<Moment, MomentData>,
    /// By point: the areas that fixed registers and clobbers deny to variables.
    pub reserved: Vec<AreaSet>,
    /// The points at which a set of clobbers strikes.
    pub clobbers: Vec<(Point, Clobbers)>,
    /// By block: its entry moment. The last is one past the end.
    entries: Vec<u32>,
}

impl Timeline {
    /// Steps on edges have no place in it.
    pub fn of<R: Copy>(problem: &Problem, code: &Code<R>, fixed: &FixedLiveness) -> Self {
        let mut this = Self {
            moments: PrimaryMap::new(),
            reserved: Vec::new(),
            clobbers: Vec::new(),
            entries: vec![0],
        };
        let destroyed = destroyed_areas(problem);
        for (block, steps) in &code.blocks {
            this.add_moments(problem, block, steps);
            this.reserve(problem, code, block, fixed, &destroyed);
        }
        this
    }

    pub fn entry(&self, block: Block) -> Moment {
        Moment::from_u32(self.entries[block.index()])
    }

    pub fn exit(&self, block: Block) -> Moment {
        Moment::from_u32(self.entries[block.index() + 1] - 1)
    }

    pub fn moments_of(&self, block: Block) -> impl DoubleEndedIterator<Item = Moment> + use<> {
        (self.entries[block.index()]..self.entries[block.index() + 1]).map(Moment::from_u32)
    }

    pub fn steps<'c, R>(&self, code: &'c Code<R>, moment: Moment) -> &'c [Step<R>] {
        let MomentData { block, steps, .. } = &self.moments[moment];
        &code.blocks[*block][steps.start as usize..steps.end as usize]
    }

    fn add_moments<R: Copy>(&mut self, problem: &Problem, block: Block, steps: &[Step<R>]) {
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
            self.moments.push(MomentData { block, frequency, steps: start..end });
            start = end;
        }
        self.entries.push(self.moments.len() as u32);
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
        self.reserved.resize(3 * self.moments.len(), AreaSet::EMPTY);
        let mut live = fixed.live_out(Site::Block(block));
        for moment in self.moments_of(block).rev() {
            let (mut after, mut early, mut clobbered) = (live, UnitSet::EMPTY, AreaSet::EMPTY);
            for inst in self.steps(code, moment).iter().rev().filter_map(Step::inst) {
                let data: &InstData = &problem.insts[inst];
                after |= data.fixed_writes(machine);
                early |= data.fixed_units(machine, |operand| operand.early);
                clobbered |= lost(data.clobbers);
                self.clobbers.extend(data.clobbers.map(|set| (moment.across(), set)));
                live = fixed.before(inst, live);
            }
            let (before, after) = (areas(live | early), areas(after));
            let first = moment.before() as usize;
            self.reserved[first..first + 3].copy_from_slice(&[
                before,
                before | clobbered | after,
                after,
            ]);
        }
        let across_entry = self.entry(block).across() as usize;
        for &edge in &problem.blocks[block].predecessors {
            self.reserved[across_entry] |= lost(problem.edges[edge].clobbers);
            self.clobbers
                .extend(problem.edges[edge].clobbers.map(|set| (across_entry as Point, set)));
        }
    }
}

/// The areas of which each set of clobbers leaves nothing.
fn destroyed_areas(problem: &Problem) -> PrimaryMap<Clobbers, AreaSet> {
    let machine = &*problem.machine;
    let members = || machine.classes.values().flat_map(|class| class.order.iter().copied());
    let destroyed = problem.clobber_sets.values().map(|set| {
        let kept = machine.areas.of_registers(members().filter(|&reg| !set.contains(reg)));
        machine.areas.of_registers(set.registers.iter().copied()) - kept
    });
    destroyed.collect()
}
