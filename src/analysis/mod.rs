//! Facts about a function that several allocators need.

pub mod frequency;
