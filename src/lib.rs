//! Regatta: a checked register allocation stage for stock LLVM.

mod analysis;
mod cli;
mod mir;
mod target;
mod toolchain;

pub use cli::main;
