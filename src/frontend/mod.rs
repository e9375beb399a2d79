//! What the text and plugin front ends share: the rules by which LLVM's machine code becomes a
//! problem, and the facts about an allocation that LLVM needs besides its steps.

mod cache;
pub mod frame_code;
pub mod liveness;
mod log;
pub mod plugin;
pub mod reservations;
pub mod rules;
pub mod shelter;
mod solving;
mod stats;
pub mod target;
pub mod text;
mod tuning;
mod unrolling;
mod whereabouts;

pub use log::{LogEntry, NOT_SELECTED};
pub use stats::Stats;
pub use tuning::Tuning;
pub use whereabouts::Whereabouts;
