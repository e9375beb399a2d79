//! Holds the guard against the `llvm-ir` crate, which reads the same modules through libLLVM.
//!
//! The guard skims the IR as text. It must find the same attributes there as a real parser does,
//! and refuse a function exactly when the parser sees something in it that text loses.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use llvm_ir::function::{CallingConvention, FunctionAttribute};
use llvm_ir::{Constant, Instruction, Operand, Terminator};
use regatta_bench::process::run_tool;
use regatta_stress::{Level, TARGETS, ir};

use super::{LLVM_MAJOR, check_module, check_round_trip};
use crate::frontend::text::syntax::{IrFunction, Module};

const EXCEPTIONS: &str = "exception tables";

/// What surrounds the name and parameters of a function. Many only look like a reason to refuse.
#[rustfmt::skip]
const X86_SIGNATURES: &[(&str, &str)] = &[
    ("", r#""split-stack""#),
    ("", r#"gc "shadow-stack""#),
    ("", r#""target-features"="+retpoline-indirect-calls""#),
    ("", r#""target-features"="+retpoline-indirect-calls,+retpoline-external-thunk""#),
    ("", r#""target-features"="+lvi-cfi""#),
    ("", r#"alignstack(32) optsize speculative_load_hardening "frame-pointer"="all""#),
    ("cxx_fast_tlscc", "nounwind"),
    ("internal fastcc", "unnamed_addr"),
    ("preserve_mostcc", ""),
    ("win64cc", ""),
    ("ghccc", ""),
    ("cc 11", ""),
    ("", r#"section "split-stack""#),
    ("", r#"section ".text.gcc""#),
    ("", r#"partition "gc""#),
    ("", r#""fastcc""#),
    ("", r#""note"="gc \22split-stack\22 { @x ( #0" "target-cpu"="haswell""#),
    ("", "personality ptr @gc"),
    ("", r#"gc "shadow-stack" prefix { i32, i32 } { i32 1, i32 2 }"#),
];

#[rustfmt::skip]
const AARCH64_SIGNATURES: &[(&str, &str)] = &[
    ("aarch64_vector_pcs", ""),
    ("aarch64_sve_vector_pcs", r#""target-features"="+sve""#),
    ("tailcc", ""),
    ("swifttailcc", ""),
    ("swiftcc", ""),
    ("", r#""aarch64_pstate_sm_compatible" "target-features"="+sme""#),
    ("", r#"sanitize_memtag "target-features"="+mte""#),
    ("", r#"section "aarch64_new_za""#),
];

#[test]
fn signatures_are_read_as_llvm_reads_them() {
    let mut causes = BTreeSet::new();
    for (triple, signatures) in [("x86_64", X86_SIGNATURES), ("aarch64", AARCH64_SIGNATURES)] {
        let mut text = format!("target triple = \"{triple}-linux-gnu\"\ndeclare i32 @gc(...)\n");
        for (index, (before, after)) in signatures.iter().enumerate() {
            text += &format!("define {before} void @\"f {index}\"() {after} {{ ret void }}\n");
        }
        // Names and strings, too, can look like what the guard searches for.
        text += r#"define void @"<vscale x "(i32 %"a swiftasync b", i32 %"<vscale x 2") {
                     call void asm "/* @llvm.call.preallocated.setup( <vscale x */", ""()
                     ret void
                   }"#;
        causes.extend(compare(&text));
    }
    assert_eq!(causes.len(), 8, "{causes:?}");
}

#[test]
fn what_clang_makes_is_read_as_llvm_reads_it() {
    let cases = [
        ("asm_goto.c", "-g"),
        ("exception_catch.cpp", "-g"),
        ("exception_cleanup.c", "-fexceptions"),
        ("exception_cleanup.c", "-fno-exceptions"),
        ("odd_names.ll", "-w"),
        ("other_convention.c", "-fno-omit-frame-pointer"),
        ("stack_protector.c", "-fstack-protector-strong"),
        ("varargs.c", "-march=x86-64-v3"),
    ];
    let mut causes = BTreeSet::new();
    for (file, flag) in cases {
        let mut clang = Command::new("clang-19");
        clang.args(["--target=x86_64-linux-gnu", "-O2", "-S", "-emit-llvm", "-o", "-", flag]);
        clang.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("mir-tests").join(file));
        causes.extend(compare(&String::from_utf8(run_tool(&mut clang).unwrap()).unwrap()));
    }
    assert_eq!(Vec::from_iter(causes), ["asm goto", EXCEPTIONS, "stack protector"]);
}

#[test]
fn random_programs_are_refused_for_their_invokes_alone() {
    let mut causes = BTreeSet::new();
    for target in TARGETS.iter().filter(|target| target.has_text) {
        // Whether AArch64 gets a jump table, which text may lose, does not show in the IR.
        let (processor, fits_text) = (&target.processors[0], target.name == "aarch64");
        for (seed, level) in (0..).zip(Level::ALL) {
            let program = ir::generate(seed, ir::Options { processor, level, fits_text }).unwrap();
            causes.extend(compare(&program));
        }
    }
    assert_eq!(Vec::from_iter(causes), [EXCEPTIONS]);
}

/// Takes `ir` to MIR, compares the two readings of each function, and returns the losses found.
fn compare(ir: &str) -> Vec<&'static str> {
    let source = tempfile::NamedTempFile::new().unwrap();
    fs::write(&source, ir).unwrap();
    let mut llc = Command::new("llc-19");
    llc.args(["-O2", "-no-x86-call-frame-opt", "-stop-before=greedy", "-o", "-"]);
    let mir = String::from_utf8(run_tool(llc.arg(source.path())).unwrap()).unwrap();

    let ours = Module::split(&mir).unwrap();
    let theirs = llvm_ir::Module::from_ir_str(ours.ir.text).unwrap();
    assert_eq!(ours.ir.triple, theirs.target_triple.as_deref());
    assert_eq!(ours.ir.data_layout, Some(&*theirs.data_layout.layout_str));
    assert_eq!(ours.documents.len(), theirs.functions.len());
    let architecture = check_module(&ours).unwrap();
    let is_aarch64 = ours.ir.triple.unwrap().starts_with("aarch64");

    let mut losses = Vec::new();
    for (&document, parsed) in ours.documents.iter().zip(&theirs.functions) {
        let (function, name) = (ours.parse(document).unwrap(), &parsed.name);
        assert_eq!(function.ir.name, name.as_str());
        compare_signatures(&function.ir, parsed);
        match (
            check_round_trip(&ours, architecture, &function, LLVM_MAJOR),
            loss(parsed, is_aarch64),
        ) {
            (Ok(()), None) => {}
            (Err(error), Some(loss)) if error.cause().contains(loss) => losses.push(loss),
            (verdict, loss) => panic!("`{name}`: the guard says {verdict:?}, but IR has {loss:?}"),
        }
    }
    losses
}

fn compare_signatures(ours: &IrFunction, theirs: &llvm_ir::Function) {
    let name = &theirs.name;
    assert_eq!(ours.calling_convention(), convention(theirs), "`{name}`");
    for key in ["target-cpu", "target-features", "frame-pointer", "split-stack", "stackrealign"] {
        assert_eq!(ours.attribute(key), string_attribute(theirs, key), "`{name}`: {key}");
    }
    for (keyword, attribute) in [
        ("optsize", FunctionAttribute::OptSize),
        ("minsize", FunctionAttribute::MinimizeSize),
        ("alignstack", FunctionAttribute::AlignStack(32)),
        ("speculative_load_hardening", FunctionAttribute::SpeculativeLoadHardening),
    ] {
        let expected = theirs.function_attributes.contains(&attribute);
        assert_eq!(ours.has(keyword), expected, "`{name}`: {keyword}");
    }
}

/// Part of the cause that the guard must give, going by `docs/limits.md`.
fn loss(function: &llvm_ir::Function, is_aarch64: bool) -> Option<&'static str> {
    let has = |key| string_attribute(function, key).is_some();
    let features = string_attribute(function, "target-features").unwrap_or_default();
    let has_feature = |name| features.split(',').any(|feature| feature == name);
    let needs_thunk = has_feature("+lvi-cfi")
        || (has_feature("+retpoline-indirect-calls") && !has_feature("+retpoline-external-thunk"));
    let ends_a_block =
        |test: fn(&Terminator) -> bool| function.basic_blocks.iter().any(|block| test(&block.term));
    let is_tagged = function.function_attributes.contains(&FunctionAttribute::SanitizeMemTag);
    let convention = convention(function);
    let losses = [
        (convention == "aarch64_sve_vector_pcs", "scalable vectors"),
        (has("aarch64_pstate_sm_compatible") || has("aarch64_new_za"), "SME"),
        (is_tagged, "tagged stack"),
        (is_aarch64 && convention.ends_with("tailcc"), "the function pops"),
        (needs_thunk, "thunk"),
        (has("split-stack"), "split-stack"),
        (function.garbage_collector_name.is_some(), "garbage collector"),
        (convention == "cxx_fast_tlscc", "cxx_fast_tlscc"),
        (calls(function, "llvm.stackprotector"), "stack protector"),
        (ends_a_block(|end| matches!(end, Terminator::Invoke(_))), EXCEPTIONS),
        (ends_a_block(|end| matches!(end, Terminator::CallBr(_))), "asm goto"),
    ];
    losses.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
}

fn string_attribute<'a>(function: &'a llvm_ir::Function, key: &str) -> Option<&'a str> {
    function.function_attributes.iter().find_map(|attribute| match attribute {
        FunctionAttribute::StringAttribute { kind, value } if kind == key => Some(value.as_str()),
        _ => None,
    })
}

fn calls(function: &llvm_ir::Function, callee: &str) -> bool {
    function.basic_blocks.iter().flat_map(|block| &block.instrs).any(|instruction| {
        let Instruction::Call(call) = instruction else { return false };
        let target = call.function.as_ref().right().and_then(Operand::as_constant);
        matches!(target, Some(Constant::GlobalReference { name, .. }) if *name == callee.into())
    })
}

/// As IR spells it. The numbers are those of LLVM's `CallingConv.h`.
fn convention(function: &llvm_ir::Function) -> &'static str {
    match function.calling_convention {
        CallingConvention::C => "ccc",
        CallingConvention::Fast => "fastcc",
        CallingConvention::GHC => "ghccc",
        CallingConvention::HiPE => "cc11",
        CallingConvention::PreserveMost => "preserve_mostcc",
        CallingConvention::Swift => "swiftcc",
        CallingConvention::CXX_FastTLS => "cxx_fast_tlscc",
        CallingConvention::Win64 => "win64cc",
        CallingConvention::Numbered(18) => "tailcc",
        CallingConvention::Numbered(20) => "swifttailcc",
        CallingConvention::Numbered(97) => "aarch64_vector_pcs",
        CallingConvention::Numbered(98) => "aarch64_sve_vector_pcs",
        other => panic!("no case has the convention {other:?}"),
    }
}
