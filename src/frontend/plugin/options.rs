//! The plugin's options, and which allocator they and a function's annotations choose.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use clap::builder::{PathBufValueParser, TypedValueParser};
use wildmatch::WildMatch;

use crate::driver::record::{self, Recorder};
use crate::frontend::Tuning;
use crate::regalloc::allocators::{self, Allocator};
use crate::regalloc::problem::Restriction;

/// `-regatta-NAME=VALUE` arrives as `--NAME=VALUE`, and `-regatta-option=TEXT` as `TEXT`.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
pub struct Options {
    #[arg(long, default_value = allocators::DEFAULT.name, value_parser = allocator)]
    pub allocator: &'static Allocator,
    #[command(flatten)]
    pub tuning: Tuning,
    #[arg(long)]
    pub strict: bool,
    #[arg(long)]
    only: Vec<String>,
    #[arg(long)]
    pub stats: Option<PathBuf>,
    #[arg(long, value_delimiter = ',')]
    reserve: Vec<String>,
    #[arg(long)]
    max_registers: Option<NonZeroUsize>,
    #[arg(long)]
    dump: Option<PathBuf>,
    #[arg(long = "function")]
    dumped_functions: Vec<String>,
    /// One of Regatta's commands reads the statistics: add times to them, and print no warnings.
    #[arg(long)]
    pub supervised: bool,
    /// Allocate as if prologues and epilogues destroyed nothing, to test the check that follows them.
    #[arg(long = "ignore-frame-code")]
    pub ignores_frame_code: bool,
    /// Add each problem to the statistics.
    #[arg(long)]
    pub with_problems: bool,
    /// A JSON list of the only functions to allocate, whatever else chooses them.
    #[arg(long, value_parser = PathBufValueParser::new().try_map(read_names))]
    names_from: Option<BTreeSet<String>>,
}

impl Options {
    pub fn read(arguments: &[&[u8]]) -> Result<Self> {
        let arguments = arguments.iter().map(|bytes| OsStr::from_bytes(bytes));
        Self::try_parse_from(arguments).map_err(|error| match std::error::Error::source(&error) {
            Some(cause) => anyhow!("{cause}"),
            None => {
                let message = error.to_string();
                anyhow!(
                    "{}",
                    message.lines().next().unwrap_or_default().trim_start_matches("error: ")
                )
            }
        })
    }

    pub fn restriction(&self) -> Restriction {
        Restriction::new(self.reserve.clone(), self.max_registers.map(NonZeroUsize::get))
    }

    /// Each module is dumped apart, since the compilers of one build know nothing of each other.
    pub fn recorder(&self, module: &str, function: &str) -> Result<Recorder> {
        let names = &self.dumped_functions;
        let is_wanted = names.is_empty() || names.iter().any(|name| name == function);
        let root = self.dump.as_ref().filter(|_| is_wanted);
        let dump_directory = root.map(|root| root.join(record::file_name(module)));
        Recorder::new(record::Request { dump_directory, ..record::Request::default() })
    }

    /// `None` if the user wants greedy for this function.
    pub fn choose(&self, name: &str, annotations: &[&[u8]]) -> Result<Option<&'static Allocator>> {
        if self.names_from.as_ref().is_some_and(|names| !names.contains(name)) {
            return Ok(None);
        }
        for annotation in annotations.iter().map(|bytes| String::from_utf8_lossy(bytes)) {
            match annotation.strip_prefix("regatta=") {
                Some("greedy") => return Ok(None),
                Some(name) => return allocator(name).map(Some),
                None if annotation == "regatta" => return Ok(Some(self.allocator)),
                None => {}
            }
        }
        let is_chosen = self.only.is_empty()
            || self.only.iter().any(|pattern| WildMatch::new(pattern).matches(name));
        Ok(is_chosen.then_some(self.allocator))
    }
}

fn allocator(name: &str) -> Result<&'static Allocator> {
    allocators::by_name(name).with_context(|| {
        format!("there is no allocator `{name}`; {}", allocators::alternatives_to(name))
    })
}

fn read_names(path: PathBuf) -> Result<BTreeSet<String>> {
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(serde_json::from_slice(&bytes)?)
}
