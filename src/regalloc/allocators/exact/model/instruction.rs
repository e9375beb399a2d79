//! An instruction's forms, and what each asks of its operands' temporaries.

use super::super::values::Kept;
use super::copies::{Port, blank};
use super::packing::{Coalescing, Holder};
use super::{Builder, End, Mode, Op, Source, Temp, op_at};
use crate::regalloc::cost::cycles::Run;
use crate::regalloc::problem::{self, Access, InstData, Location, OperandSet, Problem, Reg, Step};
use crate::regalloc::solvers::constraints::{Hint, Lit};

#[derive(Clone, Copy, Default)]
struct Form {
    commuted: bool,
    /// By the operands' own indices, wherever commuting puts them.
    in_memory: OperandSet,
}

impl Form {
    fn folds(self, index: usize) -> bool {
        index < OperandSet::BITS as usize && self.in_memory >> index & 1 != 0
    }
}

/// The temporaries that one operand may come to name.
#[derive(Default)]
struct Ends {
    read: Vec<Source>,
    read_in_memory: Vec<Source>,
    written: Option<Temp>,
    written_in_memory: Option<Temp>,
}

/// What holds one end of a copy if it is `chosen`.
struct CopyEnd {
    chosen: Lit,
    holder: Holder,
    /// Those that the copy may name there.
    registers: Vec<(Reg, Lit)>,
}

fn only(temp: Option<Temp>) -> Vec<Source> {
    Vec::from_iter(temp.map(|temp| Source { chosen: Lit::TRUE, temp }))
}

/// The plain form comes first.
fn forms(data: &InstData) -> Vec<Form> {
    let mut forms = Vec::new();
    for commuted in [false].into_iter().chain(data.commutes.map(|_| true)) {
        for &places in [0].iter().chain(&data.folds) {
            let folded = (0..data.operands.len().min(OperandSet::BITS as usize)).filter(|&index| {
                Form { commuted, in_memory: places }.folds(data.operand_at(index, commuted))
            });
            let form =
                Form { commuted, in_memory: folded.clone().fold(0, |set, index| set | 1 << index) };
            let mut operands = folded.map(|index| &data.operands[index]);
            let first = operands.clone().next().map(|operand| operand.var);
            let is_possible = operands.all(|o| Some(o.var) == first && o.access != Access::Undef)
                && form.in_memory.count_ones() == places.count_ones()
                && data.ties(commuted).all(|(write, read)| form.folds(write) == form.folds(read));
            let is_new = !commuted || places != 0 || data.ties(false).next().is_some();
            forms.extend((is_possible && is_new).then_some(form));
        }
    }
    forms
}

impl<'a> Builder<'a, '_> {
    pub(super) fn instruction(&mut self, place: usize) {
        let (kept, op) = (&self.values.kept[place], op_at(place));
        let data = &self.problem.insts[kept.inst];
        let forms = forms(data);
        let mut lits = vec![Lit::TRUE];
        if forms.len() > 1 {
            let hint = |form: &Form| if form.in_memory == 0 { Hint::Prefer } else { Hint::Avoid };
            lits = forms.iter().map(|form| self.shared.model.bool(hint(form))).collect();
            self.shared.model.exactly_one(Lit::TRUE, &lits);
        }
        let forms: Vec<(Form, Lit)> = forms.into_iter().zip(lits).collect();
        let ends = self.operands(kept, op, &forms);
        for &(form, chosen) in &forms {
            self.tie(data, &ends, form, chosen);
            let locations =
                (0..ends.len()).map(|index| self.end(kept, &ends, form, index)).collect();
            let mode = self.mode(chosen, template(self.problem, kept, form), locations);
            self.ops[op].modes.push(mode);
        }
        self.let_copy_vanish(data, op, &ends);
        let mut offered = Vec::new();
        for (index, operand) in data.operands.iter().enumerate() {
            if let Some(value) = kept.operands[index][1].filter(|value| !offered.contains(value)) {
                let is_free = operand.allowed
                    == self.problem.machine.all(self.values.data[value].class)
                    && operand.access == Access::Write
                    && data.ties(false).next().is_none()
                    && data.copy_ends().is_none();
                self.offer_copies(value, !is_free);
                offered.push(value);
            }
        }
    }

    fn operands(&mut self, kept: &Kept, op: Op, forms: &[(Form, Lit)]) -> Vec<Ends> {
        let data = &self.problem.insts[kept.inst];
        let run =
            self.mode(Lit::TRUE, template(self.problem, kept, Form::default()), Vec::new()).run;
        let mut all: Vec<Ends> = Vec::new();
        for (index, (operand, &[read, written])) in
            data.operands.iter().zip(&kept.operands).enumerate()
        {
            let folding = forms.iter().filter(|(form, _)| form.folds(index));
            let in_memory = self.shared.model.any(folding.clone().map(|&(_, chosen)| chosen));
            let mut ends = Ends::default();
            let how = Port { var: Some(operand.var), reader: run.reader(index) };
            if let Some(value) = read {
                ends.read = self.read_register(value, op, !in_memory, how);
                ends.read.iter().for_each(|s| self.confine(s.chosen, s.temp, operand.allowed));
            }
            if let Some(value) = read.filter(|_| in_memory != Lit::FALSE) {
                let remat = self.values.data[value].remat;
                let is_constant = remat.is_some_and(|remat| self.problem.remats[remat].foldable);
                let instead = is_constant.then(|| self.shared.model.bool(Hint::Prefer));
                let slots = self.candidates(value, |slot| slot.is_some());
                ends.read_in_memory = self.read(op, in_memory, &slots, instead, how);
            }
            if let Some(value) = written {
                let earlier = (0..index).find(|&other| kept.operands[other][1] == written);
                let temp = earlier
                    .and_then(|other| all[other].written)
                    .unwrap_or_else(|| self.register_temp(value, op, !in_memory, operand.allowed));
                self.confine(Lit::TRUE, temp, operand.allowed);
                self.temps[temp].operand = index;
                if operand.early {
                    self.temps[temp].range.early = Some(Some(operand.var));
                }
                ends.written = Some(temp);
                let is_shared =
                    kept.operands.iter().filter(|values| values[1] == written).count() > 1;
                match self.values.data[value]
                    .owner
                    .filter(|_| !is_shared && in_memory != Lit::FALSE)
                {
                    Some(var) => {
                        let slot = self.shared.spill_slot(var);
                        ends.written_in_memory = Some(self.slot_temp(value, op, in_memory, slot));
                    }
                    None => self.shared.model.clause([!in_memory]),
                }
            }
            all.push(ends);
        }
        all
    }

    /// Tied operands share a register, and all that are in memory share a slot.
    fn tie(&mut self, data: &InstData, ends: &[Ends], form: Form, chosen: Lit) {
        let updates =
            (0..ends.len()).filter(|&index| data.operands[index].access == Access::Update);
        for (write, read) in data.ties(form.commuted).chain(updates.map(|index| (index, index))) {
            let Some(result) = ends[write].written.filter(|_| !form.folds(write)) else { continue };
            self.confine(chosen, result, data.operands[read].allowed);
            let registers = self.temps[result].registers.clone();
            for &Source { chosen: is_source, temp } in &ends[read].read {
                let condition = self.shared.model.all([chosen, is_source]);
                self.align(condition, temp, &registers);
            }
        }
        let folded =
            || (0..ends.len()).filter(|&index| form.folds(index)).map(|index| &ends[index]);
        let result =
            folded().find_map(|ends| ends.written_in_memory).map(|temp| self.temps[temp].slot);
        let reads = (0..ends.len())
            .filter(|&index| form.folds(index) && data.operands[index].access.reads());
        for own in reads.clone().map(|index| &ends[index].read_in_memory) {
            if let Some(slot) = result {
                let same = own.iter().filter(|source| self.temps[source.temp].slot == slot);
                self.shared.model.clause(same.map(|source| source.chosen).chain([!chosen]));
            }
            for other in reads.clone().map(|index| &ends[index].read_in_memory) {
                for (a, b) in own.iter().zip(other).filter(|(a, b)| a.chosen != b.chosen) {
                    self.shared.model.clause([!chosen, !a.chosen, b.chosen]);
                }
            }
        }
    }

    fn end(&self, kept: &Kept, ends: &[Ends], form: Form, index: usize) -> End {
        let (data, own) = (&self.problem.insts[kept.inst], &ends[index]);
        let tie = data.ties(form.commuted).find(|&(_, read)| read == index);
        let written = own.written.or(tie.and_then(|(write, _)| ends[write].written));
        match (form.folds(index), written, kept.operands[index][0]) {
            (true, _, Some(value)) => {
                End::Memory(own.read_in_memory.clone(), self.values.data[value].remat)
            }
            (true, ..) => End::Memory(only(own.written_in_memory), None),
            (false, Some(temp), _) => End::Temp(temp),
            (false, None, Some(_)) => End::Read(own.read.clone()),
            (false, None, None) => {
                let operand = &data.operands[index];
                let position =
                    operand.allowed.iter().next().expect("a valid operand allows a register");
                let class = self.problem.vars[operand.var].class;
                End::Register(self.problem.machine.member(class, position))
            }
        }
    }

    /// Gives a copy a second mode, in which both its ends are one register.
    fn let_copy_vanish(&mut self, data: &InstData, op: Op, ends: &[Ends]) {
        let Some((to, from)) = data.copy_ends() else { return };
        let vanishes = self.shared.model.bool(Hint::Prefer);
        let holders = |end, writes: bool| -> Vec<CopyEnd> {
            let index = match end {
                problem::End::Fixed(reg) => {
                    let (holder, registers) = (Holder::Fixed(op, writes), vec![(reg, Lit::TRUE)]);
                    return vec![CopyEnd { chosen: Lit::TRUE, holder, registers }];
                }
                problem::End::Operand(index) => index,
            };
            let (own, machine) = (&ends[index], &self.problem.machine);
            let temps = if writes { only(own.written) } else { own.read.clone() };
            let end = |Source { chosen, temp }| {
                let members = machine.classes[self.class_of(temp)].order.iter();
                let part = |(&reg, &lit)| Some((machine.part(reg, data.operands[index].sub)?, lit));
                let registers = members.zip(&self.temps[temp].registers).filter_map(part).collect();
                CopyEnd { chosen, holder: Holder::Temp(temp), registers }
            };
            temps.into_iter().map(end).collect()
        };
        let (targets, sources) = (holders(to, true), holders(from, false));
        let model = &mut self.shared.model;
        model.clause([!vanishes, Lit::from(!sources.is_empty())]);
        for (target, source) in targets.iter().flat_map(|t| sources.iter().map(move |s| (t, s))) {
            let condition = model.all([vanishes, source.chosen]);
            let (written, read) = (&target.registers, &source.registers);
            for (own, others) in [(written, read), (read, written)] {
                for &(reg, lit) in own {
                    let same = others.iter().filter(|other| other.0 == reg).map(|other| other.1);
                    model.clause(same.chain([!condition, !lit]));
                }
            }
            self.coalescings
                .push(Coalescing { holders: [target.holder, source.holder], condition });
        }
        let modes = &mut self.ops[op].modes;
        modes[0].chosen = !vanishes;
        let (step, ends) = (modes[0].step.clone(), modes[0].ends.clone());
        modes.push(Mode { chosen: vanishes, step, ends, is_identity: true, run: Run::default() });
    }
}

/// A step that has the right kind of location for each operand.
fn template(problem: &Problem, kept: &Kept, form: Form) -> Step {
    let location = |index| {
        if form.folds(index) { Location::Slot(blank()) } else { Location::Register(blank()) }
    };
    let locations = (0..problem.insts[kept.inst].operands.len()).map(location).collect();
    Step::Inst { inst: kept.inst, locations, commuted: form.commuted }
}
