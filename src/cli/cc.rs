//! `regatta cc` and `regatta c++`: stand in for clang in an existing build.

use std::env::{self, VarError};
use std::ffi::OsString;
use std::hash::BuildHasher;
use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{ArgAction, Args, Parser};
use rustc_hash::FxBuildHasher;

use super::options::parse_allocator;
use super::streams;
use crate::allocators::{self, Allocator};
use crate::frontend::Tuning;
use crate::mir::guard::LLVM_MAJOR;
use crate::plugin;
use crate::toolchain::clang_jobs::Plan;
use crate::toolchain::llvm::joined;
use crate::toolchain::{Llvm, llvm};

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
    /// `driver` is `clang` or `clang++`, which this process becomes.
    pub fn run(self, driver: &str) -> Result<()> {
        let options = self.options.over(Options::from_environment()?);
        ensure!(
            options.functions.is_empty() || options.dump.is_some(),
            "`--function` needs `--dump`"
        );
        let llvm = Llvm { major: options.llvm.unwrap_or(LLVM_MAJOR) };
        if self.identify {
            return streams::write(Path::new("-"), options.identity(llvm)?.as_bytes());
        }
        let mut dry_run = llvm.command(driver)?;
        dry_run.arg("-###").args(&self.arguments);
        let plan = Plan::of(dry_run)?;
        if let Some(obstacle) = plan.obstacle {
            ensure!(!options.strict, obstacle);
            eprintln!("regatta: warning: left to LLVM: {obstacle}");
        }
        let mut clang = llvm.command(driver)?;
        if plan.generates_code() {
            clang.args(plan.flags(llvm, &plugin::library(llvm)?, &options.for_llvm())?);
        }
        Err(clang.args(&self.arguments).exec()).with_context(|| format!("cannot run {driver}"))
    }
}

impl Options {
    fn from_environment() -> Result<Self> {
        let words = match env::var(OPTIONS_VARIABLE) {
            Ok(text) => shlex::split(&text),
            Err(VarError::NotPresent) => Some(Vec::new()),
            Err(VarError::NotUnicode(_)) => bail!("${OPTIONS_VARIABLE} is not UTF-8 text"),
        };
        let words = words.with_context(|| format!("${OPTIONS_VARIABLE} has an open quote"))?;
        Self::try_parse_from(words).map_err(|error| {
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
        // Two builds of one version may allocate differently.
        let build = FxBuildHasher.hash_one(streams::read(&env::current_exe()?)?);
        let clang = llvm::capture(llvm.command("clang")?.arg("--version"))?.stdout;
        let (version, options) = (env!("CARGO_PKG_VERSION"), self.for_llvm().join(" ".as_ref()));
        Ok(format!("regatta {version} ({build:016x})\n{}\n{clang}", options.display()))
    }
}
