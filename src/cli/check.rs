//! `regatta check`: proves what LLVM's own allocator does, or any other.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;
use rayon::prelude::*;

use super::run::Build;
use super::streams;
use crate::driver::check::{self, CASE_EXTENSION, Judge, Judgement, MirFile, Report};
use crate::driver::program::BuildSpec;
use crate::toolchain::installation::COMPILERS;
use crate::toolchain::llc::GREEDY;
use crate::toolchain::{Llvm, Workspace};

/// Prove the register allocation that stock LLVM gives, or that of any allocator
///
/// Prints each function that is rejected or undecided, and then the totals. Exits with 1 if any is
/// rejected.
#[derive(Args)]
#[command(mut_arg("inputs", |inputs| {
    inputs.required(false).help(".c, .cpp, .ll, .bc or .mir files, or the .case files of rejections")
}))]
#[command(mut_arg("platform", |option| option.help("Compile for another system, such as aarch64 or cortex-m4")))]
#[command(mut_arg("clang_flags", |option| option.help("Pass a flag to clang")))]
#[command(mut_arg("libraries", |option| option.hide(true)))]
#[command(mut_arg("library_directories", |option| option.hide(true)))]
pub struct Check {
    #[command(flatten)]
    build: Build,
    /// Which of LLVM's allocators to check; at -O0 it has only its fast one
    #[arg(long, value_name = "NAME", default_value = GREEDY, value_parser = [GREEDY, "basic", "pbqp"])]
    allocator: String,
    /// The MIR that some allocator was given
    #[arg(long, value_name = "FILE", requires = "after", conflicts_with_all = ["inputs", "allocator"])]
    before: Option<PathBuf>,
    /// The MIR that it made of that
    #[arg(long, value_name = "FILE", requires = "before")]
    after: Option<PathBuf>,
    /// Exit with 1 if any function is undecided
    #[arg(long)]
    strict: bool,
    /// Write each verdict as JSON, to this file or else to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    /// Save each rejected function here [default: in the user's cache]
    #[arg(long, value_name = "DIR")]
    save_cases: Option<PathBuf>,
    /// The LLVM release to work with [default: 19, or else the newest]
    #[arg(long = "llvm", value_name = "MAJOR")]
    release: Option<u32>,
    /// Keep the intermediate files, in a new directory inside this one
    #[arg(long, value_name = "DIR")]
    save_temps: Option<PathBuf>,
}

impl Check {
    pub fn run(mut self) -> Result<ExitCode> {
        let mut spec = self.build.spec(None)?;
        // In `--json main.c`, that is an input, and must not be overwritten.
        if let Some(input) = self.json.take_if(|path| BuildSpec::takes(path) || is_case(path)) {
            spec.inputs.insert(0, input);
            self.json = Some("-".into());
        }
        ensure!(
            spec.inputs.is_empty() == self.before.is_some(),
            "give either the files to compile, or `--before` and `--after`"
        );
        ensure!(
            self.allocator == GREEDY || spec.optimisation != "0",
            "at -O0, LLVM has only its fast allocator"
        );
        let workspace = Workspace::new(self.save_temps.as_deref())?;
        let judge = Judge { case_directory: self.save_cases };
        let report = Report::new(match self.before.zip(self.after) {
            Some((before, after)) => {
                let read = |path: &Path, is_allocated| {
                    MirFile::read(path, &path.display().to_string(), is_allocated)
                };
                let (before, after) = (read(&before, false)?, read(&after, true)?);
                // MIR without its IR has no triple.
                spec.llc_flags
                    .extend(spec.platform.map(|it| format!("-mtriple={}", it.triple).into()));
                let llvm = Llvm::chosen(self.release.or_else(|| before.release()), COMPILERS);
                judge.files(llvm, &spec.parsed_llc_flags(llvm)?, [&before, &after], &workspace)?
            }
            None => judge_inputs(&judge, &spec, self.release, &self.allocator, &workspace)?,
        });
        if let Some(path) = &self.json {
            streams::write(path, (serde_json::to_string_pretty(&report)? + "\n").as_bytes())?;
        }
        match self.json.as_deref().is_some_and(streams::is_standard) {
            true => eprint!("{report}"),
            false => streams::write(Path::new("-"), report.to_string().as_bytes())?,
        }
        Ok(if report.passes(self.strict) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

pub fn is_case(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == CASE_EXTENSION)
}

fn judge_inputs(
    judge: &Judge,
    spec: &BuildSpec,
    release: Option<u32>,
    allocator: &str,
    workspace: &Workspace,
) -> Result<Vec<Judgement>> {
    let judge_input = |(index, input): (usize, &PathBuf)| {
        if is_case(input) {
            return Ok(vec![check::replay(input)?]);
        }
        let name = input.display().to_string();
        let is_mir =
            input.is_file() && input.extension().is_some_and(|extension| extension == "mir");
        let printer = || MirFile::read(input, &name, false).ok()?.release();
        let llvm = Llvm::chosen(release.or_else(|| is_mir.then(printer)?), COMPILERS);
        let llc = spec.llc(llvm, index, &spec.parsed_llc_flags(llvm)?, workspace)?;
        let Some(llc) = llc else {
            bail!("{name} is compiled already, so there is nothing to check")
        };
        judge.module(&llc, allocator)
    };
    // Gathering every result first makes the error that is reported the same each time.
    let all: Vec<_> = spec.inputs.par_iter().enumerate().with_max_len(1).map(judge_input).collect();
    Ok(all.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
