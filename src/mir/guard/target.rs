//! Which targets Regatta allocates for: x86-64 with 64-bit pointers, the System V ABI and ELF.

use crate::mir::syntax::{Function, IrModule};
use crate::mir::{Error, Result};

/// A file that names no target is taken to be for x86-64 Linux.
pub fn check(ir: &IrModule) -> Result<()> {
    // `llc -march=` changes the data layout and leaves the triple alone, so both must be right.
    let (what, culprit) = match (ir.triple, ir.data_layout) {
        (Some(triple), _) if !is_supported_triple(triple) => ("target", triple),
        (_, Some(layout)) if !is_supported_layout(layout) => ("target with data layout", layout),
        _ => return Ok(()),
    };
    let cause = format!("the {what} `{culprit}` is not supported");
    Err(Error::unsupported(ir.line_of(culprit), cause).with_remedy(
        "Regatta allocates for x86-64 Linux; compile for other targets with stock llc",
    ))
}

/// Tile registers must be configured by a pass that runs only between greedy's two rounds.
pub fn check_no_tiles(function: &Function) -> Result<()> {
    match function.registers.iter().find(|register| register.is_used && register.class == "tile") {
        Some(tile) => Err(Error::unsupported(tile.line, "AMX tile registers are not supported")
            .with_remedy("use `regatta llc` without --strict, which leaves them to greedy")),
        None => Ok(()),
    }
}

fn is_supported_triple(triple: &str) -> bool {
    let mut parts = triple.split('-');
    let is_x86_64 = matches!(parts.next(), Some("x86_64" | "amd64"));
    let is_bare_elf = parts.all(|part| matches!(part, "" | "unknown" | "pc" | "none" | "elf"));
    is_x86_64 && (is_bare_elf || triple.contains("-linux")) && !triple.ends_with("x32")
}

fn is_supported_layout(layout: &str) -> bool {
    let has = |wanted| layout.split('-').any(|part| part == wanted);
    has("m:e") && has("n8:16:32:64") && !has("p:32:32")
}
