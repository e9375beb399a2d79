//! Spill cleaning: drops a reload whose value is still in a register, a spill whose value is still
//! in its slot, and a spill that nothing reads.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::liveness::{LiveSet, Liveness};
use crate::regalloc::problem::{Allocation, Block, Class, Location, Problem, Reg, Slot, Step};

/// A register that holds the same value as a slot.
#[derive(Clone, Copy, PartialEq)]
struct Saved {
    reg: Reg,
    slot: Slot,
    class: Class,
}

/// One register may be stored to any number of slots. A limit keeps the time linear.
const MAX_SAVED: usize = 64;

type SavedSet = SmallVec<[Saved; 4]>;

/// A block starts with what holds at the end of all its predecessors. A loop starts with nothing.
pub fn drop_needless_transfers(problem: &Problem, allocation: &mut Allocation) {
    let mut at_exit: SecondaryMap<Block, SavedSet> = SecondaryMap::new();
    for block in BlockOrder::of(problem).blocks {
        let incoming = problem.blocks[block].predecessors.iter().map(|&edge| {
            let data = &problem.edges[edge];
            let mut saved = at_exit[data.from].clone();
            saved.retain(|_| data.clobbers.is_none());
            allocation.edges[edge].retain_mut(|step| is_needed(problem, step, &mut saved));
            saved
        });
        let common = incoming.reduce(|mut all, one| {
            all.retain(|entry| one.contains(entry));
            all
        });
        let mut saved = common.filter(|_| block != problem.entry()).unwrap_or_default();
        allocation.blocks[block].retain_mut(|step| is_needed(problem, step, &mut saved));
        at_exit[block] = saved;
    }
}

/// Moves `saved` past `step`, which may become a move on the way.
fn is_needed(problem: &Problem, step: &mut Step, saved: &mut SavedSet) -> bool {
    let entry = match *step {
        Step::Spill { class, to: slot, from: reg }
        | Step::Reload { class, to: reg, from: slot } => Some(Saved { reg, slot, class }),
        _ => None,
    };
    if entry.is_some_and(|entry| saved.contains(&entry)) {
        return false;
    }
    if let Step::Reload { class, to, from } = *step
        && let Some(found) = saved.iter().find(|m| m.slot == from && m.class == class)
    {
        *step = Step::Move { class, to, from: found.reg };
    }
    if !saved.is_empty() {
        forget_overwritten(problem, step, saved);
    }
    if saved.len() == MAX_SAVED {
        saved.remove(0);
    }
    saved.extend(entry);
    true
}

fn forget_overwritten(problem: &Problem, step: &Step, saved: &mut SavedSet) {
    let machine = &*problem.machine;
    step.for_each_location(problem, |location, access| match location {
        Location::Register(reg) if access.writes() => saved.retain(|m| !machine.alias(m.reg, reg)),
        Location::Slot(slot) if access.writes() => saved.retain(|m| m.slot != slot),
        _ => {}
    });
    if let Some(data) = step.inst().map(|inst| &problem.insts[inst]) {
        let written = data.fixed_writes(machine);
        // Even a register that a call keeps: after `longjmp` it is older than the slot.
        let is_lost = |reg| {
            let is_clobbered = |set| problem.clobber_sets[set].contains(reg);
            data.clobbers.is_some_and(|set| problem.frame.returns_twice || is_clobbered(set))
        };
        saved.retain(|m| !machine.units(m.reg).overlaps(written) && !is_lost(m.reg));
    }
}

/// Leaves `liveness` true of what remains.
pub fn drop_unread_spills(
    problem: &Problem,
    allocation: &mut Allocation,
    liveness: &Liveness<Slot>,
) {
    let mut live = LiveSet::default();
    for site in allocation.sites() {
        let steps = &mut allocation[site];
        if !steps.iter().any(|step| matches!(step, Step::Spill { .. })) {
            continue;
        }
        live.reset(liveness.live_out(site));
        steps.reverse();
        steps.retain(|step| {
            let is_unread = matches!(*step, Step::Spill { to, .. }
                if !live.contains(to) && liveness.left_out.binary_search(&to).is_err());
            live.step_back(problem, step, Location::slot);
            !is_unread
        });
        steps.reverse();
    }
}
