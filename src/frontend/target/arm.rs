//! ARMv7. Earlier versions have only Thumb 1, whose moves and spills depend on the registers and flags.

use super::Traits;
use super::frame_code::{FrameCode, FrameFacts};

pub const TRAITS: Traits = Traits {
    names: &["armv7", "armv7a"],
    has_system: |system| system.ends_with("linux-gnueabihf"),
    flags: Some("cpsr"),
    widest_classes: &["gpr", "spr", "dpr", "qpr"],
    frame_code,
    ..Traits::PLAIN
};

fn frame_code(facts: &FrameFacts) -> FrameCode {
    let scratch = if facts.has("split-stack") { vec!["r12", "cpsr"] } else { Vec::new() };
    FrameCode { scratch, ..FrameCode::default() }
}
