//! Recognises MIR that llc printed earlier or later than just before greedy.

use crate::frontend::text::syntax::{Function, Instruction, Operand};
use crate::frontend::text::{Error, Result};

const STOP_AT_GREEDY: &str = "make it with `llc -O2 -no-x86-call-frame-opt -stop-before=greedy`";

/// Refuses what no allocator could take.
pub fn check_ready(function: &Function) -> Result<()> {
    for &Instruction { opcode, line, .. } in function.instructions() {
        let cause = match opcode {
            _ if opcode.starts_with("G_") => "instructions are not selected yet",
            "PHI" | "REG_SEQUENCE" | "INSERT_SUBREG" => "the function is still in SSA form",
            _ => continue,
        };
        let error = Error::malformed(line, format!("{cause} (`{opcode}`)"));
        return Err(error.at(opcode).with_remedy(STOP_AT_GREEDY));
    }
    if function.frame_flag("isCalleeSavedInfoValid") {
        let cause =
            "the function is finished code; at -O0 llc never reaches greedy, so never stops";
        return Err(Error::malformed(function.line(), cause).with_remedy(STOP_AT_GREEDY));
    }
    Ok(())
}

/// A function may have no virtual registers to begin with, so look for what an allocator leaves.
pub fn check_unallocated(function: &Function) -> Result<()> {
    if function.registers.iter().any(|register| register.is_used) {
        return Ok(());
    }
    let is_assigned = |operand: &Operand| operand.register().is_some_and(|r| r.flags.renamable);
    let assigned = function.instructions().find(|i| i.operands.iter().any(is_assigned));
    let slot = function.stack.iter().find(|object| object.kind == "spill-slot");
    match assigned.map(|instruction| instruction.line).or(slot.map(|slot| slot.line)) {
        Some(line) => {
            Err(Error::unsupported(line, "registers are already allocated")
                .with_remedy(STOP_AT_GREEDY))
        }
        None => Ok(()),
    }
}
