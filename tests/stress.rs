//! A fixed slice of `scripts/stress`.

mod common;

use std::path::Path;

use regatta_bench::stress::{Trial, Verdict};

#[test]
fn random_programs_behave_as_under_greedy() {
    let (allocators, failures) = (common::allocators(), tempfile::tempdir().unwrap());
    let mut same = 0;
    for trial in (0..24).map(|seed| Trial::new(seed, &allocators)) {
        match trial.run(Path::new(common::REGATTA), failures.path()).unwrap() {
            Verdict::Same => same += 1,
            Verdict::Failed(message) => panic!("{trial}:\n{message}"),
            Verdict::Inconclusive | Verdict::Refused => {}
        }
    }
    assert!(same >= 16, "only {same} programs gave a verdict");
}
