//! Runs the programs in `mir-tests/`, whose README describes the cases and which of them are run.

mod common;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use libtest_mimic::{Arguments, Failed, Trial};
use regatta_bench::{SOLVERS, releases};
use serde_json::Value;
use sha2::{Digest, Sha256};

use common::{Extent, REGATTA, allocators};

const PASSED: &str = "both exited with status 0\n";

const HOST: &str = "x86-64";
const TEXT_TARGETS: [&str; 4] = [HOST, "i686", "aarch64", "riscv64"];
const PLUGIN_ONLY_TARGETS: [&str; 5] = ["arm", "mips", "hexagon", "cortex-m0", "sve-512"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    Text,
    Plugin,
    /// The plugin, in a release after 19.
    Newer(u32),
}

impl Route {
    fn all() -> impl Iterator<Item = Self> {
        [Self::Text, Self::Plugin]
            .into_iter()
            .chain(releases().into_iter().skip(1).map(Self::Newer))
    }

    fn name(self) -> String {
        match self {
            Self::Text => "text".to_owned(),
            Self::Plugin => "plugin".to_owned(),
            Self::Newer(major) => format!("plugin-{major}"),
        }
    }

    fn front_end(self) -> &'static str {
        if self == Self::Text { "--via=text" } else { "--via=plugin" }
    }

    fn release(self) -> u32 {
        if let Self::Newer(major) = self { major } else { 19 }
    }

    fn is_newer(self) -> bool {
        matches!(self, Self::Newer(_))
    }
}

/// A file, and what its opening comment says.
struct Program {
    path: PathBuf,
    name: String,
    flags: Vec<String>,
    refusal: Option<String>,
    refusal_by_text: Option<String>,
    allocators: Option<Vec<String>>,
    has_pressure: bool,
    /// If so there is no build to compare with, and `flags` are for `regatta cc`.
    greedy_fails: bool,
    emulator: Option<String>,
    oldest_release: u32,
}

#[derive(Clone)]
struct Case {
    program: Arc<Program>,
    route: Route,
    allocator: String,
    /// The least extent that has it.
    extent: Extent,
}

impl Program {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        let value = |key| {
            let value = text.lines().find_map(|line| Some(line.split_once(key)?.1.trim()))?;
            assert!(!value.is_empty(), "{name}: nothing follows{key}");
            Some(value.to_owned())
        };
        let words = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
        let flags = text.lines().filter_map(|line| line.split_once(" FLAGS:"));
        Self {
            flags: flags.flat_map(|(_, flags)| words(flags)).collect(),
            refusal: value(" REFUSED:"),
            refusal_by_text: value(" REFUSED BY TEXT:"),
            allocators: value(" ALLOCATORS:").as_deref().map(words),
            has_pressure: text.contains(" PRESSURE"),
            greedy_fails: text.contains(" GREEDY FAILS"),
            emulator: value(" EMULATOR:"),
            oldest_release: value(" NEEDS LLVM").map_or(0, |major| major.parse().unwrap()),
            name,
            path,
        }
    }

    fn has_extension(&self, extension: &str) -> bool {
        self.path.extension().is_some_and(|kind| kind == extension)
    }

    /// As `regatta run` is told it.
    fn target(&self) -> &str {
        let mut flags = self.flags.iter().skip_while(|flag| *flag != "--target");
        flags.nth(1).map_or(HOST, String::as_str)
    }

    fn takes(&self, route: Route) -> bool {
        let suits = match route {
            Route::Text => !self.greedy_fails,
            Route::Plugin => true,
            // MIR belongs to the release that printed it.
            Route::Newer(_) => !self.has_extension("mir"),
        };
        suits && route.release() >= self.oldest_release
    }

    fn refusal(&self, route: Route) -> Option<&str> {
        let by_text = self.refusal_by_text.as_deref().filter(|_| route == Route::Text);
        by_text.or(self.refusal.as_deref())
    }

    fn suits(&self, allocator: &String) -> bool {
        let unrolls = self.flags.iter().any(|flag| flag.starts_with("--unroll-loops"));
        !(unrolls && SOLVERS.contains(&allocator.as_str()))
            && self.allocators.as_ref().is_none_or(|chosen| chosen.contains(allocator))
    }

    /// Every case, each with its extent. That depends on no other program, so a new file changes
    /// nothing for the rest.
    fn cases(self, allocators: &[String]) -> Vec<Case> {
        let (program, default) = (Arc::new(self), &allocators[0]);
        let mut cases = Vec::new();
        for route in Route::all().filter(|&route| program.takes(route)) {
            // Neither a refusal nor the release has to do with the allocator, so one shows them.
            let needs_one = program.refusal(route).is_some() || route.is_newer();
            let candidates = if needs_one { &allocators[..1] } else { allocators };
            for allocator in candidates.iter().filter(|name| program.suits(name)).cloned() {
                let is_asked_for = program.has_pressure || program.allocators.is_some();
                let is_covering = allocator == *default || is_asked_for;
                let extent = if is_covering { Extent::Covering } else { Extent::All };
                cases.push(Case { program: Arc::clone(&program), route, allocator, extent });
            }
        }
        let mut draw = |extent, is_eligible: &dyn Fn(&Case) -> bool| {
            let eligible = cases.iter_mut().filter(|case| is_eligible(case));
            if let Some(case) = eligible.min_by_key(|case| Sha256::digest(case.name())) {
                case.extent = case.extent.min(extent);
            }
        };
        draw(Extent::Covering, &|case| case.allocator != *default);
        let compiles = |route| program.takes(route) && program.refusal(route).is_none();
        let is_always_refused = !Route::all().any(compiles);
        draw(Extent::Quick, &|case| {
            case.allocator == *default && (is_always_refused || compiles(case.route))
        });
        if program.has_pressure && program.target() == HOST {
            for allocator in &allocators[1..] {
                draw(Extent::Quick, &|case| case.allocator == *allocator);
            }
        }
        cases
    }
}

impl Case {
    fn name(&self) -> String {
        format!("{}::{}::{}", self.route.name(), self.allocator, self.program.name)
    }

    fn check(&self) -> Result<(), Failed> {
        let mut strict = vec!["--strict", "--allocator", &self.allocator];
        strict.extend(SOLVERS.contains(&self.allocator.as_str()).then_some("--effort=1"));
        if self.program.greedy_fails {
            self.check_alone(&strict)
        } else if let Some(refusal) = self.program.refusal(self.route) {
            self.expect(&strict, false, &["error: ", refusal])?;
            self.expect(&["--allocator", &self.allocator], true, &["warning: ", refusal, PASSED])
        } else if self.program.has_pressure {
            self.check_with_pressure(&strict)
        } else {
            self.expect(&strict, true, &[PASSED])
        }
    }

    fn check_with_pressure(&self, options: &[&str]) -> Result<(), Failed> {
        let file = tempfile::NamedTempFile::new()?;
        let stats = format!("--stats-file={}", file.path().display());
        self.expect(&[options, &[&stats]].concat(), true, &[PASSED])?;
        let stats: Value = serde_json::from_slice(&fs::read(file.path())?)?;
        let mut functions = stats["modules"][0]["functions"].as_array().into_iter().flatten();
        match functions.any(|function| function["spills"].as_u64() > Some(0)) {
            true => Ok(()),
            false => Err("the program is marked PRESSURE, but nothing is spilled".into()),
        }
    }

    fn check_alone(&self, options: &[&str]) -> Result<(), Failed> {
        let Program { path, flags, emulator, .. } = &*self.program;
        let directory = tempfile::tempdir()?;
        let executable = directory.path().join("program");
        let mut build = Command::new(REGATTA);
        build.arg("cc").args(options).arg(format!("--llvm={}", self.route.release()));
        build.args(["-O2", "-mllvm", "-verify-machineinstrs"]);
        if self.program.has_extension("ll") {
            build.args(["-Xclang", "-disable-llvm-passes"]);
        }
        // Only the host has a C++ library.
        let libraries = emulator.is_none().then_some("-lstdc++");
        build.args(flags).arg(path).args(libraries).arg("-o").arg(&executable);
        let mut run = Command::new(emulator.as_ref().map_or(&*executable, Path::new));
        run.args(emulator.as_ref().map(|_| &executable));
        for command in [&mut build, &mut run] {
            let output = command.output()?;
            if !output.status.success() {
                let stderr = String::from_utf8_lossy(&output.stderr);
                return Err(format!("{command:?}\n{}:\n{stderr}", output.status).into());
            }
        }
        Ok(())
    }

    fn expect(&self, options: &[&str], success: bool, messages: &[&str]) -> Result<(), Failed> {
        let mut run = Command::new(REGATTA);
        run.args(["run", "--timeout=10", "--llc-flag=-verify-machineinstrs"]).args(options);
        run.args(&self.program.flags)
            .arg(self.route.front_end())
            .arg(format!("--llvm={}", self.route.release()));
        let output = run.arg(&self.program.path).output()?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        if output.status.success() == success && messages.iter().all(|text| stderr.contains(text)) {
            return Ok(());
        }
        Err(format!("{run:?}\nexpected {messages:?}, got {}:\n{stderr}", output.status).into())
    }
}

fn paths() -> Vec<PathBuf> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("mir-tests");
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|e| e.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|kind| kind != "h" && kind != "md"));
    paths.sort();
    paths
}

/// Holds the chosen cases against what the README promises of them.
fn check_covering(cases: &[Case], allocators: &[String]) -> Result<(), Failed> {
    let within = |extent| cases.iter().filter(move |case| case.extent <= extent);
    let covering: BTreeSet<String> = within(Extent::Covering).map(Case::name).collect();
    let mut missing = Vec::new();
    for program in paths().into_iter().map(Program::read) {
        let is_run = Route::all().any(|route| program.takes(route));
        if is_run && !within(Extent::Quick).any(|case| case.program.name == program.name) {
            missing.push(format!("a quick case of {}", program.name));
        }
        for route in Route::all().filter(|&route| program.takes(route)) {
            let allocates = !route.is_newer() && program.refusal(route).is_none();
            let listed = program.allocators.iter().flatten().filter(|_| allocates);
            // A solver may be a feature that this build lacks.
            let is_built = |name: &&String| allocators.contains(name) || *name != "ilp";
            let wanted = [&allocators[0]].into_iter().chain(listed.filter(is_built));
            let names = wanted.map(|name| format!("{}::{name}::{}", route.name(), program.name));
            missing.extend(names.filter(|name| !covering.contains(name)));
        }
    }
    let under_pressure = |extent, allocator| {
        within(extent).filter(move |case| {
            let Case { program, route, .. } = case;
            case.allocator == allocator && program.has_pressure && program.refusal(*route).is_none()
        })
    };
    for allocator in allocators.iter().map(String::as_str) {
        let through_plugin = TEXT_TARGETS.iter().chain(&PLUGIN_ONLY_TARGETS);
        let through_text = TEXT_TARGETS.iter().map(|target| (Route::Text, target));
        for (route, target) in through_text.chain(through_plugin.map(|t| (Route::Plugin, t))) {
            let is_it = |case: &Case| case.route == route && case.program.target() == *target;
            if !under_pressure(Extent::Covering, allocator).any(is_it) {
                missing.push(format!("{allocator} under pressure on {target}, {}", route.name()));
            }
        }
        if under_pressure(Extent::Quick, allocator).next().is_none() {
            missing.push(format!("a quick case of {allocator} under pressure"));
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(format!("missing: {missing:#?}").into()) }
}

fn main() -> ExitCode {
    let (allocators, extent) = (allocators(), Extent::from_environment());
    let programs = paths().into_iter().map(Program::read);
    let cases: Vec<Case> = programs.flat_map(|program| program.cases(&allocators)).collect();
    let chosen = cases.iter().filter(|case| case.extent <= extent).cloned();
    let mut trials =
        Vec::from_iter(chosen.map(|case| Trial::test(case.name(), move || case.check())));
    trials.push(Trial::test("the_chosen_cases_cover_all", move || {
        check_covering(&cases, &allocators)
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
