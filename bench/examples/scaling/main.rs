//! Measures how allocation grows with a function's size. `scripts/scaling` builds Regatta and then
//! runs this.

mod generate;

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use wait4::Wait4;

use generate::Shape;

const GROWTH: usize = 10;
const RATIO_LIMIT: f64 = 15.0;

/// Prints the processor time and peak memory of `regatta alloc` on a generated function, and on one
/// ten times as long. Fails if either grows more than 15 times.
#[derive(Parser)]
#[command(name = "scripts/scaling", bin_name = "scripts/scaling")]
struct Options {
    /// The kinds of function [default: all]
    #[arg(value_name = "SHAPE")]
    shapes: Vec<Shape>,
    /// An allocator to measure; may be repeated [default: all but those that run a solver]
    #[arg(long = "allocator", value_name = "NAME", value_delimiter = ',')]
    allocators: Vec<String>,
    /// The instructions in the smaller function
    #[arg(long, default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(100..))]
    size: u32,
    /// Take the least of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Keep the generated MIR in this directory
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// The binary to measure
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    regatta: PathBuf,
}

struct Usage {
    seconds: f64,
    megabytes: f64,
}

fn main() -> ExitCode {
    let Err(error) = Options::parse().run() else { return ExitCode::SUCCESS };
    eprintln!("\nerror: {error:#}");
    ExitCode::FAILURE
}

impl Options {
    fn run(&self) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let directory = self.keep.as_deref().unwrap_or(scratch.path());
        fs::create_dir_all(directory)?;
        let shapes = if self.shapes.is_empty() { Shape::value_variants() } else { &self.shapes };
        let allocators = match self.allocators.as_slice() {
            [] => {
                let all = regatta_bench::allocators(&self.regatta)?.into_iter();
                all.filter(|name| !regatta_bench::SOLVERS.contains(&name.as_str())).collect()
            }
            names => names.to_vec(),
        };
        println!(
            "| Shape    | Allocator | Small, s | Large, s | Ratio | Small, MB | Large, MB | Ratio |"
        );
        println!(
            "|----------|-----------|---------:|---------:|------:|----------:|----------:|------:|"
        );
        let mut worst = 0.0_f64;
        for &shape in shapes {
            let name = format!("{shape:?}").to_lowercase();
            let generate = |size: usize| -> Result<PathBuf> {
                let path = directory.join(format!("{name}-{size}.mir"));
                generate::function(BufWriter::new(File::create(&path)?), shape, size)?;
                Ok(path)
            };
            let size = self.size as usize;
            let (small, large) = (generate(size)?, generate(GROWTH * size)?);
            for allocator in &allocators {
                let (small, large) =
                    (self.measure(allocator, &small)?, self.measure(allocator, &large)?);
                let (time, memory) =
                    (large.seconds / small.seconds, large.megabytes / small.megabytes);
                println!(
                    "| {name:<8} | {allocator:<9} | {:8.3} | {:8.3} | {time:5.1} | {:9.0} | {:9.0} | {memory:5.1} |",
                    small.seconds, large.seconds, small.megabytes, large.megabytes
                );
                worst = worst.max(time).max(memory);
            }
        }
        ensure!(worst <= RATIO_LIMIT, "a ratio of {worst:.1} is above {RATIO_LIMIT}");
        Ok(())
    }

    fn measure(&self, allocator: &str, input: &Path) -> Result<Usage> {
        let mut least = Usage { seconds: f64::INFINITY, megabytes: f64::INFINITY };
        for _ in 0..self.runs {
            let mut regatta = Command::new(&self.regatta);
            regatta.args(["alloc", "--threads=1", "--allocator", allocator, "-o", "/dev/null"]);
            let child = regatta.arg(input).spawn();
            let ended = child.with_context(|| format!("cannot run {regatta:?}"))?.wait4()?;
            ensure!(ended.status.success(), "{}: {regatta:?}", ended.status);
            let usage = ended.rusage;
            least.seconds = least.seconds.min((usage.utime + usage.stime).as_secs_f64());
            least.megabytes = least.megabytes.min(usage.maxrss as f64 / 1e6);
        }
        Ok(least)
    }
}
