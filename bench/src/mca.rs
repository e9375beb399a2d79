//! The cycles of finished code as `llvm-mca` has them, weighted by LLVM's block frequencies.

#[path = "../../src/compare/listing/numbers.rs"]
mod numbers;

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::Toolchain;
use crate::process::run_tool;

/// Make llc mark where each block ends, and record how often it runs.
pub const LLC_FLAGS: [&str; 2] = ["-basic-block-address-map", "-pgo-analysis-map=bb-freq"];

/// `llvm-mca` takes a call to last 100 cycles. Here it lasts one, and what follows starts afresh.
const CALLS: [&str; 6] = ["bl", "blr", "call", "callq", "jal", "jalr"];

pub const PACKET: &str = "{";

pub struct Processor {
    pub triple: &'static str,
    pub name: &'static str,
    /// What its assembler must be told before any instruction.
    pub preamble: &'static str,
}

/// The instructions of each block of the one function in `assembly`, with the start of each [`PACKET`].
pub fn blocks(assembly: &str) -> Vec<Vec<&str>> {
    let (mut blocks, mut block) = (Vec::new(), Vec::new());
    for line in assembly.lines() {
        let text = line.trim();
        if line.starts_with('\t') && (text == PACKET || text.starts_with(char::is_alphabetic)) {
            block.push(text);
        } else if line.contains("BB_END") && line.ends_with(':') {
            blocks.push(std::mem::take(&mut block));
        }
    }
    blocks
}

/// Each block of the one function in `assembly`, with how often it runs for each call.
fn weighted_blocks(assembly: &str) -> Result<Vec<(Vec<&str>, f64)>> {
    let (blocks, runs) =
        (blocks(assembly), Vec::from_iter(assembly.lines().filter_map(numbers::frequency)));
    ensure!(
        !blocks.is_empty() && blocks.len() == runs.len(),
        "the blocks do not match their frequencies"
    );
    Ok(blocks.into_iter().zip(runs.iter().map(|&own| own as f64 / runs[0] as f64)).collect())
}

/// For one call of the function in `assembly`, which is Hexagon's. `llvm-mca` has no model of that.
pub fn weighted_packets(assembly: &Path) -> Result<f64> {
    let text = fs::read_to_string(assembly)?;
    let packets = |(block, weight): &(Vec<&str>, f64)| {
        weight * block.iter().filter(|&&line| line == PACKET).count() as f64
    };
    Ok(weighted_blocks(&text)?.iter().map(packets).sum())
}

/// For one call of the function in `assembly`. Each block is run once, from an empty pipeline.
pub fn weighted_cycles(
    toolchain: Toolchain,
    processor: &Processor,
    assembly: &Path,
) -> Result<f64> {
    let text = fs::read_to_string(assembly)?;
    let (mut input, mut weights, mut total) = (processor.preamble.to_owned(), Vec::new(), 0.0);
    for (block, weight) in weighted_blocks(&text)? {
        let is_call =
            |line: &&str| line.split_whitespace().next().is_some_and(|word| CALLS.contains(&word));
        total += weight * block.iter().copied().filter(is_call).count() as f64;
        for run in block.split(is_call).filter(|run| !run.is_empty()) {
            writeln!(input, "# LLVM-MCA-BEGIN\n{}\n# LLVM-MCA-END", run.join("\n"))?;
            weights.push(weight);
        }
    }
    let regions = assembly.with_extension("mca.s");
    fs::write(&regions, input)?;
    let mut mca = toolchain.command("llvm-mca");
    mca.args(["-mtriple", processor.triple, "-mcpu", processor.name, "-iterations=1"]);
    let cycles = figures(
        &run_tool(mca.args(["-all-views=false", "-summary-view"]).arg(regions))?,
        "Total Cycles:",
    );
    ensure!(cycles.len() == weights.len(), "llvm-mca has left out some code");
    // Its count includes the cycle in which the last result is retired.
    Ok(total
        + weights.iter().zip(cycles).map(|(weight, cycles)| weight * (cycles - 1.0)).sum::<f64>())
}

/// The numbers that follow `label`.
fn figures(output: &[u8], label: &str) -> Vec<f64> {
    let text = String::from_utf8_lossy(output);
    text.lines().filter_map(|line| line.trim().strip_prefix(label)?.trim().parse().ok()).collect()
}
