//! `regatta cc` under real build tools. Each test follows a recipe of `docs/builds.md`.

mod caches;
mod cargo;
mod clang;
mod evidence;
mod installations;
mod package;
mod plain;
mod projects;
mod reach;
#[expect(dead_code, reason = "only some of the command-line tests' tools are needed here")]
#[path = "../cli/sandbox.rs"]
mod sandbox;

use std::fs;
use std::os::unix::fs::symlink;

use sandbox::{PROGRAM, Sandbox};
use serde_json::Value;

const FUNCTIONS: [&str; 4] = ["first", "main", "second", "third"];

/// With the program as `a.c`, and Regatta on the `PATH` under each of its names.
fn installed() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["regatta", "regatta-cc", "regatta-c++"] {
        symlink(env!("CARGO_BIN_EXE_regatta"), sandbox.path(name)).unwrap();
    }
    sandbox.write("a.c", PROGRAM);
    sandbox
}

/// An option that makes Regatta leave a trace for [`take_allocated`].
fn trace(sandbox: &Sandbox) -> String {
    format!("--stats-file={}", sandbox.path("stats.jsonl").display())
}

/// The functions that Regatta has allocated since the last call, sorted.
fn take_allocated(sandbox: &Sandbox) -> Vec<String> {
    let text = fs::read_to_string(sandbox.path("stats.jsonl")).unwrap_or_default();
    sandbox.write("stats.jsonl", "");
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let allocated = lines.filter(|line| line["cost"].is_number());
    let mut names: Vec<_> =
        allocated.map(|line| line["name"].as_str().unwrap().to_owned()).collect();
    names.sort();
    names
}
