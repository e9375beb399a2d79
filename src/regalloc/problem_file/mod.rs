//! Problems on disk, to be allocated again without LLVM. `docs/problems.md` defines the format.
//!
//! Every later release must open these files, so they have a [`schema`] of their own and do not
//! follow the layout of [`Problem`](crate::regalloc::problem::Problem), which is free to change.

mod read;
mod schema;
#[cfg(test)]
mod tests;
mod write;

pub use read::read;
pub use write::write;
