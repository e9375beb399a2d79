//! One comparison with greedy. A seed fixes both the program and how it is built.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use fastrand::Rng;
use regatta_bench::{SOLVERS, process};

use crate::target::{Level, Processor, TARGETS, Target};
use crate::{csmith, ir, pick};

/// For the whole of `regatta run`, which may have to build the plugin first.
const BUILD_LIMIT: Duration = Duration::from_secs(900);
/// Some of Csmith's programs loop for ever. All others end at once, unless the machine is busy.
const HASTY: u32 = 1;
const PATIENT: u32 = 20;
const PASSES: [&str; 5] = ["cleaning", "folding", "rematerialisation", "splitting", "all"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Generator {
    /// Regatta's own, of LLVM IR
    Ir,
    /// Csmith, of C
    Csmith,
}

/// What trials are drawn from. An empty choice of generators or targets stands for all.
pub struct Plan {
    pub allocators: Vec<String>,
    pub generators: Vec<Generator>,
    pub targets: Vec<&'static Target>,
}

pub struct Trial {
    seed: u64,
    pub generator: Generator,
    pub allocator: String,
    pub target: &'static Target,
    processor: &'static Processor,
    /// `text` or `plugin`.
    pub front_end: &'static str,
    pub level: Level,
    pub max_registers: Option<u32>,
    unroll_loops: Option<u32>,
    without: Option<&'static str>,
    has_debug_information: bool,
    /// Whether LLVM's machine verifier runs.
    verifies: bool,
    /// In seconds, for each run of the program.
    time_limit: u32,
}

pub enum Verdict {
    Same,
    /// Greedy's build of a Csmith program loops for ever, or crashes because the optimiser
    /// assumed that it would not. Or LLVM has broken the program before allocation.
    Inconclusive,
    /// With what Regatta said.
    Failed(String),
}

impl Plan {
    /// Narrowing the plan changes only that choice, so a failure can be tried another way.
    pub fn trial(&self, seed: u64) -> Trial {
        let mut rng = Rng::with_seed(seed);
        // Csmith's programs cost more, and few of them have much pressure.
        let usual = if rng.u32(..6) == 0 { Generator::Csmith } else { Generator::Ir };
        let generator = rng.fork().choice(&self.generators).copied().unwrap_or(usual);
        let allocator = pick(&mut rng.fork(), &self.allocators).clone();
        let usual = pick(&mut rng, TARGETS);
        let target = rng.fork().choice(&self.targets).copied().unwrap_or(usual);
        let processors = &target.processors[..=rng.fork().usize(..target.processors.len())];
        let processor = processors.iter().rfind(|processor| processor.runs_here());
        let processor = processor.unwrap_or(&processors[0]);
        let is_solver = SOLVERS.contains(&&*allocator);
        let is_one_algorithm = !is_solver && allocator != "best";
        Trial {
            seed,
            generator,
            allocator,
            target,
            processor,
            front_end: if rng.bool() && target.has_text { "text" } else { "plugin" },
            level: *pick(&mut rng, &Level::ALL),
            has_debug_information: rng.u32(..4) == 0,
            max_registers: rng.bool().then(|| processor.fewest_registers + rng.u32(..7)),
            unroll_loops: Some(rng.u32(2..9)).filter(|_| rng.bool() && !is_solver),
            without: Some(*pick(&mut rng, &PASSES))
                .filter(|_| rng.u32(..4) == 0 && is_one_algorithm),
            verifies: true,
            time_limit: if generator == Generator::Csmith { HASTY } else { PATIENT },
        }
    }
}

impl Trial {
    /// On a failure, leaves the program in `failures`, with the problem of the function at fault.
    pub fn run(&mut self, regatta: &Path, failures: &Path) -> Result<Verdict> {
        let directory = tempfile::tempdir()?;
        let source = self.write_program(directory.path())?;
        loop {
            let Err(error) = process::run(&mut self.command(regatta, &source), BUILD_LIMIT) else {
                return Ok(Verdict::Same);
            };
            let message = format!("{error:#}");
            let is_csmith = self.generator == Generator::Csmith;
            let is_endless = is_csmith && message.contains("so there is nothing to compare");
            if is_endless || message.contains("above a landing pad's label") {
                return Ok(Verdict::Inconclusive);
            } else if self.time_limit == HASTY && message.contains("exceeded the time limit") {
                self.time_limit = PATIENT;
            } else if self.verifies && is_llvms_own_lapse(&message) {
                // llc verifies all MIR text that it reads.
                (self.verifies, self.front_end) = (false, "plugin");
            } else {
                self.keep(regatta, &source, failures, &message)?;
                return Ok(Verdict::Failed(message));
            }
        }
    }

    fn keep(&self, regatta: &Path, source: &Path, failures: &Path, message: &str) -> Result<()> {
        let kept = failures.join(source.file_name().unwrap_or_default());
        let copied = fs::create_dir_all(failures).and_then(|()| fs::copy(source, &kept));
        copied.with_context(|| format!("cannot write {}", kept.display()))?;
        if let Some(function) = function_at_fault(message) {
            let mut save = self.command(regatta, source);
            save.args(["--function", function, "--save-problems"]).arg(kept.with_extension("json"));
            // This fails as before, but writes the file first.
            drop(process::run(&mut save, BUILD_LIMIT));
        }
        Ok(())
    }

    fn write_program(&self, directory: &Path) -> Result<PathBuf> {
        let Self { seed, processor, level, .. } = *self;
        let (extension, text) = match self.generator {
            Generator::Csmith => ("c", csmith::generate(seed)?),
            Generator::Ir => {
                let fits_text = self.front_end == "text";
                ("ll", ir::generate(seed, ir::Options { processor, level, fits_text })?)
            }
        };
        let path = directory.join(format!("{seed}.{extension}"));
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    fn command(&self, regatta: &Path, source: &Path) -> Command {
        let mut run = Command::new(regatta);
        run.args(["run", "--threads=1"]).args(self.options()).arg(source);
        run
    }

    /// For `regatta run`.
    fn options(&self) -> Vec<String> {
        let mut options = vec![
            "--strict".into(),
            format!("--allocator={}", self.allocator),
            format!("--target={}", self.target.name),
            format!("--via={}", self.front_end),
            format!("--timeout={}", self.time_limit),
            self.level.flag.into(),
        ];
        options.extend(SOLVERS.contains(&&*self.allocator).then(|| "--effort=1".into()));
        options.extend(self.verifies.then(|| "--llc-flag=-verify-machineinstrs".into()));
        options.extend(self.max_registers.map(|count| format!("--max-registers={count}")));
        options.extend(self.unroll_loops.map(|times| format!("--unroll-loops={times}")));
        options.extend(self.without.map(|pass| format!("--without={pass}")));
        if self.generator == Generator::Csmith {
            options.extend(csmith::OPTIONS.map(String::from));
            options.extend(self.processor.clang_flag.map(|flag| format!("--clang-flag={flag}")));
            options.extend(self.has_debug_information.then(|| "-g".into()));
        }
        options
    }
}

/// Regatta names it, after bisection if the fault shows only in the output; so does the verifier.
fn function_at_fault(message: &str) -> Option<&str> {
    let between = |start, end| Some(message.split_once(start)?.1.split_once(end)?.0.trim());
    between("function `", '`').or_else(|| between("\n- function:", '\n'))
}

/// Whether the verifier rejects what one of LLVM's own passes made, as it does under greedy too.
/// Such a program can be run all the same.
fn is_llvms_own_lapse(message: &str) -> bool {
    let heading = message.lines().find(|line| line.starts_with("# Machine code for function"));
    let is_before_allocation =
        |heading: &str| heading.contains("IsSSA") && !heading.contains("NoPHIs");
    // AArch64's outliner moves code into a function that reserves the frame pointer. RISC-V's calls
    // what it has outlined with an instruction that is marked as never falling through.
    let complaints = ["isRenamable set on reserved register", "ends with a barrier instruction"];
    let is_outlined = message.contains("# After Machine Outliner")
        && complaints.iter().any(|complaint| message.contains(complaint));
    heading.is_some_and(is_before_allocation) || is_outlined
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "seed {} ({})", self.seed, self.options().join(" "))
    }
}
