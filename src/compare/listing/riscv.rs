//! RISC-V assembly.

use super::load_store::{LoadStore, Statement, Values, numbered};
use super::{Role, Syntax};

pub const RISCV64: LoadStore = LoadStore {
    syntax: Syntax {
        assembler_flags: &[
            "-triple=riscv64-linux-gnu",
            "-mattr=+m,+a,+f,+d,+c",
            "-target-abi=lp64d",
        ],
        ..Syntax::ELF
    },
    stack_pointer: "sp",
    is_register,
    is_callee_saved: |register| register == "ra" || is_any(register, &["s", "fs"]),
    is_store: |mnemonic| mnemonic.trim_start_matches(['f', 'v']).starts_with('s'),
    role,
    evaluate,
    write_back: |_| None,
};

pub const RISCV32: LoadStore = LoadStore {
    syntax: Syntax { assembler_flags: &["-triple=riscv32-unknown-elf"], ..Syntax::ELF },
    ..RISCV64
};

fn is_any(register: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| numbered(register, prefix).is_some())
}

fn is_register(operand: &str) -> bool {
    operand == "ra" || is_any(operand, &["a", "s", "t", "fa", "fs", "ft", "v"])
}

fn role(Statement { mnemonic, operands }: &Statement) -> Role {
    let is_copy = *mnemonic == "mv" || mnemonic.starts_with("fmv.");
    let is_low_part =
        |operand: &str| operand.starts_with("%lo(") || operand.starts_with("%pcrel_lo(");
    match (*mnemonic, &operands[..]) {
        ("j", [target]) if target.starts_with(".LBB") => Role::Jump,
        ("li" | "lui" | "auipc", _) | ("addi", [_, "sp", _]) => Role::Constant,
        ("addi", [_, _, low]) if is_low_part(low) => Role::Constant,
        (_, [_, "zero" | "sp"]) if is_copy => Role::Constant,
        _ if is_copy => Role::Move,
        (_, [_, address]) if address.starts_with("%lo(.LCPI") => Role::ConstantLoad,
        _ => Role::Work,
    }
}

fn evaluate(Statement { mnemonic, operands }: &Statement, values: &Values) -> Option<i64> {
    match (*mnemonic, &operands[..]) {
        ("li", [_, value]) => values.of(value),
        ("lui", [_, upper]) => Some(i64::from((values.of(upper)? << 12) as i32)),
        ("add" | "addi" | "addiw", [_, a, b]) => values.of(a)?.checked_add(values.of(b)?),
        ("sub", [_, a, b]) => values.of(a)?.checked_sub(values.of(b)?),
        _ => None,
    }
}
