//! The two ways to choose registers: by colouring an interference [`graph`], which gives each
//! temporary one register, or in a [`walk`] over the code, which may move it at any instruction.

pub mod graph;
mod parallel_move;
pub mod recolour;
pub mod walk;
