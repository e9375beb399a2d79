//! What running a program cannot show: the check on the finished frame, and the shape of code that
//! LLVM counts on.

use regatta_bench::{newest_release, releases};
use regex::Regex;

use crate::sandbox::Sandbox;

/// With the case `name` from `mir-tests/`, and the headers.
fn with_case(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in [name, "support.h", "cold_frame.h"] {
        let path = format!("{}/mir-tests/{name}", env!("CARGO_MANIFEST_DIR"));
        sandbox.write(name, std::fs::read(path).unwrap());
    }
    sandbox
}

/// The assembly of one function.
fn body<'a>(assembly: &'a str, function: &str) -> &'a str {
    let (_, rest) = assembly.split_once(&format!("\n{function}:")).unwrap();
    rest.split_once(".Lfunc_end").unwrap().0
}

#[test]
fn the_check_catches_frame_code_that_the_allocator_has_ignored() {
    let riscv = "--target=riscv64-linux-gnu";
    let signing = "--target=aarch64-linux-gnu -mbranch-protection=pac-ret+pc";
    let probing = format!("{riscv} -fstack-clash-protection");
    let on_riscv = |llvm| ("frame_probe_riscv64.c", llvm, &*probing, "overwrites $x");
    let cases = [
        ("frame_probe.c", 19, "-fstack-clash-protection", "overwrites $r11"),
        ("frame_save_restore.c", 19, &format!("{riscv} -msave-restore"), "overwrites $x6"),
        ("frame_signing.c", 19, signing, "overwrites $x16"),
        ("tail_call_preserving.c", 19, "-mllvm -regatta-allocator=ssa", "which `TCRETURN"),
        ("preserving_pop.c", 19, "-g0", "$rcx is callee-saved, and is not restored"),
    ];
    let newer = releases().into_iter().skip(1).map(on_riscv);
    for (case, llvm, flags, complaint) in cases.into_iter().chain(newer) {
        let sandbox = with_case(case);
        let compile = format!("regatta cc --strict --llvm {llvm} -O2 -c {flags} {case} -o a.o");
        let ignoring = format!("{compile} -mllvm -regatta-option=--ignore-frame-code");
        sandbox.fail(&ignoring, &["in function `", "the finished frame is wrong", complaint]);
        assert!(!sandbox.path("a.o").exists());
        sandbox.succeed(&compile);
    }
}

#[test]
fn a_rare_large_frame_stays_off_the_usual_path() {
    let sandbox = with_case("frame_probe.c");
    let assembly = sandbox.succeed("regatta cc -O2 -fstack-clash-protection -S frame_probe.c -o -");
    let (usual_path, _) = body(&assembly, "mix_3").split_once("retq").unwrap();
    assert!(!usual_path.contains("%rsp"), "{usual_path}");
}

#[test]
fn an_argument_survives_the_probing_loop() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        r#"__attribute__((regparm(1), noinline)) int f(int x) {
               char buffer[99999];
               __asm__ volatile("" : : "m"(buffer) : "memory");
               return x;
           }
           int main(int count, char **words) { return f(count + 41) != 42; }"#,
    );
    let flags = "--target=i686-linux-gnu -w -O2 -fstack-clash-protection";
    sandbox.succeed(&format!("clang-19 {flags} -S -emit-llvm a.c"));
    sandbox.fail("regatta llc --strict --via text a.ll", &["may destroy the argument in $eax"]);
    sandbox.succeed(&format!("regatta cc --strict {flags} -static -fuse-ld=lld a.c"));
    sandbox.succeed("qemu-i386 a.out");
}

#[test]
fn the_stack_guard_is_loaded_afresh_for_its_check() {
    let sandbox = with_case("stack_guard.c");
    let finds_guard = Regex::new(r"(adrp|movw|ldr)\t\w+, (\S*__stack_chk_guard|\.LCPI)").unwrap();
    for target in ["aarch64-linux-gnu", "armv7-linux-gnueabihf"] {
        let flags = format!("--target={target} -fno-pic -Os -fstack-protector-strong");
        let assembly =
            sandbox.succeed(&format!("regatta cc --strict {flags} -S stack_guard.c -o -"));
        let (_, check) = body(&assembly, "guarded").rsplit_once("\tbl\tescape").unwrap();
        let (check, _) = check.split_once("__stack_chk_fail").unwrap();
        assert!(finds_guard.is_match(check), "{check}");
    }
}

#[test]
fn the_stack_guard_is_loaded_afresh_without_optimisation_too() {
    let sandbox = with_case("stack_guard.c");
    let finds_guard = Regex::new(r"(adrp|lui)\t\w+, \S*__stack_chk_guard").unwrap();
    for (target, call) in [("aarch64", "\tbl\tescape"), ("riscv64", "\tcall\tescape")] {
        let flags = format!("--target={target}-linux-gnu -fno-pic -O0 -fstack-protector-strong");
        let assembly =
            sandbox.succeed(&format!("regatta cc --strict {flags} -S stack_guard.c -o -"));
        let (_, check) = body(&assembly, "guarded").rsplit_once(call).unwrap();
        assert!(finds_guard.is_match(check), "{check}");
    }
}

#[test]
fn nothing_is_stored_under_an_exclusive_loads_reservation() {
    let sandbox = with_case("arm_exclusive.c");
    let window = Regex::new(r"(?s)\tldrexd?\t(.*?)\t(strexd?|clrex)").unwrap();
    let store = Regex::new(r"\t(str[bhd]?|stm\w*|push|vstr)\t").unwrap();
    for allocator in ["best", "ssa", "irc", "chaitin", "linear-scan", "binpack", "little", "exact"]
    {
        let options = format!("--strict --allocator {allocator} --effort 1");
        let target = "--target=armv7-linux-gnueabihf";
        let assembly =
            sandbox.succeed(&format!("regatta cc {options} {target} -O2 -S arm_exclusive.c -o -"));
        for function in ["exchange", "add"] {
            let windows = Vec::from_iter(window.captures_iter(body(&assembly, function)));
            assert!(!windows.is_empty());
            assert!(
                windows.iter().all(|found| !store.is_match(&found[1])),
                "{allocator}:\n{assembly}"
            );
        }
    }
}

#[test]
fn an_aborted_transaction_keeps_its_status() {
    let sandbox = Sandbox::new();
    sandbox.write("t.c", "#include <immintrin.h>\nunsigned f(void) { return _xbegin(); }");
    sandbox.succeed("clang-19 -O2 -mrtm -S -emit-llvm t.c");
    for via in ["text", "plugin"] {
        sandbox.succeed(&format!("regatta llc --strict --via {via} --save-problems p.json t.ll"));
        let file: serde_json::Value = serde_json::from_str(&sandbox.read("p.json")).unwrap();
        let blocks = file["functions"][0]["blocks"].as_array().unwrap();
        let reads_status = |block: &&serde_json::Value| {
            let fixed = block["instructions"][0]["fixed"].as_array();
            fixed.is_some_and(|fixed| fixed.len() == 2 && fixed[1]["access"].is_null())
        };
        assert_eq!(blocks.iter().filter(reads_status).count(), 1, "{blocks:?}");
    }
}

#[test]
fn a_function_left_to_llvm_has_stock_instructions() {
    let sandbox = with_case("setjmp_after_fault.c");
    let source = format!("{}/docs/filter.c", env!("CARGO_MANIFEST_DIR"));
    let pressure = format!("{}/mir-tests/exception_pressure.cpp", env!("CARGO_MANIFEST_DIR"));
    for (llvm, flags) in [
        (19, format!("-O2 {pressure}")),
        (newest_release(), format!("-O3 -g {pressure}")),
        (19, "-O0 setjmp_after_fault.c".to_owned()),
        (19, format!("-O2 --target=aarch64-linux-gnu -mcpu=cortex-a57 {source}")),
        (newest_release(), "-O2 -g --target=riscv64-linux-gnu setjmp_after_fault.c".to_owned()),
    ] {
        let ours =
            sandbox.succeed(&format!("regatta cc --llvm {llvm} --only none -S {flags} -o -"));
        assert!(ours.contains(".Lfunc_end"), "{ours}");
        assert_eq!(ours, sandbox.succeed(&format!("clang-{llvm} -S {flags} -o -")), "{flags}");
    }
}

#[test]
fn a_limit_on_registers_keeps_those_that_an_instruction_needs() {
    let sandbox = with_case("arm_few_registers.c");
    let flags = "--max-registers 8 -O2 --target=armv7-linux-gnueabihf";
    let assembly =
        sandbox.succeed(&format!("regatta cc --strict {flags} -S arm_few_registers.c -o -"));
    assert!(body(&assembly, "convert").contains("vcvt.f64.u32"));
}
