//! Wang's little register allocator: two passes and a model.
//!
//! A backward pass marks where each name dies and how soon it is next read. A forward pass carries
//! a model of where each name is: in a register, in its slot, or both. Each instruction transforms
//! the model by *loading* what it reads and *saving* what must make room, which takes no store if
//! the slot is still good. Where paths join, the first to arrive sets the model and the others
//! *shuffle* to match.

use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::live_intervals::LiveIntervals;
use crate::regalloc::analysis::next_use::NextUses;
use crate::regalloc::analysis::slot_indexes::SlotIndex;
use crate::regalloc::passes::assign::walk::{LiveIn, LocalProblem, Policy, Preferences, walk_with};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};
use crate::regalloc::problem::{RegMask, Temp};

pub fn assign(mut vcode: VCode, options: &PassOptions, _: &mut Dump) -> AllocResult {
    let problem = vcode.problem;
    let intervals = vcode.intervals();
    let next_uses = NextUses::of(problem, &intervals, &BlockOrder::of(problem));
    walk_with(&mut vcode, &intervals, options, &mut Little { intervals: &intervals, next_uses })
}

struct Little<'a> {
    intervals: &'a LiveIntervals,
    next_uses: NextUses,
}

fn choose(local: &LocalProblem, index: usize, free: RegMask) -> Option<usize> {
    (local.hinted(index) & free).iter().chain(free.iter()).next()
}

impl Policy for Little<'_> {
    fn solve(&mut self, local: &mut LocalProblem, preferences: &mut Preferences) -> bool {
        let now = local.at;
        while !local.colour(choose) {
            if !local.evict(|temp| self.eviction_priority(self.intervals, temp, now)) {
                return local.permute(preferences);
            }
        }
        true
    }

    fn eviction_priority(&self, intervals: &LiveIntervals, temp: Temp, now: SlotIndex) -> f64 {
        f64::from(self.next_uses.from(intervals, temp, now))
    }

    fn entry_state(&mut self, inherited: &dyn Fn() -> Vec<LiveIn>) -> Option<Vec<LiveIn>> {
        Some(inherited())
    }
}
