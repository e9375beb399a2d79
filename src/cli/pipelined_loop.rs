//! `regatta loop`: LoRA on one loop.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::streams;
use crate::compare::report::loops;
use crate::frontend::text as mir;
use crate::regalloc::loops::file as loop_file;
use crate::regalloc::loops::lora::{self, Error, Heuristic};

/// Allocate a pipelined loop's registers by unrolling it
///
/// Lifetimes may outlast the initiation interval. If a limit on registers cannot be kept, this names
/// what to spill, and fails.
#[derive(Args)]
pub struct PipelinedLoop {
    /// The lifetimes as JSON, or a .mir file from before allocation; `-` is standard input
    input: PathBuf,
    /// One that ends in `minr` uses the fewest registers, and one in `minu` spends more to unroll less
    #[arg(long, value_name = "NAME", default_value = "mtg-minr")]
    #[arg(value_parser = PossibleValuesParser::new(Heuristic::ALL.iter().map(|each| each.name())).try_map(|name| name.parse::<Heuristic>()))]
    heuristic: Heuristic,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Draw the lifetimes, their registers and the meeting graph
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Let a register file use at most this many, whatever the input says; may be repeated
    #[arg(long, value_name = "FILE=COUNT", value_parser = parse_limit)]
    limit: Vec<(String, u32)>,
    /// Refuse to unroll more often
    #[arg(long, value_name = "TIMES", default_value_t = lora::DEFAULT_MAX_UNROLL)]
    max_unroll: u32,
    /// Read MIR, and look in this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Read MIR, and take the loop that is the block bb.NUMBER
    #[arg(long, value_name = "NUMBER")]
    block: Option<u32>,
}

impl PipelinedLoop {
    pub fn run(self) -> Result<()> {
        let name = streams::input_name(&self.input);
        let is_mir = self.input.extension().is_some_and(|kind| kind == "mir")
            || self.function.is_some()
            || self.block.is_some();
        let text = if is_mir { streams::read_mir } else { streams::read_text }(&self.input)?;
        let (block_line, mut body) = match is_mir {
            true => mir::loops::read(&text, self.function.as_deref(), self.block)
                .map(|(line, body)| (Some(line), body))
                .map_err(|error| error.in_file(&name).with_source(&text))?,
            false => (None, loop_file::read(&text, &name)?),
        };
        for (file, count) in &self.limit {
            let files: Vec<&str> = body.files().into_keys().collect();
            ensure!(
                files.contains(&&**file),
                "{name} has no register file `{file}`, only: {}",
                files.join(", ")
            );
            body.limits.insert(file.clone(), *count);
        }
        let print = |text: String| streams::write(Path::new("-"), text.as_bytes());
        let solution = match lora::allocate(&body, self.heuristic, self.max_unroll) {
            Ok(solution) => solution,
            Err(error @ Error::Invalid { lifetime, .. }) => {
                let cause = error.to_string();
                return Err(match block_line {
                    Some(line) => {
                        mir::Error::malformed(line, cause).in_file(&name).with_source(&text).into()
                    }
                    None => loop_file::error_at(&text, &name, lifetime, &cause),
                });
            }
            Err(error @ Error::Unrolling { .. }) => {
                return Err(anyhow!(
                    "{name}: {error}\n  help: `lam-hendren` unrolls least, and `--max-unroll` moves the limit"
                ));
            }
            Err(ref error @ Error::OutOfRegisters { ref needed, ref spill }) => {
                self.json.then(|| print(loop_file::write(0, needed, &[], spill))).transpose()?;
                return Err(anyhow!("{name}: {error}"));
            }
        };
        if let Some(path) = &self.svg {
            let picture = loops::picture(&body, &solution).with_context(|| name.clone())?;
            streams::write(path, picture.as_bytes())?;
            if streams::is_standard(path) {
                return Ok(());
            }
        }
        print(match self.json {
            true => {
                loop_file::write(solution.unroll, &solution.registers, &solution.assignment, &[])
            }
            false => loops::table(&body, &solution),
        })
    }
}

fn parse_limit(text: &str) -> Result<(String, u32), String> {
    let limit = text
        .rsplit_once('=')
        .and_then(|(file, count)| Some((file.to_owned(), count.parse().ok()?)));
    limit.ok_or_else(|| format!("`{text}` is not a register file and a count, such as int=8"))
}
