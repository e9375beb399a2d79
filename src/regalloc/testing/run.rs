//! Runs an allocator with no more said than the problem.

use crate::regalloc::allocators::{Allocator, DEFAULT_EFFORT, Error, Parameters};
use crate::regalloc::check::Proved;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::spill::{PricingLimits, Splitter, share_constants};
use crate::regalloc::passes::{PassOptions, VCode};
use crate::regalloc::problem::{Problem, Remat};

impl Allocator {
    pub fn allocate(&self, problem: &Problem) -> Result<Proved, Error> {
        let effort = if self.runs_a_solver() { 1 } else { DEFAULT_EFFORT };
        let parameters = Parameters { effort, ..Parameters::default() };
        Ok(self.answer(problem, parameters, &mut Dump::default())?.proved)
    }
}

/// The code that pricing leaves, with `shared` constants.
pub fn priced<'a>(problem: &'a Problem, shared: &[Remat]) -> VCode<'a> {
    let (mut vcode, options) = (VCode::new(problem), PassOptions::default());
    let shared = share_constants(&mut vcode, shared);
    let (intervals, limits) = (vcode.intervals(), PricingLimits { rounds: 20, uses: usize::MAX });
    let splitter = Splitter::new(&vcode, &intervals, shared);
    let plan =
        splitter.by_price(&options, limits).unwrap_or_else(|| splitter.by_next_use(&options));
    plan.carry_out(&mut vcode, &intervals, &options);
    vcode
}
