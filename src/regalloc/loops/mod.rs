//! Loops whose values outlive one iteration, which unrolling spares their moves.

pub mod file;
pub mod lora;
pub mod unroll;
