//! What the core's tests share: a toy machine, problems for it, and a way to run them.

mod builder;
pub mod exhaustive;
pub mod random;
mod run;
pub mod simulate;
mod toy;

pub use builder::{Builder, graph};
