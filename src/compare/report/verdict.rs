//! The answer: a sentence for each allocator, from the best evidence that there is, and notes on
//! how far to trust it.

use indexmap::IndexMap;
use serde::Serialize;

use super::{Build, Comparison, HeldTo, Method, Run, WallTime};

/// How far from 1 the control's interval may lie before the other times are in doubt.
const CONTROL_TOLERANCE: f64 = 0.007;
const HOW_TO_MEASURE: &str = "--time measures speed, and --run counts instructions";

#[derive(Serialize)]
pub struct Verdict {
    pub name: &'static str,
    pub is_control: bool,
    pub basis: Basis,
    /// Only for a difference that was measured, is not noise and is not the control's.
    pub direction: Option<Direction>,
    pub sentence: String,
    /// The words of the sentence that answer the question.
    pub claim: String,
    pub warning: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Time,
    Packets,
    Instructions,
    Estimate,
    Failure,
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Better,
    Worse,
}

impl Direction {
    /// Less is better, for every figure.
    pub fn of(change: f64) -> Option<Self> {
        (change != 0.0).then_some(if change < 0.0 { Self::Better } else { Self::Worse })
    }
}

/// What is known of a build. The predicate follows its name, and holds the claim.
struct Finding {
    basis: Basis,
    direction: Option<Direction>,
    claim: String,
    predicate: String,
}

impl Comparison {
    /// One for each build after the baseline.
    pub(super) fn verdicts(&self) -> Vec<Verdict> {
        (1..self.builds.len()).map(|index| self.verdict(index)).collect()
    }

    fn verdict(&self, index: usize) -> Verdict {
        let (baseline, build) = (&self.builds[0], &self.builds[index]);
        let (name, is_control) = (build.name, self.is_control(index));
        let Finding { basis, direction, claim, predicate } = Finding::of(baseline, build);
        let subject = match is_control {
            true => format!("The control, a second build with {name},"),
            false => name.to_owned(),
        };
        let ending = match basis {
            Basis::Failure => String::new(),
            _ if is_control => "; it should show no difference".to_owned(),
            _ => price(baseline, build),
        };
        let is_off = |time: &&WallTime| {
            let [low, high] = time.interval;
            is_control && (low > 1.0 + CONTROL_TOLERANCE || high < 1.0 - CONTROL_TOLERANCE)
        };
        let warning = build.wall_time().filter(is_off).map(|time| {
            format!(
                "The control is off by {}, so do not trust differences of that size. Time again \
                 with nothing else running.",
                percent(time.ratio)
            )
        });
        let sentence = format!("{subject} {predicate}{ending}.");
        let direction = direction.filter(|_| !is_control);
        Verdict { name, is_control, basis, direction, sentence, claim, warning }
    }

    /// How the verdicts were reached, and what would tell more.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = self.timing_methods();
        let rests_on = |basis| self.verdicts().iter().any(|verdict| verdict.basis == basis);
        let is_only_checked =
            |run: &Run| run.failure.is_none() && run.process.is_none() && run.wall_time.is_none();
        if self.builds.iter().all(|build| build.run.as_ref().is_some_and(is_only_checked)) {
            notes
                .push("Every build behaved alike under the emulator, which counts nothing.".into());
        } else if rests_on(Basis::Packets) {
            notes.push("Packets are not cycles: the emulator has no stalls.".into());
        } else if rests_on(Basis::Instructions) {
            notes.push("Instructions are not time; --time measures that.".into());
        } else if self.builds[0].run.is_none() {
            notes.push(format!("Nothing was run: {HOW_TO_MEASURE}."));
        }
        if self.held_to == Some(HeldTo::ExitStatus) {
            let baseline = self.builds[0].name;
            notes.push(format!(
                "The builds were held only to the exit status, since {baseline}'s does not repeat \
                 its own output."
            ));
        }
        if self.functions.is_empty() {
            notes.push("No function's code was seen. Neither -flto nor rustc shows it.".into());
        } else if rests_on(Basis::Time) && self.builds[0].total.executed.is_none() {
            notes.push(
                "Functions are ranked by an estimate; --run counts what they execute.".into(),
            );
        }
        notes
    }

    fn timing_methods(&self) -> Vec<String> {
        let mut users: IndexMap<String, Vec<String>> = IndexMap::new();
        for (index, build) in self.builds.iter().enumerate() {
            let Some(time) = build.wall_time() else { continue };
            let method = match (time.method, &time.why_alternating) {
                (Method::Duet, _) => {
                    "with both builds at once on one core, by processor time".into()
                }
                (Method::Alternating, None) => "in alternating runs, by the clock".into(),
                (Method::Alternating, Some(why)) => {
                    format!("in alternating runs, by the clock: {why}")
                }
            };
            users.entry(method).or_default().push(self.label(index));
        }
        let note = |(method, labels): (&String, &Vec<String>)| match users.len() {
            1 => format!("Timed {method}."),
            _ => format!("Timed {} {method}.", labels.join(" and ")),
        };
        users.iter().map(note).collect()
    }
}

impl Finding {
    fn of(baseline: &Build, build: &Build) -> Self {
        let name = baseline.name;
        let undirected = |basis, claim: &str, predicate| Self {
            basis,
            direction: None,
            claim: claim.to_owned(),
            predicate,
        };
        if let Some(failure) = build.failure() {
            undirected(Basis::Failure, "failed", format!("failed: {failure}"))
        } else if let Some(failure) = baseline.failure() {
            let predicate = format!("was not measured, because {name}'s build failed: {failure}");
            undirected(Basis::Failure, "not measured", predicate)
        } else if let Some(time) = build.wall_time() {
            Self::timed(time, name)
        } else if let Some(ratio) = ratio(baseline, build, Build::packets) {
            Self::counted(Basis::Packets, "packets", ratio, name)
        } else if let Some(ratio) = ratio(baseline, build, instructions) {
            Self::counted(Basis::Instructions, "instructions", ratio, name)
        } else if let Some(ratio) = ratio(baseline, build, |build| Some(build.total.cost)) {
            let amount = amount(ratio, ["less", "as much", "more"]);
            let than = if ratio == 1.0 { "as" } else { "than" };
            let predicate = format!(
                "was not measured, and is only estimated to have {amount} overhead {than} {name}"
            );
            undirected(Basis::Estimate, "not measured", predicate)
        } else {
            undirected(Basis::Nothing, "not measured", "was not measured".to_owned())
        }
    }

    fn counted(basis: Basis, things: &str, ratio: f64, baseline: &str) -> Self {
        let claim = format!("{} {things}", amount(ratio, ["fewer", "as many", "more"]));
        let than = if ratio == 1.0 { "as" } else { "than" };
        let predicate = format!("executes {claim} {than} {baseline}");
        Self { basis, direction: Direction::of(ratio - 1.0), claim, predicate }
    }

    fn timed(time: &WallTime, baseline: &str) -> Self {
        let speed = |ratio: f64| {
            format!("{} {}", percent(ratio), if ratio < 1.0 { "faster" } else { "slower" })
        };
        let [low, high] = time.interval;
        let (claim, than, interval) = match time.is_noise {
            true => ("within noise".to_owned(), "of", [speed(low), speed(high)]),
            false if time.ratio < 1.0 => (speed(time.ratio), "than", [high, low].map(percent)),
            false => (speed(time.ratio), "than", [low, high].map(percent)),
        };
        let predicate =
            format!("is {claim} {than} {baseline} (95% interval: {})", interval.join(" to "));
        let direction = Direction::of(time.ratio - 1.0).filter(|_| !time.is_noise);
        Self { basis: Basis::Time, direction, claim, predicate }
    }
}

/// The end of a sentence, on compile time and code size.
fn price(baseline: &Build, build: &Build) -> String {
    let words = ["less", "the same", "more"];
    let time = ratio(baseline, build, |build| Some(build.compile_seconds)).map(|ratio| {
        // It was measured once, so tenths of a percent would be noise.
        match (ratio * 100.0).round() - 100.0 {
            100.0.. => format!("{ratio:.1} times the compile time"),
            0.0 => "the same compile time".to_owned(),
            change => format!("{}% {} compile time", change.abs(), choose(ratio, words)),
        }
    });
    let code = ratio(baseline, build, |build| Some(build.total.code_bytes as f64));
    let code =
        code.map(|ratio| amount(ratio, words) + if ratio == 1.0 { " code size" } else { " code" });
    match (time, code) {
        (Some(time), Some(code)) => format!(", with {time} and {code}"),
        (None, Some(code)) => format!(", with {code}"),
        (Some(time), None) => format!(", with {time}; its code size is unknown"),
        (None, None) => "; its code size is unknown".to_owned(),
    }
}

fn instructions(build: &Build) -> Option<f64> {
    Some(build.run.as_ref()?.process?.instructions as f64)
}

fn ratio(baseline: &Build, build: &Build, read: fn(&Build) -> Option<f64>) -> Option<f64> {
    Some(read(build)? / read(baseline).filter(|&value| value > 0.0)?)
}

/// The word for a ratio that is below 1, 1, or above.
fn choose(ratio: f64, [less, same, more]: [&str; 3]) -> &str {
    match Direction::of(ratio - 1.0) {
        Some(Direction::Better) => less,
        None => same,
        Some(Direction::Worse) => more,
    }
}

fn amount(ratio: f64, words: [&str; 3]) -> String {
    match choose(ratio, words) {
        same if ratio == 1.0 => same.to_owned(),
        word => format!("{} {word}", percent(ratio)),
    }
}

/// The distance from 1, with enough digits that a difference never reads as none.
fn percent(ratio: f64) -> String {
    match 100.0 * (ratio - 1.0).abs() {
        0.0 => "0%".to_owned(),
        ..0.005 => "under 0.01%".to_owned(),
        distance @ ..0.095 => format!("{distance:.2}%"),
        distance => format!("{distance:.1}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::report::samples::{against_greedy, build, counted, failed, timed};

    const PRICE: &str = ", with 40% more compile time and 0.8% less code.";

    fn verdict(name: &'static str, run: Option<Run>) -> Verdict {
        against_greedy([build(name, run)]).verdicts().remove(0)
    }

    #[test]
    fn the_best_evidence_gives_the_sentence() {
        let (better, worse) = (Some(Direction::Better), Some(Direction::Worse));
        for (run, direction, start) in [
            (
                timed(0.972, 0.982),
                better,
                "is 2.3% faster than greedy (95% interval: 1.8% to 2.8%)",
            ),
            (timed(1.004, 1.016), worse, "is 1.0% slower than greedy (95% interval: 0.4% to 1.6%)"),
            (
                timed(0.9996, 1.006),
                None,
                "is within noise of greedy (95% interval: 0.04% faster to 0.6% slower)",
            ),
            (counted(951_000), better, "executes 4.9% fewer instructions than greedy"),
            (counted(1_000_001), worse, "executes under 0.01% more instructions than greedy"),
            (counted(1_000_000), None, "executes as many instructions as greedy"),
            (
                None,
                None,
                "was not measured, and is only estimated to have 10.0% less overhead than greedy",
            ),
        ] {
            let verdict = verdict("best", run);
            assert_eq!(verdict.sentence, format!("best {start}{PRICE}"));
            assert_eq!((verdict.direction, verdict.warning), (direction, None), "{start}");
            assert!(verdict.sentence.contains(&verdict.claim), "{start}");
        }
    }

    #[test]
    fn a_failure_is_all_that_is_said() {
        assert_eq!(verdict("best", failed()).sentence, "best failed: it hung.");
        let mut comparison = against_greedy([build("best", Some(Run::default()))]);
        comparison.builds[0].run = failed();
        assert_eq!(
            comparison.verdicts()[0].sentence,
            "best was not measured, because greedy's build failed: it hung."
        );
        assert_eq!(comparison.notes(), [""; 0]);
    }

    #[test]
    fn the_control_is_never_better_and_warns_when_it_is_off() {
        assert_eq!(
            verdict("greedy", timed(0.997, 1.002)).sentence,
            "The control, a second build with greedy, is within noise of greedy (95% interval: 0.3% \
             faster to 0.2% slower); it should show no difference."
        );
        for (low, high, warns) in
            [(0.9, 1.1, false), (1.005, 1.02, false), (1.008, 1.02, true), (0.98, 0.992, true)]
        {
            let verdict = verdict("greedy", timed(low, high));
            assert_eq!((verdict.direction, verdict.warning.is_some()), (None, warns), "{low}");
        }
    }

    #[test]
    fn without_functions_there_is_no_estimate_and_no_code_size() {
        let mut comparison = against_greedy([build("best", None)]);
        comparison.functions.clear();
        comparison.builds.iter_mut().for_each(|build| build.total = Default::default());
        comparison.builds[0].run = None;
        comparison.builds[1].compile_seconds = 32.0;
        assert_eq!(
            comparison.verdicts()[0].sentence,
            "best was not measured, with 3.2 times the compile time; its code size is unknown."
        );
        let notes = comparison.notes();
        assert!(notes[0].contains(HOW_TO_MEASURE) && notes[1].contains("-flto"), "{notes:?}");
    }

    #[test]
    fn the_notes_name_the_method_and_what_was_checked() {
        let mut comparison = against_greedy(["best", "greedy"].map(|n| build(n, timed(0.9, 1.1))));
        let duet = "with both builds at once on one core, by processor time.";
        assert_eq!(comparison.notes()[0], format!("Timed {duet}"));

        comparison.held_to = Some(HeldTo::ExitStatus);
        let time = comparison.builds[2].run.as_mut().unwrap().wall_time.as_mut().unwrap();
        (time.method, time.why_alternating) = (Method::Alternating, Some("it waits".into()));
        let notes = comparison.notes();
        assert_eq!(notes[0], format!("Timed best {duet}"));
        assert_eq!(notes[1], "Timed greedy (control) in alternating runs, by the clock: it waits.");
        assert!(notes[2].contains("only to the exit status"), "{notes:?}");
    }
}
