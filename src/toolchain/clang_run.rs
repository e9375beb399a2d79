//! Runs a clang command with the plugin in each job that its [`Plan`] names.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};

use super::Llvm;
use super::clang_jobs::{Job, Listing};
use super::clang_plan::{Lld, Loading, Plan};
use super::llvm::{self, joined};
use super::plugin::Plugin;
use crate::toolchain::interrupt::{self, TemporaryDirectory};

#[derive(Clone, Copy)]
pub struct ClangRun<'a> {
    pub llvm: Llvm,
    pub plugin: &'a Plugin,
    /// `clang` or `clang++`.
    pub driver: &'a str,
    pub arguments: &'a [OsString],
    /// For LLVM, once the plugin is loaded.
    pub options: &'a [OsString],
}

impl ClangRun<'_> {
    /// Returns clang's exit status, unless this process becomes clang.
    pub fn run(&self, plan: &Plan) -> Result<ExitCode> {
        if plan.is_in_process || (plan.loading.is_none() && plan.lld.is_none()) {
            interrupt::checkpoint();
            return Err(self.command(plan)?.exec())
                .with_context(|| format!("cannot run {}", self.driver));
        }
        self.wait_for(plan).map(exit_code)
    }

    pub fn wait_for(&self, plan: &Plan) -> Result<ExitStatus> {
        // An interrupted driver would leave its jobs running, and their files behind.
        plan.results.iter().for_each(|result| interrupt::guard_output(result));
        let temporary = TemporaryDirectory::new_in(&env::temp_dir());
        let temporary = temporary.context("cannot create a temporary directory")?;
        let status = if plan.loading == Some(Loading::JobByJob) {
            self.run_jobs(plan, temporary.path(), |job| job.run(temporary.path()))?
        } else {
            let status = llvm::status(self.command(plan)?.env("TMPDIR", temporary.path()))?;
            // What is left is a crash report, to which clang has pointed the user.
            temporary.keep_contents();
            status
        };
        Ok(status)
    }

    fn command(&self, plan: &Plan) -> Result<Command> {
        let mut clang = self.llvm.command(self.driver)?;
        clang.args(self.arguments_for(plan)?);
        Ok(clang)
    }

    /// Regatta's flags go before the user's own.
    fn arguments_for(&self, plan: &Plan) -> Result<Vec<OsString>> {
        let mut flags = Vec::new();
        match plan.loading {
            // A plain `-mllvm` would also reach the assembler, which loads no plugin.
            Some(Loading::EveryJob) => flags.extend(each_after("-Xclang", self.compiler_flags()?)),
            Some(Loading::Compiler) => {
                return Ok([self.arguments, &self.compiler_flags()?].concat());
            }
            Some(Loading::JobByJob) | None => {}
        }
        if let Some(Lld { plugin, substitute }) = &plan.lld {
            let options = [joined("-load=", plugin)].into_iter().chain(self.options.to_vec());
            flags.extend(each_after("-Xlinker", each_after("-mllvm", options)));
            flags.extend(substitute.iter().map(|program| joined("--ld-path=", program)));
        }
        Ok([&flags, self.arguments].concat())
    }

    fn compiler_flags(&self) -> Result<Vec<OsString>> {
        let load = ["-load".into(), self.plugin.library(self.llvm)?.into()];
        Ok(load.into_iter().chain(each_after("-mllvm", self.options.to_vec())).collect())
    }

    /// Does the driver's work: its diagnostics, and then `run` on each job until one fails.
    pub fn run_jobs(
        &self,
        plan: &Plan,
        temporary: &Path,
        mut run: impl FnMut(Job) -> Result<ExitStatus>,
    ) -> Result<ExitStatus> {
        let arguments = &self.arguments_for(plan)?;
        let driver = || -> Result<Command> {
            let mut clang = self.llvm.command(self.driver)?;
            clang.env("TMPDIR", temporary);
            Ok(clang)
        };
        let mut status = llvm::status(driver()?.arg("-fdriver-only").args(arguments))?;
        for mut job in Listing::of(driver()?, arguments)?.jobs {
            if !status.success() {
                break;
            }
            if plan.loading == Some(Loading::JobByJob) && job.is_within_reach() {
                job.0.extend(self.compiler_flags()?);
            }
            status = run(job)?;
        }
        Ok(status)
    }
}

/// What a shell would make of `status`.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}

fn each_after(
    flag: &'static str,
    words: impl IntoIterator<Item = OsString>,
) -> impl Iterator<Item = OsString> {
    words.into_iter().flat_map(move |word| [flag.into(), word])
}
