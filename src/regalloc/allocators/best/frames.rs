//! Plans that spend less on callee-saved registers.
//!
//! The shared passes treat these as free, though each costs every call a save and a restore. It is
//! often cheaper to spill around a rare call, or to let only the rare path have a prologue.

use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::loops::Loops;
use crate::regalloc::analysis::shrink_wrap::{ShrinkWrap, always_framed};
use crate::regalloc::passes::Plan;
use crate::regalloc::problem::{Allocation, Block, Problem, UnitSet};

/// The callee-saved registers that the input does not write itself, as it does a link register.
fn optional(problem: &Problem) -> UnitSet {
    whole(problem, problem.callee_saved_units()) - whole(problem, problem.fixed_writes())
}

/// Every area of which `units` has a part.
fn whole(problem: &Problem, units: UnitSet) -> UnitSet {
    let areas = &problem.machine.areas;
    areas.of_units(units).iter().fold(UnitSet::EMPTY, |whole, area| whole | areas.units[area])
}

/// The callee-saved registers that `allocation` gives to variables.
pub fn saved(problem: &Problem, allocation: &Allocation) -> UnitSet {
    let mut named = UnitSet::EMPTY;
    for step in allocation.steps() {
        step.for_each_location(problem, |location, _| {
            named |= location.register().map_or(UnitSet::EMPTY, |reg| problem.machine.units(reg));
        });
    }
    whole(problem, named & problem.callee_saved_units())
}

/// For each bank, ever smaller parts of `saved`, down to none of that bank.
pub fn fewer(problem: &Problem, saved: UnitSet) -> Vec<Vec<UnitSet>> {
    let areas = &problem.machine.areas;
    let droppable = areas.of_units(saved & optional(problem));
    let shrink = |&bank| {
        let members: Vec<usize> = (droppable & bank).iter().collect();
        let drop = |left: &mut UnitSet, &area: &usize| {
            *left -= areas.units[area];
            Some(*left)
        };
        members.iter().rev().scan(saved, drop).collect()
    };
    areas.banks.iter().map(shrink).collect()
}

pub fn saving_only(problem: &Problem, base: &Plan, kept: UnitSet) -> Plan {
    let (mut plan, withheld) = (base.clone(), optional(problem) - kept);
    problem.blocks.keys().for_each(|block| plan.withheld[block] |= withheld);
    plan
}

/// Keeps the frame out of all but the region that must have it, if that region runs less often.
pub fn shrink_wrapped(problem: &Problem) -> Option<Plan> {
    if problem.frame.returns_twice {
        return None;
    }
    let callee_saved = problem.callee_saved_units();
    let mut framed: Vec<Block> = always_framed(problem).collect();
    let order = BlockOrder::of(problem);
    // With no calls, it is the loops that want more registers.
    if framed.is_empty() {
        let loops = Loops::of(problem, &order);
        framed.extend(problem.blocks.keys().filter(|&block| loops.depth(block) > 0));
    }
    let region = ShrinkWrap::of(problem, &order).region(&framed)?;
    if problem.blocks[region.head].frequency >= problem.blocks[problem.entry()].frequency {
        return None;
    }
    let mut plan = Plan::default();
    let scratch = whole(problem, problem.scratch_units());
    for block in problem.blocks.keys() {
        plan.withheld[block] = scratch;
        if !region.contains[block] {
            plan.withheld[block] |= whole(problem, callee_saved);
            plan.is_frameless[block] = true;
        }
    }
    Some(plan)
}
