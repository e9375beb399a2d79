//! The text front end: LLVM's machine IR (MIR) in, allocated MIR out.
//!
//! It needs only a stock `llc`, and every step is a file that a person can read and diff.

mod describe;
mod error;
pub mod guard;
mod ident;
pub mod incumbent;
pub mod loadable;
pub mod loops;
mod prepare;
pub mod print;
pub mod repair;
mod rewrite;
pub mod syntax;
mod target;

pub use describe::{Described, describe};
pub use error::{Error, ErrorKind, Result};
pub use prepare::prepare;
pub use rewrite::rewrite;
pub use target::{Target, Targets};
