//! Compiles one module with llc: as it is, with the plugin, or stopped before greedy and resumed
//! after it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};

use super::plugin_run::PluginRun;
use super::{Llvm, ToolFailure, llvm, plugin};
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::frontend::text::pipeline::{self, FunctionReport, Outcome, Selection, Settings};
use crate::frontend::text::{self as mir, ErrorKind};
use crate::regalloc::allocators::Allocator;

pub const GREEDY: &str = "greedy";

/// Pushed arguments do not survive as text, nor does where a PHI's value is, which debug information
/// needs unless it names registers. The user's `-filetype=null` would print no MIR.
const STOP: [&str; 4] = [
    "-stop-before=greedy",
    "-filetype=asm",
    "-no-x86-call-frame-opt",
    "-experimental-debug-variable-locations=false",
];
/// RISC-V's vector settings must be inserted before the stop. Every run that makes or takes MIR has it.
const EARLY_VECTOR_SETTINGS: &str = "-riscv-vsetvl-after-rvv-regalloc=false";
/// LLVM takes MIR without virtual registers for SSA, and runs this pass in the wrong mode.
const RESUME: &str = "-disable-postra-machine-licm";
/// `-start-before=greedy` names no pass once `-regalloc=` has chosen another.
const BEFORE_OTHER_ALLOCATORS: &str = "-start-after=machine-scheduler";

/// Who allocates, and by which route. LLVM's allocators go by their `-regalloc=` names.
#[derive(Clone, Copy)]
pub enum Backend<'a> {
    /// One run of llc, or the nearest thing to it for an input that is MIR.
    Stock(&'a str),
    /// LLVM's allocator on the text that Regatta would get, which is the like-for-like baseline.
    RoundTrip(&'a str),
    /// Regatta for every function.
    Regatta,
    /// Regatta for the functions named, and greedy for the rest.
    Only(&'a [&'a str]),
    /// Regatta for every function, with this allocator in place of that of the settings.
    Allocator(&'static Allocator),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FrontEnd {
    /// Stop llc, rewrite its MIR, and resume
    Text,
    /// Allocate inside llc
    Plugin,
}

#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    pub path: PathBuf,
    pub language: Language,
    /// Whether llc should read `path` as its standard input, which changes the symbols it emits.
    pub is_piped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Text or bitcode.
    Ir,
    Mir,
}

/// llc's flags, by the run that they apply to.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub common: Vec<OsString>,
    /// The user's `-start-before=` or `-start-after=`.
    pub start: Option<OsString>,
    /// The user's `-stop-before=` or `-stop-after=`.
    pub stop: Option<OsString>,
    /// Only for the run that emits the code.
    pub last: Vec<OsString>,
    /// Why these flags leave Regatta no part to play, if they do.
    pub obstacle: Option<String>,
    /// Why these flags rule out text alone, if they do.
    pub text_obstacle: Option<String>,
    /// `None` for text, or the plugin where text cannot carry the module.
    pub front_end: Option<FrontEnd>,
}

/// What became of a module.
#[derive(Debug, Default)]
pub struct Report {
    pub name: String,
    /// Empty if stock llc compiled the module.
    pub functions: Vec<FunctionReport>,
    /// Why stock llc compiled the whole module, if it did so in Regatta's place.
    pub fallback: Option<String>,
    pub used_plugin: bool,
}

/// Something outside any one function that keeps Regatta from a module.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Obstacle(String);

/// One module, which may be compiled many times over but is taken to MIR only once.
pub struct Job<'a> {
    llvm: Llvm,
    settings: &'a Settings,
    source: Source,
    flags: Flags,
    /// Intermediate files get this path with an extension added.
    scratch: PathBuf,
    mir: OnceLock<String>,
}

impl<'a> Job<'a> {
    pub fn new(
        llvm: Llvm,
        settings: &'a Settings,
        source: Source,
        flags: Flags,
        scratch: PathBuf,
    ) -> Self {
        Self { llvm, settings, source, flags, scratch, mir: OnceLock::new() }
    }

    /// Unless the settings are strict, a module that no front end can take goes to stock llc.
    pub fn compile(&self, backend: Backend, output: &Path) -> Result<Report> {
        let mut report = Report { name: self.source.name.clone(), ..Report::default() };
        let attempt = match backend {
            Backend::Stock(allocator) if !self.is_stopped_at_greedy() => {
                return self.run_stock(allocator, output).map(|()| report);
            }
            Backend::Stock(allocator) | Backend::RoundTrip(allocator) => {
                self.through_text(self.settings, None, allocator, output).map(|f| (f, false))
            }
            Backend::Regatta => self.with_regatta(self.settings, None, output),
            Backend::Only(names) => self.with_regatta(self.settings, Some(names), output),
            Backend::Allocator(allocator) => {
                self.with_regatta(&Settings { allocator, ..self.settings.clone() }, None, output)
            }
        };
        match attempt {
            Ok(outcome) => (report.functions, report.used_plugin) = outcome,
            Err(error) => {
                report.fallback = Some(self.reason_to_fall_back(error)?);
                self.run_stock(GREEDY, output)?;
            }
        }
        Ok(report)
    }

    /// Also says whether it took the plugin.
    fn with_regatta(
        &self,
        settings: &Settings,
        names: Option<&[&str]>,
        output: &Path,
    ) -> Result<(Vec<FunctionReport>, bool)> {
        // Only the plugin knows latencies.
        let schedules = settings.allocator.schedules() && self.source.language == Language::Ir;
        let library = if self.flags.front_end.map_or(schedules, |chosen| chosen == FrontEnd::Plugin)
        {
            self.check_obstacle(self.flags.obstacle.as_deref())?;
            plugin::library(self.llvm)?
        } else {
            let selection = |name: &str| names.is_none_or(|names| names.contains(&name));
            let by_text = |settings| self.through_text(settings, Some(&selection), GREEDY, output);
            // An attempt that the plugin may replace must leave no problems or dumps.
            let is_rehearsal = settings.recorder.is_recording() && self.may_turn_to_plugin();
            let unrecorded = Settings { recorder: Arc::default(), ..settings.clone() };
            match by_text(if is_rehearsal { &unrecorded } else { settings }) {
                Err(error) if self.plugin_can_make_up_for(&error) => {
                    plugin::library(self.llvm).map_err(|trouble| self.neither(&error, &trouble))?
                }
                // Only through the plugin does greedy give the code that stock llc does.
                Ok(functions)
                    if self.may_turn_to_plugin()
                        && functions.iter().any(FunctionReport::is_refused)
                        && plugin::library(self.llvm).is_ok() =>
                {
                    plugin::library(self.llvm)?
                }
                _ if is_rehearsal => return Ok((by_text(settings)?, false)),
                result => return Ok((result?, false)),
            }
        };
        let run = PluginRun { library: &library, settings, log: &self.scratch_file("stats.jsonl") };
        self.through_plugin(&run, names, output).map(|functions| (functions, true))
    }

    fn plugin_can_make_up_for(&self, error: &anyhow::Error) -> bool {
        let is_texts_own = |error: &mir::Error| match error.kind() {
            ErrorKind::LostInText => true,
            ErrorKind::Unsupported => error.is_in_function(),
            ErrorKind::Malformed | ErrorKind::Internal => false,
        };
        (error.downcast_ref().is_some_and(is_texts_own) || error.is::<Obstacle>())
            && self.may_turn_to_plugin()
    }

    fn may_turn_to_plugin(&self) -> bool {
        self.source.language == Language::Ir
            && self.flags.front_end.is_none()
            && self.flags.obstacle.is_none()
    }

    /// The error for a module that text cannot carry, where there is `trouble` with the plugin.
    fn neither(&self, error: &anyhow::Error, trouble: &anyhow::Error) -> anyhow::Error {
        let reason = self.reason_of(error).unwrap_or_default();
        let obstacle = Obstacle(format!("{reason}, which needs the plugin, but {trouble:#}"));
        anyhow!(obstacle).context(self.source.name.clone())
    }

    fn through_plugin(
        &self,
        run: &PluginRun,
        names: Option<&[&str]>,
        output: &Path,
    ) -> Result<Vec<FunctionReport>> {
        let mut llc = self.llc_for_plugin()?;
        run.prepare(&mut llc, names)?;
        let (emitted, reports) = (self.emit(&mut llc, output), run.reports());
        if reports.as_ref().is_ok_and(Vec::is_empty) && !run.is_scheduled(self.llc_for_plugin()?)? {
            // Stock llc tells bad input from a back end that ignores or refuses `-regalloc=`.
            self.run_stock(GREEDY, output).with_context(|| self.source.name.clone())?;
            self.check_obstacle(Some("the target is not supported: it takes no other allocator"))?;
        }
        emitted.with_context(|| self.source.name.clone()).and(reports)
    }

    fn llc_for_plugin(&self) -> Result<Command> {
        if !self.is_stopped_at_greedy() {
            return self.llc_on_source();
        }
        // MIR that is given to us is guarded and repaired whichever front end allocates it.
        self.check_flags()?;
        let mut llc = self.llc_on_text(&self.unallocated()?.text)?;
        llc.arg(BEFORE_OTHER_ALLOCATORS);
        Ok(llc)
    }

    /// Gives the error back if stock llc is not to make up for it.
    fn reason_to_fall_back(&self, error: anyhow::Error) -> Result<String> {
        let reason = self.reason_of(&error);
        reason.filter(|_| !self.settings.strict && !self.is_stopped_at_greedy()).ok_or(error)
    }

    /// One line, if `error` is a limit of Regatta's and not a fault.
    fn reason_of(&self, error: &anyhow::Error) -> Option<String> {
        let is_ir = self.source.language == Language::Ir;
        match (error.downcast_ref::<mir::Error>(), error.downcast_ref()) {
            (Some(error), _) => match error.kind() {
                ErrorKind::Unsupported => Some(error.summary()),
                // MIR that is given to us has suffered the loss already.
                ErrorKind::LostInText if is_ir => Some(error.summary()),
                _ => None,
            },
            (_, Some(Obstacle(reason))) => reason.lines().next().map(str::to_owned),
            _ => None,
        }
    }

    fn through_text(
        &self,
        settings: &Settings,
        selection: Option<Selection>,
        others: &str,
        output: &Path,
    ) -> Result<Vec<FunctionReport>> {
        self.check_flags()?;
        let module = match selection {
            None => self.unallocated()?,
            Some(selection) => self.allocate(settings, selection)?,
        };
        let allocated = module.functions.iter().filter(|f| f.is_allocated()).count();
        let others = module.is_unfinished.then_some(others);
        match self.resume(&module, others, output) {
            Err(error) if error.is::<ToolFailure>() => Err(self.blame(error, allocated, output)),
            result => result.map(|()| module.functions),
        }
    }

    /// Decides why llc could not resume: the text is at fault if greedy fares no better with it.
    fn blame(&self, failure: anyhow::Error, allocated: usize, output: &Path) -> anyhow::Error {
        let name = &self.source.name;
        let with_greedy = || self.resume(&self.unallocated()?, Some(GREEDY), output);
        if allocated > 0 && with_greedy().is_ok() {
            failure.context(format!("{name}: llc rejects what Regatta wrote, which is a bug"))
        } else {
            let obstacle = Obstacle(format!("llc cannot resume from this module's MIR\n{failure}"));
            anyhow!(obstacle).context(name.clone())
        }
    }

    /// Whether the flags and the release allow text.
    fn check_flags(&self) -> Result<()> {
        let major = self.llvm.major;
        let release = (major != LLVM_MAJOR)
            .then(|| format!("only the MIR of LLVM {LLVM_MAJOR} is supported, not {major}"));
        let obstacles = [&release, &self.flags.obstacle, &self.flags.text_obstacle];
        self.check_obstacle(obstacles.into_iter().find_map(Option::as_deref))?;
        self.check_frame_flags()
    }

    fn check_obstacle(&self, obstacle: Option<&str>) -> Result<()> {
        let Some(obstacle) = obstacle else { return Ok(()) };
        Err(anyhow!(Obstacle(obstacle.to_owned())).context(self.source.name.clone()))
    }

    /// The run of llc that makes MIR records these flags as attributes. Given to the resumed run
    /// alone, they would reserve a register that has been allocated.
    fn check_frame_flags(&self) -> Result<()> {
        let name = &self.source.name;
        for flag in self.flags.common.iter().map(|flag| flag.to_string_lossy()) {
            let option = flag.trim_start_matches('-').split('=').next();
            ensure!(
                !(self.is_stopped_at_greedy()
                    && matches!(option, Some("frame-pointer" | "stackrealign"))),
                "{name}: `{flag}` comes too late for MIR\n  \
                 help: give it only to the run of llc that makes the MIR, which records it"
            );
        }
        Ok(())
    }

    fn allocate(&self, settings: &Settings, selection: Selection) -> Result<pipeline::Output> {
        let module = pipeline::allocate(self.mir()?, settings, selection, None);
        Ok(module.map_err(|error| self.located(error))?)
    }

    fn located(&self, error: mir::Error) -> mir::Error {
        let suffix = if self.is_stopped_at_greedy() { "" } else { " (as MIR)" };
        error.in_file(&format!("{}{suffix}", self.source.name))
    }

    /// The module guarded and repaired, and no more.
    fn unallocated(&self) -> Result<pipeline::Output> {
        self.allocate(self.settings, &|_| false)
    }

    /// The module as greedy would see it.
    fn mir(&self) -> Result<&str> {
        if let Some(text) = self.mir.get() {
            return Ok(text);
        }
        let mut path = self.source.path.clone();
        if !self.is_stopped_at_greedy() {
            path = self.scratch_file("virtual.mir");
            llvm::run(
                self.llc_on_source()?.args(STOP).arg(EARLY_VECTOR_SETTINGS).arg("-o").arg(&path),
            )?;
        }
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", self.source.name))?;
        let text = mir::syntax::decode(bytes).map_err(|error| self.located(error))?;
        Ok(self.mir.get_or_init(|| text))
    }

    /// Finishes `mir`, in which `others` is to allocate whatever is still virtual.
    fn resume(&self, mir: &pipeline::Output, others: Option<&str>, output: &Path) -> Result<()> {
        let mut llc = self.llc_on_text(&mir.text)?;
        match others {
            None => llc.arg(format!("-start-after={}", mir.architecture.last_allocation_pass())),
            Some(GREEDY) => llc.arg("-start-before=greedy"),
            Some(name) => llc.arg(BEFORE_OTHER_ALLOCATORS).args(choose(name)),
        };
        self.emit(&mut llc, output)
    }

    fn llc_on_text(&self, mir: &str) -> Result<Command> {
        let path = self.scratch_file("allocated.mir");
        fs::write(&path, mir).with_context(|| format!("cannot write {}", path.display()))?;
        let mut llc = self.llc()?;
        llc.args([RESUME, EARLY_VECTOR_SETTINGS]).arg(path);
        Ok(llc)
    }

    fn run_stock(&self, allocator: &str, output: &Path) -> Result<()> {
        self.emit(self.llc_on_source()?.args(choose(allocator)), output)
    }

    fn emit(&self, llc: &mut Command, output: &Path) -> Result<()> {
        llvm::run(llc.args(&self.flags.stop).args(&self.flags.last).arg("-o").arg(output))
    }

    fn llc_on_source(&self) -> Result<Command> {
        let mut llc = self.llc()?;
        llc.args(&self.flags.start);
        llc.arg(if self.source.language == Language::Mir { "-x=mir" } else { "-x=ir" });
        if self.source.is_piped {
            llc.stdin(File::open(&self.source.path)?);
        } else {
            llc.arg(as_argument(&self.source.path));
        }
        Ok(llc)
    }

    fn llc(&self) -> Result<Command> {
        let mut llc = self.llvm.command("llc")?;
        llc.args(&self.flags.common);
        Ok(llc)
    }

    /// MIR is taken to be greedy's input, unless the user says where else to start.
    fn is_stopped_at_greedy(&self) -> bool {
        self.source.language == Language::Mir && self.flags.start.is_none()
    }

    fn scratch_file(&self, extension: &str) -> PathBuf {
        let mut path = self.scratch.clone().into_os_string();
        path.push(format!(".{extension}"));
        path.into()
    }
}

impl Report {
    /// One line for each thing that went to greedy against the user's wishes.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let name = &self.name;
        let module =
            self.fallback.iter().map(move |why| format!("{name}: left to stock llc: {why}"));
        module.chain(self.functions.iter().filter_map(move |function| match &function.outcome {
            Outcome::Refused(why) => Some(format!("{name}: left to greedy: {}", why.summary())),
            _ => None,
        }))
    }
}

/// Any `-regalloc=`, even greedy's, turns off x86's separate round for tile registers.
fn choose(allocator: &str) -> Option<String> {
    (allocator != GREEDY).then(|| format!("-regalloc={allocator}"))
}

/// `path` in a form that no tool takes for a flag or a response file.
pub fn as_argument(path: &Path) -> PathBuf {
    match path.as_os_str().as_encoded_bytes().first() {
        Some(b'-' | b'@') => Path::new(".").join(path),
        _ => path.to_owned(),
    }
}
