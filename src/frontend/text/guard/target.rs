//! Which targets the text front end allocates for.

use super::losses::USE_PLUGIN;
use crate::frontend::target::Architecture;
use crate::frontend::text::syntax::IrModule;
use crate::frontend::text::{Error, Result};

/// A file that names no target is taken to be for x86-64 Linux.
pub fn check(ir: &IrModule) -> Result<Architecture> {
    if let Some(triple) = ir.triple.filter(|triple| {
        Architecture::of_triple(triple).is_some_and(|each| !each.has_text_for(triple))
    }) {
        let cause = format!("MIR text cannot carry the target `{triple}`");
        return Err(Error::lost_in_text(ir.line_of(triple), cause)
            .at(triple)
            .with_remedy(USE_PLUGIN));
    }
    let unsupported = |what, culprit| {
        let cause = format!("the {what} `{culprit}` is not supported");
        Error::unsupported(ir.line_of(culprit), cause)
            .at(culprit)
            .with_remedy("MIR text works for Linux on x86-64, i686, AArch64 and RISC-V 64")
    };
    let named =
        ir.triple.map(|t| Architecture::of_triple(t).ok_or_else(|| unsupported("target", t)));
    let named = named.transpose()?;
    let Some(layout) = ir.data_layout else { return Ok(named.unwrap_or_default()) };
    // `llc -march=` changes the data layout and leaves the triple alone, so both must be right.
    let mut candidates =
        Architecture::ALL.into_iter().filter(|&each| named.is_none_or(|n| n == each));
    candidates
        .find(|each| each.has_layout(layout))
        .ok_or_else(|| unsupported("target with data layout", layout))
}
