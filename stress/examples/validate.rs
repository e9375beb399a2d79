//! Tries `regatta check` on random programs. `scripts/validate` builds Regatta and runs this.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use rayon::prelude::*;
use regatta_bench::{Proof, Verdicts};
use regatta_stress::{Consequence, FrontEnd, Generator, Harness, Plan, Target, Trial};

const DAMAGES_FOR_EACH_PROGRAM: usize = 10;
/// Greedy, which most people use, has most of the programs.
const ALLOCATORS: [&str; 4] = ["greedy", "basic", "greedy", "pbqp"];

/// Has `regatta check` prove what LLVM's allocators make of the programs of `scripts/stress`.
#[derive(Parser)]
#[command(name = "scripts/validate", bin_name = "scripts/validate")]
struct Options {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// How many programs to check, or with --damage how many damages
    #[arg(long, default_value_t = 100)]
    count: u32,
    /// Damage greedy's MIR and run it, to see that nothing is proved that prints otherwise
    #[arg(long)]
    damage: bool,
    /// Use only this target; may be repeated [default: all]
    #[arg(long = "target", value_name = "NAME", value_delimiter = ',', value_parser = Target::named)]
    targets: Vec<&'static Target>,
    /// Where to leave the files of each program that is not proved, or is wrongly
    #[arg(long, value_name = "DIR", default_value = "target/validate")]
    failures: PathBuf,
    /// The binary to test
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    regatta: PathBuf,
}

fn main() -> Result<()> {
    let Options { seed, count, damage, targets, failures, regatta } = Options::parse();
    let generators = if damage { vec![Generator::Ir] } else { Vec::new() };
    let plan = Plan { allocators: vec!["best".to_owned()], generators, targets, ..Plan::default() };
    let (harness, trials) =
        (Harness::new(&regatta, &failures)?, (u64::from(seed)..).map(|seed| plan.trial(seed)));
    let passes = if damage {
        check_damages(&harness, trials, count as usize)?
    } else {
        check(&harness, trials.take(count as usize))?
    };
    ensure!(passes, "the programs at fault are in {}", failures.display());
    Ok(())
}

fn check(harness: &Harness, trials: impl Iterator<Item = Result<Trial>> + Send) -> Result<bool> {
    let check_one = |trial: Result<Trial>| {
        let mut trial = trial?;
        let allocator = ALLOCATORS[trial.seed as usize % ALLOCATORS.len()];
        let verdicts = harness.check(&mut trial, allocator)?;
        if let Some(verdicts) = verdicts.as_ref().filter(|it| it.worst() != Proof::Proved) {
            let Trial { seed, target, release, level, .. } = &trial;
            eprintln!(
                "seed {seed} ({} {} LLVM {release} {allocator}):\n{}",
                target.name, level.flag, verdicts.complaints
            );
        }
        Ok(verdicts)
    };
    let results: Vec<_> = trials.par_bridge().map(check_one).collect::<Result<_>>()?;
    let (all, checked) = (results.len(), results.iter().flatten().count());
    let functions = results.into_iter().flatten().flat_map(|each| each.functions).collect();
    let total = Verdicts { functions, ..Verdicts::default() };
    println!(
        "{checked} programs checked, and {} that stock llc cannot compile\n{total}",
        all - checked
    );
    ensure!(checked > 0, "no program was checked");
    Ok(total.worst() != Proof::Rejected)
}

fn check_damages(
    harness: &Harness,
    trials: impl Iterator<Item = Result<Trial>>,
    count: usize,
) -> Result<bool> {
    let suits =
        |trial: &Result<Trial>| trial.as_ref().map_or(true, |it| it.front_end == FrontEnd::Text);
    let (mut trials, mut all) = (trials.take(1000 + 100 * count).filter(suits), Vec::new());
    while all.len() < count {
        let batch = trials.by_ref().take((count - all.len()).div_ceil(DAMAGES_FOR_EACH_PROGRAM));
        let batch: Vec<Trial> = batch.collect::<Result<_>>()?;
        ensure!(!batch.is_empty(), "too few programs come through MIR text");
        let damage = |mut trial| harness.damage(&mut trial, DAMAGES_FOR_EACH_PROGRAM);
        let results: Vec<_> =
            batch.into_par_iter().with_max_len(1).map(damage).collect::<Result<_>>()?;
        all.extend(results.into_iter().flatten());
    }
    let (mut counts, mut kinds) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
    for each in &all[..count] {
        *counts.entry((each.consequence, each.verdict)).or_default() += 1;
        *kinds.entry(each.damage).or_default() += 1;
    }
    println!("{count} damages: {kinds:?}");
    counts.iter().for_each(|((consequence, verdict), count)| {
        println!("  {consequence:?}, {verdict:?}: {count}")
    });
    Ok(!all.iter().any(|each| {
        (each.consequence, each.verdict) == (Consequence::PrintsOtherwise, Proof::Proved)
    }))
}
