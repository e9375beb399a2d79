//! Runs an allocator with no more said than the problem.

use crate::regalloc::allocators::{Allocator, DEFAULT_EFFORT, Error, Parameters};
use crate::regalloc::check::Proved;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::problem::Problem;

impl Allocator {
    pub fn allocate(&self, problem: &Problem) -> Result<Proved, Error> {
        let effort = if self.runs_a_solver() { 1 } else { DEFAULT_EFFORT };
        let parameters = Parameters { effort, ..Parameters::default() };
        Ok(self.answer(problem, parameters, &mut Dump::default())?.proved)
    }
}
