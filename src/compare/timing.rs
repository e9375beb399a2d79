//! Wall time, which drifts and has outliers. So two builds are run in pairs, and the estimate is
//! the median of the pairs' ratios, with an interval that assumes nothing of their distribution.

use std::path::Path;

use anyhow::Result;

use crate::compare::report::WallTime;
use crate::toolchain::execute::{Behaviour, Invocation};

/// With fewer, even the whole range of the ratios is less than a 95% interval.
pub const MIN_PAIRS: usize = 6;
/// The chance that the true median lies beyond one given end of the interval.
const TAIL: f64 = 0.025;

/// Times the baseline and another build. The inner error is a run that was not as `expected`.
pub fn race(
    executables: [&Path; 2],
    invocation: &Invocation,
    expected: &Behaviour,
    pairs: usize,
) -> Result<Result<WallTime, String>> {
    let mut samples = vec![[0.0; 2]; pairs];
    for (pair, sample) in samples.iter_mut().enumerate() {
        // Each goes first equally often, since the second finds the machine warm.
        for side in [pair % 2, 1 - pair % 2] {
            let (behaviour, time) = invocation.run_timed(executables[side])?;
            if let Some(difference) = behaviour.difference(expected) {
                let whose = ["the baseline", "it"][side];
                return Ok(Err(format!("{whose} changed while being timed: {difference}")));
            }
            sample[side] = time.as_secs_f64();
        }
    }
    Ok(Ok(summarise(&samples)))
}

fn summarise(samples: &[[f64; 2]]) -> WallTime {
    let sorted = |value: fn(&[f64; 2]) -> f64| {
        let mut values: Vec<f64> = samples.iter().map(value).collect();
        values.sort_by(f64::total_cmp);
        values
    };
    let pairs = samples.len();
    let median = |sorted: &[f64]| sorted[(pairs - 1) / 2].midpoint(sorted[pairs / 2]);
    let ratios = sorted(|[baseline, other]| other / baseline);
    let outside = samples_outside_interval(pairs);
    let (low, high) = (ratios[outside], ratios[pairs - 1 - outside]);
    WallTime {
        method: crate::compare::report::Method::Alternating,
        why_alternating: None,
        layouts: 1,
        pairs,
        baseline_seconds: median(&sorted(|pair| pair[0])),
        seconds: median(&sorted(|pair| pair[1])),
        ratio: median(&ratios),
        interval: [low, high],
        is_noise: (low..=high).contains(&1.0),
    }
}

/// How many samples to drop from each end. The number that fall below the true median is binomial.
fn samples_outside_interval(samples: usize) -> usize {
    // In logarithms, since 2 to the power of the samples may be out of range.
    let mut log_chance = -(samples as f64) * std::f64::consts::LN_2;
    let mut at_most = 0.0;
    for below in 0..samples {
        at_most += log_chance.exp();
        if at_most > TAIL {
            return below.saturating_sub(1);
        }
        log_chance += ((samples - below) as f64 / (below + 1) as f64).ln();
    }
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_the_sign_tests() {
        // The tables give ranks 1, 2, 6 and 40 as the lower ends.
        assert_eq!([MIN_PAIRS, 10, 20, 100].map(samples_outside_interval), [0, 1, 5, 39]);
    }

    #[test]
    fn an_outlier_neither_makes_nor_hides_a_difference() {
        let with = |others: [f64; 10]| summarise(&others.map(|other| [2.0, other]));
        let slower = with([2.2, 2.2, 2.2, 2.2, 2.2, 2.2, 2.2, 2.2, 2.4, 0.1]);
        assert_eq!((slower.ratio, slower.interval, slower.is_noise), (1.1, [1.1, 1.1], false));
        assert!(with([1.9, 2.1, 1.9, 2.1, 1.9, 2.1, 1.9, 2.1, 2.1, 50.0]).is_noise);
    }
}
