//! Runs llc with the plugin, and reads back what became of each function.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use super::log::LogEntry;
use super::report::NOT_SELECTED;
use super::{Driver, FunctionReport, Outcome};
use crate::regalloc::allocators::{self, Answer, Contest};
use crate::regalloc::occupancy::Occupancy;
use crate::toolchain::files;
use crate::toolchain::llvm::{self, joined};

/// One run of llc under Regatta's supervision.
pub struct PluginRun<'a> {
    pub library: &'a Path,
    pub driver: &'a Driver,
    /// A file for the statistics.
    pub log: &'a Path,
}

impl PluginRun<'_> {
    /// Adds the plugin's flags. With `names`, only those functions are Regatta's.
    pub fn prepare(&self, llc: &mut Command, names: Option<&[&str]>) -> Result<()> {
        let driver = self.driver;
        files::write(self.log, b"")?;
        // The driver may have another allocator, and this process writes the rest itself.
        let flags = driver.options.plugin_flags(&["allocator", "stats-file", "dump", "function"]);
        llc.arg(joined("-load=", self.library)).args(flags);
        if driver.is_allocator_named {
            llc.arg(joined("-regatta-allocator=", driver.allocator.name));
        }
        llc.arg(joined("-regatta-stats=", self.log)).arg("-regatta-option=--supervised");
        if driver.allocator.runs_a_solver() && driver.options.shows_progress() {
            llc.stderr(Stdio::inherit());
        }
        if driver.keeps_occupancy || driver.recorder.is_recording() {
            llc.arg("-regatta-option=--with-problems");
        }
        if let Some(names) = names {
            let path = self.log.with_extension("names.json");
            fs::write(&path, serde_json::to_vec(names)?)?;
            llc.arg(joined("-regatta-option=--names-from=", path));
        }
        Ok(())
    }

    /// Whether `llc`, which lacks the plugin's flags so far, would run the plugin's passes.
    pub fn is_scheduled(&self, mut llc: Command) -> Result<bool> {
        llc.arg(joined("-load=", self.library)).arg("-regalloc=regatta");
        llc.args(["-regatta-only=", "-debug-pass=Structure", "-o=/dev/null"]);
        let passes = llvm::output(&mut llc)?.stderr;
        Ok(String::from_utf8_lossy(&passes).lines().any(|pass| pass.trim().starts_with("Regatta")))
    }

    /// Call it even if llc failed, so that the problem at fault is recorded.
    pub fn reports(&self) -> Result<Vec<FunctionReport>> {
        let unreadable = "cannot read the plugin's statistics";
        let log = fs::read_to_string(self.log).context(unreadable)?;
        let entries = log.lines().map(|line| serde_json::from_str(line).context(unreadable));
        entries.map(|entry| Ok(self.report(entry?))).collect()
    }

    fn report(&self, entry: LogEntry) -> FunctionReport {
        let LogEntry { name, allocator, fallback, mut stats, nanoseconds, problem, .. } = entry;
        // Allocators repeat themselves, so what happened in llc can be watched here.
        if let (Some(problem), Some(allocator)) = (problem, allocators::by_name(&allocator))
            && let parameters = self.driver.options.parameters(None)
            && let Ok(Answer { proved, .. }) =
                self.driver.recorder.allocate(allocator, &problem, parameters)
            && let Some(stats) = stats.as_mut().filter(|_| self.driver.keeps_occupancy)
            && !stats.contest.as_ref().is_some_and(Contest::is_greedys)
        {
            stats.occupancy = Some(Box::new(Occupancy::of(&problem, &proved)));
        }
        let outcome = match (stats, fallback) {
            (Some(mut stats), _) => {
                stats.time = Duration::from_nanos(nanoseconds.unwrap_or(0));
                Outcome::Allocated(stats)
            }
            (None, Some(cause)) if cause != NOT_SELECTED => Outcome::Refused(cause),
            (None, _) => Outcome::NotSelected,
        };
        FunctionReport { name, outcome }
    }
}
