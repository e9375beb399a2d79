//! Holds Regatta against greedy on random programs. `scripts/stress` builds Regatta and runs this.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::ProgressBar;
use rayon::prelude::*;
use regatta_stress::{Generator, Plan, TARGETS, Target, Trial, Verdict};

/// Builds and runs random programs with Regatta and with greedy, and compares the results.
/// Each seed also chooses an allocator, a target, a front end, a level and a limit on registers.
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
    /// Use only this generator [default: Csmith for one program in six]
    #[arg(long = "generator", value_name = "NAME")]
    generators: Vec<Generator>,
    /// Use only this target; may be repeated [default: all]
    #[arg(long = "target", value_name = "NAME", value_parser = parse_target)]
    targets: Vec<&'static Target>,
    /// Where to leave each failing program, with the problem file of the function at fault
    #[arg(long, value_name = "DIR", default_value = "target/stress")]
    failures: PathBuf,
    /// The binary to test
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    regatta: PathBuf,
}

fn parse_target(name: &str) -> Result<&'static Target, String> {
    TARGETS.iter().find(|target| target.name == name).ok_or_else(|| {
        let names: Vec<&str> = TARGETS.iter().map(|target| target.name).collect();
        format!("the targets are {}", names.join(", "))
    })
}

fn main() -> Result<()> {
    let Options { seed, count, allocators, generators, targets, failures, regatta } =
        Options::parse();
    let known = regatta_bench::allocators(&regatta)?;
    for name in &allocators {
        ensure!(known.contains(name), "no allocator `{name}`; there are {}", known.join(", "));
    }
    let allocators = if allocators.is_empty() { known } else { allocators };
    let plan = Plan { allocators, generators, targets };

    let progress = ProgressBar::new(count.into());
    let try_one = |offset: u32| {
        let mut trial = plan.trial(u64::from(seed) + u64::from(offset));
        let verdict = trial.run(&regatta, &failures)?;
        if let Verdict::Failed(message) = &verdict {
            progress.suspend(|| eprintln!("{trial}:\n{message}\n"));
        }
        progress.inc(1);
        Ok((trial, verdict))
    };
    let results: Vec<_> = (0..count).into_par_iter().map(try_one).collect::<Result<_>>()?;
    progress.finish_and_clear();

    let with = |test: fn(&Verdict) -> bool| -> Vec<&Trial> {
        results.iter().filter(|(_, verdict)| test(verdict)).map(|(trial, _)| trial).collect()
    };
    let same = with(|verdict| matches!(verdict, Verdict::Same));
    let failed = with(|verdict| matches!(verdict, Verdict::Failed(_))).len();
    let inconclusive = with(|verdict| matches!(verdict, Verdict::Inconclusive)).len();
    println!("{} same, {failed} failed, {inconclusive} inconclusive under greedy", same.len());
    print_spread(&same);
    ensure!(failed == 0, "the failing programs are in {}", failures.display());
    Ok(())
}

fn print_spread(trials: &[&Trial]) {
    let print = |heading: &str, choice: fn(&Trial) -> &str| {
        let mut counts = BTreeMap::<&str, usize>::new();
        trials.iter().for_each(|trial| *counts.entry(choice(trial)).or_default() += 1);
        let counts: Vec<_> = counts.iter().map(|(name, count)| format!("{name} {count}")).collect();
        println!("  {heading}: {}", counts.join(", "));
    };
    print("generators", |trial| if trial.generator == Generator::Ir { "ir" } else { "csmith" });
    print("allocators", |trial| &trial.allocator);
    print("targets", |trial| trial.target.name);
    print("front ends", |trial| trial.front_end);
    print("levels", |trial| trial.level.flag);
    print("registers", |trial| if trial.max_registers.is_some() { "limited" } else { "all" });
}
