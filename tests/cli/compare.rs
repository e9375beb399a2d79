use serde_json::Value;

use crate::sandbox::{PROGRAM, Sandbox, assert_covers, assert_says, stdout, tamper};

/// `mix` is called 10 times, and keeps more values across 100 calls than registers can.
pub const PRESSURE: &str = r#"
#include <stdio.h>
volatile unsigned seed = 1;
__attribute__((noinline)) unsigned next(void) { return seed += 7; }
__attribute__((noinline)) unsigned mix(void) {
  unsigned a = seed, b = seed, c = seed, d = seed, e = seed, f = seed, g = seed, h = seed, i = seed;
#pragma nounroll
  for (int round = 0; round < 100; round++) {
    a += next(), b ^= a, c += b, d ^= c, e += d, f ^= e, g += f, h ^= g, i += h;
  }
  return i;
}
int main(void) { for (int n = 0; n < 10; n++) printf("%u\n", mix()); }
"#;

/// The name of a file, and IR whose functions have names that mean something to other programs.
pub const ODD_FILE: &str = "<b>a b'c.ll";
pub const ODD_NAMES: &str = r#"
define i32 @"</script><script>document.title=1</script>"(i32 %x) noinline { ret i32 %x }
define i32 @"a b'c # @\1B[2J\0A"(i32 %x) noinline { ret i32 %x }
define i32 @"\01\C3\A9"(i32 %x) noinline { ret i32 %x }
define i32 @main(i32 %n) {
  %a = call i32 @"</script><script>document.title=1</script>"(i32 %n)
  %b = call i32 @"a b'c # @\1B[2J\0A"(i32 %a)
  %c = call i32 @"\01\C3\A9"(i32 %b)
  ret i32 %c
}
"#;

fn json(sandbox: &Sandbox, arguments: &str) -> Value {
    let line = format!("regatta compare --strict --json - {arguments}");
    serde_json::from_str(&sandbox.succeed(&line)).unwrap()
}

/// The figures of `name` in each build.
fn function<'a>(report: &'a Value, name: &str) -> &'a [Value] {
    let mut functions = report["functions"].as_array().unwrap().iter();
    functions.find(|function| function["name"] == name).unwrap()["builds"].as_array().unwrap()
}

fn count(figures: &Value, key: &str) -> u64 {
    figures[key].as_u64().unwrap_or_else(|| panic!("no `{key}` in {figures}"))
}

fn assert_fits(text: &str) {
    for line in text.lines() {
        assert!(line.chars().count() <= 100, "too wide: {line}");
    }
}

#[test]
fn figures_are_those_of_the_code_that_llc_makes() {
    let sandbox = Sandbox::with_ir(PRESSURE);
    let report = json(&sandbox, "a.ll --allocators irc,basic,pbqp,round-trip");
    let compilers = [
        "llc-19",
        "regatta llc --allocator irc",
        "llc-19 -regalloc=basic",
        "llc-19 -regalloc=pbqp",
        "regatta llc --round-trip",
    ];
    assert_eq!(function(&report, "mix").len(), compilers.len());
    for (figures, llc) in function(&report, "mix").iter().zip(compilers) {
        let llc = format!("{llc} -O2 -relocation-model=pic a.ll");
        let assembly = sandbox.succeed(&format!("{llc} -o -"));
        let body =
            assembly.split("-- Begin function ").find(|part| part.starts_with("mix")).unwrap();
        let occurrences = |text| body.matches(text).count() as u64;
        assert!(count(figures, "spills") > 0, "{llc}");
        assert_eq!(count(figures, "spills"), occurrences("-byte Spill"), "{llc}");
        assert_eq!(count(figures, "reloads"), occurrences("-byte Reload"), "{llc}");
        assert_eq!(count(figures, "callee_saves"), occurrences(".cfi_offset"), "{llc}");
        // The canonical frame address is above the return address.
        let frame =
            format!(".cfi_def_cfa_offset {}\n\t.cfi_offset", count(figures, "frame_bytes") + 8);
        assert!(body.contains(&frame), "{llc}: {frame}");
        assert!(figures["allocation_seconds"].as_f64().unwrap() > 0.0, "{llc}");

        sandbox.succeed(&format!("{llc} -filetype=obj -o a.o"));
        let symbols = sandbox.succeed("llvm-nm-19 --print-size --radix=d a.o");
        assert!(symbols.contains(&format!("{:016} T mix", count(figures, "code_bytes"))), "{llc}");
    }
}

#[test]
fn other_targets_are_read_and_run() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", PRESSURE);
    for target in ["i686", "aarch64", "riscv64", "arm", "mips", "cortex-m3", "rv32imac", "windows"]
    {
        let arguments = format!("a.c --target {target} --allocator ssa --max-registers 6 --run");
        let report = json(&sandbox, &arguments);
        let [greedy, ours] = function(&report, "mix") else { panic!("{report}") };
        for key in ["callee_saves", "frame_bytes", "code_bytes"] {
            assert!(count(greedy, key) > 0, "{target}: {key}");
        }
        assert!(count(ours, "spills") > 0 && count(ours, "reloads") > 0, "{target}");
        assert_eq!(ours.get("fallback"), Some(&Value::Null), "{target}");
        assert_eq!(report["builds"][1]["run"].get("failure"), Some(&Value::Null), "{target}");
    }
}

#[test]
fn cost_is_weighted_by_the_blocks_frequency() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.ll",
        r#"declare void @use(i32)
           define void @never() { unreachable }
           define void @once() { call void @use(i32 7) ret void }
           define void @often(ptr %flag) {
             entry: br label %loop
             loop:
               call void @use(i32 7)
               %again = load volatile i1, ptr %flag
               br i1 %again, label %loop, label %exit, !prof !{!"branch_weights", i32 99, i32 1}
             exit: ret void
           }"#,
    );
    let report = json(&sandbox, "a.ll --allocators basic");
    let cost = |name| function(&report, name)[0]["cost"].as_f64().unwrap().round();
    // Nothing; one constant; and a hundred of them, a move and a callee-saved register.
    assert_eq!(["never", "once", "often"].map(cost), [0.0, 1.0, 100.0 + 1.0 + 4.0]);
}

#[test]
fn executed_counts_are_exact_and_repeat() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", PRESSURE);
    let run = |threads| {
        let mut report = json(&sandbox, &format!("a.c -g --run --threads {threads}"));
        forget_times(&mut report);
        report
    };
    let report = run(1);
    assert_eq!(run(3), report);
    assert_eq!(["next", "mix"].map(|name| function(&report, name).len()), [2, 2]);
    for (next, mix) in function(&report, "next").iter().zip(function(&report, "mix")) {
        let executed = &next["executed"];
        assert_eq!(count(executed, "instructions"), 1000 * count(next, "instructions"));
        // `seed` and the return address.
        assert_eq!((count(executed, "reads"), count(executed, "writes")), (2000, 1000));
        assert_eq!(count(&mix["executed"], "callee_saves"), 10 * count(mix, "callee_saves"));
        let in_memory =
            ["spills", "reloads", "folded_accesses"].map(|k| count(&mix["executed"], k));
        assert!(in_memory.iter().sum::<u64>() > 4 * 1000, "{mix}");
    }
}

fn forget_times(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(forget_times),
        Value::Object(fields) => {
            for key in ["allocation_seconds", "compile_seconds", "verdicts", "setting"] {
                fields.remove(key);
            }
            fields.values_mut().for_each(forget_times);
        }
        _ => {}
    }
}

#[test]
fn json_keeps_the_shape_of_the_frozen_sample() {
    let sandbox = Sandbox::with_ir("int main(void) { return 0; }");
    let report = json(&sandbox, "a.ll --allocators irc --run --time --pairs 6");
    assert_eq!(report["version"], 1);
    assert_covers(&report, &serde_json::from_str(include_str!("samples/compare-1.json")).unwrap());
}

#[test]
fn the_summary_fits_and_puts_the_largest_difference_first() {
    let long = "m".repeat(150);
    let sandbox = Sandbox::with_ir(&PRESSURE.replace("mix", &long));
    let line = "regatta compare a.ll --allocators pbqp,basic,irc,round-trip --run --time --pairs 6";
    let summary = sandbox.succeed(line);
    assert_fits(&summary);
    let table = summary.split("In the code: basic minus greedy").nth(1).unwrap();
    assert!(table.lines().nth(2).unwrap().starts_with("mmmmmmmm"), "{summary}");
    assert!(summary.contains("round-trip: 0.") && summary.contains("6 pairs"), "{summary}");
}

#[test]
fn one_function_is_shown_side_by_side_and_in_colour_on_request() {
    let sandbox = Sandbox::with_ir(PRESSURE);
    let line = "regatta compare a.ll --allocators basic --function mix";
    let plain = sandbox.succeed(line);
    assert_fits(&plain);
    assert!(plain.lines().any(|line| line.matches("callq next").count() == 2), "{plain}");
    assert!(plain.contains("spill  movl") && plain.contains(" > ") && !plain.contains('\u{1b}'));
    let mut command = sandbox.command(line);
    let coloured = stdout(&command.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").assert());
    assert!(coloured.contains("\u{1b}[32m"), "{coloured}");
}

#[test]
fn a_build_that_differs_crashes_or_hangs_is_reported_as_that() {
    for (value, failure) in [
        (1235, r#"line 1 of standard output is "1235\n""#),
        (1236, "it was killed by SIGABRT"),
        (1237, "it exceeded the time limit"),
    ] {
        let sandbox = Sandbox::with_ir(
            r#"int printf(const char *, ...); void abort(void); volatile int x;
               int main(void) {
                 x = 1234;
                 if (x == 1236) abort();
                 while (x == 1237) {}
                 printf("%d\n", x);
               }"#,
        );
        tamper(&sandbox, &format!(r"s/ 1234\b/ {value}/"));
        let line = "regatta compare a.ll --allocators irc,basic --run --timeout 2 --json a.json";
        sandbox.fail(line, &[&format!("irc's build failed: {failure}")]);
        let report: Value = serde_json::from_str(&sandbox.read("a.json")).unwrap();
        let [_, irc, basic] = [0, 1, 2].map(|build| &report["builds"][build]["run"]);
        assert!(irc["failure"].is_string() && irc["process"].is_null(), "{irc}");
        assert!(basic["failure"].is_null() && basic["process"].is_object(), "{basic}");
    }
}

#[test]
fn a_program_that_is_at_fault_itself_is_not_measured() {
    let crashes = Sandbox::with_ir("int main(void) { __builtin_trap(); }");
    crashes.fail("regatta compare a.ll --run", &["greedy's build failed: it was killed by SIGILL"]);
    let varies = Sandbox::with_ir(
        r#"int mkdir(const char *, unsigned); int main(void) { static char name[] = "a";
           while (mkdir(name, 0700)) name[0]++; return name[0]; }"#,
    );
    varies.fail("regatta compare a.ll --time", &["does not do the same thing twice"]);
}

#[test]
fn odd_names_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write(ODD_FILE, ODD_NAMES);
    let compare = |arguments: &[&str]| {
        let mut command = sandbox.command("regatta compare --strict");
        command.env("CLICOLOR_FORCE", "1").arg(ODD_FILE).args(arguments).assert()
    };
    let name = "a b'c # @\u{1b}[2J\n";
    let report: Value =
        serde_json::from_str(&stdout(&compare(&["--run", "--json=-"]).success())).unwrap();
    for name in [name, "é", "</script><script>document.title=1</script>"] {
        assert_eq!(function(&report, name)[1]["executed"]["moves"], 1, "{name}");
    }
    let shown = stdout(&compare(&["--function", name]).success());
    assert!(shown.contains(r"a b'c # @\u{1b}[2J\n in <b>a b'c.ll"), "{shown}");
    assert!(!(shown + &stdout(&compare(&["--function=main"]).success())).contains("\u{1b}[2J"));
    assert_says(&compare(&["--function=\u{1b}[2J"]).code(1), &[r"no function `\u{1b}[2J`"]);

    // llc cannot read back the MIR of such a file, so there is a warning to check as well.
    sandbox.write("\u{1b}[2J.ll", ODD_NAMES);
    let outcome = sandbox
        .command("regatta compare --via text --function=main \u{1b}[2J.ll")
        .assert()
        .success();
    assert_says(&outcome, &[r"\u{1b}[2J.ll: left to stock llc"]);
    assert!(stdout(&outcome).starts_with(r"main in \u{1b}[2J.ll"));
}

#[test]
fn what_goes_to_greedy_is_marked() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", PROGRAM);
    let line = "regatta compare --via text a.c --clang-flag -fstack-protector-all --json -";
    let outcome = sandbox.command(line).assert().success();
    assert_says(&outcome, &["warning", "left to stock llc"]);
    let report: Value = serde_json::from_str(&stdout(&outcome)).unwrap();
    assert!(function(&report, "main")[1]["fallback"].is_string());
    sandbox.fail(&format!("{line} --strict"), &["stack protector"]);
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.write("arm.ll", "target triple = \"aarch64-linux\"\ndefine void @f() { ret void }");
    for (arguments, message) in [
        ("missing.c", "cannot read missing.c"),
        ("a.ll --function nothing", "there is no function `nothing`"),
        ("a.ll --html no/such/a.html", "cannot write no/such/a.html"),
        ("a.ll -- argument", "only with --run or --time"),
        ("arm.ll", "give --target"),
        ("a.c --target aarch64 --time", "only the emulator"),
    ] {
        sandbox.fail(&format!("regatta compare --json a.json {arguments}"), &[message]);
        assert!(!sandbox.path("a.json").exists(), "{arguments}");
    }
    for arguments in
        ["--allocators irc,nothing", "--baseline pbqp", "--time --pairs 5", "--stats-file a"]
    {
        sandbox.command(&format!("regatta compare a.ll {arguments}")).assert().code(2);
    }
}

#[test]
fn each_allocator_is_dumped_beside_the_others() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    let compare = "regatta compare a.c --allocators ssa,irc,basic";
    sandbox.succeed(&format!("{compare} --dump all --save-problems p.json"));
    assert!(["ssa", "irc"].iter().all(|name| sandbox.path("all/third").join(name).is_dir()));
    assert_eq!(sandbox.succeed("regatta replay p.json").matches("third").count(), 1);
    sandbox.succeed(&format!("{compare} --via plugin --dump one --function second"));
    assert!(sandbox.path("one/second/irc").is_dir() && !sandbox.path("one/third").exists());
}
