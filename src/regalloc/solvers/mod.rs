//! Models for other people's solvers, and the budgets that those run under. Nothing here knows of
//! registers.

mod budget;
pub mod constraints;
#[cfg(feature = "ilp")]
pub mod linear;

pub use budget::Budget;
