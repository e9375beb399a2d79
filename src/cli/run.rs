//! `regatta run`: builds a program twice and holds Regatta's build against greedy's.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::options::{Allocation, Compilation};
use super::streams;
use crate::driver::bisect::{Culprit, bisect};
use crate::driver::module::{Backend, FrontEnd};
use crate::driver::profile;
use crate::driver::program::{BuildSpec, Program};
use crate::toolchain::execute::{Ending, Invocation};
use crate::toolchain::llc::GREEDY;
use crate::toolchain::llvm::joined;
use crate::toolchain::platform::Platform;
use crate::toolchain::{Llvm, Workspace, packet_count, pipes, response_files};

/// Build and run a program, and hold its output and exit status against greedy's build
///
/// Prints the program's output. Succeeds if both builds exit alike, whatever the status; on a
/// mismatch, finds the function at fault.
#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    build: Build,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    allocation: Allocation,
    #[command(flatten)]
    compilation: Compilation,
}

/// The inputs and flags of a program, spelt as for clang.
#[derive(Args)]
pub struct Build {
    /// .c, .cpp, .ll, .bc or .mir files, and any .s, .o or .a files to link with them
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Build for another system, such as aarch64, cortex-m4, rv32imac or windows, and run it emulated
    #[arg(long = "target", value_name = "NAME", value_parser = Platform::named)]
    pub platform: Option<&'static Platform>,
    /// The optimisation level
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", overrides_with = "optimisation")]
    #[arg(value_parser = ["0", "1", "2", "3", "s", "z"])]
    optimisation: String,
    /// Emit debug information
    #[arg(short = 'g')]
    debug: bool,
    /// Search this directory for headers
    #[arg(short = 'I', value_name = "DIR")]
    include_directories: Vec<OsString>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    macros: Vec<OsString>,
    /// Search this directory for libraries
    #[arg(short = 'L', value_name = "DIR")]
    library_directories: Vec<OsString>,
    /// Link with a library
    #[arg(short = 'l', value_name = "NAME")]
    libraries: Vec<OsString>,
    /// Pass a flag to clang, for compiling and linking
    #[arg(long = "clang-flag", value_name = "FLAG", allow_hyphen_values = true)]
    clang_flags: Vec<OsString>,
    /// Pass a flag to llc
    #[arg(long = "llc-flag", value_name = "FLAG", allow_hyphen_values = true)]
    llc_flags: Vec<OsString>,
}

/// How to run the program.
#[derive(Args)]
pub struct Launch {
    /// Stop the program after this long
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    timeout: Duration,
    /// Give the program this file as its standard input, which is otherwise empty
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// First train a profile on a run of the program, and make every build with it
    #[arg(long)]
    train: bool,
    /// An argument for the training run, in place of the program's own; may be repeated
    #[arg(long = "train-arg", value_name = "ARG", allow_hyphen_values = true, requires = "train")]
    training_arguments: Vec<OsString>,
    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> Result<()> {
        self.allocation.check_functions()?;
        let session = self.allocation.start(Some(&self.compilation.target))?;
        let workspace = self.compilation.workspace()?;
        let mut spec = self.build.spec(self.compilation.via)?;
        let launch = self.launch.with_rereadable_input()?;
        launch.train(self.compilation.target.llvm(), &mut spec, &workspace)?;
        let program =
            Program::prepare(self.compilation.target.llvm(), &session.driver, &spec, &workspace)?;
        let invocation = launch.invocation(spec.platform)?;
        let run_greedy = || {
            program.compile(Backend::Stock(GREEDY))?;
            invocation.run(program.link()?)
        };

        let reports = program.compile(Backend::Regatta);
        let reports = session.save_records(reports)?;
        session.report(&reports)?;
        let actual = invocation.run(program.link()?)?;
        // A count takes far longer than a run, and is given up at the time limit.
        let count = || -> Result<_> {
            let (ending, profile) =
                packet_count::profile(program.link()?, &invocation, invocation.time_limit)?;
            Ok(Some(profile.total.packets).filter(|_| ending == actual.ending))
        };
        let is_counted = spec.platform.is_some_and(Platform::is_hexagon)
            && matches!(actual.ending, Ending::Exited(_));
        let packets = is_counted.then(count).transpose()?.flatten();
        let expected = run_greedy()?;
        streams::write(Path::new("-"), &actual.stdout)?;
        io::stderr().write_all(&actual.stderr)?;

        let is_sound = matches!(expected.ending, Ending::Exited(_));
        ensure!(is_sound, "greedy's build {}, so there is nothing to compare", expected.ending);
        let Some(difference) = actual.difference(&expected) else {
            eprintln!("regatta: same output as greedy's build, and both {}", actual.ending);
            match packets.zip(packets.map(|_| count()).transpose()?.flatten()) {
                Some((ours, theirs)) => {
                    let ratio = ours as f64 / theirs as f64;
                    eprintln!("regatta: executed {ours} packets, {ratio:.3} of greedy's {theirs}");
                }
                None if is_counted => {
                    eprintln!("regatta: too many packets to count within --timeout")
                }
                None => {}
            }
            return Ok(());
        };
        eprintln!("regatta: Regatta's build differs: {difference}");
        ensure!(run_greedy()? == expected, "greedy's build does not do the same thing twice");
        match bisect(&program, &invocation, &expected, &reports)? {
            Culprit::Function { unit, name } => {
                bail!("{unit}: the difference comes with the allocation of function `{name}`")
            }
            Culprit::RoundTrip if reports.iter().all(|report| report.used_plugin) => {
                bail!("the difference comes with loading the plugin, even under greedy")
            }
            Culprit::RoundTrip => {
                bail!("the difference comes with the trip through MIR text, even under greedy")
            }
        }
    }
}

impl Build {
    pub fn spec(self, front_end: Option<FrontEnd>) -> Result<BuildSpec> {
        let each = |flag: &'static str, values: Vec<OsString>| {
            values.into_iter().flat_map(move |value| [flag.into(), value])
        };
        let for_platform = self.platform.map(Platform::clang_flags).transpose()?;
        let clang_flags = (for_platform.into_iter().flatten())
            .chain(each("-I", self.include_directories))
            .chain(each("-D", self.macros))
            .chain(self.debug.then(|| "-g".into()))
            .chain(response_files::rereadable(&self.clang_flags)?);
        let link_flags = each("-L", self.library_directories).chain(each("-l", self.libraries));
        Ok(BuildSpec {
            inputs: self.inputs,
            platform: self.platform,
            optimisation: self.optimisation,
            clang_flags: clang_flags.collect(),
            link_flags: link_flags.collect(),
            llc_flags: self.llc_flags,
            last_llc_flags: Vec::new(),
            front_end,
        })
    }
}

impl Launch {
    /// Every run must get the same input, even from a pipe.
    pub fn with_rereadable_input(self) -> Result<Self> {
        // A device such as /dev/zero has no end to read to.
        let is_device =
            |path: &Path| path.metadata().is_ok_and(|it| it.file_type().is_char_device());
        let settle =
            |path: PathBuf| if is_device(&path) { Ok(path) } else { pipes::rereadable(&path) };
        Ok(Self { stdin: self.stdin.map(settle).transpose()?, ..self })
    }

    /// Whether it names an input that only a run of the finished program would read.
    pub fn has_input(&self) -> bool {
        !self.train && (!self.arguments.is_empty() || self.stdin.is_some())
    }

    /// Adds a profile to `spec`, if one is wanted.
    pub fn train(&self, llvm: Llvm, spec: &mut BuildSpec, workspace: &Workspace) -> Result<()> {
        if !self.train {
            return Ok(());
        }
        let mut invocation = self.invocation(spec.platform)?;
        if !self.training_arguments.is_empty() {
            invocation.arguments.clone_from(&self.training_arguments);
        }
        let profile = profile::train(llvm, spec, &invocation, workspace)?;
        spec.clang_flags.push(joined("-fprofile-use=", profile));
        Ok(())
    }

    pub fn invocation(&self, platform: Option<&'static Platform>) -> Result<Invocation> {
        let has_input = !self.arguments.is_empty() || self.stdin.is_some();
        let is_firmware = platform.is_some_and(Platform::is_firmware);
        ensure!(!(is_firmware && has_input), "firmware takes no arguments and no standard input");
        let emulator = platform.map(Platform::emulator).transpose()?.flatten();
        Ok(Invocation {
            arguments: self.arguments.clone(),
            stdin: self.stdin.clone(),
            time_limit: self.timeout,
            emulator,
        })
    }
}

pub fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
