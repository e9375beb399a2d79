//! What the core's tests share: a toy machine, problems for it, and a way to run them.

mod builder;
pub mod exhaustive;
mod notation;
pub mod random;
mod run;
pub mod simulate;
mod toy;

pub use builder::{Builder, graph};
pub use run::priced;

/// The first `count` seeds. `REGATTA_SEEDS` asks for that many in place of 300, and for as many
/// more in proportion where the count is another.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let wanted = std::env::var("REGATTA_SEEDS").map_or(300, |count| count.parse().unwrap());
    0..count.max(count * wanted / 300)
}
