//! Undoes what LLVM decided before it knew where registers would run short.
//!
//! Each pass here proposes a [`Revision`](crate::regalloc::problem::Revision), which the checker proves
//! and makes. The result is an ordinary problem.

mod extensions;
mod order;
mod recompute;
mod schedule;
mod survey;
#[cfg(test)]
mod tests;

use crate::regalloc::check::{self, Fault};
use crate::regalloc::problem::{Revisable, Revision};
use recompute::Forecast;
use survey::Survey;

pub fn revise(function: &mut Revisable) -> Result<(), Fault> {
    // After `longjmp`, control arrives by a path that no edge shows.
    if function.problem.frame.returns_twice {
        return Ok(());
    }
    let mut survey = Survey::of(&function.problem);
    let mut pass = |propose: &dyn Fn(&Revisable, &Survey) -> Option<Revision>| {
        if let Some(revision) = propose(function, &survey) {
            check::revise(function, &revision)?;
            survey = Survey::of(&function.problem);
        }
        Ok(())
    };
    let forecast = Forecast::default();
    pass(&extensions::propose)?;
    pass(&|function, survey| recompute::propose_snapshots(function, survey, &forecast))?;
    pass(&|function, survey| recompute::propose(function, survey, &forecast))?;
    pass(&order::propose)
}
