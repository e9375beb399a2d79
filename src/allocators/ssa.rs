//! Allocation on SSA form, after Hack and Goos.
//!
//! An SSA program needs no more registers than it has values live at once, and finds them if each
//! definition is coloured after those that dominate it. So spilling ends before colouring starts,
//! and colouring needs no graph: each new value takes the free register that it prefers. Only an
//! instruction that constrains its operands makes live values move.

use crate::passes::draft::Draft;
use crate::passes::dump::Dump;
use crate::passes::walk::{Board, Preferences, walk};
use crate::passes::{OutOfRegisters, Plan};
use crate::problem::Allocation;

pub fn assign(draft: Draft, plan: &Plan, _: &mut Dump) -> Result<Allocation, OutOfRegisters> {
    walk(draft, plan, &mut solve)
}

pub fn solve(board: &mut Board, preferences: &mut Preferences) -> bool {
    colour(board, preferences) || permute(board, preferences)
}

/// Colours what has no register, and leaves the rest alone.
fn colour(board: &mut Board, preferences: &mut Preferences) -> bool {
    board.keep_in_place()
        || (0..board.pieces.len()).all(|index| {
            board.pieces[index].placed.is_some()
                || board.place(index, board.free_for(index), preferences)
        })
}

/// Meets the instruction's constraints by a permutation of what is live.
fn permute(board: &mut Board, preferences: &mut Preferences) -> bool {
    board.clear_places();
    board.search(preferences)
}
