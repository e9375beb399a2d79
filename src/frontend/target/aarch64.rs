//! AArch64, with NEON and SVE.

use std::collections::BTreeSet;

use super::architecture::Traits;
use super::conventions::{
    Conventions, Forms, FunctionAttributes, RegisterRules, Source, SpillClass,
};
use super::encodings::{Encodings, Shape};
use super::frame_code::{FrameCode, FrameFacts};
use super::values::Values;
use crate::regalloc::problem::Sizes;

#[rustfmt::skip]
pub const TRAITS: Traits = Traits {
    is_named: |name| matches!(name, "aarch64" | "arm64" | "arm64e"),
    flags: Some("nzcv"),
    is_filler: |name| name.ends_with("_hi") && !name.starts_with('w'),
    widest_classes: &[
        "gpr64common", "gpr32common", "fpr16", "fpr32", "fpr64", "fpr128",
        "dd", "ddd", "dddd", "qq", "qqq", "qqqq", "xseqpairsclass", "wseqpairsclass",
        "zpr", "zpr2", "zpr3", "zpr4", "ppr", "pnr", "ppr2",
    ],
    greedy_only: &[("mpr", "SME tiles are not supported")],
    scalable_classes: &["zpr", "ppr", "pnr"],
    rescales: |opcode| matches!(opcode, "MSRpstatesvcrImm1" | "MSRpstatePseudo"),
    frame_code,
    text: Some(Conventions {
        tablegen_name: "AArch64",
        layout: &["n32:64", "i8:8:32"],
        stack_pointer: "sp",
        last_allocation_pass: "virtregrewriter",
        jump: "B",
        can_follow_debug_values: false,
        registers,
        pointer_classes: &["gpr64sp"],
        constant_bases: &["xzr", "wzr"],
        source,
        forms: Forms::NONE,
    }),
    is_cheap,
    is_arithmetic: is_cheap,
    embeds_in_tuples: true,
    // Registers are saved in pairs.
    encodings: Encodings { sizes: |_| Sizes { save: 4, ..Sizes::uniform(4) }, constant_bytes, ..Encodings::WORDS },
    values: Values { is_transfer, ..Values::PLAIN },
    ..Traits::PLAIN
};

fn is_cheap(opcode: &str) -> bool {
    let operations = ["ADD", "SUB", "AND", "ORR", "EOR", "SBFM", "UBFM"];
    let forms = ["Wri", "Xri", "Wrr", "Xrr", "Wrs", "Xrs", "Xrx"];
    let form = |operation| opcode.strip_prefix(operation);
    operations.into_iter().filter_map(form).any(|form| forms.contains(&form))
}

fn constant_bytes(shape: &Shape) -> Option<u8> {
    // An instruction for each 16 bits that are not like the rest.
    let pieces = |value: i64, count: u8| {
        let unlike = |fill: u16| (0..count).filter(|i| (value >> (16 * i)) as u16 != fill).count();
        unlike(0).min(unlike(!0)).max(1) as u8
    };
    match (shape.opcode, shape.immediate) {
        ("MOVi32imm", Some(value)) => Some(4 * pieces(value, 2)),
        ("MOVi64imm", Some(value)) => Some(4 * pieces(value, 4)),
        (opcode, _) => (opcode == "LOADgot" || opcode.starts_with("MOVaddr")).then_some(8),
    }
}

fn frame_code(facts: &FrameFacts) -> FrameCode {
    let needs_x9 = facts.has("probe-stack") || facts.has("stackrealign") || facts.alignment > 16;
    // The epilogue puts the address of the signing instruction in `x16`.
    let signs_with_pc = facts.has("branch-protection-pauth-lr");
    FrameCode {
        scratch: if signs_with_pc { vec!["x15", "x16", "x17"] } else { Vec::new() },
        unsaved: if needs_x9 { &["x9"] } else { &[] },
        // Hardening reserves `x16`. A prologue that needs it then fits no block, and LLVM 22's search
        // for one crashes.
        must_lead: facts.has("speculative_load_hardening"),
        call_check: &["x9", "x16", "x17"],
    }
}

/// With a larger call frame, LLVM's emergency slot might be out of the stack pointer's reach.
const MAX_CALL_FRAME_WITHOUT_POINTER: u64 = 255;

fn registers(features: &BTreeSet<&str>, function: &FunctionAttributes) -> RegisterRules {
    let frame_pointer = function.needs_frame_pointer(16)
        || function.call_frame_size.is_none_or(|size| size > MAX_CALL_FRAME_WITHOUT_POINTER);
    let graal = function.calling_convention == "graalcc";
    let conditions = [
        ("sp", true),
        ("xzr", true),
        ("fp", frame_pointer),
        // The base pointer, which LLVM takes for most frames of variable size.
        ("x19", function.has_dynamic_stack),
        ("x16", function.hardens_loads),
        ("x27", graal),
        ("x28", graal),
        ("lr", features.contains("reserve-lr-for-ra") || features.contains("reserve-x30")),
    ];
    let always = conditions.iter().filter(|(_, holds)| *holds).map(|(name, _)| *name);
    let by_feature = features.iter().filter_map(|name| name.strip_prefix("reserve-"));
    let callee_saved_set = match function.calling_convention.as_str() {
        "preserve_mostcc" => "csr_aarch64_rt_mostregs",
        _ => "csr_aarch64_aapcs",
    };
    RegisterRules {
        reserved: always.chain(by_feature).map(String::from).collect(),
        nameless: &[],
        hardware_mode: None,
        spill_classes: spill_classes(),
        slot_alignment: 16,
        callee_saved_set,
    }
}

#[rustfmt::skip]
fn spill_classes() -> Vec<SpillClass> {
    let spill = |class, load, store| SpillClass::new(class, load, store, ", 0");
    // The order that starts at x8, and leaves the argument registers for last.
    let integer = |class, load, store| SpillClass { alternative_order: Some(0), ..spill(class, load, store) };
    let tuple = |class, load, store| SpillClass::new(class, load, store, "");
    vec![
        integer("gpr64common", "LDRXui", "STRXui"),
        integer("gpr32common", "LDRWui", "STRWui"),
        SpillClass { parts: &["sube64", "subo64"], ..spill("xseqpairsclass", "LDPXi", "STPXi") },
        SpillClass { parts: &["sube32", "subo32"], ..spill("wseqpairsclass", "LDPWi", "STPWi") },
        spill("fpr8", "LDRBui", "STRBui"),
        spill("fpr16", "LDRHui", "STRHui"),
        spill("fpr32", "LDRSui", "STRSui"),
        spill("fpr64", "LDRDui", "STRDui"),
        spill("fpr128", "LDRQui", "STRQui"),
        tuple("dd", "LD1Twov1d", "ST1Twov1d"),
        tuple("ddd", "LD1Threev1d", "ST1Threev1d"),
        tuple("dddd", "LD1Fourv1d", "ST1Fourv1d"),
        tuple("qq", "LD1Twov2d", "ST1Twov2d"),
        tuple("qqq", "LD1Threev2d", "ST1Threev2d"),
        tuple("qqqq", "LD1Fourv2d", "ST1Fourv2d"),
    ]
}

#[rustfmt::skip]
fn source(opcode: &str) -> Option<Source> {
    match opcode {
        "COPY" | "MOVi32imm" | "MOVi64imm" | "ADR" | "ADRP" | "MOVaddr" | "MOVaddrJT" | "MOVaddrCP"
        | "MOVaddrBA" | "MOVaddrEXT" | "LOADgot" | "ADDXri" | "FMOVH0" | "FMOVS0" | "FMOVD0"
        | "FMOVHi" | "FMOVSi" | "FMOVDi" | "MOVID" | "MOVIv2d_ns" | "MOVIv8b_ns" | "MOVIv16b_ns"
        | "MOVIv2i32" | "MOVIv4i32" | "MOVIv4i16" | "MOVIv8i16" | "MVNIv2i32" | "MVNIv4i32"
        | "FMOVv2f32_ns" | "FMOVv4f32_ns" | "FMOVv2f64_ns" => Some(Source::Immediate),
        "LDRWui" | "LDRXui" | "LDRSui" | "LDRDui" | "LDRQui" => Some(Source::Memory { is_whole: false }),
        _ => None,
    }
}

/// Of tuples and scalable vectors.
fn is_transfer(opcode: &str) -> bool {
    let rest = opcode.strip_prefix("LD").or(opcode.strip_prefix("ST")).unwrap_or_default();
    ["PWi", "PXi", "R_PXI", "R_PPXI", "R_ZXI"].contains(&rest)
        || rest.starts_with("R_ZZ")
        || ["1Twov", "1Threev", "1Fourv"]
            .iter()
            .any(|start| rest.strip_prefix(start).is_some_and(|lanes| matches!(lanes, "1d" | "2d")))
}
