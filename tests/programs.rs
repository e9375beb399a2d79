//! Runs every program in `mir-tests/` with every allocator. Its README describes the cases.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};

use common::{REGATTA, allocators};

const PASSED: &str = "both exited with status 0\n";

#[derive(Clone)]
struct Case {
    path: PathBuf,
    flags: Vec<String>,
    refusal: Option<String>,
}

impl Case {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let directive = |key| text.lines().find_map(|line| Some(line.split_once(key)?.1.trim()));
        let flags = directive(" FLAGS:").unwrap_or_default().split_whitespace().map(String::from);
        Self { path, flags: flags.collect(), refusal: directive(" REFUSED:").map(String::from) }
    }

    fn check(&self, allocator: &str) -> Result<(), Failed> {
        let strict = ["--strict", "--allocator", allocator];
        let Some(refusal) = &self.refusal else { return self.expect(&strict, true, &[PASSED]) };
        self.expect(&strict, false, &["error: ", refusal])?;
        self.expect(&["--allocator", allocator], true, &["warning: ", refusal, PASSED])
    }

    fn expect(&self, options: &[&str], success: bool, messages: &[&str]) -> Result<(), Failed> {
        let mut run = Command::new(REGATTA);
        run.args(["run", "--timeout=10", "--llc-flag=-verify-machineinstrs"]);
        let output = run.args(options).args(&self.flags).arg(&self.path).output()?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        if output.status.success() == success && messages.iter().all(|text| stderr.contains(text)) {
            return Ok(());
        }
        Err(format!("{run:?}\nexpected {messages:?}, got {}:\n{stderr}", output.status).into())
    }
}

fn cases() -> Vec<Case> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("mir-tests");
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|e| e.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|kind| kind != "h" && kind != "md"));
    paths.sort();
    paths.into_iter().map(Case::read).collect()
}

fn main() -> ExitCode {
    let (allocators, cases) = (allocators(), cases());
    assert!(!cases.is_empty(), "there is nothing to test");
    let mut trials = Vec::new();
    for case in cases {
        // A refusal comes before any allocator runs, so one allocator shows it.
        let count = if case.refusal.is_some() { 1 } else { allocators.len() };
        for allocator in &allocators[..count] {
            let name = format!("{allocator}::{}", case.path.file_name().unwrap().display());
            let (case, allocator) = (case.clone(), allocator.clone());
            trials.push(Trial::test(name, move || case.check(&allocator)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
