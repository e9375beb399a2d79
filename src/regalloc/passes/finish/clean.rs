//! Spill cleaning: drops a reload whose value is still in a register, a spill whose value is still
//! in its slot, and a spill that nothing reads.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::liveness::{LiveSet, Liveness};
use crate::regalloc::problem::{Allocation, Block, Class, Location, Problem, Reg, Slot, Step};

/// A register that holds the same value as a slot.
#[derive(Clone, Copy, PartialEq)]
struct Mirror {
    reg: Reg,
    slot: Slot,
    class: Class,
}

type Mirrors = SmallVec<[Mirror; 4]>;

/// A block starts with what holds at the end of all its predecessors. A loop starts with nothing.
pub fn drop_needless_transfers(problem: &Problem, allocation: &mut Allocation) {
    let mut at_exit: SecondaryMap<Block, Mirrors> = SecondaryMap::new();
    for block in BlockOrder::of(problem).blocks {
        let incoming = problem.blocks[block].predecessors.iter().map(|&edge| {
            let data = &problem.edges[edge];
            let mut mirrors = at_exit[data.from].clone();
            mirrors.retain(|_| data.clobbers.is_none());
            allocation.edges[edge].retain_mut(|step| is_needed(problem, step, &mut mirrors));
            mirrors
        });
        let common = incoming.reduce(|mut all, one| {
            all.retain(|mirror| one.contains(mirror));
            all
        });
        let mut mirrors = common.filter(|_| block != problem.entry()).unwrap_or_default();
        allocation.blocks[block].retain_mut(|step| is_needed(problem, step, &mut mirrors));
        at_exit[block] = mirrors;
    }
}

/// Moves `mirrors` past `step`, which may become a move on the way.
fn is_needed(problem: &Problem, step: &mut Step, mirrors: &mut Mirrors) -> bool {
    let mirror = match *step {
        Step::Spill { class, to: slot, from: reg }
        | Step::Reload { class, to: reg, from: slot } => Some(Mirror { reg, slot, class }),
        _ => None,
    };
    if mirror.is_some_and(|mirror| mirrors.contains(&mirror)) {
        return false;
    }
    if let Step::Reload { class, to, from } = *step
        && let Some(found) = mirrors.iter().find(|m| m.slot == from && m.class == class)
    {
        *step = Step::Move { class, to, from: found.reg };
    }
    if !mirrors.is_empty() {
        forget_overwritten(problem, step, mirrors);
    }
    mirrors.extend(mirror);
    true
}

fn forget_overwritten(problem: &Problem, step: &Step, mirrors: &mut Mirrors) {
    let machine = &*problem.machine;
    step.for_each_location(problem, |location, access| match location {
        Location::Register(reg) if access.writes() => {
            mirrors.retain(|m| !machine.alias(m.reg, reg))
        }
        Location::Slot(slot) if access.writes() => mirrors.retain(|m| m.slot != slot),
        _ => {}
    });
    if let Some(data) = step.inst().map(|inst| &problem.insts[inst]) {
        let written = data.fixed_writes(machine);
        // Even a register that a call keeps: after `longjmp` it is older than the slot.
        let is_lost = |reg| {
            let is_clobbered = |set| problem.clobber_sets[set].contains(reg);
            data.clobbers.is_some_and(|set| problem.frame.returns_twice || is_clobbered(set))
        };
        mirrors.retain(|m| !machine.units(m.reg).overlaps(written) && !is_lost(m.reg));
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
            let is_unread = matches!(*step, Step::Spill { to, .. } if !live.contains(to));
            live.step_back(problem, step, Location::slot);
            !is_unread
        });
        steps.reverse();
    }
}
