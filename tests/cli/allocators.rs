//! `--without`, and an allocator from another crate.

use std::path::Path;

use assert_cmd::Command;

use crate::debug::lua;
use crate::sandbox::{PROGRAM, Sandbox, assert_says, functions_in, stdout};

#[test]
fn each_shared_pass_can_be_left_out_through_both_front_ends() {
    let sandbox = lua("-O2", &["lstrlib"]);
    for via in ["text", "plugin"] {
        let total = |options: &str, field: &str| -> f64 {
            sandbox.succeed(&format!(
                "regatta llc --strict --via {via} --allocator irc --max-registers 7 {options}\
                 --stats-file s.json -O2 -relocation-model=pic -verify-machineinstrs g.bc"
            ));
            functions_in(&sandbox, "s.json")
                .iter()
                .map(|function| function[field].as_f64().unwrap())
                .sum()
        };
        for (pass, field) in [("folding", "folded_accesses"), ("remat", "recomputations")] {
            // The input's own constants count too, so that neither figure comes to nothing.
            assert!(total(&format!("--without {pass} "), field) < total("", field), "{via}");
        }
        let costs = ["", "--without splitting ", "--without splitting,cleaning ", "--without all "];
        let costs = costs.map(|options| total(options, "cost"));
        assert!(costs.is_sorted_by(|a, b| a < b), "{via}: {costs:?}");
    }
    sandbox.fail("regatta llc --without all g.bc", &["`best` combines several"]);
}

#[test]
fn another_crates_allocator_is_listed_and_runs_through_both_front_ends() {
    let example = Path::new(env!("CARGO_BIN_EXE_regatta")).with_file_name("examples/priority");
    assert!(example.exists(), "build the examples too, as plain `cargo test` does");
    let sandbox = Sandbox::with_ir(PROGRAM);
    let run = |line: &str| {
        Command::new(&example).args(line.split(' ')).current_dir(sandbox.path("")).assert()
    };
    assert!(stdout(&run("list").success()).contains("the dearest range chooses first"));
    for via in ["text", "plugin"] {
        let line = format!("run --strict --allocator priority --max-registers 3 --via {via} a.c");
        assert_says(&run(&line).success().stdout("42\n"), &["same output"]);
    }
}
