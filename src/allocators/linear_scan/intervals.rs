//! From first to last position at which each temporary is live.

use cranelift_entity::SecondaryMap;

use crate::analysis::dominators::BlockOrder;
use crate::analysis::liveness::Liveness;
use crate::passes::draft::{Draft, Temp};
use crate::problem::{Access, Site};

/// Half-open. A step has two positions: where it reads, and where it has written.
#[derive(Clone, Copy)]
pub struct Interval {
    pub temp: Temp,
    pub start: u32,
    pub end: u32,
}

impl Interval {
    /// Whether its temporary is only ever named for its register, and holds no value.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// Sorted by their starts. The draft must have no code on edges.
pub fn of(draft: &Draft, order: &BlockOrder, liveness: &Liveness<Temp>) -> Vec<Interval> {
    let mut intervals: Vec<Interval> = Vec::with_capacity(draft.temps.len());
    let mut places: SecondaryMap<Temp, Option<u32>> =
        SecondaryMap::with_capacity(draft.temps.len());
    let mut cover = |temp: Temp, start: u32, end: u32| match places[temp] {
        Some(place) if start < end => {
            let known = &mut intervals[place as usize];
            known.start = if known.is_empty() { start } else { known.start.min(start) };
            known.end = known.end.max(end);
        }
        Some(_) => {}
        None => {
            places[temp] = Some(intervals.len() as u32);
            intervals.push(Interval { temp, start, end });
        }
    };
    let mut now = 0;
    for site in order.blocks.iter().copied().map(Site::Block) {
        liveness.live_in(site).iter().for_each(|&temp| cover(temp, now, now + 1));
        for step in &draft.code[site] {
            let operands = step.inst().map(|inst| &draft.problem.insts[inst].operands);
            let mut operands = operands.into_iter().flatten();
            step.for_each_location(draft.problem, |location, access| {
                let is_early = operands.next().is_some_and(|operand| operand.early);
                let (start, end) = match access {
                    Access::Undef => (now, now),
                    Access::Read => (now, now + 1),
                    Access::Write if !is_early => (now + 1, now + 2),
                    Access::Write | Access::Update => (now, now + 2),
                };
                location.register().inspect(|&temp| cover(temp, start, end));
            });
            now += 2;
        }
        liveness.live_out(site).iter().for_each(|&temp| cover(temp, now, now + 1));
        now += 1;
    }
    intervals.sort_by_key(|interval| interval.start);
    intervals
}
