//! Little-endian MIPS32.

use super::Traits;

pub const TRAITS: Traits = Traits {
    names: &["mipsel"],
    has_system: |system| system.ends_with("linux-gnu"),
    jump_scratch: Some("at"),
    widest_classes: &["gpr32"],
    foreign_features: &[("mips16", "MIPS16 is not supported")],
    ..Traits::PLAIN
};
