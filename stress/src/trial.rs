//! Carries a trial out, and decides whose fault a difference is.
//!
//! A program is made twice. The *reference* is plain, and stock llc compiles it at `-O0`. The
//! *subject* has the flags, conventions and assembly, and goes to Regatta.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};
use fastrand::Rng;

use crate::feature::Feature;
use crate::ir::{Recipe, Role};
use crate::plan::{FrontEnd, Generator, RELEASES, Trial};
use crate::platform::Platform;
use crate::target::{Architecture, Level, Target};
use crate::workspace::{Ending, Workspace};
use crate::{csmith, exclusives, ir};

/// What the runtime prints once the reference is done, and in its place if that never would be.
pub(crate) const DIVIDER: &str = "subject\n";
const ENDLESS: &str = "endless\n";
/// About one of Csmith's programs in ten loops for ever.
const DRAWS: u32 = 10;
/// llc's flags for two of its allocators, at any level.
const GREEDY: [&str; 2] = ["-regalloc=greedy", "-optimize-regalloc=true"];
const FAST: [&str; 2] = ["-regalloc=fast", "-optimize-regalloc=false"];

pub enum Verdict {
    Same,
    Inconclusive(Excuse),
    Failed(Fault, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Regatta refused the program, or it or LLVM reported an error.
    Compilation,
    Behaviour,
    StoreAmongExclusives,
    /// The generator, the linker or the emulator failed.
    Tool,
}

/// What stock LLVM does to the program, whoever allocates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excuse {
    BrokenReference,
    NotCompiled,
    Miscompiled,
}

/// What all trials share.
pub struct Harness {
    regatta: PathBuf,
    failures: PathBuf,
    platforms: Mutex<HashMap<&'static str, Arc<Platform>>>,
}

impl Harness {
    /// The files of a trial that does not pass are left in `failures`, under its seed.
    pub fn new(regatta: &Path, failures: &Path) -> Result<Self> {
        // Commands run in another directory. A bare name is looked for on PATH.
        let is_bare = regatta.components().count() == 1;
        let regatta = if is_bare { regatta.into() } else { std::path::absolute(regatta)? };
        Ok(Self { regatta, failures: failures.into(), platforms: Mutex::default() })
    }

    /// `trial` is updated if it has to run without the verifier.
    pub fn run(&self, trial: &mut Trial) -> Result<Verdict> {
        let mut run = self.start(trial)?;
        let verdict = run.decide();
        let verdict = verdict.unwrap_or_else(|e| Verdict::Failed(Fault::Tool, format!("{e:#}")));
        if !matches!(verdict, Verdict::Same) {
            self.keep(&run)?;
        }
        Ok(verdict)
    }

    pub(crate) fn start<'a>(&'a self, trial: &'a mut Trial) -> Result<Run<'a>> {
        let platform = self.platform(trial.target)?;
        Ok(Run { regatta: &self.regatta, platform, workspace: Workspace::new()?, trial })
    }

    pub(crate) fn keep(&self, run: &Run) -> Result<()> {
        run.workspace.keep(&self.failures.join(run.trial.seed.to_string()))
    }

    fn platform(&self, target: &Target) -> Result<Arc<Platform>> {
        let mut platforms = self.platforms.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Arc::clone(match platforms.entry(target.name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Arc::new(Platform::new(target)?)),
        }))
    }
}

pub(crate) struct Run<'a> {
    pub regatta: &'a Path,
    pub platform: Arc<Platform>,
    pub workspace: Workspace,
    pub trial: &'a mut Trial,
}

impl Run<'_> {
    fn decide(&mut self) -> Result<Verdict> {
        let mut rng = Rng::with_seed(!self.trial.seed);
        for _ in 0..DRAWS {
            self.write_program(rng.u32(..).into())?;
            if !self.compile_reference()? {
                return Ok(Verdict::Inconclusive(Excuse::BrokenReference));
            }
            if let Some(verdict) = self.compile_subject()? {
                return Ok(verdict);
            }
            let ending = self.platform.execute(&self.workspace)?;
            if ending.stdout != ENDLESS {
                return self.judge(&ending);
            }
        }
        bail!("{DRAWS} programs in a row loop for ever")
    }

    pub fn write_program(&self, seed: u64) -> Result<()> {
        let Trial { processor, level, ref features, generator, .. } = *self.trial;
        let recipe = Recipe { seed, processor, level, features };
        let csmith = (generator == Generator::Csmith)
            .then(|| csmith::generate(seed, self.trial, &self.workspace))
            .transpose()?;
        for role in [Role::Reference, Role::Subject] {
            let text = match &csmith {
                Some(program) => ir::adopt(program, recipe, role)?,
                None => ir::build(recipe, role)?,
            };
            self.workspace.write(&format!("{}.ll", role.name()), text)?;
        }
        Ok(())
    }

    pub fn compile_reference(&self) -> Result<bool> {
        let plain = Trial { level: Level::O0, verifies: false, ..self.trial.clone() };
        // The fast allocator can run out of registers on i686, and the fast selector can copy a vector
        // register to a mask.
        for (allocator, selector) in [(FAST, None), (GREEDY, None), (GREEDY, Some("-fast-isel=0"))]
        {
            let mut llc = llc(&plain, "reference.ll", "reference.o");
            llc.args(selector);
            // AArch64's default at this level does not always agree with the usual selector.
            if self.workspace.try_tool(llc.args(allocator).arg("-global-isel=0"))?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives a verdict unless there is an object to run.
    fn compile_subject(&mut self) -> Result<Option<Verdict>> {
        let Some(error) = self.workspace.try_tool(&mut self.regatta(&[]))? else { return Ok(None) };
        let stock =
            self.workspace.try_stock(llc(self.trial, "subject.ll", "stock.o").args(GREEDY))?;
        // The constraints are feasible, whatever greedy makes of them.
        let stock =
            stock.filter(|error| !error.contains("inline assembly requires more registers"));
        let may_verify = self.trial.verifies || self.trial.front_end != FrontEnd::Plugin;
        let is_unverifiable = stock.as_deref().is_some_and(|e| e.contains("Bad machine code"));
        if may_verify && (is_unverifiable || is_known_to_fail_verification(&error)) {
            // llc verifies all MIR text that it reads.
            (self.trial.verifies, self.trial.front_end) = (false, FrontEnd::Plugin);
            self.compile_subject()
        } else if stock.is_some() {
            Ok(Some(Verdict::Inconclusive(Excuse::NotCompiled)))
        } else {
            self.fail(Fault::Compilation, function_in(&error), &error).map(Some)
        }
    }

    fn judge(&self, ending: &Ending) -> Result<Verdict> {
        // A reference that prints no checksum would agree with any subject that prints none.
        let halves = ending.stdout.split_once(DIVIDER).filter(|(expected, _)| !expected.is_empty());
        let Some((expected, actual)) = halves else {
            return Ok(Verdict::Inconclusive(Excuse::BrokenReference));
        };
        if actual == expected && ending.failure.is_none() {
            if self.trial.features.has(Feature::Atomics)
                && let Some((function, store)) =
                    exclusives::find_store(self.trial, &self.workspace)?
            {
                let message = format!("`{store}` in `{function}`");
                return self.fail(Fault::StoreAmongExclusives, Some(&function), &message);
            }
            return Ok(Verdict::Same);
        }
        if self.is_llvms_fault(actual)? {
            return Ok(Verdict::Inconclusive(Excuse::Miscompiled));
        }
        let agreed = expected.lines().zip(actual.lines()).take_while(|(a, b)| a == b).count();
        let [wanted, got] = [expected, actual].map(|text| text.lines().nth(agreed));
        // Each line of Regatta's own programs starts with the function that has just been called.
        let function = wanted.and_then(|line| line.split(' ').next());
        let function = function.filter(|_| self.trial.generator == Generator::Ir);
        let [wanted, got] = [wanted, got].map(|line| line.unwrap_or_default());
        let end = ending.failure.as_deref().unwrap_or("it ran to the end");
        let greedy = match self.output_under(self.trial.release, GREEDY)? {
            Some(output) if output == expected => "is right",
            Some(_) => "is wrong too",
            None => "cannot compile it",
        };
        let line = agreed + 1;
        let message =
            format!("line {line} should be `{wanted}` but is `{got}`; {end}\ngreedy {greedy}");
        self.fail(Fault::Behaviour, function, &message)
    }

    /// Whether two unlike allocators of LLVM's give just the same wrong `output`, which puts the
    /// fault outside allocation.
    fn is_llvms_fault(&self, output: &str) -> Result<bool> {
        let Trial { ref features, processor, mut release, .. } = *self.trial;
        let preserves = features.has(Feature::PreserveMost) || features.has(Feature::PreserveAll);
        if features.has(Feature::Musttail) && preserves {
            // Both can leave a tail call's target in a register that the epilogue restores.
            return Ok(false);
        }
        let is_x86 = matches!(processor.architecture, Architecture::X86_64 | Architecture::I686);
        if features.has(Feature::LandingPads) && is_x86 {
            // LLVM 19 can move code above a pad's label, which Regatta must repair.
            release = RELEASES[1];
        }
        Ok(self.output_under(release, GREEDY)?.as_deref() == Some(output)
            && self.output_under(release, FAST)?.as_deref() == Some(output))
    }

    /// What the subject prints with one of LLVM's allocators, if that can compile it.
    fn output_under(&self, release: u32, allocator: [&str; 2]) -> Result<Option<String>> {
        let trial = Trial { release, verifies: false, ..self.trial.clone() };
        let scratch = Workspace::new()?;
        self.workspace.keep(&scratch.path(""))?;
        if scratch.try_stock(llc(&trial, "subject.ll", "subject.o").args(allocator))?.is_some() {
            return Ok(None);
        }
        let stdout = self.platform.execute(&scratch)?.stdout;
        Ok(stdout.split_once(DIVIDER).map(|(_, output)| output.into()))
    }

    /// Saves the problem of `function`, or else those of all.
    fn fail(&self, fault: Fault, function: Option<&str>, message: &str) -> Result<Verdict> {
        let mut options = vec!["--save-problems", "problems.json"];
        options.extend(function.into_iter().flat_map(|function| ["--function", function]));
        // If this fails as before, it writes the file first.
        self.workspace.try_tool(&mut self.regatta(&options))?;
        Ok(Verdict::Failed(fault, message.into()))
    }

    fn regatta(&self, options: &[&str]) -> Command {
        let mut regatta = Command::new(self.regatta);
        regatta.args(["llc", "--threads=1"]).args(self.trial.regatta_options()).args(options);
        regatta.args(self.trial.llc_flags()).args(["subject.ll", "-o", "subject.o"]);
        regatta
    }
}

pub(crate) fn llc(trial: &Trial, input: &str, output: &str) -> Command {
    let mut llc = Command::new(format!("llc-{}", trial.release));
    llc.args(trial.llc_flags()).args([input, "-o", output]);
    llc
}

/// The function that an error of Regatta's or of the verifier's names.
fn function_in(message: &str) -> Option<&str> {
    let between = |start, end| Some(message.split_once(start)?.1.split_once(end)?.0.trim());
    between("function `", '`').or_else(|| between("\n- function:", '\n'))
}

/// Whether the verifier rejects what one of LLVM's own passes made. Such a program can be run all
/// the same.
fn is_known_to_fail_verification(message: &str) -> bool {
    let heading = message.lines().find(|line| line.starts_with("# Machine code for function"));
    let is_before_allocation =
        |heading: &str| heading.contains("IsSSA") && !heading.contains("NoPHIs");
    // AArch64's outliner moves code into a function that reserves the frame pointer. RISC-V's calls
    // what it has outlined with an instruction that is marked as never falling through.
    // Thumb's makes a jump of an indirect call, whatever register that goes through.
    let complaints = [
        "isRenamable set on reserved register",
        "ends with a barrier instruction",
        "- instruction: tTAILJMPr",
    ];
    let is_outlined = message.contains("# After Machine Outliner")
        && complaints.iter().any(|complaint| message.contains(complaint));
    // x86 marks a vector argument dead as it saves it, and AArch64 saves a pair out of reach. The
    // verifier comes before the repair.
    let kills_vector = |line: &str| {
        ["killed $xmm", "killed $ymm", "killed $zmm"].iter().any(|kill| line.contains(kill))
    };
    let kills_argument = message.contains("Using an undefined physical register")
        && message.lines().any(|line| line.contains("frame-setup") && kills_vector(line));
    let is_distant = message.contains("- instruction: frame-setup STPXi");
    let is_repaired =
        message.contains("# After Prologue/Epilogue") && (kills_argument || is_distant);
    // Thumb-2 drops a jump table's address, but not the sum made of it if that has been spilled.
    let keeps_dead_sum = message.contains("# After ARM constant island")
        && message.contains("Using an undefined physical register")
        && message
            .lines()
            .any(|line| line.starts_with("- instruction:") && line.contains("t2ADDrs"));
    // The scheduler marks a tuple as killed within the bundle that updates one of its parts.
    let kills_in_bundle = message.contains("# After PostRA Machine Instruction Scheduler")
        && message
            .lines()
            .any(|line| line.starts_with("- instruction:") && line.contains("MOVPRFX"));
    heading.is_some_and(is_before_allocation)
        || kills_in_bundle
        || keeps_dead_sum
        || is_outlined
        || is_repaired
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Compilation => "does not compile",
            Self::Behaviour => "behaves differently",
            Self::StoreAmongExclusives => "stores between an exclusive load and its store",
            Self::Tool => "cannot be tried",
        })
    }
}

impl fmt::Display for Excuse {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::BrokenReference => "stock llc's build at -O0 fails",
            Self::NotCompiled => "stock llc cannot compile it either",
            Self::Miscompiled => "greedy and the fast allocator go wrong in just the same way",
        })
    }
}
