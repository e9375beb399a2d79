//! The text front end: LLVM's machine IR (MIR) in, allocated MIR out.
//!
//! It needs only a stock `llc`, and every step is a file that a person can read and diff.

mod error;
mod function;
pub mod guard;
pub mod incumbent;
pub mod loops;
mod lower;
pub mod pipeline;
pub mod print;
mod repair;
mod rewrite;
mod shelter;
pub mod syntax;

pub use error::{Error, ErrorKind, Result};
