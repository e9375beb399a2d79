//! RISC-V. LLVM allocates its vector registers in an earlier round.

use std::collections::BTreeSet;

use super::conventions::{
    Conventions, Forms, FunctionAttributes, RegisterRules, Source, SpillClass,
};
use super::encodings::{Encodings, Shape};
use super::frame_code::{FrameCode, FrameFacts};
use super::values::Values;
use super::{Features, Traits};
use crate::regalloc::problem::{ShortForm, Sizes};

pub const RV64: Traits = Traits {
    is_named: |name| name == "riscv64",
    text: Some(Conventions {
        tablegen_name: "RISCV",
        layout: &["n32:64"],
        stack_pointer: "x2",
        last_allocation_pass: "virtregrewriter,1",
        jump: "PseudoBR",
        can_follow_debug_values: false,
        registers,
        pointer_classes: &["gpr"],
        constant_bases: &["x0"],
        source,
        forms: Forms::NONE,
    }),
    ..RV32
};

pub const RV32: Traits = Traits {
    is_named: |name| name == "riscv32",
    widest_classes: &["gpr", "fpr32", "fpr64"],
    frame_code,
    is_cheap,
    is_arithmetic: |opcode| {
        is_cheap(opcode) || ["ADDW", "SUBW", "AND", "OR", "XOR", "MUL", "MULW"].contains(&opcode)
    },
    encodings: Encodings { sizes, is_short, short_form, constant_bytes, ..Encodings::WORDS },
    outliner_links: &["x5"],
    values: Values {
        is_transfer: |opcode| {
            opcode.starts_with("PseudoVSPILL")
                || opcode.starts_with("PseudoVRELOAD")
                || opcode.starts_with("PseudoRV32Zdinx")
                || (opcode.ends_with("_V")
                    && matches!(
                        opcode.get(..4),
                        Some("VS1R" | "VS2R" | "VS4R" | "VS8R" | "VL1R" | "VL2R" | "VL4R" | "VL8R")
                    ))
        },
        ..Values::PLAIN
    },
    ..Traits::PLAIN
};

fn compresses(features: &Features) -> bool {
    features.has("c") || features.has("zca")
}

fn sizes(features: &Features) -> Sizes {
    let sizes = match compresses(features) {
        true => Sizes { long: 2, ..Sizes::uniform(2) },
        false => Sizes::uniform(4),
    };
    let saves_together = features.has("save-restore") || features.has("zcmp");
    Sizes { save: if saves_together { 0 } else { sizes.save }, ..sizes }
}

fn is_short(register: &str) -> bool {
    let number = register.get(1..).and_then(|rest| rest.split('_').next()?.parse().ok());
    number.is_some_and(|number: u32| (8..16).contains(&number))
}

fn short_form(shape: &Shape) -> ShortForm {
    const SHORT: ShortForm = ShortForm::SHORT_REGISTERS;
    const SHORT_IN_PLACE: ShortForm = ShortForm::SHORT_IN_PLACE;
    let (has, fits) = (|name| shape.features.has(name), |bits, by| shape.fits_unsigned(bits, by));
    match shape.opcode {
        _ if !compresses(shape.features) => ShortForm::empty(),
        "ADDI" if shape.names_stack_object => SHORT,
        "BEQ" | "BNE" if shape.names_reserved => SHORT,
        // Loads and stores by the stack pointer take any register, and so does a small constant.
        _ if shape.names_stack_object || shape.names_reserved => ShortForm::empty(),
        "ADD" => ShortForm::IN_PLACE | ShortForm::EITHER_INPUT,
        "SLLI" => ShortForm::IN_PLACE,
        "ADDI" | "ADDIW" if shape.fits_signed(6) => ShortForm::IN_PLACE,
        "AND" | "OR" | "XOR" | "ADDW" => SHORT_IN_PLACE | ShortForm::EITHER_INPUT,
        "SUB" | "SUBW" | "SRLI" | "SRAI" => SHORT_IN_PLACE,
        "ANDI" if shape.fits_signed(6) => SHORT_IN_PLACE,
        "LW" | "SW" if fits(5, 4) => SHORT,
        "FLW" | "FSW" if fits(5, 4) && !has("64bit") => SHORT,
        "LD" | "SD" | "FLD" | "FSD" if fits(5, 8) => SHORT,
        "LBU" | "SB" if fits(2, 1) && has("zcb") => SHORT,
        "LH" | "LHU" | "SH" if fits(1, 2) && has("zcb") => SHORT,
        "MUL" if has("zcb") => SHORT_IN_PLACE | ShortForm::EITHER_INPUT,
        "ANDI" if shape.immediate == Some(255) && has("zcb") => SHORT_IN_PLACE,
        "XORI" if shape.immediate == Some(-1) && has("zcb") => SHORT_IN_PLACE,
        _ => ShortForm::empty(),
    }
}

fn constant_bytes(shape: &Shape) -> Option<u8> {
    match shape.opcode {
        "PseudoMovAddr" | "PseudoMovImm" | "PseudoLLA" => Some(8),
        "COPY" => None,
        _ if shape.names_stack_object => None,
        "ADDI" if shape.fits_signed(6) => None,
        "LUI" if shape.immediate.is_some_and(|upper| !(32..0xfffe0).contains(&upper)) => None,
        _ => Some(4),
    }
}

fn is_cheap(opcode: &str) -> bool {
    let immediate = ["ADDI", "ADDIW", "ANDI", "ORI", "XORI", "SLLI", "SRLI", "SRAI"];
    immediate.contains(&opcode) || ["ADD", "SUB", "SH1ADD", "SH2ADD", "SH3ADD"].contains(&opcode)
}

fn frame_code(facts: &FrameFacts) -> FrameCode {
    let mut scratch = Vec::new();
    if facts.may_probe(4) {
        scratch.extend(["x6", "x7"]);
    }
    // The call of the saving routine shows nothing of what it reads, so copy propagation would move
    // writes to callee-saved registers above it.
    let must_lead = facts.has_feature("save-restore");
    scratch.extend(["x5", "x6"].into_iter().filter(|_| must_lead));
    let call_check = &["x6", "x7", "x28", "x29", "x30", "x31"];
    // GCC's routines for RV32E always save three registers, where LLVM counts only those it asks for.
    let unsaved: &[_] = if must_lead && facts.has_feature("e") { &["x9"] } else { &[] };
    FrameCode { scratch, unsaved, must_lead, call_check }
}

fn registers(features: &BTreeSet<&str>, function: &FunctionAttributes) -> RegisterRules {
    let is_embedded = features.contains("e");
    let alignment = if is_embedded { 8 } else { 16 };
    let graal = function.calling_convention == "graalcc";
    let is_reserved = |&number: &u32| match number {
        // Zero, and the stack, global and thread pointers.
        0 | 2..=4 => true,
        8 if function.needs_frame_pointer(alignment) => true,
        9 if function.has_dynamic_stack && function.realigns(alignment) => true,
        23 | 27 if graal => true,
        _ => features.contains(&*format!("reserve-x{number}")) || (is_embedded && number >= 16),
    };
    let spills = [
        ("gpr", "LD", "SD"),
        ("fpr16", "FLH", "FSH"),
        ("fpr32", "FLW", "FSW"),
        ("fpr64", "FLD", "FSD"),
    ];
    RegisterRules {
        nameless: &[],
        hardware_mode: Some("RV64"),
        spill_classes: spills
            .map(|(class, load, store)| SpillClass::new(class, load, store, ", 0"))
            .into(),
        slot_alignment: 8,
        reserved: (0..32).filter(is_reserved).map(|number| format!("x{number}")).collect(),
        callee_saved_set: match function.calling_convention.as_str() {
            "ghccc" => "csr_noregs",
            _ if features.contains("d") => "csr_ilp32d_lp64d",
            _ => "csr_ilp32_lp64",
        },
    }
}

fn source(opcode: &str) -> Option<Source> {
    match opcode {
        "COPY" | "ADDI" | "LUI" | "BSETI" | "PseudoMovAddr" | "FMV_W_X" | "FMV_D_X" => {
            Some(Source::Immediate)
        }
        "LD" | "LW" | "FLD" | "FLW" => Some(Source::Memory { is_whole: false }),
        _ => None,
    }
}
