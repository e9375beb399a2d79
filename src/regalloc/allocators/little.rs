//! Wang's little register allocator: two passes and a model.
//!
//! A backward pass marks where each name dies and how soon it is next read. A forward pass carries
//! a model of where each name is: in a register, in its slot, or both. Each instruction transforms
//! the model by *loading* what it reads and *saving* what must make room, which takes no store if
//! the slot is still good. Where paths join, the first to arrive sets the model and the others
//! *shuffle* to match.

use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::lives::Lives;
use crate::regalloc::analysis::next_use::NextUses;
use crate::regalloc::analysis::timeline::Moment;
use crate::regalloc::passes::assign::walk::{Board, LiveIn, Preferences, Strategy, walk_with};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, Draft, Plan, Temp};
use crate::regalloc::problem::RegMask;

pub fn assign(mut draft: Draft, plan: &Plan, _: &mut Dump) -> AllocResult {
    let problem = draft.problem;
    let lives = Lives::of(problem, &draft.code, &draft.fixed);
    let names: Vec<Temp> = draft.temps.keys().collect();
    let next_uses = NextUses::of(problem, &lives, &BlockOrder::of(problem), &names);
    walk_with(&mut draft, &lives, plan, &mut Little { lives: &lives, next_uses })
}

struct Little<'a> {
    lives: &'a Lives<Temp>,
    next_uses: NextUses,
}

fn choose(board: &Board, index: usize, free: RegMask) -> Option<usize> {
    (board.hinted(index) & free).iter().chain(free.iter()).next()
}

impl Strategy for Little<'_> {
    fn solve(&mut self, board: &mut Board, preferences: &mut Preferences) -> bool {
        let now = board.moment;
        while !board.colour(choose) {
            if !board.evict(|temp| self.dispensability(self.lives, temp, now)) {
                return board.permute(preferences);
            }
        }
        true
    }

    fn dispensability(&self, lives: &Lives<Temp>, temp: Temp, now: Moment) -> f64 {
        f64::from(self.next_uses.from(lives, temp, now))
    }

    fn opening(&mut self, inherited: &dyn Fn() -> Vec<LiveIn>) -> Option<Vec<LiveIn>> {
        Some(inherited())
    }
}
