//! Finds the function whose allocation changes what a program does.
//!
//! Regatta is given ever shorter prefixes of the program's functions, and greedy the rest.

use anyhow::Result;

use super::ModuleReport;
use super::module::Backend;
use super::program::Program;
use crate::toolchain::execute::{Behaviour, Invocation};

pub enum Culprit {
    /// The program is right with Regatta's code for the functions before this one, and wrong once
    /// this one joins them.
    Function { unit: String, name: String },
    /// The program is wrong through the front end even with greedy for every function.
    RoundTrip,
}

/// `reports` come from a build by Regatta whose behaviour was not `expected`.
pub fn bisect(
    program: &Program,
    invocation: &Invocation,
    expected: &Behaviour,
    reports: &[ModuleReport],
) -> Result<Culprit> {
    let mut suspects = Vec::new();
    for (unit, report) in reports.iter().enumerate() {
        let allocated = report.functions.iter().filter(|function| function.is_allocated());
        suspects.extend(allocated.map(|function| (unit, function.name.as_str())));
    }

    // The functions that Regatta allocated in each unit's latest object.
    let mut built: Vec<Option<Vec<&str>>> = vec![None; reports.len()];
    let mut is_wrong_with = |count: usize| -> Result<bool> {
        for (unit, built) in built.iter_mut().enumerate() {
            let in_unit = suspects[..count].iter().filter(|suspect| suspect.0 == unit);
            let names: Vec<&str> = in_unit.map(|suspect| suspect.1).collect();
            if built.as_ref() != Some(&names) {
                program.compile_unit(unit, Backend::Only(&names))?;
                *built = Some(names);
            }
        }
        Ok(invocation.run(program.link()?)? != *expected)
    };

    if suspects.is_empty() || is_wrong_with(0)? {
        return Ok(Culprit::RoundTrip);
    }
    let (mut right, mut wrong) = (0, suspects.len());
    while wrong - right > 1 {
        let middle = right.midpoint(wrong);
        if is_wrong_with(middle)? {
            wrong = middle;
        } else {
            right = middle;
        }
    }
    let (unit, name) = suspects[right];
    Ok(Culprit::Function { unit: reports[unit].name.clone(), name: name.to_owned() })
}
