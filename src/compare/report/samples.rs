//! Comparisons made by hand, for tests.

use super::{Build, Comparison, Figures, Function, Method, Run, WallTime};
use crate::toolchain::callgrind::Counts;

/// The baseline executed a million instructions.
pub fn against_greedy(others: impl IntoIterator<Item = Build>) -> Comparison {
    let total = Figures { cost: 100.0, code_bytes: 1000, ..Figures::default() };
    let baseline = Build {
        name: "greedy",
        compile_seconds: 10.0,
        total,
        run: counted(1_000_000),
        firmware: None,
    };
    let builds = Vec::from_iter([baseline].into_iter().chain(others));
    let versions = builds.iter().map(|_| None).collect();
    let function = Function { input: "a.c".into(), name: "main".into(), builds: versions };
    Comparison::new(builds, vec![function])
}

pub fn build(name: &'static str, run: Option<Run>) -> Build {
    let total = Figures { cost: 90.0, code_bytes: 992, ..Figures::default() };
    Build { name, compile_seconds: 14.0, total, run, firmware: None }
}

pub fn counted(instructions: u64) -> Option<Run> {
    Some(Run { process: Some(Counts { instructions, ..Counts::default() }), ..Run::default() })
}

pub fn failed() -> Option<Run> {
    Some(Run { failure: Some("it hung".into()), ..Run::default() })
}

pub fn timed(low: f64, high: f64) -> Option<Run> {
    let ratio = low.midpoint(high);
    let time = WallTime {
        method: Method::Duet,
        why_alternating: None,
        pairs: 48,
        layouts: 16,
        baseline_seconds: 0.5,
        seconds: 0.5 * ratio,
        ratio,
        interval: [low, high],
        is_noise: (low..=high).contains(&1.0),
    };
    Some(Run { wall_time: Some(time), ..counted(900_000)? })
}
