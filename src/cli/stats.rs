//! The JSON of `--stats-file`. Fields may be added; any other change needs a new [`VERSION`].

use serde::Serialize;

use crate::frontend::NOT_SELECTED;
use crate::frontend::text::pipeline::{FunctionReport, Outcome, Stats};
use crate::toolchain::codegen::Report;

const VERSION: u32 = 1;

#[derive(Serialize)]
struct StatsFile<'a> {
    version: u32,
    allocator: &'a str,
    modules: Vec<Module<'a>>,
}

#[derive(Serialize)]
struct Module<'a> {
    input: &'a str,
    fallback: Option<&'a str>,
    functions: Vec<Function<'a>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    fallback: Option<&'a str>,
    #[serde(flatten)]
    stats: Option<&'a Stats>,
}

pub fn to_json(allocator: &str, reports: &[Report]) -> serde_json::Result<String> {
    let modules = reports.iter().map(|report| Module {
        input: &report.name,
        fallback: report.fallback.as_deref(),
        functions: report.functions.iter().map(Function::from).collect(),
    });
    let file = StatsFile { version: VERSION, allocator, modules: modules.collect() };
    Ok(serde_json::to_string_pretty(&file)? + "\n")
}

impl<'a> From<&'a FunctionReport> for Function<'a> {
    fn from(FunctionReport { name, outcome }: &'a FunctionReport) -> Self {
        let (stats, fallback) = match outcome {
            Outcome::Allocated(stats) => (Some(stats), None),
            Outcome::Refused(error) => (None, Some(error.cause())),
            Outcome::NotSelected => (None, Some(NOT_SELECTED)),
        };
        Self { name, fallback, stats }
    }
}
