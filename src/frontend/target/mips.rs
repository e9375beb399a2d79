//! Little-endian MIPS32.

use super::Traits;

pub const TRAITS: Traits = Traits {
    is_named: |name| name == "mipsel",
    jump_scratch: Some("at"),
    widest_classes: &["gpr32"],
    foreign_features: &[("mips16", "MIPS16 is not supported")],
    ..Traits::PLAIN
};
