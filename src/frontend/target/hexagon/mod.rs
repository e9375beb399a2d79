//! Hexagon, without HVX.

mod packets;

use super::Traits;
use super::frame_code::{FrameCode, FrameFacts};

pub const TRAITS: Traits = Traits {
    is_named: |name| name == "hexagon",
    widest_classes: &["intregs", "doubleregs"],
    greedy_only: &[("hvx", "HVX registers are not supported")],
    frame_code,
    restores_before_branches: true,
    saves_pairs: true,
    hardware_loop_end: Some("ENDLOOP"),
    vliw: Some(packets::VLIW),
    ..Traits::PLAIN
};

fn frame_code(facts: &FrameFacts) -> FrameCode {
    // Except for musl, registers may be saved by a routine, which is called through the PLT.
    let mut scratch = Vec::new();
    if facts.is_position_independent && !facts.triple.ends_with("musl") {
        scratch.extend(["r14", "r15", "r28", "p0"]);
    }
    if facts.may_probe(0) {
        scratch.extend(["r28", "p0"]);
    }
    FrameCode { scratch, ..FrameCode::default() }
}
