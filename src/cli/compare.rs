//! `regatta compare`: holds allocators against greedy on the user's own program.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{ArgAction, Args};
use indicatif::{ProgressBar, ProgressFinish};

use super::options::{Allocation, Compilation, Session, refused};
use super::run::{Build, Launch, parse_seconds};
use super::streams;
use crate::compare::project::Project;
use crate::compare::report::{self, Comparison, html, terminal};
use crate::compare::{self, Contender, Counter, Extent, Lab, MIN_PAIRS, listing};
use crate::driver::module::FrontEnd;
use crate::driver::program::{BuildSpec, Program};
use crate::symbol;
use crate::toolchain::callgrind::Callgrind;
use crate::toolchain::execute::Invocation;
use crate::toolchain::platform::Platform;

/// The options that say how to build and run files, which a project's own commands do.
const FOR_FILES: [&str; 14] = [
    "inputs",
    "platform",
    "optimisation",
    "debug",
    "include_directories",
    "macros",
    "library_directories",
    "libraries",
    "clang_flags",
    "llc_flags",
    "train",
    "arguments",
    "via",
    "target_description",
];

/// Compare allocators with greedy: in total, function by function, and line by line
///
/// Every figure is taken from finished machine code, in the same way for LLVM's allocators and for
/// Regatta's. Fails if a build that is run crashes, hangs or behaves differently.
#[derive(Args)]
#[command(mut_arg("stats_file", refused::<PathBuf>("this command writes its figures with --json")))]
#[command(mut_arg("functions", |option| option.action(ArgAction::Set).help_heading("Output")
    .help("Print this function's figures and assembly instead of the summary")))]
#[command(override_usage = "regatta compare [OPTIONS] <INPUT>... [-- <ARGS>...]\n       \
                            regatta compare [OPTIONS] --build <COMMAND> [--bench <COMMAND>]")]
pub struct Compare {
    #[command(flatten)]
    project: ProjectCommands,
    #[command(flatten)]
    build: Build,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    measures: Measures,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    allocation: Allocation,
    #[command(flatten)]
    compilation: Compilation,
}

#[derive(Args)]
struct ProjectCommands {
    /// Build a copy of the project in this directory with this shell command, which gets CC and CXX
    #[arg(long = "build", value_name = "COMMAND", conflicts_with_all = FOR_FILES, help_heading = "A project")]
    build_command: Option<OsString>,
    /// The shell command that runs its benchmark; alone, it implies --time
    #[arg(long, value_name = "COMMAND", requires = "build_command", help_heading = "A project")]
    bench: Option<OsString>,
}

#[derive(Args)]
#[command(next_help_heading = "Comparison")]
struct Measures {
    /// Regatta's allocators, LLVM's `basic` or `pbqp`, `greedy` as a control, or `round-trip` [default: --allocator]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = parse_contender)]
    #[arg(conflicts_with = "allocator")]
    allocators: Vec<Contender>,
    /// `greedy` in stock llc, or `round-trip`: greedy on the MIR text that Regatta gets
    #[arg(long, value_name = "NAME", default_value = "greedy", value_parser = parse_baseline)]
    baseline: Contender,
    /// Run each build, check its output, and count what it executes: natively, or on Hexagon
    #[arg(long)]
    run: bool,
    /// Run each build, check its output, and time it against the baseline
    #[arg(long)]
    time: bool,
    /// Stop timing an allocator after this long, if its interval is not tight by then
    #[arg(long, value_name = "SECONDS", default_value = "100", value_parser = parse_seconds)]
    time_budget: Duration,
    /// Time exactly this many pairs of runs instead
    #[arg(long, value_name = "COUNT", conflicts_with = "time_budget")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(MIN_PAIRS as u64..=100_000))]
    pairs: Option<usize>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct Outputs {
    #[arg(skip)]
    function: Option<String>,
    /// How many functions to list for each allocator
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    top: usize,
    /// Write every figure as JSON; `-` prints it instead of the summary
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a self-contained page with charts, assembly and live ranges
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// What is the same for files and for a project.
struct Run<'a> {
    lab: Lab<'a>,
    session: &'a Session,
    contenders: Vec<Contender>,
    invocation: Option<Invocation>,
    counter: Option<Counter>,
    function: Option<&'a str>,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let Self { project, build, launch, mut measures, mut outputs, mut allocation, compilation } =
            self;
        outputs.function = allocation.take_function();
        let mut session = allocation.start(Some(&compilation.target))?;
        session.driver.keeps_occupancy = outputs.html.is_some();
        let contenders = measures.contenders(Contender::Regatta(session.driver.allocator));
        measures.time |= project.bench.is_some() && !measures.run;
        let will_run = measures.run || measures.time;
        ensure!(will_run || !launch.has_input(), "the program is run only with --run or --time");
        ensure!(measures.time || measures.pairs.is_none(), "--pairs needs --time");
        let lacks_bench = project.build_command.is_some() && project.bench.is_none();
        ensure!(!(will_run && lacks_bench), "--run and --time need --bench");
        let launch = launch.with_rereadable_input()?;
        let invocation = will_run.then(|| launch.invocation(build.platform)).transpose()?;
        let is_emulated = invocation.as_ref().is_some_and(|each| each.emulator.is_some());
        ensure!(!(measures.time && is_emulated), "--time would measure only the emulator");
        outputs.check()?;
        let counter = match measures.run {
            true if build.platform.is_some_and(Platform::is_hexagon) => Some(Counter::Packets),
            true if !is_emulated => Some(Counter::Callgrind(Callgrind::find()?)),
            _ => None,
        };

        let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        progress.enable_steady_tick(Duration::from_millis(200));
        let extent = measures.pairs.map_or(Extent::Budget(measures.time_budget), Extent::Pairs);
        let lab = Lab {
            llvm: compilation.target.llvm(),
            driver: &session.driver,
            workspace: &compilation.workspace()?,
            measures: compare::Measures {
                counts: counter.is_some(),
                timing: measures.time.then_some(extent),
            },
            progress: &progress,
        };
        let function = outputs.function.as_deref();
        let run = Run { lab, session: &session, contenders, invocation, counter, function };
        let comparison = match project.build_command {
            Some(build) => run.on_project(&Project { build, bench: project.bench })?,
            None => run.on_inputs(build, &launch, compilation.via)?,
        };
        progress.finish_and_clear();
        outputs.write(&comparison)?;
        match comparison.failures().collect::<Vec<_>>()[..] {
            [] => Ok(()),
            ref failures => bail!("{}", failures.join("\n  and ")),
        }
    }
}

impl Run<'_> {
    fn on_project(&self, project: &Project) -> Result<Comparison> {
        let contenders = self.contenders.iter().enumerate();
        let builds =
            contenders.map(|(column, &each)| self.lab.build_project(project, column, each));
        let (builds, mut flags): (Vec<_>, Vec<_>) = self.session.save_records(builds.collect())?;
        self.measure(builds, flags.swap_remove(0))
    }

    fn on_inputs(
        &self,
        build: Build,
        launch: &Launch,
        via: Option<FrontEnd>,
    ) -> Result<Comparison> {
        let Lab { llvm, driver, workspace, measures, progress } = self.lab;
        let mut spec: BuildSpec = build.spec(via)?;
        let flags = spec
            .clang_flags
            .iter()
            .chain(&spec.llc_flags)
            .map(|flag| flag.to_string_lossy().into_owned());
        let flags = [format!("-O{}", spec.optimisation)].into_iter().chain(flags).collect();
        // Valgrind gives up on debug information that is newer than itself.
        spec.link_flags.push("-Wl,--strip-debug".into());
        let (name, triple) = spec.platform.map_or(("", "x86_64"), |each| (each.name, each.triple));
        let dialect = listing::dialect(triple)
            .with_context(|| format!("`compare` cannot read assembly for {name}"))?;
        spec.last_llc_flags =
            compare::llc_flags(&measures, dialect, &spec).into_iter().map(Into::into).collect();
        progress.set_message("compiling to IR");
        launch.train(llvm, &mut spec, workspace)?;
        let program = Program::prepare(llvm, driver, &spec, workspace)?;
        let contenders = self.contenders.iter().enumerate();
        let builds = contenders
            .map(|(column, &each)| self.lab.build_inputs(&program, dialect, column, each));
        self.measure(self.session.save_records(builds.collect())?, flags)
    }

    fn measure(&self, mut builds: Vec<compare::Build>, flags: Vec<String>) -> Result<Comparison> {
        builds
            .iter()
            .flat_map(compare::Build::warnings)
            .for_each(|warning| self.lab.warn(&warning));
        // LLVM's allocators report no functions.
        let mut ours =
            builds.iter().filter(|build| build.reports().any(|each| !each.functions.is_empty()));
        let unmatched =
            ours.next().map(|build| self.lab.driver.options.unmatched_patterns(build.reports()));
        unmatched.iter().flatten().for_each(|warning| self.lab.warn(warning));
        if let Some(name) = self.function {
            let symbols = || builds[0].versions().map(|version| version.code.name.as_str());
            let exists = symbols().flat_map(symbol::spellings).any(|spelling| spelling == name);
            ensure!(exists, report::no_such_function(name, symbols()));
        }
        let run = |invocation| self.lab.run_all(&mut builds, invocation, self.counter.as_ref());
        let held_to = self.invocation.as_ref().map(run).transpose()?;
        let mut comparison = compare::tabulate(builds);
        (comparison.held_to, comparison.setting) = (held_to, self.lab.setting(flags));
        Ok(comparison)
    }
}

impl Measures {
    /// The baseline, and then each of the others once. The baseline among those is the control.
    fn contenders(&self, default: Contender) -> Vec<Contender> {
        let mut contenders = vec![self.baseline];
        for &contender in
            self.allocators.iter().chain(self.allocators.is_empty().then_some(&default))
        {
            if contenders[1..].iter().all(|other| other.name() != contender.name()) {
                contenders.push(contender);
            }
        }
        contenders
    }
}

impl Outputs {
    fn files(&self) -> impl Iterator<Item = &Path> {
        self.json.iter().chain(&self.html).map(PathBuf::as_path)
    }

    /// Finds a mistaken path now, and not after minutes of measuring.
    fn check(&self) -> Result<()> {
        ensure!(self.json.is_none() || self.json != self.html, "--json and --html name one file");
        for path in self.files() {
            let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
            let is_writable = directory.is_none_or(Path::is_dir) && !path.is_dir();
            ensure!(
                is_writable,
                "cannot write {}: no such directory, or it is one",
                path.display()
            );
        }
        Ok(())
    }

    fn write(&self, comparison: &Comparison) -> Result<()> {
        if let Some(path) = &self.json {
            streams::write(path, comparison.to_json()?.as_bytes())?;
        }
        if let Some(path) = &self.html {
            streams::write(path, html::page(comparison, self.function.as_deref())?.as_bytes())?;
        }
        if self.files().any(streams::is_standard) {
            return Ok(());
        }
        let text = match &self.function {
            Some(name) => terminal::function(comparison, name),
            None => terminal::summary(comparison, self.top),
        };
        let mut stdout = anstream::AutoStream::auto(io::stdout().lock());
        stdout.write_all(text.as_bytes()).context("cannot write to standard output")
    }
}

fn parse_contender(name: &str) -> Result<Contender, String> {
    choose(name, Contender::all().collect())
}

fn parse_baseline(name: &str) -> Result<Contender, String> {
    choose(name, Contender::all().filter(|contender| contender.is_greedy()).collect())
}

fn choose(name: &str, choices: Vec<Contender>) -> Result<Contender, String> {
    choices.iter().copied().find(|choice| choice.name() == name).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|choice| choice.name()).collect();
        format!("the choices are {}", names.join(", "))
    })
}
