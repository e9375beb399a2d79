//! Takes functions and modules through a front end and the core.

pub mod record;
