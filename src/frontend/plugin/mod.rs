//! The plugin front end: the far end of the C++ pass in `plugin/`.
//!
//! The pass sends each function as a [`request`], and applies the [`reply`] in place.

pub mod connection;
pub mod incumbent;
pub mod reply;
pub mod request;
pub mod target;
