//! Runs a tool or a corpus program. A miscompiled one may never end, so each has a time limit.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use wait_timeout::ChildExt;

const TOOL_TIME_LIMIT: Duration = Duration::from_secs(900);

pub fn run_tool(command: &mut Command) -> Result<Vec<u8>> {
    run(command, TOOL_TIME_LIMIT)
}

/// The standard output of `command`, which must succeed in time.
pub fn run(command: &mut Command, time_limit: Duration) -> Result<Vec<u8>> {
    let (mut child, output) = start(command)?;
    let Some(status) = child.wait_timeout(time_limit)? else {
        child.kill()?;
        child.wait()?;
        bail!("still running after {time_limit:?}: {command:?}");
    };
    output.check(status, command)?;
    contents(&output.stdout)
}

/// Files, unlike pipes, need no thread to drain them while we wait.
pub(crate) struct Output {
    stdout: File,
    stderr: File,
}

impl Output {
    pub(crate) fn check(&self, status: ExitStatus, command: &Command) -> Result<()> {
        ensure!(status.success(), "{status}: {command:?}\n{}", self.messages()?.trim_end());
        Ok(())
    }

    pub(crate) fn messages(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&contents(&self.stderr)?).into_owned())
    }
}

pub(crate) fn start(command: &mut Command) -> Result<(Child, Output)> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let child = command
        .spawn()
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    Ok((child, Output { stdout, stderr }))
}

fn contents(mut file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
