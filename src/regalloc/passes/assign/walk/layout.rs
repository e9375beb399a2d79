//! From a moment's operands and what is live to the pieces of its board.

use smallvec::SmallVec;

use super::{Held, Piece, Span, Walker};
use crate::regalloc::analysis::lives::{StopData, StopKind};
use crate::regalloc::analysis::timeline::Moment;
use crate::regalloc::passes::Temp;
use crate::regalloc::problem::{
    Access, Class, End, InstData, Location, Reg, RegMask, Step, UnitSet,
};

/// What a moment's operands ask of one temporary.
pub(super) struct Demand {
    pub reading: RegMask,
    pub writing: RegMask,
    /// It is read and written in one register.
    is_tied: bool,
}

impl Walker<'_, '_> {
    /// `fixed` is what is live before and after. A moment that `is_bound` ends in a bundle.
    pub(super) fn lay_out(&mut self, moment: Moment, fixed: [UnitSet; 2], is_bound: bool) {
        let (lives, machine) = (self.lives, self.board.machine);
        let allocatable = machine.allocatable_units();
        let (mut written, mut clobbers) = (UnitSet::EMPTY, false);
        for data in self.insts(moment) {
            written |= data.fixed_writes(machine);
            clobbers |= data.clobbers.is_some();
        }
        self.board.fixed = [fixed[0] & allocatable, (fixed[1] | written) & allocatable];
        let is_calm = !clobbers && self.board.fixed == [UnitSet::EMPTY; 2];
        self.board.moment = moment;
        self.board.pieces.clear();
        self.board.parked.clear();

        let mentions: SmallVec<[_; 4]> =
            lives.mentions(moment).iter().map(|&stop| &lives.stops[stop]).collect();
        for index in 0..self.held.len() {
            let Held { temp, reg } = self.held[index];
            if mentions.iter().all(|stop| stop.name != temp) {
                let class = self.draft.class(temp);
                let allowed = match is_calm {
                    true => machine.all(class),
                    false => self.surviving(moment, temp, Some(reg)),
                };
                self.board.pieces.push(bystander(temp, class, allowed, Some(reg)));
            }
        }
        mentions.into_iter().for_each(|stop| self.add_operand(stop));
        if is_bound {
            self.bind_pieces(lives.timeline.moments[moment].block);
        }
    }

    pub(super) fn insts(&self, moment: Moment) -> impl Iterator<Item = &InstData> {
        let steps = self.lives.timeline.steps(&self.draft.code, moment);
        steps.iter().filter_map(Step::inst).map(|inst| &self.draft.problem.insts[inst])
    }

    fn add_operand(
        &mut self,
        &StopData { name: temp, moment, kind, continues, .. }: &StopData<Temp>,
    ) {
        let (machine, class) = (self.board.machine, self.draft.class(temp));
        let previous = self.register_of(temp).filter(|_| kind.arrives());
        let demand = self.demand(moment, temp);
        let reading = demand.reading & self.reachable(class, previous);
        let writing = demand.writing - machine.touching(class, self.board.fixed[1]);
        let hint = self.hint(moment, temp);
        let new = |span, allowed| Piece { hint, ..Piece::new(temp, class, span, allowed) };
        let read = Piece { previous, arrives: true, is_read: true, ..new(Span::Before, reading) };
        let write = Piece { leaves: continues, is_written: true, ..new(Span::After, writing) };
        let early = writing - machine.touching(class, self.board.fixed[0]);
        let pieces = match kind {
            StopKind::Read if continues => {
                let kept = bystander(temp, class, self.surviving(moment, temp, previous), previous);
                let allowed = kept.allowed & reading;
                match allowed.is_empty() {
                    false => [Some(Piece { is_read: true, allowed, reading, ..kept }), None],
                    true => [Some(kept).filter(|_| previous.is_some()), Some(read)],
                }
            }
            StopKind::Read => [Some(read), None],
            StopKind::Write => [Some(write), None],
            StopKind::ReadWrite if demand.is_tied => {
                let (span, allowed) = (Span::Both, reading & writing);
                [Some(Piece { span, allowed, leaves: continues, is_written: true, ..read }), None]
            }
            StopKind::ReadWrite => [Some(read), Some(Piece { hint: previous, ..write })],
            _ => [Some(Piece { span: Span::Both, allowed: early, ..write }), None],
        };
        self.board.pieces.extend(pieces.into_iter().flatten());
    }

    pub(super) fn demand(&self, moment: Moment, temp: Temp) -> Demand {
        let (problem, class) = (self.draft.problem, self.draft.class(temp));
        let (machine, all) = (&*problem.machine, problem.machine.all(class));
        let mut demand = Demand { reading: all, writing: all, is_tied: false };
        let steps = self.lives.timeline.steps(&self.draft.code, moment);
        // In a run, an input must outlast the steps before its own, and a result those after.
        let (mut unharmed, mut is_written) = (all, false);
        for step in steps {
            if let Step::Recompute { remat, .. } = step {
                demand.writing &= problem.remats[*remat].allowed;
            }
            let Step::Inst { inst, locations, commuted } = step else { continue };
            let data = &problem.insts[*inst];
            let is_own = |index: usize| locations[index] == Location::Register(temp);
            if is_written {
                demand.writing &= self.survivors.of_inst(data, class);
            }
            for (_, operand) in data.operands.iter().enumerate().filter(|&(i, _)| is_own(i)) {
                if operand.access.reads() {
                    let early = data.fixed_units(machine, |fixed| fixed.early);
                    demand.reading &= (operand.allowed & unharmed) - machine.touching(class, early);
                }
                if operand.access.writes() || operand.tied_to.is_some() || is_written {
                    demand.writing &= operand.allowed;
                }
                if operand.early {
                    // Even where that fixed register is a copy of this very value.
                    demand.writing -= machine.touching(class, data.fixed_reads(machine));
                }
                is_written |= operand.access.writes();
                demand.is_tied |= operand.access == Access::Update || operand.early;
            }
            demand.is_tied |= data.ties(*commuted).any(|(write, _)| is_own(write));
            if steps.len() > 1 {
                unharmed &= self.survivors.of_inst(data, class);
                demand.is_tied = true;
            }
        }
        demand
    }

    /// Where a value can be as the moment starts. It may share a live fixed register that is a copy
    /// of it, but cannot be moved into one.
    fn reachable(&self, class: Class, previous: Option<Reg>) -> RegMask {
        let machine = self.board.machine;
        let own = previous.and_then(|reg| machine.position(class, reg));
        (machine.avoiding(class, self.board.fixed[0])) | RegMask::from_iter(own)
    }

    /// Where a value can be all through the moment.
    fn surviving(&self, moment: Moment, temp: Temp, previous: Option<Reg>) -> RegMask {
        let (problem, class) = (self.draft.problem, self.draft.class(temp));
        let mut allowed = self.reachable(class, previous);
        for step in self.lives.timeline.steps(&self.draft.code, moment) {
            let Step::Inst { inst, locations, .. } = step else { continue };
            let is_source = locations[..] == [Location::Register(temp)];
            allowed &= self.survivors.of_operand(&problem.insts[*inst], class, is_source);
        }
        allowed
    }

    /// The register at the other end of the moment's copy, if `temp` is at one end.
    fn hint(&self, moment: Moment, temp: Temp) -> Option<Reg> {
        match self.lives.timeline.steps(&self.draft.code, moment) {
            [Step::Move { to, from, .. }] if *to == temp => self.register_of(*from),
            [Step::Inst { inst, locations, .. }] => {
                match self.draft.problem.insts[*inst].copy_ends()? {
                    (End::Fixed(reg), _) | (_, End::Fixed(reg)) => Some(reg),
                    (_, End::Operand(from)) => self.register_of(locations[from].register()?),
                }
            }
            _ => None,
        }
    }
}

/// A value that only lives through the moment.
pub(super) fn bystander(
    temp: Temp,
    class: Class,
    allowed: RegMask,
    previous: Option<Reg>,
) -> Piece {
    let piece = Piece::new(temp, class, Span::Both, allowed);
    Piece { previous, arrives: true, leaves: true, is_parkable: true, ..piece }
}
