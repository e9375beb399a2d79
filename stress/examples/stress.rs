//! Tries Regatta on random programs. `scripts/stress` builds Regatta and runs this.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::ProgressBar;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use regatta_stress::{Feature, Generator, Harness, Plan, Target, Trial, Verdict};

/// Builds random programs with Regatta and with stock llc at -O0, and compares what they print.
/// Each seed also chooses an allocator, a target, an LLVM release, a front end, a level and flags.
#[derive(Parser)]
#[command(name = "scripts/stress", bin_name = "scripts/stress")]
struct Options {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// How many programs to try
    #[arg(long, default_value_t = 100)]
    count: u32,
    /// Use only this allocator; may be repeated [default: all in `regatta list`]
    #[arg(long = "allocator", value_name = "NAME", value_delimiter = ',')]
    allocators: Vec<String>,
    /// Give `best` and the solvers this effort [default: drawn for each program]
    #[arg(long, value_name = "LEVEL")]
    effort: Option<u32>,
    /// Use only this generator [default: Csmith for about one program in thirty]
    #[arg(long = "generator", value_name = "NAME")]
    generators: Vec<Generator>,
    /// Use only this target; may be repeated [default: all]
    #[arg(long = "target", value_name = "NAME", value_delimiter = ',', value_parser = Target::named)]
    targets: Vec<&'static Target>,
    /// Use only this release of LLVM [default: 19 and 22]
    #[arg(long = "llvm", value_name = "MAJOR")]
    releases: Vec<u32>,
    /// Give every program this shape or flag; may be repeated
    #[arg(long = "feature", value_name = "NAME", value_delimiter = ',')]
    features: Vec<Feature>,
    /// How many programs to try at once [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    jobs: Option<usize>,
    /// Where to leave the files of each program that does not pass
    #[arg(long, value_name = "DIR", default_value = "target/stress")]
    failures: PathBuf,
    /// The binary to test
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    regatta: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let Options { allocators, generators, targets, releases, features, effort, .. } = options;
    let known = regatta_bench::allocators(&options.regatta)?;
    for name in &allocators {
        ensure!(known.contains(name), "no allocator `{name}`; there are {}", known.join(", "));
    }
    let allocators = if allocators.is_empty() { known } else { allocators };
    let plan = Plan { allocators, generators, targets, releases, features, effort };
    let harness = Harness::new(&options.regatta, &options.failures)?;
    ThreadPoolBuilder::new().num_threads(options.jobs.unwrap_or(0)).build_global()?;

    let progress = ProgressBar::new(options.count.into());
    let try_one = |offset: u32| {
        let mut trial = plan.trial(u64::from(options.seed) + u64::from(offset))?;
        let verdict = harness.run(&mut trial)?;
        progress.suspend(|| match &verdict {
            Verdict::Same => {}
            Verdict::Inconclusive(excuse) => eprintln!("{trial} is inconclusive: {excuse}\n"),
            Verdict::Failed(fault, message) => eprintln!("{trial} {fault}:\n{message}\n"),
        });
        progress.inc(1);
        Ok((trial, verdict))
    };
    // A bridge hands the seeds out in order, and keeps every thread busy to the end.
    let results: Vec<_> = (0..options.count).par_bridge().map(try_one).collect::<Result<_>>()?;
    progress.finish_and_clear();

    let (mut same, mut faults, mut excuses) = (Vec::new(), Vec::new(), Vec::new());
    for (trial, verdict) in results {
        match verdict {
            Verdict::Same => same.push(trial),
            Verdict::Failed(fault, _) => faults.push(fault),
            Verdict::Inconclusive(excuse) => excuses.push(excuse),
        }
    }
    println!("{} same, {} failed, {} inconclusive", same.len(), faults.len(), excuses.len());
    print_counts("failed", &faults);
    print_counts("inconclusive", &excuses);
    print_coverage(&same);
    ensure!(faults.is_empty(), "the failing programs are in {}", options.failures.display());
    let usual = 2 + options.count as usize / 50;
    ensure!(excuses.len() <= usual, "too many programs are inconclusive; is a tool broken?");
    ensure!(!same.is_empty(), "no program was compared with its reference");
    Ok(())
}

fn print_coverage(trials: &[Trial]) {
    let print = |heading, choice: fn(&Trial) -> String| {
        print_counts(heading, trials.iter().map(choice));
    };
    print("generators", |trial| format!("{:?}", trial.generator).to_lowercase());
    print("allocators", |trial| trial.allocator.clone());
    print("targets", |trial| trial.target.name.into());
    print("releases", |trial| format!("LLVM {}", trial.release));
    print("front ends", |trial| format!("{:?}", trial.front_end).to_lowercase());
    print("levels", |trial| trial.level.flag.into());
    print("registers", |trial| trial.max_registers.map_or("all", |_| "limited").into());
    print("verifier", |trial| if trial.verifies { "on" } else { "off" }.into());
    let features = || trials.iter().flat_map(|trial| trial.features.iter());
    print_counts("shapes", features().filter(|feature| !feature.is_flag()));
    print_counts("flags", features().filter(|feature| feature.is_flag()));
}

fn print_counts(heading: &str, items: impl IntoIterator<Item = impl Display>) {
    let mut counts = BTreeMap::<String, usize>::new();
    items.into_iter().for_each(|item| *counts.entry(item.to_string()).or_default() += 1);
    let counts: Vec<_> = counts.iter().map(|(name, count)| format!("{name} ({count})")).collect();
    if !counts.is_empty() {
        println!("  {heading}: {}", counts.join(", "));
    }
}
