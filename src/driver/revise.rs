//! The way of a function that is revised before it is allocated.

use std::borrow::Cow;
use std::time::Instant;

use super::failure::{Failure, FailureKind};
use super::{Driver, Stats};
use crate::frontend::lower::Lowered;
use crate::regalloc::allocators::{Answer, Incumbent};
use crate::regalloc::cost::{self, Tally};
use crate::regalloc::problem::{Problem, Revisable};
use crate::regalloc::revise::revise;

impl Driver {
    /// `None` if the function is better allocated as it stands.
    pub(super) fn allocate_revised(
        &self,
        lowered: &Lowered,
        problem: &Problem,
        incumbent: Option<&Incumbent>,
    ) -> Result<Option<(Revisable<'static>, Answer, Stats)>, Failure> {
        let start = Instant::now();
        // Allocating an invalid problem gives the message.
        if !self.allocator.revises(self.options.parameters(None).effort)
            || problem.validate().is_err()
        {
            return Ok(None);
        }
        // A revision would leave the timing out of date.
        let untimed = problem.timing.is_some().then(|| Problem { timing: None, ..problem.clone() });
        let mut function = lowered.revisable(untimed.as_ref().unwrap_or(problem));
        revise(&mut function, lowered.subtarget.vliw().is_none()).map_err(|fault| {
            let cause =
                format!("the checker rejected a revision, which is a bug in Regatta: {fault}");
            let remedy = Some("at `--effort 1` nothing is revised".to_owned());
            Failure { remedy, ..Failure::new(FailureKind::Bug, cause) }
        })?;
        if !function.is_revised() {
            return Ok(None);
        }
        let timing = problem.timing.as_ref().map(|timing| timing.for_revision(problem, &function));
        let Revisable { problem: revised, behaviours, origins, halves } = function;
        let revised = Cow::Owned(Problem { timing, ..revised.into_owned() });
        let function = Revisable { problem: revised, behaviours, origins, halves };
        // Greedy's code is for the function as it was, so it is only measured against.
        let rival = incumbent.map(|greedy| {
            let mut tally: Tally = greedy.tally.clone();
            tally.cost =
                (tally.cost + cost::work(problem)).saturating_sub(cost::work(&function.problem));
            Incumbent { tally, slot_bytes: greedy.slot_bytes, lifted: None, is_trusted: false }
        });
        let (answer, stats) = match self.allocate(&function.problem, rival.as_ref()) {
            Err(failure) if failure.kind == FailureKind::OutOfRegisters => return Ok(None),
            Err(failure) => {
                let inst = failure.inst.map(|inst| function.origins[inst].inst);
                return Err(Failure { inst, ..failure });
            }
            Ok(allocated) => allocated,
        };
        let gain = answer.contest.as_ref().and_then(|contest| contest.gain_over_greedy);
        let stats = Stats { time: start.elapsed(), ..stats };
        Ok(gain.is_none_or(|gain| gain >= 0.0).then_some((function, answer, stats)))
    }
}
