//! One module's route: through text, through the plugin, or to stock llc.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};

use super::plugin_run::PluginRun;
use super::text::{self, Selection};
use super::{Driver, FunctionReport, ModuleReport, Options};
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::frontend::text::{self as mir, ErrorKind};
use crate::regalloc::allocators::Allocator;
use crate::toolchain::ToolFailure;
use crate::toolchain::llc::{GREEDY, Language, Llc, Resume};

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
    /// Regatta for every function, with this allocator in place of that of the options.
    Allocator(&'static Allocator),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum FrontEnd {
    /// Stop llc, rewrite its MIR, and resume
    Text,
    /// Allocate inside llc
    Plugin,
}

/// Something outside any one function that keeps Regatta from a module.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Obstacle(String);

/// One module, which may be compiled many times over but is taken to MIR only once.
pub struct Job<'a> {
    driver: &'a Driver,
    llc: Llc,
    /// `None` for text, or the plugin where text cannot carry the module.
    front_end: Option<FrontEnd>,
    mir: OnceLock<String>,
}

impl<'a> Job<'a> {
    pub fn new(driver: &'a Driver, llc: Llc, front_end: Option<FrontEnd>) -> Self {
        Self { driver, llc, front_end, mir: OnceLock::new() }
    }

    /// Without `--strict`, a module that no front end can take goes to stock llc.
    pub fn compile(&self, backend: Backend, output: &Path) -> Result<ModuleReport> {
        let mut report =
            ModuleReport { name: self.llc.source.name.clone(), ..ModuleReport::default() };
        let attempt = match backend {
            Backend::Stock(allocator) if !self.llc.is_stopped_at_greedy() => {
                return self.llc.run_stock(allocator, output).map(|()| report);
            }
            Backend::Stock(allocator) | Backend::RoundTrip(allocator) => {
                self.through_text(self.driver, None, allocator, output).map(|f| (f, false))
            }
            Backend::Regatta => self.with_regatta(self.driver, None, output),
            Backend::Only(names) => self.with_regatta(self.driver, Some(names), output),
            Backend::Allocator(allocator) => {
                self.with_regatta(&self.driver.with_allocator(allocator), None, output)
            }
        };
        match attempt {
            Ok(outcome) => (report.functions, report.used_plugin) = outcome,
            Err(error) => {
                report.fallback = Some(self.reason_to_fall_back(error)?);
                self.llc.run_stock(GREEDY, output)?;
            }
        }
        Ok(report)
    }

    /// Also says whether it took the plugin.
    fn with_regatta(
        &self,
        driver: &Driver,
        names: Option<&[&str]>,
        output: &Path,
    ) -> Result<(Vec<FunctionReport>, bool)> {
        let library = || Options::plugin().library(self.llc.llvm);
        // Only the plugin knows latencies.
        let schedules = driver.allocator.schedules() && self.llc.source.language == Language::Ir;
        let library = if self.front_end.map_or(schedules, |chosen| chosen == FrontEnd::Plugin) {
            self.check_obstacle(self.llc.flags.obstacle.as_deref())?;
            library()?
        } else {
            let selection = |name: &str| names.is_none_or(|names| names.contains(&name));
            let by_text = |driver| {
                let needs_plugin = !self.driver.options.only.is_empty();
                self.check_obstacle(
                    needs_plugin.then_some("`--only` goes by annotations, which text ignores"),
                )?;
                self.through_text(driver, Some(&selection), GREEDY, output)
            };
            // An attempt that the plugin may replace must leave no problems or dumps.
            let is_rehearsal = driver.recorder.is_recording() && self.may_turn_to_plugin();
            let unrecorded = Driver { recorder: Arc::default(), ..driver.clone() };
            match by_text(if is_rehearsal { &unrecorded } else { driver }) {
                Err(error) if self.plugin_can_make_up_for(&error) => {
                    library().map_err(|trouble| self.neither(&error, &trouble))?
                }
                // Only through the plugin does greedy give the code that stock llc does.
                Ok(functions)
                    if self.may_turn_to_plugin()
                        && functions.iter().any(FunctionReport::is_refused)
                        && library().is_ok() =>
                {
                    library()?
                }
                _ if is_rehearsal => return Ok((by_text(driver)?, false)),
                result => return Ok((result?, false)),
            }
        };
        let run =
            PluginRun { library: &library, driver, log: &self.llc.scratch_file("stats.jsonl") };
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
        self.llc.source.language == Language::Ir
            && self.front_end.is_none()
            && self.llc.flags.obstacle.is_none()
    }

    /// The error for a module that text cannot carry, where there is `trouble` with the plugin.
    fn neither(&self, error: &anyhow::Error, trouble: &anyhow::Error) -> anyhow::Error {
        let reason = self.reason_of(error).unwrap_or_default();
        let obstacle = Obstacle(format!("{reason}, which needs the plugin, but {trouble:#}"));
        anyhow!(obstacle).context(self.llc.source.name.clone())
    }

    fn through_plugin(
        &self,
        run: &PluginRun,
        names: Option<&[&str]>,
        output: &Path,
    ) -> Result<Vec<FunctionReport>> {
        let mut llc = self.llc_for_plugin()?;
        run.prepare(&mut llc, names)?;
        let (emitted, reports) = (self.llc.emit(&mut llc, output), run.reports());
        if reports.as_ref().is_ok_and(Vec::is_empty) && !run.is_scheduled(self.llc_for_plugin()?)? {
            // Stock llc tells bad input from a back end that ignores or refuses `-regalloc=`.
            self.llc.run_stock(GREEDY, output).with_context(|| self.llc.source.name.clone())?;
            self.check_obstacle(Some("the target is not supported: it takes no other allocator"))?;
        }
        emitted.with_context(|| self.llc.source.name.clone()).and(reports)
    }

    fn llc_for_plugin(&self) -> Result<Command> {
        if !self.llc.is_stopped_at_greedy() {
            return self.llc.on_source();
        }
        // MIR that is given to us is guarded and repaired whichever front end allocates it.
        self.check_flags()?;
        self.llc.resume(&self.unallocated()?.text, Resume::BeforeAllocator)
    }

    /// Gives the error back if stock llc is not to make up for it.
    fn reason_to_fall_back(&self, error: anyhow::Error) -> Result<String> {
        let reason = self.reason_of(&error);
        reason
            .filter(|_| !self.driver.options.strict && !self.llc.is_stopped_at_greedy())
            .ok_or(error)
    }

    /// One line, if `error` is a limit of Regatta's and not a fault.
    fn reason_of(&self, error: &anyhow::Error) -> Option<String> {
        let is_ir = self.llc.source.language == Language::Ir;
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
        driver: &Driver,
        selection: Option<Selection>,
        others: &str,
        output: &Path,
    ) -> Result<Vec<FunctionReport>> {
        self.check_flags()?;
        let module = match selection {
            None => self.unallocated()?,
            Some(selection) => self.allocate(driver, selection)?,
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
        let name = &self.llc.source.name;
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
        let major = self.llc.llvm.major;
        let release = (major != LLVM_MAJOR)
            .then(|| format!("only the MIR of LLVM {LLVM_MAJOR} is supported, not {major}"));
        let obstacles = [&release, &self.llc.flags.obstacle, &self.llc.flags.text_obstacle];
        self.check_obstacle(obstacles.into_iter().find_map(Option::as_deref))?;
        self.check_frame_flags()
    }

    fn check_obstacle(&self, obstacle: Option<&str>) -> Result<()> {
        let Some(obstacle) = obstacle else { return Ok(()) };
        Err(anyhow!(Obstacle(obstacle.to_owned())).context(self.llc.source.name.clone()))
    }

    /// The run of llc that makes MIR records these flags as attributes. Given to the resumed run
    /// alone, they would reserve a register that has been allocated.
    fn check_frame_flags(&self) -> Result<()> {
        let name = &self.llc.source.name;
        for flag in self.llc.flags.common.iter().map(|flag| flag.to_string_lossy()) {
            let option = flag.trim_start_matches('-').split('=').next();
            ensure!(
                !(self.llc.is_stopped_at_greedy()
                    && matches!(option, Some("frame-pointer" | "stackrealign"))),
                "{name}: `{flag}` comes too late for MIR\n  \
                 help: give it only to the run of llc that makes the MIR, which records it"
            );
        }
        Ok(())
    }

    fn allocate(&self, driver: &Driver, selection: Selection) -> Result<text::Output> {
        let module = text::allocate(self.mir()?, driver, selection, None);
        Ok(module.map_err(|error| self.located(error))?)
    }

    fn located(&self, error: mir::Error) -> mir::Error {
        let suffix = if self.llc.is_stopped_at_greedy() { "" } else { " (as MIR)" };
        error.in_file(&format!("{}{suffix}", self.llc.source.name))
    }

    /// The module guarded and repaired, and no more.
    fn unallocated(&self) -> Result<text::Output> {
        self.allocate(self.driver, &|_| false)
    }

    /// The module as greedy would see it.
    fn mir(&self) -> Result<&str> {
        if let Some(text) = self.mir.get() {
            return Ok(text);
        }
        let text = mir::syntax::decode(self.llc.stop_before_greedy()?)
            .map_err(|error| self.located(error))?;
        Ok(self.mir.get_or_init(|| text))
    }

    /// Finishes `mir`, in which `others` is to allocate whatever is still virtual.
    fn resume(&self, mir: &text::Output, others: Option<&str>, output: &Path) -> Result<()> {
        let finished = Resume::AfterPass(mir.architecture.text().last_allocation_pass);
        self.llc.emit(
            &mut self.llc.resume(&mir.text, others.map_or(finished, Resume::Allocating))?,
            output,
        )
    }
}
