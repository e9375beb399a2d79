//! Minimises from below, so that a true lower bound is known whenever it stops.
//!
//! It assumes that nothing in the objective is paid. Each time the solver names some of those
//! assumptions that cannot all hold, the bound rises by the least of their weights, and they are
//! replaced by "only one of these is paid". This is the core-guided search known as OLL. It suits a
//! sum of many parts that seldom interact, which a bound from above would tie together.

use std::collections::VecDeque;

use super::session::{Assignment, Atom, Outcome, Session};
use super::{Model, Term};
use crate::regalloc::solvers::Budget;

/// Heavy parts are settled first. Each stage admits weights this many times lighter.
const STAGE_RATIO: u64 = 16;

/// Something that costs `weight` if `paid` holds.
struct Charge {
    paid: Atom,
    weight: u64,
    /// What is charged next, and at what weight, once this may be paid.
    next: Option<(Successor, u64)>,
}

enum Successor {
    /// That a term reaches this value.
    Reaches(Term, i64),
    /// That two of a core are paid, and so on.
    Counts(VecDeque<Atom>),
}

pub struct CoreGuided {
    session: Session,
    charges: Vec<Charge>,
    /// Lighter charges are not yet assumed.
    threshold: u64,
    /// No solution below the cutoff has an objective below this.
    pub bound: u64,
    /// Whether more work could not raise the bound.
    pub is_finished: bool,
}

impl CoreGuided {
    pub fn new(model: &Model, budget: &Budget) -> Self {
        let heaviest = model.objective.iter().map(|&(weight, _)| weight).max().unwrap_or(0);
        let mut this = Self {
            session: Session::new(model, budget),
            charges: Vec::new(),
            threshold: heaviest / STAGE_RATIO,
            bound: *model.objective_range().start(),
            is_finished: false,
        };
        for &(weight, term) in &model.objective {
            this.charge(Successor::Reaches(term, model.range(term).start() + 1), weight);
        }
        this
    }

    /// Goes on until the bound meets `cutoff`, the budget ends, or it has a solution to offer. That
    /// is optimal if the search [is finished](Self::is_finished). The cutoff must never rise.
    pub fn resume(&mut self, cutoff: u64, budget: &Budget) -> Option<Assignment> {
        while !self.is_finished && self.bound < cutoff {
            let slack = cutoff - self.bound;
            for unaffordable in self.charges.extract_if(.., |charge| charge.weight >= slack) {
                self.session.clause(vec![!unaffordable.paid]);
            }
            self.charges.sort_by_key(|charge| std::cmp::Reverse(charge.weight));
            let count = self.charges.partition_point(|charge| charge.weight >= self.threshold);
            let assumptions: Vec<Atom> = self.charges[..count].iter().map(|c| !c.paid).collect();
            match self.session.solve(&assumptions, budget) {
                Outcome::Stopped => return None,
                Outcome::Refuted(core) if core.is_empty() => self.bound = cutoff,
                Outcome::Refuted(core) => self.relax(&core),
                Outcome::Found(found) => {
                    let next = self.charges.get(count).map(|charge| charge.weight / STAGE_RATIO);
                    self.is_finished = next.is_none() || found.objective == self.bound;
                    self.threshold = next.unwrap_or(0);
                    return Some(found);
                }
            }
        }
        self.is_finished = true;
        None
    }

    fn charge(&mut self, next: Successor, weight: u64) {
        let (paid, rest) = match next {
            Successor::Reaches(term, value) => {
                (Some(self.session.at_least(term, value)), Successor::Reaches(term, value + 1))
            }
            Successor::Counts(mut atoms) => (atoms.pop_front(), Successor::Counts(atoms)),
        };
        let paid = paid.filter(|&paid| paid != Atom::from(false));
        self.charges.extend(paid.map(|paid| Charge { paid, weight, next: Some((rest, weight)) }));
    }

    fn relax(&mut self, core: &[usize]) {
        let least = core.iter().map(|&place| self.charges[place].weight).min().unwrap_or(0);
        self.bound += least;
        let atoms: Vec<Atom> = core.iter().map(|&place| self.charges[place].paid).collect();
        for &place in core {
            self.charges[place].weight -= least;
            if let Some((next, weight)) = self.charges[place].next.take() {
                self.charge(next, weight);
            }
        }
        self.charges.retain(|charge| charge.weight > 0);
        let counts = self.count(&atoms);
        self.charge(Successor::Counts(counts.into_iter().skip(1).collect()), least);
        self.session.clause(atoms);
    }

    /// Atoms of which the `n`th holds if more than `n` of `atoms` do.
    fn count(&mut self, atoms: &[Atom]) -> Vec<Atom> {
        if atoms.len() == 1 {
            return atoms.to_vec();
        }
        let (left, right) = atoms.split_at(atoms.len() / 2);
        let with_zero = |counts: Vec<Atom>| [vec![Atom::from(true)], counts].concat();
        let (left, right) = (with_zero(self.count(left)), with_zero(self.count(right)));
        let sums: Vec<Atom> = atoms.iter().map(|_| self.session.fresh()).collect();
        for (i, &a) in left.iter().enumerate() {
            for (j, &b) in right.iter().enumerate().filter(|&(j, _)| i + j > 0) {
                self.session.clause(vec![!a, !b, sums[i + j - 1]]);
            }
        }
        sums
    }
}
