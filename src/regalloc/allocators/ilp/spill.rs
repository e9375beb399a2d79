//! Appel and George's optimal spilling: for every value and every point, in a register or not, so
//! that no point holds more than fit and the loads, stores and memory operands cost least.
//!
//! One value's choices and prices are those that the shared placement makes a minimum cut of. Here
//! all values are decided together. As there, a value that is in its slot already needs no store.

use std::collections::BTreeMap;

use super::{Limits, Outcome};
use crate::regalloc::analysis::min_cut::{Charge, Choice, Network};
use crate::regalloc::analysis::slot_indexes::{ProgramPoint, SlotIndex};
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::spill::{Choices, Placement};
use crate::regalloc::solvers::linear::{Column, Program};

/// A use has about four columns, but these programs solve far faster than those for coalescing.
const USES_PER_COLUMN: usize = 2;

pub fn improve(placement: &mut Placement, limits: &Limits) -> Outcome {
    let total = |placement: &Placement| {
        (0..placement.temps.len()).map(|index| placement.price(index)).sum()
    };
    let (start, count) = (total(placement), placement.temps.len());
    let (mut next, mut excess) = (0, if count == 0 { Some(0.0) } else { None });
    // The heaviest come first.
    while next < count && !limits.budget.is_spent() {
        let mut uses = 0;
        let fits = |&index: &usize| {
            uses += placement.intervals.uses_of(placement.temps[index]).count();
            index == next || uses <= limits.columns * USES_PER_COLUMN
        };
        let group: Vec<usize> = (next..count).take_while(fits).collect();
        next += group.len();
        excess = solve(placement, &group, limits).filter(|_| group.len() == count);
    }
    let value: Cost = total(placement);
    Outcome { start, value, bound: excess.map_or(0, |excess| value.saturating_sub(excess as Cost)) }
}

/// One value's part of the program.
struct Part {
    choices: Choices,
    columns: Vec<Column>,
}

/// A sum of choices, some of which may be made already.
#[derive(Default)]
struct Sum {
    terms: Vec<(Column, i64)>,
    constant: i64,
}

impl Sum {
    fn add(&mut self, part: &Part, choice: Choice, factor: i64) {
        match choice.index() {
            Some(index) => self.terms.push((part.columns[index], factor)),
            None => self.constant += factor * i64::from(choice == Choice::YES),
        }
    }
}

/// Places the values of `group` anew, around the others. Returns how far from optimal that may be.
fn solve(placement: &mut Placement, group: &[usize], limits: &Limits) -> Option<f64> {
    let (mut program, intervals) = (Program::default(), placement.intervals);
    let mut parts = Vec::new();
    // By bank and point, what the group holds there and how many registers it has now.
    let mut pressures: BTreeMap<(usize, ProgramPoint), (Sum, i32)> = BTreeMap::new();
    let mut folds: BTreeMap<SlotIndex, Sum> = BTreeMap::new();
    let temps: Vec<_> = group.iter().map(|&index| placement.temps[index]).collect();
    for &temp in &temps {
        let (network, choices) = placement.formulate(temp, &temps);
        let part = Part { columns: add_network(&mut program, network), choices };
        let footprint = placement.vcode.footprint(temp);
        for (pos, [held, in_gap]) in intervals.uses_of(temp).zip(part.choices.holdings()) {
            for (points, choice) in [(intervals.points(pos), held), (intervals.gap_to(pos), in_gap)]
            {
                for point in points.filter(|&point| placement.is_contended(footprint.bank, point)) {
                    let (sum, claimed) = pressures.entry((footprint.bank, point)).or_default();
                    sum.add(&part, choice, footprint.areas.into());
                    *claimed +=
                        footprint.areas * i32::from(placement.pressure.is_claimed(pos, point));
                }
            }
            if !intervals[pos].kind.is_boundary() && held.index().is_some() {
                let sum = folds.entry(intervals[pos].at).or_default();
                sum.add(&part, Choice::YES, 1);
                sum.add(&part, held, -1);
            }
        }
        parts.push(part);
    }
    for ((bank, point), (sum, claimed)) in pressures {
        // Where the shared passes could not free enough either, it must just get no worse.
        let capacity = placement.pressure.free(bank, point).max(0) + claimed;
        program.at_most(sum.terms, (i64::from(capacity) - sum.constant).max(0));
    }
    // An instruction has one memory operand at most.
    folds.into_values().for_each(|sum| program.at_most(sum.terms, 1 - sum.constant));

    let solution = program.solve(None, limits.gap, &limits.budget)?;
    let price =
        |placement: &Placement| group.iter().map(|&index| placement.price(index)).sum::<Cost>();
    let (old_price, old) =
        (price(placement), (placement.pressure.clone(), placement.actions.clone()));
    for (&index, part) in group.iter().zip(&parts) {
        let is_taken = |choice: Choice| {
            choice.index().map_or(choice == Choice::YES, |at| solution.is_taken(part.columns[at]))
        };
        placement.adopt(index, &part.choices, is_taken);
    }
    if solution.excess > 0.0 && price(placement) > old_price {
        (placement.pressure, placement.actions) = old;
    }
    Some(solution.excess)
}

/// Returns a column for each of the network's choices.
fn add_network(program: &mut Program, network: &Network) -> Vec<Column> {
    let columns: Vec<Column> = network.prices().map(|price| program.choice(price)).collect();
    for Charge { taken, refused, price } in network.charges() {
        let paid = price.map(|price| (program.consequence(price), 1));
        program.at_least([(columns[refused], 1), (columns[taken], -1)].into_iter().chain(paid), 0);
    }
    columns
}
