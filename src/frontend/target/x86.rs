//! x86-64 and i686.

use std::collections::BTreeSet;

use super::Architecture;
use super::architecture::{Traits, Vectors, ZeroExtension};
use super::conventions::{
    Conventions, Forms, FunctionAttributes, RegisterRules, Source, SpillClass, WithImmediate,
};
use super::description::{Instruction, InstructionFlags};
use super::encodings::{Encodings, Shape};
use super::frame_code::{FrameCode, FrameFacts};
use super::values::{Literal, Values};
use crate::regalloc::problem::{ShortForm, Sizes};

#[rustfmt::skip]
pub const X86_64: Traits = Traits {
    is_named: |name| matches!(name, "x86_64" | "x86_64h" | "amd64"),
    flags: Some("eflags"),
    widenings: &[
        ("gr8_norex", "gr8"), ("gr8_norex2", "gr8"), ("gr16_norex2", "gr16"),
        ("gr32_norex2", "gr32"), ("gr64_norex2", "gr64"),
        ("fr16", "fr32"), ("fr16x", "fr32x"), ("vr512_0_15", "vr512"),
        ("vk1", "vk16"), ("vk2", "vk16"), ("vk4", "vk16"), ("vk8", "vk16"),
        ("vk1wm", "vk16"), ("vk2wm", "vk16"), ("vk4wm", "vk16"), ("vk8wm", "vk16"),
        ("vk16wm", "vk16"), ("vk32wm", "vk32"), ("vk64wm", "vk64"),
    ],
    swaps: &[("gr64", "XCHG64rr"), ("gr32", "XCHG32rr"), ("gr16", "XCHG16rr"), ("gr8", "XCHG8rr")],
    // No instruction with a REX prefix can name `AH` or its kin.
    restricts_others: |name| matches!(name, "sub_8bit_hi" | "gr8_abcd_h" | "ah" | "bh" | "ch" | "dh"),
    greedy_only: &[("tile", "AMX tile registers are not supported")],
    frame_code: frame_code_64,
    is_cheap,
    is_arithmetic,
    multiplies_fixed: |opcode| matches!(opcode, "MUL32r" | "MUL64r" | "IMUL32r" | "IMUL64r" | "MULX32rr" | "MULX64rr" | "MULX32Hrr" | "MULX64Hrr"),
    merges,
    vectors: Some(Vectors { classes: &["fr32", "fr64", "vr128", "fr32x", "fr64x", "vr128x"], is_bitwise }),
    // An integer in a vector register would save accesses too, but no time.
    refuges: &[("vk16", "gr32"), ("vk32", "gr32"), ("vk64", "gr64")],
    encodings: Encodings {
        sizes: |_| Sizes::USUAL,
        is_short: needs_no_rex,
        has_short_transfers: |class| class != "gr64",
        short_form,
        constant_bytes,
    },
    zero_extension: Some(ZeroExtension { narrow: "gr32", wide: "gr64", low: "sub_32bit", opcode: "MOV32rr", zeroes }),
    values: Values {
        widest_merging_write: 2,
        narrow_class: |class| class.starts_with("fr16").then_some(2),
        literal,
        is_clearing_copy: |opcode| opcode == "MOV32rr",
        is_transfer: |opcode| matches!(opcode, "LD_Fp32m" | "LD_Fp80m" | "ST_Fp32m" | "ST_FpP80m" | "MASKPAIR16LOAD" | "MASKPAIR16STORE"),
        // Scale, index, displacement and segment.
        plain_addresses: &[&[Some(1), None, Some(0), None]],
        address_operands: 5,
        reads_first_element: |opcode| opcode.contains("_Int"),
    },
    text: Some(TEXT),
    ..Traits::PLAIN
};

pub const I686: Traits = Traits {
    is_named: |name| matches!(name, "i386" | "i486" | "i586" | "i686"),
    restricts_others: |_| false,
    frame_code: frame_code_32,
    encodings: Encodings {
        sizes: |_| Sizes { copy: 2, transfer: 4, save: 2, long: 0, ..Sizes::USUAL },
        constant_bytes,
        ..Encodings::WORDS
    },
    zero_extension: None,
    text: Some(Conventions {
        layout: &["n8:16:32", "p:32:32"],
        stack_pointer: "esp",
        can_follow_debug_values: false,
        pointer_classes: &["gr32", "gr32_nosp", "gr32_norex", "gr32_norex_nosp"],
        ..TEXT
    }),
    ..X86_64
};

fn literal(opcode: &str) -> Option<Literal> {
    let plain = Literal { own: None, unsigned_bytes: None, stored_bytes: None };
    let own = |number| Literal { own: Some(number), ..plain };
    let stores = |bytes| Literal { stored_bytes: Some(bytes), ..plain };
    Some(match opcode {
        "MOV8ri" | "MOV16ri" | "MOV32ri" | "MOV64ri" | "MOV64ri32" => plain,
        "MOV32ImmSExti8" | "MOV64ImmSExti8" => plain,
        "MOV32ri64" => Literal { unsigned_bytes: Some(4), ..plain },
        "MOV8mi" => stores(1),
        "MOV16mi" => stores(2),
        "MOV32mi" => stores(4),
        "MOV64mi32" => stores(8),
        "MOV32r0" => own(0),
        "MOV32r1" => own(1),
        "MOV32r_1" => own(-1),
        _ if opcode.ends_with("_SET0") || opcode.contains("FsFLD0") => own(0),
        _ if opcode.ends_with("_SETALLONES") => own(-1),
        _ => return None,
    })
}

const TEXT: Conventions = Conventions {
    tablegen_name: "X86",
    layout: &["n8:16:32:64"],
    stack_pointer: "rsp",
    last_allocation_pass: "virtregrewriter",
    jump: "JMP_1",
    can_follow_debug_values: true,
    registers,
    // Kind 4, for tail calls, depends on the calling convention; the declared class has it.
    pointer_classes: &["gr64", "gr64_nosp", "gr64_norex", "gr64_norex_nosp"],
    constant_bases: &["rip"],
    source,
    forms: Forms {
        quiet: |opcode| (opcode == "MOV32r0").then_some(("MOV32ri", 0)),
        store_constant,
        self_test,
        may_fold,
        commutes,
    },
};

#[rustfmt::skip]
fn is_cheap(opcode: &str) -> bool {
    matches!(
        opcode,
        "LEA32r" | "LEA64r" | "LEA64_32r" | "MOV32rr" | "MOVZX32rr8" | "MOVZX32rr16" | "MOVSX32rr8"
        | "MOVSX32rr16" | "MOVSX64rr8" | "MOVSX64rr16" | "MOVSX64rr32"
    )
}

#[rustfmt::skip]
fn is_arithmetic(opcode: &str) -> bool {
    let Some((operation, form)) = opcode.split_once("32").or_else(|| opcode.split_once("64")) else { return false };
    matches!(operation, "ADD" | "SUB" | "AND" | "OR" | "XOR" | "IMUL" | "SHL" | "SHR" | "SAR" | "ROL" | "ROR")
        && matches!(form, "rr" | "ri")
}

/// With AVX, an operand of its own says where the other lanes come from.
#[rustfmt::skip]
fn merges(opcode: &str) -> bool {
    matches!(
        opcode,
        "CVTSD2SSrr" | "CVTSS2SDrr" | "SQRTSSr" | "SQRTSDr" | "RCPSSr" | "RSQRTSSr" | "ROUNDSSri" | "ROUNDSDri"
    )
}

fn is_bitwise(opcode: &str) -> bool {
    let operation =
        opcode.strip_prefix('V').unwrap_or(opcode).strip_suffix("rr").unwrap_or_default();
    let typed = operation.strip_suffix("PS").or_else(|| operation.strip_suffix("PD"));
    matches!(typed.or_else(|| operation.strip_prefix('P')), Some("AND" | "ANDN" | "OR" | "XOR"))
}

/// An operand of 64 bits takes the prefix anyway.
#[rustfmt::skip]
fn short_form(&Shape { opcode, .. }: &Shape) -> ShortForm {
    let has_none = !opcode.contains("64")
        || matches!(opcode, "LEA64_32r" | "MOV32ri64" | "CALL64r" | "CALL64m" | "JMP64r" | "JMP64m");
    if has_none { ShortForm::SHORT_REGISTERS } else { ShortForm::empty() }
}

fn constant_bytes(shape: &Shape) -> Option<u8> {
    Some(match shape.opcode {
        "MOV32r0" | "MOV8ri" => 2,
        "MOV32ImmSExti8" | "MOV64ImmSExti8" | "V_SET0" | "FsFLD0SS" | "FsFLD0SD" => 3,
        "MOV32ri" | "MOV32ri64" => 5,
        "MOV64ri32" => 7,
        "MOV64ri" => 10,
        _ if shape.names_stack_object => 5,
        // It is relative to the instruction pointer.
        _ if shape.names_reserved => 7,
        _ => return None,
    })
}

fn needs_no_rex(register: &str) -> bool {
    let numbered =
        register.trim_start_matches(char::is_alphabetic).trim_end_matches(char::is_alphabetic);
    numbered
        .parse()
        .map_or(!matches!(register, "sil" | "dil" | "bpl" | "spl"), |number: u32| number < 8)
}

/// `BSF` and `CMPXCHG` are among those that may leave their result's register as it was.
#[rustfmt::skip]
fn zeroes(opcode: &str) -> bool {
    let Some((operation, form)) = opcode.split_once("32") else { return false };
    form.starts_with('r') && matches!(
        operation,
        "MOV" | "MOVZX" | "MOVSX" | "CMOV" | "LEA64_" | "ADD" | "SUB" | "ADC" | "SBB" | "INC" | "DEC"
        | "NEG" | "IMUL" | "AND" | "ANDN" | "OR" | "XOR" | "NOT" | "SHL" | "SHR" | "SAR" | "ROL" | "ROR"
        | "SHLX" | "SHRX" | "SARX" | "RORX" | "BZHI" | "BSWAP" | "POPCNT" | "LZCNT"
    )
}

fn frame_code_64(facts: &FrameFacts) -> FrameCode {
    // A frame of one word is popped into any register that the usual convention lets go. With one
    // register saved, it is not.
    FrameCode { unsaved: &["r10"], call_check: &["r10", "r11"], ..probes(facts, "r11", "rax") }
}

fn frame_code_32(facts: &FrameFacts) -> FrameCode {
    FrameCode { unsaved: &["ecx", "edx"], ..probes(facts, "eax", "eax") }
}

/// Up to eight probes are written out. More are a loop, unless a routine does the probing.
fn probes(facts: &FrameFacts, bound: &'static str, size: &'static str) -> FrameCode {
    let scratch = match (facts.attribute)("probe-stack") {
        Some("inline-asm") if facts.may_probe(8) => vec![bound],
        Some(routine) if routine != "inline-asm" && facts.may_probe(0) => vec![bound, size],
        _ => Vec::new(),
    };
    // The loop that realigns is put in new blocks, which branches to the old one then skip.
    FrameCode { scratch, must_lead: facts.probes_to_realign(), ..FrameCode::default() }
}

fn registers(features: &BTreeSet<&str>, function: &FunctionAttributes) -> RegisterRules {
    let is_64_bit = function.architecture == Architecture::X86_64;
    let alignment = function.stack_alignment.unwrap_or(16);
    let has_base_pointer = function.realigns(alignment) && function.has_dynamic_stack;
    let mut reserved = Vec::from(["rsp", "rip"].map(String::from));
    reserved.extend(function.needs_frame_pointer(alignment).then(|| "rbp".into()));
    reserved.extend(has_base_pointer.then(|| if is_64_bit { "rbx" } else { "rsi" }.into()));
    // Graal's runtime has `r14` and `r15`. APX's registers are left alone, since which instructions
    // take them is not recorded.
    let integers = if function.calling_convention == "graalcc" { 14 } else { 16 };
    let vectors = if features.contains("avx512f") { 32 } else { 16 };
    for (prefix, count) in [("r", integers), ("xmm", vectors)] {
        let first = if is_64_bit { count } else { 8 };
        reserved.extend((first..32).map(|number| format!("{prefix}{number}")));
    }
    RegisterRules {
        reserved,
        nameless: if is_64_bit { &[] } else { &["sil", "dil", "bpl", "sih", "dih", "bph"] },
        hardware_mode: None,
        spill_classes: spill_classes(features, is_64_bit, alignment),
        slot_alignment: alignment.clamp(1, 16) as u32,
        callee_saved_set: match function.calling_convention.as_str() {
            "ghccc" => "csr_noregs",
            _ if !is_64_bit => "csr_32",
            "preserve_allcc" => "csr_64_rt_allregs",
            "preserve_mostcc" => "csr_64_rt_mostregs",
            "preserve_nonecc" => "csr_64_noneregs",
            "win64cc" => "csr_win64",
            _ => "csr_64",
        },
    }
}

#[rustfmt::skip]
fn spill_classes(features: &BTreeSet<&str>, is_64_bit: bool, stack_alignment: u64) -> Vec<SpillClass> {
    let [avx, avx512, avx512vl] = ["avx", "avx512f", "avx512vl"].map(|name| features.contains(name));
    let spill = |class, load, store| SpillClass::new(class, load, store, ", 1, $noreg, 0, $noreg");
    let mut classes = Vec::from_iter(is_64_bit.then(|| spill("gr64", "MOV64rm", "MOV64mr")));
    classes.extend([
        spill("gr32", "MOV32rm", "MOV32mr"),
        spill("gr16", "MOV16rm", "MOV16mr"),
        // The order without AH and its kin, which no instruction with a REX prefix can name.
        SpillClass { alternative_order: is_64_bit.then_some(0), ..spill("gr8", "MOV8rm", "MOV8mr") },
        spill("gr8_abcd_h", "MOV8rm_NOREX", "MOV8mr_NOREX"),
        spill("rfp32", "LD_Fp32m", "ST_Fp32m"),
        spill("rfp64", "LD_Fp64m", "ST_Fp64m"),
        spill("rfp80", "LD_Fp80m", "ST_FpP80m"),
        spill("vr64", "MMX_MOVQ64rm", "MMX_MOVQ64mr"),
    ]);
    classes.extend(match (avx512, avx) {
        (true, _) => [spill("fr32x", "VMOVSSZrm_alt", "VMOVSSZmr"), spill("fr64x", "VMOVSDZrm_alt", "VMOVSDZmr")],
        (_, true) => [spill("fr32", "VMOVSSrm_alt", "VMOVSSmr"), spill("fr64", "VMOVSDrm_alt", "VMOVSDmr")],
        _ => [spill("fr32", "MOVSSrm_alt", "MOVSSmr"), spill("fr64", "MOVSDrm_alt", "MOVSDmr")],
    });
    // Slots are never aligned beyond the stack, so wide vectors take the unaligned opcodes.
    classes.push(match (avx512vl, avx, stack_alignment >= 16) {
        (true, _, true) => spill("vr128x", "VMOVAPSZ128rm", "VMOVAPSZ128mr"),
        (true, _, false) => spill("vr128x", "VMOVUPSZ128rm", "VMOVUPSZ128mr"),
        (_, true, true) => spill("vr128", "VMOVAPSrm", "VMOVAPSmr"),
        (_, true, false) => spill("vr128", "VMOVUPSrm", "VMOVUPSmr"),
        (_, _, true) => spill("vr128", "MOVAPSrm", "MOVAPSmr"),
        (_, _, false) => spill("vr128", "MOVUPSrm", "MOVUPSmr"),
    });
    if avx512vl {
        classes.push(spill("vr256x", "VMOVUPSZ256rm", "VMOVUPSZ256mr"));
    } else if avx {
        classes.push(spill("vr256", "VMOVUPSYrm", "VMOVUPSYmr"));
    }
    if avx512 {
        classes.extend([
            spill("vr512", "VMOVUPSZrm", "VMOVUPSZmr"),
            spill("vk16", "KMOVWkm", "KMOVWmk"),
            spill("vk32", "KMOVDkm", "KMOVDmk"),
            spill("vk64", "KMOVQkm", "KMOVQmk"),
        ]);
    }
    classes
}

#[rustfmt::skip]
fn source(opcode: &str) -> Option<Source> {
    match opcode {
        "MOV8ri" | "MOV16ri" | "MOV32ri" | "MOV64ri" | "MOV32ri64" | "MOV64ri32" | "MOV32r0"
        | "LEA32r" | "LEA64r" | "LEA64_32r" | "V_SET0" | "V_SETALLONES" | "AVX_SET0" | "AVX2_SETALLONES"
        | "FsFLD0SS" | "FsFLD0SD" | "AVX512_FsFLD0SS" | "AVX512_FsFLD0SD" | "AVX512_128_SET0"
        | "AVX512_256_SET0" | "AVX512_512_SET0" | "AVX512_512_SETALLONES" => Some(Source::Immediate),
        "MOV8rm" | "MOV16rm" | "MOV32rm" | "MOV64rm" | "MOVSSrm_alt" | "MOVSDrm_alt"
        | "VMOVSSrm_alt" | "VMOVSDrm_alt" | "VMOVSSZrm_alt" | "VMOVSDZrm_alt" | "MOVAPSrm"
        | "MOVAPDrm" | "MOVDQArm" | "VMOVAPSrm" | "VMOVAPDrm" | "VMOVDQArm" | "VMOVAPSYrm"
        | "VMOVAPDYrm" | "VMOVDQAYrm" | "VMOVAPSZ128rm" | "VMOVAPSZ256rm" | "VMOVAPSZrm" => {
            Some(Source::Memory { is_whole: true })
        }
        "MOVUPSrm" | "MOVSSrm" | "MOVSDrm" | "VMOVUPSrm" | "VMOVSSrm" | "VMOVSDrm" | "VMOVDDUPrm"
        | "VBROADCASTSSrm" | "VBROADCASTSSYrm" | "VBROADCASTSDYrm" | "VPBROADCASTDrm"
        | "VPBROADCASTDYrm" | "VPBROADCASTQrm" | "VPBROADCASTQYrm" => {
            Some(Source::Memory { is_whole: false })
        }
        _ => None,
    }
}

fn store_constant(opcode: &str, immediate: Option<i64>, size: u32) -> Option<WithImmediate> {
    let value = if opcode == "MOV32r0" { 0 } else { immediate? };
    let store = match (opcode, size) {
        ("MOV8ri", 1) => "MOV8mi",
        ("MOV16ri", 2) => "MOV16mi",
        ("MOV32r0" | "MOV32ri", 4) => "MOV32mi",
        ("MOV64ri32", 8) => "MOV64mi32",
        // The register form extends with zeros and the memory form with the sign.
        ("MOV32r0" | "MOV32ri" | "MOV32ri64", 8) if (0..1 << 31).contains(&value) => "MOV64mi32",
        _ => return None,
    };
    Some((store, value))
}

fn self_test(opcode: &str) -> Option<WithImmediate> {
    match opcode {
        "TEST8rr" => Some(("CMP8mi", 0)),
        "TEST16rr" => Some(("CMP16mi", 0)),
        "TEST32rr" => Some(("CMP32mi", 0)),
        "TEST64rr" => Some(("CMP64mi32", 0)),
        _ => None,
    }
}

fn may_fold(instruction: &Instruction) -> bool {
    // These keep part of their destination, so their memory forms wait on its last writer.
    let merging = ["CVTSI", "CVTSS2SD", "CVTSD2SS", "SQRTS", "RCPSS", "RSQRTSS", "ROUNDS"];
    let name = instruction.name.strip_prefix('V').unwrap_or(&instruction.name);
    !merging.iter().any(|prefix| name.starts_with(prefix))
}

#[rustfmt::skip]
fn commutes(instruction: &Instruction) -> bool {
    // TableGen also calls CMOV, SHLD and blends commutable, but swapping changes those.
    let symmetric = [
        "ADD", "AND", "OR", "XOR", "IMUL", "MUL", "PADD", "PAND", "POR", "PXOR", "PMUL", "PMIN",
        "PMAX", "PAVG", "PCMPEQ", "PMADDWD", "MINC", "MAXC",
    ];
    let name = instruction.name.strip_prefix('V').unwrap_or(&instruction.name);
    instruction.flags.contains(InstructionFlags::COMMUTABLE)
        && (instruction.defs, instruction.operands.len()) == (1, 3)
        && (name.ends_with("rr") || name.ends_with("rr_DB"))
        && symmetric.iter().any(|prefix| name.starts_with(prefix))
}
