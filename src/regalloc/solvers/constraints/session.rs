//! A model loaded into Huub. No other file names that crate.

use std::cmp::Reverse;
use std::num::NonZero;

use huub::actions::{IntDecisionActions, IntInspectionActions};
use huub::constraints::cumulative::CumulativeTimeTable;
use huub::constraints::int_linear::IntLinearLessEqImpBounds;
use huub::solver::{
    Decision, IntLitMeaning, LiteralStrategy, SearchStrategy, Solver, Status, TerminationSignal,
    Valuation, View,
};

use super::{Hint, Int, Lit, Model, Task, Term};
use crate::regalloc::solvers::Budget;

/// One unit of work is what the solver does between two looks at its budget. So is loading this
/// much of a model's size.
const SIZE_PER_WORK: u64 = 100;
/// A wider integer gets its literals only as search needs them.
const MAX_EAGER_RANGE: i64 = 48;

/// The value of every variable in one solution.
pub struct Assignment {
    bools: Vec<bool>,
    ints: Vec<i64>,
    pub objective: u64,
}

impl Assignment {
    pub fn holds(&self, lit: Lit) -> bool {
        self.bools[lit.variable()] != lit.is_negated()
    }

    pub fn value(&self, int: Int) -> i64 {
        self.ints[int.0 as usize]
    }
}

/// A literal of the solver's own.
pub type Atom = View<bool>;

pub enum Outcome {
    Found(Assignment),
    /// The places of some assumptions that cannot all hold.
    Refuted(Vec<usize>),
    Stopped,
}

pub struct Session {
    solver: Solver,
    bools: Vec<Atom>,
    ints: Vec<View<i64>>,
    objective: Vec<(u64, Term)>,
    is_refuted: bool,
}

impl Session {
    pub fn new(model: &Model, budget: &Budget) -> Self {
        budget.spend(model.size() / SIZE_PER_WORK);
        let mut solver = Solver::default();
        solver.set_search_strategy(SearchStrategy::Sat);
        // The solver starts with its newest variable, and tries it true.
        let ints = (model.ints.iter())
            .map(|range| {
                let is_eager = range.end() - range.start() <= MAX_EAGER_RANGE;
                let literals =
                    if is_eager { LiteralStrategy::Eager } else { LiteralStrategy::Lazy };
                solver.new_int_decision(range.clone()).order_literals(literals).view()
            })
            .collect();
        let mut bools = vec![Atom::from(true); model.hints.len()];
        let mut order: Vec<usize> = (1..bools.len()).collect();
        order.sort_by_key(|&variable| Reverse((model.hints[variable], variable)));
        for variable in order {
            let atom = Atom::from(solver.new_bool_decision());
            bools[variable] = if model.hints[variable] == Hint::Prefer { atom } else { !atom };
        }
        let objective = model.objective.clone();
        let mut this = Self { solver, bools, ints, objective, is_refuted: false };
        for linear in &model.linears {
            this.at_most(this.atom(linear.condition), &linear.terms, linear.limit);
        }
        model.resources.iter().for_each(|(tasks, capacity)| this.resource(tasks, *capacity));
        for clause in &model.clauses {
            this.clause(clause.iter().map(|&lit| this.atom(lit)).collect());
        }
        this
    }

    pub fn fresh(&mut self) -> Atom {
        !Atom::from(self.solver.new_bool_decision())
    }

    pub fn clause(&mut self, atoms: Vec<Atom>) {
        self.is_refuted |= self.solver.add_clause(atoms).is_err();
    }

    pub fn at_least(&mut self, term: Term, value: i64) -> Atom {
        self.view(term).lit(&mut self.solver, IntLitMeaning::GreaterEq(value))
    }

    pub fn solve(&mut self, assumptions: &[Atom], budget: &Budget) -> Outcome {
        if self.is_refuted {
            return Outcome::Refuted(Vec::new());
        }
        if let Some(place) = assumptions.iter().position(|&atom| atom == Atom::from(false)) {
            return Outcome::Refuted(vec![place]);
        }
        if budget.is_spent() {
            return Outcome::Stopped;
        }
        budget.spend(1);
        let budget = budget.clone();
        self.solver.set_terminate_callback(Some(move || {
            budget.spend(1);
            if budget.is_spent() {
                TerminationSignal::Terminate
            } else {
                TerminationSignal::Continue
            }
        }));
        let (mut found, mut core) = (None, Vec::new());
        let status = self.solver.solve_assuming(
            assumptions.iter().copied(),
            |solution| {
                let bools = self.bools.iter().map(|atom| atom.val(solution)).collect();
                let ints = self.ints.iter().map(|int| Valuation::val(int, solution)).collect();
                found = Some(Assignment { bools, ints, objective: 0 });
            },
            |failure| core.extend((0..assumptions.len()).filter(|&i| failure.fail(assumptions[i]))),
        );
        let Some(found) = found else {
            return if status == Status::Unknown {
                Outcome::Stopped
            } else {
                Outcome::Refuted(core)
            };
        };
        let price = |&(weight, term): &(u64, Term)| match term {
            Term::Int(int) => weight * found.value(int) as u64,
            Term::Lit(lit) => weight * u64::from(found.holds(lit)),
        };
        Outcome::Found(Assignment { objective: self.objective.iter().map(price).sum(), ..found })
    }

    fn atom(&self, lit: Lit) -> Atom {
        let atom = self.bools[lit.variable()];
        if lit.is_negated() { !atom } else { atom }
    }

    fn view(&self, term: Term) -> View<i64> {
        match term {
            Term::Int(int) => self.ints[int.0 as usize],
            Term::Lit(lit) => self.atom(lit).into(),
        }
    }

    fn scaled(&self, factor: i64, term: Term) -> Option<View<i64>> {
        NonZero::new(factor).map(|factor| self.view(term) * factor)
    }

    /// Only before the first search, since Huub simplifies it by the values that it last held.
    fn at_most(&mut self, condition: Atom, terms: &[(i64, Term)], limit: i64) {
        let views: Vec<_> =
            terms.iter().filter_map(|&(factor, term)| self.scaled(factor, term)).collect();
        let (least, most) = views.iter().fold((0, 0), |(least, most), view| {
            let (low, high) = view.bounds(&self.solver);
            (least + low, most + high)
        });
        if least > limit {
            self.clause(vec![!condition]);
        } else if most > limit {
            IntLinearLessEqImpBounds::<_, _, Decision<bool>>::post(
                &mut self.solver,
                views,
                limit,
                condition,
            );
        }
    }

    fn resource(&mut self, tasks: &[Task], capacity: i64) {
        let starts = tasks.iter().map(|task| self.view(Term::Int(task.start))).collect();
        let durations = tasks.iter().map(|task| task.duration).collect();
        let amount =
            |task: &Task| self.scaled(task.amount, Term::Lit(task.present)).unwrap_or(0.into());
        let amounts = tasks.iter().map(amount).collect();
        CumulativeTimeTable::post(&mut self.solver, starts, durations, amounts, capacity);
    }
}

/// Finds ever better solutions, starting below `cutoff`. Returns the last, and whether there is
/// certainly none better.
pub fn descend(mut model: Model, mut cutoff: u64, budget: &Budget) -> (Option<Assignment>, bool) {
    let least = *model.objective_range().start();
    let total = Term::Int(model.int(least as i64..=cutoff as i64 - 1));
    let terms = model.objective.iter().map(|&(weight, term)| (weight as i64, term));
    model.at_most(Lit::TRUE, terms.chain([(-1, total)]).collect(), 0);
    let (mut session, mut best) = (Session::new(&model, budget), None);
    loop {
        let is_better = !session.at_least(total, cutoff as i64);
        match session.solve(&[is_better], budget) {
            Outcome::Found(found) => (cutoff, best) = (found.objective, Some(found)),
            Outcome::Refuted(_) => return (best, true),
            Outcome::Stopped => return (best, false),
        }
    }
}
