//! Differential testing: a random program that Regatta has allocated must behave as its plain,
//! unoptimised build does. `scripts/stress` and the tests share this library, which
//! `docs/testing.md` describes.

mod csmith;
mod damage;
mod exclusives;
mod feature;
pub mod ir;
mod plan;
mod platform;
mod target;
mod trial;
mod validation;
mod workspace;

pub use damage::Damage;
pub use feature::{Feature, Features};
pub use plan::{FrontEnd, Generator, Plan, RELEASES, Trial};
pub use target::{Architecture, Level, Processor, TARGETS, Target};
pub use trial::{Excuse, Fault, Harness, Verdict};
pub use validation::{Consequence, Damaged};

/// One of `items`, which must not be empty.
fn pick<'a, T>(rng: &mut fastrand::Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

fn one_in(rng: &mut fastrand::Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}
