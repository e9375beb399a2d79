//! Regatta: a checked register allocation stage for stock LLVM.

mod allocators;
mod analysis;
mod check;
mod cli;
mod cost;
mod mir;
mod passes;
mod problem;
mod target;
#[cfg(test)]
mod testing;
mod toolchain;

pub use cli::main;
