//! The corpus: real programs, described by manifests, that are built with greedy and with Regatta
//! and must behave alike. The `corpus` tool and the integration tests share this library.

mod build;
mod cache;
mod level;
mod manifest;
mod process;
mod sources;

pub use build::{Baseline, Builder, Regatta};
pub use level::Level;
pub use manifest::{Program, Workload};
