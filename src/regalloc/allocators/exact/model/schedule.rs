//! When operations happen, and what the fragment then costs.
//!
//! A *time* orders operations, and where cycles count, each cycle has a fixed number of times.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::super::region::Scope;
use super::{Builder, ENTRY, Mode, Op, OpData, TIE_BREAK, Temp, op_at};
use crate::regalloc::cost::cycles::{Pipeline, Reader, Run};
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::problem::{Site, StateAccess, Step};
use crate::regalloc::solvers::constraints::{Hint, Int, Lit, Task, Term};

/// If `chosen`, `op` reads `temp`.
#[derive(Clone, Copy)]
pub struct Flow<'a> {
    pub temp: Temp,
    pub op: Op,
    pub chosen: Lit,
    pub reader: Reader<'a>,
}

/// An operand that an operation writes, or else a fixed register or state.
#[derive(Clone, Copy, PartialEq)]
struct Produced {
    writer: Op,
    operand: Option<usize>,
}

impl<'a> Builder<'a, '_> {
    /// Whether `first` comes before `second` in every solution that has both.
    pub(super) fn must_precede(&self, first: Op, second: Op) -> bool {
        let (a, b) = (self.ops[first].bounds[1], self.ops[second].bounds[0]);
        let place = |op: Op| self.values.kept[op.index() - 1].place;
        first != second
            && a <= b
            && (a == b
                || a == ENTRY
                || b == self.exit_op()
                || self.dependences.precedes(place(a), place(b)))
    }

    /// A literal that holds only if `first` comes before `second`.
    pub(super) fn order(&mut self, first: Op, second: Op) -> Lit {
        if self.must_precede(first, second) || self.must_precede(second, first) {
            return Lit::from(self.must_precede(first, second));
        }
        if let Some(&known) = self.orders.get(&[first, second]) {
            return known;
        }
        let model = &mut self.shared.model;
        let lit = model.bool(Hint::Auxiliary);
        model.apart(lit, self.times[first.index()], 1, self.times[second.index()]);
        self.orders.get(&[second, first]).inspect(|&&reverse| model.clause([!lit, !reverse]));
        self.orders.insert([first, second], lit);
        lit
    }

    pub(super) fn schedule(&mut self, cutoff: Option<Cost>) {
        let measure = &self.shared.context.measure;
        let weight = match self.shared.scope {
            Scope::Relaxed => 1,
            _ => measure.weight(self.fragment.site.frequency(self.problem)),
        };
        let mut weights = [weight, weight];
        if let Some(pipeline) = &measure.pipeline {
            weights = [measure.per_cycle, measure.per_overhead].map(|price| price * weight);
            if self.shared.scope == Scope::Relaxed && !measure.is_out_of_order() {
                weights[1] = 0;
            }
            if self.shared.scope == Scope::Part {
                weights = [TIE_BREAK * weights[0], TIE_BREAK * weights[1] + weight];
            }
            let most = cutoff.map_or(Cost::MAX, |cutoff| cutoff / weights[0].max(1));
            let length = self.lay_out_cycles(pipeline, most);
            self.wait_for_results(pipeline);
            self.write_back_in_order(length);
            self.share_resources(pipeline, length);
            self.shared.model.charge(weights[0], Term::Int(length));
        } else {
            let last = self.ops.len() as i64;
            self.times = self.ops.keys().map(|_| self.shared.model.int(0..=last)).collect();
        }
        self.keep_order();

        for mode in self.ops.values().flat_map(|data| &data.modes).filter(|mode| !mode.is_identity)
        {
            self.shared
                .model
                .charge(weights[1] * measure.overhead(&mode.step), Term::Lit(mode.chosen));
        }
        if let Site::Edge(_) = self.fragment.site {
            let is_split = self.shared.model.any(self.ops.values().skip(2).map(|copy| copy.active));
            let weight = weights[0] + if measure.pipeline.is_some() { weights[1] } else { 0 };
            self.shared.model.charge(weight * measure.price(Overhead::Jump), Term::Lit(is_split));
        }
    }

    fn keep_order(&mut self) {
        let fixed = || (0..=self.exit_op().index()).map(Op::new);
        let mut arcs = Vec::new();
        for second in fixed() {
            let mut direct: Vec<Op> = Vec::new();
            for first in fixed().rev().filter(|&first| self.must_precede(first, second)) {
                if !direct.iter().any(|&between| self.must_precede(first, between)) {
                    direct.push(first);
                }
            }
            arcs.extend(direct.into_iter().map(|first| (Lit::TRUE, first, second)));
        }
        for (copy, data) in self.ops.iter().skip(self.exit_op().index() + 1) {
            arcs.extend([(data.active, data.bounds[0], copy), (data.active, copy, data.bounds[1])]);
        }
        for (condition, first, second) in arcs {
            let [first, second] = [first, second].map(|op| self.times[op.index()]);
            self.shared.model.apart(condition, first, 1, second);
        }
        for Flow { temp, op, chosen, .. } in self.flows.clone() {
            let in_order = self.order(self.temps[temp].range.writer, op);
            self.shared.model.clause([!chosen, in_order]);
        }
    }

    /// Returns the fragment's length in cycles, which is at most `most`.
    fn lay_out_cycles(&mut self, pipeline: &Pipeline, most: Cost) -> Int {
        let duration = |run: &Run| {
            run.occupies.iter().map(|held| held.1).fold(run.output(None).latency.max(1), u32::max)
        };
        let longest = |data: &OpData| data.modes.iter().map(|mode| duration(&mode.run)).max();
        let serial: Cost = self.ops.values().filter_map(longest).map(Cost::from).sum();
        let horizon = serial.min(most) as i64;
        // The entry and the exit, too, take a time but no slot.
        let may_be_free =
            |data: &&OpData| data.modes.is_empty() || data.modes.iter().any(|m| m.run.slots == 0);
        let per_cycle = i64::from(pipeline.timing.issue_width)
            + self.ops.values().filter(may_be_free).count() as i64;
        let context = self.shared.context;
        let least = match (self.fragment.site, self.shared.scope) {
            (Site::Block(block), Scope::Whole) if !context.measure.is_out_of_order() => {
                context.least_costs[block] / context.measure.per_cycle
            }
            _ => 0,
        };
        let model = &mut self.shared.model;
        let length = model.int(least as i64..=horizon);
        for (op, data) in &self.ops {
            let last = if op == ENTRY { 0 } else { horizon };
            let (cycle, time) = (model.int(0..=last), model.int(0..=(last + 1) * per_cycle - 1));
            let excess =
                |sign: i64| vec![(-sign * per_cycle, Term::Int(cycle)), (sign, Term::Int(time))];
            model.at_most(Lit::TRUE, excess(-1), 0);
            model.at_most(Lit::TRUE, excess(1), per_cycle - 1);
            let issues = match data.modes.iter().all(|mode| mode.run.slots > 0)
                && !data.modes.is_empty()
            {
                true => data.active,
                false => model.any(data.modes.iter().filter(|m| m.run.slots > 0).map(|m| m.chosen)),
            };
            model.apart(issues, cycle, 1, length);
            self.cycles.push(cycle);
            self.times.push(time);
        }
        model.apart(Lit::TRUE, self.cycles[self.values.kept.len() + 1], 0, length);
        length
    }

    fn wait_for_results(&mut self, pipeline: &Pipeline<'a>) {
        for Flow { temp, op, chosen, reader } in self.flows.clone() {
            let data = &self.temps[temp];
            if data.slot.is_none() {
                let result = Produced { writer: data.range.writer, operand: Some(data.operand) };
                self.wait(pipeline, chosen, result, op, reader);
            }
        }
        // Whichever temporaries carry a value, it is no sooner than this. Saying so aids the
        // bounds.
        for (value, data) in &self.values.data {
            let Some(writer) = data.writer.map(op_at) else { continue };
            let own = || {
                self.temps_of[value].iter().filter(|&&temp| self.temps[temp].range.writer == writer)
            };
            if let (Some(&temp), 1) = (own().next(), own().count()) {
                let result = Produced { writer, operand: Some(self.temps[temp].operand) };
                data.readers.iter().for_each(|&place| {
                    self.wait(pipeline, Lit::TRUE, result, op_at(place), Reader::Eager)
                });
            }
        }
        let machine = &*self.problem.machine;
        let (mut in_units, mut in_state) = (FxHashMap::default(), FxHashMap::default());
        let mut waits = Vec::new();
        for (place, kept) in self.values.kept.iter().enumerate() {
            let (op, data) = (op_at(place), &self.problem.insts[kept.inst]);
            let (produced, run) =
                (|operand| Produced { writer: op, operand }, &self.ops[op].modes[0].run);
            let state = |wanted| {
                let ports = (data.operands.len()..).zip(&pipeline.timing.effects[kept.inst].state);
                ports.filter(move |(_, access)| access.1 == wanted).map(|(port, it)| (port, it.0))
            };
            for unit in data.fixed_reads(machine).iter() {
                waits.extend(
                    in_units.get(&unit).map(|&result| (result, op, pipeline.reader_of_unit(unit))),
                );
            }
            for (port, piece) in state(StateAccess::Read) {
                waits.extend(
                    in_state.get(&piece).map(|&result| (result, op, run.state_reader(port))),
                );
            }
            in_units.extend(data.fixed_writes(machine).iter().map(|unit| (unit, produced(None))));
            in_state.extend(state(StateAccess::Write).map(|(port, it)| (it, produced(Some(port)))));
        }
        let live_out = self.fragment.fixed_out.iter().filter_map(|unit| in_units.get(&unit));
        waits.extend(live_out.map(|&result| (result, self.exit_op(), Reader::Eager)));
        waits.dedup();
        for (result, op, reader) in waits {
            self.wait(pipeline, Lit::TRUE, result, op, reader);
        }
    }

    fn wait(
        &mut self,
        pipeline: &Pipeline,
        condition: Lit,
        Produced { writer, operand }: Produced,
        op: Op,
        reader: Reader,
    ) {
        let modes = self.ops[writer].modes.iter();
        let delays =
            modes.map(|mode| (mode.chosen, pipeline.delay(mode.run.output(operand), reader)));
        let least = delays.clone().map(|(_, delay)| delay).min().unwrap_or(0);
        let longer = delays.filter(|&(_, delay)| delay > least);
        for (mode, delay) in longer.chain((least > 0).then_some((Lit::TRUE, least))) {
            let condition = self.shared.model.all([condition, mode]);
            let [written, read] = [writer, op].map(|op| self.cycles[op.index()]);
            self.shared.model.apart(condition, written, delay.into(), read);
        }
    }

    fn write_back_in_order(&mut self, length: Int) {
        // For each operation, the latencies that it may have, and when it has them.
        let mut timed: Vec<(Op, [u32; 2], Lit)> = Vec::new();
        for (op, data) in &self.ops {
            let all = data.modes.iter().filter_map(|mode| mode.run.write_backs());
            for latencies in BTreeSet::from_iter(all) {
                let modes = data.modes.iter().filter(|it| it.run.write_backs() == Some(latencies));
                let has_them = match modes.clone().count() == data.modes.len() {
                    true => data.active,
                    false => self.shared.model.any(modes.map(|mode| mode.chosen)),
                };
                timed.push((op, latencies, has_them));
            }
        }
        for &(earlier, [_, last], is_slow) in &timed {
            let cycle = self.cycles[earlier.index()];
            self.shared.model.apart(is_slow, cycle, last.into(), length);
            for &(later, [first, _], is_quick) in &timed {
                if later != earlier && first < last && !self.must_precede(later, earlier) {
                    let follows = !self.order(later, earlier);
                    let model = &mut self.shared.model;
                    let waits = model.all([is_slow, is_quick, follows]);
                    model.apart(waits, cycle, (last - first).into(), self.cycles[later.index()]);
                }
            }
        }
    }

    /// No more added instructions than `present` has, and none that cost more.
    pub(super) fn keep_within(&mut self, present: &[Step]) {
        let measure = &self.shared.context.measure;
        let modes = self.ops.values().flat_map(|data| &data.modes).filter(|it| !it.is_identity);
        for (index, limit) in measure.burden(present).into_iter().enumerate() {
            let term =
                |mode: &Mode| (measure.burden_of(&mode.step)[index] as i64, Term::Lit(mode.chosen));
            let terms = modes.clone().map(term).filter(|term| term.0 > 0).collect();
            self.shared.model.at_most(Lit::TRUE, terms, limit as i64);
        }
    }

    fn share_resources(&mut self, pipeline: &Pipeline, length: Int) {
        let timing = pipeline.timing;
        let capacities =
            timing.resources.iter().enumerate().map(|(index, &units)| (Some(index), units));
        for (resource, capacity) in capacities.chain([(None, timing.issue_width)]) {
            // For how long a step holds it, and how much of it.
            let demand = |run: &Run| match resource {
                Some(resource) => {
                    run.occupies.iter().find(|held| held.0 == resource).map(|held| (held.1, 1))
                }
                None => (run.slots > 0).then_some((1, run.slots)),
            };
            let mut tasks = Vec::new();
            for (data, &start) in self.ops.values().zip(&self.cycles) {
                let demands: Vec<_> =
                    data.modes.iter().map(|mode| (mode.chosen, demand(&mode.run))).collect();
                let is_uniform = demands.iter().all(|other| other.1 == demands[0].1);
                for &(chosen, demand) in
                    demands.iter().take(if is_uniform { 1 } else { usize::MAX })
                {
                    let present = if is_uniform { data.active } else { chosen };
                    tasks.extend(demand.map(|(duration, amount)| Task {
                        present,
                        start,
                        duration: duration.into(),
                        amount: amount.into(),
                    }));
                }
            }
            let is_implied = resource.is_some()
                && capacity >= timing.issue_width
                && tasks.iter().all(|t| t.duration == 1);
            let Some(longest) =
                tasks.iter().map(|task| task.duration).max().filter(|_| !is_implied)
            else {
                continue;
            };
            // This follows too, but a solver would find it only by trying every order.
            let work =
                tasks.iter().map(|task| (task.duration * task.amount, Term::Lit(task.present)));
            let capacity = i64::from(capacity);
            let terms = work.chain([(-capacity, Term::Int(length))]).collect();
            self.shared.model.at_most(Lit::TRUE, terms, capacity * (longest - 1));
            self.shared.model.resource(tasks, capacity);
        }
    }
}
