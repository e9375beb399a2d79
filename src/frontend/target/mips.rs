//! Little-endian MIPS32.

use super::Traits;
use super::values::Values;

pub const TRAITS: Traits = Traits {
    is_named: |name| name == "mipsel",
    jump_scratch: Some("at"),
    widest_classes: &["gpr32"],
    foreign_features: &[("mips16", "MIPS16 is not supported")],
    values: Values {
        is_transfer: |opcode| matches!(opcode, "LOAD_ACC64" | "STORE_ACC64"),
        ..Values::PLAIN
    },
    ..Traits::PLAIN
};
