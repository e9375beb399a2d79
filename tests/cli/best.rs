//! `best`: greedy as the incumbent, goals, effort and profiles.

use regatta_bench::{newest_release, releases};
use serde_json::Value;

use crate::debug::lua;
use crate::sandbox::{PROGRAM, Sandbox, functions_in};

const FLAGS: &str = "-O2 -relocation-model=pic -verify-machineinstrs";

/// The statistics of each function, from a command that ends in its subcommand's options.
fn functions(sandbox: &Sandbox, command: &str, rest: &str) -> Vec<Value> {
    sandbox.succeed(&format!("{command} --strict --stats-file s.json {rest}"));
    functions_in(sandbox, "s.json")
}

fn cost_of(function: &Value, entrant: &str) -> Option<f64> {
    let entrants = function["contest"]["entrants"].as_array().unwrap();
    entrants.iter().find(|entry| entry[0] == entrant).map(|entry| entry[1].as_f64().unwrap())
}

fn won_by_greedy(functions: &[Value]) -> Vec<&Value> {
    functions.iter().filter(|function| function["contest"]["winner"] == "greedy").collect()
}

#[test]
fn greedy_wins_only_with_a_checked_result_and_is_no_fallback() {
    let sandbox = lua("-O2", &["lstrlib", "ltable", "lapi", "ldebug"]);
    let compile = |options: &str| {
        let command = format!("regatta llc --effort 4 {options}");
        functions(&sandbox, &command, &format!("{FLAGS} g.bc -o a.s"))
    };
    for llvm in releases() {
        let all = compile(&format!("--via plugin --llvm {llvm}"));
        for function in &all {
            assert!(function["fallback"].is_null() && cost_of(function, "greedy").is_some());
            assert_eq!(function["contest"]["is_checked"], true);
        }
        let won = won_by_greedy(&all);
        assert!(!won.is_empty() && won.len() < all.len(), "LLVM {llvm}");
        assert!(
            won.iter()
                .all(|function| function["contest"]["gain_over_greedy"].as_f64().unwrap() <= 0.0)
        );
    }
    assert!(compile("--via text").iter().all(|function| cost_of(function, "greedy").is_none()));
}

#[test]
fn greedy_is_left_out_at_low_efforts_on_request_and_under_a_restriction() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    let unrestricted = functions(&sandbox, "regatta llc --via plugin --effort 4", "a.ll");
    assert!(unrestricted.iter().all(|function| cost_of(function, "greedy").is_some()));
    let options = ["--no-incumbent", "--reserve rbx", "--max-registers 8"];
    for option in
        options.map(|option| format!("--effort 4 {option}")).iter().chain([&"--effort 3".into()])
    {
        let all = functions(&sandbox, &format!("regatta llc --via plugin {option}"), "a.ll");
        assert!(all.iter().all(|function| cost_of(function, "greedy").is_none()), "{option}");
    }
}

#[test]
fn alloc_takes_an_incumbent_only_from_the_same_module() {
    let sandbox = lua("-O2", &["lstrlib"]);
    let llc = format!("llc-19 {FLAGS} -experimental-debug-variable-locations=false");
    sandbox.succeed(&format!("{llc} -no-x86-call-frame-opt -stop-before=greedy g.bc -o a.mir"));
    let stop = "-no-x86-call-frame-opt -stop-after=virtregrewriter";
    sandbox.succeed(&format!("{llc} {stop} g.bc -o greedy.mir"));
    sandbox.succeed(&format!("{llc} {stop} plain.bc -o other.mir"));

    let alloc = "regatta alloc --effort 0 a.mir -o out.mir";
    assert!(won_by_greedy(&functions(&sandbox, alloc, "--threads 1")).is_empty());
    assert!(!won_by_greedy(&functions(&sandbox, alloc, "--incumbent greedy.mir")).is_empty());
    sandbox.succeed(&format!(
        "{llc} -disable-postra-machine-licm -start-after=virtregrewriter out.mir"
    ));

    sandbox.fail(&format!("{alloc} --incumbent other.mir"), &["other.mir:", "not the input's"]);
    sandbox.fail(&format!("{alloc} --incumbent a.mir"), &["a.mir:", "not allocated"]);
    sandbox.fail(&format!("{alloc} --incumbent greedy.mir --allocator ssa"), &["only for"]);
}

/// The call is the usual case only if the program has an argument.
const SOMETIMES_CALLS: &str = r#"
#include <stdio.h>
__attribute__((noinline)) void note(long *count) { ++*(volatile long *)count; }
__attribute__((noinline)) long step(long *count, long a, long b, long c, int calls) {
  if (EXPECTED(calls)) note(count);
  return a * b + c + *count;
}
int main(int argc, char **argv) {
  long count = 0, sum = 0;
  for (long i = 0; i < 1000; i++) sum += step(&count, i, sum & 7, i >> 2, argc > 1);
  printf("%ld\n", sum);
}
"#;

/// After the rare call comes a store through a loaded pointer, which might reach a local.
const APPEND: &str = "
struct list { long *items, length, room; };
void grow(struct list *list, long *local);
void append(struct list *list, long item) {
  long local, length = list->length;
  if (__builtin_expect(length == list->room, 0)) grow(list, LOCAL);
  list->items[length] = item;
}
";

#[test]
fn a_rare_call_takes_the_prologue_with_it_unless_a_pointer_can_reach_the_frame() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", APPEND);
    for (target, llvm) in
        [("x86_64", 19), ("aarch64", 19), ("riscv64", 19), ("aarch64", newest_release())]
    {
        for (local, is_wrapped) in [("0", true), ("&local", false)] {
            sandbox.succeed(&format!(
                "regatta cc --llvm {llvm} --target={target}-linux-gnu -O2 -DLOCAL={local} -S a.c"
            ));
            let assembly = sandbox.read("a.s");
            let (usual_path, _) = assembly.split_once("\tret").unwrap();
            assert_eq!(!usual_path.contains("sp"), is_wrapped, "{target}: {assembly}");
        }
    }
}

fn step(functions: &[Value]) -> &Value {
    functions.iter().find(|function| function["name"] == "step").unwrap()
}

#[test]
fn the_goal_follows_the_level_unless_it_is_given() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", SOMETIMES_CALLS.replace("EXPECTED(calls)", "__builtin_expect(calls, 0)"));
    for via in ["text", "plugin"] {
        for (options, is_for_speed) in
            [("-O2", true), ("-Os", false), ("-O2 --goal size", false), ("-Os --goal speed", true)]
        {
            let all = functions(&sandbox, &format!("regatta run --via {via} {options}"), "a.c");
            let cost = step(&all)["cost"].as_f64().unwrap();
            assert_eq!(cost < 4.0, is_for_speed, "{via} {options}: {cost}");
        }
    }
}

#[test]
fn a_trained_profile_decides_what_is_rare() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", SOMETIMES_CALLS.replace("EXPECTED", ""));
    for via in ["text", "plugin"] {
        let cost = |training: &str| {
            let command = format!("regatta run --via {via} --clang-flag=-fno-inline {training}");
            step(&functions(&sandbox, &command, "a.c"))["cost"].as_f64().unwrap()
        };
        assert!(cost("--train") < 4.0 && cost("--train --train-arg calls") > 12.0, "{via}");
    }
    sandbox.succeed("regatta compare --train a.c -- calls");
    sandbox.succeed("clang-19 -O2 -S -emit-llvm a.c");
    sandbox.fail("regatta run --train a.ll", &["only .c and .cpp"]);
}
