//! Each live interval as a list of use positions: the indexes that read or write the value, and the
//! block boundaries that it crosses. Between two uses nothing happens to the value, so it can leave
//! its register for that whole gap, or keep it. A segment is a use with the gap that leads to it.

use std::ops::{Index, Range};

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use super::fixed_liveness::FixedLiveness;
use super::liveness::Liveness;
use super::slot_indexes::{ProgramPoint, SlotIndex, SlotIndexes};
use crate::regalloc::problem::{
    Access, Block, Code, Frequency, Location, Problem, Site, Step, Temp, index,
};

index!(
    /// A read, a write or a block boundary in one live interval.
    UsePos, "use"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UseKind {
    Entry,
    Exit,
    Read,
    Write,
    /// A write that happens before the instruction's reads.
    EarlyWrite,
    ReadWrite,
}

impl UseKind {
    /// Whether the value comes through a gap from the use before.
    pub fn arrives(self) -> bool {
        matches!(self, Self::Read | Self::ReadWrite | Self::Exit)
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::EarlyWrite | Self::ReadWrite)
    }

    pub fn is_boundary(self) -> bool {
        matches!(self, Self::Entry | Self::Exit)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct UseData {
    pub temp: Temp,
    pub at: SlotIndex,
    pub kind: UseKind,
    /// Whether a gap follows, which ends at the next use.
    pub continues: bool,
    first_point: ProgramPoint,
    /// Where the gap before it starts, if it has one, and otherwise its first point.
    segment_start: ProgramPoint,
}

impl UseData {
    fn new(temp: Temp, at: SlotIndex, kind: UseKind) -> Self {
        Self { temp, at, kind, continues: false, first_point: 0, segment_start: 0 }
    }

    fn end_point(&self) -> ProgramPoint {
        if self.kind == UseKind::Read { self.at.across() } else { self.at.after() + 1 }
    }
}

impl UsePos {
    pub fn next(self) -> Self {
        Self::new(self.index() + 1)
    }

    pub fn previous(self) -> Self {
        Self::new(self.index() - 1)
    }
}

pub struct LiveIntervals {
    pub indexes: SlotIndexes,
    /// Sorted by temporary, then by time.
    pub uses: PrimaryMap<UsePos, UseData>,
    of_temp: SecondaryMap<Temp, Range<u32>>,
    /// Sorted by time. Those at one boundary are sorted by temporary.
    in_time: Vec<UsePos>,
    /// By index: where its uses start in `in_time`.
    starts: Vec<u32>,
}

impl LiveIntervals {
    pub fn of(problem: &Problem, code: &Code<Temp>, fixed: &FixedLiveness) -> Self {
        let indexes = SlotIndexes::of(problem, code, fixed);
        let (found, starts) = uses_in_order(problem, code, &indexes);

        let mut of_temp: SecondaryMap<Temp, Range<u32>> = SecondaryMap::new();
        found.iter().for_each(|pos| of_temp[pos.temp].end += 1);
        let mut next = 0;
        for range in of_temp.values_mut() {
            let start = next;
            next += range.end;
            *range = start..start;
        }
        let mut uses: PrimaryMap<UsePos, UseData> = found.iter().copied().collect();
        let sort = |data: &UseData| {
            let range = &mut of_temp[data.temp];
            let pos = UsePos::from_u32(range.end);
            range.end += 1;
            let is_late = data.kind == UseKind::Write;
            let own = if is_late { data.at.after() } else { data.at.before() };
            let mut segment_start = own;
            if data.kind.arrives() {
                uses[pos.previous()].continues = true;
                segment_start = uses[pos.previous()].end_point();
            }
            // A terminator that names the value covers some of the points of the exit.
            uses[pos] = UseData { first_point: own.max(segment_start), segment_start, ..*data };
            pos
        };
        let in_time = found.iter().map(sort).collect();
        Self { indexes, uses, of_temp, in_time, starts }
    }

    pub fn uses_of(&self, temp: Temp) -> impl DoubleEndedIterator<Item = UsePos> + Clone + use<> {
        self.of_temp[temp].clone().map(UsePos::from_u32)
    }

    fn at(&self, at: SlotIndex) -> &[UsePos] {
        let [start, end] = [0, 1].map(|next| self.starts[at.index() + next] as usize);
        &self.in_time[start..end]
    }

    /// The uses of what the steps of `at` name.
    pub fn mentions(&self, at: SlotIndex) -> &[UsePos] {
        let uses = self.at(at);
        &uses[..uses.iter().take_while(|&&pos| !self.uses[pos].kind.is_boundary()).count()]
    }

    /// The uses of what is live into `block`, sorted by temporary.
    pub fn entries(&self, block: Block) -> &[UsePos] {
        self.at(self.indexes.entry(block))
    }

    /// The uses of what is live out of `block`, sorted by temporary.
    pub fn exits(&self, block: Block) -> &[UsePos] {
        let exit = self.indexes.exit(block);
        &self.at(exit)[self.mentions(exit).len()..]
    }

    /// The use of `temp` among those at a boundary.
    pub fn find(&self, boundary: &[UsePos], temp: Temp) -> Option<UsePos> {
        let own = &self.of_temp[temp];
        let first = boundary.get(boundary.partition_point(|pos| pos.as_u32() < own.start));
        first.copied().filter(|pos| pos.as_u32() < own.end)
    }

    /// The first use of `temp` that is later than `at`.
    pub fn first_after(&self, temp: Temp, at: SlotIndex) -> Option<UsePos> {
        let Range { start, end } = self.of_temp[temp];
        let own = &self.uses.values().as_slice()[start as usize..end as usize];
        let found = start + own.partition_point(|pos| pos.at <= at) as u32;
        (found < end).then(|| UsePos::from_u32(found))
    }

    pub fn frequency(&self, at: SlotIndex) -> Frequency {
        self.indexes.all[at].frequency
    }

    pub fn block(&self, pos: UsePos) -> Block {
        self.indexes.all[self.uses[pos].at].block
    }

    /// The points at which `pos` itself takes a register.
    pub fn points(&self, pos: UsePos) -> Range<ProgramPoint> {
        self.uses[pos].first_point..self.uses[pos].end_point()
    }

    /// The points between `pos` and the one before it.
    pub fn gap_to(&self, pos: UsePos) -> Range<ProgramPoint> {
        self.uses[pos].segment_start..self.uses[pos].first_point
    }

    /// The points of `pos` and of the gap that leads to it.
    pub fn segment(&self, pos: UsePos) -> Range<ProgramPoint> {
        self.uses[pos].segment_start..self.uses[pos].end_point()
    }
}

impl Index<UsePos> for LiveIntervals {
    type Output = UseData;

    fn index(&self, pos: UsePos) -> &UseData {
        &self.uses[pos]
    }
}

fn uses_in_order(
    problem: &Problem,
    code: &Code<Temp>,
    indexes: &SlotIndexes,
) -> (Vec<UseData>, Vec<u32>) {
    let liveness = Liveness::of_registers(problem, code);
    let (mut uses, mut starts) = (Vec::with_capacity(2 * indexes.all.len()), vec![0]);
    for (at, data) in &indexes.all {
        let boundary = |kind| move |&temp: &Temp| UseData::new(temp, at, kind);
        let site = Site::Block(data.block);
        if at == indexes.entry(data.block) {
            uses.extend(liveness.live_in(site).iter().map(boundary(UseKind::Entry)));
        }
        add_mentions(problem, indexes.steps(code, at), at, &mut uses);
        if at == indexes.exit(data.block) {
            uses.extend(liveness.live_out(site).iter().map(boundary(UseKind::Exit)));
        }
        starts.push(uses.len() as u32);
    }
    (uses, starts)
}

/// Adds one use for each temporary in `steps`.
fn add_mentions(problem: &Problem, steps: &[Step<Temp>], at: SlotIndex, uses: &mut Vec<UseData>) {
    let first = uses.len();
    let mut note =
        |temp: Temp, kind: UseKind| match uses[first..].iter_mut().find(|s| s.temp == temp) {
            None => uses.push(UseData::new(temp, at, kind)),
            Some(pos) if pos.kind == UseKind::Read && kind.writes() => {
                pos.kind = UseKind::ReadWrite;
            }
            Some(pos) if pos.kind == UseKind::Write && kind == UseKind::EarlyWrite => {
                pos.kind = kind;
            }
            Some(_) => {}
        };
    for step in steps {
        let mut each = |test: fn(Access) -> bool, kind| {
            step.for_each_location(problem, |location, access| {
                if let (Location::Register(temp), true) = (location, test(access)) {
                    note(temp, kind);
                }
            });
        };
        each(Access::reads, UseKind::Read);
        // In a run, a later step may read what an earlier one would overwrite.
        each(Access::writes, if steps.len() > 1 { UseKind::EarlyWrite } else { UseKind::Write });
        if let Step::Inst { inst, locations, .. } = step {
            let operands = problem.insts[*inst].operands.iter().zip(locations);
            let early = operands.filter(|(operand, _)| operand.early && operand.access.writes());
            for temp in early.filter_map(|(_, location)| location.register()) {
                note(temp, UseKind::EarlyWrite);
            }
        }
    }
}
