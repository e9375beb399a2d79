//! `regatta serve`: what one pass of the plugin is answered.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use super::failure::{Failure, FailureKind};
use super::function::{FrameCheck, Input, Next, Progress, Supply};
use super::last_round::{Choice, LastRound};
use super::log::LogEntry;
use super::record::{self, Recorder};
use super::report::NOT_SELECTED;
use super::{Driver, Options, Stats, parse_words};
use crate::diagnostic::printable;
use crate::frontend::lower::Lowered;
use crate::frontend::lower::reschedule::Scheduled;
use crate::frontend::packets::finished::{Finished, Formed};
use crate::frontend::plugin::reply::Reply;
use crate::frontend::plugin::request::{Function, Identity, Request};
use crate::frontend::plugin::target::Target;
use crate::frontend::plugin::{connection, incumbent};
use crate::frontend::target::Subtarget;
use crate::regalloc::allocators::{self, Allocator};
use crate::toolchain::files;

const UNASKED: &str = "the plugin sent a function that was not asked for";

/// What Regatta's own commands and tests pass through `-regatta-option=`.
#[derive(Args)]
struct Supervision {
    /// One of Regatta's commands reads the statistics: add times to them, and print no warnings.
    #[arg(long)]
    supervised: bool,
    /// Allocate as if prologues and epilogues destroyed nothing, to test the check that follows them.
    #[arg(long = "ignore-frame-code")]
    ignores_frame_code: bool,
    /// Add each problem to the statistics.
    #[arg(long)]
    with_problems: bool,
    /// A JSON list of the only functions to allocate, whatever else chooses them.
    #[arg(long, value_parser = PathBufValueParser::new().try_map(read_names))]
    names_from: Option<BTreeSet<String>>,
}

#[derive(Args)]
struct ServerOptions {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    supervision: Supervision,
}

struct Session {
    driver: Driver,
    supervision: Supervision,
    log: Option<File>,
    /// Or why it is not supported.
    targets: Vec<Result<Target, String>>,
    /// An unsupported target is worth one warning, and not one for each function.
    has_warned_of_target: bool,
    progress: Progress,
    /// The function that has been allocated, if it has a last round to come.
    unfinished: Option<Unfinished>,
}

struct Unfinished {
    entry: LogEntry,
    round: LastRound,
    choice: Option<Choice>,
}

pub fn serve() -> Result<()> {
    let mut session = None;
    connection::serve(&Options::plugin().greeting(), |request| {
        answer(&mut session, request)
            .unwrap_or_else(|error| Reply::Stop(printable(&format!("{error:#}"))))
    })
}

fn answer(session: &mut Option<Session>, request: Request) -> Result<Reply> {
    match (request, session.as_mut()) {
        (Request::Options(words), _) => {
            if session.insert(Session::new(&words)?).driver.is_allocator_named {
                return Ok(Reply::Detail);
            }
        }
        (Request::Machine(machine), Some(session)) => session.targets.push(Target::new(machine)),
        // A bad annotation is reported when the function itself arrives.
        (Request::Select(function), Some(session))
            if matches!(session.choose(&function), Ok(Some(_))) =>
        {
            return Ok(Reply::Take);
        }
        (Request::Select(_), Some(_)) => {}
        (Request::Function(function), Some(session)) => return session.function(&function),
        (Request::Finished(finished), Some(session)) => return session.choose_packets(&finished),
        (Request::Scheduled(code), Some(session)) => return session.reschedule(&code),
        (Request::Formed(formed), Some(session)) => return session.keep_packets(&formed),
        (_, None) => bail!("the plugin sent no options"),
    }
    Ok(Reply::Continue)
}

impl Session {
    fn new(words: &[&[u8]]) -> Result<Self> {
        let ServerOptions { options, supervision } =
            parse_words(words.iter().map(|word| OsStr::from_bytes(word).into()))?;
        let log = options.stats_file.as_deref().map(files::open_to_append);
        Ok(Self {
            log: log.transpose()?,
            driver: Driver::new(options),
            supervision,
            targets: Vec::new(),
            has_warned_of_target: false,
            progress: Progress::default(),
            unfinished: None,
        })
    }

    /// `None` if the user wants greedy for this function.
    fn choose(&self, function: &Identity) -> Result<Option<&'static Allocator>> {
        let name = String::from_utf8_lossy(function.name);
        if self.supervision.names_from.as_ref().is_some_and(|names| !names.contains(&*name)) {
            return Ok(None);
        }
        let is_cheap = function.is_unoptimised && !self.driver.is_allocator_named;
        let usual = if is_cheap { allocators::UNOPTIMISED } else { self.driver.allocator };
        for annotation in function.annotations.iter().map(|bytes| String::from_utf8_lossy(bytes)) {
            match annotation.strip_prefix("regatta=") {
                Some("greedy") => return Ok(None),
                Some(name) => return Options::allocator_named(name).map(Some),
                None if annotation == "regatta" => return Ok(Some(usual)),
                None => {}
            }
        }
        Ok(self.driver.options.selects(&name).then_some(usual))
    }

    fn function(&mut self, function: &Function) -> Result<Reply> {
        let mut entry = LogEntry {
            module: String::from_utf8_lossy(function.identity.module).into_owned(),
            name: String::from_utf8_lossy(function.identity.name).into_owned(),
            allocator: self.driver.allocator.name.to_owned(),
            ..LogEntry::default()
        };
        let reply = self.decide(function, &mut entry);
        if !reply.as_ref().is_ok_and(Reply::awaits_function) {
            self.progress = Progress::default();
            match &mut self.unfinished {
                Some(unfinished) => mem::swap(&mut unfinished.entry, &mut entry),
                None => self.log(&entry)?,
            }
        }
        reply.with_context(|| entry.place())
    }

    fn log(&self, entry: &LogEntry) -> Result<()> {
        let Some(mut log) = self.log.as_ref() else { return Ok(()) };
        let line = serde_json::to_string(entry)? + "\n";
        log.write_all(line.as_bytes()).context("cannot write the statistics")
    }

    fn choose_packets(&mut self, finished: &Finished) -> Result<Reply> {
        let Unfinished { entry, round, choice } = self.unfinished.as_mut().context(UNASKED)?;
        *choice = round.choose(finished).with_context(|| entry.place())?;
        Ok(Reply::Form(choice.iter().flat_map(|choice| round.propose(choice)).collect()))
    }

    fn keep_packets(&mut self, formed: &[Vec<Formed>]) -> Result<Reply> {
        let Unfinished { entry, round, choice } = self.unfinished.take().context(UNASKED)?;
        let outcome = choice.map(|choice| round.conclude(&entry.name, choice, formed)).transpose();
        let (is_kept, packets) = outcome.with_context(|| entry.place())?.unzip();
        self.finish(entry, &round, |stats| stats.packets = packets.map(Box::new))?;
        Ok(Reply::Keep(is_kept.unwrap_or_default()))
    }

    fn reschedule(&mut self, code: &Scheduled) -> Result<Reply> {
        let Unfinished { entry, mut round, .. } = self.unfinished.take().context(UNASKED)?;
        let (orders, bound) = round.reschedule(&entry.name, code).with_context(|| entry.place())?;
        self.finish(entry, &round, |stats| stats.finished = Some(Box::new(bound)))?;
        Ok(Reply::Order(orders))
    }

    fn finish(
        &self,
        mut entry: LogEntry,
        round: &LastRound,
        add: impl FnOnce(&mut Stats),
    ) -> Result<()> {
        entry.nanoseconds = entry.nanoseconds.map(|_| round.time_spent.as_nanos() as u64);
        entry.stats.as_mut().map(add);
        self.log(&entry)
    }

    fn decide(&mut self, function: &Function, entry: &mut LogEntry) -> Result<Reply> {
        let Some(allocator) = self.choose(&function.identity)? else {
            entry.fallback = Some(NOT_SELECTED.to_owned());
            return Ok(Reply::Continue);
        };
        entry.allocator = allocator.name.to_owned();
        let driver = Driver {
            recorder: Arc::new(self.recorder(entry)?),
            ..self.driver.with_allocator(allocator)
        };
        let subtarget = self.subtarget(function);
        let next =
            subtarget.and_then(|it| Ok((self.advance(&driver, &entry.name, function, &it)?, it)));
        entry.problem = driver.recorder.finish()?.pop();
        Ok(match next {
            Ok((Next::Apply(allocated), subtarget)) => {
                let time = self.supervision.supervised.then_some(allocated.stats.time);
                entry.nanoseconds = time.map(|time| time.as_nanos() as u64);
                self.unfinished = allocated.last_round.map(|allowed| {
                    let (driver, time_spent) = (driver.clone(), allocated.stats.time);
                    let round = LastRound { driver, subtarget, allowed, time_spent };
                    Unfinished { entry: LogEntry::default(), round, choice: None }
                });
                entry.stats = Some(allocated.stats);
                Reply::Apply {
                    rewrite: allocated.rewrite,
                    counts_on_shrink_wrapping: allocator.prices_prologue(),
                    ident: driver.options.ident(allocator),
                    wants_finished: self.unfinished.is_some(),
                }
            }
            Ok((Next::Prepare(preparations) | Next::Relieve(preparations, _), _)) => {
                Reply::Prepare(preparations)
            }
            Ok((Next::Repeat(repeats), _)) => Reply::Repeat(repeats),
            Ok((Next::SupplyIncumbent, _)) => Reply::Try,
            Ok((Next::SupplyTiming(classes), _)) => Reply::Time(classes),
            Err(failure) => return self.leave_to_greedy(function, failure, entry),
        })
    }

    fn subtarget(&mut self, function: &Function) -> Result<Arc<Subtarget>, Failure> {
        let target = self.targets[function.machine].as_mut().map_err(|cause| cause.clone());
        let subtarget = target.and_then(|target| target.subtarget(&function.body));
        subtarget.map_err(|cause| Failure::new(FailureKind::Unsupported, cause))
    }

    fn advance(
        &mut self,
        driver: &Driver,
        name: &str,
        function: &Function,
        subtarget: &Subtarget,
    ) -> Result<Next, Failure> {
        let lift = |lowered: &Lowered| Some(incumbent::lift(lowered, function.trial.as_ref()?));
        let input = Input {
            name,
            function: &function.body,
            subtarget,
            incumbent: match function.trial {
                Some(_) => Supply::Given(&lift),
                None if incumbent::can_try(function) => Supply::OnRequest,
                None => Supply::Unavailable,
            },
            timing: function.timing.as_ref().map_or(Supply::OnRequest, Supply::Given),
            shows_effects: true,
            can_finish: function.can_finish,
            frame_check: if self.supervision.ignores_frame_code {
                FrameCheck::UnderTest
            } else {
                FrameCheck::Present
            },
        };
        driver.advance(&input, &mut self.progress)
    }

    /// Each module is dumped apart, since the compilers of one build know nothing of each other.
    fn recorder(&self, LogEntry { module, name, .. }: &LogEntry) -> Result<Recorder> {
        let options = &self.driver.options;
        let root = options.dump.as_ref().filter(|_| options.inspects(name));
        Recorder::new(record::Request {
            functions: Vec::new(),
            keeps_problems: self.supervision.with_problems,
            dump_directory: root.map(|root| root.join(record::file_name(module))),
        })
    }

    /// Fails if greedy is not to make up for `failure`.
    fn leave_to_greedy(
        &mut self,
        function: &Function,
        failure: Failure,
        entry: &mut LogEntry,
    ) -> Result<Reply> {
        let source =
            failure.inst.and_then(|inst| function.body.instructions().nth(inst.as_u32() as usize));
        let cause = entry.fallback.insert(match (failure.kind, source, &failure.remedy) {
            (FailureKind::Option | FailureKind::Bug, _, None) => bail!("{failure}"),
            (FailureKind::Option | FailureKind::Bug, _, Some(remedy)) => {
                bail!("{failure}; {remedy}")
            }
            (FailureKind::Invalid | FailureKind::OutOfRegisters, Some(source), _) => {
                format!("`{}`: {failure}", source.opcode)
            }
            _ => failure.cause,
        });
        if self.driver.options.strict {
            bail!("{cause}");
        }
        let is_repeated = self.targets[function.machine].is_err()
            && mem::replace(&mut self.has_warned_of_target, true);
        if !self.supervision.supervised && !is_repeated {
            let warning =
                format!("{}: left to greedy: in function `{}`: {cause}", entry.module, entry.name);
            io::stderr()
                .write_all(format!("regatta: warning: {}\n", printable(&warning)).as_bytes())?;
        }
        Ok(Reply::Continue)
    }
}

fn read_names(path: PathBuf) -> Result<BTreeSet<String>> {
    Ok(serde_json::from_slice(&files::read(&path)?)?)
}
