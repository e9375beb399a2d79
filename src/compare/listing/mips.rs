//! MIPS32 assembly.

use super::load_store::{LoadStore, Statement, Values, numbered};
use super::{Role, Syntax};

pub const MIPS: LoadStore = LoadStore {
    syntax: Syntax {
        local_prefix: "$",
        has_delay_slots: true,
        assembler_flags: &["-triple=mipsel-linux-gnu", "-mcpu=mips32r2", "--position-independent"],
        ..Syntax::ELF
    },
    stack_pointer: "$sp",
    is_register,
    is_callee_saved: |register| {
        matches!(register, "$fp" | "$ra")
            || matches!(numbered(register, "$"), Some(16..24))
            || matches!(numbered(register, "$f"), Some(20..))
    },
    is_store: |mnemonic| mnemonic.starts_with('s'),
    role,
    evaluate,
    write_back: |_| None,
};

fn is_register(operand: &str) -> bool {
    matches!(operand, "$fp" | "$ra" | "$gp")
        || ["$", "$f"].iter().any(|prefix| numbered(operand, prefix).is_some())
}

fn role(Statement { mnemonic, operands }: &Statement) -> Role {
    let is_in_table = |address: &str| address.starts_with("%got") || address.starts_with("%call");
    match (*mnemonic, &operands[..]) {
        ("b" | "j", [target]) if target.starts_with("$BB") => Role::Jump,
        ("lui", _) | ("addiu" | "ori", [_, "$zero" | "$sp", _]) => Role::Constant,
        ("addiu", [_, _, low]) if low.starts_with("%lo(") => Role::Constant,
        ("move", [_, "$zero" | "$sp"]) | ("mtc1", ["$zero", _]) => Role::Constant,
        ("move" | "mov.s" | "mov.d" | "mtc1" | "mfc1", _) => Role::Move,
        (_, [_, address]) if is_in_table(address) || address.starts_with("%lo($CPI") => {
            Role::ConstantLoad
        }
        _ => Role::Work,
    }
}

fn evaluate(Statement { mnemonic, operands }: &Statement, values: &Values) -> Option<i64> {
    let value = |operand| if operand == "$zero" { Some(0) } else { values.of(operand) };
    match (*mnemonic, &operands[..]) {
        ("lui", &[_, upper]) => Some(i64::from((value(upper)? << 16) as i32)),
        ("addu" | "addiu", &[_, a, b]) => value(a)?.checked_add(value(b)?),
        ("subu", &[_, a, b]) => value(a)?.checked_sub(value(b)?),
        ("ori", &[_, a, b]) => Some(value(a)? | value(b)?),
        _ => None,
    }
}
