//! Runs a compiled program, which may be miscompiled: it may crash, hang, fork or print forever.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::toolchain::interrupt;

const MAX_OUTPUT_MIB: u64 = 256;
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// How to run a program, the same for every build of it.
pub struct Invocation {
    pub arguments: Vec<OsString>,
    /// Standard input is empty otherwise: a terminal could not be replayed.
    pub stdin: Option<PathBuf>,
    pub time_limit: Duration,
    /// QEMU, for a program of another architecture.
    pub emulator: Option<Emulator>,
}

pub struct Emulator {
    pub program: PathBuf,
    pub flags: &'static [&'static str],
}

/// All that is observed of a run.
#[derive(Debug, PartialEq, Eq)]
pub struct Behaviour {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Killed(i32),
    OutOfTime,
    TooMuchOutput,
}

impl Invocation {
    /// Runs `executable` in a process group of its own, none of which outlives this call.
    pub fn run(&self, executable: &Path) -> Result<Behaviour> {
        Ok(self.run_timed(executable)?.0)
    }

    /// The same, with the wall time that it took.
    pub fn run_timed(&self, executable: &Path) -> Result<(Behaviour, Duration)> {
        let emulator = self.emulator.as_ref();
        let mut command = Command::new(emulator.map_or(executable, |emulator| &emulator.program));
        // Builds must not differ merely by printing their own name.
        match emulator {
            Some(emulator) => command.args(emulator.flags).args(["-0", "program"]).arg(executable),
            None => command.arg0("program"),
        };
        self.run_command(command, self.time_limit)
    }

    /// The same for `command`, such as a profiler's, to which the program's arguments are added.
    pub fn run_command(
        &self,
        mut command: Command,
        time_limit: Duration,
    ) -> Result<(Behaviour, Duration)> {
        let outputs = [tempfile::tempfile()?, tempfile::tempfile()?];
        let stdin = match &self.stdin {
            Some(path) => {
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?.into()
            }
            None => Stdio::null(),
        };
        command.args(&self.arguments).process_group(0);
        command.stdin(stdin).stdout(outputs[0].try_clone()?).stderr(outputs[1].try_clone()?);

        let start = Instant::now();
        let child = interrupt::defer(|| command.spawn());
        let child =
            child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let ending = Self::watch(&mut ProcessGroup(child), &outputs, time_limit)?;
        let time = start.elapsed();
        interrupt::checkpoint();
        let [stdout, stderr] = outputs.map(contents);
        Ok((Behaviour { ending, stdout: stdout?, stderr: stderr? }, time))
    }

    fn watch(
        ProcessGroup(leader): &mut ProcessGroup,
        [stdout, stderr]: &[File; 2],
        time_limit: Duration,
    ) -> Result<Ending> {
        let start = Instant::now();
        loop {
            if let Some(status) = leader.try_wait()? {
                let killed = || Ending::Killed(status.signal().unwrap_or_default());
                return Ok(status.code().map_or_else(killed, Ending::Exited));
            }
            if start.elapsed() > time_limit {
                return Ok(Ending::OutOfTime);
            }
            if stdout.metadata()?.len() + stderr.metadata()?.len() > MAX_OUTPUT_MIB << 20 {
                return Ok(Ending::TooMuchOutput);
            }
            // This sees the end to within a thousandth of the run, which is enough for timing.
            thread::sleep((start.elapsed() / 1000).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL));
        }
    }
}

impl Behaviour {
    /// The first way in which this run departs from `expected`, greedy's.
    pub fn difference(&self, expected: &Self) -> Option<String> {
        if self.ending != expected.ending {
            return Some(format!("it {}, where greedy's {}", self.ending, expected.ending));
        }
        let stdout = first_difference("standard output", &self.stdout, &expected.stdout);
        stdout.or_else(|| first_difference("standard error", &self.stderr, &expected.stderr))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Killed(signal) => match signal_hook::low_level::signal_name(signal) {
                Some(name) => write!(f, "was killed by {name}"),
                None => write!(f, "was killed by signal {signal}"),
            },
            Self::OutOfTime => write!(f, "exceeded the time limit"),
            Self::TooMuchOutput => write!(f, "printed more than {MAX_OUTPUT_MIB} MiB"),
        }
    }
}

fn first_difference(stream: &str, actual: &[u8], expected: &[u8]) -> Option<String> {
    let common = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let line = 1 + memchr::memchr_iter(b'\n', &actual[..common]).count();
    let start = memchr::memrchr(b'\n', &actual[..common]).map_or(0, |newline| newline + 1);
    let show = |output: &[u8]| {
        let line =
            output[start..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        format!("\"{}\"", line[..line.len().min(100)].escape_ascii())
    };
    (actual != expected).then(|| {
        format!("line {line} of {stream} is {}, where greedy's is {}", show(actual), show(expected))
    })
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A group's leader. The whole group is killed when this is dropped.
struct ProcessGroup(Child);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Both calls fail only if nothing is left to kill or to wait for.
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}
