//! What `exact` minimises. Finished code is judged here, and the model prices its choices alike.

use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::analysis::registers::LiveUnits;
use crate::regalloc::cost::cycles::Pipeline;
use crate::regalloc::cost::{self, Cost, Overhead, Tally};
use crate::regalloc::problem::{Allocation, Frequency, Goal, Problem, Site, Step, UnitSet};

/// In order, an added instruction often fills an idle slot. If it cost nothing there, the solver would
/// add many for the sake of one cycle that LLVM's later passes then lose.
const OVERHEADS_PER_CYCLE: Cost = 4;

pub struct Measure<'a> {
    pub problem: &'a Problem,
    /// If cycles are what counts. Otherwise it is the overheads: their bytes, or their cost.
    pub pipeline: Option<Pipeline<'a>>,
    /// What a cycle counts, and what each unit of overhead adds to that. An out-of-order processor
    /// fills its stalls with other work, so there overhead always costs the slots that it takes.
    pub per_cycle: Cost,
    pub per_overhead: Cost,
}

impl<'a> Measure<'a> {
    pub fn of(problem: &'a Problem) -> Self {
        let pipeline = Pipeline::of(problem).filter(|_| problem.goal == Goal::Speed);
        let (per_cycle, per_overhead) = match pipeline.as_ref().map(|pipeline| pipeline.timing) {
            Some(timing) if timing.is_out_of_order => (timing.issue_width.into(), 1),
            Some(_) => (OVERHEADS_PER_CYCLE, 1),
            None => (1, 0),
        };
        Self { problem, pipeline, per_cycle, per_overhead }
    }

    /// Such a processor hides most stalls, and which blocks run most is only a guess. So no block's
    /// [burden](Self::burden) may grow there, nor the frame.
    pub fn is_out_of_order(&self) -> bool {
        self.pipeline.as_ref().is_some_and(|pipeline| pipeline.timing.is_out_of_order)
    }

    /// The instructions that allocation adds to `steps`, and their price.
    pub fn burden(&self, steps: &[Step]) -> [Cost; 2] {
        let emitted = steps.iter().filter(|step| !step.is_identity(self.problem));
        emitted
            .map(|step| self.burden_of(step))
            .fold([0, 0], |sum, it| [sum[0] + it[0], sum[1] + it[1]])
    }

    pub fn burden_of(&self, step: &Step) -> [Cost; 2] {
        let overheads = cost::overheads(self.problem, step);
        let added = overheads.iter().filter(|&&overhead| overhead != Overhead::FoldedAccess);
        [added.count() as Cost, self.overhead(step)]
    }

    pub fn name(&self) -> &'static str {
        match self.problem.goal {
            Goal::Size => "bytes",
            Goal::Speed if self.pipeline.is_some() => "cycles",
            Goal::Speed => "cost",
        }
    }

    /// For people: for each call, or in bytes.
    pub fn figure(&self, value: Cost) -> f64 {
        value as f64 / self.scale() as f64
    }

    /// The value whose figure is 1.
    pub fn scale(&self) -> Cost {
        self.per_cycle * self.weight(Problem::ENTRY_FREQUENCY)
    }

    pub fn weight(&self, frequency: Frequency) -> Cost {
        if self.problem.goal == Goal::Size { 1 } else { frequency }
    }

    pub fn price(&self, overhead: Overhead) -> Cost {
        match (&self.pipeline, overhead) {
            (Some(pipeline), Overhead::CalleeSave) => self.per_cycle * pipeline.save_halves() / 2,
            _ if self.problem.goal == Goal::Size => overhead.bytes(&self.problem.machine.sizes),
            _ => overhead.price(),
        }
    }

    /// What it takes to save anything at all.
    pub fn frame_price(&self) -> Cost {
        self.per_cycle * self.pipeline.as_ref().map_or(0, Pipeline::frame_cycles)
    }

    /// For a step that is not an identity.
    pub fn overhead(&self, step: &Step) -> Cost {
        cost::overheads(self.problem, step).iter().map(|&overhead| self.price(overhead)).sum()
    }

    /// For one run of some steps at `site`: what counts, and the overhead that breaks ties.
    pub fn of_steps(&self, site: Site, steps: &[Step], live_out: UnitSet) -> [Cost; 2] {
        let is_split = matches!(site, Site::Edge(_)) && !steps.is_empty();
        let jump = if is_split { self.price(Overhead::Jump) } else { 0 };
        let emitted = steps.iter().filter(|step| !step.is_identity(self.problem));
        let overhead = jump + emitted.map(|step| self.overhead(step)).sum::<Cost>();
        match &self.pipeline {
            Some(pipeline) => {
                let cycles = jump + pipeline.cycles(steps, live_out);
                [self.per_cycle * cycles + self.per_overhead * overhead, overhead]
            }
            None => [overhead, 0],
        }
    }

    pub fn of_prologue(&self, tally: &Tally) -> Cost {
        let saves = tally.count(Overhead::CalleeSave) * self.price(Overhead::CalleeSave);
        let frame = if saves > 0 { self.frame_price() } else { 0 };
        (saves + frame) * self.weight(tally.prologue_frequency)
    }

    /// Less is better. The second figure breaks ties.
    pub fn score(&self, allocation: &Allocation) -> [Cost; 2] {
        let (problem, tally) = (self.problem, cost::tally(self.problem, allocation));
        let (variables, fixed) = (LiveUnits::of(problem, allocation), FixedLiveness::of(problem));
        let of_site = |site| {
            let live_out = match site {
                Site::Block(block) => variables.at_exit(block) | fixed.live_out(site),
                Site::Edge(_) => problem.machine.allocatable_units(),
            };
            self.weight(site.frequency(problem))
                * self.of_steps(site, &allocation[site], live_out)[0]
        };
        let code: Cost = allocation.sites().into_iter().map(of_site).sum();
        [code + self.of_prologue(&tally), tally.cost]
    }
}
