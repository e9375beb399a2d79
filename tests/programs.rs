//! Runs every program in `mir-tests/` with every allocator, through both front ends. Its README
//! describes the cases.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};

use regatta_bench::SOLVERS;

use common::{REGATTA, allocators};

const PASSED: &str = "both exited with status 0\n";

/// A name, and the options that choose it.
const ROUTES: [(&str, &[&str]); 3] = [
    ("text", &["--via=text"]),
    ("plugin", &["--via=plugin"]),
    ("plugin-22", &["--via=plugin", "--llvm=22"]),
];

#[derive(Clone)]
struct Case {
    path: PathBuf,
    flags: Vec<String>,
    refusal: Option<String>,
    allocators: Option<Vec<String>>,
    /// If so there is no build to compare with, and `flags` are for `regatta cc`.
    greedy_fails: bool,
    emulator: Option<String>,
    needs_newer_release: bool,
}

impl Case {
    fn read(path: &Path, route: &str, options: &[&str]) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let directive = |key| text.lines().find_map(|line| Some(line.split_once(key)?.1.trim()));
        let flags = text.lines().filter_map(|line| line.split_once(" FLAGS:"));
        let flags = flags.flat_map(|(_, flags)| flags.split_whitespace());
        let by_text = directive(" REFUSED BY TEXT:").filter(|_| route == "text");
        Self {
            path: path.to_owned(),
            flags: flags.chain(options.iter().copied()).map(String::from).collect(),
            refusal: by_text.or(directive(" REFUSED:")).map(String::from),
            allocators: directive(" ALLOCATORS:")
                .map(|names| names.split(' ').map(String::from).collect()),
            greedy_fails: directive(" GREEDY FAILS").is_some(),
            emulator: directive(" EMULATOR:").map(String::from),
            needs_newer_release: directive(" NEEDS LLVM 22").is_some(),
        }
    }

    fn check_alone(&self, options: &[&str]) -> Result<(), Failed> {
        let directory = tempfile::tempdir()?;
        let program = directory.path().join("program");
        let (release, flags): (Vec<_>, Vec<_>) = (self.flags.iter())
            .filter(|flag| !flag.starts_with("--via"))
            .partition(|flag| flag.starts_with("--llvm"));
        let mut build = Command::new(REGATTA);
        build.arg("cc").args(options).args(release).args([
            "-O2",
            "-mllvm",
            "-verify-machineinstrs",
        ]);
        if self.path.extension().is_some_and(|kind| kind == "ll") {
            build.args(["-Xclang", "-disable-llvm-passes"]);
        }
        // Only the host has a C++ library.
        let libraries = self.emulator.is_none().then_some("-lstdc++");
        build.args(flags).arg(&self.path).args(libraries).arg("-o").arg(&program);
        let mut run = Command::new(self.emulator.as_ref().map_or(&*program, Path::new));
        run.args(self.emulator.as_ref().map(|_| &program));
        for command in [&mut build, &mut run] {
            let output = command.output()?;
            if !output.status.success() {
                let stderr = String::from_utf8_lossy(&output.stderr);
                return Err(format!("{command:?}\n{}:\n{stderr}", output.status).into());
            }
        }
        Ok(())
    }

    fn check(&self, allocator: &str) -> Result<(), Failed> {
        let mut strict = vec!["--strict", "--allocator", allocator];
        strict.extend(SOLVERS.contains(&allocator).then_some("--effort=1"));
        if self.greedy_fails {
            return self.check_alone(&strict);
        }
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

fn programs() -> Vec<PathBuf> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("mir-tests");
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|e| e.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|kind| kind != "h" && kind != "md"));
    paths.sort();
    paths
}

fn main() -> ExitCode {
    let (allocators, programs) = (allocators(), programs());
    assert!(!programs.is_empty(), "there is nothing to test");
    let mut trials = Vec::new();
    for (path, (route, options)) in programs.iter().flat_map(|path| ROUTES.map(|r| (path, r))) {
        let is_other_release = options.contains(&"--llvm=22");
        // MIR belongs to the release that printed it.
        if is_other_release && path.extension().is_some_and(|kind| kind == "mir") {
            continue;
        }
        let case = Case::read(path, route, options);
        if (case.greedy_fails && route == "text") || (case.needs_newer_release && !is_other_release)
        {
            continue;
        }
        // Neither a refusal nor the release has to do with the allocator, so one shows them.
        let count = if case.refusal.is_some() || is_other_release { 1 } else { allocators.len() };
        let unrolls = case.flags.iter().any(|flag| flag.starts_with("--unroll-loops"));
        let suits = |name: &&String| {
            !(unrolls && SOLVERS.contains(&name.as_str()))
                && case.allocators.as_ref().is_none_or(|chosen| chosen.contains(name))
        };
        for allocator in allocators[..count].iter().filter(suits) {
            let name = format!("{route}::{allocator}::{}", path.file_name().unwrap().display());
            let (case, allocator) = (case.clone(), allocator.clone());
            trials.push(Trial::test(name, move || case.check(&allocator)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
