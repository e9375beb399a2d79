//! ARM's instruction sets with 16-bit encodings, most of which name only `r0` to `r7`.

use super::encodings::{Encodings, Shape};
use super::{Traits, arm};
use crate::regalloc::problem::{ShortForm, Sizes};

/// A push takes any number of registers.
const NARROW: Sizes = Sizes { save: 0, ..Sizes::uniform(2) };

/// It has only those encodings, and can spill only the low registers.
pub const THUMB_1: Traits = Traits {
    widest_classes: &["tgpr"],
    widenings: &[("gpr", "tgpr")],
    stays_with_readers,
    encodings: Encodings { sizes: |_| NARROW, constant_bytes, ..Encodings::WORDS },
    ..arm::COMMON
};

pub const THUMB_2: Traits = Traits {
    stays_with_readers,
    encodings: Encodings {
        sizes: |_| Sizes { lists_saves: true, long: 2, ..NARROW },
        is_short: |name| matches!(name.as_bytes(), [b'r', b'0'..=b'7']),
        has_short_transfers: |class| class == "gpr",
        short_form,
        constant_bytes,
    },
    ..arm::COMMON
};

/// The address of a jump table goes when LLVM turns the jump into `tbb` or `tbh`.
fn stays_with_readers(opcode: &str) -> bool {
    matches!(opcode, "tLEApcrelJT" | "t2LEApcrelJT")
}

/// Most of these set the flags, and so stay wide where the flags are live.
fn short_form(shape: &Shape) -> ShortForm {
    const LOW: ShortForm = ShortForm::SHORT_REGISTERS;
    const LOW_IN_PLACE: ShortForm = ShortForm::SHORT_IN_PLACE;
    let fits = |bits, scale| shape.fits_unsigned(bits, scale);
    match shape.opcode.strip_prefix("t2").unwrap_or(shape.opcode) {
        "LDRi12" | "STRi12" | "ADDri" if shape.names_stack_object => LOW,
        _ if shape.names_stack_object => ShortForm::empty(),
        "ADDri" | "SUBri" if fits(3, 1) => LOW,
        "ADDri" | "SUBri" if fits(8, 1) => LOW_IN_PLACE,
        "ADDrr" => LOW | ShortForm::IN_PLACE | ShortForm::EITHER_INPUT,
        "ANDrr" | "ORRrr" | "EORrr" | "ADCrr" | "MUL" => LOW_IN_PLACE | ShortForm::EITHER_INPUT,
        "BICrr" | "SBCrr" | "LSLrr" | "LSRrr" | "ASRrr" | "RORrr" => LOW_IN_PLACE,
        "SUBrr" | "LSLri" | "LSRri" | "ASRri" | "MVNr" | "REV" | "REV16" | "REVSH" | "TSTrr"
        | "CMNzrr" | "LDRpci" => LOW,
        "CMPri" | "MOVi" | "MOVi16" | "MOVCCi" if fits(8, 1) => LOW,
        "RSBri" | "SXTB" | "SXTH" | "UXTB" | "UXTH" | "LDRs" | "LDRBs" | "LDRHs" | "LDRSBs"
        | "LDRSHs" | "STRs" | "STRBs" | "STRHs"
            if shape.immediate == Some(0) =>
        {
            LOW
        }
        "LDRi12" | "STRi12" if fits(5, 4) => LOW,
        "LDRHi12" | "STRHi12" if fits(5, 2) => LOW,
        "LDRBi12" | "STRBi12" if fits(5, 1) => LOW,
        _ => ShortForm::empty(),
    }
}

/// Loads of one constant share its place in the pool, unless it is relative to each.
fn constant_bytes(shape: &Shape) -> Option<u8> {
    match shape.opcode {
        "t2MOVi32imm" => Some(8),
        "tMOVi32imm" => Some(14),
        "tLDRpci_pic" | "t2LDRpci_pic" | "tLDRLIT_ga_pcrel" => Some(8),
        "t2MOV_ga_pcrel" => Some(10),
        opcode if opcode.starts_with("t2") || opcode.starts_with(['V', 'F', 'M']) => {
            short_form(shape).is_empty().then_some(4)
        }
        _ => None,
    }
}
