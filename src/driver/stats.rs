//! The figures and the JSON of `--stats-file`. Fields may be added; any other change needs a new
//! [`VERSION`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::report::{FunctionReport, ModuleReport, NOT_SELECTED, Outcome};
use crate::regalloc::allocators::{Answer, Bound, Contest, Incumbent};
use crate::regalloc::cost::{self, Overhead};
use crate::regalloc::occupancy::Occupancy;
use crate::regalloc::problem::Problem;

pub(super) const VERSION: u32 = 1;

/// What an allocation added to a function, before llc's later passes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stats {
    pub spills: u64,
    pub reloads: u64,
    pub folded_accesses: u64,
    pub moves: u64,
    pub recomputations: u64,
    pub callee_saved_registers: u64,
    pub slot_bytes: u64,
    /// Instructions plus memory accesses for each call, by the estimated block frequencies.
    pub cost: f64,
    /// Only for `best`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contest: Option<Contest>,
    /// Only for `exact` and `ilp`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bounds: Vec<Bound>,
    /// Only for `best` and `exact`, on a VLIW processor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packets: Option<Box<PacketStats>>,
    /// Only for `exact`, where it has reordered the finished code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished: Option<Box<Bound>>,
    #[serde(default)]
    pub unrolled_loops: usize,
    /// From the problem to the checked allocation.
    #[serde(skip)]
    pub time: Duration,
    #[serde(skip)]
    pub occupancy: Option<Box<Occupancy>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PacketStats {
    #[serde(flatten)]
    pub bound: Bound,
    /// The cycles that each call waits for results, in LLVM's packets and in the final ones.
    pub stalls: [f64; 2],
    /// The regions whose packets LLVM would not form.
    pub refused: usize,
}

impl Stats {
    pub fn of(
        problem: &Problem,
        answer: &Answer,
        incumbent: Option<&Incumbent>,
        time: Duration,
    ) -> Self {
        let allocation = answer.proved.allocation();
        let (tally, slot_bytes) = match incumbent.filter(|_| answer.yields_to_greedy()) {
            Some(greedy) => (greedy.tally.clone(), greedy.slot_bytes),
            None => (
                cost::tally(problem, allocation),
                allocation.slots.values().map(|slot| u64::from(slot.size)).sum(),
            ),
        };
        Self {
            spills: tally.count(Overhead::Spill),
            reloads: tally.count(Overhead::Reload),
            folded_accesses: tally.count(Overhead::FoldedAccess),
            moves: tally.count(Overhead::Move) + tally.count(Overhead::Swap),
            recomputations: tally.count(Overhead::Recomputation),
            callee_saved_registers: tally.count(Overhead::CalleeSave),
            slot_bytes,
            cost: tally.cost as f64 / Problem::ENTRY_FREQUENCY as f64,
            contest: answer.contest.clone(),
            bounds: answer.bounds.clone(),
            packets: None,
            finished: None,
            unrolled_loops: 0,
            time,
            occupancy: None,
        }
    }
}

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

pub fn statistics_file(allocator: &str, reports: &[ModuleReport]) -> serde_json::Result<String> {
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
            Outcome::Refused(cause) => (None, Some(cause.as_str())),
            Outcome::NotSelected => (None, Some(NOT_SELECTED)),
        };
        Self { name, fallback, stats }
    }
}
