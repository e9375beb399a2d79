//! Measures Hexagon's packets on `bench/kernels`. `scripts/kernels` builds Regatta and then runs this.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::Parser;
use rayon::prelude::*;
use regatta_bench::process::run_tool;
use serde_json::Value;

const ALLOCATORS: [&str; 2] = ["best", "exact"];

/// Runs freestanding programs under QEMU, and prints their executed packets over stock LLVM's.
#[derive(Parser)]
#[command(name = "scripts/kernels", bin_name = "scripts/kernels")]
struct Options {
    /// C files [default: all of bench/kernels]
    kernels: Vec<PathBuf>,
    /// For each function
    #[arg(long, value_name = "SECONDS", default_value = "20")]
    time_limit: String,
    /// The binary to measure
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    regatta: PathBuf,
}

fn main() -> Result<()> {
    let mut options = Options::parse();
    if options.kernels.is_empty() {
        let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels"))?;
        options.kernels = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        options.kernels.retain(|path| path.extension().is_some_and(|it| it == "c"));
        options.kernels.sort();
    }
    let measure =
        |kernel: &PathBuf| measure(&options, kernel).with_context(|| kernel.display().to_string());
    let rows: Vec<_> =
        options.kernels.par_iter().with_max_len(1).map(measure).collect::<Result<_>>()?;
    println!("| Kernel | Stock packets | `best` | `exact` |\n|---|---:|---:|---:|");
    let mut means = [1.0; 2];
    for (kernel, [stock, ours @ ..]) in options.kernels.iter().zip(&rows) {
        let (name, [best, exact]) =
            (kernel.file_stem().unwrap_or_default(), ours.map(|it| it / stock));
        println!("| {} | {stock} | {best:.3} | {exact:.3} |", name.display());
        means = [means[0] * best, means[1] * exact];
    }
    let [best, exact] = means.map(|product| product.powf(1.0 / rows.len() as f64));
    println!("| Geometric mean | | {best:.3} | {exact:.3} |");
    Ok(())
}

/// The packets of stock LLVM's build, and then of each allocator's. `compare` fails if one misbehaves.
fn measure(options: &Options, kernel: &Path) -> Result<[f64; 3]> {
    let mut compare = Command::new(&options.regatta);
    compare.args(["compare", "--target=hexagon", "--strict", "--run", "--json=-"]);
    compare.args(["--allocators", &ALLOCATORS.join(","), "--time-limit", &options.time_limit]);
    let report: Value = serde_json::from_slice(&run_tool(compare.arg(kernel))?)?;
    let packets = |build: usize| {
        report["builds"][build]["run"]["process"]["packets"]
            .as_f64()
            .context("no packets were counted")
    };
    Ok([packets(0)?, packets(1)?, packets(2)?])
}
