//! Differential testing: random programs, built with greedy and with Regatta, must behave alike.
//! `scripts/stress` and the tests share this library, which `docs/testing.md` describes.

mod csmith;
pub mod ir;
mod target;
mod trial;

pub use target::{Level, Processor, TARGETS, Target};
pub use trial::{Generator, Plan, Trial, Verdict};

/// One of `items`, which must not be empty.
fn pick<'a, T>(rng: &mut fastrand::Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}
