//! The verdicts of `regatta check`, as text and as JSON.

use std::fmt;

use serde::Serialize;

use crate::diagnostic::printable;
use crate::frontend::validation::Verdict;
use crate::frontend::validation::snapshot::Snapshot;
use crate::symbol::demangle;

const FORMAT: &str = "regatta-verdicts";
const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Judgement {
    pub module: String,
    pub name: String,
    /// Before allocation.
    pub instructions: usize,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The file that replays a rejection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
}

#[derive(Serialize)]
pub struct Report {
    format: &'static str,
    version: u32,
    proved: usize,
    rejected: usize,
    undecided: usize,
    pub functions: Vec<Judgement>,
}

impl Judgement {
    pub(super) fn new(module: &str, name: &str, before: &Snapshot, verdict: Verdict) -> Self {
        let instructions = before.instructions().count();
        Self { module: module.to_owned(), name: name.to_owned(), instructions, verdict, case: None }
    }

    /// Of two rounds of one function.
    pub(super) fn worse(self, other: Self) -> Self {
        match (&self.verdict, &other.verdict) {
            (Verdict::Proved, _) | (_, Verdict::Rejected(_)) => other,
            _ => self,
        }
    }
}

impl Report {
    pub fn new(functions: Vec<Judgement>) -> Self {
        let count =
            |test: fn(&Verdict) -> bool| functions.iter().filter(|it| test(&it.verdict)).count();
        Self {
            format: FORMAT,
            version: VERSION,
            proved: count(|verdict| matches!(verdict, Verdict::Proved)),
            rejected: count(|verdict| matches!(verdict, Verdict::Rejected(_))),
            undecided: count(|verdict| matches!(verdict, Verdict::Undecided { .. })),
            functions,
        }
    }

    pub fn passes(&self, is_strict: bool) -> bool {
        self.rejected == 0 && !(is_strict && self.undecided > 0)
    }
}

/// Each function that is not proved, and then a line of totals.
impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for Judgement { module, name, verdict, case, .. } in &self.functions {
            let (word, mut lines) = match verdict {
                Verdict::Proved => continue,
                Verdict::Rejected(rejection) => ("rejected", rejection.lines()),
                Verdict::Undecided { reason } => ("undecided", vec![reason.clone()]),
            };
            let quoted = case.as_deref().and_then(|path| shlex::try_quote(path).ok());
            lines.extend(quoted.map(|path| format!("to replay: regatta check {path}")));
            writeln!(
                out,
                "{}",
                printable(&format!("{module}: function `{}` is {word}", demangle(name)))
            )?;
            lines.iter().try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
        }
        writeln!(
            out,
            "{} proved, {} rejected, {} undecided",
            self.proved, self.rejected, self.undecided
        )
    }
}
