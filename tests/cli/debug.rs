//! Debug information survives in both front ends.

use regatta_bench::releases;
use regatta_bench::{Builder, Program};
use serde_json::Value;

use crate::sandbox::Sandbox;

const FRONT_ENDS: [&str; 2] = ["text", "plugin"];
const FLAGS: &str = "-O2 -relocation-model=pic -filetype=obj";

/// Parts of Lua as `g.bc`, and without their debug information as `plain.bc`.
pub fn lua(clang_flags: &str, units: &[&str]) -> Sandbox {
    let (sandbox, builder) = (Sandbox::new(), Builder::from_environment().unwrap());
    let directory = builder.origin(&Program::find("lua").unwrap()).unwrap().join("lua-5.4.9");
    for unit in units {
        let mut clang = sandbox.command(&format!("clang-19 {clang_flags} -g -c -emit-llvm"));
        clang.arg(directory.join(format!("{unit}.c"))).assert().success();
    }
    sandbox.succeed(&format!("llvm-link-19 {}.bc -o g.bc", units.join(".bc ")));
    sandbox.succeed("opt-19 -strip-debug g.bc -o plain.bc");
    sandbox
}

#[test]
fn the_code_is_the_same_and_variables_are_as_well_covered_as_under_greedy() {
    assert_well_covered(&lua("-O2", &["lvm", "ltable", "lstrlib"]), 0.95);
}

#[test]
fn variables_are_well_covered_on_other_targets() {
    for target in ["riscv64", "aarch64"] {
        println!("{target}");
        let sandbox = lua(&format!("-O2 --target={target}-linux-gnu"), &["lstrlib"]);
        assert_well_covered(&sandbox, 0.9);
    }
}

fn assert_well_covered(sandbox: &Sandbox, least: f64) {
    let build = |llc: &str| {
        let code = ["plain.bc", "g.bc"].map(|input| {
            sandbox.succeed(&format!("{llc} {FLAGS} {input} -o a.o"));
            sandbox.succeed("llvm-objcopy-19 -O binary --only-section=.text a.o text");
            std::fs::read(sandbox.path("text")).unwrap()
        });
        assert!(code[0].len() > 5_000 && code[0] == code[1], "-g changes the code of `{llc}`");
        // RISC-V's ranges are not known until the link, which lacks the rest of Lua.
        sandbox.succeed("ld.lld-19 -shared --noinhibit-exec a.o -o a.so");
        let figures = sandbox.succeed("llvm-dwarfdump-19 --statistics a.so");
        let figures: Value = serde_json::from_str(&figures).unwrap();
        let bytes =
            |what| figures[format!("sum_all_variables(#bytes in {what})")].as_f64().unwrap();
        bytes("parent scope covered by DW_AT_location") / bytes("parent scope")
    };
    let greedy = build("llc-19");
    assert!(greedy > 0.0, "no variable has a location under greedy");
    for front_end in FRONT_ENDS {
        let share = build(&format!("regatta llc --strict --via {front_end}")) / greedy;
        println!("{front_end}: {share:.3} of greedy's coverage");
        assert!(share >= least, "{front_end} has {share:.3} of greedy's coverage");
    }
}

const SPILLS: &str = r#"
__attribute__((noinline)) void stop_here(void) { __asm__ volatile("" ::: "memory"); }
__attribute__((noinline)) long work(long start, int rounds) {
  long product = start * 1001, total = start;
  for (int round = 0; round < rounds; round++) {
    __asm__ volatile("" ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10",
                     "r11", "r12", "r13", "r14", "r15");
    stop_here();
    total = total * 3 + product;
  }
  return total;
}
int main(int count, char **arguments) { return work(count + 6, count + 4) == 0; }
"#;

#[test]
fn gdb_prints_spilled_variables() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", SPILLS);
    sandbox.succeed("clang-19 -O2 -fno-unroll-loops -g -c -emit-llvm a.c");
    let script = "break stop_here\nrun\ncontinue\nup\ninfo locals\n";
    sandbox.write("script", script);
    for front_end in FRONT_ENDS {
        sandbox.succeed(&format!("regatta llc --strict --via {front_end} {FLAGS} a.bc"));
        sandbox.succeed("clang-19 a.o -o program");
        let places = sandbox.succeed("llvm-dwarfdump-19 --name=product --name=total program");
        assert!(places.matches("DW_OP_breg7 RSP").count() >= 2, "both are spilled:\n{places}");
        let said = sandbox.succeed("gdb -batch -nx -x script program");
        for expected in ["product = 7007", "total = 7028"] {
            assert!(said.contains(expected), "{front_end}: expected `{expected}` in:\n{said}");
        }
    }
}

/// The array's address is a value in a register, and no local on the stack.
const VARIABLE_ARRAY: &str = r#"
__attribute__((noinline)) void stop_here(void) { __asm__ volatile("" ::: "memory"); }
long pick(long a, long b) { return a > b ? a : b; }
int main(int count, char **arguments) {
  long squares[count + 2];
  for (int index = 0; index < count + 2; index++) squares[index] = (index + 4) * (index + 4);
  long last = pick(1, 2) + pick(3, pick(4, 5)) * pick(6, 7);
  stop_here();
  return last == 0;
}
"#;

#[test]
fn without_optimisation_gdb_prints_a_variable_after_its_last_use() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", VARIABLE_ARRAY);
    sandbox.write("script", "break stop_here\nrun\nup\ninfo locals\nprint squares[0]@3\n");
    for llvm in releases() {
        let flags = "--stats-file s.json -O0 -gdwarf-4";
        sandbox.succeed(&format!("regatta cc --strict --llvm {llvm} {flags} a.c -o program"));
        assert!(sandbox.read("s.json").contains(r#""allocator":"local""#));
        let said = sandbox.succeed("gdb -batch -nx -x script program");
        for expected in ["last = 37", "{16, 25, 36}"] {
            assert!(said.contains(expected), "LLVM {llvm}: expected `{expected}` in:\n{said}");
        }
    }
}
