//! Systems other than Linux, and code size on microcontrollers.

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_says};

/// It needs no headers, and has more live across its calls than any target has registers.
pub fn crowded() -> String {
    let each = |piece: &dyn Fn(u32) -> String| String::from_iter((0..24).map(piece));
    format!(
        "int next(int); _Thread_local int total;
         int f(volatile int *p, double d) {{ {} while (next(a0)) {{ {} d *= 1.5; }} total += d; return 0 {}; }}",
        each(&|i| format!("int a{i} = p[{i}];")),
        each(&|i| format!("a{i} = next(a{} & a{i}) + p[a{} & 7];", (i + 5) % 24, (i + 9) % 24)),
        each(&|i| format!("^ a{i}")),
    )
}

#[test]
fn every_system_is_allocated_and_verified() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", crowded());
    for triple in [
        "aarch64-linux-android30",
        "armv7a-linux-androideabi30",
        "i686-linux-android30",
        "riscv64-linux-android35",
        "x86_64-unknown-freebsd14",
        "aarch64-unknown-freebsd14",
        "arm64-apple-macos13",
        "x86_64-apple-macos13",
        "arm64-apple-ios16",
        "x86_64-w64-windows-gnu",
        "thumbv8m.base-none-eabi",
    ] {
        let flags = format!("--target={triple} -O2 -mllvm -verify-machineinstrs -c a.c");
        sandbox.succeed(&format!("regatta cc --strict --stats-file {triple}.jsonl {flags}"));
        let line: Value = serde_json::from_str(&sandbox.read(&format!("{triple}.jsonl"))).unwrap();
        assert!(line["spills"].as_u64() > Some(0), "{triple}: {line}");
    }
}

#[test]
fn a_function_is_refused_for_what_it_contains() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cpp", "void g(); int plain(int x) { return x * x; } void f() { try { g(); } catch (int) { g(); } }");
    sandbox.write(
        "a.c",
        "#include <arm_sve.h>
         void g(void) __arm_streaming;
         int plain(int x) { return x * x; }
         int f(int *p) { svint32_t v = svld1(svptrue_b32(), p); g(); return svaddv(svptrue_b32(), v); }",
    );
    for (flags, reason) in [
        ("--target=x86_64-windows-msvc a.cpp", "funclets"),
        ("--target=aarch64-linux-gnu -march=armv9-a+sme a.c", "changes SME's mode"),
    ] {
        let outcome = sandbox.command(&format!("regatta cc -O2 -c {flags}")).assert().success();
        assert_says(&outcome, &["left to greedy", reason]);
        assert!(!String::from_utf8_lossy(&outcome.get_output().stderr).contains("plain"));
    }
}

#[test]
fn firmware_is_smaller_and_its_stack_is_that_of_the_deepest_calls() {
    let sandbox = Sandbox::new();
    let leaf = "int next(int x) { volatile char buffer[2000]; return buffer[x & 1023] = 0; }";
    sandbox.write("a.c", crowded());
    sandbox.write("next.c", format!("const char table[5000] = {{1}}; {leaf}"));
    for target in ["cortex-m0", "cortex-m4f", "rv32imac"] {
        let line = format!("regatta compare --strict --target {target} -Oz a.c next.c");
        let report: Value =
            serde_json::from_str(&sandbox.succeed(&format!("{line} --json -"))).unwrap();
        let figure = |build: usize, group: &str, key: &str| {
            report["builds"][build][group][key].as_u64().unwrap()
        };
        for build in [0, 1] {
            assert_eq!(
                figure(build, "firmware", "stack_bytes"),
                figure(build, "total", "frame_bytes")
            );
            assert!(figure(build, "firmware", "stack_bytes") > 2000 + 4 * 12, "{target}");
            assert!(
                figure(build, "firmware", "flash_bytes")
                    >= 5000 + figure(build, "total", "code_bytes")
            );
        }
        assert!(
            figure(1, "firmware", "flash_bytes") < figure(0, "firmware", "flash_bytes"),
            "{target}"
        );
        assert!(sandbox.succeed(&line).contains("Flash bytes"));
    }
}

#[test]
fn firmware_cannot_be_given_input() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int main(void) { return 0; }");
    sandbox.fail("regatta run --target cortex-m3 a.c -- word", &["takes no arguments"]);
}

#[test]
fn ir_without_a_triple_is_for_the_target() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", "define i32 @main() {\n  ret i32 0\n}\n");
    for target in ["aarch64", "hexagon"] {
        sandbox.succeed(&format!("regatta run --strict --target {target} a.ll"));
    }
}
