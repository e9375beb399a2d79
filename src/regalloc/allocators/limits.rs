//! What the allocators that run a solver share: their limits, and the bounds that they report.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default)]
pub struct SolverLimits<'a> {
    /// For each function.
    pub time_limit: Option<Duration>,
    /// Whether only the time limit ends the search, and not the effort.
    pub ignores_effort: bool,
    /// The share of a result by which it may exceed its bound.
    pub gap: f64,
    pub wants_model: bool,
    pub on_progress: Option<&'a dyn Fn(&Bound)>,
}

impl SolverLimits<'_> {
    pub fn report(&self, bound: &Bound) {
        self.on_progress.inspect(|listener| listener(bound));
    }
}

/// How near to optimal a result is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    /// What the figures count.
    pub measure: String,
    /// Before the solver ran.
    pub start: f64,
    pub value: f64,
    /// Nothing that the model allows is below it.
    pub bound: f64,
    pub is_optimal: bool,
}

impl Bound {
    pub fn new(measure: &str, start: f64, value: f64, bound: f64) -> Self {
        Self { measure: measure.to_owned(), start, value, bound, is_optimal: bound >= value }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { measure, start, value, bound, is_optimal } = self;
        write!(out, "{measure} {value:.2}")?;
        if value < start {
            write!(out, " (from {start:.2})")?;
        }
        match is_optimal {
            true => write!(out, ", optimal"),
            // Rounded up, so that a gap never reads as none.
            false => write!(out, ", gap {}%", (1000.0 * (value - bound) / value).ceil() / 10.0),
        }
    }
}

pub fn describe(bounds: &[Bound]) -> String {
    bounds.iter().map(Bound::to_string).collect::<Vec<_>>().join("; ")
}
