//! Runs a compiled program, which may be miscompiled: it may crash, hang, fork or print forever.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{interrupt, processor};

const MAX_OUTPUT_MIB: u64 = 256;
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// How to run a program, the same for every build of it.
pub struct Invocation {
    pub arguments: Vec<OsString>,
    /// Standard input is empty otherwise: a terminal could not be replayed.
    pub stdin: Option<PathBuf>,
    pub time_limit: Duration,
    /// For a program of another architecture or system.
    pub emulator: Option<Emulator>,
}

pub struct Emulator {
    pub program: PathBuf,
    pub flags: &'static [&'static str],
    pub kind: EmulatorKind,
}

pub enum EmulatorKind {
    /// QEMU, for one process of Linux.
    Process,
    /// QEMU, for a whole microcontroller.
    Board,
    /// With its installation of Windows.
    Wine(PathBuf),
}

impl Emulator {
    /// Without the program's arguments.
    pub fn command(&self, executable: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.args(self.flags);
        match &self.kind {
            // Builds must not differ merely by printing their own name.
            EmulatorKind::Process => command.args(["-0", "program"]),
            EmulatorKind::Board => command
                .args(["-display", "none", "-monitor", "none", "-serial", "none"])
                .args(["-chardev", "stdio,id=console,signal=off"])
                .args(["-semihosting-config", "enable=on,chardev=console,arg=", "-kernel"]),
            // A crash must end the program, and not open a debugger.
            EmulatorKind::Wine(prefix) => command
                .env("WINEPREFIX", prefix)
                .env("WINEDEBUG", "-all")
                .env("WINEDLLOVERRIDES", "mscoree,mshtml,winedbg.exe,winemenubuilder.exe="),
        };
        command.arg(executable);
        command
    }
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

/// A run, and what it took.
pub struct Timed {
    pub behaviour: Behaviour,
    pub wall: Duration,
    /// Its own, and that of the processes that it has waited for.
    pub processor: Duration,
}

impl Invocation {
    pub fn run(&self, executable: &Path) -> Result<Behaviour> {
        self.run_command(self.command(executable), self.time_limit)
    }

    /// Without the program's arguments, which each way of running it adds.
    pub fn command(&self, executable: &Path) -> Command {
        self.emulator.as_ref().map(|emulator| emulator.command(executable)).unwrap_or_else(|| {
            let mut command = Command::new(executable);
            command.arg0("program");
            command
        })
    }

    pub fn run_command(&self, command: Command, time_limit: Duration) -> Result<Behaviour> {
        let [run] = finish([self.start(command)?], time_limit, |_| {})?;
        Ok(run.behaviour)
    }

    /// Starts `command` in a process group of its own, none of which outlives the result.
    pub fn start(&self, mut command: Command) -> Result<Running> {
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
        let leader = interrupt::defer(|| command.spawn());
        let leader =
            leader.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Running { leader, outputs, start })
    }
}

pub struct Running {
    leader: Child,
    outputs: [File; 2],
    start: Instant,
}

/// Waits for all of `runs`. Now and then `observe` gets the process of each that is still going.
pub fn finish<const N: usize>(
    runs: [Running; N],
    time_limit: Duration,
    mut observe: impl FnMut(Pid),
) -> Result<[Timed; N]> {
    let (start, mut runs) = (Instant::now(), runs.map(Some));
    let mut results = [const { None }; N];
    while runs.iter().any(Option::is_some) {
        // This sees the end to within a thousandth of the run, which is enough for timing.
        thread::sleep((start.elapsed() / 1000).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL));
        for (slot, result) in runs.iter_mut().zip(&mut results) {
            let Some(run) = slot else { continue };
            *result = run.poll(time_limit)?;
            match result {
                Some(_) => *slot = None,
                None => observe(Pid::from_child(&run.leader)),
            }
        }
    }
    interrupt::checkpoint();
    Ok(results.map(|result| result.expect("every run has ended")))
}

impl Running {
    fn poll(&mut self, time_limit: Duration) -> Result<Option<Timed>> {
        let (ended, wall) = (self.try_wait()?, self.start.elapsed());
        let [stdout, stderr] = &self.outputs;
        let (ending, processor) = match ended {
            Some((status, time)) => {
                let killed = || Ending::Killed(status.signal().unwrap_or_default());
                (status.code().map_or_else(killed, Ending::Exited), time)
            }
            None if wall > time_limit => (Ending::OutOfTime, wall),
            None if stdout.metadata()?.len() + stderr.metadata()?.len() > MAX_OUTPUT_MIB << 20 => {
                (Ending::TooMuchOutput, wall)
            }
            None => return Ok(None),
        };
        self.kill();
        let behaviour = Behaviour { ending, stdout: contents(stdout)?, stderr: contents(stderr)? };
        Ok(Some(Timed { behaviour, wall, processor }))
    }

    /// `Child::try_wait` does not tell the processor time.
    fn try_wait(&self) -> io::Result<Option<(ExitStatus, Duration)>> {
        // SAFETY: zeroes are a valid `rusage`, and the call writes only to it and to `status`.
        let (mut status, mut usage) = (0, unsafe { mem::zeroed() });
        match unsafe {
            libc::wait4(self.leader.id().cast_signed(), &mut status, libc::WNOHANG, &mut usage)
        } {
            -1 => Err(io::Error::last_os_error()),
            0 => Ok(None),
            _ => Ok(Some((ExitStatus::from_raw(status), processor::time_of(&usage)))),
        }
    }

    /// This fails only if nothing is left to kill.
    fn kill(&self) {
        _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        _ = self.leader.wait();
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

fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
