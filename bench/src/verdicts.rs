//! What `regatta check --json` says.

use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    Proved,
    Undecided,
    Rejected,
}

#[derive(Deserialize)]
pub struct Checked {
    pub instructions: u64,
    pub verdict: Proof,
}

#[derive(Default, Deserialize)]
pub struct Verdicts {
    pub functions: Vec<Checked>,
    /// What it printed of those that are not proved.
    #[serde(skip)]
    pub complaints: String,
}

impl Verdicts {
    /// Runs `check`, which lacks only `--json`.
    pub fn of(check: &mut Command) -> Result<Self> {
        let output = check.arg("--json").output().context("cannot run regatta")?;
        let said = String::from_utf8_lossy(&output.stderr);
        let verdicts: Self =
            serde_json::from_slice(&output.stdout).ok().with_context(|| said.to_string())?;
        let complaints = said.trim_end().rsplit_once('\n').unwrap_or_default().0.to_owned();
        Ok(Self { complaints, ..verdicts })
    }

    pub fn worst(&self) -> Proof {
        self.functions.iter().map(|each| each.verdict).max().unwrap_or(Proof::Proved)
    }

    /// How many functions have `verdict`, and how many instructions they have.
    pub fn count(&self, verdict: Proof) -> [u64; 2] {
        let all = self.functions.iter().filter(|each| each.verdict == verdict);
        [all.clone().count() as u64, all.map(|each| each.instructions).sum()]
    }
}

impl std::fmt::Display for Verdicts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [proved, rejected, undecided] =
            [Proof::Proved, Proof::Rejected, Proof::Undecided].map(|verdict| self.count(verdict));
        let [functions, instructions] = [0, 1].map(|at| {
            100.0 * proved[at] as f64 / (proved[at] + rejected[at] + undecided[at]) as f64
        });
        write!(
            formatter,
            "{} proved, {} rejected, {} undecided: {functions:.2}% of functions, {instructions:.2}% of instructions",
            proved[0], rejected[0], undecided[0]
        )
    }
}
