//! What must be in registers at one moment: pieces to place on two rows, before and after.

use super::{Held, Preferences};
use crate::regalloc::analysis::timeline::Moment;
use crate::regalloc::passes::Temp;
use crate::regalloc::problem::{Class, Machine, Reg, RegMask, UnitSet};

/// The placements that a search may try. Past it the board counts as unsolvable.
const SEARCH_BUDGET: u32 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Span {
    /// Lives through the moment, or is tied, or is written early.
    Both,
    /// Dies at the moment.
    Before,
    /// Is born at the moment.
    After,
}

impl Span {
    pub fn meets(self, other: Self) -> bool {
        self == other || self == Self::Both || other == Self::Both
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub temp: Temp,
    pub class: Class,
    pub span: Span,
    /// What operand classes, fixed registers and clobbers leave.
    pub allowed: RegMask,
    /// Where it was on the last board.
    pub previous: Option<Reg>,
    /// A register whose sharing would make the moment's copy vanish.
    pub hint: Option<Reg>,
    pub placed: Option<Reg>,
    /// It holds a value from before the moment.
    pub(super) arrives: bool,
    /// It holds a value that is needed after the moment.
    pub(super) leaves: bool,
    pub(super) is_read: bool,
    pub(super) is_written: bool,
    pub(super) is_parkable: bool,
    /// What it is allowed if it is parked, and so need not outlast its read.
    pub(super) reading: RegMask,
}

impl Piece {
    /// A piece that plays no part in the moment yet.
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
            is_parkable: false,
            reading: allowed,
        }
    }
}

pub struct Board<'a> {
    pub machine: &'a Machine,
    pub moment: Moment,
    pub pieces: Vec<Piece>,
    /// What fixed registers fill, before and after. The pieces' masks already leave it out.
    pub fixed: [UnitSet; 2],
    /// The values that leave these registers for their homes.
    pub parked: Vec<Held>,
}

impl<'a> Board<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let moment = Moment::from_u32(0);
        Self { machine, moment, pieces: Vec::new(), fixed: [UnitSet::EMPTY; 2], parked: Vec::new() }
    }

    pub fn clear_places(&mut self) {
        self.pieces.iter_mut().for_each(|piece| piece.placed = None);
    }

    /// Leaves each piece where it was, if it may be there. Returns whether that placed them all.
    pub fn keep_in_place(&mut self) -> bool {
        let mut is_complete = true;
        let mut last = None;
        for piece in &mut self.pieces {
            let position = piece.previous.and_then(|reg| self.machine.position(piece.class, reg));
            // Two pieces of one value are neighbours, and only one of them can have its register.
            if position.is_some_and(|position| piece.allowed.contains(position))
                && piece.previous != last
            {
                piece.placed = piece.previous;
            }
            last = piece.placed;
            is_complete &= piece.placed.is_some();
        }
        is_complete
    }

    /// Leaves the pieces where they were, and puts each of the others where `choose` says, out of
    /// the positions that are free for it.
    pub fn colour(
        &mut self,
        mut choose: impl FnMut(&Self, usize, RegMask) -> Option<usize>,
    ) -> bool {
        self.keep_in_place()
            || (0..self.pieces.len()).all(|index| {
                let Piece { class, placed, .. } = self.pieces[index];
                let mut chosen = || choose(self, index, self.free_for(index));
                let placed = placed.or_else(|| Some(self.machine.member(class, chosen()?)));
                self.pieces[index].placed = placed;
                placed.is_some()
            })
    }

    /// Makes room for the first piece that [`Self::colour`] could not place, and moves no other. If it
    /// has lost its register it goes home, and otherwise the most dispensable in its way does.
    pub fn evict(&mut self, dispensability: impl Fn(Temp) -> f64) -> bool {
        let pieces = &self.pieces;
        let Some(stuck) = pieces.iter().position(|piece| piece.placed.is_none()) else {
            return false;
        };
        let Piece { class, span, allowed, previous, is_parkable, .. } = pieces[stuck];
        let is_in_the_way = |other: &Piece| {
            let held = other.placed.map_or(RegMask::EMPTY, |reg| self.machine.aliases(class, reg));
            other.is_parkable
                && !(held & allowed).is_empty()
                && (span == Span::After || !other.is_read)
        };
        let victim = (is_parkable && previous.is_some()).then_some(stuck).or_else(|| {
            let ranked = (0..pieces.len())
                .filter(|&index| is_in_the_way(&pieces[index]))
                .map(|index| (dispensability(pieces[index].temp), index));
            Some(ranked.max_by(|a, b| a.0.total_cmp(&b.0))?.1)
        });
        self.clear_places();
        victim.map(|index| self.park(index)).is_some()
    }

    /// Meets the moment's constraints by a permutation of what is live.
    pub fn permute(&mut self, preferences: &mut Preferences) -> bool {
        self.clear_places();
        self.search(preferences)
    }

    /// Where piece `index` would make the moment's copy vanish.
    pub fn hinted(&self, index: usize) -> RegMask {
        let piece = &self.pieces[index];
        piece.hint.map_or(RegMask::EMPTY, |reg| self.machine.aliases(piece.class, reg))
    }

    /// Where piece `index` could go, given those already placed.
    pub fn free_for(&self, index: usize) -> RegMask {
        self.without(index, self.pieces[index].allowed, |other| other.placed)
    }

    /// The best of `free` for piece `index`, sparing where unplaced pieces would like to stay.
    pub fn preferred(
        &self,
        index: usize,
        free: RegMask,
        preferences: &mut Preferences,
    ) -> Option<usize> {
        let piece = &self.pieces[index];
        let own = piece.previous.and_then(|reg| self.machine.position(piece.class, reg));
        let polite =
            self.without(index, free, |other| other.previous.filter(|_| other.placed.is_none()));
        let among = if polite.is_empty() { free } else { polite };
        (own.filter(|&own| free.contains(own)))
            .or_else(|| preferences.choose_at(piece, self.moment, among))
    }

    /// Puts piece `index` in the best of `free`.
    pub fn place(&mut self, index: usize, free: RegMask, preferences: &mut Preferences) -> bool {
        let (class, position) =
            (self.pieces[index].class, self.preferred(index, free, preferences));
        self.pieces[index].placed = position.map(|at| self.machine.member(class, at));
        position.is_some()
    }

    /// Tries every way of placing the unplaced pieces, those that move the fewest first.
    pub fn search(&mut self, preferences: &mut Preferences) -> bool {
        self.crowded_units().is_empty() && self.search_on(preferences, &mut { SEARCH_BUDGET })
    }

    fn search_on(&mut self, preferences: &mut Preferences, budget: &mut u32) -> bool {
        let unplaced = (0..self.pieces.len()).filter(|&index| self.pieces[index].placed.is_none());
        let options = unplaced.map(|index| (index, self.free_for(index)));
        let tightest = options
            .min_by_key(|&(index, free)| (free.len().min(2), self.pieces[index].span, free.len()));
        let Some((index, mut free)) = tightest else { return true };
        while *budget > 0 && self.place(index, free, preferences) {
            *budget -= 1;
            if self.search_on(preferences, budget) {
                return true;
            }
            let Piece { class, placed, .. } = self.pieces[index];
            free -= self.machine.select(class, |reg| Some(reg) == placed);
        }
        self.pieces[index].placed = None;
        false
    }

    /// The registers of some mask that more pieces are confined to than it has members.
    pub(super) fn crowded_units(&self) -> UnitSet {
        let machine = self.machine;
        let units = |piece: &Piece| {
            let members = machine.members(piece.class, piece.allowed);
            members.fold(UnitSet::EMPTY, |units, reg| units | machine.units(reg))
        };
        let reach: Vec<UnitSet> = self.pieces.iter().map(units).collect();
        for (piece, &own) in self.pieces.iter().zip(&reach) {
            let confined = |row: Span| {
                let others = self.pieces.iter().zip(&reach);
                let inside = others.filter(|&(other, &theirs)| {
                    other.span.meets(row)
                        && (theirs - own).is_empty()
                        && !(machine.areas.of_class[other.class].is_part
                            && other.class != piece.class)
                });
                inside.count()
            };
            if confined(Span::Before).max(confined(Span::After)) > piece.allowed.len() {
                return machine.class_units(piece.class);
            }
        }
        UnitSet::EMPTY
    }

    /// Sends a value home instead of keeping it through the moment.
    pub(super) fn park(&mut self, index: usize) {
        let piece = &mut self.pieces[index];
        self.parked.extend(piece.previous.map(|reg| Held { temp: piece.temp, reg }));
        (piece.span, piece.leaves, piece.is_parkable) = (Span::Before, false, false);
        piece.allowed = piece.reading;
        if !piece.is_read {
            self.pieces.remove(index);
        }
    }

    /// `mask`, less what aliases the `register` of any piece that shares a row with piece `index`.
    fn without(&self, index: usize, mask: RegMask, register: fn(&Piece) -> Option<Reg>) -> RegMask {
        let Piece { class, span, .. } = self.pieces[index];
        let others =
            self.pieces.iter().enumerate().filter(|(i, p)| *i != index && p.span.meets(span));
        (others.filter_map(|(_, other)| register(other)))
            .fold(mask, |mask, reg| mask - self.machine.aliases(class, reg))
    }
}
