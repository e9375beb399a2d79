//! Proves that an upper half is zero without its extension.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::{Checked, Fault, Point, Prover, require};
use crate::regalloc::problem::{Access, Extensions, Halves, Inst, InstKind, UpperHalf, Var};

impl Prover<'_> {
    pub(super) fn extensions(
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
