//! From pairs of times to their ratio: the mean of the logarithms, with Student's interval.

use std::fmt;

use crate::compare::report::{Method, WallTime};

/// With fewer, the interval would rest on the times being exactly log-normal.
pub const MIN_PAIRS: usize = 6;
/// Fewer may agree by chance, and stopping at that would make intervals too narrow.
const MIN_PAIRS_TO_BE_TIGHT: usize = 20;
/// The half-width of an interval that is not worth narrowing.
const TIGHT: f64 = 0.003;
/// The clocks resolve no less, and a time of zero has no logarithm.
const MIN_SECONDS: f64 = 1e-6;

/// The logarithms of each pair of times, the baseline's first.
#[derive(Default)]
pub struct Estimate(Vec<[f64; 2]>);

impl Estimate {
    pub fn add(&mut self, seconds: [f64; 2]) {
        self.0.push(seconds.map(|time| time.max(MIN_SECONDS).ln()));
    }

    pub fn pairs(&self) -> usize {
        self.0.len()
    }

    pub fn is_tight(&self) -> bool {
        self.pairs() >= MIN_PAIRS_TO_BE_TIGHT && self.half_width() <= TIGHT
    }

    pub fn wall_time(&self, layouts: usize) -> WallTime {
        let (centre, half_width) = (self.log_ratio(), self.half_width());
        WallTime {
            method: Method::Duet,
            why_alternating: None,
            pairs: self.pairs(),
            layouts,
            baseline_seconds: self.mean(|[baseline, _]| baseline).exp(),
            seconds: self.mean(|[_, other]| other).exp(),
            ratio: centre.exp(),
            interval: [centre - half_width, centre + half_width].map(f64::exp),
            is_noise: centre.abs() <= half_width,
        }
    }

    fn mean(&self, value: impl Fn([f64; 2]) -> f64) -> f64 {
        self.0.iter().copied().map(value).sum::<f64>() / self.pairs() as f64
    }

    fn log_ratio(&self) -> f64 {
        self.mean(|[baseline, other]| other - baseline)
    }

    fn half_width(&self) -> f64 {
        let (centre, freedom) = (self.log_ratio(), self.pairs() as f64 - 1.0);
        let square = self.mean(|[baseline, other]| (other - baseline - centre).powi(2));
        student_quantile(freedom) * (square / freedom).sqrt()
    }
}

/// The estimate so far, for a progress bar.
impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} pairs", self.pairs())?;
        if self.pairs() >= MIN_PAIRS {
            write!(out, ", ratio {:.3} ± {:.3}", self.log_ratio().exp(), self.half_width())?;
        }
        Ok(())
    }
}

/// The 97.5% point of Student's distribution, by its series in the degrees of freedom.
fn student_quantile(freedom: f64) -> f64 {
    const TERMS: [f64; 5] = [1.959_964, 2.372_272, 2.822_499, 2.555_850, 1.589_534];
    TERMS.iter().rev().fold(0.0, |sum, term| sum / freedom + term)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const TRIALS: usize = 2000;

    fn normal(random: &mut Rng) -> f64 {
        (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
    }

    /// Of `TRIALS` races at a true ratio of 1.01, each until `is_done`. Both sides of a pair share a
    /// drift of the machine, and each has `noise` of its own.
    fn races(noise: fn(&mut Rng) -> f64, is_done: fn(&Estimate) -> bool) -> Vec<WallTime> {
        let mut random = Rng::with_seed(1);
        let race = |_| {
            let mut estimate = Estimate::default();
            while !is_done(&estimate) {
                let drift = 0.15 * normal(&mut random);
                estimate.add([0.5, 0.505].map(|time| time * (drift + noise(&mut random)).exp()));
            }
            estimate.wall_time(1)
        };
        (0..TRIALS).map(race).collect()
    }

    fn share(races: &[WallTime], test: impl Fn(&WallTime) -> bool) -> f64 {
        races.iter().filter(|race| test(race)).count() as f64 / races.len() as f64
    }

    fn until_tight(estimate: &Estimate) -> bool {
        estimate.pairs().is_multiple_of(2) && estimate.is_tight() || estimate.pairs() == 100
    }

    #[test]
    fn the_quantiles_are_those_of_the_tables() {
        for (freedom, quantile) in [(5.0, 2.571), (10.0, 2.228), (30.0, 2.042), (120.0, 1.980)] {
            assert!((student_quantile(freedom) - quantile).abs() < 0.001, "{freedom}");
        }
    }

    #[test]
    fn the_interval_covers_the_truth_nineteen_times_in_twenty() {
        let noises: [fn(&mut Rng) -> f64; 4] = [
            |random| 0.002 * normal(random),
            |random| 0.006 * normal(random),
            // A link order that is bad one time in four, and a rare stall.
            |random| 0.002 * normal(random) + if random.u8(..4) == 0 { 0.02 } else { 0.0 },
            |random| {
                0.004 * normal(random) + if random.u8(..30) == 0 { 0.3 * random.f64() } else { 0.0 }
            },
        ];
        let rules: [fn(&Estimate) -> bool; 3] =
            [until_tight, |so_far| so_far.pairs() == MIN_PAIRS, |so_far| so_far.pairs() == 40];
        for (kind, noise) in noises.into_iter().enumerate() {
            for (rule, is_done) in rules.into_iter().enumerate() {
                let covers = |race: &WallTime| (race.interval[0]..race.interval[1]).contains(&1.01);
                let coverage = share(&races(noise, is_done), covers);
                // An outlier widens the interval by more than it moves the mean.
                let most = if kind < 2 { 0.97 } else { 0.99 };
                assert!((0.925..most).contains(&coverage), "noise {kind}, rule {rule}: {coverage}");
            }
        }
    }

    #[test]
    fn a_slowdown_of_one_percent_is_found_through_a_drift_of_fifteen() {
        let races = races(|random| 0.01 * normal(random), until_tight);
        assert!(share(&races, |race| !race.is_noise && race.ratio > 1.0) > 0.99);
    }
}
