//! What `regatta serve` answers. A function may go back and forth several times, as the pass is
//! asked to prepare it, to unroll it, or to add greedy's result or the timing.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};

use super::incumbent::incumbent;
use super::lower::{Lowered, Refusal, lower};
use super::options::Options;
use super::prepare;
use super::reply::Reply;
use super::request::{BodyFlags, Function, Identity, InstructionFlags, Machine};
use super::rewrite::rewrite;
use super::target::Target;
use crate::compare::report::terminal::printable;
use crate::driver::record::{self, Failure};
use crate::frontend::{LogEntry, NOT_SELECTED, Stats};
use crate::regalloc::allocators::{self, Allocator};
use crate::regalloc::loops::unroll::Unrolling;
use crate::regalloc::problem::{Block, Inst, Problem, Restriction};

pub struct Session {
    options: Options,
    restriction: Restriction,
    log: Option<File>,
    targets: Vec<Result<Target, Refusal>>,
    /// An unsupported target is worth one warning, and not one for each function.
    has_warned_of_target: bool,
    progress: Progress,
}

/// What has been asked of the pass for the function at hand.
#[derive(Default)]
struct Progress {
    is_prepared: bool,
    is_relieved: bool,
    is_unrolled: bool,
    /// The last reply's, if that was a [`Reply::Repeat`].
    unrolling: Option<Unrolling>,
}

/// Why a function was not allocated.
enum Setback {
    Refused(Refusal),
    Fatal(anyhow::Error),
}

impl Session {
    pub fn new(options: Options) -> Result<Self> {
        let log = options.stats.as_ref().map(|path| {
            let file = OpenOptions::new().create(true).append(true).open(path);
            file.with_context(|| format!("cannot write {}", path.display()))
        });
        Ok(Self {
            log: log.transpose()?,
            restriction: options.restriction(),
            options,
            targets: Vec::new(),
            has_warned_of_target: false,
            progress: Progress::default(),
        })
    }

    pub fn add_machine(&mut self, machine: Machine) {
        self.targets.push(Target::new(machine));
    }

    pub fn select(&self, function: &Identity) -> Reply {
        // A bad annotation is reported when the function itself arrives.
        match self.options.choose(&String::from_utf8_lossy(function.name), &function.annotations) {
            Ok(Some(_)) => Reply::Take,
            Ok(None) | Err(_) => Reply::Continue,
        }
    }

    pub fn function(&mut self, function: &Function) -> Result<Reply> {
        let mut entry = LogEntry {
            module: String::from_utf8_lossy(function.identity.module).into_owned(),
            name: String::from_utf8_lossy(function.identity.name).into_owned(),
            allocator: self.options.allocator.name.to_owned(),
            ..LogEntry::default()
        };
        let mut progress = std::mem::take(&mut self.progress);
        let reply = self.decide(function, &mut progress, &mut entry);
        if reply.as_ref().is_ok_and(Reply::awaits_function) {
            self.progress = progress;
        } else if let Some(mut log) = self.log.as_ref() {
            // One write to a file opened for appending cannot be mixed with another's.
            let line = serde_json::to_string(&entry)? + "\n";
            log.write_all(line.as_bytes()).context("cannot write the statistics")?;
        }
        reply.with_context(|| format!("{}: in function `{}`", entry.module, entry.name))
    }

    fn decide(
        &mut self,
        function: &Function,
        progress: &mut Progress,
        entry: &mut LogEntry,
    ) -> Result<Reply> {
        let target = self.targets.get(function.machine).context("its machine is unknown")?;
        let Some(allocator) = self.options.choose(&entry.name, &function.identity.annotations)?
        else {
            entry.fallback = Some(NOT_SELECTED.to_owned());
            return Ok(Reply::Continue);
        };
        entry.allocator = allocator.name.to_owned();
        let lowered = (target.as_ref().map_err(Refusal::clone)).and_then(|target| {
            lower(&entry.name, &function.body, target, !self.options.ignores_frame_code)
        });
        let attempt = (lowered.map_err(Setback::Refused))
            .and_then(|lowered| self.advance(allocator, (function, lowered), progress, entry));
        let cause = match attempt {
            Ok(reply) => return Ok(reply),
            Err(Setback::Fatal(error)) => return Err(error),
            Err(Setback::Refused(refusal)) => entry.fallback.insert(refusal.cause),
        };
        if self.options.strict {
            return Err(anyhow!("{cause}"));
        }
        let is_repeated =
            target.is_err() && std::mem::replace(&mut self.has_warned_of_target, true);
        if !self.options.supervised && !is_repeated {
            let LogEntry { module, name, .. } = entry;
            let warning = format!("{module}: left to greedy: in function `{name}`: {cause}");
            io::stderr()
                .write_all(format!("regatta: warning: {}\n", printable(&warning)).as_bytes())?;
        }
        Ok(Reply::Continue)
    }

    /// Asks for the next thing that is missing, or else allocates.
    fn advance(
        &self,
        allocator: &Allocator,
        (function, mut lowered): (&Function, Lowered),
        progress: &mut Progress,
        entry: &mut LogEntry,
    ) -> Result<Reply, Setback> {
        let tuning = &self.options.tuning;
        tuning.suits(allocator).map_err(Setback::Fatal)?;
        if !progress.is_prepared
            && let Some(reply) = prepare::for_soundness(&lowered)
        {
            progress.is_prepared = true;
            return Ok(reply);
        }
        lowered.problem.goal = tuning.goal_for(function.body.flags.contains(BodyFlags::FOR_SIZE));
        function.timing.iter().for_each(|timing| lowered.add_timing(timing));
        let problem = self.restriction.apply(&lowered.problem);
        let problem = problem.map_err(|invalid| Setback::Fatal(invalid.into()))?;
        if !progress.is_unrolled
            && let Some(plan) = tuning.unrolling(&problem, |inst| can_repeat(&lowered, inst))
        {
            let place =
                |block: Block| lowered.pieces.partition_point(|run| run.end <= block.as_u32());
            let repeats = plan.repeats().map(|(block, times)| (place(block), times)).collect();
            (progress.is_unrolled, progress.unrolling) = (true, Some(plan));
            return Ok(Reply::Repeat(repeats));
        }
        let is_changed = progress.is_prepared || progress.is_relieved || progress.is_unrolled;
        if function.trial.is_none()
            && !is_changed
            && self.wants_trial(allocator, function, &lowered)
        {
            return Ok(Reply::Try);
        }
        if function.timing.is_none() && allocator.runs_a_solver() {
            let classes = lowered.classes().into_iter();
            return Ok(Reply::Time(
                classes.map(|class| lowered.subtarget.class_ids[class]).collect(),
            ));
        }
        let unrolling = progress.unrolling.take();
        let failure =
            match self.allocate(allocator, (function, &lowered), (&problem, unrolling), entry)? {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
        if failure.is_out_of_registers()
            && !std::mem::replace(&mut progress.is_relieved, true)
            && let Some(reply) = prepare::for_relief(&lowered)
        {
            return Ok(reply);
        }
        Err(Setback::of(failure, &lowered))
    }

    /// Greedy would not keep to a restriction on registers. Nor does it get a function on which it
    /// may stop the compiler, or that may be refused: after a trial it no longer gives its usual code.
    fn wants_trial(&self, allocator: &Allocator, function: &Function, lowered: &Lowered) -> bool {
        let may_not_fit = |inst: Inst| {
            let (data, source) = (&lowered.problem.insts[inst], lowered.sources[inst]);
            let is_open_ended =
                source.is_assembly() || ["STACKMAP", "PATCHPOINT"].contains(&source.opcode);
            is_open_ended && !data.operands.is_empty()
        };
        function.has_greedy
            && allocator.takes_incumbent()
            && !self.options.tuning.no_incumbent
            && self.restriction.is_empty()
            && !lowered.problem.insts.keys().any(may_not_fit)
    }

    fn allocate(
        &self,
        allocator: &Allocator,
        (function, lowered): (&Function, &Lowered),
        (problem, unrolling): (&Problem, Option<Unrolling>),
        entry: &mut LogEntry,
    ) -> Result<Result<Reply, Failure>, Setback> {
        let tuning = &self.options.tuning;
        let unrolled = unrolling.map(|plan| plan.apply(problem.clone())).transpose();
        let unrolled = unrolled.map_err(|fault| Setback::Fatal(fault.into()))?;
        let (problem, start) = (unrolled.as_ref().map_or(problem, |u| &u.rotated), Instant::now());
        entry.problem = self.options.with_problems.then(|| problem.clone());
        let recorder = self.options.recorder(&entry.module, &entry.name).map_err(Setback::Fatal)?;
        let result = match &unrolled {
            Some(unrolled) => tuning
                .allocate_unrolled((allocator, &recorder), unrolled)
                .map(|(answer, stats)| (answer, Some(stats))),
            None => {
                let incumbent = function.trial.as_ref().map(|trial| incumbent(lowered, trial));
                tuning.allocate((allocator, &recorder), problem, incumbent.as_ref()).map(|answer| {
                    let stats = || Stats::of(problem, &answer, incumbent.as_ref(), start.elapsed());
                    let stats = self.log.is_some().then(stats);
                    (answer, stats)
                })
            }
        };
        recorder.finish().map_err(Setback::Fatal)?;
        Ok(result.map(|(answer, stats)| {
            let time = stats.as_ref().filter(|_| self.options.supervised).map(|stats| stats.time);
            (entry.nanoseconds, entry.stats) = (time.map(|time| time.as_nanos() as u64), stats);
            let rewrite = rewrite(lowered, &answer.proved);
            Reply::Apply { rewrite, seals_frame: allocator.prices_prologue() }
        }))
    }
}

fn can_repeat(lowered: &Lowered, inst: Inst) -> bool {
    let (source, loop_end) = (lowered.sources[inst], lowered.target.architecture.hardware_loop_end);
    !source.flags.contains(InstructionFlags::UNIQUE)
        && loop_end.is_none_or(|end| !source.opcode.starts_with(end))
}

impl Setback {
    fn of(failure: Failure, lowered: &Lowered) -> Self {
        use allocators::Error::{Invalid, OutOfRegisters, Rejected};
        let opcode = failure.inst().and_then(|inst| Some(lowered.sources.get(inst)?.opcode));
        Self::Refused(Refusal::new(match (&failure, opcode) {
            (Failure::Error(Rejected(_)) | Failure::Crash(_), _) => {
                let advice = record::how_to_save(&lowered.problem.name);
                return Self::Fatal(anyhow!("{failure}; {advice}"));
            }
            (Failure::Setting(_), _) => return Self::Fatal(anyhow!("{failure}")),
            (Failure::Error(OutOfRegisters(_)), Some("INLINEASM" | "INLINEASM_BR")) => {
                "inline assembly needs more registers than exist".to_owned()
            }
            (Failure::Error(Invalid(_) | OutOfRegisters(_)), Some(opcode)) => {
                format!("`{opcode}`: {failure}")
            }
            (_, None) => failure.to_string(),
        }))
    }
}
