//! The releases of LLVM that the tests use.

use std::{env, iter};

use crate::toolchain::DEFAULT_LLVM;

const VARIABLE: &str = "REGATTA_NEWER_RELEASES";

/// LLVM 19, and then those in `$REGATTA_NEWER_RELEASES`, which is 22 unless it is set.
pub fn releases() -> Vec<u32> {
    let newer = env::var(VARIABLE).unwrap_or("22".to_owned());
    let parse = |word: &str| word.parse().unwrap_or_else(|_| panic!("${VARIABLE} has `{word}`"));
    iter::once(DEFAULT_LLVM).chain(newer.split_whitespace().map(parse)).collect()
}

pub fn newest_release() -> u32 {
    releases().into_iter().fold(DEFAULT_LLVM, u32::max)
}
