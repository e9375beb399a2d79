//! Facts about a problem or about code for it. Nothing here changes either.

pub mod constants;
pub mod dominators;
pub mod frequency;
pub mod liveness;
pub mod loops;
pub mod survivors;
