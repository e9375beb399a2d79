//! Traub, Holloway and Smith's second-chance binpacking.
//!
//! Registers are bins, and one scan over the blocks as they are laid out both fills them and
//! rewrites the code. A temporary keeps its bin through the holes in its lifetime, and another may
//! be packed into such a hole. One that is evicted stays in memory only until it is next named: that
//! is its second chance, in whichever register is then free. The scan ignores control flow, so the
//! edges are resolved afterwards.

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::lives::{Lives, Stop};
use crate::regalloc::analysis::timeline::{Moment, Point};
use crate::regalloc::passes::assign::walk::{Board, LiveIn, Preferences, Strategy, walk_with};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, Draft, Plan, Temp};
use crate::regalloc::problem::{Block, Machine, Problem, Reg, RegMask};

pub fn assign(mut draft: Draft, plan: &Plan, _: &mut Dump) -> AllocResult {
    let (problem, lives) = (draft.problem, Lives::of(draft.problem, &draft.code, &draft.fixed));
    walk_with(&mut draft, &lives, plan, &mut Bins::new(&problem.machine, &lives))
}

struct Bins<'a> {
    machine: &'a Machine,
    lives: &'a Lives<Temp>,
    /// Where the scan last left each temporary, unless that was in memory.
    bin: SecondaryMap<Temp, Option<Reg>>,
    /// By area: the temporaries that have been packed there, and may come back.
    owners: Vec<Vec<Temp>>,
    /// By area: the points at which a fixed register or a call takes it.
    reserved: Vec<Vec<Point>>,
    /// The first stop from each on that names its temporary.
    next_mention: SecondaryMap<Stop, Option<Stop>>,
}

impl<'a> Bins<'a> {
    fn new(machine: &'a Machine, lives: &'a Lives<Temp>) -> Self {
        let count = machine.areas.units.len();
        let mut reserved = vec![Vec::new(); count];
        for (point, areas) in (0..).zip(&lives.timeline.reserved) {
            areas.iter().for_each(|area| reserved[area].push(point));
        }
        let (mut next_mention, mut later) = (SecondaryMap::new(), None);
        for (stop, data) in lives.stops.iter().rev() {
            later = later.filter(|&later: &Stop| lives.stops[later].name == data.name);
            later = if data.kind.is_boundary() { later } else { Some(stop) };
            next_mention[stop] = later;
        }
        let (bin, owners) = (SecondaryMap::new(), vec![Vec::new(); count]);
        Self { machine, lives, bin, owners, reserved, next_mention }
    }

    /// Its own bin; or a hole that it fits in, a copy's other end or else the smallest; or the largest.
    fn choose(&mut self, board: &Board, index: usize, free: RegMask) -> Option<usize> {
        let (machine, lives, piece) = (self.machine, self.lives, &board.pieces[index]);
        let own = self.bin[piece.temp].and_then(|reg| machine.position(piece.class, reg));
        own.filter(|&own| free.contains(own)).or_else(|| {
            let end = lives.stops_of(piece.temp).next_back().map(|last| lives.points(last).end);
            free.iter().min_by_key(|&position| {
                let reg = machine.member(piece.class, position);
                let hole_end = self.hole_end(reg, piece.temp, board.moment);
                match Some(hole_end) >= end {
                    true => (false, !board.hinted(index).contains(position), hole_end),
                    false => (true, true, Point::MAX - hole_end),
                }
            })
        })
    }

    /// When something other than `temp` next claims `reg`.
    fn hole_end(&mut self, reg: Reg, temp: Temp, now: Moment) -> Point {
        let (machine, lives, mut end) = (self.machine, self.lives, Point::MAX);
        for area in machine.areas.of_register[reg].iter() {
            let points = &self.reserved[area];
            let next = points.get(points.partition_point(|&point| point < now.after()));
            end = next.map_or(end, |&point| end.min(point));
            self.owners[area].retain(|&owner| {
                let bin =
                    self.bin[owner].filter(|&bin| machine.areas.of_register[bin].contains(area));
                let Some((bin, stop)) = bin.zip(lives.first_after(owner, now)) else {
                    return false;
                };
                if owner != temp && machine.alias(bin, reg) {
                    end = end.min(lives.points(stop).start);
                }
                true
            });
        }
        end
    }

    fn pack(&mut self, temp: Temp, reg: Option<Reg>) {
        if std::mem::replace(&mut self.bin[temp], reg) != reg {
            let areas = reg.into_iter().flat_map(|reg| self.machine.areas.of_register[reg].iter());
            areas.for_each(|area| self.owners[area].push(temp));
        }
    }
}

impl Strategy for Bins<'_> {
    fn order(&self, problem: &Problem) -> Vec<Block> {
        problem.blocks.keys().collect()
    }

    fn solve(&mut self, board: &mut Board, preferences: &mut Preferences) -> bool {
        let now = board.moment;
        while !board.colour(|board, index, free| self.choose(board, index, free)) {
            if !board.evict(|temp| self.dispensability(self.lives, temp, now)) {
                match board.permute(preferences) {
                    true => break,
                    false => return false,
                }
            }
        }
        board.pieces.iter().for_each(|piece| self.pack(piece.temp, piece.placed));
        board.parked.iter().for_each(|held| self.pack(held.temp, None));
        true
    }

    /// The distance to its next mention in the scan, over how often that runs.
    fn dispensability(&self, lives: &Lives<Temp>, temp: Temp, now: Moment) -> f64 {
        let mention = lives.first_after(temp, now).and_then(|stop| self.next_mention[stop]);
        mention.map_or(f64::INFINITY, |stop| {
            let moment = lives.stops[stop].moment;
            let frequency = lives.timeline.moments[moment].frequency.max(1);
            f64::from(moment.as_u32() - now.as_u32()) / frequency as f64
        })
    }

    fn opening(&mut self, inherited: &dyn Fn() -> Vec<LiveIn>) -> Option<Vec<LiveIn>> {
        Some(
            inherited()
                .into_iter()
                .map(|LiveIn { temp, .. }| LiveIn { temp, reg: self.bin[temp] })
                .collect(),
        )
    }
}
