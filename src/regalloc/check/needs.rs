//! The checker's state: what the rest of the function needs each location to hold.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::regalloc::problem::{Location, Machine, Reg, Remat, UnitSet, Var};

/// What a location is needed to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Content {
    /// The value that the input program has in this variable at this point.
    Var(Var),
    Constant(Remat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

/// The needs at the boundary of a block, in a form that is compact and can be compared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Sorted.
    pub needs: Vec<Need>,
    /// The units that must hold what the input program has in them.
    pub fixed: UnitSet,
}

/// The needs inside a block, indexed for change. Registers are few and are scanned; slots are not.
#[derive(Default)]
pub struct Needs {
    in_registers: Vec<(Reg, Content)>,
    by_location: BTreeSet<Need>,
    by_content: BTreeSet<(Content, Location)>,
    pub fixed: UnitSet,
    scratch: Vec<Need>,
}

impl Needs {
    /// Becomes the union of `summaries`. One block needs much the same slots as the next, so only
    /// the difference is entered.
    pub fn reset(&mut self, summaries: &[impl AsRef<Summary>]) {
        let mut all = std::mem::take(&mut self.scratch);
        all.clear();
        self.fixed = UnitSet::EMPTY;
        for summary in summaries {
            all.extend_from_slice(&summary.as_ref().needs);
            self.fixed |= summary.as_ref().fixed;
        }
        if summaries.len() > 1 {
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
        surplus.into_iter().for_each(|need| self.remove_from_memory(need));
        missing.into_iter().chain(wanted).for_each(|need| self.add(need));
        self.scratch = all;
    }

    pub fn summarise(&self) -> Summary {
        let mut needs = Vec::with_capacity(self.in_registers.len() + self.by_location.len());
        needs.extend(self.in_registers.iter().map(|&(reg, c)| Need::in_register(reg, c)));
        needs.sort_unstable();
        needs.extend(&self.by_location);
        Summary { needs, fixed: self.fixed }
    }

    pub fn add(&mut self, need @ Need { location, content }: Need) {
        if let Location::Register(reg) = location {
            if !self.in_registers.contains(&(reg, content)) {
                self.in_registers.push((reg, content));
            }
        } else {
            self.by_location.insert(need);
            self.by_content.insert((content, location));
        }
    }

    pub fn in_registers(&self) -> &[(Reg, Content)] {
        &self.in_registers
    }

    /// Removes the needs for `content`, and returns where they were.
    pub fn take_content(&mut self, content: Content) -> Taken<Location> {
        let least = Location::Register(Reg::new(0));
        let in_memory =
            self.by_content.range((content, least)..).take_while(|(c, _)| *c == content);
        let mut taken: Taken<Location> = in_memory.map(|&(_, location)| location).collect();
        taken.iter().for_each(|&location| self.remove_from_memory(Need { location, content }));
        let in_registers = self.in_registers.extract_if(.., |(_, held)| *held == content);
        taken.extend(in_registers.map(|(reg, _)| Location::Register(reg)));
        taken
    }

    /// Removes and returns the needs on `location` and on whatever overlaps it.
    pub fn take_overlapping(&mut self, machine: &Machine, location: Location) -> Taken<Need> {
        if let Location::Register(written) = location {
            let taken = self.in_registers.extract_if(.., |(reg, _)| machine.alias(*reg, written));
            return taken.map(|(reg, content)| Need::in_register(reg, content)).collect();
        }
        let from = self.by_location.range(Need { location, content: Content::Var(Var::new(0)) }..);
        let taken: Taken<Need> =
            from.take_while(|need| need.location == location).copied().collect();
        taken.iter().for_each(|&need| self.remove_from_memory(need));
        taken
    }

    fn remove_from_memory(&mut self, need: Need) {
        self.by_location.remove(&need);
        self.by_content.remove(&(need.content, need.location));
    }
}
