//! How many registers are free at each point, and who has claimed the others.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use crate::regalloc::analysis::live_intervals::{LiveIntervals, UsePos};
use crate::regalloc::analysis::preserved::PreservedRegs;
use crate::regalloc::analysis::slot_indexes::{ProgramPoint, SlotIndex};
use crate::regalloc::frame;
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Block, Class, Footprint, Temp, UnitSet};

/// How much of the way to a use its value is in a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Nothing,
    /// At the use, having been written or loaded there.
    AtUse,
    /// At the use, and through any gap before it.
    #[default]
    Segment,
}

#[derive(Clone)]
pub struct Pressure<'a> {
    vcode: &'a VCode<'a>,
    intervals: &'a LiveIntervals,
    /// By bank, then by point. Negative where too much is claimed. Empty for an unused bank.
    free: Vec<Vec<i32>>,
    /// By class, sorted: the calls that keep some of its bank, but not at the width of this class.
    barriers: SecondaryMap<Class, Vec<ProgramPoint>>,
    has_barriers: bool,
    claims: SecondaryMap<UsePos, Claim>,
    /// An instruction has one memory operand at most. This is who has it.
    pub folded: SecondaryMap<SlotIndex, Option<Temp>>,
}

impl<'a> Pressure<'a> {
    pub fn unspilled(vcode: &'a VCode<'a>, intervals: &'a LiveIntervals) -> Self {
        let (banks, reserved) = (&vcode.problem.machine.areas.banks, &intervals.indexes.reserved);
        // At first each entry is the change in what is claimed.
        let mut free = vec![Vec::new(); banks.len()];
        for (pos, data) in &intervals.uses {
            let Footprint { bank, areas, .. } = vcode.footprint(data.temp);
            let segment = intervals.segment(pos);
            if free[bank].is_empty() {
                free[bank] = vec![0; reserved.len() + 1];
            }
            free[bank][segment.start as usize] += areas;
            free[bank][segment.end as usize] -= areas;
        }
        for (free, &bank) in free.iter_mut().zip(banks) {
            let mut claimed = 0;
            for (free, &reserved) in free.iter_mut().zip(reserved) {
                claimed += *free;
                *free = (bank - reserved).len() as i32 - claimed;
            }
            // The point past the end, at which the last segments stop.
            free.last_mut().into_iter().for_each(|free| *free = 0);
        }
        let barriers = barriers(vcode, intervals);
        Self {
            vcode,
            intervals,
            free,
            has_barriers: barriers.values().any(|points| !points.is_empty()),
            barriers,
            claims: SecondaryMap::with_capacity(intervals.uses.len()),
            folded: SecondaryMap::new(),
        }
    }

    /// The temporaries that are live where too much is claimed. No other needs to move.
    pub fn contended(&self) -> Vec<Temp> {
        let overfull_before = |free: &Vec<i32>| -> Vec<u32> {
            let count = |seen: &mut u32, &free: &i32| {
                Some(std::mem::replace(seen, *seen + u32::from(free < 0)))
            };
            free.iter().scan(0, count).collect()
        };
        let overfull: Vec<Vec<u32>> = self.free.iter().map(overfull_before).collect();
        let is_contended = |&temp: &Temp| {
            let overfull = &overfull[self.vcode.footprint(temp).bank];
            let mut segments = self.intervals.uses_of(temp).map(|pos| self.intervals.segment(pos));
            segments.any(|segment| {
                overfull[segment.start as usize] != overfull[segment.end as usize]
                    || self.is_barred(temp, segment)
            }) && !self.vcode.temps[temp].is_unspillable
        };
        self.vcode.temps.keys().filter(is_contended).collect()
    }

    pub fn is_barred(&self, temp: Temp, points: Range<ProgramPoint>) -> bool {
        if !self.has_barriers {
            return false;
        }
        let barriers = &self.barriers[self.vcode.class(temp)];
        let next = barriers.get(barriers.partition_point(|&point| point < points.start));
        next.is_some_and(|&point| point < points.end)
    }

    /// Whether `areas` more can certainly stay in `bank` all through `at`.
    pub fn has_free(&self, bank: usize, at: SlotIndex, areas: i32) -> bool {
        let points = at.before() as usize..=at.after() as usize;
        !self.has_barriers && self.free[bank][points].iter().all(|&free| free >= areas)
    }

    pub fn free(&self, bank: usize, point: ProgramPoint) -> i32 {
        self.free[bank][point as usize]
    }

    /// By point. Empty if nothing is of that bank.
    pub fn free_in(&self, bank: usize) -> &[i32] {
        &self.free[bank]
    }

    /// Whether `pos` itself has a register, or can have one.
    pub fn has_room_at(&self, pos: UsePos) -> bool {
        self.has_room(pos, self.intervals.points(pos), self.claims[pos] >= Claim::AtUse)
    }

    /// The same for the gap that leads to `pos`.
    pub fn has_room_before(&self, pos: UsePos) -> bool {
        self.has_room(pos, self.intervals.gap_to(pos), self.claims[pos] == Claim::Segment)
    }

    fn has_room(&self, pos: UsePos, points: Range<ProgramPoint>, is_claimed: bool) -> bool {
        let temp = self.intervals[pos].temp;
        let Footprint { bank, areas, .. } = self.vcode.footprint(temp);
        let needed = if is_claimed { 0 } else { areas };
        let free = &self.free[bank][points.start as usize..points.end as usize];
        free.iter().all(|&free| free >= needed) && !self.is_barred(temp, points)
    }

    /// Takes registers away from all values, block by block.
    pub fn withhold(&mut self, withheld: &SecondaryMap<Block, UnitSet>) {
        let (machine, indexes) = (&self.vcode.problem.machine, &self.intervals.indexes);
        for (block, &units) in withheld.iter() {
            let areas = machine.areas.of_units(units & machine.allocatable_units());
            for (free, &bank) in self.free.iter_mut().zip(&machine.areas.banks) {
                if areas.overlaps(bank) && !free.is_empty() {
                    for point in indexes.points(block) {
                        free[point] -= ((areas & bank) - indexes.reserved[point]).len() as i32;
                    }
                }
            }
        }
    }

    /// By bank: how many more callee-saved areas the claims need than the input writes.
    pub fn saves(&self, withheld: &SecondaryMap<Block, UnitSet>) -> Vec<usize> {
        let (problem, indexes) = (self.vcode.problem, &self.intervals.indexes);
        let avoidable = frame::avoidable_saves(problem) & problem.machine.allocatable_units();
        let mut needs = vec![0; self.free.len()];
        for block in problem.blocks.keys() {
            let spare = problem.machine.areas.of_units(avoidable - withheld[block]);
            let banks = self.free.iter().zip(&problem.machine.areas.banks);
            for ((free, &bank), need) in banks.zip(&mut needs) {
                let (spare, count) = (spare & bank, (spare & bank).len() as i32);
                if count == 0 || free.is_empty() {
                    continue;
                }
                for point in indexes.points(block) {
                    if count - free[point] > *need {
                        let open = (spare - indexes.reserved[point]).len() as i32;
                        *need = (*need).max(open - free[point].max(0));
                    }
                }
            }
        }
        needs.into_iter().map(|need| need as usize).collect()
    }

    /// Gives back all that `temps` have claimed, in time that does not depend on their lengths.
    pub fn release_all(&mut self, temps: &[Temp]) {
        let mut changes = vec![Vec::new(); self.free.len()];
        for &temp in temps {
            let Footprint { bank, areas, .. } = self.vcode.footprint(temp);
            changes[bank].resize(self.free[bank].len(), 0);
            for pos in self.intervals.uses_of(temp) {
                let claim = std::mem::replace(&mut self.claims[pos], Claim::Nothing);
                let points = self.points(pos, claim);
                changes[bank][points.start] += areas;
                changes[bank][points.end] -= areas;
            }
        }
        for (free, changes) in self.free.iter_mut().zip(changes) {
            let mut released = 0;
            for (free, change) in free.iter_mut().zip(changes) {
                released += change;
                *free += released;
            }
        }
    }

    /// Whether the claim that leads to `pos` covers `point`.
    #[cfg(feature = "ilp")]
    pub fn is_claimed(&self, pos: UsePos, point: ProgramPoint) -> bool {
        self.points(pos, self.claims[pos]).contains(&(point as usize))
    }

    pub fn claim_of(&self, pos: UsePos) -> Claim {
        self.claims[pos]
    }

    /// Replaces the claim that leads to `pos`.
    pub fn claim(&mut self, pos: UsePos, claim: Claim) {
        let old = std::mem::replace(&mut self.claims[pos], claim);
        if old == claim {
            return;
        }
        let Footprint { bank, areas, .. } = self.vcode.footprint(self.intervals[pos].temp);
        for (claim, change) in [(old, areas), (claim, -areas)] {
            let points = self.points(pos, claim);
            self.free[bank][points].iter_mut().for_each(|free| *free += change);
        }
    }

    fn points(&self, pos: UsePos, claim: Claim) -> Range<usize> {
        let points = match claim {
            Claim::Nothing => 0..0,
            Claim::AtUse => self.intervals.points(pos),
            Claim::Segment => self.intervals.segment(pos),
        };
        points.start as usize..points.end as usize
    }
}

fn barriers(vcode: &VCode, intervals: &LiveIntervals) -> SecondaryMap<Class, Vec<ProgramPoint>> {
    let (areas, indexes) = (&vcode.problem.machine.areas, &intervals.indexes);
    let mut classes: Vec<Class> = vcode.problem.vars.values().map(|var| var.class).collect();
    classes.sort_unstable();
    classes.dedup();
    let preserved = PreservedRegs::of(vcode.problem);
    let mut barriers: SecondaryMap<Class, Vec<ProgramPoint>> = SecondaryMap::new();
    for class in classes {
        let bank = areas.banks[areas.of_class[class].bank];
        let bars = |&&(point, set): &&(ProgramPoint, _)| {
            preserved.of_clobbers(Some(set), class).is_empty()
                && !(bank - indexes.reserved[point as usize]).is_empty()
        };
        barriers[class] = indexes.clobbers.iter().filter(bars).map(|&(point, _)| point).collect();
        barriers[class].sort_unstable();
    }
    barriers
}
