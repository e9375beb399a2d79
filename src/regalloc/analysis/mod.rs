//! Facts about a problem or about code for it. Nothing here changes either.

pub mod constants;
pub mod dependences;
pub mod dominators;
pub mod frequency;
pub mod junctions;
pub mod liveness;
pub mod lives;
pub mod loops;
pub mod min_cut;
pub mod next_use;
pub mod registers;
pub mod ssa;
pub mod survivors;
pub mod timeline;
pub mod union_find;
