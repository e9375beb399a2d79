//! The plugin front end: the far end of the C++ pass in `plugin/`.
//!
//! The pass sends each function as a [`request`]. It is lowered to a problem, allocated and
//! checked, and the allocation goes back as a [`reply`] that the pass applies in place.

mod architecture;
mod incumbent;
mod lower;
mod options;
mod prepare;
mod reply;
mod request;
mod rewrite;
mod server;
mod session;
mod target;

pub use crate::toolchain::plugin::library;
pub use server::serve;
