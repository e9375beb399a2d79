//! A fixed slice of `scripts/stress`.

mod common;

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use regatta_bench::{Proof, Verdicts};
use regatta_stress::{
    Consequence, Fault, Feature, FrontEnd, Generator, Harness, Plan, TARGETS, Verdict,
};

use common::{Extent, REGATTA, allocators};

fn plan(generator: Generator) -> Plan {
    let (generators, releases) = (vec![generator], regatta_bench::releases());
    Plan { allocators: allocators(), generators, releases, ..Plan::default() }
}

fn assert_same(plan: &Plan, seeds: Range<u64>) {
    let failures = tempfile::tempdir().unwrap();
    let harness = Harness::new(Path::new(REGATTA), failures.path()).unwrap();
    for seed in seeds {
        let mut trial = plan.trial(seed).unwrap();
        match harness.run(&mut trial).unwrap() {
            Verdict::Same => {}
            Verdict::Inconclusive(excuse) => panic!("{trial} is inconclusive: {excuse}"),
            Verdict::Failed(fault, message) => panic!("{trial} {fault}:\n{message}"),
        }
    }
}

#[test]
fn random_ir_behaves_as_its_reference() {
    let count = if Extent::from_environment() == Extent::Quick { 12 } else { 60 };
    assert_same(&plan(Generator::Ir), 0..count);
}

#[test]
fn csmith_programs_behave_as_their_references() {
    assert_same(&plan(Generator::Csmith), 0..6);
}

#[test]
fn a_failure_is_shrunk_to_one_problem_that_fails_alike() {
    let directory = tempfile::tempdir().unwrap();
    let plan = Plan {
        allocators: vec!["ssa".into()],
        targets: vec![&TARGETS[0]],
        features: vec![Feature::LargeFunctions],
        ..plan(Generator::Ir)
    };
    let mut trial = plan.trial(0).unwrap();
    trial.max_registers = Some(1);
    let harness = Harness::new(Path::new(REGATTA), directory.path()).unwrap();
    let verdict = harness.run(&mut trial).unwrap();
    assert!(matches!(verdict, Verdict::Failed(Fault::Compilation, _)), "one register is enough");

    let problem = directory.path().join("0/problems.json");
    assert_eq!(fs::read_to_string(&problem).unwrap().matches("\"blocks\"").count(), 1);
    let replay = Command::new(REGATTA)
        .args(["replay", "--allocator", &trial.allocator])
        .arg(problem)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&replay.stderr).contains("needs more registers"));
}

#[test]
fn llvms_allocation_of_random_ir_is_proved() {
    let failures = tempfile::tempdir().unwrap();
    let harness = Harness::new(Path::new(REGATTA), failures.path()).unwrap();
    let mut total = Verdicts::default();
    for seed in 0..if Extent::from_environment() == Extent::Quick { 10 } else { 60 } {
        let mut trial = plan(Generator::Ir).trial(seed).unwrap();
        let Some(verdicts) = harness.check(&mut trial, "greedy").unwrap() else { continue };
        assert_ne!(verdicts.worst(), Proof::Rejected, "{trial}:\n{}", verdicts.complaints);
        total.functions.extend(verdicts.functions);
    }
    assert!(total.count(Proof::Proved)[0] > 20 * total.count(Proof::Undecided)[0], "{total}");
}

#[test]
fn no_damage_that_shows_is_proved() {
    let failures = tempfile::tempdir().unwrap();
    let harness = Harness::new(Path::new(REGATTA), failures.path()).unwrap();
    let trials = (0..).map(|seed| plan(Generator::Ir).trial(seed).unwrap());
    let trials = trials.filter(|trial| trial.front_end == FrontEnd::Text).take(4);
    let damaged = trials.flat_map(|mut trial| harness.damage(&mut trial, 6).unwrap());
    let shown = damaged.filter(|each| each.consequence == Consequence::PrintsOtherwise);
    let verdicts = Vec::from_iter(shown.map(|each| each.verdict));
    assert!(
        verdicts.contains(&Proof::Rejected) && !verdicts.contains(&Proof::Proved),
        "{verdicts:?}"
    );
}
