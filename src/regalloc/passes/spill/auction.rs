//! Shares out registers by price: an alternative to [`super::evict`] that is slower, and sees what
//! each value really stands to lose.
//!
//! Everything starts in a register. Round by round, the price of each overfull point rises, and
//! every value is [placed](super::place) afresh, paying for the full points at which it stays. So
//! the one to leave is whichever has the cheapest way round, wherever its loads and stores then go.

use super::place::Placer;
use super::rewrite::Action;
use super::room::Room;
use crate::regalloc::passes::Temp;

/// `bidders` are in falling order of weight, and `actions` has an entry for each.
pub fn auction(
    placer: &mut Placer,
    room: &mut Room,
    bidders: &[Temp],
    actions: &mut [Vec<Action>],
    rounds: u32,
) {
    for _ in 0..rounds {
        if !room.raise_prices(rounds) {
            break;
        }
        for (&temp, actions) in bidders.iter().zip(&mut *actions).rev() {
            placer.place(temp, room, actions);
        }
    }
    // Where a point is still overfull, the lightest must now go.
    room.close_auction();
    for (&temp, actions) in bidders.iter().zip(actions).rev() {
        placer.place(temp, room, actions);
    }
}
