//! `regatta alloc`: the allocation stage on its own.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::options::{Allocation, Target, refused};
use super::streams;
use crate::driver::{ModuleReport, text};
use crate::frontend::text::Error;
use crate::frontend::text::guard::{self, LLVM_MAJOR};
use crate::frontend::text::incumbent::Incumbents;
use crate::frontend::text::syntax::Module;

/// Allocate the registers of a MIR file
///
/// Make the input with `llc -O2 -no-x86-call-frame-opt -stop-before=greedy`, and finish the output
/// with `llc -O2 -disable-postra-machine-licm -start-after=virtregrewriter`. This command runs no
/// other program, so it is always strict.
#[derive(Args)]
#[command(mut_arg("only", refused::<String>("this command has no greedy for the rest")))]
pub struct Alloc {
    /// The MIR to allocate, or `-` for standard input
    input: PathBuf,
    /// Where to write the allocated MIR, or `-` for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Let greedy's result compete: the same module, with llc stopped after `virtregrewriter`
    #[arg(long, value_name = "FILE.mir", conflicts_with_all = ["no_incumbent", "reserve", "max_registers"])]
    incumbent: Option<PathBuf>,
    #[command(flatten)]
    allocation: Allocation,
    #[command(flatten)]
    target: Target,
}

impl Alloc {
    pub fn run(mut self) -> Result<()> {
        let major = self.target.release.unwrap_or(LLVM_MAJOR);
        self.allocation.check_functions()?;
        self.allocation.options.strict = true;
        let session = self.allocation.start(Some(&self.target))?;
        let name = streams::input_name(&self.input);
        let text = streams::read_mir(&self.input)?;
        let located = |error: Error| error.in_file(&name).with_source(&text);
        ensure!(
            major == LLVM_MAJOR || guard::origin_of_newer(&text).is_some(),
            "only the MIR of LLVM {LLVM_MAJOR} is supported, not {major}\n  \
             help: use `regatta llc --llvm {major} -stop-after=virtregrewriter`"
        );
        let incumbent_text = self.incumbent.as_deref().map(streams::read_mir).transpose()?;
        let mut incumbents = None;
        if let Some((path, incumbent_text)) = self.incumbent.as_ref().zip(incumbent_text.as_ref()) {
            ensure!(
                session.driver.takes_incumbent(),
                "`--incumbent` is only for the allocator `best`"
            );
            let input = Module::split(&text).map_err(located)?;
            let read = Incumbents::read(incumbent_text, &input);
            incumbents = Some(read.map_err(|error| {
                error.in_file(&streams::input_name(path)).with_source(incumbent_text)
            })?);
        }
        let module =
            text::allocate(&text, LLVM_MAJOR, &session.driver, &|_| true, incumbents.as_ref());
        let module =
            module.map_err(|error| located(text::point_to_plugin(error, &text, &name)).into());
        let module = session.save_records(module)?;
        session.report(&[ModuleReport {
            name,
            functions: module.functions,
            ..ModuleReport::default()
        }])?;
        streams::write(&self.output, module.text.as_bytes())
    }
}
