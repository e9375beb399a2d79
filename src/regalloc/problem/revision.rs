//! Changes to the input itself, which are made before it is allocated.
//!
//! An allocation keeps the input's instructions and their order. A [`Revision`] does not, so it needs
//! to know more about each instruction than its operands: its [`Behaviour`].

use std::borrow::Cow;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::{Access, Block, Class, Inst, InstData, InstKind, Operand, Problem, SubIndex, Var};

/// What an instruction does besides reading and writing its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    /// Nothing, and it is as cheap as a move. It may run again anywhere.
    Repeatable,
    /// It may read state that only a barrier changes.
    Computes,
    Loads,
    /// It may load too.
    Stores,
    #[default]
    Barrier,
}

/// What an instruction that writes the lower of two [`Halves`] does to the upper.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UpperHalf {
    #[default]
    Unknown,
    Zeroed,
    /// It zeroes it, and otherwise only copies its second operand to its first.
    Extension,
    /// It is a copy, and an extension could take its place.
    Extensible,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Behaviour {
    pub effect: Effect,
    pub upper: UpperHalf,
}

/// Each narrow register is the `low` part of a wide one, and a narrow move or reload zeroes the rest.
#[derive(Clone, Copy)]
pub struct Halves {
    pub narrow: Class,
    pub wide: Class,
    pub low: SubIndex,
}

/// Where an instruction of a revised function comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub inst: Inst,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Kept,
    /// A copy that has become an extension.
    Extended,
    /// It has no operands, and only marks the place.
    Dropped,
    /// A second instance.
    Repeated,
    /// The copy that a [`Snapshot`] has put before it.
    Snapshot,
}

#[derive(Clone, Debug)]
pub enum Revision {
    /// Blocks, each with its instructions in a new order.
    Reorder(Vec<(Block, Vec<Inst>)>),
    Extensions(Extensions),
    Snapshots(Vec<Snapshot>),
    Recompute(Vec<Recomputation>),
}

#[derive(Clone, Debug, Default)]
pub struct Extensions {
    /// Copies that become extensions.
    pub added: Vec<Inst>,
    /// Extensions that become copies, since the upper half is zero already.
    pub relaxed: Vec<Inst>,
    /// Such extensions that go altogether. Their readers read the source's whole register.
    pub bypassed: Vec<Inst>,
}

/// `var` is copied before the first of `readers`, which read the copy.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub var: Var,
    pub readers: Vec<Inst>,
}

/// `def` runs again before the first of `readers`, which take its result from there. It is dropped if
/// it has no reader left.
#[derive(Clone, Debug)]
pub struct Recomputation {
    pub def: Inst,
    pub readers: SmallVec<[Inst; 2]>,
}

/// A function, with the revisions that have been made so far.
#[derive(Clone)]
pub struct Revisable<'a> {
    pub problem: Cow<'a, Problem>,
    pub behaviours: PrimaryMap<Inst, Behaviour>,
    pub origins: PrimaryMap<Inst, Origin>,
    pub halves: Option<Halves>,
}

impl Behaviour {
    pub const COMPUTES: Self = Self { effect: Effect::Computes, upper: UpperHalf::Unknown };
}

impl Role {
    /// Whether the input has no such instruction.
    pub fn is_added(self) -> bool {
        matches!(self, Self::Repeated | Self::Snapshot)
    }
}

impl Halves {
    /// Whether `operand` names a narrow register, or the low part of a wide one.
    pub fn is_low(&self, problem: &Problem, operand: &Operand) -> bool {
        let shape = (problem.vars[operand.var].class, operand.sub);
        shape == (self.narrow, None) || shape == (self.wide, Some(self.low))
    }

    pub fn is_wide(&self, problem: &Problem, operand: &Operand) -> bool {
        (problem.vars[operand.var].class, operand.sub) == (self.wide, None)
    }
}

impl<'a> Revisable<'a> {
    pub fn new(
        problem: &'a Problem,
        behaviours: PrimaryMap<Inst, Behaviour>,
        halves: Option<Halves>,
    ) -> Self {
        let origins = problem.insts.keys().map(|inst| Origin { inst, role: Role::Kept }).collect();
        Self { problem: Cow::Borrowed(problem), behaviours, origins, halves }
    }

    pub fn is_revised(&self) -> bool {
        matches!(self.problem, Cow::Owned(_))
    }

    /// The checker must have accepted `revision`.
    pub(in crate::regalloc) fn apply(&mut self, revision: &Revision) {
        match revision {
            Revision::Reorder(orders) => self.reorder(orders),
            Revision::Extensions(extensions) => self.change_extensions(extensions),
            Revision::Snapshots(snapshots) => self.take_snapshots(snapshots),
            Revision::Recompute(recomputations) => self.recompute(recomputations),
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
                Behaviour { effect: Effect::Computes, upper: UpperHalf::Extension };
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
                    data.folds.retain(|fold| u32::from(*fold).unbounded_shr(index as u32) & 1 == 0);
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
