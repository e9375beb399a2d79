//! The proof that a [`Revision`] leaves what a function computes as it was.
//!
//! Each rests on claims about a point of the function: that a variable's upper half is zero there, or
//! that an instruction would give the result that it last gave. A claim is followed back along every
//! path, to the writes that make it true or false.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Checked, Fault, FaultKind, order};
use crate::regalloc::problem::{
    Access, Block, Effect, Extensions, Halves, Inst, InstKind, Operand, Problem, Recomputation,
    Revisable, Revision, Site, Snapshot, UnitSet, UpperHalf, Var, Worklist,
};

/// Makes `revision`, if it is right. The function's problem must be valid.
pub fn revise(function: &mut Revisable, revision: &Revision) -> Result<(), Fault> {
    match revision {
        Revision::Reorder(orders) => check_orders(function, orders)?,
        Revision::Extensions(extensions) => Prover::new(function).extensions(extensions)?,
        Revision::Snapshots(snapshots) => Prover::new(function).snapshots(snapshots)?,
        Revision::Recompute(recomputations) => {
            Prover::new(function).recomputations(recomputations)?
        }
    }
    function.apply(revision);
    Ok(())
}

fn check_orders(function: &Revisable, orders: &[(Block, Vec<Inst>)]) -> Result<(), Fault> {
    let problem = &*function.problem;
    let live_out = fixed_live_out(problem);
    let hidden = |insts: [Inst; 2]| match insts.map(|inst| function.behaviours[inst].effect) {
        [Effect::Barrier, _] | [_, Effect::Barrier] => Some("one is a barrier"),
        _ if insts.iter().any(|&inst| problem.insts[inst].exclusive) => Some("one is exclusive"),
        [Effect::Stores, Effect::Loads | Effect::Stores] | [Effect::Loads, Effect::Stores] => {
            Some("they may share memory")
        }
        _ => None,
    };
    let mut seen = FxHashSet::default();
    for (block, order) in orders {
        // A second order would be of the first one's result.
        order::check_members(problem, *block, if seen.insert(block) { order } else { &[] })?;
        order::check_with(problem, *block, order, live_out[*block], hidden)?;
    }
    Ok(())
}

fn fixed_live_out(problem: &Problem) -> SecondaryMap<Block, UnitSet> {
    let (machine, mut live_out) = (&*problem.machine, SecondaryMap::<Block, UnitSet>::new());
    let mut pending = Worklist::of_all_blocks(problem);
    while let Some(block) = pending.pop() {
        let insts = problem.blocks[block].insts().rev().map(|inst| &problem.insts[inst]);
        let live = insts.fold(live_out[block], |live, data| {
            (live - data.fixed_writes(machine)) | data.fixed_reads(machine)
        });
        for from in problem.predecessors(block) {
            if !(live - live_out[from]).is_empty() {
                live_out[from] |= live;
                pending.add(from);
            }
        }
    }
    live_out
}

/// In a block, just before the instruction of this number, or at its end.
type Point = (Block, u32);

struct Prover<'a> {
    function: &'a Revisable<'a>,
    problem: &'a Problem,
    /// In order.
    writes: SecondaryMap<Var, SmallVec<[Inst; 4]>>,
}

fn require(holds: bool, reason: &str) -> Checked {
    if holds { Ok(()) } else { Err(FaultKind::Revision.because(reason)) }
}

impl<'a> Prover<'a> {
    fn new(function: &'a Revisable) -> Self {
        let problem = &*function.problem;
        let mut writes: SecondaryMap<Var, SmallVec<[Inst; 4]>> =
            SecondaryMap::with_capacity(problem.vars.len());
        for (inst, data) in &problem.insts {
            let written = data.operands.iter().filter(|operand| operand.access.writes());
            written.for_each(|operand| writes[operand.var].push(inst));
        }
        Self { function, problem, writes }
    }

    fn before(&self, inst: Inst) -> Point {
        let blocks = self.problem.blocks.values().as_slice();
        let block = blocks.partition_point(|data| data.insts.end <= inst.as_u32());
        (Block::from_u32(block as u32), inst.as_u32())
    }

    fn blame(&self, inst: Inst, checked: Checked) -> Result<(), Fault> {
        checked.map_err(|finding| {
            let site = Site::Block(self.before(inst).0);
            Fault { inst: Some(inst), ..Fault::at(self.problem, site, &[], None, finding) }
        })
    }

    fn last_write(&self, var: Var, (block, end): Point) -> Option<Inst> {
        let writes = &self.writes[var];
        let earlier = &writes[..writes.partition_point(|inst| inst.as_u32() < end)];
        earlier
            .last()
            .copied()
            .filter(|inst| inst.as_u32() >= self.problem.blocks[block].insts.start)
    }

    fn ends_before(&self, block: Block) -> impl Iterator<Item = Point> {
        self.problem.predecessors(block).map(|from| (from, self.problem.blocks[from].insts.end))
    }

    fn snapshots(&self, snapshots: &[Snapshot]) -> Result<(), Fault> {
        snapshots.iter().try_for_each(|each| {
            self.blame(each.readers[0], self.share(each.var, &each.readers).map(drop))
        })
    }

    /// Proves that each of `readers` finds in `var` what the first has last found, and that code can
    /// precede the first. Returns where.
    fn share(&self, var: Var, readers: &[Inst]) -> Checked<Point> {
        let (block, first) = self.before(readers[0]);
        let after = |&reader: &Inst| (self.before(reader).0, reader.as_u32() + 1);
        let (mut pending, mut seen) =
            (Vec::from_iter(readers.iter().map(after)), FxHashSet::default());
        while let Some(at) = pending.pop() {
            let (has_met, last) = (at.0 == block && at.1 > first, self.last_write(var, at));
            let is_unchanged = last.is_none_or(|write| has_met && write.as_u32() < first);
            require(is_unchanged, "the value changes among its readers")?;
            if !has_met && seen.insert(at.0) {
                require(at.0 != self.problem.entry(), "a reader can be reached without the first")?;
                pending.extend(self.ends_before(at.0));
            }
        }
        let mut earlier = self.problem.blocks[block].insts.start..first;
        let is_open = !self.problem.insts[readers[0]].in_block_prologue
            && earlier
                .next_back()
                .is_none_or(|inst| !self.problem.insts[Inst::from_u32(inst)].terminator);
        require(is_open, "no code may precede the readers")?;
        Ok((block, first))
    }

    fn recomputations(&self, recomputations: &[Recomputation]) -> Result<(), Fault> {
        let defs: FxHashSet<Inst> = recomputations.iter().map(|each| each.def).collect();
        let mut seen = FxHashSet::default();
        for &Recomputation { def, ref readers } in recomputations {
            self.blame(def, self.repeats(def, readers, &defs, &mut seen))?;
        }
        Ok(())
    }

    fn repeats(
        &self,
        def: Inst,
        readers: &[Inst],
        defs: &FxHashSet<Inst>,
        seen: &mut FxHashSet<(Inst, Point)>,
    ) -> Checked {
        let effect = self.function.behaviours[def].effect;
        require(effect == Effect::Repeatable, "it may not run again")?;
        require(!readers.iter().any(|reader| defs.contains(reader)), "a reader is repeated too")?;
        self.is_current(def, self.share(self.sole_result(def)?, readers)?, seen)
    }

    /// The variable that only `def` writes, and which is all that it writes.
    fn sole_result(&self, def: Inst) -> Checked<Var> {
        let data = &self.problem.insts[def];
        let is_plain = data.fixed.is_empty() && data.clobbers.is_none() && !data.terminator;
        let is_sole = data.operands.split_first().is_some_and(|(result, inputs)| {
            result.access == Access::Write
                && self.writes[result.var][..] == [def]
                && inputs
                    .iter()
                    .all(|input| input.access == Access::Read && input.var != result.var)
        });
        require(is_plain && is_sole, "it does more than write a variable of its own")?;
        Ok(data.operands[0].var)
    }

    /// Proves that `def` would give at `at` what its result holds, if that holds anything.
    fn is_current(&self, def: Inst, at: Point, seen: &mut FxHashSet<(Inst, Point)>) -> Checked {
        let operands = &self.problem.insts[def].operands;
        // An input that is written once changes no more if that is in the entry block. In the block of
        // `def` and before it, `def` catches up with it at once.
        let is_settled = |input: &Operand| match self.writes[input.var][..] {
            [write] if write < def => {
                let block = self.before(write).0;
                let is_once =
                    block == self.problem.entry() && self.ends_before(block).next().is_none();
                let is_between =
                    at.0 == block && (write.as_u32() + 1..=def.as_u32()).contains(&at.1);
                is_once || (block == self.before(def).0 && !is_between)
            }
            _ => false,
        };
        let mut loose: SmallVec<[Var; 4]> =
            operands[1..].iter().filter(|o| !is_settled(o)).map(|o| o.var).collect();
        if loose.is_empty() {
            return Ok(());
        }
        loose.push(operands[0].var);
        let mut pending = vec![at];
        while let Some(at) = pending.pop() {
            if !seen.insert((def, at)) {
                continue;
            }
            match loose.iter().filter_map(|&var| self.last_write(var, at)).max() {
                Some(last) => require(last == def, "an input changes before its result is read")?,
                None => {
                    require(at.0 != self.problem.entry(), "its result is read before it has run")?;
                    pending.extend(self.ends_before(at.0));
                }
            }
        }
        Ok(())
    }

    fn extensions(
        &self,
        Extensions { added, relaxed, bypassed }: &Extensions,
    ) -> Result<(), Fault> {
        let upper = |inst: Inst| self.function.behaviours[inst].upper;
        let mut changed: SecondaryMap<Inst, Option<UpperHalf>> = SecondaryMap::new();
        for &inst in added {
            self.blame(inst, require(upper(inst) == UpperHalf::Extensible, "it cannot extend"))?;
            changed[inst] = Some(UpperHalf::Extension);
        }
        let mut seen = FxHashSet::default();
        for &inst in relaxed.iter().chain(bypassed) {
            self.blame(inst, require(upper(inst) == UpperHalf::Extension, "it is no extension"))?;
            // One that is relaxed still leaves zero, since it is proved to find it.
            let upper = |inst| changed[inst].unwrap_or(upper(inst));
            self.blame(inst, self.finds_zero(inst, upper, &mut seen))?;
        }
        let mut defs: SecondaryMap<Var, Option<Inst>> = SecondaryMap::new();
        for &inst in bypassed {
            self.blame(inst, self.sole_result(inst).map(|result| defs[result] = Some(inst)))?;
        }
        let mut seen = FxHashSet::default();
        for (reader, data) in self.problem.insts.iter().filter(|_| !bypassed.is_empty()) {
            for operand in data.operands.iter().filter(|operand| operand.access != Access::Write) {
                let Some(def) = defs[operand.var] else { continue };
                let takes_any = data.kind == InstKind::Plain
                    && operand.tied_to.is_none()
                    && upper(reader) != UpperHalf::Extension
                    && data
                        .operands
                        .iter()
                        .all(|o| o.access != Access::Write || defs[o.var].is_none());
                self.blame(reader, require(takes_any, "it cannot read another variable"))?;
                self.blame(def, self.is_current(def, self.before(reader), &mut seen))?;
            }
        }
        Ok(())
    }

    /// Proves that the upper half of the register of the source of `extension` is zero.
    fn finds_zero(
        &self,
        extension: Inst,
        upper: impl Fn(Inst) -> UpperHalf,
        seen: &mut FxHashSet<(Var, Point)>,
    ) -> Checked {
        let problem = self.problem;
        let Some(halves) = self.function.halves else {
            return require(false, "nothing has halves");
        };
        let mut pending = vec![(self.copied(extension, halves)?, self.before(extension))];
        while let Some((var, at)) = pending.pop() {
            if !seen.insert((var, at)) {
                continue;
            }
            let Some(write) = self.last_write(var, at) else {
                require(at.0 != problem.entry(), "its source may be undefined")?;
                pending.extend(self.ends_before(at.0).map(|end| (var, end)));
                continue;
            };
            let data = &problem.insts[write];
            if let UpperHalf::Zeroed | UpperHalf::Extension = upper(write) {
                let mut results =
                    data.operands.iter().filter(|o| o.var == var && o.access.writes());
                require(results.all(|o| halves.is_low(problem, o)), "its source is written whole")?;
            } else {
                require(data.kind == InstKind::Copy, "its source may have an upper half")?;
                pending.push((self.copied(write, halves)?, self.before(write)));
            }
        }
        Ok(())
    }

    /// The variable whose lower half `copy` copies, with or without the upper.
    fn copied(&self, copy: Inst, halves: Halves) -> Checked<Var> {
        let (problem, operands) = (self.problem, &self.problem.insts[copy].operands[..]);
        let is_copy = matches!(operands, [to, from] if to.access.writes() && from.access == Access::Read)
            && (operands.iter().all(|operand| halves.is_low(problem, operand))
                || operands.iter().all(|operand| halves.is_wide(problem, operand)));
        require(is_copy, "its source comes from a register of which nothing is known")?;
        Ok(operands[1].var)
    }
}
