//! Proves that a copy or a second instance gives its readers the value that they had.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Checked, Fault, Point, Prover, require};
use crate::regalloc::problem::{Access, Effect, Inst, Operand, Recomputation, Snapshot, Var};

impl Prover<'_> {
    pub(super) fn snapshots(&self, snapshots: &[Snapshot]) -> Result<(), Fault> {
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
        require(self.is_open(readers[0]), "no code may precede the readers")?;
        Ok((block, first))
    }

    pub(super) fn recomputations(&self, recomputations: &[Recomputation]) -> Result<(), Fault> {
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
    pub(super) fn sole_result(&self, def: Inst) -> Checked<Var> {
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
    pub(super) fn is_current(
        &self,
        def: Inst,
        at: Point,
        seen: &mut FxHashSet<(Inst, Point)>,
    ) -> Checked {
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
}
