//! 32-bit ARM assembly, in the unified syntax.

use super::load_store::{LoadStore, Statement, Values, numbered, register_list};
use super::{Role, Syntax};

pub const ARM: LoadStore = LoadStore {
    syntax: Syntax {
        comment: "@",
        assembler_flags: &["-triple=armv7-linux-gnueabihf"],
        ..Syntax::ELF
    },
    stack_pointer: "sp",
    is_register,
    // llc does not mark pushes as spills, so there is no need to tell the two apart.
    is_callee_saved: |_| false,
    is_store: |mnemonic| mnemonic.trim_start_matches('v').starts_with("st"),
    role,
    evaluate,
    write_back,
};

/// The assembly says which processor it is for.
pub const THUMB: LoadStore = LoadStore {
    syntax: Syntax { assembler_flags: &["-triple=thumbv7-none-eabi"], ..ARM.syntax },
    ..ARM
};

fn is_register(operand: &str) -> bool {
    operand == "lr" || ["r", "s", "d", "q"].iter().any(|prefix| numbered(operand, prefix).is_some())
}

/// Without the suffix that gives a type or a width.
fn stem(mnemonic: &str) -> &str {
    mnemonic.split('.').next().unwrap_or(mnemonic)
}

/// A conditional move is a selection that the program asked for, and so is work.
fn role(Statement { mnemonic, operands }: &Statement) -> Role {
    match (stem(mnemonic), &operands[..]) {
        ("push" | "vpush", _) => Role::Save,
        (pop, _) if pop.trim_start_matches('v').starts_with("pop") => Role::Restore,
        ("b", [target]) if target.starts_with(".LBB") => Role::Jump,
        ("movw" | "movt" | "adr", _) | ("add", [_, "sp", _]) | ("mov", [_, "sp"]) => Role::Constant,
        ("mov" | "movs" | "mvn" | "vmov" | "vmvn", [_, from]) if from.starts_with('#') => {
            Role::Constant
        }
        ("mov" | "vmov", &[to, from]) if is_register(to) && is_register(from) => Role::Move,
        ("vorr", [_, a, b]) if a == b => Role::Move,
        ("ldr" | "vldr", [_, address]) if address.starts_with(".LCPI") => Role::ConstantLoad,
        _ => Role::Work,
    }
}

fn evaluate(Statement { mnemonic, operands }: &Statement, values: &Values) -> Option<i64> {
    // Thumb leaves out a source that is the same as the destination.
    let [.., from, amount] = operands[..] else { return None };
    let (from, amount) = (values.of(from)?, values.of(amount)?);
    match stem(mnemonic) {
        "sub" | "subw" => from.checked_sub(amount),
        "add" | "addw" => from.checked_add(amount),
        _ => None,
    }
}

fn write_back(Statement { mnemonic, operands }: &Statement) -> Option<i64> {
    let bytes_each = match stem(mnemonic) {
        "push" => -4,
        "vpush" => -8,
        "pop" => 4,
        "vpop" => 8,
        _ => return None,
    };
    Some(bytes_each * register_list(operands.first()?)?.len() as i64)
}
