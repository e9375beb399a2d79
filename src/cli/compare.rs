//! `regatta compare`: holds allocators against greedy on the user's own program.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{ArgAction, Args};
use indicatif::{ProgressBar, ProgressFinish};

use super::options::{Allocation, Compilation, refused};
use super::run::{Build, Launch};
use super::streams;
use crate::compare::listing::{self, Dialect};
use crate::compare::report::terminal;
use crate::compare::report::{Comparison, html};
use crate::compare::{self, Contender, Lab, MIN_PAIRS};
use crate::diagnostic::printable;
use crate::driver::program::{BuildSpec, Program};
use crate::toolchain::callgrind::Callgrind;
use crate::toolchain::platform::Platform;

/// Compare allocators with greedy: in total, function by function, and line by line
///
/// Every figure is taken from finished machine code, in the same way for LLVM's allocators and for
/// Regatta's. Fails if a build that is run crashes, hangs or behaves differently.
#[derive(Args)]
#[command(mut_arg("stats_file", refused::<PathBuf>("this command writes its figures with --json")))]
#[command(mut_arg("functions", |option| option.action(ArgAction::Set).help_heading("Output")
    .help("Print this function's figures and assembly instead of the summary")))]
pub struct Compare {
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
#[command(next_help_heading = "Comparison")]
struct Measures {
    /// Regatta's allocators, LLVM's `basic` or `pbqp`, or `round-trip` [default: --allocator]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = parse_contender)]
    #[arg(conflicts_with = "allocator")]
    allocators: Vec<Contender>,
    /// `greedy` in stock llc, or `round-trip`: greedy on the MIR text that Regatta gets
    #[arg(long, value_name = "NAME", default_value = "greedy", value_parser = parse_baseline)]
    baseline: Contender,
    /// Run each build, check its output, and count what it executes unless it is emulated
    #[arg(long)]
    run: bool,
    /// Run each build, check its output, and time it against the baseline
    #[arg(long)]
    time: bool,
    /// How many pairs of runs to time
    #[arg(long, value_name = "COUNT", default_value_t = 20, requires = "time")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(MIN_PAIRS as u64..=100_000))]
    pairs: usize,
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

impl Compare {
    pub fn run(self) -> Result<()> {
        let Self { build, launch, measures, mut outputs, mut allocation, compilation } = self;
        outputs.function = allocation.take_function();
        let mut session = allocation.start(Some(&compilation.target))?;
        session.driver.keeps_occupancy = outputs.html.is_some();
        let contenders = measures.contenders(Contender::Regatta(session.driver.allocator))?;
        let will_run = measures.run || measures.time;
        let mut spec = spec(build, &compilation)?;
        let dialect = dialect(spec.platform)?;
        ensure!(will_run || !launch.has_input(), "the program is run only with --run or --time");
        let launch = launch.with_rereadable_input()?;
        let invocation = will_run.then(|| launch.invocation(&spec)).transpose()?;
        let is_emulated = invocation.as_ref().is_some_and(|each| each.emulator.is_some());
        ensure!(!(measures.time && is_emulated), "--time would measure only the emulator");
        outputs.check()?;
        let counter = (measures.run && !is_emulated).then(Callgrind::find).transpose()?;

        let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        progress.set_message("compiling to IR");
        progress.enable_steady_tick(Duration::from_millis(200));
        let (llvm, workspace) = (compilation.target.llvm(), compilation.workspace()?);
        launch.train(llvm, &mut spec, &workspace)?;
        let program = Program::prepare(llvm, &session.driver, &spec, &workspace)?;
        let (program, workspace, recorder) = (&program, &workspace, &*session.driver.recorder);
        let lab =
            Lab { llvm, dialect, program, workspace, recorder, will_run, progress: &progress };
        let mut builds = session.save_records(lab.build_all(&contenders))?;
        for warning in builds.iter().flat_map(compare::Build::warnings) {
            progress.suspend(|| eprintln!("regatta: warning: {}", printable(&warning)));
        }
        if let Some(name) = &outputs.function {
            let exists = builds[0].versions().any(|version| version.code.name == *name);
            ensure!(exists, "there is no function `{name}`; it may have been inlined or mangled");
        }
        if let Some(invocation) = &invocation {
            let pairs = measures.time.then_some(measures.pairs);
            lab.run_all(&mut builds, invocation, counter.as_ref(), pairs)?;
        }
        progress.finish_and_clear();

        let comparison = compare::tabulate(builds);
        outputs.write(&comparison)?;
        match comparison.failures().collect::<Vec<_>>()[..] {
            [] => Ok(()),
            ref failures => bail!("{}", failures.join("\n  and ")),
        }
    }
}

fn spec(build: Build, compilation: &Compilation) -> Result<BuildSpec> {
    let mut spec = build.spec(compilation.via)?;
    spec.last_llc_flags.extend(compare::llc_flags().map(Into::into));
    // Valgrind gives up on debug information that is newer than itself.
    spec.link_flags.push("-Wl,--strip-debug".into());
    Ok(spec)
}

fn dialect(platform: Option<&Platform>) -> Result<&'static dyn Dialect> {
    Ok(match platform.map_or("x86-64", |platform| platform.name) {
        "x86-64" => &listing::X86_64,
        "i686" => &listing::I686,
        "aarch64" => &listing::AARCH64,
        "riscv64" => &listing::RISCV64,
        "arm" => &listing::ARM,
        "mips" => &listing::MIPS,
        other => bail!("`compare` cannot read assembly for {other}"),
    })
}

impl Measures {
    /// The baseline, and then each of the others once.
    fn contenders(&self, default: Contender) -> Result<Vec<Contender>> {
        let mut contenders = vec![self.baseline];
        for &contender in
            self.allocators.iter().chain(self.allocators.is_empty().then_some(&default))
        {
            if contenders.iter().all(|other| other.name() != contender.name()) {
                contenders.push(contender);
            }
        }
        ensure!(contenders.len() > 1, "name an allocator other than the baseline");
        Ok(contenders)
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
