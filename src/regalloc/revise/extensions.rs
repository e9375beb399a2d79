//! Removes zero extensions of values whose upper half is zero already.
//!
//! On x86-64 nearly every 32-bit instruction zeroes the upper half of its result's register, but
//! instruction selection sees one block, and extends again whatever comes from another. Where a value
//! does start without its zeros, as an argument does, it may be cheaper to extend it there.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::survey::Survey;
use crate::regalloc::analysis::union_find::UnionFind;
use crate::regalloc::problem::{
    Access, Extensions, Frequency, Halves, Inst, InstKind, Revisable, Revision, UpperHalf, Var,
};

/// A copy often vanishes and an extension never does, so each new one must stand to save this many.
const MARGIN: Frequency = 2;

pub fn propose(function: &Revisable, survey: &Survey) -> Option<Revision> {
    let (problem, halves) = (&*function.problem, function.halves?);
    let finder = Finder { function, survey, halves };
    let extensions = problem
        .insts
        .keys()
        .filter(|&inst| function.behaviours[inst].upper == UpperHalf::Extension);
    let mut extensions: Vec<(Inst, Var)> =
        extensions.filter_map(|inst| Some((inst, finder.source(inst)?))).collect();
    if extensions.is_empty() {
        return None;
    }
    let mut is_dirty = finder.dirty(|_| false);
    let added = finder.worth_adding(&extensions, &is_dirty);
    if !added.is_empty() {
        is_dirty = finder.dirty(|inst| added.binary_search(&inst).is_ok());
    }
    extensions.retain(|&(_, source)| !is_dirty[source]);
    let extensions: Vec<Inst> = extensions.into_iter().map(|(inst, _)| inst).collect();
    let (bypassed, relaxed) = extensions.iter().partition(|&&inst| finder.can_bypass(inst));
    (!extensions.is_empty()).then_some(Revision::Extensions(Extensions {
        added,
        relaxed,
        bypassed,
    }))
}

struct Finder<'a> {
    function: &'a Revisable<'a>,
    survey: &'a Survey,
    halves: Halves,
}

impl Finder<'_> {
    /// The variable from which a copy or an extension takes its lower half, or both halves.
    fn source(&self, inst: Inst) -> Option<Var> {
        let (problem, halves) = (&*self.function.problem, self.halves);
        let [to, from] = &problem.insts[inst].operands[..] else { return None };
        let is_alike = (halves.is_low(problem, to) && halves.is_low(problem, from))
            || (halves.is_wide(problem, to) && halves.is_wide(problem, from));
        (is_alike && to.access.writes() && from.access == Access::Read).then_some(from.var)
    }

    fn copied(&self, inst: Inst) -> Option<Var> {
        self.source(inst).filter(|_| self.function.problem.insts[inst].kind == InstKind::Copy)
    }

    /// The variables whose upper half may be other than zero, if the copies that pass `extends` were
    /// extensions.
    fn dirty(&self, extends: impl Fn(Inst) -> bool) -> SecondaryMap<Var, bool> {
        let problem = &*self.function.problem;
        let zeroes = |inst| match self.function.behaviours[inst].upper {
            UpperHalf::Zeroed | UpperHalf::Extension => true,
            UpperHalf::Extensible => extends(inst),
            UpperHalf::Unknown => false,
        };
        let mut pending = [self.survey.live_in(problem.entry()), self.survey.overlong()].concat();
        for (inst, data) in problem.insts.iter().filter(|&(inst, _)| self.copied(inst).is_none()) {
            let results = data.operands.iter().filter(|operand| operand.access.writes());
            let dirty =
                results.filter(|result| !(zeroes(inst) && self.halves.is_low(problem, result)));
            pending.extend(dirty.map(|result| result.var));
        }
        let mut is_dirty = SecondaryMap::with_capacity(problem.vars.len());
        while let Some(var) = pending.pop() {
            if !std::mem::replace(&mut is_dirty[var], true) {
                let copies = self.survey.readers[var]
                    .iter()
                    .filter(|&&inst| self.copied(inst).is_some() && !zeroes(inst));
                pending.extend(copies.map(|&inst| problem.insts[inst].operands[0].var));
            }
        }
        is_dirty
    }

    /// The copies to make extensions of, in order. Variables that copies join are decided together.
    fn worth_adding(
        &self,
        extensions: &[(Inst, Var)],
        is_dirty: &SecondaryMap<Var, bool>,
    ) -> Vec<Inst> {
        let problem = &*self.function.problem;
        if !extensions.iter().any(|&(_, source)| is_dirty[source]) {
            return Vec::new();
        }
        let result = |inst: Inst| problem.insts[inst].operands[0].var;
        let stays_dirty = self.dirty(|_| true);
        let is_candidate = |&inst: &Inst| {
            self.function.behaviours[inst].upper == UpperHalf::Extensible
                && !stays_dirty[result(inst)]
                && self.copied(inst).is_none_or(|source| is_dirty[source])
        };
        let mut candidates: Vec<Inst> = problem.insts.keys().filter(is_candidate).collect();
        let mut groups = UnionFind::default();
        problem.vars.keys().for_each(|_| _ = groups.add());
        for inst in problem.insts.keys().filter(|inst| candidates.binary_search(inst).is_err()) {
            if let Some(source) =
                self.copied(inst).filter(|&var| is_dirty[var] && !stays_dirty[result(inst)])
            {
                groups.unite(source.index(), result(inst).index());
            }
        }
        let mut balance = vec![0; problem.vars.len()];
        let runs = |inst| self.survey.frequency(problem, inst) as i64;
        for &(inst, source) in
            extensions.iter().filter(|&&(_, var)| is_dirty[var] && !stays_dirty[var])
        {
            balance[groups.find(source.index())] += runs(inst);
        }
        for &inst in &candidates {
            balance[groups.find(result(inst).index())] -= MARGIN as i64 * runs(inst);
        }
        candidates.retain(|&inst| balance[groups.find(result(inst).index())] > 0);
        candidates
    }

    /// Whether every reader of the result of `extension` can take the source instead.
    fn can_bypass(&self, extension: Inst) -> bool {
        let problem = &*self.function.problem;
        let Some(result) = self.survey.sole_result(problem, extension) else { return false };
        let takes_any = |&reader: &Inst| {
            let data = &problem.insts[reader];
            data.kind == InstKind::Plain
                && self.function.behaviours[reader].upper != UpperHalf::Extension
                && data
                    .operands
                    .iter()
                    .all(|operand| operand.var != result || operand.tied_to.is_none())
        };
        problem.vars[result].class == self.halves.wide
            && self.survey.is_steady(problem, extension)
            && self.survey.readers[result].iter().all(takes_any)
    }
}
