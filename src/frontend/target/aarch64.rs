//! The conventions of AArch64, with NEON and without SVE.

use std::collections::BTreeSet;

use super::conventions::{Circumstances, Conventions, Home, Source};

/// With a larger call frame, LLVM's emergency slot might be out of the stack pointer's reach.
const MAX_CALL_FRAME_WITHOUT_POINTER: u64 = 255;

pub struct AArch64 {
    reserved: BTreeSet<String>,
    callee_saved_set: &'static str,
}

impl AArch64 {
    pub fn new(features: &BTreeSet<&str>, function: &Circumstances) -> Self {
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
        Self { reserved: always.chain(by_feature).map(String::from).collect(), callee_saved_set }
    }
}

impl Conventions for AArch64 {
    fn is_reserved(&self, register: &str) -> bool {
        self.reserved.contains(register)
    }

    #[rustfmt::skip]
    fn homes(&self) -> Vec<Home> {
        let home = |class, load, store| Home::new(class, load, store, ", 0");
        // The order that starts at x8, and leaves the argument registers for last.
        let integer = |class, load, store| Home { alternative_order: Some(0), ..home(class, load, store) };
        let tuple = |class, load, store| Home::new(class, load, store, "");
        vec![
            integer("gpr64common", "LDRXui", "STRXui"),
            integer("gpr32common", "LDRWui", "STRWui"),
            Home { parts: &["sube64", "subo64"], ..home("xseqpairsclass", "LDPXi", "STPXi") },
            Home { parts: &["sube32", "subo32"], ..home("wseqpairsclass", "LDPWi", "STPWi") },
            home("fpr8", "LDRBui", "STRBui"),
            home("fpr16", "LDRHui", "STRHui"),
            home("fpr32", "LDRSui", "STRSui"),
            home("fpr64", "LDRDui", "STRDui"),
            home("fpr128", "LDRQui", "STRQui"),
            tuple("dd", "LD1Twov1d", "ST1Twov1d"),
            tuple("ddd", "LD1Threev1d", "ST1Threev1d"),
            tuple("dddd", "LD1Fourv1d", "ST1Fourv1d"),
            tuple("qq", "LD1Twov2d", "ST1Twov2d"),
            tuple("qqq", "LD1Threev2d", "ST1Threev2d"),
            tuple("qqqq", "LD1Fourv2d", "ST1Fourv2d"),
        ]
    }

    fn callee_saved_set(&self) -> &'static str {
        self.callee_saved_set
    }

    fn pointer_class(&self, _kind: u8) -> Option<&'static str> {
        Some("gpr64sp")
    }

    fn flags(&self) -> Option<&'static str> {
        Some("nzcv")
    }

    fn is_constant_base(&self, register: &str) -> bool {
        matches!(register, "xzr" | "wzr")
    }

    #[rustfmt::skip]
    fn source(&self, opcode: &str) -> Option<Source> {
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

    fn jump(&self) -> &'static str {
        "B"
    }
}
