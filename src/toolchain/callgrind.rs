//! Counts what a program executes at each address, with valgrind's callgrind.

mod valgrind;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::Workspace;
use super::execute::{Ending, Invocation};
use super::llvm::joined;

pub use valgrind::Counts;

const FLAGS: [&str; 6] = [
    "--tool=callgrind",
    "--skip-plt=no",
    "--dump-instr=yes",
    "--dump-line=no",
    "--compress-pos=no",
    "--compress-strings=no",
];

/// An upper bound on how much longer a program takes under callgrind.
const SLOWDOWN: u32 = 200;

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
        valgrind::find()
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
        valgrind.args(FLAGS).args(valgrind::FLAGS).arg(executable);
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
        let executable = fs::canonicalize(executable)?.to_string_lossy().into_owned();
        let mut by_address = BTreeMap::new();
        let total = valgrind::read(&String::from_utf8_lossy(&text), |file, address, counts| {
            if file == executable {
                *by_address.entry(address).or_default() += counts;
            }
        });
        Ok(Profile { total: total.context("cannot read callgrind's output")?, by_address })
    }
}
