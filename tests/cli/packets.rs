//! The last round: Hexagon's packets, and the order of finished code on Cortex-A53.

use serde_json::Value;

use crate::sandbox::{Sandbox, functions_in};

const HEXAGON: &str = "--target=hexagon-unknown-linux-musl -mv67 -ffreestanding -O2";

fn with_kernel() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.h", include_str!("../../bench/kernels/kernel.h"));
    sandbox.write("a.c", include_str!("../../bench/kernels/biquad.c"));
    sandbox
}

#[test]
fn run_and_compare_count_the_packets_that_exact_saves() {
    let sandbox = with_kernel();
    let options = "--target hexagon --allocator exact --effort 1 --strict --cache c a.c";
    let outcome = sandbox.command(&format!("regatta run {options}")).assert().success();
    let said = String::from_utf8_lossy(&outcome.get_output().stderr).into_owned();
    outcome.stdout("ca51b181\n");
    let json = sandbox.succeed(&format!("regatta compare --run --json - {options}"));
    let json: Value = serde_json::from_str(&json).unwrap();
    let [stock, ours] =
        [0, 1].map(|build| json["builds"][build]["run"]["process"]["packets"].as_u64().unwrap());
    assert!(ours * 100 < stock * 97, "{ours} {stock}");
    assert!(said.contains(&format!("executed {ours} packets")), "{said}");
    assert!(said.contains(&format!("of greedy's {stock}")), "{said}");
    assert_eq!(json["verdicts"][0]["basis"], "packets");
    let cascade = &json["functions"][0]["builds"][0];
    let [packets, instructions] =
        ["packets", "instructions"].map(|field| cascade["executed"][field].as_u64().unwrap());
    assert!(packets < instructions && instructions < 4 * packets, "{cascade}");
    assert!(cascade["callee_saves"].as_u64() > Some(2), "{cascade}");
}

#[test]
fn the_object_has_the_packets_that_were_chosen() {
    // Without a branch, each packet runs once.
    let body: String = (0..12)
        .map(|i| format!("p[{i}] = (q[{i}] * q[{}] + q[{}] * {}) >> {i};", 11 - i, i / 2, i + 3))
        .collect();
    let sandbox = Sandbox::new();
    sandbox.write("a.c", format!("void f(short *restrict p, short *q) {{ {body} }}"));
    for options in ["--allocator best", "--allocator exact --effort 1", "--llvm 22"] {
        sandbox.succeed(&format!("regatta cc {options} --stats-file s.json {HEXAGON} -c a.c"));
        let entry: Value =
            serde_json::from_str(sandbox.read("s.json").lines().last().unwrap()).unwrap();
        let packets = sandbox.succeed("llvm-objdump-19 -d a.o").matches('{').count();
        assert_eq!(entry["packets"]["value"], packets as f64, "{options}");
        assert_eq!(entry["packets"]["refused"], 0, "{options}");
        assert!(entry["packets"]["start"].as_f64() > Some(packets as f64), "{options}: {entry}");
    }
}

#[test]
fn packets_ignore_debug_information_and_keep_off_reserved_registers() {
    let sandbox = with_kernel();
    let code = |options: &str, flags: &str| {
        sandbox.succeed(&format!("regatta cc {options} {HEXAGON} {flags} -c a.c"));
        // LLVM's own passes do not ignore it in `main`.
        sandbox.succeed("llvm-objdump-19 --disassemble-symbols=cascade a.o")
    };
    let plain = code("", "");
    assert_eq!(plain, code("", "-g"));
    assert!(plain.contains("r28"));
    assert!(!code("--reserve r28", "").contains("r28"));
}

#[test]
fn a_packet_may_have_two_jumps() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        r#"volatile int sink;
        int main(void) {
          int x = sink, steps = 0;
          goto middle;
        again: steps += sink = x; asm volatile("");
          if (x & 1) goto odd;
        middle: x += sink + 3; asm volatile("");
          if (__builtin_expect(x > 90, 0)) return steps != 0 && x <= 90;
          goto again;
        odd: x ^= sink >> 1; asm volatile("");
          if (x > 40) goto middle;
          goto again;
        }"#,
    );
    sandbox.succeed(&format!("regatta cc {HEXAGON} -S a.c"));
    let has_two = |packet: &str| packet.matches("jump").count() == 2;
    assert!(sandbox.read("a.s").split('}').any(has_two), "{}", sandbox.read("a.s"));
    sandbox.succeed("regatta run --strict --target hexagon a.c");
}

#[test]
fn finished_code_for_cortex_a53_takes_the_cycles_that_llvm_mca_gives() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "long f(long *p, long a, long b) { return (p[0] * a + p[3] ^ b << 3) + (p[7] * p[12] >> (a + b)); }",
    );
    sandbox.succeed("clang-19 --target=aarch64-linux-gnu -mcpu=cortex-a53 -O2 -S -emit-llvm a.c");
    sandbox.succeed(
        "regatta llc --strict --allocator exact --stats-file s.json -O2 -verify-machineinstrs a.ll",
    );
    let finished = &functions_in(&sandbox, "s.json")[0]["finished"];
    let report = sandbox.succeed("llvm-mca-19 -mtriple=aarch64 -mcpu=cortex-a53 -iterations=1 a.s");
    let total = report.lines().find_map(|line| line.strip_prefix("Total Cycles:")).unwrap();
    // Its count includes the cycle in which the last result is retired.
    assert_eq!(finished["value"], total.trim().parse::<f64>().unwrap() - 1.0);
    assert_eq!(finished["is_optimal"], true);
}
