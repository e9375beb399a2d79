//! A loop as LoRA sees it: a family of lifetimes that repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Error;

const MAX_LIFETIMES: usize = 2048;

/// One iteration's lifetimes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loop {
    /// The initiation interval: the cycles from the start of one iteration to that of the next.
    pub ii: u32,
    /// Each with a name of its own.
    pub lifetimes: Vec<Lifetime>,
    /// The most registers that a file may use. One that is not here has no limit.
    pub limits: BTreeMap<String, u32>,
}

/// The cycles in which a value takes a register. They may run on past the initiation interval.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lifetime {
    /// What the solution calls it.
    pub name: String,
    /// Its first cycle.
    pub start: u32,
    /// The first cycle in which its register is free again.
    pub end: u32,
    /// The name of its register file.
    pub file: String,
    /// What it would cost to spill; at first 1.
    pub uses: u32,
}

impl Lifetime {
    /// A value that lives in `file` for `cycles`.
    pub fn new(name: impl Into<String>, cycles: Range<u32>, file: impl Into<String>) -> Self {
        Self { name: name.into(), start: cycles.start, end: cycles.end, file: file.into(), uses: 1 }
    }

    pub(crate) fn length(&self) -> u64 {
        u64::from(self.end - self.start)
    }
}

impl Loop {
    /// A loop with no limits.
    pub fn new(ii: u32, lifetimes: Vec<Lifetime>) -> Self {
        Self { ii, lifetimes, limits: BTreeMap::new() }
    }

    /// The places of each file's lifetimes.
    pub(crate) fn files(&self) -> BTreeMap<&str, Vec<usize>> {
        let mut files: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, lifetime) in self.lifetimes.iter().enumerate() {
            files.entry(&lifetime.file).or_default().push(index);
        }
        files
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let invalid = |lifetime, cause| Err(Error::Invalid { lifetime, cause });
        if self.ii == 0 {
            return invalid(None, "`ii` must be at least 1".to_owned());
        }
        let mut names = BTreeSet::new();
        for (index, Lifetime { name, start, end, .. }) in self.lifetimes.iter().enumerate() {
            let cause = if index == MAX_LIFETIMES {
                format!("a loop may have at most {MAX_LIFETIMES} lifetimes")
            } else if end <= start {
                format!("`{name}` must end after it starts, but runs from {start} to {end}")
            } else if !names.insert(name) {
                format!("two lifetimes are named `{name}`")
            } else {
                continue;
            };
            return invalid(Some(index), cause);
        }
        Ok(())
    }
}
