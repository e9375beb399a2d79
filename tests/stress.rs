//! A fixed slice of `scripts/stress`.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use regatta_stress::{Generator, Plan, TARGETS, Verdict};

use common::{REGATTA, allocators};

/// How many of `count` programs behave as under greedy. The rest must be inconclusive.
fn count_same(generator: Generator, count: u64) -> u64 {
    let plan = Plan { allocators: allocators(), generators: vec![generator], targets: Vec::new() };
    let failures = tempfile::tempdir().unwrap();
    let is_same = |seed| {
        let mut trial = plan.trial(seed);
        match trial.run(Path::new(REGATTA), failures.path()).unwrap() {
            Verdict::Same => true,
            Verdict::Inconclusive => false,
            Verdict::Failed(message) => panic!("{trial}:\n{message}"),
        }
    };
    (0..count).map(is_same).map(u64::from).sum()
}

#[test]
fn random_ir_behaves_as_under_greedy() {
    assert_eq!(count_same(Generator::Ir, 48), 48);
}

#[test]
fn csmith_programs_behave_as_under_greedy() {
    assert!(count_same(Generator::Csmith, 12) >= 9);
}

#[test]
fn a_failure_is_shrunk_to_one_problem_that_fails_alike() {
    let directory = tempfile::tempdir().unwrap();
    let plan = Plan {
        allocators: allocators(),
        generators: vec![Generator::Ir],
        targets: vec![&TARGETS[0]],
    };
    let mut trial = plan.trial(0);
    trial.max_registers = Some(1);
    let verdict = trial.run(Path::new(REGATTA), directory.path()).unwrap();
    assert!(matches!(verdict, Verdict::Failed(_)), "one register is enough");

    let problem = directory.path().join("0.json");
    assert_eq!(fs::read_to_string(&problem).unwrap().matches("\"blocks\"").count(), 1);
    let replay = Command::new(REGATTA)
        .args(["replay", "--allocator", &trial.allocator])
        .arg(problem)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&replay.stderr).contains("needs more registers"));
}
