//! `regatta cc` and `regatta c++`: stand in for clang in an existing build.

use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{ArgAction, Args, Parser};

use super::options::parse_allocator;
use super::streams;
use crate::compare::report::terminal::printable;
use crate::frontend::Tuning;
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::regalloc::allocators::{self, Allocator};
use crate::toolchain::build_id::build_id;
use crate::toolchain::clang_plan::Plan;
use crate::toolchain::clang_run::ClangRun;
use crate::toolchain::llvm::joined;
use crate::toolchain::{Llvm, llvm, response_files};

const OPTIONS_VARIABLE: &str = "REGATTA_OPTIONS";

#[derive(Args)]
#[command(disable_help_flag = true, args_override_self = true)]
#[command(after_help = "Regatta's options come first, or are in $REGATTA_OPTIONS. From the first \
                        argument that is not one of them, all are clang's.")]
pub struct Cc {
    /// clang's own arguments
    #[arg(value_name = "CLANG_ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
    /// Print all that decides the code, besides the command line, for ccache's `compiler_check`
    #[arg(long)]
    identify: bool,
    /// Print help; `-- --help` prints clang's
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
    #[command(flatten)]
    options: Options,
}

#[derive(Parser)]
#[command(no_binary_name = true, about = None, next_help_heading = "Allocation")]
struct Options {
    /// The allocator, from `regatta list`
    #[arg(long, value_name = "NAME", value_parser = parse_allocator)]
    allocator: Option<&'static Allocator>,
    #[command(flatten)]
    tuning: Tuning,
    /// Fail on what Regatta cannot take, instead of leaving it to greedy with a warning
    #[arg(long)]
    strict: bool,
    /// Keep the allocator from these registers, named as in MIR: r12,r13
    #[arg(long, value_name = "REGS")]
    reserve: Option<String>,
    /// Let the allocator use at most this many registers of each kind
    #[arg(long, value_name = "COUNT")]
    max_registers: Option<NonZeroUsize>,
    /// The LLVM release to work with
    #[arg(long, value_name = "MAJOR")]
    llvm: Option<u32>,
    /// Allocate only the functions that match, and annotated ones; may be repeated
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Append a line of JSON for each function
    #[arg(long, value_name = "FILE")]
    stats_file: Option<PathBuf>,
    /// Write each function's problem, control-flow graph and phases under this directory
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Dump only this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
}

impl Cc {
    /// `driver` is `clang` or `clang++`.
    pub fn run(self, driver: &str) -> Result<ExitCode> {
        let options = self.options.over(Options::from_environment()?);
        ensure!(
            options.functions.is_empty() || options.dump.is_some(),
            "`--function` needs `--dump`"
        );
        let llvm = Llvm { major: options.llvm.unwrap_or(LLVM_MAJOR) };
        if self.identify {
            streams::write(Path::new("-"), options.identity(llvm)?.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let arguments = &response_files::rereadable(&self.arguments)?;
        let plan = Plan::of(llvm, driver, arguments)?;
        for obstacle in &plan.obstacles {
            ensure!(!options.strict, "{obstacle}");
            eprintln!("regatta: warning: left to LLVM: {}", printable(obstacle));
        }
        ClangRun { llvm, driver, arguments, options: &options.for_llvm() }.run(&plan)
    }
}

impl Options {
    fn from_environment() -> Result<Self> {
        let words =
            shlex::bytes::split(env::var_os(OPTIONS_VARIABLE).unwrap_or_default().as_bytes());
        let words = words.with_context(|| format!("${OPTIONS_VARIABLE} has an open quote"))?;
        Self::try_parse_from(words.into_iter().map(OsString::from_vec)).map_err(|error| {
            let message = error.to_string();
            let cause = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
            anyhow!("in ${OPTIONS_VARIABLE}: {cause}")
        })
    }

    /// These options, with `weaker` to fill the gaps.
    fn over(self, weaker: Self) -> Self {
        Self {
            allocator: self.allocator.or(weaker.allocator),
            tuning: self.tuning.over(weaker.tuning),
            strict: self.strict || weaker.strict,
            reserve: self.reserve.or(weaker.reserve),
            max_registers: self.max_registers.or(weaker.max_registers),
            llvm: self.llvm.or(weaker.llvm),
            only: if self.only.is_empty() { weaker.only } else { self.only },
            stats_file: self.stats_file.or(weaker.stats_file),
            dump: self.dump.or(weaker.dump),
            functions: if self.functions.is_empty() { weaker.functions } else { self.functions },
        }
    }

    fn for_llvm(&self) -> Vec<OsString> {
        let allocator = self.allocator.unwrap_or(allocators::DEFAULT).name;
        let mut options =
            vec!["-regalloc=regatta".into(), joined("-regatta-allocator=", allocator)];
        options.extend(self.tuning.for_llvm());
        options.extend(self.strict.then(|| "-regatta-strict".into()));
        options.extend(self.only.iter().map(|pattern| joined("-regatta-only=", pattern)));
        options.extend(self.stats_file.iter().map(|path| joined("-regatta-stats=", path)));
        options.extend(self.reserve.iter().map(|names| joined("-regatta-reserve=", names)));
        options.extend(
            self.max_registers.map(|count| format!("-regatta-max-registers={count}").into()),
        );
        options.extend(self.dump.iter().map(|path| joined("-regatta-option=--dump=", path)));
        options
            .extend(self.functions.iter().map(|name| joined("-regatta-option=--function=", name)));
        options
    }

    fn identity(&self, llvm: Llvm) -> Result<String> {
        let build = build_id()?;
        let clang = llvm::capture(llvm.command("clang")?.arg("--version"))?.stdout;
        let (version, options) = (env!("CARGO_PKG_VERSION"), self.for_llvm().join(" ".as_ref()));
        Ok(format!("regatta {version} ({build:016x})\n{}\n{clang}", options.display()))
    }
}
