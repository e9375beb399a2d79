//! What the targets in `fuzz/` do with their bytes. Each reader must either refuse them with a file
//! and a line, or give something that the later phases take without a panic or a wrong allocation.
//!
//! Each function returns whether it got as far as a proved allocation, or a verdict.

use std::fmt::Display;
use std::sync::Arc;

use crate::driver::{self, Driver, Options};
use crate::frontend::target::description::Description;
use crate::frontend::text::ErrorKind;
use crate::frontend::text::syntax::Module;
use crate::frontend::validation::Validator;
use crate::frontend::validation::case::Case;
use crate::regalloc::allocators::{self, Allocator, Parameters};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::problem_file;

const FILE: &str = "input";

pub fn mir(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| allocate_mir(text, allocator_for(bytes), None))
}

pub fn problem_file(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let Ok(problems) = problem_file::read(text, FILE).map_err(assert_located) else { return false };
    let written = problem_file::write(&problems.iter().collect::<Vec<_>>());
    let copies = problem_file::read(&String::from_utf8_lossy(&written), FILE);
    assert_eq!(copies.expect("what is written can be read").len(), problems.len());

    let (allocator, mut any_proved) = (allocator_for(bytes), false);
    for problem in &problems {
        match allocator.answer(problem, Parameters::default(), &mut Dump::default()) {
            Ok(_) => any_proved = true,
            Err(allocators::Error::OutOfRegisters(_)) => {}
            Err(error) => panic!("{}: {error}", allocator.name),
        }
    }
    any_proved
}

pub fn description(bytes: &[u8]) -> bool {
    let Ok(description) = Description::parse(bytes, FILE).map_err(assert_located) else {
        return false;
    };
    let copy = Description::parse(description.to_json().as_bytes(), FILE);
    assert_eq!(copy.expect("what is written can be read"), description);
    let text = include_str!("../fuzz/samples/described.mir");
    allocate_mir(text, allocator_for(bytes), Some(description))
}

pub fn case(bytes: &[u8]) -> bool {
    let case = Case::read(bytes, FILE).map_err(assert_located);
    case.map(|case| Validator::new(&case.machine).validate(&case.round)).is_ok()
}

fn allocate_mir(
    text: &str,
    allocator: &'static Allocator,
    description: Option<Description>,
) -> bool {
    // The fuzzer must see all the work as that of the input that caused it. Only the first call
    // succeeds.
    #[cfg(fuzzing)]
    drop(rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global());
    let mut options = Options::default();
    options.strict = true;
    let mut driver = Driver::new(options).with_allocator(allocator);
    driver.description = description.map(Arc::new);
    match driver::text::allocate(
        text,
        crate::frontend::text::guard::LLVM_MAJOR,
        &driver,
        &|_| true,
        None,
    ) {
        Ok(output) => {
            Module::split(&output.text).expect("what is written can be read");
            !output.functions.is_empty()
        }
        Err(error) => {
            assert!(error.kind() != ErrorKind::Internal, "{}: {error}", allocator.name);
            assert_located(error.in_file(FILE));
            false
        }
    }
}

/// Leaves the input a plain file, which `regatta` itself can be given.
fn allocator_for(bytes: &[u8]) -> &'static Allocator {
    let quick = || allocators::all().filter(|allocator| !allocator.runs_a_solver());
    quick().nth(bytes.len() % quick().count()).unwrap_or(allocators::DEFAULT)
}

fn assert_located(error: impl Display) {
    let message = error.to_string();
    let line = message.strip_prefix(FILE).and_then(|rest| rest.split(':').nth(1)?.parse().ok());
    assert!(line.is_some_and(|line: u32| line > 0), "no file and line in: {message}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_samples_reach_the_checker_unless_cut_short() {
        let targets: [fn(&[u8]) -> bool; 4] = [mir, problem_file, description, case];
        let samples: [&[u8]; 4] = [
            include_bytes!("../mir-tests/hand_written.mir"),
            include_bytes!("../tests/cli/samples/problems-1.json"),
            include_bytes!("../fuzz/samples/description.json"),
            include_bytes!("../tests/cli/samples/rejection-1.case"),
        ];
        for (target, sample) in targets.into_iter().zip(samples) {
            assert!(target(sample), "{}", sample.escape_ascii());
            assert!(!target(&sample[..sample.len() / 4]));
        }
    }
}
