//! What spilling would cost each variable, for decisions that come before it.

use cranelift_entity::SecondaryMap;

use super::Splitter;
use super::estimate::{overheads, site};
use super::rewrite::Effect;
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::{PassOptions, VCode};
use crate::regalloc::problem::{Problem, Var};

/// Under the plan that eviction by next use makes.
pub fn spill_costs(problem: &Problem) -> SecondaryMap<Var, Cost> {
    let vcode = VCode::new(problem);
    let intervals = vcode.intervals();
    let splitter = Splitter::new(&vcode, &intervals, Vec::new());
    let plan = splitter.by_next_use(&PassOptions::default());
    let mut costs: SecondaryMap<Var, Cost> = SecondaryMap::new();
    for action in plan.actions.iter().filter(|action| action.effect != Effect::Delete) {
        let runs = site(&splitter, action).frequency(problem);
        let each = overheads(&splitter, action).iter().map(|overhead| overhead.at(runs));
        costs[vcode.temps[action.temp].var] += each.sum::<Cost>();
    }
    costs
}
