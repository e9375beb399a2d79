//! Proves that variables can be one: no write of one of them is seen by a read of another.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Checked, Fault, Point, Prover, require};
use crate::regalloc::problem::{Access, Inst, InstKind, Operand, SubIndex, Var};

/// A variable that is to be a part of a tuple.
#[derive(Clone, Copy)]
struct Part {
    var: Var,
    tuple: Var,
    sub: SubIndex,
    copy: Inst,
}

impl Prover<'_> {
    pub(super) fn merges(&self, groups: &[Vec<Var>]) -> Result<(), Fault> {
        let problem = self.problem;
        let mut group_of: SecondaryMap<Var, Option<usize>> = SecondaryMap::new();
        let mut writes: Vec<Vec<Inst>> = Vec::new();
        for (index, group) in groups.iter().enumerate() {
            writes.push(
                group.iter().flat_map(|&member| &self.writes[member]).copied().sorted().collect(),
            );
            let is_early =
                |&inst: &Inst| problem.insts[inst].operands.iter().any(|operand| operand.early);
            let can_merge = group.iter().all(|&member| group_of[member].replace(index).is_none())
                && group.iter().map(|&member| problem.vars[member].class).all_equal()
                && writes[index].is_sorted_by(|a, b| a < b)
                && !writes[index].iter().any(is_early);
            let first = writes[index].first().copied().unwrap_or(Inst::from_u32(0));
            self.blame(first, require(can_merge, "these variables cannot be one"))?;
        }
        let mut seen = FxHashSet::default();
        for (reader, &Operand { var, .. }) in self.reads() {
            let Some(writes) = group_of[var].map(|group| &writes[group]) else { continue };
            let meet = |write: Inst| match (problem.renaming(write), problem.insts[write].kind) {
                _ if self.writes[var].binary_search(&write).is_ok() => Ok(false),
                (Some((_, from)), _) if problem.insts[write].operands[from].var == var => Ok(true),
                (_, InstKind::Constant(_)) => {
                    self.holds_already(var, write, writes).map(|()| false)
                }
                _ => require(false, "its input is overwritten by another of the group")
                    .map(|()| false),
            };
            let (is_seen, last) =
                (|block| !seen.insert((var, block)), |at| self.last_of(writes, at));
            self.blame(reader, self.follow_back(self.before(reader), is_seen, last, meet))?;
        }
        Ok(())
    }

    /// Proves that `var` has been set in this block to what `constant` gives, as have all `writes` since.
    fn holds_already(&self, var: Var, constant: Inst, writes: &[Inst]) -> Checked {
        let kind = |inst: Inst| self.problem.insts[inst].kind;
        let holds = self.last_write(var, self.before(constant)).is_some_and(|own| {
            let since = writes[writes.partition_point(|&write| write < own)..].iter();
            since.take_while(|&&write| write < constant).all(|&write| kind(write) == kind(constant))
        });
        require(holds, "its input is overwritten by another constant")
    }

    pub(super) fn embeddings(&self, copies: &[Inst]) -> Result<(), Fault> {
        // By variable: the part that it is, or the parts that it has.
        let mut parts: SecondaryMap<Var, Vec<Part>> = SecondaryMap::new();
        for &copy in copies {
            let add = |part: Part| {
                let is_apart = |other: &Part| {
                    other.tuple == part.tuple && !self.overlap(Some(other.sub), part.sub)
                };
                require(
                    parts[part.var].is_empty() && parts[part.tuple].iter().all(is_apart),
                    "two parts have one place",
                )?;
                [part.var, part.tuple].into_iter().for_each(|var| parts[var].push(part));
                Ok(())
            };
            self.blame(copy, self.part(copy).and_then(add))?;
        }
        let mut seen = FxHashSet::default();
        for (inst, data) in &self.problem.insts {
            for operand in &data.operands {
                for &part in &parts[operand.var] {
                    let is_seen = |block| !seen.insert((operand.var, part.var, block));
                    let checked =
                        self.fits(part, inst, operand).and_then(|is_read| match is_read {
                            true => {
                                let last = |at: Point| {
                                    self.last_write(part.var, at)
                                        .max(self.last_write(part.tuple, at))
                                };
                                self.follow_back(self.before(inst), is_seen, last, |write| {
                                    self.is_unseen(part, operand.var, write)
                                })
                            }
                            false => Ok(()),
                        });
                    self.blame(inst, checked)?;
                }
            }
        }
        Ok(())
    }

    fn part(&self, copy: Inst) -> Checked<Part> {
        let part = match self.problem.insts[copy].operands[..] {
            [
                Operand { var: tuple, access: Access::Update, sub: Some(sub), .. },
                Operand { var, .. },
            ] if var != tuple => Some(Part { var, tuple, sub, copy }),
            _ => None,
        };
        let part = part.filter(|_| self.function.behaviours[copy].fills_tuple);
        require(part.is_some(), "it is no copy to a tuple")
            .map(|()| part.expect("that is required"))
    }

    fn overlap(&self, named: Option<SubIndex>, sub: SubIndex) -> bool {
        let lanes = |sub: SubIndex| self.problem.machine.sub_indices[sub].lanes;
        named.is_none_or(|named| lanes(named) & lanes(sub) != 0)
    }

    /// Proves that `operand` can be renamed, or can stay, and returns whether it reads the place of `part`.
    fn fits(&self, part: Part, inst: Inst, operand: &Operand) -> Checked<bool> {
        let is_written = |var: Var| self.writes[var].binary_search(&inst).is_ok();
        require(
            !is_written(part.var) || !is_written(part.tuple),
            "it writes both the part and the tuple",
        )?;
        let has_early = self.problem.insts[inst].operands.iter().any(|operand| operand.early);
        if operand.var == part.var {
            require(operand.sub.is_none() && !has_early, "it cannot name a part of a tuple")?;
            return Ok(operand.access.reads());
        }
        let overlaps = self.overlap(operand.sub, part.sub);
        let is_partial =
            overlaps && operand.access == Access::Update && operand.sub != Some(part.sub);
        require(!is_partial, "it writes some of the part")?;
        Ok(overlaps && operand.access == Access::Read)
    }

    /// Proves that `write` does not change what is read from `read`, which is the part or its tuple, unless
    /// it did so before. Returns whether an earlier write can still be seen.
    fn is_unseen(&self, part: Part, read: Var, write: Inst) -> Checked<bool> {
        let mut results =
            self.problem.insts[write].operands.iter().filter(|operand| operand.access.writes());
        let replaces = |o: &&Operand| {
            o.var == part.var
                || (o.var == part.tuple
                    && (o.access == Access::Write || self.overlap(o.sub, part.sub)))
        };
        match results.find(replaces) {
            None => Ok(true),
            Some(result) if result.var == read => Ok(false),
            Some(_) => {
                require(write == part.copy, "the part and the tuple differ while both are live")
                    .map(|()| true)
            }
        }
    }
}
