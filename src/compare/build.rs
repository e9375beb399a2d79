//! One allocator's build of a program, and all that can be read from it without a run.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::execution::Runnable;
use super::listing::markers::{self, Addresses};
use super::listing::{self, Dialect, plain_name};
use super::report::{Figures, Firmware, Run, Version};
use crate::driver::{ModuleReport, Outcome};
use crate::toolchain::{Llvm, files, llvm};

pub struct Build<'a> {
    pub(super) name: &'static str,
    pub(super) compile_time: Duration,
    pub(super) units: Vec<Unit>,
    pub(super) program: Box<dyn Runnable + 'a>,
    pub(super) run: Option<Run>,
    pub(super) firmware: Option<Firmware>,
}

/// A module that has been compiled.
pub(super) struct Unit {
    /// The same in every build. Its markers carry it.
    pub id: usize,
    pub report: ModuleReport,
    pub functions: Vec<Version>,
}

impl Build<'_> {
    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.units.iter().flat_map(|unit| &unit.functions)
    }

    pub fn reports(&self) -> impl Iterator<Item = &ModuleReport> {
        self.units.iter().map(|unit| &unit.report)
    }

    /// One line for each thing that went to greedy against the user's wishes.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let warnings = self.reports().flat_map(ModuleReport::warnings);
        warnings.map(|warning| format!("{}: {warning}", self.name))
    }
}

/// A unit's assembly.
pub(super) struct Assembly<'a> {
    pub unit: usize,
    pub path: &'a Path,
    pub dialect: &'a dyn Dialect,
    /// What llvm-mc must be told beyond the dialect's own flags.
    pub flags: &'a [&'a str],
}

impl Assembly<'_> {
    pub fn read(&self) -> Result<Vec<listing::Function>> {
        listing::parse(&String::from_utf8_lossy(&files::read(self.path)?), self.dialect)
    }

    /// Makes an object with a marker at both ends of each function of `code`, and if need be at
    /// each instruction.
    pub fn assemble(
        &self,
        llvm: Llvm,
        code: &[listing::Function],
        marks_instructions: bool,
        object: &Path,
    ) -> Result<()> {
        let mut lines: BTreeSet<usize> = code.iter().flat_map(|function| function.bounds).collect();
        let instructions =
            code.iter().filter(|_| marks_instructions).flat_map(listing::Function::instructions);
        lines.extend(instructions.map(|instruction| instruction.line));
        let source = self.path.with_extension("marked.s");
        files::write(&source, &markers::insert(&files::read(self.path)?, self.unit, &lines))?;
        let mut assembler = llvm.command("llvm-mc")?;
        assembler.args(self.dialect.syntax().assembler_flags).args(self.flags).arg("-filetype=obj");
        llvm::run(assembler.arg(source).arg("-o").arg(object))
    }
}

impl Unit {
    /// `object` has been assembled from `code`. `times` are those of LLVM's allocator, by function.
    pub fn new(
        id: usize,
        mut report: ModuleReport,
        code: Vec<listing::Function>,
        object: &Path,
        times: &FxHashMap<String, Duration>,
    ) -> Result<Self> {
        let addresses = Addresses::read(object)?;
        let times: FxHashMap<_, _> = times.iter().map(|(name, &t)| (plain_name(name), t)).collect();
        let outcomes = report.functions.iter_mut().map(|f| (plain_name(&f.name), &mut f.outcome));
        let mut outcomes: FxHashMap<_, _> = outcomes.collect();
        let version = |code: listing::Function| {
            let mut time = times.get(code.name.as_str()).copied().unwrap_or_default();
            let (mut fallback, mut occupancy) = (report.fallback.clone(), None);
            match outcomes.remove(code.name.as_str()) {
                Some(Outcome::Allocated(stats)) => {
                    (time, occupancy) = (stats.time, stats.occupancy.take());
                }
                Some(Outcome::Refused(cause)) => fallback = Some(cause.clone()),
                Some(Outcome::NotSelected) | None => {}
            }
            let [start, end] = code.bounds.map(|line| addresses.of(id, line).unwrap_or(0));
            let figures = Figures::of(&code, end.saturating_sub(start), time);
            Version { figures, fallback, code, executions: None, occupancy }
        };
        let functions = code.into_iter().map(version).collect();
        Ok(Self { id, report, functions })
    }
}
