//! One module's route: through text, through the plugin, or to stock llc.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};

use super::plugin_run::PluginRun;
use super::text_run::TextRun;
use super::{Driver, FunctionReport, ModuleReport, Options};
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::frontend::text::{self, ErrorKind};
use crate::regalloc::allocators::Allocator;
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
pub(super) struct Obstacle(String);

impl Obstacle {
    pub(super) fn to(llc: &Llc, reason: impl Into<String>) -> anyhow::Error {
        anyhow!(Self(reason.into())).context(llc.source.name.clone())
    }
}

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
        let attempt = match backend {
            Backend::Stock(allocator) if !self.llc.is_stopped_at_greedy() => {
                return self.llc.run_stock(allocator, output).map(|()| self.report(Vec::new()));
            }
            Backend::Stock(allocator) | Backend::RoundTrip(allocator) => self
                .text(self.driver)
                .compile(&|_| false, allocator, output)
                .map(|all| self.report(all)),
            Backend::Regatta => self.route(self.driver, None, output),
            Backend::Only(names) => self.route(self.driver, Some(names), output),
            Backend::Allocator(allocator) => {
                self.route(&self.driver.with_allocator(allocator), None, output)
            }
        };
        attempt.or_else(|error| {
            let may_fall_back = !self.driver.options.strict && !self.llc.is_stopped_at_greedy();
            let fallback = Some(self.limit_behind(&error).filter(|_| may_fall_back).ok_or(error)?);
            self.llc.run_stock(GREEDY, output)?;
            Ok(ModuleReport { fallback, ..self.report(Vec::new()) })
        })
    }

    /// With `names`, only those functions are Regatta's.
    fn route(
        &self,
        driver: &Driver,
        names: Option<&[&str]>,
        output: &Path,
    ) -> Result<ModuleReport> {
        let is_ir = self.llc.source.language == Language::Ir;
        let selection = |name: &str| names.is_none_or(|names| names.contains(&name));
        let by_text = |driver| self.text(driver).compile(&selection, GREEDY, output);
        let by_plugin = || self.through_plugin(driver, names, output);
        // Only the plugin knows latencies and annotations.
        let has_patterns = !driver.options.only.is_empty();
        let is_newer_mir = self.llc.is_stopped_at_greedy() && self.llc.llvm.major != LLVM_MAJOR;
        let prefers_plugin =
            (driver.allocator.schedules() && is_ir) || has_patterns || is_newer_mir;
        if self.front_end.map_or(prefers_plugin, |chosen| chosen == FrontEnd::Plugin) {
            return by_plugin();
        }
        ensure!(!has_patterns, "`--only` needs the plugin");
        if self.front_end.is_some() || !is_ir || self.llc.flags.obstacle.is_some() {
            return Ok(self.report(by_text(driver)?));
        }
        // An attempt that the plugin may replace must leave no problems or dumps.
        let unrecorded = Driver { recorder: Arc::default(), ..driver.clone() };
        let is_rehearsal = driver.recorder.is_recording();
        let library = || Options::plugin().library(self.llc.llvm);
        match by_text(if is_rehearsal { &unrecorded } else { driver }) {
            Err(error) if is_limit_of_text(&error) => {
                let reason = self.limit_behind(&error).unwrap_or_default();
                let neither = |why| format!("{reason}, which needs the plugin, but {why:#}");
                library().map_err(|why| Obstacle::to(&self.llc, neither(why)))?;
                by_plugin()
            }
            // Only through the plugin does greedy give the code that stock llc does.
            Ok(all) if all.iter().any(FunctionReport::is_refused) && library().is_ok() => {
                by_plugin()
            }
            _ if is_rehearsal => Ok(self.report(by_text(driver)?)),
            result => Ok(self.report(result?)),
        }
    }

    fn through_plugin(
        &self,
        driver: &Driver,
        names: Option<&[&str]>,
        output: &Path,
    ) -> Result<ModuleReport> {
        let (llc, name) = (&self.llc, || self.llc.source.name.clone());
        if let Some(obstacle) = &llc.flags.obstacle {
            return Err(Obstacle::to(llc, obstacle));
        }
        let library = &Options::plugin().library(llc.llvm)?;
        let run = PluginRun { library, driver, log: &llc.scratch_file("stats.jsonl") };
        // MIR that is given to us is guarded and repaired whichever front end allocates it.
        let command = || match llc.is_stopped_at_greedy() {
            true => llc.resume(&self.text(driver).guarded_input()?, Resume::BeforeAllocator),
            false => llc.on_source(),
        };
        let mut prepared = command()?;
        run.prepare(&mut prepared, names)?;
        let (emitted, reports) = (llc.emit(&mut prepared, output), run.reports());
        if reports.as_ref().is_ok_and(Vec::is_empty) && !run.is_scheduled(command()?)? {
            // Stock llc tells bad input from a back end that ignores or refuses `-regalloc=`.
            llc.run_stock(GREEDY, output).with_context(name)?;
            return Err(Obstacle::to(
                llc,
                "the target is not supported: it takes no other allocator",
            ));
        }
        emitted.with_context(name)?;
        Ok(ModuleReport { used_plugin: true, lacks_remarks: false, ..self.report(reports?) })
    }

    fn text<'r>(&'r self, driver: &'r Driver) -> TextRun<'r> {
        TextRun { driver, llc: &self.llc, mir: &self.mir }
    }

    fn report(&self, functions: Vec<FunctionReport>) -> ModuleReport {
        let (name, flags) = (self.llc.source.name.clone(), &self.llc.flags);
        let lacks_remarks = flags.common.iter().any(|flag| asks_for_remarks(flag))
            && functions.iter().any(FunctionReport::is_allocated);
        ModuleReport { name, functions, lacks_remarks, ..ModuleReport::default() }
    }

    /// One line, if `error` is a limit of Regatta's and not a fault.
    fn limit_behind(&self, error: &anyhow::Error) -> Option<String> {
        let is_ir = self.llc.source.language == Language::Ir;
        match (error.downcast_ref::<text::Error>(), error.downcast_ref()) {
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
}

/// Whether llc's `flag` may ask for the remarks of the pass `regalloc`.
fn asks_for_remarks(flag: &OsStr) -> bool {
    let flag = flag.to_string_lossy();
    let option = flag.trim_start_matches('-').split('=').next();
    matches!(option, Some("pass-remarks-missed" | "pass-remarks-output"))
}

/// Whether the plugin may succeed where text has failed with `error`.
fn is_limit_of_text(error: &anyhow::Error) -> bool {
    error.is::<Obstacle>()
        || error.downcast_ref().is_some_and(|error: &text::Error| match error.kind() {
            ErrorKind::LostInText => true,
            ErrorKind::Unsupported => error.is_in_function(),
            ErrorKind::Malformed | ErrorKind::Internal => false,
        })
}
