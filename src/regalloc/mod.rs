//! The core: from a [`problem::Problem`] to a proved allocation.
//!
//! It knows nothing of MIR, LLVM, files, processes or any one architecture.

pub mod allocators;
pub mod analysis;
pub mod check;
pub mod cost;
mod frame;
pub mod loops;
pub mod occupancy;
pub mod packets;
pub mod passes;
pub mod problem;
pub mod problem_file;
pub mod revise;
mod solvers;
#[cfg(test)]
pub mod testing;
