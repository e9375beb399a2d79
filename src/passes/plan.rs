//! The choices that the shared passes leave open, and that `best` searches over.

use cranelift_entity::SecondaryMap;

use crate::problem::{Block, Recipe, UnitSet};

#[derive(Clone, Default)]
pub struct Plan {
    /// By block: registers that no variable may have there, since that would mean saving them.
    pub withheld: SecondaryMap<Block, UnitSet>,
    /// The blocks that are to run without a frame, and so should use no slot.
    pub is_frameless: SecondaryMap<Block, bool>,
    /// The constants that are kept in registers wherever that pays, and not just where defined.
    pub shared_constants: Vec<Recipe>,
    /// How long registers are auctioned. With none, they are shared out by next use.
    pub auction_rounds: u32,
    /// How long the colours that a walk has chosen are improved.
    pub recolour_sweeps: u32,
}
