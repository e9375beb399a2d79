//! Which of a run of instructions must precede which. Time and memory are quadratic in its length.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::regalloc::problem::{Inst, Problem, StateAccess, Timing, UnitSet, Var};

/// Instructions go by their places in the run.
pub struct Dependences {
    /// For each, all that must come before it, directly or not.
    ancestors: Vec<FixedBitSet>,
}

/// Something that instructions read and write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Store {
    Var(Var),
    Unit(usize),
    State(u32),
}

impl Dependences {
    /// `live_out` is the fixed units that are read later. Without timing, the order is fixed.
    pub fn of(problem: &Problem, insts: &[Inst], live_out: UnitSet) -> Self {
        let mut this =
            Self { ancestors: vec![FixedBitSet::with_capacity(insts.len()); insts.len()] };
        let Some(timing) = &problem.timing else {
            (0..insts.len()).for_each(|place| this.ancestors[place].insert_range(..place));
            return this;
        };
        let mut history: FxHashMap<Store, Vec<(usize, StateAccess)>> = FxHashMap::default();
        let mut last_barrier = None;
        for (place, accesses) in accesses(problem, timing, insts, live_out).into_iter().enumerate()
        {
            let inst = insts[place];
            let is_barrier = timing.is_barrier(problem, inst);
            for (earlier, &other) in insts[..place].iter().enumerate() {
                if is_barrier || last_barrier == Some(earlier) || may_alias(timing, other, inst) {
                    this.add(earlier, place);
                }
            }
            last_barrier = is_barrier.then_some(place).or(last_barrier);
            for (store, access) in accesses {
                let history = history.entry(store).or_default();
                for &(earlier, other) in history.iter().filter(|known| known.0 != place) {
                    if access != other || access == StateAccess::Write {
                        this.add(earlier, place);
                    }
                }
                history.push((place, access));
            }
        }
        this
    }

    pub fn precedes(&self, first: usize, second: usize) -> bool {
        self.ancestors[second].contains(first)
    }

    /// An order of all, from one of those that are `kept`. Each other goes just before the first that
    /// depends on it.
    pub fn complete(&self, kept: impl Iterator<Item = usize>) -> Vec<usize> {
        let (mut waiting, mut order) = (Vec::from_iter(0..self.ancestors.len()), Vec::new());
        for next in kept {
            let is_due = |&mut place: &mut usize| place == next || self.precedes(place, next);
            order.extend(waiting.extract_if(.., is_due));
        }
        order.extend(waiting);
        order
    }

    fn add(&mut self, first: usize, second: usize) {
        if !self.precedes(first, second) {
            let (earlier, later) = self.ancestors.split_at_mut(second);
            later[0].union_with(&earlier[first]);
            later[0].insert(first);
        }
    }
}

fn may_alias(timing: &Timing, a: Inst, b: Inst) -> bool {
    let both = [&timing.effects[a], &timing.effects[b]];
    both.iter().all(|effects| effects.loads || effects.stores)
        && both.iter().any(|effects| effects.stores)
        && !timing.are_apart(a, b)
}

fn accesses(
    problem: &Problem,
    timing: &Timing,
    insts: &[Inst],
    mut live: UnitSet,
) -> Vec<Vec<(Store, StateAccess)>> {
    let machine = &*problem.machine;
    let mut all = vec![Vec::new(); insts.len()];
    for (&inst, accesses) in insts.iter().zip(&mut all).rev() {
        let data = &problem.insts[inst];
        for operand in data.operands.iter().filter(|o| o.access.reads() || o.access.writes()) {
            let writes = operand.access.writes();
            let access = if writes { StateAccess::Write } else { StateAccess::Read };
            accesses.push((Store::Var(operand.var), access));
        }
        let (reads, writes) = (data.fixed_reads(machine), data.fixed_writes(machine));
        for (units, access) in [
            (reads, StateAccess::Read),
            (writes & live, StateAccess::Write),
            (writes - live, StateAccess::Spoil),
        ] {
            accesses.extend(units.iter().map(|unit| (Store::Unit(unit), access)));
        }
        live = (live - writes) | reads;
        let state = timing.effects[inst].state.iter();
        accesses.extend(state.map(|&(piece, access)| (Store::State(piece), access)));
    }
    all
}
