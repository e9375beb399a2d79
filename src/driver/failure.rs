//! Why a function was not allocated.

use std::fmt::Display;

use crate::frontend::lower::Refusal;
use crate::regalloc::allocators::Error;
use crate::regalloc::problem::{Inst, Problem};

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub kind: FailureKind,
    /// The instruction to blame, if there is one.
    pub inst: Option<Inst>,
    pub cause: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The function has something that Regatta cannot take, and greedy may.
    Unsupported,
    OutOfRegisters,
    /// The function is safe only with a front end that checks the finished frame.
    NeedsFrameCheck,
    /// Its problem breaks the core's rules.
    Invalid,
    /// An option does not suit the function or the allocator, or names a place that cannot be written.
    Option,
    /// In Regatta, as when the checker rejects an allocation. Never papered over.
    Bug,
}

impl Failure {
    pub fn new(kind: FailureKind, cause: impl Display) -> Self {
        Self { kind, inst: None, cause: format!("{cause:#}"), remedy: None }
    }

    pub fn option(cause: impl Display) -> Self {
        Self::new(FailureKind::Option, cause)
    }

    pub fn of(error: Error, problem: &Problem) -> Self {
        let failure = |kind| Self { inst: error.inst(), ..Self::new(kind, &error) };
        match error {
            Error::Invalid(_) => failure(FailureKind::Invalid),
            Error::OutOfRegisters(_) => failure(FailureKind::OutOfRegisters).replayable(problem),
            Error::Rejected(_) => failure(FailureKind::Bug).replayable(problem),
        }
    }

    /// Says how to save `problem`. Every allocating command has `--dump`.
    pub fn replayable(self, problem: &Problem) -> Self {
        let name = shlex::try_quote(&problem.name).unwrap_or((&problem.name).into());
        let remedy = format!(
            "to save the problem, give Regatta `--dump dump --function={name}`; `regatta replay` on \
             the `problem.json` in that directory then fails alike with the same allocator, without LLVM"
        );
        Self { remedy: Some(remedy), ..self }
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal { cause, inst }: Refusal) -> Self {
        Self { kind: FailureKind::Unsupported, inst, cause, remedy: None }
    }
}
