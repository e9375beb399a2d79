//! Pereira and Palsberg's allocation by puzzle solving.
//!
//! Each instruction is a puzzle. The board has an area for each register, with a top row for before
//! the instruction and a bottom row for after. Fixed registers fill squares beforehand. A value
//! that dies is an X piece (top), one that is born a Z piece (bottom), and one that lives through a
//! Y piece (both). Parallel copies join each solution to the next, so each is guided by the last.

mod draw;
mod geometry;
mod rules;
#[cfg(test)]
mod tests;

use crate::regalloc::passes::assign::walk::{LocalProblem, Preferences, Span, walk};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};
use geometry::Geometry;

pub fn assign(vcode: VCode, options: &PassOptions, dump: &mut Dump) -> AllocResult {
    let geometry = Geometry::of(&vcode.problem.machine);
    walk(vcode, options, &mut |board: &mut LocalProblem, preferences: &mut Preferences| {
        let is_solved = solve_guided(&geometry, board, preferences);
        dump.append("boards.txt", || draw::draw(&geometry, board, is_solved));
        is_solved
    })
}

/// First with the last solution's pieces glued down, then with all of them loose. The rules know
/// nothing of class limits or tuples, so a search has the last word.
fn solve_guided(
    geometry: &Geometry,
    board: &mut LocalProblem,
    preferences: &mut Preferences,
) -> bool {
    if board.keep_in_place() || solve(geometry, board, preferences) {
        return true;
    }
    board.clear_places();
    solve(geometry, board, preferences) || board.search(preferences)
}

/// Places the loose pieces, or leaves them all loose.
fn solve(geometry: &Geometry, board: &mut LocalProblem, preferences: &mut Preferences) -> bool {
    let mut loose: smallvec::SmallVec<[usize; 4]> =
        (0..board.ranges.len()).filter(|&index| board.ranges[index].placed.is_none()).collect();
    loose.sort_by_key(|&index| {
        let piece = &board.ranges[index];
        (piece.span != Span::Both, geometry.is_narrow(piece.class), piece.allowed.len())
    });
    let lift = |board: &mut LocalProblem| {
        loose.iter().for_each(|&index| board.ranges[index].placed = None)
    };
    // The rule for type 0: Y pieces, then X and Z pieces, each wherever it fits.
    if loose.iter().all(|&index| board.place(index, board.free_for(index), preferences)) {
        return true;
    }
    lift(board);
    // That rule can strand half-filled areas, which only matters if some piece is narrow.
    let has_narrow = loose.iter().any(|&index| geometry.is_narrow(board.ranges[index].class));
    if has_narrow && geometry.solve_pairs(board, &loose, preferences) {
        return true;
    }
    lift(board);
    false
}
