//! Each live range as a list of *stops* on the timeline: the moments that name it, and the block
//! boundaries that it crosses. Between two stops nothing happens to the value, so it can leave its
//! register for that whole *gap*, or stay.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use super::liveness::{FixedLiveness, Liveness};
use super::timeline::{Moment, Point, Timeline};
use crate::regalloc::problem::{Access, Block, Code, Location, Problem, Site, Step, index};

index!(
    /// A place where something may happen to one live range.
    Stop, "stop"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopKind {
    Entry,
    Exit,
    Read,
    Write,
    /// A write that happens before the moment's reads.
    EarlyWrite,
    ReadWrite,
}

impl StopKind {
    /// Whether the value comes through a gap from the stop before.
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
pub struct StopData<R> {
    pub name: R,
    pub moment: Moment,
    pub kind: StopKind,
    /// Whether a gap follows, which ends at the next stop.
    pub continues: bool,
    first_point: Point,
    /// Where the gap before it starts, if it has one, and otherwise its first point.
    reach_start: Point,
}

impl<R> StopData<R> {
    fn new(name: R, moment: Moment, kind: StopKind) -> Self {
        Self { name, moment, kind, continues: false, first_point: 0, reach_start: 0 }
    }

    fn end_point(&self) -> Point {
        if self.kind == StopKind::Read { self.moment.across() } else { self.moment.after() + 1 }
    }
}

impl Stop {
    pub fn next(self) -> Self {
        Self::new(self.index() + 1)
    }

    pub fn previous(self) -> Self {
        Self::new(self.index() - 1)
    }
}

pub struct Lives<R: EntityRef> {
    pub timeline: Timeline,
    /// Sorted by name, then by time.
    pub stops: PrimaryMap<Stop, StopData<R>>,
    of_name: SecondaryMap<R, Range<u32>>,
    /// Sorted by time. Those at one boundary are sorted by name.
    in_time: Vec<Stop>,
    /// By moment: where its stops start in `in_time`.
    starts: Vec<u32>,
}

impl<R: EntityRef> Lives<R> {
    pub fn of(problem: &Problem, code: &Code<R>, fixed: &FixedLiveness) -> Self {
        let timeline = Timeline::of(problem, code, fixed);
        let (found, starts) = stops_in_time(problem, code, &timeline);

        let mut of_name: SecondaryMap<R, Range<u32>> = SecondaryMap::new();
        found.iter().for_each(|stop| of_name[stop.name].end += 1);
        let mut next = 0;
        for range in of_name.values_mut() {
            let start = next;
            next += range.end;
            *range = start..start;
        }
        let mut stops: PrimaryMap<Stop, StopData<R>> = found.iter().copied().collect();
        let sort = |data: &StopData<R>| {
            let range = &mut of_name[data.name];
            let stop = Stop::from_u32(range.end);
            range.end += 1;
            let is_late = data.kind == StopKind::Write;
            let own = if is_late { data.moment.after() } else { data.moment.before() };
            let mut reach_start = own;
            if data.kind.arrives() {
                stops[stop.previous()].continues = true;
                reach_start = stops[stop.previous()].end_point();
            }
            // A terminator that names the value covers some of the points of the exit.
            stops[stop] = StopData { first_point: own.max(reach_start), reach_start, ..*data };
            stop
        };
        let in_time = found.iter().map(sort).collect();
        Self { timeline, stops, of_name, in_time, starts }
    }

    pub fn stops_of(&self, name: R) -> impl DoubleEndedIterator<Item = Stop> + Clone + use<R> {
        self.of_name[name].clone().map(Stop::from_u32)
    }

    fn at(&self, moment: Moment) -> &[Stop] {
        let [start, end] = [0, 1].map(|next| self.starts[moment.index() + next] as usize);
        &self.in_time[start..end]
    }

    /// The stops of what the steps of `moment` name.
    pub fn mentions(&self, moment: Moment) -> &[Stop] {
        let stops = self.at(moment);
        &stops[..stops.iter().take_while(|&&stop| !self.stops[stop].kind.is_boundary()).count()]
    }

    /// The stops of what is live into `block`, sorted by name.
    pub fn entries(&self, block: Block) -> &[Stop] {
        self.at(self.timeline.entry(block))
    }

    /// The stops of what is live out of `block`, sorted by name.
    pub fn exits(&self, block: Block) -> &[Stop] {
        let exit = self.timeline.exit(block);
        &self.at(exit)[self.mentions(exit).len()..]
    }

    /// The stop of `name` among those at a boundary.
    pub fn find(&self, boundary: &[Stop], name: R) -> Option<Stop> {
        let own = &self.of_name[name];
        let first = boundary.get(boundary.partition_point(|stop| stop.as_u32() < own.start));
        first.copied().filter(|stop| stop.as_u32() < own.end)
    }

    /// The first stop of `name` that is later than `moment`.
    pub fn first_after(&self, name: R, moment: Moment) -> Option<Stop> {
        let Range { start, end } = self.of_name[name];
        let own = &self.stops.values().as_slice()[start as usize..end as usize];
        let found = start + own.partition_point(|stop| stop.moment <= moment) as u32;
        (found < end).then(|| Stop::from_u32(found))
    }

    pub fn block(&self, stop: Stop) -> Block {
        self.timeline.moments[self.stops[stop].moment].block
    }

    /// The points at which `stop` itself takes a register.
    pub fn points(&self, stop: Stop) -> Range<Point> {
        self.stops[stop].first_point..self.stops[stop].end_point()
    }

    /// The points between `stop` and the one before it.
    pub fn gap_to(&self, stop: Stop) -> Range<Point> {
        self.stops[stop].reach_start..self.stops[stop].first_point
    }

    /// The points of `stop` and of the gap that leads to it.
    pub fn reach(&self, stop: Stop) -> Range<Point> {
        self.stops[stop].reach_start..self.stops[stop].end_point()
    }
}

fn stops_in_time<R: EntityRef>(
    problem: &Problem,
    code: &Code<R>,
    timeline: &Timeline,
) -> (Vec<StopData<R>>, Vec<u32>) {
    let liveness = Liveness::of_registers(problem, code);
    let (mut stops, mut starts) = (Vec::with_capacity(2 * timeline.moments.len()), vec![0]);
    for (moment, data) in &timeline.moments {
        let boundary = |kind| move |&name: &R| StopData::new(name, moment, kind);
        let site = Site::Block(data.block);
        if moment == timeline.entry(data.block) {
            stops.extend(liveness.live_in(site).iter().map(boundary(StopKind::Entry)));
        }
        add_mentions(problem, timeline.steps(code, moment), moment, &mut stops);
        if moment == timeline.exit(data.block) {
            stops.extend(liveness.live_out(site).iter().map(boundary(StopKind::Exit)));
        }
        starts.push(stops.len() as u32);
    }
    (stops, starts)
}

/// Adds one stop for each name in `steps`.
fn add_mentions<R: EntityRef>(
    problem: &Problem,
    steps: &[Step<R>],
    moment: Moment,
    stops: &mut Vec<StopData<R>>,
) {
    let first = stops.len();
    let mut note =
        |name: R, kind: StopKind| match stops[first..].iter_mut().find(|s| s.name == name) {
            None => stops.push(StopData::new(name, moment, kind)),
            Some(stop) if stop.kind == StopKind::Read && kind.writes() => {
                stop.kind = StopKind::ReadWrite;
            }
            Some(stop) if stop.kind == StopKind::Write && kind == StopKind::EarlyWrite => {
                stop.kind = kind;
            }
            Some(_) => {}
        };
    for step in steps {
        let mut each = |test: fn(Access) -> bool, kind| {
            step.for_each_location(problem, |location, access| {
                if let (Location::Register(name), true) = (location, test(access)) {
                    note(name, kind);
                }
            });
        };
        each(Access::reads, StopKind::Read);
        // In a run, a later step may read what an earlier one would overwrite.
        each(Access::writes, if steps.len() > 1 { StopKind::EarlyWrite } else { StopKind::Write });
        if let Step::Inst { inst, locations, .. } = step {
            let operands = problem.insts[*inst].operands.iter().zip(locations);
            let early = operands.filter(|(operand, _)| operand.early && operand.access.writes());
            for name in early.filter_map(|(_, location)| location.register()) {
                note(name, StopKind::EarlyWrite);
            }
        }
    }
}
