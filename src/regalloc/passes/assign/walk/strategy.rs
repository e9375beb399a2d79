//! The choices in which the allocators that walk differ.

use cranelift_entity::EntityRef;

use super::{Board, Preferences};
use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::lives::Lives;
use crate::regalloc::analysis::timeline::Moment;
use crate::regalloc::passes::Temp;
use crate::regalloc::problem::{Block, Problem, Reg};

/// A value that is live into a block.
pub struct LiveIn {
    pub temp: Temp,
    /// None if it is in memory.
    pub reg: Option<Reg>,
}

pub trait Strategy {
    /// Places every piece, or returns false.
    fn solve(&mut self, board: &mut Board, preferences: &mut Preferences) -> bool;

    fn order(&self, problem: &Problem) -> Vec<Block> {
        BlockOrder::of(problem).blocks
    }

    /// Of the values that could make room on a board, the one with the most is parked. By default:
    /// when it is next named in this block, or else the block's exit.
    fn dispensability(&self, lives: &Lives<Temp>, temp: Temp, now: Moment) -> f64 {
        lives.first_after(temp, now).map_or(-1.0, |stop| lives.stops[stop].moment.index() as f64)
    }

    /// How a block starts, where that is a free choice. `inherited` gives the state at the end of
    /// the likeliest predecessor that has been walked. By default, with `None`, preferences decide.
    fn opening(&mut self, _inherited: &dyn Fn() -> Vec<LiveIn>) -> Option<Vec<LiveIn>> {
        None
    }
}

/// A strategy with nothing of its own but a way to solve boards.
pub struct Solving<F>(pub F);

impl<F: FnMut(&mut Board, &mut Preferences) -> bool> Strategy for Solving<F> {
    fn solve(&mut self, board: &mut Board, preferences: &mut Preferences) -> bool {
        (self.0)(board, preferences)
    }
}
