//! A value can be in a register and in its slot at once, and then spilling it takes no store.
//!
//! A slot is *stale* from a write of its variable until the next store. Whether that is so as a
//! block starts depends on blocks that are walked later, so the walk stores every time and this
//! takes out the stores that no path reaches with the slot stale.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::Walker;
use crate::regalloc::analysis::liveness::LiveSet;
use crate::regalloc::problem::{Block, Edge, Location, Slot, Step, Temp};

#[derive(Clone, Copy)]
pub struct Write {
    /// How many of the block's steps have run by then.
    pub after: usize,
    pub temp: Temp,
}

pub type Writes = SecondaryMap<Block, Vec<Write>>;

impl Walker<'_, '_> {
    pub(super) fn drop_needless_stores(&mut self, writes: &Writes) {
        let problem = self.vcode.problem;
        let mut at_entry: SecondaryMap<Block, Vec<Slot>> = SecondaryMap::new();
        let mut stale = LiveSet::default();
        let mut pending: BTreeSet<Block> = problem.blocks.keys().collect();
        let mut is_needed: BTreeSet<(Block, usize)> = BTreeSet::new();
        let mut needed_on_edges: BTreeSet<(Edge, Slot)> = BTreeSet::new();
        while let Some(block) = pending.pop_first() {
            stale.reset(&at_entry[block]);
            let mut written = writes[block].iter().peekable();
            for (index, step) in self.out.blocks[block].iter().enumerate() {
                if stored(step).is_some_and(|slot| stale.remove(slot)) {
                    is_needed.insert((block, index));
                }
                while let Some(write) = written.next_if(|write| write.after == index + 1) {
                    self.slot_of(write.temp).inspect(|&slot| _ = stale.insert(slot));
                }
            }
            for &edge in &problem.blocks[block].successors {
                let stores = self.out.edges[edge].iter().filter_map(stored);
                needed_on_edges.extend(stores.filter(|&s| stale.contains(s)).map(|s| (edge, s)));
                let to = problem.edges[edge].to;
                let held =
                    self.intervals.entries(to).iter().filter(|&&s| self.at_boundary[s].is_some());
                for slot in held.filter_map(|&pos| self.slot_of(self.intervals[pos].temp)) {
                    if stale.contains(slot) && !at_entry[to].contains(&slot) {
                        at_entry[to].push(slot);
                        pending.insert(to);
                    }
                }
            }
        }
        // The other slots are those through which cycles of moves are broken.
        let slots: BTreeSet<Slot> =
            self.vcode.temps.keys().filter_map(|t| self.slot_of(t)).collect();
        let own_slot = |step: &Step| stored(step).filter(|slot| slots.contains(slot));
        for (block, steps) in &mut self.out.blocks {
            let mut indices = 0..;
            steps.retain(|step| {
                let is_needed = indices.next().is_some_and(|at| is_needed.contains(&(block, at)));
                is_needed || own_slot(step).is_none()
            });
        }
        for (edge, steps) in &mut self.out.edges {
            steps
                .retain(|step| own_slot(step).is_none_or(|s| needed_on_edges.contains(&(edge, s))));
        }
    }

    fn slot_of(&self, temp: Temp) -> Option<Slot> {
        self.vcode.known_spill_location(temp).and_then(Location::<Temp>::slot)
    }
}

fn stored(step: &Step) -> Option<Slot> {
    if let Step::Spill { to, .. } = *step { Some(to) } else { None }
}
