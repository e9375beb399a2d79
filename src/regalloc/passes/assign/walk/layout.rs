//! From an instruction's operands and what is live to its [`LocalProblem`](super::LocalProblem).

use super::{Held, LocalRange, Span, Walker};
use crate::regalloc::analysis::live_intervals::{UseData, UseKind};
use crate::regalloc::analysis::slot_indexes::SlotIndex;
use crate::regalloc::passes::CopyEnd;
use crate::regalloc::problem::{
    Access, Class, InstData, Location, Reg, RegMask, Step, Temp, UnitSet,
};

/// What an instruction's operands ask of one temporary.
pub(super) struct Constraint {
    pub reading: RegMask,
    pub writing: RegMask,
    /// It is read and written in one register.
    is_tied: bool,
}

impl Walker<'_, '_> {
    /// Starts a local problem with only what the instruction names. `fixed` is what is live before
    /// and after.
    pub(super) fn lay_out_operands(&mut self, at: SlotIndex, fixed: [UnitSet; 2]) {
        let (intervals, machine) = (self.intervals, self.local.machine);
        let allocatable = machine.allocatable_units();
        let written: UnitSet = self.insts(at).map(|data| data.fixed_writes(machine)).sum();
        self.local.fixed = [fixed[0] & allocatable, (fixed[1] | written) & allocatable];
        (self.local.at, self.local.is_whole) = (at, false);
        self.local.ranges.clear();
        self.local.spilled.clear();
        intervals.mentions(at).iter().for_each(|&pos| self.add_operand(&intervals[pos]));
    }

    /// Adds all else that is in a register. An instruction that `is_bound` ends in a rigid bundle.
    pub(super) fn add_bystanders(&mut self, at: SlotIndex, is_bound: bool) {
        let is_unconstrained = self.local.fixed == [UnitSet::EMPTY; 2]
            && self.insts(at).all(|data| data.clobbers.is_none());
        let operands = self.local.ranges.len();
        self.local.clear_places();
        for index in 0..self.held.len() {
            let Held { temp, reg } = self.held[index];
            if self.local.ranges[..operands].iter().all(|range| range.temp != temp) {
                let class = self.vcode.class(temp);
                let allowed = match is_unconstrained {
                    true => self.local.machine.all(class),
                    false => self.preserved_across(at, temp, Some(reg)),
                };
                self.local.ranges.push(live_through(temp, class, allowed, Some(reg)));
            }
        }
        self.local.ranges.rotate_left(operands);
        self.local.is_whole = true;
        if is_bound {
            self.bind_ranges(self.intervals.indexes.all[at].block);
        }
    }

    pub(super) fn steps(&self, at: SlotIndex) -> &[Step<Temp>] {
        self.intervals.indexes.steps(&self.vcode.code, at)
    }

    pub(super) fn insts(&self, at: SlotIndex) -> impl Iterator<Item = &InstData> {
        self.steps(at).iter().filter_map(Step::inst).map(|inst| &self.vcode.problem.insts[inst])
    }

    fn add_operand(&mut self, &UseData { temp, at, kind, continues, .. }: &UseData) {
        let (machine, class) = (self.local.machine, self.vcode.class(temp));
        let previous = self.register_of(temp).filter(|_| kind.arrives());
        let constraint = self.constraint(at, temp);
        let reading = constraint.reading & self.reachable(class, previous);
        let writing = constraint.writing - machine.touching(class, self.local.fixed[1]);
        let hint = self.hint(at, temp);
        let new =
            |span, allowed| LocalRange { hint, ..LocalRange::new(temp, class, span, allowed) };
        let read =
            LocalRange { previous, arrives: true, is_read: true, ..new(Span::Before, reading) };
        let write = LocalRange { leaves: continues, is_written: true, ..new(Span::After, writing) };
        let early = writing - machine.touching(class, self.local.fixed[0]);
        let ranges = match kind {
            UseKind::Read if continues => {
                let kept =
                    live_through(temp, class, self.preserved_across(at, temp, previous), previous);
                let allowed = kept.allowed & reading;
                match allowed.is_empty() {
                    false => [Some(LocalRange { is_read: true, allowed, reading, ..kept }), None],
                    true => [Some(kept).filter(|_| previous.is_some()), Some(read)],
                }
            }
            UseKind::Read => [Some(read), None],
            UseKind::Write => [Some(write), None],
            UseKind::ReadWrite if constraint.is_tied => {
                let (span, allowed) = (Span::Both, reading & writing);
                [
                    Some(LocalRange { span, allowed, leaves: continues, is_written: true, ..read }),
                    None,
                ]
            }
            UseKind::ReadWrite => [Some(read), Some(LocalRange { hint: previous, ..write })],
            _ => [Some(LocalRange { span: Span::Both, allowed: early, ..write }), None],
        };
        self.local.ranges.extend(ranges.into_iter().flatten());
    }

    pub(super) fn constraint(&self, at: SlotIndex, temp: Temp) -> Constraint {
        let (problem, class) = (self.vcode.problem, self.vcode.class(temp));
        let (machine, all) = (&*problem.machine, problem.machine.all(class));
        let mut constraint = Constraint { reading: all, writing: all, is_tied: false };
        let steps = self.steps(at);
        // In a run, an input must outlast the steps before its own, and a result those after.
        let (mut intact, mut is_written) = (all, false);
        for step in steps {
            if let Step::Recompute { remat, .. } = step {
                constraint.writing &= problem.remats[*remat].allowed;
            }
            let Step::Inst { inst, locations, commuted } = step else { continue };
            let data = &problem.insts[*inst];
            let is_own = |index: usize| locations[index] == Location::Register(temp);
            if is_written {
                constraint.writing &= self.preserved.of_inst(data, class);
            }
            for (_, operand) in data.operands.iter().enumerate().filter(|&(i, _)| is_own(i)) {
                if operand.access.reads() {
                    let early = data.fixed_units(machine, |fixed| fixed.early);
                    constraint.reading &=
                        (operand.allowed & intact) - machine.touching(class, early);
                }
                if operand.access.writes() || operand.tied_to.is_some() || is_written {
                    constraint.writing &= operand.allowed;
                }
                if operand.early {
                    // Even where that fixed register is a copy of this very value.
                    constraint.writing -= machine.touching(class, data.fixed_reads(machine));
                }
                is_written |= operand.access.writes();
                constraint.is_tied |= operand.access == Access::Update || operand.early;
            }
            constraint.is_tied |= data.ties(*commuted).any(|(write, _)| is_own(write));
            if steps.len() > 1 {
                intact &= self.preserved.of_inst(data, class);
                constraint.is_tied = true;
            }
        }
        constraint
    }

    /// Where a value can be as the instruction starts. It may share a live fixed register that is a
    /// copy of it, but cannot be moved into one.
    fn reachable(&self, class: Class, previous: Option<Reg>) -> RegMask {
        let machine = self.local.machine;
        let own = previous.and_then(|reg| machine.position(class, reg));
        (machine.avoiding(class, self.local.fixed[0])) | RegMask::from_iter(own)
    }

    /// Where a value can be all through the instruction.
    fn preserved_across(&self, at: SlotIndex, temp: Temp, previous: Option<Reg>) -> RegMask {
        let (problem, class) = (self.vcode.problem, self.vcode.class(temp));
        let mut allowed = self.reachable(class, previous);
        for step in self.steps(at) {
            let Step::Inst { inst, locations, .. } = step else { continue };
            let is_source = locations[..] == [Location::Register(temp)];
            allowed &= self.preserved.of_operand(&problem.insts[*inst], class, is_source);
        }
        allowed
    }

    /// The register at the other end of the instruction's copy, if `temp` is at one end.
    fn hint(&self, at: SlotIndex, temp: Temp) -> Option<Reg> {
        let [step] = self.steps(at) else { return None };
        match self.vcode.copy_ends(step)? {
            [CopyEnd::Virtual(to), _] if to != temp && step.inst().is_none() => None,
            [CopyEnd::Fixed(reg), _] | [_, CopyEnd::Fixed(reg)] => Some(reg),
            [_, CopyEnd::Virtual(from)] => self.register_of(from),
            [_, CopyEnd::Memory] => None,
        }
    }
}

/// A value that only lives through the instruction.
pub(super) fn live_through(
    temp: Temp,
    class: Class,
    allowed: RegMask,
    previous: Option<Reg>,
) -> LocalRange {
    let range = LocalRange::new(temp, class, Span::Both, allowed);
    LocalRange { previous, arrives: true, leaves: true, is_spillable: true, ..range }
}
