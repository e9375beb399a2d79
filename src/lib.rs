//! Regatta: a checked register allocation stage for stock LLVM.

mod allocators;
mod analysis;
mod build_id;
mod check;
mod cli;
mod compare;
mod cost;
mod frontend;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod interrupt;
mod json;
mod listing;
mod loop_file;
pub mod lora;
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
mod unroll;

pub use allocators::external;
pub use cli::{main, main_with};
