//! How well the estimated cost predicted which build would execute less, function by function.

use std::fmt;

use super::{Comparison, Figures};

/// Of the functions whose executed cost differs from the baseline's.
#[derive(Debug, Default, PartialEq)]
pub struct Accuracy {
    functions: usize,
    predicted: usize,
    /// The sum of the differences, without their signs.
    difference: u64,
    predicted_difference: u64,
}

impl Comparison {
    /// `None` if nothing was counted, or nothing differs.
    pub(super) fn accuracy(&self, build: usize) -> Option<Accuracy> {
        let pairs = self.functions.iter().filter_map(|f| f.figures(0).zip(f.figures(build)));
        Some(Accuracy::of(pairs)).filter(|accuracy| accuracy.functions > 0)
    }
}

impl Accuracy {
    fn of<'a>(pairs: impl Iterator<Item = (&'a Figures, &'a Figures)>) -> Self {
        let mut this = Self::default();
        for (baseline, other) in pairs {
            let executed = baseline.executed.zip(other.executed).map(|(a, b)| (a.cost, b.cost));
            let Some((before, after)) = executed.filter(|(a, b)| a != b) else { continue };
            this.functions += 1;
            this.difference += before.abs_diff(after);
            if before.cmp(&after) == baseline.cost.total_cmp(&other.cost) {
                this.predicted += 1;
                this.predicted_difference += before.abs_diff(after);
            }
        }
        this
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { functions, predicted, .. } = self;
        let share = 100.0 * self.predicted_difference as f64 / self.difference as f64;
        write!(
            formatter,
            "The estimate had the right sign for {predicted} of {functions}, which hold {share:.0}% \
             of the difference."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::report::Executed;

    #[test]
    fn a_function_counts_by_what_it_executed() {
        let figures = |(cost, executed)| Figures {
            cost,
            executed: Some(Executed { cost: executed, ..Executed::default() }),
            ..Figures::default()
        };
        let baseline = figures((10.0, 100));
        let others = [(5.0, 40), (20.0, 110), (5.0, 120), (10.0, 90), (5.0, 100)].map(figures);
        assert_eq!(
            Accuracy::of(others.iter().map(|other| (&baseline, other))).to_string(),
            "The estimate had the right sign for 2 of 4, which hold 70% of the difference."
        );
    }
}
