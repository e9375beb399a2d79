//! `regatta alloc`: the allocation stage on its own.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::options::Common;
use super::record::Record;
use super::streams;
use crate::mir::guard::LLVM_MAJOR;
use crate::mir::pipeline::{self, Settings};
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
        let text = streams::read_text(&self.input)?;
        let module =
            pipeline::allocate(&text, &settings, &|_| true).map_err(|e| e.in_file(&name).into());
        let module = self.record.finish(&settings.recorder, module)?;
        self.common.report(&[Report { name, functions: module.functions, ..Report::default() }])?;
        streams::write(&self.output, module.text.as_bytes())
    }
}
