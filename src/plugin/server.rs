//! `regatta serve`: answers one pass's requests, until the pass hangs up.
//!
//! After a line of greeting, each message is its length in four little-endian bytes and then its
//! `postcard` encoding, and each request gets one reply.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::Instant;
use std::{process, thread};

use anyhow::{Context, Result, anyhow, bail};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::incumbent::incumbent;
use super::lower::{Lowered, Refusal, lower};
use super::options::Options;
use super::reply::Reply;
use super::request::{BodyFlags, Function, InstructionFlags, Request};
use super::rewrite::rewrite;
use super::target::Target;
use crate::allocators::{self, Allocator};
use crate::frontend::{LogEntry, NOT_SELECTED, Stats};
use crate::problem::{Block, Inst, Restriction};
use crate::record::{self, Failure};
use crate::report::terminal::printable;
use crate::toolchain::plugin::greeting;
use crate::unroll::Unrolling;

pub fn serve() -> Result<()> {
    // Standard output would flush at every newline byte.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut input = io::stdin().lock();
    output.write_all(format!("{}\n", greeting()).as_bytes())?;
    thread::spawn(exit_on_hang_up);
    let (mut server, mut message) = (None, Vec::new());
    while receive(&mut input, &mut message).context("cannot read the plugin's request")? {
        let request = postcard::from_bytes(&message).context("the request is malformed")?;
        let reply = answer(&mut server, request)
            .unwrap_or_else(|error| Reply::Stop(printable(&format!("{error:#}"))));
        let mut bytes = postcard::to_extend(&reply, vec![0; 4])?;
        let length = u32::try_from(bytes.len() - 4)?;
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        output.write_all(&bytes)?;
    }
    Ok(())
}

/// If the compiler is killed, nobody is waiting for the allocation in progress.
fn exit_on_hang_up() {
    let input = io::stdin();
    // A hang-up is reported even when no event is asked for.
    let mut watched = [PollFd::new(&input, PollFlags::empty())];
    if retry_on_intr(|| poll(&mut watched, None)).is_ok() {
        process::exit(0);
    }
}

/// Returns false at the end of the input.
fn receive(input: &mut impl Read, message: &mut Vec<u8>) -> io::Result<bool> {
    let mut length = [0; 4];
    match input.read_exact(&mut length) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
        result => result?,
    }
    message.clear();
    input.take(u32::from_le_bytes(length).into()).read_to_end(message)?;
    Ok(true)
}

fn answer(server: &mut Option<Server>, request: Request) -> Result<Reply> {
    match (request, server.as_mut()) {
        (Request::Options(arguments), _) => {
            *server = Some(Server::new(Options::read(&arguments)?)?)
        }
        (Request::Machine(machine), Some(server)) => server.targets.push(Target::new(machine)),
        (Request::Function(function), Some(server)) => return server.function(&function),
        (_, None) => bail!("the plugin sent no options"),
    }
    Ok(Reply::Continue)
}

struct Server {
    options: Options,
    restriction: Restriction,
    log: Option<File>,
    targets: Vec<Result<Target, Refusal>>,
    /// An unsupported target is worth one warning, and not one for each function.
    has_warned_of_target: bool,
    /// What the last reply asked for, if it was a [`Reply::Repeat`].
    unrolling: Option<Unrolling>,
}

/// Why a function was not allocated.
enum Setback {
    Refused(Refusal),
    Fatal(anyhow::Error),
}

impl Server {
    fn new(options: Options) -> Result<Self> {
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
            unrolling: None,
        })
    }

    fn function(&mut self, function: &Function) -> Result<Reply> {
        let mut entry = LogEntry {
            module: String::from_utf8_lossy(function.module).into_owned(),
            name: String::from_utf8_lossy(function.name).into_owned(),
            allocator: self.options.allocator.name.to_owned(),
            ..LogEntry::default()
        };
        let reply = self.decide(function, &mut entry);
        if let Some(mut log) =
            self.log.as_ref().filter(|_| !matches!(reply, Ok(Reply::Time(_) | Reply::Repeat(_))))
        {
            // One write to a file opened for appending cannot be mixed with another's.
            let line = serde_json::to_string(&entry)? + "\n";
            log.write_all(line.as_bytes()).context("cannot write the statistics")?;
        }
        reply.with_context(|| format!("{}: in function `{}`", entry.module, entry.name))
    }

    fn decide(&mut self, function: &Function, entry: &mut LogEntry) -> Result<Reply> {
        let mut unrolling = self.unrolling.take();
        let target = self.targets.get(function.machine).context("its machine is unknown")?;
        let is_unoptimised = function.body.flags.contains(BodyFlags::UNOPTIMISED);
        if let (true, Ok(target)) = (is_unoptimised, target)
            && let Err(Refusal { cause, needs_optimisation: true }) =
                target.subtarget(&function.body)
        {
            bail!("{cause}, and at -O0 greedy cannot stand in; use -O1 or higher, or stock LLVM");
        }
        let Some(allocator) = self.options.choose(&entry.name, &function.annotations)? else {
            entry.fallback = Some(NOT_SELECTED.to_owned());
            return Ok(Reply::Continue);
        };
        entry.allocator = allocator.name.to_owned();
        let lowered = (target.as_ref().map_err(Refusal::clone))
            .and_then(|target| lower(&entry.name, &function.body, target));
        let attempt = (lowered.map_err(Setback::Refused)).and_then(|lowered| {
            self.allocate(allocator, (function, lowered), &mut unrolling, entry)
        });
        self.unrolling = unrolling.filter(|_| matches!(attempt, Ok(Reply::Repeat(_))));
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

    fn allocate(
        &self,
        allocator: &Allocator,
        (function, mut lowered): (&Function, Lowered),
        unrolling: &mut Option<Unrolling>,
        entry: &mut LogEntry,
    ) -> Result<Reply, Setback> {
        match &function.timing {
            Some(timing) => lowered.add_timing(timing),
            None if allocator.runs_a_solver() => {
                let classes = lowered.classes().into_iter();
                return Ok(Reply::Time(
                    classes.map(|class| lowered.subtarget.class_ids[class]).collect(),
                ));
            }
            None => {}
        }
        let tuning = &self.options.tuning;
        lowered.problem.goal = tuning.goal_for(function.body.flags.contains(BodyFlags::FOR_SIZE));
        let problem = self.restriction.apply(&lowered.problem);
        let problem = problem.map_err(|invalid| Setback::Fatal(invalid.into()))?;
        if unrolling.is_none() {
            let can_repeat =
                |inst: Inst| !lowered.sources[inst].flags.contains(InstructionFlags::UNIQUE);
            *unrolling = tuning.unrolling(&problem, can_repeat);
            if let Some(plan) = unrolling {
                let place =
                    |block: Block| lowered.pieces.partition_point(|run| run.end <= block.as_u32());
                return Ok(Reply::Repeat(
                    plan.repeats().map(|(block, times)| (place(block), times)).collect(),
                ));
            }
        }
        let unrolled = unrolling.as_ref().map(|plan| plan.apply((*problem).clone())).transpose();
        let unrolled = unrolled.map_err(|fault| Setback::Fatal(fault.into()))?;
        let (problem, start) =
            (unrolled.as_ref().map_or(&*problem, |u| &u.rotated), Instant::now());
        entry.problem = self.options.with_problems.then(|| problem.clone());
        let recorder = self.options.recorder(&entry.module, &entry.name).map_err(Setback::Fatal)?;
        let result = match &unrolled {
            Some(unrolled) => tuning
                .allocate_unrolled((allocator, &recorder), unrolled)
                .map(|(answer, stats)| (answer, Some(stats))),
            None => {
                let trial = function.trial.as_ref().filter(|_| allocator.takes_incumbent());
                let incumbent = trial.map(|trial| incumbent(&lowered, trial));
                tuning.allocate((allocator, &recorder), problem, incumbent.as_ref()).map(|answer| {
                    let stats = || Stats::of(problem, &answer, incumbent.as_ref(), start.elapsed());
                    let stats = self.log.is_some().then(stats);
                    (answer, stats)
                })
            }
        };
        recorder.finish().map_err(Setback::Fatal)?;
        let (answer, stats) = result.map_err(|failure| Setback::of(failure, &lowered))?;
        let time = stats.as_ref().filter(|_| self.options.supervised).map(|stats| stats.time);
        (entry.nanoseconds, entry.stats) = (time.map(|time| time.as_nanos() as u64), stats);
        Ok(match answer.yields_to_greedy() {
            true => Reply::Continue,
            false => Reply::Apply {
                rewrite: rewrite(&lowered, &answer.proved),
                seals_frame: allocator.prices_prologue(),
            },
        })
    }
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
