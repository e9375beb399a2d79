//! `regatta import`: makes a target description from TableGen's output.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::streams;
use crate::frontend::target::import::import;

/// Make a target description from TableGen's JSON
///
/// Make the input from LLVM's source with `llvm-tblgen --dump-json -I llvm/include -I
/// llvm/lib/Target/X86 llvm/lib/Target/X86/X86.td`. Other commands take the result with
/// `--target-description`.
#[derive(Args)]
pub struct Import {
    /// The output of `llvm-tblgen --dump-json`
    #[arg(value_name = "TARGET.json")]
    input: PathBuf,
    /// The output of `llvm-tblgen -gen-x86-fold-tables -asmwriternum=1`, without which no spill or
    /// reload is folded into an instruction
    #[arg(long, value_name = "FILE")]
    fold_tables: Option<PathBuf>,
    /// Where to write the description, or `-` for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let description = import(&self.input, self.fold_tables.as_deref())?;
        streams::write(&self.output, description.to_json().as_bytes())
    }
}
