//! What some opcodes mean, beyond what their operands and flags say.

/// Whether the opcode takes any register, so that the declared class need not bind its operands.
pub fn takes_any_register(opcode: &str) -> bool {
    matches!(opcode, "COPY" | "IMPLICIT_DEF" | "SUBREG_TO_REG")
}

/// Whether the operands must stay within their declared classes, though the opcode allows more. The
/// prologue sets up `PLEA`'s result, and the epilogue destroys it.
pub fn keeps_declared_class(opcode: &str) -> bool {
    opcode.starts_with("PLEA")
}

/// Whether it sets the pointer through which arguments or slots are reached, so that it must come
/// first, wherever the scheduler has put it.
pub fn belongs_to_prologue(opcode: &str) -> bool {
    opcode.starts_with("PLEA") || opcode == "PS_aligna"
}

/// Whether control may come back to just after it, as it does to `__builtin_setjmp`.
pub fn is_builtin_setjmp(opcode: &str) -> bool {
    opcode == "EH_SjLj_Setup"
        || opcode.strip_suffix("_nofp").unwrap_or(opcode).ends_with("eh_sjlj_setjmp")
}
