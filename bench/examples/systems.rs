//! Compiles the corpus for other systems. `scripts/systems` builds Regatta and then runs this.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use rayon::prelude::*;
use regatta_bench::{
    Builder, CompilerOptions, FrontEnd, Program, Regatta, SYSTEMS, Size, System, Toolchain,
    exit_code,
};

const MEASURED: [&str; 5] = ["cortex-m0", "cortex-m4f", "rv32imac", "rv64gc", "x86-64"];

/// Compiles the corpus's C programs for each system, with `--strict` and LLVM's verifier.
#[derive(Parser)]
#[command(name = "scripts/systems", bin_name = "scripts/systems")]
struct Options {
    /// A name in bench/programs, or the path of a manifest [default: all that are in C]
    #[arg(value_name = "PROGRAM")]
    programs: Vec<String>,
    /// A system; may be repeated [default: all, or five with --sizes]
    #[arg(long = "system", value_name = "NAME", value_delimiter = ',', value_parser = System::named)]
    systems: Vec<&'static System>,
    /// Compare the bytes of code and of frames with stock LLVM's instead
    #[arg(long)]
    sizes: bool,
    #[command(flatten)]
    compiler: CompilerOptions,
}

fn main() -> ExitCode {
    exit_code(run(Options::parse()))
}

fn run(mut options: Options) -> Result<Vec<anyhow::Error>> {
    let toolchain = Toolchain { llvm: options.compiler.llvm, via: FrontEnd::Plugin };
    let mut builder = Builder::new(toolchain)?;
    builder.options.clone_from(&options.compiler.options);
    let mut programs = toolchain.programs(&options.programs)?;
    programs.retain(|program| program.is_c() || !options.programs.is_empty());
    if options.systems.is_empty() {
        let is_wanted = |system: &&System| !options.sizes || MEASURED.contains(&system.name);
        options.systems.extend(SYSTEMS.iter().filter(is_wanted));
    }
    let (regatta, mut failures) =
        (Regatta { binary: &options.compiler.regatta, allocator: None }, Vec::new());
    for system in options.systems {
        let build = |program: &Program| {
            let port = builder.port(program, system)?;
            match options.sizes {
                true => Ok([port.size_with(&regatta)?, port.stock_size()?]),
                false => port.verify(&regatta).map(|()| Default::default()),
            }
        };
        let results: Vec<Result<[Size; 2]>> =
            programs.par_iter().with_max_len(1).map(build).collect();
        let mut passed = Vec::new();
        for (program, result) in programs.iter().zip(results) {
            match result.with_context(|| format!("{} for {}", program.name, system.name)) {
                Ok(sizes) => passed.push((program.name.as_str(), sizes)),
                Err(error) => failures.push(error),
            }
        }
        println!("{}: {} of {} programs", system.name, passed.len(), programs.len());
        if options.sizes {
            print_sizes(&passed);
        }
    }
    Ok(failures)
}

/// Each row has Regatta's size, and then stock LLVM's.
fn print_sizes(rows: &[(&str, [Size; 2])]) {
    let ratios = |[ours, stock]: [Size; 2]| {
        [
            ours.text_bytes as f64 / stock.text_bytes as f64,
            ours.frame_bytes as f64 / stock.frame_bytes as f64,
        ]
    };
    println!("  {:<16}{:>8}{:>8}", "", ".text", "frames");
    for &(name, sizes) in rows {
        let [text, frames] = ratios(sizes);
        println!("  {name:<16}{text:>8.3}{frames:>8.3}");
    }
    let logarithms = rows.iter().map(|row| ratios(row.1)[0].ln());
    let text = (logarithms.sum::<f64>() / rows.len() as f64).exp();
    let [_, frames] = ratios([0, 1].map(|side| rows.iter().map(|row| row.1[side]).sum()));
    println!("  {:<16}{text:>8.3}{frames:>8.3}", "mean; total");
}
