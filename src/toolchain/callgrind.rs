//! Counts what a program executes at each address, with valgrind's callgrind.

mod valgrind;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::execute::{Ending, Invocation};
use super::llvm::joined;
use super::{Workspace, files};

pub use valgrind::Counts;

const FLAGS: [&str; 7] = [
    "--tool=callgrind",
    "--trace-children=yes",
    "--skip-plt=no",
    "--dump-instr=yes",
    "--dump-line=no",
    "--compress-pos=no",
    "--compress-strings=no",
];

/// An upper bound on how much longer a program takes while it is counted.
pub const SLOWDOWN: u32 = 200;

#[derive(Debug, Default)]
pub struct Profile {
    /// Of every process, libraries included.
    pub total: Counts,
    /// Of each executable and library, by the addresses of its symbol table.
    pub by_file: BTreeMap<PathBuf, BTreeMap<u64, Counts>>,
}

pub struct Callgrind(PathBuf);

impl Callgrind {
    pub fn find() -> Result<Self> {
        valgrind::find()
            .map(Self)
            .context("cannot find `valgrind` on PATH\n  help: on Debian, install valgrind")
    }

    /// Runs `program`, which must end as it did without valgrind.
    pub fn profile(
        &self,
        program: &Command,
        invocation: &Invocation,
        expected: Ending,
        workspace: &Workspace,
    ) -> Result<Profile> {
        let directory = workspace.file("callgrind");
        files::create_directory(&directory)?;
        let pieces: Vec<_> = directory.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
        let escaped = PathBuf::from(OsStr::from_bytes(&pieces.join(&b"%%"[..])));
        let mut valgrind = Command::new(&self.0);
        valgrind.arg(joined("--callgrind-out-file=", escaped.join("%p.out")));
        valgrind.arg(joined("--log-file=", escaped.join("%p.log")));
        valgrind
            .args(FLAGS)
            .args(valgrind::FLAGS)
            .arg(program.get_program())
            .args(program.get_args());
        valgrind.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
        program.get_current_dir().map(|directory| valgrind.current_dir(directory));
        let ending = invocation
            .run_command(valgrind, invocation.time_limit.saturating_mul(SLOWDOWN))?
            .ending;

        let (mut profile, mut log) = (Profile::default(), String::new());
        for entry in fs::read_dir(&directory)? {
            let path = entry?.path();
            let text = String::from_utf8_lossy(&files::read(&path)?).into_owned();
            fs::remove_file(&path)?;
            if path.extension() == Some("log".as_ref()) {
                log += &text;
            } else if ending == expected && !text.is_empty() {
                profile.add(&text).context("cannot read callgrind's output")?;
            }
        }
        let is_unknown = log.contains("unhandled instruction") || log.contains("Illegal opcode");
        let cause = if is_unknown {
            "; it has an instruction that valgrind cannot run, such as AVX-512's"
        } else {
            ""
        };
        ensure!(ending == expected, "under valgrind it {ending}{cause}");
        ensure!(profile.total.instructions > 0, "valgrind left no counts");
        Ok(profile)
    }
}

impl Profile {
    /// Adds the counts of one process.
    fn add(&mut self, text: &str) -> Option<()> {
        self.total += valgrind::read(text, |file, address, counts| {
            *self.by_file.entry(file.into()).or_default().entry(address).or_default() += counts;
        })?;
        Some(())
    }
}
