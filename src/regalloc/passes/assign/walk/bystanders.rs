//! Most instructions leave alone the values that they do not name. Their local problem then needs
//! only their operands, which is much less work.

use super::trace::Trace;
use super::{Held, LocalProblem, Role, Walker};
use crate::regalloc::analysis::slot_indexes::SlotIndex;
use crate::regalloc::problem::{Class, RegMask, Step, UnitSet};

fn bystanders(held: &[Held], local: &LocalProblem) -> impl Iterator<Item = Held> {
    held.iter().copied().filter(|held| !local.decides(held.temp))
}

impl Walker<'_, '_> {
    /// Returns false if the operands cannot be placed while all else stays where it is.
    pub(super) fn place_operands(&mut self, at: SlotIndex) -> bool {
        let (problem, machine) = (self.vcode.problem, self.local.machine);
        let steps = self.intervals.indexes.steps(&self.vcode.code, at);
        let insts = || steps.iter().filter_map(Step::inst).map(|inst| &problem.insts[inst]);
        let destroys = insts().any(|data| data.destroys_registers(machine));
        let mut known: Option<(Class, RegMask)> = None;
        let mut survivors = |class: Class| {
            known.take_if(|known| known.0 != class);
            let each = insts().map(|data| self.preserved.of_inst(data, class));
            known.get_or_insert_with(|| (class, each.fold(machine.all(class), |a, b| a & b))).1
        };
        let survives = |Held { temp, reg }| {
            let class = self.vcode.class(temp);
            machine.is_among(class, survivors(class), reg)
        };
        if destroys && !bystanders(&self.held, &self.local).all(survives) {
            return false;
        }
        match &self.role {
            Role::Recording(_) if Trace::splits_at(&self.local) => return false,
            Role::Replaying(trace) if trace.is_whole(at) => return false,
            Role::Replaying(trace) => {
                let standing = self.standing_units();
                if trace.replay(&mut self.local, standing) {
                    return true;
                }
            }
            _ => {}
        }
        let is_solved = self.local.colour(|local, index, free| {
            let class = local.ranges[index].class;
            let taken = bystanders(&self.held, local).map(|held| machine.aliases(class, held.reg));
            local.preferred(index, taken.fold(free, |free, t| free - t), &mut self.preferences)
        });
        if let (Role::Recording(trace), true) = (&mut self.role, is_solved && destroys) {
            trace.confine(&self.local, survivors);
        }
        is_solved
    }

    /// The units of the values that the local problem leaves out.
    pub(super) fn standing_units(&self) -> UnitSet {
        bystanders(&self.held, &self.local).map(|held| self.local.machine.units(held.reg)).sum()
    }
}
