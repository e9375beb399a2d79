//! Measures `exact` on a sample of the corpus's functions. `scripts/optimal` builds Regatta and then
//! runs this.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use rayon::prelude::*;
use regatta_bench::mca::{self, Processor};
use regatta_bench::process::run_tool;
use regatta_bench::{Builder, Level, Toolchain};
use serde_json::Value;
use tempfile::TempDir;

/// In instructions of greedy's finished code.
const SIZES: [RangeInclusive<usize>; 3] = [20..=50, 51..=150, 151..=1000];
/// MIPS would otherwise do so only at `-O3`.
const RESCHEDULING: &str = "-post-RA-scheduler";
/// Two of Hexagon's late passes would spoil the frequencies, and differently for each allocation. One
/// makes conditional returns, which are no edges. One inverts branches but not their probabilities.
const KEEP_FREQUENCIES: [&str; 3] =
    ["-disable-ifcvt-simple", "-disable-ifcvt-simple-false", "-disable-hexagon-cfgopt"];

/// Runs `exact` on a seeded sample of functions, and has llvm-mca judge the finished code.
#[derive(Parser)]
#[command(name = "scripts/optimal", bin_name = "scripts/optimal")]
struct Options {
    target: Target,
    /// How many functions to take
    #[arg(long, default_value_t = 100)]
    count: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// For each function
    #[arg(long, value_name = "SECONDS", default_value = "30")]
    time_limit: String,
    /// The binary to measure
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    regatta: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    #[value(name = "x86-64")]
    X86_64,
    CortexA53,
    Mips32,
    /// Judged by its packets
    Hexagon,
}

/// One function, alone in a module.
struct Sample {
    name: String,
    size: usize,
    directory: TempDir,
}

struct Outcome {
    size: usize,
    is_optimal: bool,
    is_packed_optimally: bool,
    /// By `exact`'s own count, as ratios to `best`'s.
    value: f64,
    bound: f64,
    /// Greedy's, `best`'s and `exact`'s.
    cycles: [f64; 3],
    /// On Hexagon: `exact`'s packets and stalls together, over those of LLVM's packets for the same code.
    with_stalls: Option<f64>,
}

impl Target {
    fn level_and_processor(self) -> (Level, Processor) {
        let (level, triple, name, preamble) = match self {
            Self::X86_64 => (Level::O2, "x86_64-linux-gnu", "x86-64", ""),
            Self::CortexA53 => (Level::O2AArch64, "aarch64-linux-gnu", "cortex-a53", ""),
            Self::Hexagon => (Level::O2Hexagon, "hexagon", "hexagonv67", ""),
            Self::Mips32 => {
                (Level::O2Mips, "mipsel-linux-gnu", "mips32r2", ".set noreorder\n.set noat\n")
            }
        };
        (level, Processor { triple, name, preamble })
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (level, processor) = options.target.level_and_processor();
    let samples = sample(&options, level, &processor)?;
    let measure = |sample: &Sample| {
        measure(&options, &processor, sample).with_context(|| sample.name.clone())
    };
    let outcomes: Vec<Outcome> =
        samples.par_iter().with_max_len(1).map(measure).collect::<Result<_>>()?;

    println!(
        "| Instructions | Functions | Proven optimal | Own count to `best`'s | Bound to `best`'s | To greedy | To `best` |"
    );
    println!("|---|{}", "---:|".repeat(6));
    for sizes in SIZES.into_iter().chain([*SIZES[0].start()..=*SIZES[2].end()]) {
        let own: Vec<&Outcome> =
            outcomes.iter().filter(|outcome| sizes.contains(&outcome.size)).collect();
        if own.is_empty() {
            continue;
        }
        let mean = |ratio: &dyn Fn(&Outcome) -> f64| {
            format!("{:.3}", geometric_mean(own.iter().map(|outcome| ratio(outcome))))
        };
        let proven = own.iter().filter(|outcome| outcome.is_optimal).count();
        let proven = match options.target {
            Target::Hexagon => format!(
                "{proven}; packets {}",
                own.iter().filter(|it| it.is_packed_optimally).count()
            ),
            _ => proven.to_string(),
        };
        let mut cells = vec![own.len().to_string(), proven, mean(&|o| o.value), mean(&|o| o.bound)];
        cells
            .extend([0, 1].map(|other| mean(&|outcome| outcome.cycles[2] / outcome.cycles[other])));
        println!("| {} to {} | {} |", sizes.start(), sizes.end(), cells.join(" | "));
    }
    if let Some(ratios) =
        outcomes.iter().map(|outcome| outcome.with_stalls).collect::<Option<Vec<_>>>()
    {
        let mean = geometric_mean(ratios.into_iter());
        println!("\nWith stalls, the last round takes {mean:.3} of the cycles of LLVM's packets.");
    }
    Ok(())
}

fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

/// Draws from the functions of the C programs until enough are of the right size.
fn sample(options: &Options, level: Level, processor: &Processor) -> Result<Vec<Sample>> {
    let (toolchain, builder) = (Toolchain::default(), Builder::from_environment()?);
    let mut functions = Vec::new();
    for program in &toolchain.programs_at(&[], level)? {
        for module in builder.compile(program, level)?.bitcode() {
            let symbols = String::from_utf8(run_tool(toolchain.command("llvm-nm").arg(module))?)?;
            let names = symbols
                .lines()
                .filter_map(|line| line.split_once(" T ").or(line.split_once(" t ")));
            functions.extend(names.map(|(_, name)| (module.to_owned(), name.to_owned())));
        }
    }
    fastrand::Rng::with_seed(options.seed).shuffle(&mut functions);
    let mut samples = Vec::new();
    for (module, name) in functions {
        let mut extract = toolchain.command("llvm-extract");
        let text =
            String::from_utf8(run_tool(extract.args(["-S", "-o=-", "-func", &name]).arg(module))?)?;
        let (directory, chosen) =
            (tempfile::tempdir()?, format!("\"target-cpu\"=\"{}\"", processor.name));
        fs::write(
            directory.path().join("in.ll"),
            text.replace("\"target-cpu\"=\"generic\"", &chosen),
        )?;
        let assembly = fs::read_to_string(compile(toolchain.command("llc"), directory.path())?)?;
        let size =
            mca::blocks(&assembly).concat().into_iter().filter(|&line| line != mca::PACKET).count();
        if SIZES.iter().any(|sizes| sizes.contains(&size)) {
            samples.push(Sample { name, size, directory });
        }
        if samples.len() == options.count {
            break;
        }
    }
    Ok(samples)
}

fn compile(mut llc: Command, directory: &Path) -> Result<PathBuf> {
    let output = directory.join("out.s");
    llc.args(["-O2", "-relocation-model=pic", RESCHEDULING]).args(mca::LLC_FLAGS);
    llc.args(KEEP_FREQUENCIES);
    run_tool(llc.arg(directory.join("in.ll")).arg("-o").arg(&output)).map(|_| output)
}

fn measure(options: &Options, processor: &Processor, sample: &Sample) -> Result<Outcome> {
    let (toolchain, directory) = (Toolchain::default(), sample.directory.path());
    let stats = directory.join("stats.json");
    let llc = |allocator: &str| {
        let mut llc = toolchain.command("llc");
        if allocator != "greedy" {
            llc = Command::new(&options.regatta);
            llc.args([
                "llc",
                "--strict",
                "--via=plugin",
                "--allocator",
                allocator,
                "--time-limit",
                &options.time_limit,
            ]);
            llc.arg("--stats-file").arg(&stats);
        }
        llc
    };
    let mut cycles = [0.0; 3];
    for (allocator, cell) in ["greedy", "best", "exact"].into_iter().zip(&mut cycles) {
        let assembly = compile(llc(allocator), directory)?;
        *cell = match options.target {
            Target::Hexagon => mca::weighted_packets(&assembly)?,
            _ => mca::weighted_cycles(toolchain, processor, &assembly)?,
        };
    }
    let stats: Value = serde_json::from_slice(&fs::read(stats)?)?;
    let function = &stats["modules"][0]["functions"][0];
    let (bound, packets) = (&function["bounds"][0], &function["packets"]);
    let with_stalls =
        |end: &str, side: usize| Some(packets[end].as_f64()? + packets["stalls"][side].as_f64()?);
    let with_stalls =
        with_stalls("value", 1).zip(with_stalls("start", 0)).map(|(new, old)| new / old);
    let [start, value, least] =
        ["start", "value", "bound"].map(|field| bound[field].as_f64().unwrap_or(f64::NAN));
    let (size, is_optimal) = (sample.size, bound["is_optimal"] == true);
    let is_packed_optimally = packets["is_optimal"] == true;
    let [greedy, best, exact] = cycles;
    eprintln!(
        "{}: {size} instructions, {start:.2} to {value:.2} cycles, at least {least:.2}; \
         finished: greedy {greedy:.2}, best {best:.2}, exact {exact:.2}",
        sample.name
    );
    Ok(Outcome {
        size,
        is_optimal,
        is_packed_optimally,
        with_stalls,
        value: value / start,
        bound: least / start,
        cycles,
    })
}
