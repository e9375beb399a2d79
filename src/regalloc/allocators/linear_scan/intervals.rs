//! From first to last position at which each temporary is live.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::liveness::{LiveSet, Liveness};
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Access, Block, Site, Step, Temp};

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

/// Sorted by their starts. There must be no code on edges.
pub fn of(vcode: &VCode, order: &BlockOrder, liveness: &Liveness<Temp>) -> Vec<Interval> {
    let problem = vcode.problem;
    let mut line = Line {
        vcode,
        intervals: Vec::with_capacity(vcode.temps.len()),
        places: SecondaryMap::with_capacity(vcode.temps.len()),
        now: 0,
    };
    let mut live = LiveSet::default();
    for &block in &order.blocks {
        let (live_in, live_out) =
            (liveness.live_in(Site::Block(block)), liveness.live_out(Site::Block(block)));
        match Head::of(vcode, liveness, block, &mut live) {
            Some(head) => {
                line.add(&head.live_out, &vcode.code.blocks[block][head.length..], live_out)
            }
            None => line.add(live_in, &vcode.code.blocks[block], live_out),
        }
        for to in problem.successors(block) {
            if let Some(head) = Head::of(vcode, liveness, to, &mut live) {
                let steps = &vcode.code.blocks[to][..head.length];
                line.add(liveness.live_in(Site::Block(to)), steps, &head.live_out);
            }
        }
    }
    line.intervals.sort_by_key(|interval| interval.start);
    line.intervals
}

/// The steps in which a block takes over the results of its only predecessor's terminator. Those
/// cannot be spilled, so the steps are laid right after it, lest an interval span other blocks.
struct Head {
    length: usize,
    live_out: Vec<Temp>,
}

impl Head {
    fn of(
        vcode: &VCode,
        liveness: &Liveness<Temp>,
        block: Block,
        live: &mut LiveSet<Temp>,
    ) -> Option<Self> {
        let (problem, site) = (vcode.problem, Site::Block(block));
        let is_unspillable = |temp: &&Temp| vcode.temps[**temp].is_unspillable;
        let [edge] = problem.blocks[block].predecessors[..] else { return None };
        if problem.edges[edge].splittable {
            return None;
        }
        let results: Vec<Temp> =
            liveness.live_in(site).iter().filter(is_unspillable).copied().collect();
        let steps = &vcode.code[site];
        let takes = |step: &Step<Temp>| step.names_register(problem, |t| results.contains(&t));
        let length = 1 + steps.iter().rposition(takes)?;
        live.reset(liveness.live_out(site));
        for step in steps[length..].iter().rev() {
            live.step_back(problem, step, |location| location.register());
        }
        Some(Self { length, live_out: live.members().to_vec() })
    }
}

/// Code laid end to end.
struct Line<'a> {
    vcode: &'a VCode<'a>,
    intervals: Vec<Interval>,
    places: SecondaryMap<Temp, Option<u32>>,
    now: u32,
}

impl Line<'_> {
    fn add(&mut self, live_in: &[Temp], steps: &[Step<Temp>], live_out: &[Temp]) {
        let problem = self.vcode.problem;
        live_in.iter().for_each(|&temp| self.cover(temp, 0..1));
        for step in steps {
            let operands = step.inst().map(|inst| &problem.insts[inst].operands);
            let mut operands = operands.into_iter().flatten();
            step.for_each_location(problem, |location, access| {
                let is_early = operands.next().is_some_and(|operand| operand.early);
                let span = match access {
                    Access::Undef => 0..0,
                    Access::Read => 0..1,
                    Access::Write if !is_early => 1..2,
                    Access::Write | Access::Update => 0..2,
                };
                location.register().inspect(|&temp| self.cover(temp, span));
            });
            self.now += 2;
        }
        live_out.iter().for_each(|&temp| self.cover(temp, 0..1));
        self.now += 1;
    }

    /// `span` counts from now.
    fn cover(&mut self, temp: Temp, span: Range<u32>) {
        let (start, end) = (self.now + span.start, self.now + span.end);
        match self.places[temp] {
            Some(place) if start < end => {
                let known = &mut self.intervals[place as usize];
                known.start = if known.is_empty() { start } else { known.start.min(start) };
                known.end = known.end.max(end);
            }
            Some(_) => {}
            None => {
                self.places[temp] = Some(self.intervals.len() as u32);
                self.intervals.push(Interval { temp, start, end });
            }
        }
    }
}
