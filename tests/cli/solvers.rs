//! `exact` and `ilp`: bounds, scheduling, the cache and models.

use std::fs;

use regatta_bench::releases;
use serde_json::Value;

use crate::sandbox::{Sandbox, assert_says, functions_in};

const EXACT: &str = "regatta llc --strict --allocator exact";

/// Each load could start before the store above it, if the two were known to be apart.
const COPIES: &str = "
void apart(int *restrict a, int *restrict b) { a[0] = b[0] * 3; a[9] = b[9] * 5; a[20] = b[20] * 7; }
void shared(int *a, int *b) { a[0] = b[0] * 3; a[9] = b[9] * 5; a[20] = b[20] * 7; }
void ordered(volatile int *restrict a, volatile int *restrict b) { a[0] = b[0] * 3; a[9] = b[9] * 5; }
";

fn copies() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", COPIES);
    sandbox
        .succeed("clang-19 --target=aarch64-linux-gnu -mcpu=cortex-a53 -O2 -g -S -emit-llvm a.c");
    sandbox
}

fn bounds(sandbox: &Sandbox) -> Vec<Value> {
    functions_in(sandbox, "s.json").iter().map(|function| function["bounds"][0].clone()).collect()
}

#[test]
fn loads_pass_stores_only_where_they_are_apart() {
    let sandbox = copies();
    let unscheduled = "-enable-misched=false -enable-post-misched=false -verify-machineinstrs";
    for llvm in releases() {
        sandbox
            .succeed(&format!("{EXACT} --llvm {llvm} --stats-file s.json -O2 {unscheduled} a.ll"));
        let accesses = |function: &str| -> String {
            let lines = function.lines().filter_map(|line| line.get(..5));
            lines
                .filter(|start| ["\tldr\t", "\tstr\t"].contains(start))
                .map(|start| &start[1..2])
                .collect()
        };
        let orders: Vec<String> =
            sandbox.read("a.s").split("\tret").take(3).map(accesses).collect();
        assert_eq!(orders, ["lllsss", "lslsls", "lsls"]);
        let all = bounds(&sandbox);
        assert!(
            all.iter().all(|bound| bound["is_optimal"] == true && bound["measure"] == "cycles")
        );
        assert!(all[0]["value"].as_f64().unwrap() < all[1]["value"].as_f64().unwrap());
    }
}

#[test]
fn through_text_it_keeps_the_order_and_says_so() {
    let sandbox = copies();
    let outcome = sandbox
        .command(&format!("{EXACT} --via text --stats-file s.json -O2 a.ll"))
        .assert()
        .success();
    assert_says(&outcome, &["3 of 3 functions proven optimal, in the input's order"]);
    assert_eq!(bounds(&sandbox)[0]["measure"], "cost");
}

#[test]
fn saved_problems_keep_their_timing() {
    let sandbox = copies();
    sandbox.succeed(&format!("{EXACT} --stats-file s.json --save-problems p.json -O2 a.ll"));
    let cycles = bounds(&sandbox)[0]["value"].as_f64().unwrap();
    let report = sandbox.succeed("regatta replay --allocator exact p.json");
    assert!(report.contains(&format!("apart: cycles {cycles:.2}")), "{report}");
}

#[test]
fn a_stored_problem_with_timing_still_opens() {
    let sandbox = Sandbox::new();
    sandbox.write("p.json", include_str!("samples/problems-1-timing.json"));
    let report = sandbox.succeed("regatta replay --allocator exact p.json");
    assert!(report.contains("hide: cycles 5.00 (from 7.00), optimal"), "{report}");
    // It would take 12.25 without `copy`, and 10.25 without `first_write_back`.
    sandbox.write("p.json", include_str!("samples/problems-1-write-back.json"));
    let report = sandbox.succeed("regatta replay --allocator exact p.json");
    assert!(report.contains("wait: cycles 13.25, optimal"), "{report}");
}

#[test]
fn a_cached_result_is_used_until_it_is_damaged_or_the_options_change() {
    let sandbox = copies();
    let hits = |options: &str| {
        let command = format!("{EXACT} --cache c --progress {options} -O2 a.ll");
        let outcome = sandbox.command(&command).assert().success();
        String::from_utf8_lossy(&outcome.get_output().stderr).matches("from the cache").count()
    };
    assert_eq!(hits("--gap 0"), 0);
    let first = sandbox.read("a.s");
    assert_eq!((hits("--gap 0"), sandbox.read("a.s")), (3, first.clone()));
    for entry in fs::read_dir(sandbox.path("c")).unwrap().map(|entry| entry.unwrap().path()) {
        fs::write(&entry, &fs::read(&entry).unwrap()[1..]).unwrap();
    }
    assert_eq!((hits("--gap 0"), sandbox.read("a.s")), (0, first));
    assert_eq!(hits("--gap 1"), 0);
    sandbox.fail(&format!("{EXACT} --cache a.c -O2 a.ll"), &["cannot write a.c/"]);
    for (option, cause) in
        [("--gap 101", "not a percentage"), ("--time-limit soon", "not a number of seconds")]
    {
        let outcome = sandbox.command(&format!("{EXACT} {option} -O2 a.ll")).assert().code(2);
        assert_says(&outcome, &[cause]);
    }
}

#[test]
fn gecode_solves_a_real_functions_model_to_the_same_optimum() {
    let sandbox = Sandbox::with_ir("long f(long a, long b) { return a * b; }");
    sandbox.succeed(&format!("{EXACT} --emit-model m --stats-file s.json -O2 a.ll"));
    let model = sandbox.read("m/f.mzn");
    let scale = model.split_once("times ").unwrap().1.split_once('.').unwrap().0;
    let objective = bounds(&sandbox)[0]["value"].as_f64().unwrap() * scale.parse::<f64>().unwrap();
    let solutions = sandbox.succeed("minizinc --solver gecode --time-limit 60000 m/f.mzn");
    assert!(
        solutions.ends_with(&format!("objective = {objective}\n----------\n==========\n")),
        "{solutions}"
    );
}
