//! Makes a revision that has been proved.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{
    Behaviour, Extensions, Hoisting, Lanes, Origin, Recomputation, Revisable, Revision, Role,
    Snapshot, UpperHalf,
};
use crate::regalloc::problem::{
    Access, Block, Class, Inst, InstData, InstKind, Operand, OperandSet, Problem, Var,
};

impl Revisable<'_> {
    /// The checker must have accepted `revision`.
    pub(in crate::regalloc) fn apply(&mut self, revision: &Revision) {
        match revision {
            Revision::Reorder(orders) => self.reorder(orders),
            Revision::Extensions(extensions) => self.change_extensions(extensions),
            Revision::Snapshots(snapshots) => self.take_snapshots(snapshots),
            Revision::Recompute(recomputations) => self.recompute(recomputations),
            Revision::Hoist(hoistings) => self.hoist(hoistings),
            Revision::Commute(insts) => insts.iter().for_each(|&inst| self.commute(inst)),
            Revision::Merge(groups) => self.merge(groups),
            Revision::Embed(copies) => self.embed(copies),
            Revision::Narrow(vars) => self.narrow(vars),
        }
    }

    fn reorder(&mut self, orders: &[(Block, Vec<Inst>)]) {
        let problem = self.problem.to_mut();
        for (block, order) in orders {
            let take = |&inst: &Inst| {
                (
                    std::mem::take(&mut problem.insts[inst]),
                    self.behaviours[inst],
                    self.origins[inst],
                )
            };
            let moved: Vec<_> = order.iter().map(take).collect();
            for (inst, moved) in problem.blocks[*block].insts().zip(moved) {
                (problem.insts[inst], self.behaviours[inst], self.origins[inst]) = moved;
            }
        }
    }

    fn change_extensions(&mut self, Extensions { added, relaxed, bypassed }: &Extensions) {
        let problem = self.problem.to_mut();
        for &inst in added {
            problem.insts[inst].kind = InstKind::Plain;
            self.behaviours[inst] =
                Behaviour { upper: UpperHalf::Extension, ..Behaviour::COMPUTES };
            self.origins[inst].role = Role::Extended;
        }
        for &inst in relaxed {
            let data = &mut problem.insts[inst];
            data.kind = InstKind::Copy;
            data.folds.clear();
            // Both upper halves are zero, so between wide registers it may as well copy those too.
            if data.operands.iter().all(|operand| operand.sub.is_some()) {
                data.operands.iter_mut().for_each(|operand| operand.sub = None);
            }
            self.behaviours[inst] = Behaviour::COMPUTES;
        }
        let mut sources: SecondaryMap<Var, Option<Var>> = SecondaryMap::new();
        for &inst in bypassed {
            let operands = &self.problem.insts[inst].operands;
            sources[operands[0].var] = Some(operands[1].var);
            self.drop(inst);
        }
        let Problem { insts, vars, machine, .. } = self.problem.to_mut();
        let low = self.halves.map(|halves| halves.low);
        for data in insts.values_mut() {
            for (index, operand) in data.operands.iter_mut().enumerate() {
                let Some(source) = sources[operand.var] else { continue };
                let (old, new) = (vars[operand.var].class, vars[source].class);
                operand.var = source;
                if old != new {
                    let accepted = operand.allowed;
                    operand.allowed = machine
                        .select(new, |reg| !(machine.aliases(old, reg) & accepted).is_empty());
                    operand.sub = operand.sub.filter(|&sub| Some(sub) != low);
                    // A narrow slot has no upper half.
                    keep_in_register(&mut data.folds, index);
                    data.commutes = None;
                }
            }
        }
    }

    fn take_snapshots(&mut self, snapshots: &[Snapshot]) {
        let problem = self.problem.to_mut();
        let copy = |&Snapshot { var, ref readers }: &Snapshot| {
            let allowed = problem.machine.all(problem.vars[var].class);
            let ends = [(rename(problem, var, readers), Access::Write), (var, Access::Read)];
            let end = |(var, access)| Operand {
                var,
                access,
                sub: None,
                allowed,
                early: false,
                tied_to: None,
            };
            let (operands, exclusive) =
                (ends.into_iter().map(end).collect(), problem.insts[readers[0]].exclusive);
            let data =
                InstData { kind: InstKind::Copy, operands, exclusive, ..InstData::default() };
            (
                readers[0],
                (
                    data,
                    Behaviour::COMPUTES,
                    Origin { role: Role::Snapshot, ..self.origins[readers[0]] },
                ),
            )
        };
        let copies = snapshots.iter().map(copy).collect();
        self.insert(copies);
    }

    fn recompute(&mut self, recomputations: &[Recomputation]) {
        let problem = self.problem.to_mut();
        let mut repeats = Vec::with_capacity(recomputations.len());
        for &Recomputation { def, ref readers } in recomputations {
            let mut repeat = problem.insts[def].clone();
            let old = repeat.operands[0].var;
            repeat.operands[0].var = rename(problem, old, readers);
            repeat.exclusive = problem.insts[readers[0]].exclusive;
            let origin = Origin { role: Role::Repeated, ..self.origins[def] };
            repeats.push((readers[0], (repeat, self.behaviours[def], origin)));
        }
        let mut is_read: SecondaryMap<Var, bool> = SecondaryMap::new();
        let operands = problem.insts.values().flat_map(|data| &data.operands);
        operands.filter(|o| o.access != Access::Write).for_each(|o| is_read[o.var] = true);
        for &Recomputation { def, .. } in recomputations {
            if self.problem.insts[def].operands.first().is_some_and(|result| !is_read[result.var]) {
                self.drop(def);
            }
        }
        self.insert(repeats);
    }

    fn hoist(&mut self, hoistings: &[Hoisting]) {
        let mut moved = Vec::new();
        for &Hoisting { ref insts, before } in hoistings {
            for &inst in insts {
                let origin = Origin { role: Role::Repeated, ..self.origins[inst] };
                moved.push((
                    before,
                    (self.problem.insts[inst].clone(), self.behaviours[inst], origin),
                ));
                self.drop(inst);
            }
        }
        self.insert(moved);
    }

    fn commute(&mut self, inst: Inst) {
        let (insts, copy) = (&mut self.problem.to_mut().insts, Inst::from_u32(inst.as_u32() - 1));
        let copied = insts[copy].operands[0].var;
        let input = insts[inst].operands.last_mut().expect("it has been proved to have an input");
        insts[copy].operands[0].var = std::mem::replace(&mut input.var, copied);
    }

    fn merge(&mut self, groups: &[Vec<Var>]) {
        let Problem { insts, vars, blocks, .. } = self.problem.to_mut();
        // A new variable, so that debug information takes no member's value for another's.
        let mut merged: SecondaryMap<Var, Option<Var>> = SecondaryMap::new();
        for group in groups {
            let new = vars.push(vars[group[0]].clone());
            group.iter().for_each(|&member| merged[member] = Some(new));
        }
        let mut last_write: SecondaryMap<Var, Option<(Block, InstKind)>> = SecondaryMap::new();
        let mut needless = Vec::new();
        for (block, inst) in
            blocks.iter().flat_map(|(block, data)| data.insts().map(move |inst| (block, inst)))
        {
            let InstData { kind, ref mut operands, .. } = insts[inst];
            for operand in operands {
                let Some(new) = merged[operand.var] else { continue };
                operand.var = new;
                let is_again = operand.access.writes()
                    && last_write[new].replace((block, kind)) == Some((block, kind));
                needless
                    .extend((is_again && matches!(kind, InstKind::Constant(_))).then_some(inst));
            }
        }
        needless.into_iter().for_each(|inst| self.drop(inst));
    }

    fn embed(&mut self, copies: &[Inst]) {
        let mut parts: SecondaryMap<Var, Option<Operand>> = SecondaryMap::new();
        for &copy in copies {
            let operands = &self.problem.insts[copy].operands;
            parts[operands[1].var] = Some(operands[0]);
            self.drop(copy);
        }
        let Problem { insts, vars, machine, .. } = self.problem.to_mut();
        for (inst, data) in insts {
            for (index, operand) in data.operands.iter_mut().enumerate() {
                let Some(Operand { var, sub, .. }) = parts[operand.var] else { continue };
                let accepts =
                    |part| machine.is_among(vars[operand.var].class, operand.allowed, part);
                let allowed = machine
                    .select(vars[var].class, |tuple| machine.part(tuple, sub).is_some_and(accepts));
                let access = if operand.access.writes() { Access::Update } else { operand.access };
                *operand = Operand { var, access, sub, allowed, ..*operand };
                keep_in_register(&mut data.folds, index);
                (data.commutes, self.behaviours[inst].lanes) = (None, Lanes::All);
                if let InstKind::Constant(_) = data.kind {
                    data.kind = InstKind::Plain;
                }
            }
        }
    }

    fn narrow(&mut self, narrowed: &[(Var, Class)]) {
        let Problem { insts, vars, .. } = self.problem.to_mut();
        let mut is_narrowed: SecondaryMap<Var, bool> = SecondaryMap::new();
        narrowed
            .iter()
            .for_each(|&(var, class)| (vars[var].class, is_narrowed[var]) = (class, true));
        for (inst, data) in insts {
            let reads_no_more = matches!(self.behaviours[inst].lanes, Lanes::First(_));
            for (index, operand) in data.operands.iter().enumerate() {
                if is_narrowed[operand.var] && (operand.access.writes() || !reads_no_more) {
                    keep_in_register(&mut data.folds, index);
                }
            }
            let class = |index: u8| vars[data.operands[usize::from(index)].var].class;
            data.commutes = data.commutes.filter(|&(a, b)| class(a) == class(b));
        }
    }

    /// Puts each new instruction before an old one.
    fn insert(&mut self, mut new: Vec<(Inst, (InstData, Behaviour, Origin))>) {
        new.sort_by_key(|&(before, _)| before);
        let (problem, mut new) = (self.problem.to_mut(), new.into_iter().peekable());
        let mut insts = std::mem::take(&mut problem.insts);
        let (behaviours, origins) =
            (std::mem::take(&mut self.behaviours), std::mem::take(&mut self.origins));
        for block in problem.blocks.values_mut() {
            let start = problem.insts.len() as u32;
            for inst in block.insts() {
                let old = (std::mem::take(&mut insts[inst]), behaviours[inst], origins[inst]);
                let before = std::iter::from_fn(|| new.next_if(|next| next.0 == inst));
                for (data, behaviour, origin) in before.map(|next| next.1).chain([old]) {
                    problem.insts.push(data);
                    self.behaviours.push(behaviour);
                    self.origins.push(origin);
                }
            }
            block.insts = start..problem.insts.len() as u32;
        }
    }

    fn drop(&mut self, inst: Inst) {
        let data = &mut self.problem.to_mut().insts[inst];
        *data = InstData {
            exclusive: data.exclusive,
            needs_frame: data.needs_frame,
            ..InstData::default()
        };
        self.behaviours[inst] = Behaviour::COMPUTES;
        self.origins[inst].role = Role::Dropped;
    }
}

/// Has `readers` read a new variable in place of `old`.
fn rename(problem: &mut Problem, old: Var, readers: &[Inst]) -> Var {
    let new = problem.vars.push(problem.vars[old].clone());
    for &reader in readers {
        let operands = problem.insts[reader].operands.iter_mut();
        operands.filter(|operand| operand.var == old).for_each(|operand| operand.var = new);
    }
    new
}

fn keep_in_register(folds: &mut SmallVec<[OperandSet; 4]>, operand: usize) {
    folds.retain(|fold| fold.unbounded_shr(operand as u32) & 1 == 0);
}
