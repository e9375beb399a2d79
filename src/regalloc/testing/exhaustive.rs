//! The optimum of a tiny block, by trying every order and every step from every state.
//!
//! It knows nothing of any allocator. Its problems are those of [`tiny`](super::random::tiny).

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use cranelift_entity::EntityRef;

use crate::regalloc::cost::Cost;
use crate::regalloc::problem::{
    Class, Inst, InstData, InstKind, Location, Problem, Reg, Site, Slot, Step, UnitSet, Var,
};

/// The price of some steps at a site, if these units are live after them.
pub type Price<'a> = &'a dyn Fn(Site, &[Step], UnitSet) -> Cost;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    done: BTreeSet<Inst>,
    /// Where the current values of variables are. Each has a slot of its own.
    held: BTreeMap<Location, Var>,
}

/// If `has_memory`, what a step costs depends on those before it.
pub fn optimum(problem: &Problem, price: Price, has_memory: bool) -> Cost {
    let site = Site::Block(problem.entry());
    let mut paths = vec![(State::default(), Vec::new())];
    let mut queue = BinaryHeap::from([Reverse((0, 0))]);
    let mut seen = BTreeSet::new();
    while let Some(Reverse((cost, path))) = queue.pop() {
        let (state, steps) = paths[path].clone();
        if state.done.len() == problem.insts.len() {
            return cost;
        }
        // What the past means to the future: when each register is ready, and the next slot.
        let registers = problem.machine.classes[Class::new(0)].order.iter();
        let waits = registers.map(|&reg| price(site, &steps, problem.machine.units(reg)));
        let tail = (0..3)
            .map(|n| price(site, &[steps.clone(), probe(problem, n)].concat(), UnitSet::EMPTY));
        let past: Vec<Cost> = if has_memory {
            waits.chain(tail).map(|later| later - cost).collect()
        } else {
            Vec::new()
        };
        if !seen.insert((state.clone(), past)) {
            continue;
        }
        for (next, step) in
            transfers(problem, &state).into_iter().chain(instructions(problem, &state))
        {
            let steps = [&steps[..], &[step]].concat();
            queue.push(Reverse((price(site, &steps, UnitSet::EMPTY), paths.len())));
            paths.push((next, steps));
        }
    }
    panic!("a tiny problem has an allocation")
}

/// Steps that wait for nothing but slots or for the memory unit.
fn probe(problem: &Problem, kind: usize) -> Vec<Step> {
    let (class, spare) = (Class::new(0), problem.machine.registers.keys().next_back().unwrap());
    let reload = Step::Reload { class, to: spare, from: Slot::new(0) };
    let other = problem.machine.classes[Class::new(3)].order[0];
    vec![if kind == 0 { reload } else { Step::Move { class, to: spare, from: other } }; kind.max(1)]
}

fn slot(var: Var) -> Location {
    Location::Slot(Slot::new(var.index()))
}

fn registers(problem: &Problem) -> impl Iterator<Item = Location> {
    problem.machine.classes[Class::new(0)].order.iter().map(|&reg: &Reg| Location::Register(reg))
}

fn transfers(problem: &Problem, state: &State) -> Vec<(State, Step)> {
    let mut all = Vec::new();
    for (&from, &var) in &state.held {
        for to in
            registers(problem).chain([slot(var)]).filter(|to| state.held.get(to) != Some(&var))
        {
            let mut next = state.clone();
            next.held.insert(to, var);
            all.extend(Step::transfer(Class::new(0), to, from).map(|step| (next, step)));
        }
    }
    all
}

fn is_ready(problem: &Problem, state: &State, inst: Inst) -> bool {
    let clashes = |earlier: Inst| {
        let Some(timing) = &problem.timing else { return true };
        let ([a, b], [x, y]) = (
            [earlier, inst].map(|i| &problem.insts[i]),
            [earlier, inst].map(|i| &timing.effects[i]),
        );
        let mut pairs = a.operands.iter().flat_map(|p| b.operands.iter().map(move |q| (p, q)));
        pairs.any(|(p, q)| p.var == q.var && (p.access.writes() || q.access.writes()))
            || x.is_barrier
            || y.is_barrier
            || (((x.stores && (y.loads || y.stores)) || (x.loads && y.stores))
                && !timing.are_apart(earlier, inst))
    };
    let mut earlier = problem.insts.keys().take(inst.index());
    !state.done.contains(&inst)
        && earlier.all(|other| state.done.contains(&other) || !clashes(other))
}

fn instructions(problem: &Problem, state: &State) -> Vec<(State, Step)> {
    let mut all = Vec::new();
    for (inst, data) in problem.insts.iter().filter(|&(inst, _)| is_ready(problem, state, inst)) {
        assert_eq!(data.kind, InstKind::Plain);
        let mut choices = vec![Vec::new()];
        for operand in &data.operands {
            let allowed = operand
                .allowed
                .iter()
                .map(|at| Location::Register(problem.machine.member(Class::new(0), at)));
            let mut places: Vec<Location> = allowed.chain([slot(operand.var)]).collect();
            places.retain(|place| {
                !operand.access.reads() || state.held.get(place) == Some(&operand.var)
            });
            choices = choices
                .iter()
                .flat_map(|known| places.iter().map(|&place| [&known[..], &[place]].concat()))
                .collect();
        }
        for locations in choices.into_iter().filter(|locations| is_legal(data, locations)) {
            let mut next = state.clone();
            next.done.insert(inst);
            for (operand, &place) in
                data.operands.iter().zip(&locations).filter(|(o, _)| o.access.writes())
            {
                next.held.retain(|_, var| *var != operand.var);
                next.held.insert(place, operand.var);
            }
            let waiting = problem.insts.iter().filter(|(inst, _)| !next.done.contains(inst));
            let named: BTreeSet<Var> =
                waiting.flat_map(|(_, data)| &data.operands).map(|o| o.var).collect();
            next.held.retain(|_, var| named.contains(var));
            all.push((next, Step::Inst { inst, locations: locations.into(), commuted: false }));
        }
    }
    all
}

fn is_legal(data: &InstData, locations: &[Location]) -> bool {
    let folded = (0..locations.len()).filter(|&index| locations[index].register().is_none());
    let folded = folded.fold(0, |set, index| set | 1 << index);
    (folded == 0 || data.folds.contains(&folded))
        && data.ties(false).all(|(write, read)| locations[write] == locations[read])
}
