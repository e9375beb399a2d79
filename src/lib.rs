//! Regatta: a checked register allocation stage for stock LLVM.

mod allocators;
mod analysis;
mod check;
mod cli;
mod compare;
mod cost;
mod frontend;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod json;
mod listing;
mod mir;
mod occupancy;
mod passes;
mod plugin;
mod problem;
mod problem_file;
mod record;
mod report;
mod solvers;
mod target;
#[cfg(test)]
mod testing;
mod toolchain;

pub use cli::main;
