//! Little-endian 32-bit ARM, in its own instruction set. [`thumb`] has the other two.

use super::encodings::Encodings;
use super::frame_code::{FrameCode, FrameFacts};
use super::values::Values;
use super::{Traits, thumb};
use crate::regalloc::problem::Sizes;

pub const TRAITS: Traits = Traits {
    is_named: |name| {
        let version = name.strip_prefix("arm").or_else(|| name.strip_prefix("thumb"));
        version
            .is_some_and(|rest| rest.is_empty() || (rest.starts_with('v') && !rest.ends_with("eb")))
    },
    variant: |features| match (features.has("thumb-mode"), features.has("thumb2")) {
        (false, _) => None,
        (true, false) => Some(&thumb::THUMB_1),
        (true, true) => Some(&thumb::THUMB_2),
    },
    ..COMMON
};

pub(super) const COMMON: Traits = Traits {
    flags: Some("cpsr"),
    widest_classes: &["gpr", "spr", "dpr", "qpr"],
    frame_code,
    encodings: Encodings {
        sizes: |_| Sizes { save: 0, ..Sizes::uniform(4) },
        constant_bytes: |shape| (shape.opcode == "MOVi32imm").then_some(8),
        ..Encodings::WORDS
    },
    values: Values {
        is_transfer: |opcode| {
            matches!(opcode, "LDRD" | "STRD" | "t2LDRDi8" | "t2STRDi8" | "VLDMDIA" | "VSTMDIA")
        },
        plain_addresses: &[
            &[None, Some(0), Some(ALWAYS), None],
            &[Some(0), Some(ALWAYS), None],
            &[Some(ALWAYS), None],
        ],
        ..Values::PLAIN
    },
    ..Traits::PLAIN
};

/// The condition of an instruction that has none.
const ALWAYS: i64 = 14;

fn frame_code(facts: &FrameFacts) -> FrameCode {
    let scratch = if facts.has("split-stack") { vec!["r12", "cpsr"] } else { Vec::new() };
    FrameCode { scratch, ..FrameCode::default() }
}
