//! AArch64 assembly.

use super::load_store::{LoadStore, Statement, Values, numbered};
use super::{Role, Syntax};

pub const AARCH64: LoadStore = LoadStore {
    syntax: Syntax {
        comment: "//",
        // Assembly does not say which extensions it uses.
        assembler_flags: &["-triple=aarch64-linux-gnu", "-mattr=+all"],
        ..Syntax::ELF
    },
    stack_pointer: "sp",
    is_register,
    is_callee_saved: |register| {
        matches!(numbered(register, "x"), Some(19..))
            || matches!(numbered(register, "d"), Some(8..16))
    },
    is_store: |mnemonic| mnemonic.starts_with("st"),
    role,
    evaluate,
    write_back,
};

/// A whole register, and not one lane of it.
fn is_register(operand: &str) -> bool {
    let name = operand.strip_suffix(".16b").or(operand.strip_suffix(".8b")).unwrap_or(operand);
    ["x", "w", "b", "h", "s", "d", "q", "v"].iter().any(|prefix| numbered(name, prefix).is_some())
}

fn role(Statement { mnemonic, operands }: &Statement) -> Role {
    match (*mnemonic, &operands[..]) {
        ("b", [target]) if target.starts_with(".LBB") => Role::Jump,
        ("adr" | "adrp" | "movk" | "movi" | "mvni", _) | ("add", [_, "sp", ..]) => Role::Constant,
        ("add", [_, _, low]) if low.starts_with(":lo12:") => Role::Constant,
        ("mov" | "fmov", [_, from]) if from.starts_with('#') => Role::Constant,
        ("mov" | "fmov", &[to, "xzr" | "wzr" | "sp"]) if is_register(to) => Role::Constant,
        // `mov w0, w0` only clears the upper half.
        ("mov" | "fmov", &[to, from]) if is_register(to) && is_register(from) && to != from => {
            Role::Move
        }
        ("ldr", [_, address]) if address.contains(":lo12:.LCPI") || address.contains(":got_") => {
            Role::ConstantLoad
        }
        _ => Role::Work,
    }
}

fn evaluate(Statement { mnemonic, operands }: &Statement, values: &Values) -> Option<i64> {
    let (from, amount) = match operands[..] {
        [_, from, amount] => (from, values.of(amount)?),
        [_, from, amount, "lsl #12"] => (from, values.of(amount)? << 12),
        _ => return None,
    };
    match *mnemonic {
        "sub" => values.of(from)?.checked_sub(amount),
        "add" => values.of(from)?.checked_add(amount),
        _ => None,
    }
}

fn write_back(statement: &Statement) -> Option<i64> {
    match statement.operands[..] {
        [.., "[sp]", after] => after.strip_prefix('#')?.parse().ok(),
        [.., before] => before.strip_prefix("[sp, #")?.strip_suffix("]!")?.parse().ok(),
        [] => None,
    }
}
