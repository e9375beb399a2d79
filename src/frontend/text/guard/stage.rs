//! Recognises MIR that llc printed earlier or later than just before greedy.

use crate::frontend::text::syntax::{Function, Instruction, Operand};
use crate::frontend::text::{Error, Result};

const STOP_AT_GREEDY: &str = "make it with `llc -O2 -no-x86-call-frame-opt -stop-before=greedy`";

/// Refuses what no allocator could take.
pub fn check_ready(function: &Function) -> Result<()> {
    let wrong = |line, cause: &str| Err(Error::malformed(line, cause).with_remedy(STOP_AT_GREEDY));
    for &Instruction { opcode, line, .. } in function.instructions() {
        if opcode.starts_with("G_") {
            return wrong(line, &format!("instructions are not selected yet (`{opcode}`)"));
        }
        if matches!(opcode, "PHI" | "REG_SEQUENCE" | "INSERT_SUBREG") {
            return wrong(line, &format!("the function is still in SSA form (`{opcode}`)"));
        }
    }
    if function.frame_flag("isCalleeSavedInfoValid") {
        let cause =
            "the function is finished code; at -O0 llc never reaches greedy, so never stops";
        return wrong(function.line(), cause);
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
