//! The allocation problem of one instruction: live ranges, each of which needs a register before
//! it, after it, or both.

use super::{Held, Preferences};
use crate::regalloc::analysis::slot_indexes::SlotIndex;
use crate::regalloc::problem::{Class, Machine, Reg, RegMask, Temp, UnitSet};

/// The placements that a search may try. Past it the problem counts as unsolvable.
const SEARCH_BUDGET: u32 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Span {
    /// Lives through the instruction, or is tied, or is written early.
    Both,
    /// Dies at the instruction.
    Before,
    /// Is born at the instruction.
    After,
}

impl Span {
    pub fn meets(self, other: Self) -> bool {
        self == other || self == Self::Both || other == Self::Both
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LocalRange {
    pub temp: Temp,
    pub class: Class,
    pub span: Span,
    /// What operand classes, fixed registers and clobbers leave.
    pub allowed: RegMask,
    /// Where it was at the last instruction.
    pub previous: Option<Reg>,
    /// A register whose sharing would make the instruction's copy vanish.
    pub hint: Option<Reg>,
    pub placed: Option<Reg>,
    /// It holds a value from before the instruction.
    pub(super) arrives: bool,
    /// It holds a value that is needed after the instruction.
    pub(super) leaves: bool,
    pub(super) is_read: bool,
    pub(super) is_written: bool,
    pub(super) is_spillable: bool,
    /// What it is allowed if it is spilled, and so need not outlast its read.
    pub(super) reading: RegMask,
}

impl LocalRange {
    /// A range that plays no part in the instruction yet.
    pub fn new(temp: Temp, class: Class, span: Span, allowed: RegMask) -> Self {
        Self {
            temp,
            class,
            span,
            allowed,
            previous: None,
            hint: None,
            placed: None,
            arrives: false,
            leaves: false,
            is_read: false,
            is_written: false,
            is_spillable: false,
            reading: allowed,
        }
    }
}

pub struct LocalProblem<'a> {
    pub machine: &'a Machine,
    pub at: SlotIndex,
    pub ranges: Vec<LocalRange>,
    /// What fixed registers fill, before and after. The ranges' masks already leave it out.
    pub fixed: [UnitSet; 2],
    /// The values that leave these registers for memory.
    pub spilled: Vec<Held>,
    /// Whether it has every value that is in a register, and not just the operands.
    pub(super) is_whole: bool,
}

impl<'a> LocalProblem<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let at = SlotIndex::from_u32(0);
        let (ranges, fixed, spilled) = Default::default();
        Self { machine, at, ranges, fixed, spilled, is_whole: true }
    }

    /// Whether the solution says where `temp` is afterwards, if anywhere.
    pub(super) fn decides(&self, temp: Temp) -> bool {
        self.is_whole || self.ranges.iter().any(|range| range.temp == temp)
    }

    pub fn clear_places(&mut self) {
        self.ranges.iter_mut().for_each(|range| range.placed = None);
    }

    /// Leaves each range where it was, if it may be there. Returns whether that placed them all.
    pub fn keep_in_place(&mut self) -> bool {
        let mut is_complete = true;
        let mut last = None;
        for range in &mut self.ranges {
            let position = range.previous.and_then(|reg| self.machine.position(range.class, reg));
            // Two ranges of one value are neighbours, and only one of them can have its register.
            if position.is_some_and(|position| range.allowed.contains(position))
                && range.previous != last
            {
                range.placed = range.previous;
            }
            last = range.placed;
            is_complete &= range.placed.is_some();
        }
        is_complete
    }

    /// Leaves the ranges where they were, and puts each of the others where `pick` says, out of
    /// the positions that are free for it.
    pub fn colour(&mut self, mut pick: impl FnMut(&Self, usize, RegMask) -> Option<usize>) -> bool {
        self.keep_in_place()
            || (0..self.ranges.len()).all(|index| {
                let LocalRange { class, placed, .. } = self.ranges[index];
                let mut chosen = || pick(self, index, self.free_for(index));
                let placed = placed.or_else(|| Some(self.machine.member(class, chosen()?)));
                self.ranges[index].placed = placed;
                placed.is_some()
            })
    }

    /// Frees a register for the first range that [`Self::colour`] could not place, and moves no
    /// other. If it has lost its register it is spilled, and otherwise the one in its way with the
    /// highest priority is.
    pub fn evict(&mut self, eviction_priority: impl Fn(Temp) -> f64) -> bool {
        let ranges = &self.ranges;
        let Some(stuck) = ranges.iter().position(|range| range.placed.is_none()) else {
            return false;
        };
        let LocalRange { class, span, allowed, previous, is_spillable, .. } = ranges[stuck];
        let is_in_the_way = |other: &LocalRange| {
            let held = other.placed.map_or(RegMask::EMPTY, |reg| self.machine.aliases(class, reg));
            other.is_spillable
                && !(held & allowed).is_empty()
                && (span == Span::After || !other.is_read)
        };
        let victim = (is_spillable && previous.is_some()).then_some(stuck).or_else(|| {
            let ranked = (0..ranges.len())
                .filter(|&index| is_in_the_way(&ranges[index]))
                .map(|index| (eviction_priority(ranges[index].temp), index));
            Some(ranked.max_by(|a, b| a.0.total_cmp(&b.0))?.1)
        });
        self.clear_places();
        victim.map(|index| self.spill(index)).is_some()
    }

    /// Meets the instruction's constraints by a permutation of what is live.
    pub fn permute(&mut self, preferences: &mut Preferences) -> bool {
        self.clear_places();
        self.search(preferences)
    }

    /// Where range `index` would make the instruction's copy vanish.
    pub fn hinted(&self, index: usize) -> RegMask {
        let range = &self.ranges[index];
        range.hint.map_or(RegMask::EMPTY, |reg| self.machine.aliases(range.class, reg))
    }

    /// Where range `index` could go, given those already placed.
    pub fn free_for(&self, index: usize) -> RegMask {
        self.without(index, self.ranges[index].allowed, |other| other.placed)
    }

    /// The best of `free` for range `index`, sparing where unplaced ranges would like to stay.
    pub fn preferred(
        &self,
        index: usize,
        free: RegMask,
        preferences: &mut Preferences,
    ) -> Option<usize> {
        let range = &self.ranges[index];
        let own = range.previous.and_then(|reg| self.machine.position(range.class, reg));
        let unwanted =
            self.without(index, free, |other| other.previous.filter(|_| other.placed.is_none()));
        let among = if unwanted.is_empty() { free } else { unwanted };
        (own.filter(|&own| free.contains(own)))
            .or_else(|| preferences.choose_at(range, self.at, among))
    }

    /// Puts range `index` in the best of `free`.
    pub fn place(&mut self, index: usize, free: RegMask, preferences: &mut Preferences) -> bool {
        let (class, position) =
            (self.ranges[index].class, self.preferred(index, free, preferences));
        self.ranges[index].placed = position.map(|at| self.machine.member(class, at));
        position.is_some()
    }

    /// Tries every way of placing the unplaced ranges, those that move the fewest first.
    pub fn search(&mut self, preferences: &mut Preferences) -> bool {
        self.crowded_units().is_empty() && self.search_on(preferences, &mut { SEARCH_BUDGET })
    }

    fn search_on(&mut self, preferences: &mut Preferences, budget: &mut u32) -> bool {
        let unplaced = (0..self.ranges.len()).filter(|&index| self.ranges[index].placed.is_none());
        let options = unplaced.map(|index| (index, self.free_for(index)));
        let tightest = options
            .min_by_key(|&(index, free)| (free.len().min(2), self.ranges[index].span, free.len()));
        let Some((index, mut free)) = tightest else { return true };
        while *budget > 0 && self.place(index, free, preferences) {
            *budget -= 1;
            if self.search_on(preferences, budget) {
                return true;
            }
            let LocalRange { class, placed, .. } = self.ranges[index];
            free -= self.machine.select(class, |reg| Some(reg) == placed);
        }
        self.ranges[index].placed = None;
        false
    }

    /// The registers of some mask that more ranges are confined to than it has members.
    pub(super) fn crowded_units(&self) -> UnitSet {
        let machine = self.machine;
        let units = |range: &LocalRange| -> UnitSet {
            machine.members(range.class, range.allowed).map(|reg| machine.units(reg)).sum()
        };
        let unit_sets: Vec<UnitSet> = self.ranges.iter().map(units).collect();
        for (range, &own) in self.ranges.iter().zip(&unit_sets) {
            let confined = |row: Span| {
                let others = self.ranges.iter().zip(&unit_sets);
                let inside = others.filter(|&(other, &theirs)| {
                    other.span.meets(row)
                        && (theirs - own).is_empty()
                        && !(machine.areas.of_class[other.class].is_part
                            && other.class != range.class)
                });
                inside.count()
            };
            if confined(Span::Before).max(confined(Span::After)) > range.allowed.len() {
                return machine.class_units(range.class);
            }
        }
        UnitSet::EMPTY
    }

    /// Spills a value instead of keeping it through the instruction.
    pub(super) fn spill(&mut self, index: usize) {
        let range = &mut self.ranges[index];
        self.spilled.extend(range.previous.map(|reg| Held { temp: range.temp, reg }));
        (range.span, range.leaves, range.is_spillable) = (Span::Before, false, false);
        range.allowed = range.reading;
        if !range.is_read {
            self.ranges.remove(index);
        }
    }

    /// `mask`, less what aliases the `register` of any range that overlaps range `index`.
    fn without(
        &self,
        index: usize,
        mask: RegMask,
        register: fn(&LocalRange) -> Option<Reg>,
    ) -> RegMask {
        let LocalRange { class, span, .. } = self.ranges[index];
        let others =
            self.ranges.iter().enumerate().filter(|(i, p)| *i != index && p.span.meets(span));
        (others.filter_map(|(_, other)| register(other)))
            .fold(mask, |mask, reg| mask - self.machine.aliases(class, reg))
    }
}
