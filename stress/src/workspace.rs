//! A temporary directory, and a record of the commands that ran in it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;
use wait_timeout::ChildExt;

/// Regatta may have to build the plugin first.
const TOOL_LIMIT: Duration = Duration::from_secs(900);
/// Greedy loops for ever on some programs with SVE.
const STOCK_LIMIT: Duration = Duration::from_secs(30);
const RECORD: &str = "commands.sh";

pub struct Workspace(TempDir);

pub struct Ending {
    pub stdout: String,
    /// Unless it succeeded: how it ended, and its standard error.
    pub failure: Option<String>,
}

impl Workspace {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        fs::write(self.path(name), contents).with_context(|| format!("cannot write {name}"))
    }

    /// The standard output of a tool that must succeed.
    pub fn run_tool(&self, command: &mut Command) -> Result<String> {
        let Ending { stdout, failure } = self.run(command, TOOL_LIMIT)?;
        failure.map_or(Ok(stdout), |failure| Err(anyhow!("{command:?}: {failure}")))
    }

    /// Why a tool failed, if it did.
    pub fn try_tool(&self, command: &mut Command) -> Result<Option<String>> {
        Ok(self.run(command, TOOL_LIMIT)?.failure)
    }

    /// The same for stock llc.
    pub fn try_stock(&self, command: &mut Command) -> Result<Option<String>> {
        Ok(self.run(command, STOCK_LIMIT)?.failure)
    }

    /// It is an error only if `command` cannot be started.
    pub fn run(&self, command: &mut Command, time_limit: Duration) -> Result<Ending> {
        self.record(command)?;
        // Files, unlike pipes, need no thread to drain them.
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.path(name));
        command.current_dir(&self.0).stdin(Stdio::null());
        let child = command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn();
        let mut child =
            child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let read = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let failure = match child.wait_timeout(time_limit)? {
            Some(status) if status.success() => None,
            Some(status) => Some(format!("{status}\n{}", read(stderr)?).trim_end().into()),
            None => {
                child.kill()?;
                child.wait()?;
                Some(format!("still running after {time_limit:?}"))
            }
        };
        Ok(Ending { stdout: read(stdout)?, failure })
    }

    pub fn record(&self, command: &Command) -> Result<()> {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        let mut record = File::options().create(true).append(true).open(self.path(RECORD))?;
        Ok(writeln!(record, "{}", shlex::try_join(words.iter().map(|word| &**word))?)?)
    }

    /// Copies every file to `directory`.
    pub fn keep(&self, directory: &Path) -> Result<()> {
        let copy = || {
            fs::create_dir_all(directory)?;
            self.0.path().read_dir()?.try_for_each(|entry| {
                let entry = entry?;
                fs::copy(entry.path(), directory.join(entry.file_name())).map(drop)
            })
        };
        copy().with_context(|| format!("cannot write {}", directory.display()))
    }
}
