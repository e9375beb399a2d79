//! Runs each build: first to see that it behaves, then to count what it executes, or to time it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Build, Lab, timing};
use crate::compare::listing::markers::Addresses;
use crate::compare::report::{Executed, Run};
use crate::toolchain::callgrind::{Callgrind, Profile};
use crate::toolchain::execute::{Behaviour, Ending, Invocation};

impl Lab<'_> {
    /// A build that misbehaves is not an error: its [`Run`] says so, and it is not measured.
    pub fn run_all(
        &self,
        builds: &mut [Build],
        invocation: &Invocation,
        counter: Option<&Callgrind>,
        timed_pairs: Option<usize>,
    ) -> Result<()> {
        let executables = builds.iter().enumerate().map(|(index, build)| self.link(index, build));
        let executables = executables.collect::<Result<Vec<_>>>()?;
        self.progress.set_message("running");
        let (expected, failures) = check(&executables, invocation)?;
        let is_baseline_sound = failures[0].is_none();

        for (index, (build, failure)) in builds.iter_mut().zip(failures).enumerate() {
            let (name, executable) = (build.name, &executables[index]);
            let mut run = Run { failure, ..Run::default() };
            let is_sound = |run: &Run| is_baseline_sound && run.failure.is_none();
            if let Some(counter) = counter.filter(|_| is_sound(&run)) {
                self.progress.set_message(format!("counting {name}'s build"));
                let profile =
                    counter.profile(executable, invocation, expected.ending, self.workspace);
                let profile = profile.with_context(|| format!("cannot count {name}'s build"))?;
                attribute(build, executable, &profile)?;
                run.process = Some(profile.total);
            }
            if let Some(pairs) = timed_pairs.filter(|_| is_sound(&run) && index > 0) {
                self.progress.set_message(format!("timing {name}'s build"));
                match timing::race([&executables[0], executable], invocation, &expected, pairs)? {
                    Ok(wall_time) => run.wall_time = Some(wall_time),
                    Err(failure) => run.failure = Some(failure),
                }
            }
            build.run = Some(run);
        }
        Ok(())
    }

    fn link(&self, index: usize, build: &Build) -> Result<PathBuf> {
        // A program's path lies on its stack, so paths of unequal length would change its counts.
        let executable = self.workspace.file(&format!("program-{index:02}"));
        let objects = build.units.iter().map(|unit| unit.object.as_path());
        self.program.link_objects(objects, &executable)?;
        Ok(executable)
    }
}

/// What the first executable does, and what is wrong with each.
fn check(
    executables: &[PathBuf],
    invocation: &Invocation,
) -> Result<(Behaviour, Vec<Option<String>>)> {
    let expected = invocation.run(&executables[0])?;
    let abnormal = |ending| (!matches!(ending, Ending::Exited(_))).then(|| format!("it {ending}"));
    let mut failures = vec![abnormal(expected.ending)];
    for executable in &executables[1..] {
        let actual = invocation.run(executable)?;
        failures.push(match failures[0] {
            None => actual.difference(&expected),
            Some(_) => abnormal(actual.ending),
        });
    }
    let is_disputed = failures[0].is_none() && failures.iter().any(Option::is_some);
    if is_disputed && invocation.run(&executables[0])? != expected {
        failures[0] = Some("it does not do the same thing twice".to_owned());
    }
    Ok((expected, failures))
}

/// Shares out `profile` among the functions and instructions of `build`.
fn attribute(build: &mut Build, executable: &Path, profile: &Profile) -> Result<()> {
    let addresses = Addresses::read(executable)?;
    let is_stripped = addresses.is_empty() && build.versions().next().is_some();
    ensure!(!is_stripped, "the executable has no symbols to count by; link it without stripping");
    for (index, unit) in build.units.iter_mut().enumerate() {
        for version in &mut unit.functions {
            let address = |line| addresses.of(index, line);
            let count = |line| Some(profile.by_address.get(&address(line)?)?.instructions);
            let instructions = version.code.instructions();
            let executions: Vec<u64> = instructions.map(|i| count(i.line).unwrap_or(0)).collect();
            // Going by the bounds takes in the no-ops that align loops.
            let [start, end] = version.code.bounds.map(|line| address(line).unwrap_or(0));
            let within = profile.by_address.range(start..end.max(start));
            let counts = within.map(|(_, &counts)| counts).sum();
            version.figures.executed = Some(Executed::of(&version.code, &executions, counts));
            version.executions = Some(executions);
        }
    }
    Ok(())
}
