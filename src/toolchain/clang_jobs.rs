//! The jobs that a clang command comes to.
//!
//! Clang is asked, with `-###`, since only it knows what its options, response files and
//! configuration files add up to.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::Result;

use super::llvm;

/// How the triples start whose back ends ignore or refuse `-regalloc=`.
const OWN_ALLOCATION: [&str; 5] = ["amdgcn", "dxil", "nvptx", "spir", "wasm"];
/// How the lines start that name a place for configuration files.
const CONFIG_LABELS: [&str; 3] = [
    "InstalledDir: ",
    "System configuration file directory: ",
    "User configuration file directory: ",
];

#[derive(Default)]
pub struct Listing {
    pub jobs: Vec<Job>,
    /// The triple of the command as a whole. Jobs for an offloading device have their own.
    pub target: String,
    /// Whether the driver does the one job itself, and so starts no other process.
    pub is_in_process: bool,
    /// Where the driver looks for configuration files. It names them all only under `-v`.
    pub config_directories: Vec<PathBuf>,
}

/// A program and its arguments.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Job(pub Vec<OsString>);

impl Listing {
    /// If clang rejects `arguments` there are no jobs, and it will say why when it is run.
    pub fn of(mut clang: Command, arguments: &[OsString]) -> Result<Self> {
        let printed = llvm::output(clang.arg("-###").args(arguments).stdin(Stdio::null()))?.stderr;
        let text = String::from_utf8_lossy(&printed);
        let target = text.lines().find_map(|line| line.strip_prefix("Target: "));
        let directories = printed.split(|&byte| byte == b'\n').filter_map(|line| {
            CONFIG_LABELS.iter().find_map(|label| line.strip_prefix(label.as_bytes()))
        });
        Ok(Self {
            config_directories: directories.map(|path| OsStr::from_bytes(path).into()).collect(),
            jobs: parse_jobs(&printed),
            target: target.unwrap_or_default().to_owned(),
            is_in_process: text.lines().any(|line| line == " (in-process)"),
        })
    }

    /// The files that one job writes and no other reads.
    pub fn results(&self) -> Vec<PathBuf> {
        let outputs = self.jobs.iter().filter_map(|job| job.value("-o"));
        let is_result = |file: &&OsStr| self.jobs.iter().filter(|job| job.has(file)).count() == 1;
        outputs.filter(|&file| file != "-").filter(is_result).map(PathBuf::from).collect()
    }
}

impl Job {
    pub fn program(&self) -> &Path {
        Path::new(&self.0[0])
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program());
        command.args(&self.0[1..]);
        command
    }

    /// With this process's standard streams, and `temporary` for its own files.
    pub fn run(&self, temporary: &Path) -> Result<ExitStatus> {
        llvm::status(self.command().env("TMPDIR", temporary))
    }

    /// Replaces the word after each `option`.
    pub fn set(&mut self, option: &str, value: impl AsRef<OsStr>) {
        for place in 1..self.0.len() {
            if self.0[place - 1] == option {
                self.0[place] = value.as_ref().to_owned();
            }
        }
    }

    /// The program without its directory.
    pub fn name(&self) -> &OsStr {
        self.program().file_name().unwrap_or_default()
    }

    pub fn has(&self, word: impl AsRef<OsStr>) -> bool {
        self.0.iter().any(|other| other == word.as_ref())
    }

    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.0.iter().any(|word| word.as_bytes().starts_with(prefix.as_bytes()))
    }

    pub fn has_suffix(&self, suffix: &str) -> bool {
        self.0.iter().any(|word| word.as_bytes().ends_with(suffix.as_bytes()))
    }

    /// The word after the last `option`.
    pub fn value(&self, option: &str) -> Option<&OsStr> {
        self.0.windows(2).rfind(|pair| pair[0] == option).map(|pair| &*pair[1])
    }

    /// Whether it is clang's compiler, and runs LLVM's code generator.
    pub fn generates_code(&self) -> bool {
        self.has("-cc1") && ["-emit-obj", "-S", "-emit-codegen-only"].iter().any(|a| self.has(a))
    }

    /// Whether it generates code that the plugin would get to see.
    pub fn is_within_reach(&self) -> bool {
        self.generates_code() && self.target_obstacle().is_none()
    }

    pub fn target_obstacle(&self) -> Option<String> {
        target_obstacle(&self.value("-triple")?.to_string_lossy())
    }

    /// The file of bitcode that it writes, if it writes one.
    pub fn bitcode_output(&self) -> Option<&OsStr> {
        self.value("-o").filter(|_| self.has("-cc1") && self.has("-emit-llvm-bc"))
    }
}

/// Why no plugin can allocate for `triple`, if none can.
pub fn target_obstacle(triple: &str) -> Option<String> {
    let allocates = OWN_ALLOCATION.iter().any(|start| triple.starts_with(start));
    allocates.then(|| format!("the target `{triple}` is not supported"))
}

/// A job is a line of quoted words, each after a space. A word may hold a line break.
fn parse_jobs(listing: &[u8]) -> Vec<Job> {
    let mut jobs = Vec::new();
    let mut rest = listing;
    while !rest.is_empty() {
        let mut words = Vec::new();
        while let Some(quoted) = rest.strip_prefix(b" \"") {
            let (mut word, mut bytes) = (Vec::new(), quoted.iter());
            while let Some(next) = bytes.next().filter(|&&next| next != b'"') {
                word.extend(if *next == b'\\' { bytes.next() } else { Some(next) });
            }
            words.push(OsString::from_vec(word));
            rest = bytes.as_slice();
        }
        jobs.extend((!words.is_empty()).then_some(Job(words)));
        rest = memchr::memchr(b'\n', rest).map_or(&[], |end| &rest[end + 1..]);
    }
    jobs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_line_breaks_in_a_word_do_not_end_it() {
        let listing =
            b"clang version \"19\"\n (in-process)\n \"cc\" \"A=\\\"\n \\\\\" \"\"\n \"ld\"\n";
        let jobs: Vec<_> = parse_jobs(listing).into_iter().map(|job| job.0).collect();
        assert_eq!(jobs, [&["cc", "A=\"\n \\", ""][..], &["ld"]]);
    }
}
