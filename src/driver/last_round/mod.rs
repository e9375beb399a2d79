//! A second look at a function, once LLVM's later passes have finished with it.
//!
//! They pair, expand, predicate and reorder, so no schedule that is made with the allocation lasts.
//! On a VLIW processor this round chooses [`packets`], and on another that issues in order, the order.

mod packets;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::{Driver, Round};
use crate::frontend::lower::reschedule::{self, Scheduled};
use crate::frontend::target::Subtarget;
use crate::regalloc::allocators::Bound;
use crate::regalloc::problem::{Goal, Inst, Problem, Reg};
pub use packets::Choice;

/// What an allocation leaves for it.
pub struct LastRound {
    pub driver: Driver,
    pub subtarget: Arc<Subtarget>,
    /// The registers that the options allow.
    pub allowed: Vec<Reg>,
    /// Of the function's time limit.
    pub time_spent: Duration,
}

impl Driver {
    /// Not for size, since other registers may lose an instruction its short form.
    pub(super) fn wants_last_round(&self, subtarget: &Subtarget, problem: &Problem) -> bool {
        let is_wanted = match (&subtarget.traits().vliw, &problem.timing) {
            (Some(_), _) => self.allocator.packs() && subtarget.vliw().is_some(),
            (None, Some(timing)) => self.allocator.schedules() && !timing.is_out_of_order,
            (None, None) => false,
        };
        is_wanted && problem.goal == Goal::Speed
    }
}

impl LastRound {
    /// Each block's new order, as `Reply::Order` has it.
    pub fn reschedule(&mut self, name: &str, code: &Scheduled) -> Result<(Vec<Vec<Inst>>, Bound)> {
        let problem = reschedule::problem(name, &self.subtarget, code);
        // A dump is of the allocation.
        let driver = Driver { round: Round::Last, recorder: Arc::default(), ..self.driver.clone() };
        let (answer, stats) =
            driver.allocate(&problem, None).map_err(|failure| anyhow!("{failure}"))?;
        self.time_spent += stats.time;
        let orders =
            problem.blocks.keys().map(|block| answer.proved.allocation().order[block].clone());
        let bound = Bound { measure: "finished cycles".to_owned(), ..answer.bounds[0] };
        self.show(name, &bound);
        Ok((orders.collect(), bound))
    }

    fn show(&self, name: &str, bound: &Bound) {
        if self.driver.allocator.runs_a_solver() && self.driver.options.shows_progress() {
            eprintln!("regatta: {}: {bound}", name.escape_debug());
        }
    }
}
