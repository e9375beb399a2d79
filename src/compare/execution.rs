//! Runs each build: first to see that it behaves, then to count what it executes, or to time it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::listing::{self, markers::Addresses};
use super::report::{Executed, HeldTo, Run};
use super::timing::{self, Extent};
use super::{Build, Lab};
use crate::toolchain::callgrind::{Callgrind, Counts, Profile, SLOWDOWN};
use crate::toolchain::execute::{Behaviour, Ending, Invocation};
use crate::toolchain::packet_count;

/// A time that is printed coarsely may come out the same twice. So before another build is blamed
/// for its output, the baseline must repeat its own this many times more.
const CONFIRMING_RUNS: usize = 3;

/// What to measure by running the builds.
#[derive(Clone, Copy)]
pub struct Measures {
    pub counts: bool,
    pub timing: Option<Extent>,
}

/// What counts a run.
pub enum Counter {
    Callgrind(Callgrind),
    /// From QEMU's trace of a Hexagon program.
    Packets,
}

/// A build's program, or its project's benchmark.
pub(super) trait Runnable {
    /// Comes before the other methods.
    fn first_run(&mut self, lab: &Lab, invocation: &Invocation) -> Result<Behaviour>;

    fn command(&self, invocation: &Invocation) -> Command;

    /// Links it again, with its functions in an order that `seed` decides. Returns false if there
    /// is nothing that can be linked again.
    fn shuffle(&self, seed: u32) -> Result<bool>;

    /// The executables and libraries of this build that a run uses.
    fn files(&self) -> Vec<PathBuf>;

    /// Takes from a run's output what only tells one build's place from another's.
    fn normalise(&self, _: &mut Behaviour) {}
}

/// What each run must do.
pub(super) struct Expectation {
    pub baseline: Behaviour,
    pub held_to: HeldTo,
}

impl Expectation {
    /// The first way in which `actual`, a run of `program`, falls short.
    pub fn difference(&self, program: &dyn Runnable, mut actual: Behaviour) -> Option<String> {
        program.normalise(&mut actual);
        let is_excused =
            self.held_to == HeldTo::ExitStatus && actual.ending == self.baseline.ending;
        actual.difference(&self.baseline).filter(|_| !is_excused)
    }

    /// Runs the baseline again, and expects no more than it repeats. Returns what is wrong with it.
    fn confirm(
        &mut self,
        baseline: &dyn Runnable,
        invocation: &Invocation,
    ) -> Result<Option<String>> {
        let again = invocation.run_command(baseline.command(invocation), invocation.time_limit)?;
        if again.ending != self.baseline.ending {
            let (first, then) = (self.baseline.ending, again.ending);
            return Ok(Some(format!(
                "it does not do the same thing twice: it {first}, and then {then}"
            )));
        }
        if self.difference(baseline, again).is_some() {
            self.held_to = HeldTo::ExitStatus;
        }
        Ok(None)
    }
}

impl Lab<'_> {
    /// A build that misbehaves is not an error: its [`Run`] says so, and it is not measured.
    pub fn run_all(
        &self,
        builds: &mut [Build],
        invocation: &Invocation,
        counter: Option<&Counter>,
    ) -> Result<HeldTo> {
        self.progress.set_message("running");
        let mut expected = self.check(builds, invocation)?;
        let is_sound = |build: &Build| build.run.as_ref().is_some_and(|run| run.failure.is_none());
        let sound: Vec<usize> = (0..builds.len())
            .filter(|&each| is_sound(&builds[0]) && is_sound(&builds[each]))
            .collect();
        for &index in &sound {
            let (Some(counter), build) = (counter, &mut builds[index]) else { break };
            self.progress.set_message(format!("counting {}'s build", build.name));
            let profile =
                self.count(counter, &*build.program, invocation, expected.baseline.ending);
            let profile =
                profile.with_context(|| format!("cannot count {}'s build", build.name))?;
            attribute(build, &profile)?;
            let total = match counter {
                Counter::Callgrind(_) => profile.total,
                // Only the listings say what is in a packet.
                Counter::Packets => {
                    let listed =
                        build.versions().filter_map(|it| it.figures.executed).map(|it| it.counts);
                    Counts { packets: profile.total.packets, ..listed.sum() }
                }
            };
            build.run.get_or_insert_default().process = Some(total);
        }
        for &index in sound.iter().skip(1) {
            let Some(extent) = self.measures.timing else { break };
            let race = timing::Race {
                name: builds[index].name,
                sides: [&*builds[0].program, &*builds[index].program],
                invocation,
                extent,
                progress: self.progress,
            };
            let result = race.run(&mut expected)?;
            let run = builds[index].run.get_or_insert_default();
            match result {
                Ok(wall_time) => run.wall_time = Some(wall_time),
                Err(failure) => run.failure = Some(failure),
            }
        }
        Ok(expected.held_to)
    }

    fn count(
        &self,
        counter: &Counter,
        program: &dyn Runnable,
        invocation: &Invocation,
        expected: Ending,
    ) -> Result<Profile> {
        match counter {
            Counter::Callgrind(callgrind) => callgrind.profile(
                &program.command(invocation),
                invocation,
                expected,
                self.workspace,
            ),
            Counter::Packets => {
                let time_limit = invocation.time_limit.saturating_mul(SLOWDOWN);
                let (ending, profile) =
                    packet_count::profile(&program.files()[0], invocation, time_limit)?;
                ensure!(ending == expected, "while it was traced it {ending}");
                Ok(profile)
            }
        }
    }

    /// Gives each build a [`Run`] that says what is wrong with it.
    fn check(&self, builds: &mut [Build], invocation: &Invocation) -> Result<Expectation> {
        let first_run = |build: &mut Build| {
            let mut behaviour = build.program.first_run(self, invocation)?;
            build.program.normalise(&mut behaviour);
            Ok(behaviour)
        };
        let mut runs: Vec<Behaviour> = builds.iter_mut().map(first_run).collect::<Result<_>>()?;
        let abnormal =
            |ending| (!matches!(ending, Ending::Exited(_))).then(|| format!("it {ending}"));
        let mut expected = Expectation { baseline: runs.remove(0), held_to: HeldTo::Output };
        let mut own_failure = abnormal(expected.baseline.ending);
        let is_disputed = runs.iter().any(|run| *run != expected.baseline);
        for _ in 0..1 + CONFIRMING_RUNS * usize::from(is_disputed) {
            if own_failure.is_none() && expected.held_to == HeldTo::Output {
                own_failure = expected.confirm(&*builds[0].program, invocation)?;
            }
        }
        for (build, actual) in builds[1..].iter_mut().zip(runs) {
            let failure = match own_failure {
                None => expected.difference(&*build.program, actual),
                Some(_) => abnormal(actual.ending),
            };
            build.run = Some(Run { failure, ..Run::default() });
        }
        builds[0].run = Some(Run { failure: own_failure, ..Run::default() });
        Ok(expected)
    }
}

/// Shares out `profile` among the functions and instructions of `build`.
fn attribute(build: &mut Build, profile: &Profile) -> Result<()> {
    let mut executed = Vec::new();
    for path in build.program.files() {
        if let Some(counts) = profile.by_file.get(&fs::canonicalize(&path)?) {
            executed.push((Addresses::read(&path)?, counts));
        }
    }
    let is_stripped = !executed.is_empty()
        && executed.iter().all(|(addresses, _)| addresses.is_empty())
        && build.versions().next().is_some();
    ensure!(!is_stripped, "the executable has no symbols to count by; link it without stripping");
    for unit in &mut build.units {
        for version in &mut unit.functions {
            let mut executions = vec![0; version.code.instructions().count()];
            let mut total = Counts::default();
            // A function of a static library may be in several programs.
            for (addresses, counts) in &executed {
                let address = |line| addresses.of(unit.id, line);
                let [Some(start), Some(end)] = version.code.bounds.map(address) else { continue };
                // Going by the bounds takes in the no-ops that align loops.
                counts.range(start..end.max(start)).for_each(|(_, &counts)| total += counts);
                for (sum, instruction) in executions.iter_mut().zip(version.code.instructions()) {
                    let counts = address(instruction.line).and_then(|address| counts.get(&address));
                    *sum += counts.map_or(0, |counts| counts.instructions.max(counts.packets));
                }
            }
            if total.packets > 0 {
                total += listing::hexagon::counts(&version.code, &executions);
            }
            version.figures.executed = Some(Executed::of(&version.code, &executions, total));
            version.executions = Some(executions);
        }
    }
    Ok(())
}
