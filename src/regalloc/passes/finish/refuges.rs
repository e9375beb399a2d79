//! Keeps a spilled value in an idle register of another kind, as a mask in a general register. A move
//! then stands for each spill and reload.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::slots::{self, Occupancy};
use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::analysis::liveness::{LiveSet, Liveness};
use crate::regalloc::analysis::registers::{self, LiveUnits};
use crate::regalloc::cost::Cost;
use crate::regalloc::problem::{
    Allocation, Class, Clobbers, Location, Problem, Reg, Site, Slot, Step, UnitSet,
};

/// Only the busiest slots are looked into, which keeps the time linear.
const MAX_CANDIDATES: usize = 64;

/// Whether any value that has a refuge is reloaded.
pub fn may_pay(problem: &Problem, allocation: &Allocation) -> bool {
    let has_refuge = |class: Class| problem.machine.classes[class].refuge.is_some();
    problem.vars.values().any(|var| has_refuge(var.class))
        && allocation
            .steps()
            .any(|step| matches!(*step, Step::Reload { class, .. } if has_refuge(class)))
}

/// Returns which slots it has replaced.
pub fn replace_slots(
    problem: &Problem,
    allocation: &mut Allocation,
    liveness: &Liveness<Slot>,
) -> impl Fn(Slot) -> bool + use<> {
    let (machine, candidates) = (&*problem.machine, candidates(problem, allocation));
    let (busy, intervals) = (
        busy_units(problem, allocation, liveness, &candidates),
        slots::intervals(problem, allocation, liveness),
    );
    let unusable = problem.callee_saved_units() | problem.scratch_units();
    let mut taken: BTreeMap<usize, Occupancy> = BTreeMap::new();
    let mut hosts: SecondaryMap<Slot, Option<Reg>> = SecondaryMap::new();
    for (slot, refuge) in candidates {
        let areas = |reg: Reg| machine.areas.of_register[reg].iter();
        let is_free = |area| {
            taken.get(&area).is_none_or(|taken| {
                intervals[slot].iter().all(|range| slots::is_free(taken, range))
            })
        };
        let mut idle = machine.members(refuge, machine.avoiding(refuge, unusable | busy[slot]));
        hosts[slot] = idle.find(|&reg| areas(reg).all(is_free));
        for area in hosts[slot].into_iter().flat_map(areas) {
            taken
                .entry(area)
                .or_default()
                .extend(intervals[slot].iter().map(|range| (range.start, range.end)));
        }
    }
    for step in allocation.steps_mut() {
        let moved = match *step {
            Step::Spill { class, to, from } => hosts[to].map(|to| Step::Move { class, to, from }),
            Step::Reload { class, to, from } => {
                hosts[from].map(|from| Step::Move { class, to, from })
            }
            _ => None,
        };
        if let Some(moved) = moved {
            *step = moved;
        }
    }
    move |slot| hosts[slot].is_some()
}

/// The slots that are only spilled to and reloaded from, and in one class, each with the refuge of that.
/// The busiest is first.
fn candidates(problem: &Problem, allocation: &Allocation) -> Vec<(Slot, Class)> {
    let classes = &problem.machine.classes;
    let mut class_of: SecondaryMap<Slot, Option<Class>> = SecondaryMap::new();
    let (mut must_stay, mut accesses) =
        (SecondaryMap::<Slot, bool>::new(), SecondaryMap::<Slot, Cost>::new());
    for site in allocation.sites() {
        for step in &allocation[site] {
            let class = step.as_transfer(problem).map(|(class, ..)| class);
            step.for_each_location(problem, |location, _| {
                if let Location::Slot(slot) = location {
                    must_stay[slot] |= class.is_none()
                        || std::mem::replace(&mut class_of[slot], class)
                            .is_some_and(|known| Some(known) != class);
                    accesses[slot] += site.frequency(problem);
                }
            });
        }
    }
    let slots = allocation.slots.keys().filter(|&slot| !must_stay[slot]);
    let mut candidates: Vec<_> =
        slots.filter_map(|slot| Some((slot, classes[class_of[slot]?].refuge?))).collect();
    candidates.sort_by_key(|&(slot, _)| std::cmp::Reverse(accesses[slot]));
    candidates.truncate(MAX_CANDIDATES);
    candidates
}

/// For each candidate, the units of refuges that are live, named or destroyed while it is live or named.
fn busy_units(
    problem: &Problem,
    allocation: &Allocation,
    liveness: &Liveness<Slot>,
    candidates: &[(Slot, Class)],
) -> SecondaryMap<Slot, UnitSet> {
    let (machine, mut is_candidate) = (&*problem.machine, SecondaryMap::<Slot, bool>::new());
    candidates.iter().for_each(|&(slot, _)| is_candidate[slot] = true);
    let refuges: UnitSet = candidates.iter().map(|&(_, class)| machine.class_units(class)).sum();
    let (registers, fixed) = (LiveUnits::of(problem, allocation), FixedLiveness::of(problem));
    let sets =
        Vec::from_iter(problem.clobber_sets.values().map(|set| machine.units_of(&set.registers)));
    let clobbered =
        |clobbers: Option<Clobbers>| clobbers.map_or(UnitSet::EMPTY, |set| sets[set.index()]);
    let mut busy: SecondaryMap<Slot, UnitSet> = SecondaryMap::new();
    liveness.left_out.iter().for_each(|&slot| busy[slot] = refuges);
    for edge in problem.edges.values().filter(|edge| edge.clobbers.is_some()) {
        liveness
            .live_in(Site::Block(edge.to))
            .iter()
            .for_each(|&slot| busy[slot] |= clobbered(edge.clobbers));
    }
    let mut live = LiveSet::default();
    for site in allocation.sites() {
        let (mut units, mut fixed_units) = (registers.after(problem, site), fixed.live_out(site));
        live.reset(&Vec::from_iter(
            liveness.live_out(site).iter().copied().filter(|&slot| is_candidate[slot]),
        ));
        live.members().iter().for_each(|&slot| busy[slot] |= units | fixed_units);
        for step in allocation[site].iter().rev() {
            let mut named = step.named_units(problem);
            if let Some(data) = step.inst().map(|inst| &problem.insts[inst]) {
                named |= data.fixed_units(machine, |_| true) | clobbered(data.clobbers);
            }
            if named.overlaps(refuges) {
                live.members().iter().for_each(|&slot| busy[slot] |= named);
            }
            step.for_each_location(problem, |location, _| {
                location
                    .slot()
                    .into_iter()
                    .for_each(|slot| busy[slot] |= units | fixed_units | named)
            });
            live.step_back(problem, step, |location| {
                location.slot().filter(|&slot| is_candidate[slot])
            });
            units = registers::before(problem, step, units);
            fixed.step_back(step, &mut fixed_units);
        }
    }
    busy
}
