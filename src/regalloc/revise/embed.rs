//! Computes a value in its place in a tuple, so that it need not be copied there.
//!
//! Unless LLVM follows a tuple's registers one by one, it takes the whole to be live from the first
//! write, and to interfere with the values that are to fill the rest.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::survey::Survey;
use crate::regalloc::problem::{
    Access, Block, Effect, Inst, Operand, Problem, Revisable, Revision, Var,
};

/// A tuple with more writes and reads is left alone, which keeps the time linear.
const MAX_MENTIONS: usize = 256;
/// How many instructions the first write of a tuple may pass.
const REACH: usize = 32;

/// Puts the first write of a tuple before those of the values that are to fill it, which it would undo.
pub fn propose_order(function: &Revisable, survey: &Survey) -> Option<Revision> {
    let problem = &*function.problem;
    let mut parts: BTreeMap<Var, Vec<Var>> = BTreeMap::new();
    for copy in copies(function) {
        let operands = &problem.insts[copy].operands;
        parts.entry(operands[0].var).or_default().push(operands[1].var);
    }
    let mut orders: BTreeMap<Block, Vec<Inst>> = BTreeMap::new();
    for (&tuple, parts) in &parts {
        let starts_tuple = |&&inst: &&Inst| {
            problem.insts[inst].operands.iter().any(|o| (o.var, o.access) == (tuple, Access::Write))
        };
        for &start in survey.writers[tuple].iter().take(MAX_MENTIONS).filter(starts_tuple) {
            let block = survey.block(start);
            let order =
                orders.entry(block).or_insert_with(|| problem.blocks[block].insts().collect());
            // Moving others has only put it later.
            let first = (start.as_u32() - problem.blocks[block].insts.start) as usize;
            let Some(place) =
                order[first..].iter().position(|&inst| inst == start).map(|place| first + place)
            else {
                continue;
            };
            let passable = (0..place)
                .rev()
                .take(REACH)
                .take_while(|&earlier| can_pass(function, start, order[earlier]));
            let makes_part = |&earlier: &usize| {
                problem.insts[order[earlier]]
                    .operands
                    .iter()
                    .any(|o| o.access.writes() && parts.contains(&o.var))
            };
            if let Some(earliest) = passable.filter(makes_part).last() {
                order[earliest..=place].rotate_right(1);
            }
        }
    }
    orders.retain(|_, order| !order.is_sorted());
    (!orders.is_empty()).then(|| Revision::Reorder(orders.into_iter().collect()))
}

fn can_pass(function: &Revisable, inst: Inst, earlier: Inst) -> bool {
    let [own, other] = [inst, earlier].map(|inst| &function.problem.insts[inst]);
    let is_movable = |inst: Inst| {
        !function.is_barrier(inst) && function.behaviours[inst].effect != Effect::Stores
    };
    let depends = |a: &Operand| {
        other.operands.iter().any(|b| a.var == b.var && (a.access.writes() || b.access.writes()))
    };
    is_movable(inst)
        && is_movable(earlier)
        && own.fixed.is_empty()
        && !own.operands.iter().any(depends)
}

fn copies<'a>(function: &'a Revisable) -> impl Iterator<Item = Inst> + 'a {
    function.problem.insts.keys().filter(|&inst| function.behaviours[inst].fills_tuple)
}

pub fn propose(function: &Revisable, survey: &Survey) -> Option<Revision> {
    let problem = &*function.problem;
    let [mut is_part, mut is_tuple] = [(); 2].map(|()| SecondaryMap::<Var, bool>::new());
    let mut chosen = Vec::new();
    for copy in copies(function) {
        let [to, from] = problem.insts[copy].operands[..] else { continue };
        if !is_part[from.var]
            && !is_tuple[from.var]
            && !is_part[to.var]
            && can_embed(problem, survey, copy, to, from.var)
        {
            (is_part[from.var], is_tuple[to.var]) = (true, true);
            chosen.push(copy);
        }
    }
    (!chosen.is_empty()).then_some(Revision::Embed(chosen))
}

/// Takes the usual case: only `copy` fills its part, and the tuple is live wherever the value is made.
fn can_embed(problem: &Problem, survey: &Survey, copy: Inst, to: Operand, part: Var) -> bool {
    let (machine, tuple) = (&*problem.machine, to.var);
    let mentions = |var: Var| {
        let insts = survey.writers[var].iter().chain(&survey.readers[var]);
        insts.flat_map(move |&inst| {
            problem.insts[inst]
                .operands
                .iter()
                .filter(move |o| o.var == var)
                .map(move |o| (inst, o))
        })
    };
    let lanes =
        |operand: &Operand| operand.sub.map_or(u64::MAX, |sub| machine.sub_indices[sub].lanes);
    let is_renamable = |(inst, operand): (Inst, &Operand)| {
        let accepts = |reg| machine.is_among(problem.vars[part].class, operand.allowed, reg);
        let mut tuples = machine.members(problem.vars[tuple].class, to.allowed);
        let joins_in = || {
            survey.is_live_before(tuple, inst)
                && survey.writers[tuple].binary_search(&inst).is_err()
        };
        operand.sub.is_none()
            && tuples.any(|reg| machine.part(reg, to.sub).is_some_and(accepts))
            && !problem.insts[inst].operands.iter().any(|operand| operand.early)
            && (!operand.access.writes() || joins_in())
    };
    let is_harmless = |(inst, operand): (Inst, &Operand)| match operand.access {
        Access::Write => !survey.is_live_after(part, inst),
        _ if lanes(operand) & lanes(&to) == 0 => true,
        Access::Update => inst == copy,
        Access::Read => follows_copy(problem, survey, copy, part, inst),
        Access::Undef => true,
    };
    tuple != part
        && survey.writers[tuple].len() + survey.readers[tuple].len() <= MAX_MENTIONS
        && [tuple, part].into_iter().all(|var| survey.is_followed(var))
        && mentions(part).all(is_renamable)
        && mentions(tuple).all(is_harmless)
}

/// Whether `copy` comes after each write of `part` on the way to `reader`.
fn follows_copy(problem: &Problem, survey: &Survey, copy: Inst, part: Var, reader: Inst) -> bool {
    const MAX_BLOCKS: usize = 16;
    let (mut pending, mut seen) =
        (vec![(survey.block(reader), reader.as_u32())], FxHashSet::default());
    while let Some((block, end)) = pending.pop() {
        let (span, writers) = (problem.blocks[block].insts.start..end, &survey.writers[part]);
        let write = writers[..writers.partition_point(|write| write.as_u32() < end)].last();
        let last =
            write.into_iter().chain([&copy]).filter(|inst| span.contains(&inst.as_u32())).max();
        match last {
            Some(&last) if last == copy => {}
            None if seen.contains(&block) => {}
            None if seen.len() < MAX_BLOCKS => {
                seen.insert(block);
                pending.extend(
                    problem.predecessors(block).map(|from| (from, problem.blocks[from].insts.end)),
                );
            }
            _ => return false,
        }
    }
    true
}
