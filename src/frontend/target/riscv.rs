//! 64-bit RISC-V. LLVM allocates its vector registers in an earlier round.

use std::collections::BTreeSet;

use super::architecture::{ShortForms, Traits};
use super::conventions::{
    Conventions, Forms, FunctionAttributes, RegisterRules, Source, SpillClass,
};
use super::frame_code::{FrameCode, FrameFacts};

pub const TRAITS: Traits = Traits {
    names: &["riscv64"],
    widest_classes: &["gpr", "fpr32", "fpr64"],
    frame_code,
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
    is_cheap,
    is_arithmetic: |opcode| {
        is_cheap(opcode) || ["ADDW", "SUBW", "AND", "OR", "XOR", "MUL", "MULW"].contains(&opcode)
    },
    short_forms: ShortForms {
        register: |name| {
            name.get(1..)
                .unwrap_or_default()
                .split('_')
                .next()
                .and_then(|number| number.parse().ok())
                .is_some_and(|number: u32| (8..16).contains(&number))
        },
        opcode: |opcode| {
            let memory = ["LW", "LD", "SW", "SD", "FLD", "FSD"];
            memory.contains(&opcode)
                || ["AND", "OR", "XOR", "SUB", "ADDW", "SUBW", "ANDI", "SRLI", "SRAI", "BEQ", "BNE"]
                    .contains(&opcode)
        },
        ..ShortForms::NONE
    },
    ..Traits::PLAIN
};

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
    FrameCode { scratch, must_lead, call_check, ..FrameCode::default() }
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
