//! Shares out registers by price: an alternative to [`super::evict`] that is slower, and sees what
//! each value really stands to lose.
//!
//! Everything starts in a register. Round by round, the price of each overfull point rises, and
//! every value is [placed](super::place) afresh, paying for the full points at which it stays. So
//! the one to leave is whichever has the cheapest way round, wherever its loads and stores then go.

use super::place::Placer;
use super::pressure::Pressure;
use super::rewrite::Action;
use crate::regalloc::problem::Temp;

/// `temps` are in falling order of weight, and `actions` has an entry for each.
pub fn share_out(
    placer: &mut Placer,
    pressure: &mut Pressure,
    temps: &[Temp],
    actions: &mut [Vec<Action>],
    rounds: u32,
) {
    for _ in 0..rounds {
        if !pressure.raise_prices(rounds) {
            break;
        }
        for (&temp, actions) in temps.iter().zip(&mut *actions).rev() {
            placer.place(temp, pressure, actions);
        }
    }
    // Where a point is still overfull, the lightest must now go.
    pressure.drop_prices();
    for (&temp, actions) in temps.iter().zip(actions).rev() {
        placer.place(temp, pressure, actions);
    }
}
