//! Turns copies that happen all at once into steps that happen one after another.
//!
//! Stores go first and loads last. A move goes once nothing still to be moved is in its way. What
//! is then left is cycles, and one is broken by a swap, by a spare register, or through the stack.

use smallvec::SmallVec;

use crate::regalloc::problem::{Class, Location, Machine, Reg, Slot, Step, UnitSet};

/// At least one end is a register, unless both are the same.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub class: Class,
    pub to: Location,
    pub from: Location,
}

#[derive(Clone, Copy)]
struct Move {
    class: Class,
    to: Reg,
    from: Reg,
}

/// Appends the steps to `out`. No two destinations may alias. A value that stays where it is must
/// be listed too. `live` holds something else, and `costly` is free but would have to be saved.
pub fn sequence(
    machine: &Machine,
    transfers: &[Transfer],
    live: UnitSet,
    costly: UnitSet,
    mut new_slot: impl FnMut(Class) -> Slot,
    out: &mut Vec<Step>,
) {
    let (mut pending, mut loads) = (SmallVec::new(), SmallVec::<[Step; 4]>::new());
    let mut settled = live;
    for &Transfer { class, to, from } in transfers {
        match (to, from) {
            (Location::Register(to), Location::Register(from)) if to == from => {
                settled |= machine.units(to);
            }
            (Location::Register(to), Location::Register(from)) => {
                pending.push(Move { class, to, from });
            }
            (Location::Register(_), _) => loads.extend(Step::transfer(class, to, from)),
            _ => out.extend(Step::transfer(class, to, from)),
        }
    }
    let mut moves = Moves { machine, pending, settled };
    while !moves.pending.is_empty() {
        let step =
            (moves.unblocked().or_else(|| moves.swap())).or_else(|| moves.move_to_scratch(costly));
        out.push(step.unwrap_or_else(|| {
            let Move { class, to, from } = moves.pending.remove(0);
            let slot = new_slot(class);
            loads.push(Step::Reload { class, to, from: slot });
            Step::Spill { class, to: slot, from }
        }));
    }
    out.extend(loads);
}

struct Moves<'a> {
    machine: &'a Machine,
    pending: SmallVec<[Move; 8]>,
    /// The units that already hold what they should.
    settled: UnitSet,
}

impl Moves<'_> {
    fn unblocked(&mut self) -> Option<Step> {
        let is_unblocked = |index: usize| {
            let mut others = self.pending.iter().enumerate().filter(|&(other, _)| other != index);
            others.all(|(_, other)| !self.machine.alias(other.from, self.pending[index].to))
        };
        let index = (0..self.pending.len()).find(|&index| is_unblocked(index))?;
        let Move { class, to, from } = self.pending.remove(index);
        self.settled |= self.machine.units(to);
        Some(Step::Move { class, to, from })
    }

    /// Completes one move with a swap, which carries what was in its way to where it came from.
    fn swap(&mut self) -> Option<Step> {
        let machine = self.machine;
        let swapped = |index: usize| -> Option<SmallVec<[Move; 8]>> {
            let Move { class, to, from } = self.pending[index];
            let is_possible = machine.classes[class].swappable
                && !machine.alias(to, from)
                && !machine.units(from).overlaps(self.settled);
            let others = self.pending.iter().enumerate().filter(|&(other, _)| other != index);
            let carried = others.map(|(_, &other)| match other.from {
                held if machine.alias(held, from) => None,
                held if machine.alias(held, to) => {
                    let moved = machine.counterpart(held, to, from)?;
                    let size = |class| machine.classes[class].size;
                    machine.position(other.class, moved)?;
                    (size(other.class) <= size(class)).then_some(Move { from: moved, ..other })
                }
                _ => Some(other),
            });
            is_possible.then(|| carried.collect())?
        };
        let (index, mut rest) = (0..self.pending.len()).find_map(|i| Some((i, swapped(i)?)))?;
        let Move { class, to, from } = self.pending[index];
        self.settled |= machine.units(to);
        for done in rest.drain_filter(|other| other.to == other.from) {
            self.settled |= machine.units(done.to);
        }
        self.pending = rest;
        Some(Step::Swap { class, a: to, b: from })
    }

    /// Moves a value that is in another's way to a register that no move names.
    fn move_to_scratch(&mut self, costly: UnitSet) -> Option<Step> {
        let machine = self.machine;
        let units = |end: fn(&Move) -> Reg| -> UnitSet {
            self.pending.iter().map(|other| machine.units(end(other))).sum()
        };
        let wanted = units(|other| other.to);
        let busy = self.settled | costly | wanted | units(|other| other.from);
        self.pending.iter_mut().find_map(|Move { class, from, .. }| {
            let spare = machine.avoiding(*class, busy).iter().next();
            let to =
                machine.member(*class, spare.filter(|_| machine.units(*from).overlaps(wanted))?);
            Some(Step::Move { class: *class, to, from: std::mem::replace(from, to) })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::regalloc::testing::Builder;

    /// Runs `steps` on units that each start by holding their own number.
    fn run(machine: &Machine, steps: &[Step]) -> Vec<usize> {
        let mut units: Vec<usize> = (0..UnitSet::CAPACITY).collect();
        let mut slots: BTreeMap<Slot, Vec<usize>> = BTreeMap::new();
        for step in steps {
            let read = |reg| machine.units(reg).iter().map(|unit| units[unit]).collect::<Vec<_>>();
            let writes = match *step {
                Step::Move { to, from, .. } => vec![(to, read(from))],
                Step::Swap { a, b, .. } => vec![(a, read(b)), (b, read(a))],
                Step::Reload { to, from, .. } => vec![(to, slots[&from].clone())],
                Step::Spill { to, from, .. } => {
                    slots.insert(to, read(from));
                    continue;
                }
                _ => panic!("unexpected {step:?}"),
            };
            for (reg, values) in writes {
                machine.units(reg).iter().zip(values).for_each(|(unit, value)| units[unit] = value);
            }
        }
        units
    }

    /// Calls `visit` with every list of moves whose destinations are apart, and whose sources are
    /// apart or the same.
    fn each_list(
        machine: &Machine,
        options: &[Move],
        list: &mut Vec<Move>,
        visit: &mut impl FnMut(&[Move]),
    ) {
        visit(list);
        for (index, &new) in options.iter().enumerate() {
            if list.iter().all(|old| {
                !machine.alias(old.to, new.to)
                    && (old.from == new.from || !machine.alias(old.from, new.from))
            }) {
                list.push(new);
                each_list(machine, &options[index + 1..], list, visit);
                list.pop();
            }
        }
    }

    /// Returns how many lists needed the stack.
    fn check_all(integers: usize, classes: &[&str]) -> usize {
        let f = Builder::new(integers);
        let machine = &*f.problem.machine;
        let mut options = Vec::new();
        for class in classes.iter().map(|name| f.class(name)) {
            let order = &machine.classes[class].order;
            options.extend(
                order
                    .iter()
                    .flat_map(|&to| order.iter().map(move |&from| Move { class, to, from })),
            );
        }
        let mut through_stack = 0;
        each_list(machine, &options, &mut Vec::new(), &mut |moves| {
            let transfer = |m: &Move| Transfer {
                class: m.class,
                to: Location::Register(m.to),
                from: Location::Register(m.from),
            };
            let transfers: Vec<Transfer> = moves.iter().map(transfer).collect();
            let named = moves
                .iter()
                .fold(UnitSet::EMPTY, |u, m| u | machine.units(m.to) | machine.units(m.from));
            // With every other register free, and with none.
            for live in [UnitSet::EMPTY, machine.allocatable_units() - named] {
                let (mut steps, mut slots) = (Vec::new(), (0..).map(Slot::from_u32));
                let new_slot = |_| slots.next().unwrap();
                sequence(machine, &transfers, live, UnitSet::EMPTY, new_slot, &mut steps);
                let units = run(machine, &steps);
                let wanted = moves
                    .iter()
                    .flat_map(|m| machine.units(m.to).iter().zip(machine.units(m.from).iter()));
                for (unit, value) in wanted.chain(live.iter().map(|unit| (unit, unit))) {
                    assert_eq!(units[unit], value, "{transfers:?} became {steps:?}");
                }
                assert!(steps.len() <= 2 * moves.len());
                through_stack += usize::from(slots.next() != Some(Slot::from_u32(0)));
            }
        });
        through_stack
    }

    #[test]
    fn registers_that_swap_never_need_the_stack() {
        assert_eq!(check_all(5, &["wide"]), 0);
    }

    #[test]
    fn wide_and_narrow_moves_are_sequenced_under_aliasing() {
        assert!(check_all(3, &["wide", "byte"]) > 0);
    }

    #[test]
    fn a_cycle_with_no_swap_and_no_spare_goes_through_the_stack() {
        assert!(check_all(2, &["quad", "double"]) > 0);
    }
}
