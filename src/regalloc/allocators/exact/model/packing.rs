//! Whatever shares a register unit or a slot must not be live at the same time.

use std::collections::BTreeMap;

use super::{Builder, ENTRY, LiveRange, Op, Temp, Use, op_at};
use crate::regalloc::problem::{InstData, RegMask, UnitSet};
use crate::regalloc::solvers::constraints::{Hint, Lit};

/// One end of a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Temp(Temp),
    /// The fixed register that an operation writes, if true, or reads.
    Fixed(Op, bool),
}

pub struct Coalescing {
    pub holders: [Holder; 2],
    pub condition: Lit,
}

impl Builder<'_, '_> {
    pub(super) fn pack(&mut self) {
        let (machine, fixed) = (&*self.problem.machine, self.fixed_ranges());
        for temp in self.temps.keys() {
            let earlier = self.temps.keys().take_while(|&other| other < temp);
            earlier.for_each(|other| self.separate(temp, other));
            if self.temps[temp].slot.is_some() {
                continue;
            }
            let (class, data) = (self.class_of(temp), &self.temps[temp]);
            let (writer, is_pinned) = (data.range.writer, data.is_pinned);
            for (units, range) in
                fixed.iter().filter(|(_, range)| !(is_pinned && range.writer == ENTRY))
            {
                let is_end = |holder| match holder {
                    Holder::Fixed(op, true) => range.writer == op,
                    Holder::Fixed(op, false) => range.readers.iter().any(|read| read.op == op),
                    Holder::Temp(_) => false,
                };
                let coalescings = self.coalescings_of(temp, is_end);
                self.keep_out(temp, machine.touching(class, *units), range, coalescings);
            }
            for (place, kept) in
                self.values.kept.iter().enumerate().filter(|&(place, _)| op_at(place) != writer)
            {
                if let Some(set) = self.problem.insts[kept.inst].clobbers {
                    let lost =
                        machine.select(class, |reg| self.problem.clobber_sets[set].contains(reg));
                    let range =
                        LiveRange { writer: op_at(place), early: None, readers: Vec::new() };
                    self.keep_out(temp, lost, &range, Vec::new());
                }
            }
        }
    }

    /// The input's own values in allocatable registers, each from its write to its last read.
    fn fixed_ranges(&self) -> Vec<(UnitSet, LiveRange)> {
        let machine = &*self.problem.machine;
        let data = |place: usize| &self.problem.insts[self.values.kept[place].inst];
        let units = |data: &InstData| {
            let early = data.fixed_units(machine, |fixed| fixed.early);
            [data.fixed_reads(machine), data.fixed_writes(machine), early]
        };
        let mut accesses: Vec<_> = (0..self.values.kept.len()).map(data).map(units).collect();
        accesses.push([self.fragment.fixed_out, UnitSet::EMPTY, UnitSet::EMPTY]);
        let named = accesses.iter().flatten().fold(UnitSet::EMPTY, |all, &units| all | units);
        let mut ranges: BTreeMap<(Op, bool, Vec<Op>), UnitSet> = BTreeMap::new();
        for unit in
            (named & machine.allocatable_units()).iter().map(|unit| UnitSet::from_iter([unit]))
        {
            let mut range = (ENTRY, false, Vec::new());
            for (place, [reads, writes, early]) in accesses.iter().enumerate() {
                range.2.extend(reads.overlaps(unit).then(|| op_at(place)));
                if writes.overlaps(unit) {
                    let next = (op_at(place), early.overlaps(unit), Vec::new());
                    *ranges.entry(std::mem::replace(&mut range, next)).or_default() |= unit;
                }
            }
            *ranges.entry(range).or_default() |= unit;
        }
        ranges.retain(|(writer, _, readers), _| *writer != ENTRY || !readers.is_empty());
        let range = |((writer, is_early, readers), units): ((Op, bool, Vec<Op>), UnitSet)| {
            let read = |op| Use { op, chosen: Lit::TRUE, var: None };
            let readers = readers.into_iter().map(read).collect();
            (units, LiveRange { writer, early: is_early.then_some(None), readers })
        };
        ranges.into_iter().map(range).collect()
    }

    /// The conditions under which `temp` may share its register with what passes `test`.
    fn coalescings_of(&self, temp: Temp, test: impl Fn(Holder) -> bool) -> Vec<Lit> {
        let is_pair = |[a, b]: [Holder; 2]| a == Holder::Temp(temp) && test(b);
        let coalescings = self.coalescings.iter().filter(|coalescings| {
            is_pair(coalescings.holders)
                || is_pair([coalescings.holders[1], coalescings.holders[0]])
        });
        coalescings.map(|coalescings| coalescings.condition).collect()
    }

    fn keep_out(&mut self, temp: Temp, taken: RegMask, range: &LiveRange, coalescings: Vec<Lit>) {
        let registers = &self.temps[temp].registers;
        let lits = taken.iter().map(|position| registers[position]);
        let clashes: Vec<Lit> = lits.filter(|&lit| lit != Lit::FALSE).collect();
        if !clashes.is_empty() {
            let own = self.temps[temp].range.clone();
            let apart = self.apart(&own, range, coalescings);
            clashes.into_iter().for_each(|lit| self.shared.model.clause([!lit, apart]));
        }
    }

    fn separate(&mut self, a: Temp, b: Temp) {
        let (machine, [first, second]) = (&*self.problem.machine, [&self.temps[a], &self.temps[b]]);
        let (classes, ranges) =
            ([a, b].map(|temp| self.class_of(temp)), [&first.range, &second.range]);
        let may_clash = first.slot == second.slot
            && !(first.is_pinned && second.is_pinned)
            && (first.slot.is_some()
                || machine.class_units(classes[0]).overlaps(machine.class_units(classes[1])));
        if !may_clash
            || self.surely_ends_before(ranges[0], ranges[1])
            || self.surely_ends_before(ranges[1], ranges[0])
        {
            return;
        }
        let mut clashes = Vec::from_iter(first.slot.map(|_| [first.active, second.active]));
        for (&reg, &own) in machine.classes[classes[0]].order.iter().zip(&first.registers) {
            let aliases = machine.aliases(classes[1], reg);
            clashes.extend(aliases.iter().map(|position| [own, second.registers[position]]));
        }
        clashes.retain(|pair| !pair.contains(&Lit::FALSE));
        if !clashes.is_empty() {
            let ranges = ranges.map(LiveRange::clone);
            let coalescings = self.coalescings_of(a, |holder| holder == Holder::Temp(b));
            let apart = self.apart(&ranges[0], &ranges[1], coalescings);
            clashes
                .into_iter()
                .for_each(|[own, other]| self.shared.model.clause([!own, !other, apart]));
        }
    }

    /// A literal that holds only if one range ends before the other starts, or one of
    /// `alternatives` does.
    fn apart(&mut self, a: &LiveRange, b: &LiveRange, mut alternatives: Vec<Lit>) -> Lit {
        if self.surely_ends_before(a, b) || self.surely_ends_before(b, a) {
            return Lit::TRUE;
        }
        alternatives.extend([self.ends_before(a, b), self.ends_before(b, a)]);
        self.shared.model.any(alternatives)
    }

    fn surely_ends_before(&self, first: &LiveRange, second: &LiveRange) -> bool {
        let is_over = |read: &Use| match read.op == second.writer {
            true => may_share(read, second),
            false => self.must_precede(read.op, second.writer),
        };
        self.must_precede(first.writer, second.writer) && first.readers.iter().all(is_over)
    }

    fn ends_before(&mut self, first: &LiveRange, second: &LiveRange) -> Lit {
        let start = second.writer;
        let is_too_late = |read: &Use| match read.op == start {
            true => !may_share(read, second),
            false => self.must_precede(start, read.op),
        };
        let is_impossible = first.writer == start
            || self.must_precede(start, first.writer)
            || first.readers.iter().any(|r| r.chosen == Lit::TRUE && is_too_late(r));
        if is_impossible {
            return Lit::FALSE;
        }
        let ends = self.shared.model.bool(Hint::Auxiliary);
        let in_order = self.order(first.writer, start);
        self.shared.model.clause([!ends, in_order]);
        for read in &first.readers {
            let is_over = match read.op == start {
                true => Lit::from(may_share(read, second)),
                false => self.order(read.op, start),
            };
            self.shared.model.clause([!ends, !read.chosen, is_over]);
        }
        ends
    }
}

/// Whether one operation may read from the place where it starts `range`.
fn may_share(read: &Use, range: &LiveRange) -> bool {
    range.early.is_none_or(|var| var.is_some() && var == read.var)
}
