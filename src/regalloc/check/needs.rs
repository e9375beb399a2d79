//! The checker's state: what the rest of the function needs each location to hold.

use std::borrow::Cow;
use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::shared_set::SharedSet;
use crate::regalloc::problem::{Location, Machine, Reg, Remat, Slot, UnitSet, Var};

/// A write to a slot looks at each of the numbered needs on it, so a slot has only this many.
const MAX_NUMBERED: usize = 16;

/// What a location is needed to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Content {
    /// The value that the input program has in this variable at this point.
    Var(Var),
    Constant(Remat),
}

impl Content {
    pub fn var(self) -> Option<Var> {
        if let Self::Var(var) = self { Some(var) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Need {
    pub location: Location,
    pub content: Content,
}

impl Need {
    pub fn in_register(reg: Reg, content: Content) -> Self {
        Self { location: Location::Register(reg), content }
    }
}

pub type Taken<T> = SmallVec<[T; 4]>;

/// The needs at some point, in full.
pub struct Summary {
    /// Sorted.
    pub needs: Vec<Need>,
    /// The units that must hold what the input program has in them.
    pub fixed: UnitSet,
}

/// The needs at the boundary of a block, in a form that is compact and can be compared.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Boundary {
    numbered: SharedSet,
    /// The others, sorted.
    listed: Vec<Need>,
    pub fixed: UnitSet,
}

impl Boundary {
    /// All the needs, except that of those in `numbering` it has only the ones for `vars`.
    pub fn among(&self, numbering: &Numbering, vars: impl Iterator<Item = Var>) -> Vec<Need> {
        let numbers = vars.filter_map(|var| numbering.of_var[var]);
        let held = numbers.filter(|&number| self.numbered.contains(number as usize));
        let mut needs = self.listed.clone();
        needs.extend(held.map(|number| numbering.needs[number as usize]));
        needs.sort();
        needs.dedup();
        needs
    }

    pub fn summary(&self, numbering: &Numbering) -> Summary {
        let vars = numbering.needs.iter().filter_map(|need| need.content.var());
        Summary { needs: self.among(numbering, vars), fixed: self.fixed }
    }

    /// No need for a constant is ever numbered.
    pub fn need_for_constant(&self) -> Option<Need> {
        self.listed.iter().copied().find(|need| need.content.var().is_none())
    }
}

/// A number for each variable's usual need in memory: the first that crosses a boundary.
///
/// Thousands of variables may wait in memory through thousands of blocks. As numbers in a
/// [`SharedSet`], those cost a block nothing unless it names them. This is only how needs are
/// stored, and all are treated alike.
#[derive(Clone, Default)]
pub struct Numbering {
    needs: Vec<Need>,
    of_var: SecondaryMap<Var, Option<u32>>,
    of_slot: SecondaryMap<Slot, SmallVec<[u32; 2]>>,
}

impl Numbering {
    fn of_content(&self, content: Content) -> Option<usize> {
        Some(self.of_var[content.var()?]? as usize)
    }

    fn number(&self, need: Need) -> Option<usize> {
        self.of_content(need.content).filter(|&number| self.needs[number] == need)
    }

    /// Once false for a need, this stays so. Equal sets of needs are therefore stored alike.
    fn has_room_for(&self, Need { location, content }: Need) -> bool {
        content.var().is_some_and(|var| self.of_var[var].is_none())
            && location.slot().is_none_or(|slot| self.of_slot[slot].len() < MAX_NUMBERED)
    }

    fn add(&mut self, need: Need) {
        let number = self.needs.len() as u32;
        self.needs.push(need);
        need.content.var().inspect(|&var| self.of_var[var] = Some(number));
        need.location.slot().inspect(|&slot| self.of_slot[slot].push(number));
    }
}

/// The needs inside a block, indexed for change. Registers are few and are scanned; slots are not.
#[derive(Default)]
pub struct Needs<'a> {
    pub numbering: Cow<'a, Numbering>,
    in_registers: Vec<(Reg, Content)>,
    numbered: SharedSet,
    /// The other needs in memory, in two orders.
    by_location: BTreeSet<Need>,
    by_content: BTreeSet<(Content, Location)>,
    pub fixed: UnitSet,
    scratch: Vec<Need>,
}

impl<'a> Needs<'a> {
    pub fn with(numbering: &'a Numbering) -> Self {
        Self { numbering: Cow::Borrowed(numbering), ..Self::default() }
    }

    /// Becomes the union of `boundaries`. One block needs much the same slots as the next, so only
    /// the difference is entered.
    pub fn reset(&mut self, boundaries: &[impl AsRef<Boundary>]) {
        let mut all = std::mem::take(&mut self.scratch);
        all.clear();
        (self.numbered, self.fixed) = Default::default();
        for boundary in boundaries.iter().map(AsRef::as_ref) {
            all.extend_from_slice(&boundary.listed);
            self.numbered.unite(&boundary.numbered);
            self.fixed |= boundary.fixed;
        }
        if boundaries.len() > 1 {
            all.sort();
            all.dedup();
        }
        self.in_registers.clear();
        let in_register = |need: &Need| Some((need.location.register()?, need.content));
        self.in_registers.extend(all.iter().map_while(in_register));
        let mut wanted = all[self.in_registers.len()..].iter().copied().peekable();
        let (mut missing, mut surplus) = (Taken::new(), Taken::new());
        for &held in &self.by_location {
            missing.extend(std::iter::from_fn(|| wanted.next_if(|&need| need < held)));
            if wanted.next_if_eq(&held).is_none() {
                surplus.push(held);
            }
        }
        surplus.into_iter().for_each(|need| self.unlist(need));
        missing.into_iter().chain(wanted).for_each(|need| self.add(need));
        self.scratch = all;
    }

    pub fn boundary(&mut self) -> Boundary {
        let is_new = |need: &Need| self.numbering.has_room_for(*need);
        for need in Taken::from_iter(self.by_location.iter().copied().filter(is_new)) {
            if self.numbering.has_room_for(need) {
                self.numbering.to_mut().add(need);
                self.unlist(need);
                self.add(need);
            }
        }
        let mut listed = Vec::with_capacity(self.in_registers.len() + self.by_location.len());
        listed.extend(self.in_registers.iter().map(|&(reg, c)| Need::in_register(reg, c)));
        listed.sort_unstable();
        listed.extend(&self.by_location);
        Boundary { numbered: self.numbered.clone(), listed, fixed: self.fixed }
    }

    pub fn add(&mut self, need @ Need { location, content }: Need) {
        if let Location::Register(reg) = location {
            if !self.in_registers.contains(&(reg, content)) {
                self.in_registers.push((reg, content));
            }
        } else if let Some(number) = self.numbering.number(need) {
            self.numbered.set(number, true);
        } else {
            self.by_location.insert(need);
            self.by_content.insert((content, location));
        }
    }

    /// Removes and returns the needs on the registers that pass `test`.
    pub fn take_registers(&mut self, test: impl Fn(Reg) -> bool) -> Taken<Need> {
        let taken = self.in_registers.extract_if(.., |held| test(held.0));
        taken.map(|(reg, content)| Need::in_register(reg, content)).collect()
    }

    /// The need of a set that has at most one, and has crossed no boundary.
    pub fn only(&self) -> Option<Need> {
        let held = self.in_registers.first().map(|&(reg, content)| Need::in_register(reg, content));
        held.or_else(|| self.by_location.first().copied())
    }

    /// Removes the needs for `content`, and returns where they were.
    pub fn take_content(&mut self, content: Content) -> Taken<Location> {
        let mut taken = Taken::new();
        if !self.by_content.is_empty() {
            let from = self.by_content.range((content, Location::Register(Reg::new(0)))..);
            taken.extend(from.take_while(|held| held.0 == content).map(|held| held.1));
            taken.iter().for_each(|&location| self.unlist(Need { location, content }));
        }
        if let Some(number) = self.numbering.of_content(content)
            && self.numbered.set(number, false)
        {
            taken.push(self.numbering.needs[number].location);
        }
        while let Some(index) = self.in_registers.iter().rposition(|held| held.1 == content) {
            taken.push(Location::Register(self.in_registers.swap_remove(index).0));
        }
        taken
    }

    /// Removes and returns the needs on `location` and on whatever overlaps it. A constant cannot
    /// be written, as the check of form has shown.
    pub fn take_overlapping(&mut self, machine: &Machine, location: Location) -> Taken<Need> {
        let mut taken = Taken::new();
        if let Location::Register(written) = location {
            let units = machine.units(written);
            let overlaps = |held: &(Reg, Content)| machine.units(held.0).overlaps(units);
            while let Some(index) = self.in_registers.iter().rposition(overlaps) {
                let (reg, content) = self.in_registers.swap_remove(index);
                taken.push(Need::in_register(reg, content));
            }
            return taken;
        }
        let from = self.by_location.range(Need { location, content: Content::Var(Var::new(0)) }..);
        taken.extend(from.take_while(|need| need.location == location).copied());
        taken.iter().for_each(|&need| self.unlist(need));
        let slot = location.slot().expect("only a register or a slot is written");
        for number in self.numbering.of_slot[slot].iter().map(|&number| number as usize) {
            if self.numbered.set(number, false) {
                taken.push(self.numbering.needs[number]);
            }
        }
        taken
    }

    fn unlist(&mut self, need: Need) {
        self.by_location.remove(&need);
        self.by_content.remove(&(need.content, need.location));
    }
}
