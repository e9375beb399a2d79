//! `regatta alloc`: the allocation stage on its own.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::options::Common;
use super::record::Record;
use super::streams;
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::frontend::text::incumbent::Incumbents;
use crate::frontend::text::pipeline::{self, Settings};
use crate::frontend::text::syntax::Module;
use crate::toolchain::codegen::Report;

/// Allocate the registers of a MIR file
///
/// Make the input with `llc -O2 -no-x86-call-frame-opt -stop-before=greedy`, and finish the output
/// with `llc -O2 -disable-postra-machine-licm -start-after=virtregrewriter`. This command runs no
/// other program, so it is always strict.
#[derive(Args)]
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
    common: Common,
    #[command(flatten)]
    record: Record,
}

impl Alloc {
    pub fn run(self) -> Result<()> {
        let major = self.common.llvm().major;
        ensure!(major == LLVM_MAJOR, "only the MIR of LLVM {LLVM_MAJOR} is supported, not {major}");
        let recorder = self.record.recorder()?;
        let settings = Settings { strict: true, recorder, ..self.common.start()? };
        let name = streams::input_name(&self.input);
        let text = streams::read_mir(&self.input)?;
        let incumbent_text = self.incumbent.as_deref().map(streams::read_mir).transpose()?;
        let mut incumbents = None;
        if let Some((path, incumbent_text)) = self.incumbent.as_ref().zip(incumbent_text.as_ref()) {
            ensure!(settings.wants_incumbent(), "`--incumbent` is only for the allocator `best`");
            let input = Module::split(&text).map_err(|error| error.in_file(&name))?;
            let read = Incumbents::read(incumbent_text, &input);
            incumbents = Some(read.map_err(|error| error.in_file(&streams::input_name(path)))?);
        }
        let module = pipeline::allocate(&text, &settings, &|_| true, incumbents.as_ref());
        let module = module.map_err(|error| error.in_file(&name).into());
        let module = self.record.finish(&settings.recorder, module)?;
        self.common.report(&[Report { name, functions: module.functions, ..Report::default() }])?;
        streams::write(&self.output, module.text.as_bytes())
    }
}
