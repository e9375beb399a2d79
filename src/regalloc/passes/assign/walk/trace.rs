//! A record of one walk, as the segments and links that `recolour` works on. A second walk then
//! follows the new colours as far as each instruction allows, so recolouring need know nothing of
//! parallel moves, spills or edge bundles.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::boundaries::RigidBundles;
use super::preferences::move_price;
use super::{Held, LocalProblem, LocalRange, Span};
use crate::regalloc::analysis::edge_bundles::EdgeBundle;
use crate::regalloc::analysis::preserved::PreservedRegs;
use crate::regalloc::analysis::slot_indexes::SlotIndex;
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::recolour::{
    INFINITE, Link, Partner, Segment, SegmentData, Segments,
};
use crate::regalloc::passes::{CopyEnd, VCode};
use crate::regalloc::problem::{
    Block, Class, Frequency, Location, Reg, RegMask, Step, Temp, UnitSet,
};

/// The segment that holds a value, and which part of an instruction that is for.
#[derive(Clone, Copy)]
struct Record {
    temp: Temp,
    span: Span,
    segment: Segment,
}

type Boundary = Vec<Record>;

#[derive(Default)]
pub struct Trace {
    pub segments: Segments,
    /// Two ticks to an instruction: before and after.
    clock: u32,
    /// The segments that are under way.
    open: Boundary,
    entries: SecondaryMap<Block, Boundary>,
    exits: SecondaryMap<Block, Boundary>,
    ranges: Vec<Record>,
    by_index: SecondaryMap<SlotIndex, Range<u32>>,
    /// Where the local problem had every value that is in a register.
    is_whole: SecondaryMap<SlotIndex, bool>,
}

impl Trace {
    pub fn enter(&mut self, vcode: &VCode, preserved: &PreservedRegs, block: Block, held: &[Held]) {
        let (machine, taken) = (&vcode.problem.machine, vcode.fixed.live_in(block));
        self.open.clear();
        for &Held { temp, reg } in held {
            let class = vcode.class(temp);
            let mut allowed = machine.avoiding(class, taken);
            for &edge in &vcode.problem.blocks[block].predecessors {
                allowed &= preserved.of_clobbers(vcode.problem.edges[edge].clobbers, class);
            }
            let segment = self.start(class, reg, allowed, self.clock..self.clock + 2);
            self.open.push(Record { temp, span: Span::Both, segment });
        }
        self.entries[block].clone_from(&self.open);
        self.clock += 2;
    }

    pub fn leave(&mut self, block: Block) {
        self.open.iter().for_each(|open| self.segments[open.segment].time.end = self.clock);
        self.exits[block].clone_from(&self.open);
    }

    /// Whether every segment is to end at the instruction of `local`. Values may move wherever a
    /// fixed register is taken, even if they need not.
    pub fn splits_at(local: &LocalProblem) -> bool {
        !(local.fixed[1] - local.fixed[0]).is_empty()
    }

    pub fn is_whole(&self, at: SlotIndex) -> bool {
        self.is_whole[at]
    }

    /// Confines the segments that `local` leaves standing to the registers that `survive` it.
    pub fn confine(&mut self, local: &LocalProblem, mut survive: impl FnMut(Class) -> RegMask) {
        for open in self.open.iter().filter(|open| !local.decides(open.temp)) {
            let segment = &mut self.segments[open.segment];
            segment.allowed &= survive(segment.class);
        }
    }

    /// Notes a solved local problem. With `may_move`, even values that stayed put get new segments.
    pub fn note(&mut self, local: &LocalProblem, frequency: Frequency, may_move: bool) {
        let first = self.ranges.len();
        let mut arriving: SmallVec<[Record; 16]> = SmallVec::new();
        self.open.retain(|&open| {
            let is_decided = local.decides(open.temp);
            if is_decided {
                self.segments[open.segment].time.end = self.clock;
                arriving.push(open);
            }
            !is_decided
        });
        // Segments are kept in the order of their starts.
        let is_late = |range: &&LocalRange| range.span == Span::After;
        for range in
            local.ranges.iter().filter(|p| !is_late(p)).chain(local.ranges.iter().filter(is_late))
        {
            let reg = range.placed.expect("a solution places every range");
            let start = self.clock + u32::from(range.span == Span::After);
            let end = self.clock + 1 + u32::from(range.span != Span::Before);
            let last = find(&arriving, range.temp).filter(|_| range.arrives);
            let segment = match last {
                Some(segment) if range.previous == Some(reg) && !may_move => {
                    self.segments[segment].time.end = end;
                    self.segments[segment].allowed &= range.allowed;
                    segment
                }
                _ => {
                    let segment = self.start(range.class, reg, range.allowed, start..end);
                    last.inspect(|&last| {
                        self.link(segment, Partner::Segment(last), move_price(frequency))
                    });
                    segment
                }
            };
            let record = Record { temp: range.temp, span: range.span, segment };
            self.ranges.push(record);
            self.open.extend(range.leaves.then_some(record));
        }
        self.by_index[local.at] = first as u32..self.ranges.len() as u32;
        self.is_whole[local.at] = local.is_whole;
        self.clock += 2;
    }

    /// Links the two ends of `step`, if it is a copy at the index just noted.
    pub fn copy(&mut self, vcode: &VCode, step: &Step<Temp>, at: SlotIndex, frequency: Frequency) {
        let Some([to, from]) = vcode.copy_ends(step) else { return };
        let partner = |end, absent: Span| match end {
            CopyEnd::Virtual(temp) => {
                let mut records = self.records_at(at).iter();
                let found = records.rfind(|r| r.temp == temp && r.span != absent)?;
                Some(Partner::Segment(found.segment))
            }
            CopyEnd::Fixed(reg) => Some(Partner::Fixed(reg)),
            CopyEnd::Memory => None,
        };
        let (to, from) = (partner(to, Span::Before), partner(from, Span::After));
        if let (Some(Partner::Segment(segment)), Some(other))
        | (Some(other), Some(Partner::Segment(segment))) = (to, from)
        {
            self.link(segment, other, move_price(frequency));
        }
    }

    /// Links the ends of every edge, once all blocks are walked.
    pub fn join(&mut self, vcode: &VCode, bundles: &RigidBundles) {
        let problem = vcode.problem;
        // A bundle may have thousands of edges. Each boundary is linked to the first instead.
        let mut firsts: FxHashMap<(EdgeBundle, Temp), Segment> = FxHashMap::default();
        for block in problem.blocks.keys() {
            for (end, bundle) in bundles.around(block).into_iter().enumerate() {
                let Some(bundle) = bundle else { continue };
                for Record { temp, segment, .. } in [&self.entries, &self.exits][end][block].clone()
                {
                    let first = *firsts.entry((bundle, temp)).or_insert(segment);
                    self.link(segment, Partner::Segment(first), INFINITE);
                }
            }
        }
        for (edge, data) in &problem.edges {
            if !data.splittable && bundles.around(data.to)[0].is_some() {
                continue;
            }
            let steps = &vcode.code.edges[edge];
            let needs_jump = steps.is_empty()
                && problem.blocks[data.from].successors.len() > 1
                && problem.blocks[data.to].predecessors.len() > 1;
            let price = match data.splittable {
                true => move_price(data.frequency) * (1 + Cost::from(needs_jump)),
                false => INFINITE,
            };
            let is_loaded = |temp| {
                let mut transfers = steps.iter().filter_map(|step| step.as_transfer(problem));
                transfers.any(|(_, to, _)| to == Location::Register(temp))
            };
            for index in 0..self.entries[data.to].len() {
                let Record { temp, segment, .. } = self.entries[data.to][index];
                if let Some(last) = find(&self.exits[data.from], temp).filter(|_| !is_loaded(temp))
                {
                    self.link(segment, Partner::Segment(last), price);
                }
            }
        }
    }

    /// The register that `temp` has as `block` starts.
    pub fn on_entry(&self, block: Block, temp: Temp) -> Option<Reg> {
        find(&self.entries[block], temp).map(|segment| self.segments[segment].reg)
    }

    /// The register from which `at` reads `temp`, if that is then given up.
    pub fn dying_at(&self, at: SlotIndex, temp: Temp) -> Option<Reg> {
        self.register_at(at, temp, Span::Before)
    }

    fn register_at(&self, at: SlotIndex, temp: Temp, span: Span) -> Option<Reg> {
        let found = self.records_at(at).iter().find(|r| r.temp == temp && r.span == span);
        found.map(|record| self.segments[record.segment].reg)
    }

    /// Places the ranges as recorded, beside what is `standing`. Returns false, with none placed,
    /// if that does not solve it.
    pub fn replay(&self, local: &mut LocalProblem, standing: UnitSet) -> bool {
        let (machine, at) = (local.machine, local.at);
        let mut taken = [standing; 2];
        let is_solved = local.ranges.iter_mut().all(|range| {
            let Some(reg) = self.register_at(at, range.temp, range.span) else { return false };
            range.placed = Some(reg);
            let rows = [Span::Before, Span::After].into_iter().zip(&mut taken);
            machine.is_among(range.class, range.allowed, reg)
                && rows.filter(|(row, _)| range.span.meets(*row)).all(|(_, taken)| {
                    let is_clear = !taken.overlaps(machine.units(reg));
                    *taken |= machine.units(reg);
                    is_clear
                })
        });
        if !is_solved {
            local.clear_places();
        }
        is_solved
    }

    fn records_at(&self, at: SlotIndex) -> &[Record] {
        let Range { start, end } = self.by_index[at];
        &self.ranges[start as usize..end as usize]
    }

    fn start(&mut self, class: Class, reg: Reg, allowed: RegMask, time: Range<u32>) -> Segment {
        self.segments.push(SegmentData { class, reg, allowed, time, links: SmallVec::new() })
    }

    fn link(&mut self, segment: Segment, partner: Partner, cost: Cost) {
        self.segments[segment].links.push(Link { partner, cost });
        if let Partner::Segment(other) = partner {
            self.segments[other].links.push(Link { partner: Partner::Segment(segment), cost });
        }
    }
}

fn find(boundary: &[Record], temp: Temp) -> Option<Segment> {
    boundary.iter().find(|held| held.temp == temp).map(|held| held.segment)
}
