//! The `regatta` command as a user meets it, against the real llc and clang.

mod alloc;
mod allocators;
mod best;
mod check;
#[expect(dead_code, reason = "nothing here depends on the extent")]
#[path = "../common/mod.rs"]
mod common;
mod compare;
mod debug;
mod diagnostics;
mod frames;
mod interrupts;
mod llc;
mod loops;
mod packets;
mod page;
mod paths;
mod plugin;
mod project;
mod replay;
mod report;
mod revisions;
mod run;
mod sandbox;
mod solvers;
mod stats;
mod systems;
