//! `regatta cc` and `regatta c++`: stand in for clang in an existing build.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, Args};

use super::check_only::CheckOptions;
use super::streams;
use crate::diagnostic::printable;
use crate::driver::{Options, parse_words};
use crate::toolchain::build_id::build_id;
use crate::toolchain::clang_plan::Plan;
use crate::toolchain::clang_run::ClangRun;
use crate::toolchain::{Llvm, llvm, response_files};

pub const OPTIONS_VARIABLE: &str = "REGATTA_OPTIONS";

#[derive(Args)]
#[command(disable_help_flag = true, args_override_self = true)]
#[command(after_help = "Regatta's options come first, or are in $REGATTA_OPTIONS. From the first \
                        argument that is not one of them, all are clang's.")]
#[command(mut_arg("stats_file", |option| option.help("Append a line of JSON for each function")))]
#[command(mut_arg("functions", |option| option.help("Dump only this function; may be repeated")))]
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
    own: CompilerOptions,
}

/// All that the environment may give.
#[derive(Args)]
struct CompilerOptions {
    #[command(flatten)]
    build: BuildOptions,
    #[command(flatten)]
    check: CheckOptions,
}

/// Those that `regatta cargo` has too.
#[derive(Args)]
pub struct BuildOptions {
    #[command(flatten)]
    pub options: Options,
    /// The LLVM release to work with [default: that of `clang` on PATH, or 19, or the newest]
    #[arg(long, value_name = "MAJOR")]
    pub llvm: Option<u32>,
}

impl BuildOptions {
    pub fn over_environment(self) -> Result<Self> {
        let weaker = from_environment()?;
        ensure!(!weaker.check.check_only, "`--check-only` is for `regatta cc` and `regatta c++`");
        self.over(weaker.build)
    }

    fn over(self, weaker: Self) -> Result<Self> {
        let options = self.options.over(weaker.options)?;
        ensure!(
            options.functions.is_empty() || options.dump.is_some(),
            "`--function` needs `--dump`"
        );
        Ok(Self { options, llvm: self.llvm.or(weaker.llvm) })
    }

    /// As a value of [`OPTIONS_VARIABLE`].
    pub fn for_environment(&self) -> Result<OsString> {
        let mut words = self.options.words();
        words.extend(self.llvm.map(|major| format!("--llvm={major}").into()));
        Ok(OsString::from_vec(shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()))?))
    }
}

impl Cc {
    /// `driver` is `clang` or `clang++`.
    pub fn run(self, driver: &str) -> Result<ExitCode> {
        let weaker = from_environment()?;
        let BuildOptions { options, llvm } = self.own.build.over(weaker.build)?;
        let check = self.own.check.over(weaker.check, &options)?;
        let llvm = Llvm::standing_in_for(llvm, driver);
        let flags = &options.plugin_flags(&[]);
        if self.identify {
            let flags =
                &[flags.clone(), Vec::from_iter(check.check_only.then(|| "--check-only".into()))]
                    .concat();
            streams::write(Path::new("-"), identity(llvm, flags)?.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let (plugin, arguments) =
            (&Options::plugin(), &response_files::rereadable(&self.arguments)?);
        if check.check_only {
            return check
                .run(ClangRun { llvm, plugin, driver, arguments, options: &[] }, options.strict);
        }
        let plan = match Plan::if_plain(llvm, driver, arguments) {
            Some(plan) => plan,
            None => Plan::of(llvm, plugin, driver, arguments)?,
        };
        for obstacle in &plan.obstacles {
            ensure!(!options.strict, "{obstacle}");
            eprintln!("regatta: warning: left to LLVM: {}", printable(obstacle));
        }
        ClangRun { llvm, plugin, driver, arguments, options: flags }.run(&plan)
    }
}

fn from_environment() -> Result<CompilerOptions> {
    let words = shlex::bytes::split(env::var_os(OPTIONS_VARIABLE).unwrap_or_default().as_bytes());
    let words = words.with_context(|| format!("${OPTIONS_VARIABLE} has an open quote"))?;
    parse_words(words.into_iter().map(OsString::from_vec))
        .with_context(|| format!("in ${OPTIONS_VARIABLE}"))
}

pub fn identity(llvm: Llvm, flags: &[OsString]) -> Result<String> {
    let (version, build) = (env!("CARGO_PKG_VERSION"), build_id()?);
    let clang = llvm::capture(llvm.command("clang")?.arg("--version"))?.stdout;
    Ok(format!("regatta {version} ({build:016x})\n{}\n{clang}", flags.join(" ".as_ref()).display()))
}
