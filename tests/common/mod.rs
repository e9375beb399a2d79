//! What the tests that run every allocator share.

use std::env;
use std::path::Path;

use regatta_bench::SOLVERS;

pub const REGATTA: &str = env!("CARGO_BIN_EXE_regatta");

/// How much of the product of programs and allocators is run. `REGATTA_CASES` chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Quick,
    Covering,
    All,
}

impl Extent {
    pub fn from_environment() -> Self {
        match env::var("REGATTA_CASES").as_deref() {
            Ok("quick") => Self::Quick,
            Ok("covering") | Err(_) => Self::Covering,
            Ok("all") => Self::All,
            Ok(other) => panic!("REGATTA_CASES is `{other}`, not `quick`, `covering` or `all`"),
        }
    }
}

/// The names in `regatta list`, so that a new allocator is tested without being named here. The
/// default comes first.
pub fn allocators() -> Vec<String> {
    let names = regatta_bench::allocators(Path::new(REGATTA)).unwrap();
    assert!(names.len() > SOLVERS.len() + 1 && names[0] == "best", "`regatta list` has {names:?}");
    names
}
