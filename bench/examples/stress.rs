//! Holds Regatta against greedy on random programs. `scripts/stress` builds Regatta and runs this.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::ProgressBar;
use rayon::prelude::*;
use regatta_bench::stress::{Trial, Verdict};

/// Builds and runs Csmith's random programs with Regatta and with greedy, and compares the results.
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
    /// Where to leave each failing program, with the problem file of the function at fault
    #[arg(long, value_name = "DIR", default_value = "target/stress")]
    failures: PathBuf,
    /// The binary to test
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    regatta: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let allocators = regatta_bench::allocators(&options.regatta)?;
    let progress = ProgressBar::new(options.count.into());
    let try_one = |offset: u32| {
        let trial = Trial::new(u64::from(options.seed) + u64::from(offset), &allocators);
        let verdict = trial.run(&options.regatta, &options.failures)?;
        if let Verdict::Failed(message) = &verdict {
            progress.suspend(|| eprintln!("{trial}:\n{message}"));
        }
        progress.inc(1);
        Ok(verdict)
    };
    let verdicts: Vec<Verdict> =
        (0..options.count).into_par_iter().map(try_one).collect::<Result<_>>()?;
    progress.finish_and_clear();

    let count =
        |test: fn(&Verdict) -> bool| verdicts.iter().filter(|verdict| test(verdict)).count();
    let failed = count(|verdict| matches!(verdict, Verdict::Failed(_)));
    println!(
        "{} same, {failed} failed, {} refused by the text front end, {} inconclusive under greedy",
        count(|verdict| matches!(verdict, Verdict::Same)),
        count(|verdict| matches!(verdict, Verdict::Refused)),
        count(|verdict| matches!(verdict, Verdict::Inconclusive)),
    );
    ensure!(failed == 0, "the failing programs are in {}", options.failures.display());
    Ok(())
}
