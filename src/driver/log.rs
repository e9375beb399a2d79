//! The file of `-regatta-stats`: a line of JSON for each function.

use serde::{Deserialize, Serialize};

use super::Stats;
use crate::regalloc::problem::Problem;

/// Fields may be added, but none is removed or changed.
#[derive(Default, Serialize, Deserialize)]
pub struct LogEntry {
    pub module: String,
    pub name: String,
    pub allocator: String,
    /// Why Regatta did not allocate it.
    pub fallback: Option<String>,
    #[serde(flatten)]
    pub stats: Option<Stats>,
    /// From the problem to the checked allocation. Only for Regatta's own commands, like `problem`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nanoseconds: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

impl LogEntry {
    /// For a message.
    pub fn place(&self) -> String {
        format!("{}: in function `{}`", self.module, self.name)
    }
}
