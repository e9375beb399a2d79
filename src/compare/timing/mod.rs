//! Times a build against the baseline.
//!
//! Plain runs vary by more than an allocator gains, and one link order favours either side by
//! several percent. So both builds run at once on one core, where the scheduler interleaves them and
//! they meet the same noise (Bulej and others, ICPE 2020), and each pair of runs has a new link order.

mod estimate;

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::execution::{Expectation, Runnable};
use super::report::{HeldTo, Method, WallTime};
use crate::toolchain::execute::{self, Invocation, Timed};
use crate::toolchain::processor;
use estimate::Estimate;

pub use estimate::MIN_PAIRS;

/// A benchmark keeps to one core if at most this share of its time has no thread to run, or several.
const UNEVEN_SHARE: f64 = 0.15;
/// Below this, starting and stopping are all that would be seen of a run.
const SHORT_RUN: Duration = Duration::from_millis(50);
/// Of two runs that share a core, the quicker takes twice its processor time. Below this, they have
/// taken turns.
const SHARED_SLOWDOWN: f64 = 1.4;
const BAR_LENGTH: u64 = 1000;

/// How long to go on.
#[derive(Clone, Copy)]
pub enum Extent {
    Pairs(usize),
    /// Until the interval is tight, or for this long.
    Budget(Duration),
}

pub(super) struct Race<'a> {
    pub name: &'a str,
    /// The baseline first.
    pub sides: [&'a dyn Runnable; 2],
    pub invocation: &'a Invocation,
    pub extent: Extent,
    pub progress: &'a ProgressBar,
}

/// For lld, which takes a seed of 0 to mean any.
pub(super) fn shuffle_flag(seed: u32) -> String {
    format!("--shuffle-sections=.text.*={}", seed + 1)
}

impl Race<'_> {
    /// The inner error is a run that was not as `expected`.
    pub fn run(&self, expected: &mut Expectation) -> Result<Result<WallTime, String>> {
        let style = ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {msg}")?;
        self.progress.set_style(style.progress_chars("=> "));
        self.progress.set_length(BAR_LENGTH);
        let start = Instant::now();
        let why_alternating = match self.why_not_one_core()? {
            Some(why) => why,
            None => match self.sample(start, |first| self.duet(first, expected))? {
                Ok(wall_time) => return Ok(Ok(wall_time)),
                Err(why) => why,
            },
        };
        let result = self.sample(start, |first| self.alternate(first, expected))?;
        let why_alternating = Some(why_alternating);
        Ok(result.map(|time| WallTime { method: Method::Alternating, why_alternating, ..time }))
    }

    /// Watches one run of the baseline. Its threads' states, unlike its times, do not depend on what
    /// else the machine is doing.
    fn why_not_one_core(&self) -> Result<Option<String>> {
        let mut looks = Vec::new();
        let run = self.invocation.start(self.sides[0].command(self.invocation))?;
        let look = |process| looks.push((Instant::now(), processor::runnable_threads(process)));
        let [run] = execute::finish([run], self.invocation.time_limit, look)?;
        let is_often = |test: fn(usize) -> bool| {
            let spans = looks.windows(2).filter(|pair| test(pair[0].1));
            let time: Duration = spans.map(|pair| pair[1].0 - pair[0].0).sum();
            time > run.wall.max(SHORT_RUN).mul_f64(UNEVEN_SHARE)
        };
        let threads =
            is_often(|count| count > 1).then_some("it runs several threads or processes at once");
        Ok(threads
            .or(is_often(|count| count == 0).then_some("it waits for part of its time"))
            .map(String::from))
    }

    /// Takes pairs of times from `run_pair`, which is told the side to start first, until there are
    /// enough or it fails.
    fn sample(
        &self,
        start: Instant,
        mut run_pair: impl FnMut(usize) -> Result<Result<[Duration; 2], String>>,
    ) -> Result<Result<WallTime, String>> {
        let (mut estimate, mut is_shuffled) = (Estimate::default(), true);
        loop {
            let pairs = estimate.pairs();
            let done = match self.extent {
                Extent::Pairs(wanted) => pairs as f64 / wanted as f64,
                // Each side goes first equally often.
                Extent::Budget(_) if pairs % 2 == 0 && estimate.is_tight() => 1.0,
                Extent::Budget(budget) => start.elapsed().div_duration_f64(budget),
            };
            if done >= 1.0 && pairs >= MIN_PAIRS {
                return Ok(Ok(estimate.wall_time(if is_shuffled { pairs } else { 1 })));
            }
            self.progress.set_position((done * BAR_LENGTH as f64) as u64);
            self.progress.set_message(format!("timing {}: {estimate}", self.name));
            // The sides get different orders, so that the control meets what any other build does.
            for (side, seed) in self.sides.iter().zip(2 * pairs as u32..) {
                is_shuffled &= side.shuffle(seed)?;
            }
            match run_pair(pairs % 2)? {
                Ok(times) => estimate.add(times.map(|time| time.as_secs_f64())),
                Err(trouble) => return Ok(Err(trouble)),
            }
        }
    }

    /// The inner error says why the two cannot run at once.
    fn duet(&self, first: usize, expected: &Expectation) -> Result<Result<[Duration; 2], String>> {
        let start = |side: usize| self.invocation.start(self.sides[side].command(self.invocation));
        let [earlier, later] = processor::on_one_core(|| [first, 1 - first].map(start))?;
        let mut runs = execute::finish([earlier?, later?], 2 * self.invocation.time_limit, |_| {})?;
        runs.rotate_left(first);
        let times = runs.each_ref().map(|run| run.processor);
        let took_turns = |run: &Timed| {
            times[0].min(times[1]) > SHORT_RUN && run.wall < run.processor.mul_f64(SHARED_SLOWDOWN)
        };
        if runs.iter().min_by_key(|run| run.wall).is_some_and(took_turns) {
            return Ok(Err("one run waits for the other to end".to_owned()));
        }
        let mut runs = self.sides.iter().zip(runs);
        Ok(match runs.find_map(|(&side, run)| expected.difference(side, run.behaviour)) {
            Some(difference) => {
                Err(format!("it behaves differently beside another run: {difference}"))
            }
            None => Ok(times),
        })
    }

    fn alternate(
        &self,
        first: usize,
        expected: &mut Expectation,
    ) -> Result<Result<[Duration; 2], String>> {
        let mut times = [Duration::ZERO; 2];
        for side in [first, 1 - first] {
            let run = self.invocation.start(self.sides[side].command(self.invocation))?;
            let [run] = execute::finish([run], self.invocation.time_limit, |_| {})?;
            times[side] = run.wall;
            let has_same_ending = run.behaviour.ending == expected.baseline.ending;
            match expected.difference(self.sides[side], run.behaviour) {
                None => {}
                Some(_) if side == 0 && has_same_ending => expected.held_to = HeldTo::ExitStatus,
                Some(difference) => {
                    let whose = ["the baseline", "it"][side];
                    return Ok(Err(format!("{whose} changed while being timed: {difference}")));
                }
            }
        }
        Ok(Ok(times))
    }
}
