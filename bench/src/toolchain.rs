//! Which LLVM builds the corpus, and how Regatta gets at its functions.

use std::fmt;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};

use crate::{Level, Program};

pub const DEFAULT_LLVM: u32 = 19;
/// The first release that reads the bitcode of rustc 1.95.
const RUST_LLVM: u32 = 22;

#[derive(Args, Clone, Copy, Debug)]
pub struct Toolchain {
    /// The LLVM release
    #[arg(long, value_name = "MAJOR", default_value_t = DEFAULT_LLVM)]
    pub llvm: u32,
    /// Regatta's front end
    #[arg(long, value_name = "FRONT_END", default_value = "text")]
    pub via: FrontEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum FrontEnd {
    Text,
    Plugin,
}

impl fmt::Display for FrontEnd {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no front end is hidden").get_name())
    }
}

impl Default for Toolchain {
    fn default() -> Self {
        Self { llvm: DEFAULT_LLVM, via: FrontEnd::Text }
    }
}

impl Toolchain {
    /// The programs that are named, or else all that the front end can carry.
    pub fn programs(self, names_or_paths: &[String]) -> Result<Vec<Program>> {
        let is_text = self.via == FrontEnd::Text;
        ensure!(!is_text || self.llvm == DEFAULT_LLVM, "LLVM {} needs `--via plugin`", self.llvm);
        let is_carried = |program: &Program| self.lacks(program).is_none();
        if names_or_paths.is_empty() {
            return Ok(Program::all()?.into_iter().filter(is_carried).collect());
        }
        let find = |name: &String| {
            let program = Program::find(name)?;
            match self.lacks(&program) {
                Some(options) => bail!("{name} needs `{options}`"),
                None => Ok(program),
            }
        };
        names_or_paths.iter().map(find).collect()
    }

    /// As `programs`, but one that is not built at `level` is left out unless it is named.
    pub fn programs_at(self, names_or_paths: &[String], level: Level) -> Result<Vec<Program>> {
        let mut programs = self.programs(names_or_paths)?;
        programs.retain(|program| program.has_level(level) || !names_or_paths.is_empty());
        Ok(programs)
    }

    pub fn carries(self, program: &Program, level: Level) -> bool {
        let suits_text = self.llvm == DEFAULT_LLVM && !level.needs_plugin();
        (self.via == FrontEnd::Plugin || suits_text)
            && self.lacks(program).is_none()
            && program.has_level(level)
    }

    /// The options that `program` needs, unless these are they.
    fn lacks(self, program: &Program) -> Option<String> {
        let is_text = self.via == FrontEnd::Text;
        if program.is_rust() && (is_text || self.llvm < RUST_LLVM) {
            return Some(format!("--via plugin --llvm {RUST_LLVM}"));
        }
        (is_text && program.manifest.needs_plugin).then(|| "--via plugin".to_owned())
    }

    pub fn command(self, tool: &str) -> Command {
        Command::new(format!("{tool}-{}", self.llvm))
    }

    /// Keeps the products of each release apart in the cache.
    pub(crate) fn cache_suffix(self) -> String {
        if self.llvm == DEFAULT_LLVM { String::new() } else { format!("-llvm{}", self.llvm) }
    }

    pub(crate) fn regatta_options(self) -> [String; 2] {
        [format!("--llvm={}", self.llvm), format!("--via={}", self.via)]
    }
}

/// The options of a script that compiles the corpus with one build of Regatta.
#[derive(clap::Args)]
pub struct CompilerOptions {
    /// The LLVM release
    #[arg(long, value_name = "MAJOR", default_value_t = Toolchain::default().llvm)]
    pub llvm: u32,
    /// One more option for Regatta, such as --max-registers=6; may be repeated
    #[arg(long = "option", value_name = "OPTION", allow_hyphen_values = true)]
    pub options: Vec<String>,
    /// The binary that compiles
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    pub regatta: std::path::PathBuf,
}
