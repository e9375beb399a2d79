//! A constraint model as plain data, which Huub solves and MiniZinc can be given.

mod core_guided;
mod minizinc;
mod session;

use std::ops::{Not, RangeInclusive};

use smallvec::SmallVec;

pub use core_guided::CoreGuided;
pub use session::{Assignment, descend};

/// A Boolean variable or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lit(u32);

impl Lit {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    fn variable(self) -> usize {
        self.0 as usize / 2
    }

    fn is_negated(self) -> bool {
        self.0 % 2 == 1
    }
}

impl Not for Lit {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl From<bool> for Lit {
    fn from(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int(u32);

/// A literal counts as 0 or 1.
#[derive(Clone, Copy, Debug)]
pub enum Term {
    Int(Int),
    Lit(Lit),
}

/// How search first treats a variable. It takes the kinds in this order, and each in order of age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    Avoid,
    Prefer,
    /// It mostly follows from the others.
    Auxiliary,
}

/// If `condition` holds, the weighted sum of `terms` is at most `limit`.
struct Linear {
    condition: Lit,
    terms: Vec<(i64, Term)>,
    limit: i64,
}

/// If `present`, it holds `amount` of a resource for `duration` from `start`.
#[derive(Clone, Copy)]
pub struct Task {
    pub present: Lit,
    pub start: Int,
    pub duration: i64,
    pub amount: i64,
}

pub struct Model {
    /// For each Boolean variable. The first is the constant.
    hints: Vec<Hint>,
    ints: Vec<RangeInclusive<i64>>,
    clauses: Vec<SmallVec<[Lit; 4]>>,
    linears: Vec<Linear>,
    /// Each with its capacity.
    resources: Vec<(Vec<Task>, i64)>,
    /// A weighted sum to minimise. No term is negative.
    objective: Vec<(u64, Term)>,
}

impl Default for Model {
    fn default() -> Self {
        let (ints, clauses, linears, resources, objective) = Default::default();
        Self { hints: vec![Hint::Auxiliary], ints, clauses, linears, resources, objective }
    }
}

impl Model {
    pub fn bool(&mut self, hint: Hint) -> Lit {
        self.hints.push(hint);
        Lit(2 * (self.hints.len() as u32 - 1))
    }

    /// An empty range leaves the model with no solution.
    pub fn int(&mut self, range: RangeInclusive<i64>) -> Int {
        if range.is_empty() {
            self.clause([]);
        }
        self.ints.push(*range.start()..=*range.end().max(range.start()));
        Int(self.ints.len() as u32 - 1)
    }

    pub fn clause(&mut self, lits: impl IntoIterator<Item = Lit>) {
        let clause: SmallVec<_> = lits.into_iter().filter(|&lit| lit != Lit::FALSE).collect();
        if !clause.contains(&Lit::TRUE) {
            self.clauses.push(clause);
        }
    }

    /// A literal that holds exactly if one of `lits` does.
    pub fn any(&mut self, lits: impl IntoIterator<Item = Lit>) -> Lit {
        let lits: SmallVec<[Lit; 4]> = lits.into_iter().filter(|&lit| lit != Lit::FALSE).collect();
        match lits[..] {
            _ if lits.contains(&Lit::TRUE) => Lit::TRUE,
            [] => Lit::FALSE,
            [only] => only,
            _ => {
                let any = self.bool(Hint::Auxiliary);
                lits.iter().for_each(|&lit| self.clause([!lit, any]));
                self.clause(lits.into_iter().chain([!any]));
                any
            }
        }
    }

    pub fn all(&mut self, lits: impl IntoIterator<Item = Lit>) -> Lit {
        !self.any(lits.into_iter().map(Lit::not))
    }

    /// `count` literals, of which one holds if `condition` does, and otherwise none. Search tries
    /// them in order.
    pub fn choice(&mut self, condition: Lit, count: usize) -> Vec<Lit> {
        if count == 1 || condition == Lit::FALSE {
            return vec![condition; count];
        }
        let lits: Vec<Lit> = (0..count).map(|_| self.bool(Hint::Prefer)).collect();
        self.exactly_one(condition, &lits);
        lits
    }

    /// One of `lits` holds if `condition` does, and otherwise none.
    pub fn exactly_one(&mut self, condition: Lit, lits: &[Lit]) {
        /// Within a group every pair is excluded, and between groups their disjunctions are.
        const GROUP: usize = 6;
        self.clause(lits.iter().copied().chain([!condition]));
        if lits.len() > GROUP {
            let groups: Vec<Lit> = lits.chunks(GROUP).map(|_| self.bool(Hint::Auxiliary)).collect();
            lits.chunks(GROUP).zip(&groups).for_each(|(own, &group)| self.exactly_one(group, own));
            return self.exactly_one(condition, &groups);
        }
        for (index, &lit) in lits.iter().enumerate() {
            self.clause([!lit, condition]);
            lits[..index].iter().for_each(|&other| self.clause([!lit, !other]));
        }
    }

    pub fn at_most(&mut self, condition: Lit, terms: Vec<(i64, Term)>, limit: i64) {
        if condition != Lit::FALSE {
            self.linears.push(Linear { condition, terms, limit });
        }
    }

    /// If `condition` holds, `second` is at least `distance` above `first`.
    pub fn apart(&mut self, condition: Lit, first: Int, distance: i64, second: Int) {
        self.at_most(condition, vec![(1, Term::Int(first)), (-1, Term::Int(second))], -distance);
    }

    pub fn resource(&mut self, tasks: Vec<Task>, capacity: i64) {
        if tasks.iter().map(|task| task.amount).sum::<i64>() > capacity {
            self.resources.push((tasks, capacity));
        }
    }

    pub fn charge(&mut self, weight: u64, term: Term) {
        if weight > 0 && !matches!(term, Term::Lit(Lit::FALSE)) {
            self.objective.push((weight, term));
        }
    }

    /// In proportion to the time that it takes to build and load.
    pub fn size(&self) -> u64 {
        (self.clauses.len() + 4 * self.linears.len() + self.hints.len()) as u64
    }

    fn range(&self, term: Term) -> RangeInclusive<i64> {
        match term {
            Term::Int(int) => self.ints[int.0 as usize].clone(),
            Term::Lit(lit) => i64::from(lit == Lit::TRUE)..=i64::from(lit != Lit::FALSE),
        }
    }

    /// The objective's, going only by the ranges of its terms.
    fn objective_range(&self) -> RangeInclusive<u64> {
        let sum = |end: fn(&RangeInclusive<i64>) -> &i64| {
            let terms = self.objective.iter();
            terms.map(|&(weight, term)| weight * *end(&self.range(term)) as u64).sum()
        };
        sum(RangeInclusive::start)..=sum(RangeInclusive::end)
    }
}
