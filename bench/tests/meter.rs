//! One test, in a process of its own, since a meter waits for every child.

use std::process::Command;

use clap::Parser;
use regatta_bench::{Meter, OutOfTime};

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    meter: Meter,
}

#[test]
fn a_run_answers_for_its_orphans_and_its_status() {
    let Options { meter } = Options::parse_from(["meter", "--time-limit=1"]);
    let run = |script| {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]);
        meter.run(shell)
    };
    assert!(run("while :; do :; done &").is_err_and(|error| error.is::<OutOfTime>()));
    assert!(run("exit 1").is_err_and(|error| !error.is::<OutOfTime>()));
    assert!(run("true").unwrap().orphans.is_empty());
}
