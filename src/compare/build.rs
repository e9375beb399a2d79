//! Compiles a program to assembly with one allocator, and reads off all that needs no run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Contender, Lab};
use crate::compare::listing::markers::{self, Addresses};
use crate::compare::listing::{self, plain_name};
use crate::compare::report::{Figures, Run, Version};
use crate::driver::module::Job;
use crate::driver::{ModuleReport, Outcome};
use crate::toolchain::{files, llvm, pass_times};

pub struct Build {
    pub(super) name: &'static str,
    pub(super) units: Vec<Unit>,
    pub(super) run: Option<Run>,
}

pub(super) struct Unit {
    pub report: ModuleReport,
    pub object: PathBuf,
    pub functions: Vec<Version>,
}

impl Build {
    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.units.iter().flat_map(|unit| &unit.functions)
    }

    /// One line for each thing that went to greedy against the user's wishes.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let warnings = self.units.iter().flat_map(|unit| unit.report.warnings());
        warnings.map(|warning| format!("{}: {warning}", self.name))
    }
}

impl Lab<'_> {
    pub(super) fn build(&self, contender: Contender) -> Result<Build> {
        self.progress.set_message(format!("compiling with {}", contender.name()));
        let jobs: Vec<&Job> = self.program.jobs().collect();
        let build_unit = |(index, job)| self.build_unit(contender, index, job);
        if matches!(contender, Contender::Regatta(_)) {
            self.recorder.rewind();
        }
        // Gathering every result first makes the error that is reported the same each time, and
        // functions of one name are recorded in the order in which they arrive.
        let units: Vec<_> = match self.recorder.is_recording() {
            true => jobs.into_iter().enumerate().map(build_unit).collect(),
            false => jobs.into_par_iter().enumerate().map(build_unit).collect(),
        };
        let units = units.into_iter().collect::<Result<_>>()?;
        Ok(Build { name: contender.name(), units, run: None })
    }

    fn build_unit(&self, contender: Contender, index: usize, job: &Job) -> Result<Unit> {
        let path = self.workspace.file(&format!("{}-{index}.s", contender.name()));
        let mut report = job.compile(contender.backend(), &path)?;
        let assembly = files::read(&path)?;
        let code = listing::parse(&String::from_utf8_lossy(&assembly), self.dialect)?;

        let mut lines: BTreeSet<usize> = code.iter().flat_map(|function| function.bounds).collect();
        if self.will_run {
            let instructions = code.iter().flat_map(listing::Function::instructions);
            lines.extend(instructions.map(|instruction| instruction.line));
        }
        let object = self.assemble(&path, &markers::insert(&assembly, index, &lines));
        let object = object.with_context(|| {
            let name = &report.name;
            format!("{name}: cannot assemble llc's output; if it is not for x86-64, give --target")
        })?;
        let addresses = Addresses::read(&object)?;

        let times = pass_times::allocation_times(&path)?;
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
            let [start, end] = code.bounds.map(|line| addresses.of(index, line).unwrap_or(0));
            let figures = Figures::of(&code, end.saturating_sub(start), time);
            Version { figures, fallback, code, executions: None, occupancy }
        };
        let functions = code.into_iter().map(version).collect();
        Ok(Unit { report, object, functions })
    }

    /// Assembles `text` into an object beside `original`.
    fn assemble(&self, original: &Path, text: &[u8]) -> Result<PathBuf> {
        let (source, object) = (original.with_extension("marked.s"), original.with_extension("o"));
        files::write(&source, text)?;
        let mut assembler = self.llvm.command("llvm-mc")?;
        assembler.args(self.dialect.syntax().assembler_flags).arg("-filetype=obj");
        llvm::run(assembler.arg(source).arg("-o").arg(&object))?;
        Ok(object)
    }
}
