//! What the tests that run every allocator share.

use std::process::Command;

pub const REGATTA: &str = env!("CARGO_BIN_EXE_regatta");

/// The names in `regatta list`, so that a new allocator is tested without being named here.
pub fn allocators() -> Vec<String> {
    let output = Command::new(REGATTA).arg("list").output().unwrap();
    let list = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && !list.is_empty(), "`regatta list` names no allocator");
    list.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect()
}
