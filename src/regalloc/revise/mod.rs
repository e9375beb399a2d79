//! Undoes what LLVM decided before it knew where registers would run short.
//!
//! Each pass here proposes a [`Revision`](crate::regalloc::problem::Revision), which the checker proves
//! and makes. The result is an ordinary problem.

mod commute;
mod embed;
mod extensions;
mod hoist;
mod merge;
mod narrow;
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

/// Without `may_reorder` each block keeps its order, as where that fills packets.
pub fn revise(function: &mut Revisable, may_reorder: bool) -> Result<(), Fault> {
    // After `longjmp`, control arrives by a path that no edge shows.
    if function.problem.frame.returns_twice {
        return Ok(());
    }
    let mut survey = None;
    let mut pass = |propose: &dyn Fn(&Revisable, &Survey) -> Option<Revision>| {
        let proposal =
            propose(function, survey.get_or_insert_with(|| Survey::of(&function.problem)));
        if let Some(revision) = proposal {
            check::revise(function, &revision)?;
            survey = None;
        }
        Ok(())
    };
    let forecast = Forecast::default();
    pass(&merge::propose)?;
    pass(&embed::propose_order)?;
    pass(&embed::propose)?;
    pass(&narrow::propose)?;
    pass(&commute::propose)?;
    pass(&extensions::propose)?;
    pass(&|function, survey| recompute::propose_snapshots(function, survey, &forecast))?;
    pass(&|function, survey| recompute::propose(function, survey, &forecast))?;
    pass(&hoist::propose)?;
    if may_reorder { pass(&order::propose) } else { Ok(()) }
}
