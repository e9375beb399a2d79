//! `regatta llc`: stands in for llc in an existing build.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;

use super::options::{Allocation, Compilation};
use super::streams;
use crate::driver::module::{Backend, FrontEnd, Job};
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::toolchain::llc::{self, GREEDY, Source};
use crate::toolchain::llc_arguments::LlcArguments;
use crate::toolchain::{Llvm, Workspace, pipes, response_files};

/// Stand in for llc, with its flags, inputs and outputs
///
/// Regatta's options come first; from the first argument that is not one of them, all are llc's.
/// `regatta llc --help-list` lists those.
#[derive(Args)]
#[command(mut_arg("release", |option| {
    option.help("The LLVM release to work with [default: that of `llc` on PATH, or 19, or the newest]")
}))]
pub struct Llc {
    /// llc's own arguments
    #[arg(value_name = "LLC_ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
    /// Go through MIR text but let greedy allocate, which is the like-for-like baseline
    #[arg(long, conflicts_with_all = ["allocator", "stats_file", "dump", "save_problems", "via"])]
    round_trip: bool,
    #[command(flatten)]
    allocation: Allocation,
    #[command(flatten)]
    compilation: Compilation,
}

impl Llc {
    pub fn run(self) -> Result<()> {
        let needs_text = self.round_trip || self.compilation.via == Some(FrontEnd::Text);
        let release = self.compilation.target.release.or(needs_text.then_some(LLVM_MAJOR));
        let llvm = Llvm::standing_in_for(release, "llc");
        let words = response_files::expand(&self.arguments)?;
        let arguments = LlcArguments::parse(llvm, &words)?;
        if arguments.is_query {
            return Err(llvm.command("llc")?.args(words).exec()).context("cannot run llc");
        }
        self.allocation.check_functions()?;
        let session = self.allocation.start(Some(&self.compilation.target))?;
        let workspace = self.compilation.workspace()?;
        let (source, destination) = (source(&arguments, &workspace)?, arguments.output());
        let llc =
            llc::Llc { llvm, source, flags: arguments.flags, scratch: workspace.file("module") };
        let job = Job::new(&session.driver, llc, self.compilation.via);

        // llc would delete an existing output on failure.
        let output = workspace.file("output");
        let backend = if self.round_trip { Backend::RoundTrip(GREEDY) } else { Backend::Regatta };
        let report = session.save_records(job.compile(backend, &output))?;
        session.report(&[report])?;
        streams::write(&destination, &streams::read(&output)?)
    }
}

/// The input as a file that can be read more than once, which a pipe cannot.
fn source(arguments: &LlcArguments, workspace: &Workspace) -> Result<Source> {
    let given = arguments.input.as_deref().unwrap_or(Path::new("-"));
    let is_piped = arguments.input.is_none() || !pipes::is_rereadable(given);
    let mut path = given.to_owned();
    if is_piped {
        path = workspace.file("input");
        streams::write(&path, &streams::read(given)?)?;
    }
    Ok(Source { name: streams::input_name(given), path, language: arguments.language(), is_piped })
}
