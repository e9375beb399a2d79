//! `regatta cc --check-only`: lets stock clang compile, and proves its register allocation.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use crate::diagnostic::printable;
use crate::driver::Options;
use crate::driver::check::{Judge, Recording, Report};
use crate::toolchain::clang_plan::Plan;
use crate::toolchain::clang_run::{ClangRun, exit_code};
use crate::toolchain::{Workspace, files};

#[derive(Args)]
#[command(next_help_heading = "Checking")]
pub struct CheckOptions {
    /// Leave the code exactly as stock clang makes it, and prove its register allocation
    #[arg(long)]
    pub check_only: bool,
    /// With --check-only: append each function's verdict to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    verdicts: Option<PathBuf>,
    /// With --check-only: save each rejected function here [default: in the user's cache]
    #[arg(long, value_name = "DIR")]
    save_cases: Option<PathBuf>,
}

impl CheckOptions {
    /// These options, with `weaker` to fill the gaps. Fails if they do not go with `others`.
    pub fn over(self, weaker: Self, others: &Options) -> Result<Self> {
        let this = Self {
            check_only: self.check_only || weaker.check_only,
            verdicts: self.verdicts.or(weaker.verdicts),
            save_cases: self.save_cases.or(weaker.save_cases),
        };
        let is_idle = !this.check_only && (this.verdicts.is_some() || this.save_cases.is_some());
        ensure!(!is_idle, "`--verdicts` and `--save-cases` need `--check-only`");
        if let Some(word) =
            others.words().iter().find(|word| this.check_only && *word != "--strict")
        {
            bail!("`{}` is for Regatta's allocators, and `--check-only` runs none", word.display());
        }
        Ok(this)
    }

    pub fn run(self, clang: ClangRun, is_strict: bool) -> Result<ExitCode> {
        let ClangRun { llvm, plugin, driver, arguments, .. } = clang;
        let full_plan = || Plan::with_any_allocator(llvm, plugin, driver, arguments);
        let plan = Plan::if_plain(llvm, driver, arguments).map_or_else(full_plan, Ok)?;
        for obstacle in &plan.obstacles {
            ensure!(!is_strict, "{obstacle}");
            eprintln!("regatta: warning: not checked: {}", printable(obstacle));
        }
        let workspace = Workspace::new(None)?;
        let recording = Recording::new(workspace.file("records"))?;
        let status = ClangRun { options: &[recording.flag()], ..clang }.wait_for(&plan)?;
        if !status.success() {
            return Ok(exit_code(status));
        }
        let judged = Judge { case_directory: self.save_cases }.recording(&recording, None);
        let passes = judged.map(Report::new).and_then(|report| {
            self.verdicts.iter().try_for_each(|path| append(path, &report))?;
            if !report.functions.is_empty() {
                // In one write, since a build runs many compilers at once.
                io::stderr().write_all(report.to_string().as_bytes())?;
            }
            Ok(report.passes(is_strict))
        });
        if !matches!(passes, Ok(true)) {
            // A build must not take them for up to date.
            let is_regular = |path: &&PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_file());
            full_plan()?.results.iter().filter(is_regular).try_for_each(fs::remove_file)?;
        }
        Ok(if passes? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn append(path: &Path, report: &Report) -> Result<()> {
    let mut lines = String::new();
    for judgement in &report.functions {
        lines += &(serde_json::to_string(judgement)? + "\n");
    }
    let written = files::open_to_append(path)?.write_all(lines.as_bytes());
    written.with_context(|| format!("cannot write {}", path.display()))
}
