//! A model as MiniZinc.

use std::fmt::{self, Display, Formatter};

use super::{Hint, Linear, Lit, Model, Task, Term};

impl Display for Lit {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match (self.variable(), self.is_negated()) {
            (0, is_negated) => write!(out, "{}", !is_negated),
            (variable, false) => write!(out, "b[{variable}]"),
            (variable, true) => write!(out, "(not b[{variable}])"),
        }
    }
}

impl Display for Term {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Int(int) => write!(out, "n{}", int.0),
            Self::Lit(lit) => write!(out, "bool2int({lit})"),
        }
    }
}

fn list(items: impl Iterator<Item = impl Display>) -> String {
    format!("[{}]", items.map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

fn sum<W: Display>(terms: &[(W, Term)]) -> String {
    format!("sum({})", list(terms.iter().map(|(weight, term)| format!("{weight} * {term}"))))
}

impl Model {
    /// Its solutions print `objective = N`.
    pub fn to_minizinc(&self) -> String {
        let mut lines = vec![
            "include \"cumulative.mzn\";".to_owned(),
            format!("array[1..{}] of var bool: b;", self.hints.len() - 1),
        ];
        lines.extend(
            self.ints
                .iter()
                .enumerate()
                .map(|(index, range)| format!("var {}..{}: n{index};", range.start(), range.end())),
        );
        lines.extend(
            self.clauses.iter().map(|lits| format!("constraint exists({});", list(lits.iter()))),
        );
        lines.extend(self.linears.iter().map(|Linear { condition, terms, limit }| {
            format!("constraint {condition} -> {} <= {limit};", sum(terms))
        }));
        lines.extend(self.resources.iter().map(|(tasks, capacity)| {
            let amount = |task: &Task| format!("{} * {}", task.amount, Term::Lit(task.present));
            let starts = list(tasks.iter().map(|task| Term::Int(task.start)));
            let (durations, amounts) =
                (list(tasks.iter().map(|t| t.duration)), list(tasks.iter().map(amount)));
            format!("constraint cumulative({starts}, {durations}, {amounts}, {capacity});")
        }));
        let hinted = |hint| {
            list(
                (1..self.hints.len()).filter(|&v| self.hints[v] == hint).map(|v| Lit(2 * v as u32)),
            )
        };
        let ints = list((0..self.ints.len()).map(|index| format!("n{index}")));
        lines.extend([
            format!("var int: objective = {};", sum(&self.objective)),
            "solve :: seq_search([".to_owned(),
            format!(
                "  int_search({}, input_order, indomain_min),",
                list(self.objective.iter().map(|t| t.1))
            ),
            format!("  bool_search({}, dom_w_deg, indomain_min),", hinted(Hint::Avoid)),
            format!("  bool_search({}, dom_w_deg, indomain_max),", hinted(Hint::Prefer)),
            format!("  int_search({ints}, dom_w_deg, indomain_min)"),
            "]) minimize objective;".to_owned(),
            "output [\"objective = \\(objective)\\n\"];\n".to_owned(),
        ]);
        lines.join("\n")
    }
}
