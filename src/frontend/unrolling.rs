//! What both front ends do about `--unroll-loops`.

use std::time::Instant;

use super::{Stats, Tuning};
use crate::driver::record::{Failure, Recorder};
use crate::regalloc::allocators::{Allocator, Answer, Error};
use crate::regalloc::loops::unroll::{Unrolled, Unrolling};
use crate::regalloc::problem::{Inst, Problem};

impl Tuning {
    /// The loops that the front end is to repeat before it asks for an allocation, if any.
    pub fn unrolling(
        &self,
        problem: &Problem,
        can_repeat: impl Fn(Inst) -> bool,
    ) -> Option<Unrolling> {
        Unrolling::plan(problem, self.unroll_loops?, |inst| {
            !problem.insts[inst].exclusive && can_repeat(inst)
        })
    }

    /// Greedy's result does not compete, since it is for the loops as they were.
    pub fn allocate_unrolled(
        &self,
        means: (&Allocator, &Recorder),
        unrolled: &Unrolled,
    ) -> Result<(Answer, Stats), Failure> {
        let start = Instant::now();
        let answer = self.allocate(means, &unrolled.rotated, None)?;
        let proved = unrolled.restore(answer.proved.into_allocation()).map_err(Error::from)?;
        let answer = Answer { proved, ..answer };
        let stats = Stats::of(&unrolled.repeated, &answer, None, start.elapsed());
        Ok((answer, Stats { unrolled_loops: unrolled.loop_count, ..stats }))
    }
}
