//! Facts about a problem or about code for it. Nothing here changes either.

pub mod constants;
pub mod dependences;
pub mod dominators;
pub mod edge_bundles;
pub mod fixed_liveness;
pub mod frequency;
pub mod live_intervals;
pub mod liveness;
pub mod loops;
pub mod min_cut;
pub mod next_use;
pub mod preserved;
pub mod register_webs;
pub mod registers;
pub mod slot_indexes;
pub mod union_find;
pub mod webs;
