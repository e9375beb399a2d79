//! Linear programs over yes-or-no choices, solved by HiGHS. No other file names that crate.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use highs::{HighsModelStatus, HighsSolutionStatus, RowProblem, Sense};

use super::Budget;

/// A unit of work is a column or a simplex iteration. HiGHS can be limited only in its nodes, each
/// of which is taken to be this much.
const WORK_PER_NODE: u64 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column(usize);

/// To be minimised. Every column lies between 0 and 1.
#[derive(Default)]
pub struct Program {
    /// The price of each, and whether it must be whole.
    columns: Vec<(i64, bool)>,
    /// Weighted sums, and the least that each may be.
    rows: BTreeSet<(Vec<(Column, i64)>, i64)>,
}

pub struct Solution {
    taken: Vec<bool>,
    /// How far it may be above the optimum.
    pub excess: f64,
}

impl Solution {
    pub fn is_taken(&self, column: Column) -> bool {
        self.taken[column.0]
    }
}

impl Program {
    pub fn choice(&mut self, price: i64) -> Column {
        self.columns.push((price, true));
        Column(self.columns.len() - 1)
    }

    /// A column that its rows and its price will make whole.
    pub fn consequence(&mut self, price: i64) -> Column {
        self.columns.push((price, false));
        Column(self.columns.len() - 1)
    }

    pub fn at_least(&mut self, terms: impl IntoIterator<Item = (Column, i64)>, least: i64) {
        let mut merged: BTreeMap<Column, i64> = BTreeMap::new();
        terms.into_iter().for_each(|(column, factor)| *merged.entry(column).or_default() += factor);
        merged.retain(|_, factor| *factor != 0);
        if merged.values().map(|&factor| factor.min(0)).sum::<i64>() < least {
            self.rows.insert((merged.into_iter().collect(), least));
        }
    }

    pub fn at_most(&mut self, terms: impl IntoIterator<Item = (Column, i64)>, most: i64) {
        self.at_least(terms.into_iter().map(|(column, factor)| (column, -factor)), -most);
    }

    /// The best solution that the budget allows, if it finds any. Search begins at `start`, the
    /// columns taken in some solution, and may stop within the share `gap` of the optimum.
    pub fn solve(&self, start: Option<&[Column]>, gap: f64, budget: &Budget) -> Option<Solution> {
        if self.columns.is_empty() {
            return self.rows.is_empty().then(|| Solution { taken: Vec::new(), excess: 0.0 });
        }
        let mut problem = RowProblem::default();
        let column =
            |&(price, is_whole)| problem.add_column_with_integrality(price as f64, 0..=1, is_whole);
        let columns: Vec<_> = self.columns.iter().map(column).collect();
        for (terms, least) in &self.rows {
            let terms = terms.iter().map(|&(column, factor)| (columns[column.0], factor as f64));
            problem.add_row(*least as f64.., terms);
        }
        let mut model = problem.try_optimise(Sense::Minimise).ok()?;
        model.make_quiet();
        model.set_threads(NonZeroU32::MIN);
        model.set_option("mip_rel_gap", gap);
        let nodes = (budget.work_left() / WORK_PER_NODE).clamp(1, i32::MAX as u64);
        model.set_option("mip_max_nodes", nodes as i32);
        budget.time_left().inspect(|time| model.set_option("time_limit", time.as_secs_f64()));
        if let Some(start) = start {
            let mut values = vec![0.0; columns.len()];
            start.iter().for_each(|column| values[column.0] = 1.0);
            model.try_set_solution(Some(&values), None, None, None).ok()?;
        }
        let solved = model.try_solve().ok()?;
        budget.spend(columns.len() as u64 + solved.simplex_iteration_count().max(0) as u64);
        if solved.primal_solution_status() != HighsSolutionStatus::Feasible {
            return None;
        }
        let excess = match solved.status() {
            HighsModelStatus::Optimal if gap == 0.0 => 0.0,
            _ => {
                solved.objective_value()
                    - solved.double_info_value(c"mip_dual_bound").unwrap_or(f64::MIN)
            }
        };
        let taken = solved.get_solution().columns().iter().map(|&value| value > 0.5).collect();
        // Prices are whole, so less than one is none.
        Some(Solution { taken, excess: excess.max(0.0).floor() })
    }
}
