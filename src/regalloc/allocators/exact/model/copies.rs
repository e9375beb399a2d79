//! Optional copies, the reads that choose among their temporaries, and a fragment's borders.
//!
//! A value may be stored once. It may be moved once if its first register is not a free choice.
//! And for each of its reads it may be moved, reloaded or recomputed.

use cranelift_entity::EntityRef;

use super::super::region::{Held, Place, Scope};
use super::super::values::Value;
use super::schedule::Flow;
use super::{Builder, ENTRY, End, Op, OpData, Registers, Source, Temp, Use, op_at};
use crate::regalloc::cost::cycles::Reader;
use crate::regalloc::problem::{Reg, Slot, Step, Var};
use crate::regalloc::solvers::constraints::{Hint, Lit};

/// How an operation reads a temporary.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    pub var: Option<Var>,
    pub reader: Reader<'a>,
}

/// That of the exit.
const PASSING_ON: Port = Port { var: None, reader: Reader::Eager };

/// Stands in a step until its locations are filled in.
pub fn blank<E: EntityRef>() -> E {
    E::new(0)
}

impl<'a> Builder<'a, '_> {
    pub(super) fn entry(&mut self) {
        for &Held { what: value, place } in &self.values.entry {
            match place {
                Place::Pinned(location) => {
                    let temp = self.temp(value, ENTRY, Lit::TRUE);
                    let registers = location.register().map(|reg| self.only(value, reg));
                    let data = &mut self.temps[temp];
                    (data.registers, data.slot) = (registers.unwrap_or_default(), location.slot());
                    data.is_pinned = true;
                }
                Place::Open(congruence) => {
                    let state = &self.shared.congruences[congruence];
                    let (registers, memory) = (state.registers.clone(), state.memory);
                    let temp = self.temp(value, ENTRY, state.in_register);
                    self.temps[temp].registers = registers;
                    memory.map(|(slot, in_slot)| self.slot_temp(value, ENTRY, in_slot, slot));
                }
            }
        }
        for value in self.values.data.keys() {
            if !self.temps_of[value].is_empty() && !self.is_live_through(value) {
                self.offer_copies(value, true);
            }
        }
    }

    pub(super) fn exit(&mut self) {
        let exit = self.exit_op();
        for &Held { what: value, place } in &self.values.exit {
            let (register, memory) = match place {
                Place::Pinned(location) => (
                    location.register().map(|reg| (self.only(value, reg), Lit::TRUE)),
                    location.slot().map(|slot| (slot, Lit::TRUE)),
                ),
                Place::Open(congruence) => {
                    let state = &self.shared.congruences[congruence];
                    (Some((state.registers.clone(), state.in_register)), state.memory)
                }
            };
            if let Some((registers, active)) = register {
                for Source { chosen, temp } in self.read_register(value, exit, active, PASSING_ON) {
                    self.align(chosen, temp, &registers);
                }
            }
            let remat = self.values.data[value].remat;
            let is_undefined = remat.is_some_and(|remat| self.problem.remats[remat].undefined);
            if let Some((slot, active)) = memory.filter(|_| !is_undefined) {
                self.leave_in_slot(value, slot, active);
            }
        }
    }

    fn leave_in_slot(&mut self, value: Value, slot: Slot, active: Lit) {
        let in_slot = |this: &Self| this.candidates(value, |held| held == Some(slot));
        let is_stored = in_slot(self).iter().any(|&temp| {
            let data = &self.temps[temp];
            data.is_pinned || data.range.writer > self.exit_op()
        });
        if !is_stored {
            self.fetch(value, self.exit_op());
            self.store(value, slot, self.exit_op());
        }
        self.read(self.exit_op(), active, &in_slot(self), None, PASSING_ON);
    }

    /// Whether `value` only passes through a part of a function, and is best left where it is.
    fn is_live_through(&self, value: Value) -> bool {
        let places = |border: &[Held<Value>]| -> Vec<Place> {
            border.iter().filter(|held| held.what == value).map(|held| held.place).collect()
        };
        let (entry, exit) = (places(&self.values.entry), places(&self.values.exit));
        self.shared.scope == Scope::Part
            && self.values.data[value].readers.is_empty()
            && exit.iter().all(|place| matches!(place, Place::Pinned(_)) && entry.contains(place))
    }

    fn only(&self, value: Value, reg: Reg) -> Registers {
        let order = &self.problem.machine.classes[self.values.data[value].class].order;
        order.iter().map(|&member| Lit::from(member == reg)).collect()
    }

    /// The copies that may follow the write of `value`.
    pub(super) fn offer_copies(&mut self, value: Value, may_move: bool) {
        let data = &self.values.data[value];
        let readers = || data.readers.iter().map(|&place| op_at(place));
        let last = readers().next_back().filter(|&last| {
            !data.is_live_out
                && readers().all(|other| other == last || self.must_precede(other, last))
        });
        if data.readers.is_empty() && !data.is_live_out {
            return;
        }
        let (last, owner) =
            (last.unwrap_or(self.exit_op()), data.owner.filter(|_| data.remat.is_none()));
        if may_move && let Some(op) = self.copy(value, last) {
            let (active, sources) =
                (self.ops[op].active, self.candidates(value, |slot| slot.is_none()));
            let (class, machine) = (data.class, &self.problem.machine);
            let step = Step::Move { class, to: blank(), from: blank() };
            let from = self.read(op, active, &sources, None, self.source_port(&step));
            let to = self.register_temp(value, op, active, machine.all(class));
            self.ops[op].modes =
                vec![self.mode(active, step, vec![End::Temp(to), End::Read(from)])];
        }
        if let Some(slot) = owner.map(|var| self.shared.spill_slot(var))
            && !self.temps_of[value]
                .iter()
                .any(|&t| self.temps[t].slot == Some(slot) && self.temps[t].is_pinned)
        {
            self.store(value, slot, last);
        }
    }

    /// An optional operation between the write of `value` and `before`, if there is room for one.
    fn copy(&mut self, value: Value, before: Op) -> Option<Op> {
        let after = self.values.data[value].writer.map_or(ENTRY, op_at).max(self.copy_bounds[0]);
        let bounds = [after, before.min(self.copy_bounds[1])];
        let active = (bounds[0] < bounds[1]).then(|| self.shared.model.bool(Hint::Avoid))?;
        Some(self.ops.push(OpData { active, modes: Vec::new(), bounds }))
    }

    fn source_port(&self, transfer: &Step) -> Port<'a> {
        let run = self.mode(Lit::TRUE, transfer.clone(), Vec::new()).run;
        Port { var: None, reader: run.reader(1) }
    }

    fn store(&mut self, value: Value, slot: Slot, before: Op) {
        let Some(op) = self.copy(value, before) else { return };
        let (active, sources) =
            (self.ops[op].active, self.candidates(value, |slot| slot.is_none()));
        let step = Step::Spill { class: self.values.data[value].class, to: blank(), from: blank() };
        let from = self.read(op, active, &sources, None, self.source_port(&step));
        let to = self.slot_temp(value, op, active, slot);
        self.ops[op].modes = vec![self.mode(active, step, vec![End::Temp(to), End::Read(from)])];
    }

    /// An optional move, reload or recomputation of `value` for `reader`.
    fn fetch(&mut self, value: Value, reader: Op) -> Option<Temp> {
        let op = self.copy(value, reader)?;
        let (data, active) = (&self.values.data[value], self.ops[op].active);
        let (class, to, from) = (data.class, blank(), blank());
        let moving = (Step::Move { class, to, from }, self.candidates(value, |s| s.is_none()));
        let reload = Step::Reload { class, to, from: blank() };
        let mut ways = vec![moving, (reload, self.candidates(value, |s| s.is_some()))];
        ways.retain(|(_, sources)| !sources.is_empty());
        ways.extend(
            data.remat.map(|remat| (Step::Recompute { remat, to, quiet: true }, Vec::new())),
        );
        let temp = self.register_temp(value, op, active, self.problem.machine.all(class));
        for (chosen, (step, sources)) in
            self.shared.model.choice(active, ways.len()).into_iter().zip(ways)
        {
            let mut ends = vec![End::Temp(temp)];
            match step {
                Step::Recompute { remat, .. } => {
                    self.confine(chosen, temp, self.problem.remats[remat].allowed)
                }
                _ => ends.push(End::Read(self.read(
                    op,
                    chosen,
                    &sources,
                    None,
                    self.source_port(&step),
                ))),
            }
            let mode = self.mode(chosen, step, ends);
            self.ops[op].modes.push(mode);
        }
        Some(temp)
    }

    /// The temporaries of `value` whose slot, or lack of one, passes `test`.
    pub(super) fn candidates(
        &self,
        value: Value,
        test: impl Fn(Option<Slot>) -> bool,
    ) -> Vec<Temp> {
        self.temps_of[value].iter().copied().filter(|&temp| test(self.temps[temp].slot)).collect()
    }

    /// If `active`, `op` reads `value` from a register. A copy belongs to the first read that it
    /// serves, which leaves no two solutions that differ only in the names of their copies.
    pub(super) fn read_register(
        &mut self,
        value: Value,
        op: Op,
        active: Lit,
        how: Port<'a>,
    ) -> Vec<Source> {
        let earlier = self.candidates(value, |slot| slot.is_none());
        let own = if self.is_live_through(value) { None } else { self.fetch(value, op) };
        let instead = own.map(|temp| self.temps[temp].active);
        let mut sources = self.read(op, active, &earlier, instead, how);
        if let Some((chosen, temp)) = instead.zip(own) {
            self.note_read(temp, op, chosen, how);
            sources.push(Source { chosen, temp });
        }
        sources
    }

    /// If `active`, `op` reads one of `sources`, or else `instead` holds.
    pub(super) fn read(
        &mut self,
        op: Op,
        active: Lit,
        sources: &[Temp],
        instead: Option<Lit>,
        how: Port<'a>,
    ) -> Vec<Source> {
        let model = &mut self.shared.model;
        let mut lits = vec![active];
        if sources.len() != 1 || instead.is_some() {
            lits = sources.iter().map(|_| model.bool(Hint::Prefer)).chain(instead).collect();
            model.exactly_one(active, &lits);
        }
        let source = |(chosen, &temp)| {
            self.note_read(temp, op, chosen, how);
            Source { chosen, temp }
        };
        lits.into_iter().zip(sources).map(source).collect()
    }

    fn note_read(&mut self, temp: Temp, op: Op, chosen: Lit, how: Port<'a>) {
        self.shared.model.clause([!chosen, self.temps[temp].active]);
        self.temps[temp].range.readers.push(Use { op, chosen, var: how.var });
        self.flows.push(Flow { temp, op, chosen, reader: how.reader });
    }

    pub(super) fn forbid_idle_copies(&mut self) {
        for data in
            self.temps.values().filter(|data| data.range.writer > op_at(self.values.kept.len()))
        {
            let reads = data.range.readers.iter().map(|read| read.chosen);
            self.shared.model.clause(reads.chain([!data.active]));
        }
    }
}
