//! Runs a toolchain's programs to completion.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};

use anyhow::{Context, Result};

use crate::toolchain::interrupt;

/// A tool ran and reported failure.
#[derive(Debug, thiserror::Error)]
#[error("{program} failed ({status}):\n{}", diagnostics.trim_end())]
pub struct ToolFailure {
    program: String,
    status: ExitStatus,
    diagnostics: String,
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
    let Output { stdout, stderr, .. } = succeed(command)?;
    let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    Ok(Printed { stdout, stderr })
}

/// The same for standard output that need not be text.
pub fn capture_bytes(command: &mut Command) -> Result<Vec<u8>> {
    Ok(succeed(command)?.stdout)
}

fn succeed(command: &mut Command) -> Result<Output> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = output(command)?;
    if !output.status.success() {
        let diagnostics = String::from_utf8_lossy(&output.stderr).into_owned();
        return Err(ToolFailure { program, status: output.status, diagnostics }.into());
    }
    Ok(output)
}

/// Runs a tool, and passes on what it prints. Failure is a [`ToolFailure`].
pub fn run(command: &mut Command) -> Result<()> {
    let warnings = capture(command.stdout(Stdio::inherit()))?.stderr;
    Ok(io::stderr().write_all(warnings.as_bytes())?)
}
