//! Coalesces variables that are live together only where they hold the same constant.
//!
//! Where a jump table leads into a chain of φs, LLVM sets each φ's variable before the jump. Its
//! coalescer then takes them to interfere, and all of them are kept until the jump is made.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::survey::{Survey, step_back};
use crate::regalloc::analysis::liveness::LiveSet;
use crate::regalloc::analysis::union_find::UnionFind;
use crate::regalloc::problem::{Block, Inst, InstKind, Problem, Revisable, Revision, Var};

/// A variable with more writes is not looked into, which keeps the time linear.
const MAX_WRITES: usize = 16;
/// The proof takes time quadratic in this.
const MAX_MEMBERS: usize = 4096;

/// By variable: the number of its group.
type Membership = SecondaryMap<Var, Option<usize>>;

pub fn propose(function: &Revisable, survey: &Survey) -> Option<Revision> {
    let problem = &*function.problem;
    let (mut groups, mut membership) = (related(problem, survey), Membership::new());
    for (&number, group) in &groups {
        group.iter().for_each(|&member| membership[member] = Some(number));
    }
    let writes = groups.values().flatten().flat_map(|&member| &survey.writers[member]);
    let mut live = LiveSet::default();
    for block in writes.map(|&write| survey.block(write)).sorted().dedup() {
        live.reset(survey.live_out(block));
        for number in interfering(problem, block, &membership, &mut live) {
            groups.remove(&number);
        }
    }
    groups.retain(|_, group| {
        group.len() <= MAX_MEMBERS && group.iter().all(|&member| survey.is_followed(member))
    });
    (!groups.is_empty()).then(|| Revision::Merge(groups.into_values().collect()))
}

/// Groups the two ends of each copy, if some block sets both to one constant.
fn related(problem: &Problem, survey: &Survey) -> BTreeMap<usize, Vec<Var>> {
    let constants = |var: Var| {
        let writes = survey.writers[var].iter().take(MAX_WRITES);
        let kinds = writes.map(|&write| (survey.block(write), problem.insts[write].kind));
        kinds.filter(|(_, kind)| matches!(kind, InstKind::Constant(_)))
    };
    let ends = |inst: Inst| {
        let (to, from) = problem.renaming(inst)?;
        let [to, from] = [to, from].map(|index| problem.insts[inst].operands[index].var);
        (to != from && constants(to).any(|own| constants(from).contains(&own)))
            .then_some([to, from])
    };
    let copies: Vec<[Var; 2]> = problem.insts.keys().filter_map(ends).collect();
    let (mut sets, mut groups) = (UnionFind::new(problem.vars.len()), BTreeMap::<_, Vec<_>>::new());
    copies.iter().for_each(|[to, from]| sets.unite(to.index(), from.index()));
    for var in copies.into_iter().flatten().sorted().dedup() {
        groups.entry(sets.find(var.index())).or_default().push(var);
    }
    groups
}

/// A group, on the way back through a block.
#[derive(Default)]
struct State {
    live: i32,
    /// The constant that has been written over the members that are live, which must hold it already.
    owed: Option<InstKind>,
}

/// The groups whose members differ while both are live. `live` starts as what is live out of `block`.
fn interfering(
    problem: &Problem,
    block: Block,
    membership: &Membership,
    live: &mut LiveSet<Var>,
) -> Vec<usize> {
    let (mut states, mut found) = (FxHashMap::<usize, State>::default(), Vec::new());
    for group in live.members().iter().filter_map(|&var| membership[var]) {
        states.entry(group).or_default().live += 1;
    }
    for inst in problem.blocks[block].insts().rev() {
        let data = &problem.insts[inst];
        let results = || data.operands.iter().filter(|operand| operand.access.writes());
        for result in results() {
            let Some(group) = membership[result.var] else { continue };
            let state = states.entry(group).or_default();
            let others = state.live - i32::from(live.contains(result.var));
            let source = problem.renaming(inst).map(|(_, from)| data.operands[from].var);
            let is_source = |var: Var| {
                var != result.var && membership[var] == Some(group) && live.contains(var)
            };
            let is_harmless = state.owed.is_none_or(|owed| owed == data.kind)
                && !data.operands.iter().any(|operand| operand.early)
                && results().filter(|other| membership[other.var] == Some(group)).count() == 1
                && match data.kind {
                    InstKind::Constant(_) => {
                        state.owed = (others > 0).then_some(data.kind);
                        true
                    }
                    _ => others == i32::from(source.is_some_and(is_source)),
                };
            found.extend((!is_harmless).then_some(group));
        }
        step_back(live, data, |var, change| {
            if let Some(group) = membership[var] {
                states.entry(group).or_default().live += change;
            }
        });
    }
    found.extend(states.iter().filter(|(_, state)| state.owed.is_some()).map(|(&group, _)| group));
    found
}
