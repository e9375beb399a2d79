//! One function's way: lower, allocate, check, and turn the result into edits.
//!
//! The plugin's function lives in another process, so the driver cannot reach into it. Where it
//! needs something of the front end it asks, and the front end calls it again.

use std::mem;
use std::time::Instant;

use super::failure::{Failure, FailureKind};
use super::{Driver, Round, Stats};
use crate::frontend::edits::{Repeat, Rewrite};
use crate::frontend::lower::prepare::{self, Preparations};
use crate::frontend::lower::{Lowered, lower, rewrite};
use crate::frontend::machine_function::{MachineFunction, Timing};
use crate::frontend::target::Subtarget;
use crate::frontend::target::registers::ClassId;
use crate::regalloc::allocators::{Answer, Incumbent};
use crate::regalloc::loops::unroll::Unrolling;
use crate::regalloc::occupancy::Occupancy;
use crate::regalloc::problem::{Problem, Reg};

pub struct Input<'a> {
    pub name: &'a str,
    pub function: &'a MachineFunction<'a>,
    pub subtarget: &'a Subtarget,
    pub incumbent: Supply<Lift<'a>>,
    pub timing: Supply<&'a Timing<'a>>,
    pub frame_check: FrameCheck,
    /// Whether the instructions say if they store and can move, which a revision must know.
    pub shows_effects: bool,
    /// Whether it can be had again once LLVM has finished it.
    pub can_finish: bool,
}

/// Gives greedy's result in the terms of the lowered function.
type Lift<'a> = &'a dyn Fn(&Lowered) -> Option<Incumbent>;

/// Something that a front end may have besides the function.
#[derive(Clone, Copy)]
pub enum Supply<T> {
    Unavailable,
    OnRequest,
    Given(T),
}

/// Whether the front end goes on to check the finished frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FrameCheck {
    Absent,
    Present,
    /// Allocate as if frame code destroyed nothing, to see the check catch it.
    UnderTest,
}

/// What the front end is to do. After all but `Apply` it calls again, with the same [`Progress`].
pub enum Next {
    Apply(Box<Allocated>),
    Prepare(Preparations),
    /// Prepare, since the function ran out of registers as it was.
    Relieve(Preparations, Failure),
    Repeat(Vec<Repeat>),
    SupplyIncumbent,
    /// With that of a spill and a reload in each of these classes.
    SupplyTiming(Vec<ClassId>),
}

pub struct Allocated {
    pub rewrite: Rewrite,
    pub stats: Stats,
    /// Whether the result that the user handed over is better, and is to be used as it is.
    pub yields_to_greedy: bool,
    /// If it is to have a [last round](super::last_round): the registers that the options allow.
    pub last_round: Option<Vec<Reg>>,
}

/// What has been asked of the front end for one function.
#[derive(Default)]
pub struct Progress {
    is_prepared: bool,
    is_relieved: bool,
    is_repeated: bool,
    /// What the last call asked for, if that was [`Next::Repeat`].
    unrolling: Option<Unrolling>,
}

impl Driver {
    pub fn advance(&self, input: &Input, progress: &mut Progress) -> Result<Next, Failure> {
        let mut lowered = self.lower(input)?;
        let preparations = prepare::for_soundness(&lowered);
        if !preparations.is_empty() && !mem::replace(&mut progress.is_prepared, true) {
            return Ok(Next::Prepare(preparations));
        }
        let problem = self.restrict(&lowered.problem)?;
        if let Some(request) = self.missing(input, &lowered, &problem, progress) {
            return Ok(request);
        }
        let has_last_round = input.can_finish && self.wants_last_round(input.subtarget, &problem);
        let round = if has_last_round { Round::First } else { Round::Only };
        let driver = &Self { round, ..self.clone() };
        let unrolling = progress.unrolling.take();
        let incumbent = match input.incumbent {
            Supply::Given(lift) if unrolling.is_none() => lift(&lowered),
            _ => None,
        };
        if input.shows_effects
            && !progress.is_repeated
            && let Some((revised, answer, stats)) =
                driver.allocate_revised(&lowered, &problem, incumbent.as_ref())?
        {
            let (problem, origins) = (revised.problem.into_owned(), revised.origins);
            lowered.adopt(problem, origins);
            return Ok(driver.apply(&lowered, &lowered.problem, &answer, stats));
        }
        let result = match unrolling {
            Some(unrolling) => driver.allocate_unrolled(&problem, &unrolling),
            None => driver.allocate(&problem, incumbent.as_ref()),
        };
        match result {
            Ok((answer, stats)) => Ok(driver.apply(&lowered, &problem, &answer, stats)),
            Err(failure) => relieve(&lowered, failure, progress),
        }
    }

    fn apply(
        &self,
        lowered: &Lowered,
        problem: &Problem,
        answer: &Answer,
        mut stats: Stats,
    ) -> Next {
        let yields_to_greedy = answer.yields_to_greedy();
        if self.keeps_occupancy && !yields_to_greedy {
            stats.occupancy = Some(Box::new(Occupancy::of(problem, &answer.proved)));
        }
        let rewrite = rewrite(lowered, &answer.proved, self.allocator.keeps_slots());
        let last_round = (self.round == Round::First).then(|| {
            problem.machine.classes.values().flat_map(|class| class.order.clone()).collect()
        });
        Next::Apply(Box::new(Allocated { rewrite, stats, yields_to_greedy, last_round }))
    }

    fn lower<'a>(&self, input: &Input<'a>) -> Result<Lowered<'a>, Failure> {
        let minds_frame_code = input.frame_check != FrameCheck::UnderTest;
        let mut lowered = lower(input.name, input.function, input.subtarget, minds_frame_code)?;
        if let (FrameCheck::Absent, Some(reg)) = (input.frame_check, lowered.argument_in_scratch())
        {
            let name = lowered.problem.reg_name(reg);
            let cause = format!("the prologue may destroy the argument in {name}");
            return Err(Failure::new(FailureKind::NeedsFrameCheck, cause));
        }
        if let Supply::Given(timing) = input.timing {
            lowered.add_timing(timing);
        }
        lowered.problem.goal = self.options.goal.unwrap_or(lowered.problem.goal);
        Ok(lowered)
    }

    /// The next thing to ask of the front end before the allocator can start, if any.
    fn missing(
        &self,
        input: &Input,
        lowered: &Lowered,
        problem: &Problem,
        progress: &mut Progress,
    ) -> Option<Next> {
        if let (Some(most), false) = (self.options.unroll_loops, progress.is_repeated)
            && let Some(unrolling) =
                Unrolling::plan(problem, most, |inst| prepare::can_repeat(lowered, inst))
        {
            let repeat = |(block, times)| Repeat { block: lowered.place_of(block), times };
            let repeats = unrolling.repeats().map(repeat).collect();
            (progress.is_repeated, progress.unrolling) = (true, Some(unrolling));
            return Some(Next::Repeat(repeats));
        }
        let is_changed = progress.is_prepared || progress.is_relieved || progress.is_repeated;
        if matches!(input.incumbent, Supply::OnRequest) && !is_changed && self.seeks_incumbent() {
            return Some(Next::SupplyIncumbent);
        }
        let class_id = |class| input.subtarget.class_ids[class];
        (matches!(input.timing, Supply::OnRequest) && self.allocator.runs_a_solver())
            .then(|| Next::SupplyTiming(lowered.classes().into_iter().map(class_id).collect()))
    }

    /// Greedy's result does not compete, since it is for the loops as they were.
    fn allocate_unrolled(
        &self,
        repeated: &Problem,
        unrolling: &Unrolling,
    ) -> Result<(Answer, Stats), Failure> {
        let start = Instant::now();
        let unrolled = unrolling.apply(repeated.clone());
        let unrolled = unrolled.map_err(|invalid| Failure::new(FailureKind::Bug, invalid))?;
        let (answer, _) = self.allocate(&unrolled.rotated, None)?;
        let proved = unrolled.restore(answer.proved.into_allocation());
        let answer = Answer {
            proved: proved.map_err(|fault| Failure::of(fault.into(), repeated))?,
            ..answer
        };
        let stats = Stats::of(&unrolled.repeated, &answer, None, start.elapsed());
        Ok((answer, Stats { unrolled_loops: unrolled.loop_count, ..stats }))
    }
}

/// Asks, once, for whatever may let a function fit that has run out of registers.
fn relieve(
    lowered: &Lowered,
    mut failure: Failure,
    progress: &mut Progress,
) -> Result<Next, Failure> {
    if failure.kind != FailureKind::OutOfRegisters {
        return Err(failure);
    }
    if failure.inst.is_some_and(|inst| lowered.sources[inst].is_assembly()) {
        failure.kind = FailureKind::Unsupported;
        failure.cause = "inline assembly needs more registers than exist".to_owned();
        failure.remedy = Some("pass some of its operands in memory".to_owned());
    }
    let preparations = prepare::for_relief(lowered);
    match preparations.is_empty() || mem::replace(&mut progress.is_relieved, true) {
        true => Err(failure),
        false => Ok(Next::Relieve(preparations, failure)),
    }
}
