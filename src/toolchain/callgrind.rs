//! Counts what a program executes at each address, with valgrind's callgrind.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::iter::Sum;
use std::ops::AddAssign;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::Workspace;
use super::execute::{Ending, Invocation};
use super::llvm::joined;

const FLAGS: [&str; 13] = [
    "--tool=callgrind",
    "--quiet",
    "--vgdb=no",
    // Chasing counts instructions that a short branch skips.
    "--vex-guest-chase=no",
    // Reads and writes come only with the simulation. Its sizes are fixed because valgrind
    // rejects those of some processors.
    "--cache-sim=yes",
    "--I1=32768,2,64",
    "--D1=32768,2,64",
    "--LL=262144,2,64",
    "--skip-plt=no",
    "--dump-instr=yes",
    "--dump-line=no",
    "--compress-pos=no",
    "--compress-strings=no",
];

/// An upper bound on how much longer a program takes under callgrind.
const SLOWDOWN: u32 = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub instructions: u64,
    pub reads: u64,
    /// An instruction that modifies memory in place is one write and no read.
    pub writes: u64,
}

#[derive(Debug, Default)]
pub struct Profile {
    /// Of the whole process, libraries included.
    pub total: Counts,
    /// Of the executable, by the addresses of its symbol table.
    pub by_address: BTreeMap<u64, Counts>,
}

pub struct Callgrind(PathBuf);

impl Callgrind {
    pub fn find() -> Result<Self> {
        // Debian's `valgrind` is a script that changes the program's environment.
        let found = which::which("valgrind.bin").or_else(|_| which::which("valgrind"));
        found
            .ok()
            .map(Self)
            .context("cannot find `valgrind` on PATH\n  help: on Debian, install valgrind")
    }

    /// Runs `executable`, which must end as it did without valgrind.
    pub fn profile(
        &self,
        executable: &Path,
        invocation: &Invocation,
        expected: Ending,
        workspace: &Workspace,
    ) -> Result<Profile> {
        let (output, log) = (workspace.file("callgrind.out"), workspace.file("callgrind.log"));
        let mut valgrind = Command::new(&self.0);
        for (flag, path) in [("--callgrind-out-file=", &output), ("--log-file=", &log)] {
            let pieces: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
            valgrind.arg(joined(flag, OsStr::from_bytes(&pieces.join(&b"%%"[..]))));
        }
        valgrind.args(FLAGS).arg(executable);
        let time_limit = invocation.time_limit.saturating_mul(SLOWDOWN);
        let ending = invocation.run_command(valgrind, time_limit)?.0.ending;
        if ending != expected {
            let log = fs::read_to_string(log).unwrap_or_default();
            let cause =
                match log.contains("unhandled instruction") || log.contains("Illegal opcode") {
                    true => "; it has an instruction that valgrind cannot run, such as AVX-512's",
                    false => "",
                };
            bail!("under valgrind it {ending}{cause}");
        }
        let text =
            fs::read(&output).context("valgrind left no counts; does the program call exec?")?;
        fs::remove_file(output)?;
        let object = fs::canonicalize(executable)?;
        parse(&String::from_utf8_lossy(&text), &object.to_string_lossy())
            .context("cannot read callgrind's output")
    }
}

fn parse(text: &str, executable: &str) -> Option<Profile> {
    let mut lines = text.lines();
    lines.find(|line| line.starts_with("events: Ir Dr Dw"))?;
    let mut profile = Profile::default();
    let mut is_in_executable = false;
    while let Some(line) = lines.next() {
        if let Some(object) = line.strip_prefix("ob=") {
            is_in_executable = object == executable;
        } else if line.starts_with("calls=") {
            // The next line sums up the callee, which has lines of its own.
            lines.next();
        } else if let Some(costs) = line.strip_prefix("0x") {
            let mut fields = costs.split(' ');
            let address = u64::from_str_radix(fields.next()?, 16).ok()?;
            // Zeros at the end of a line are left out.
            let mut next = || fields.next().unwrap_or("0").parse().ok();
            let counts = Counts { instructions: next()?, reads: next()?, writes: next()? };
            profile.total += counts;
            if is_in_executable {
                *profile.by_address.entry(address).or_default() += counts;
            }
        }
    }
    Some(profile)
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.reads += other.reads;
        self.writes += other.writes;
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|counts| sum += counts);
        sum
    }
}
