//! Locates the programs of one LLVM release, and runs them to completion.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use anyhow::{Context, Result, bail};

use crate::toolchain::interrupt;

/// Set for the programs that Regatta starts, to catch an `llc` that is a wrapper around Regatta.
const STARTED_BY_REGATTA: &str = "REGATTA_STARTED_TOOL";

#[derive(Clone, Copy, Debug)]
pub struct Llvm {
    pub major: u32,
}

/// A tool ran and reported failure.
#[derive(Debug, thiserror::Error)]
#[error("{program} failed ({status}):\n{}", diagnostics.trim_end())]
pub struct ToolFailure {
    program: String,
    status: ExitStatus,
    diagnostics: String,
}

impl Llvm {
    /// A command for `tool`, such as `llc` or `clang`, from this release.
    pub fn command(self, tool: &str) -> Result<Command> {
        if env::var_os(STARTED_BY_REGATTA).is_some() {
            bail!("the `{tool}` on PATH starts Regatta again; give the wrapper another name");
        }
        let mut command = Command::new(self.find(tool)?);
        command.env(STARTED_BY_REGATTA, "1");
        Ok(command)
    }

    fn find(self, tool: &str) -> Result<PathBuf> {
        let major = self.major;
        let versioned = which::which(format!("{tool}-{major}"));
        let packaged = || which::which(format!("/usr/lib/llvm-{major}/bin/{tool}"));
        let plain = || which::which_all(tool).ok()?.find(|path| self.is_version_of(path));
        versioned.or_else(|_| packaged()).ok().or_else(plain).with_context(|| {
            format!(
                "cannot find `{tool}-{major}`, or an `{tool}` of LLVM {major}, on PATH\n  \
                 help: on Debian, install llvm-{major} and clang-{major}"
            )
        })
    }

    fn is_version_of(self, program: &Path) -> bool {
        let version = capture(Command::new(program).env(STARTED_BY_REGATTA, "1").arg("--version"));
        version.is_ok_and(|said| said.stdout.contains(&format!("version {}.", self.major)))
    }
}

/// A flag with its value attached, which need not be text.
pub fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    OsString::from_iter([flag.as_ref(), value.as_ref()])
}

/// What a tool printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// Runs a tool to its end, whether it fails or not, and collects what it prints.
pub fn output(command: &mut Command) -> Result<Output> {
    interrupt::checkpoint();
    let output = command.output();
    let output =
        output.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    interrupt::follow(output.status);
    Ok(output)
}

/// The same for a tool that has this process's standard streams.
pub fn status(command: &mut Command) -> Result<ExitStatus> {
    command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit());
    Ok(output(command)?.status)
}

/// Runs a tool and returns what it prints. Failure is a [`ToolFailure`].
pub fn capture(command: &mut Command) -> Result<Printed> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = output(command)?;
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    if !output.status.success() {
        return Err(ToolFailure { program, status: output.status, diagnostics: stderr }.into());
    }
    Ok(Printed { stdout: String::from_utf8_lossy(&output.stdout).into_owned(), stderr })
}

/// Runs a tool, and passes on what it prints. Failure is a [`ToolFailure`].
pub fn run(command: &mut Command) -> Result<()> {
    let warnings = capture(command.stdout(Stdio::inherit()))?.stderr;
    Ok(io::stderr().write_all(warnings.as_bytes())?)
}
