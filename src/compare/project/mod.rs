//! Builds a whole project by its own commands, in a copy for each allocator.

mod benchmark;
mod copy;
mod journal;
mod rust;
mod stand_in;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, iter};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::build::{Assembly, Build, Unit};
use super::{Contender, Lab, listing};
use crate::driver::{ModuleReport, Options, PluginRun};
use crate::toolchain::files;
use crate::toolchain::llc::GREEDY;
use crate::toolchain::llvm::{self, joined};
use crate::toolchain::rustc::{self, Rustc};
use benchmark::Benchmark;
use journal::{Compile, Journal, Link, Orders, Record};
use stand_in::STAND_INS;

pub use stand_in::stand_in;

/// How much of the end of a log is shown.
const LOG_LINES: usize = 40;

/// The project in the current directory, and the user's own shell commands for it.
pub struct Project {
    pub build: OsString,
    pub bench: Option<OsString>,
}

impl Lab<'_> {
    /// `column` tells this build from the others. Also returns the flags that all its compiles share.
    pub fn build_project(
        &self,
        project: &Project,
        column: usize,
        contender: Contender,
    ) -> Result<(Build<'static>, Vec<String>)> {
        let (name, original) = (contender.name(), env::current_dir()?.canonicalize()?);
        let workspace = self.workspace.file("").canonicalize()?;
        // The paths lie on the benchmark's stack, and in its code, so they are all of one length.
        let copy_in = |column: usize| {
            workspace
                .join(format!("{column:02}/copy"))
                .join(original.file_name().unwrap_or("root".as_ref()))
        };
        let (copy, journal) =
            (copy_in(column), Journal(workspace.join(format!("{column:02}/journal"))));
        self.progress.set_message(format!("copying the project for {name}"));
        copy::copy(&original, &workspace, &copy)?;
        self.orders(contender, &copy)?.write(&journal.0)?;

        self.progress.set_message(format!("building with {name}"));
        let log = journal.0.with_file_name("build.log");
        let status = llvm::output(&mut build_command(project, &copy, &journal, &log)?)?.status;
        let output = files::read(&log)?;
        let log = || last_lines(&output);
        ensure!(
            status.success(),
            "the build with {name} failed ({status}). Its log ends:\n{}",
            log()
        );
        let (compiles, links) = (compiles(&journal, &copy)?, journal.entries::<Link>()?);
        ensure!(
            !compiles.is_empty(),
            "the build never called Regatta: it compiled nothing with $CC, $CXX or $RUSTC\n  \
             help: if a Makefile sets its own, use `make CC=\"$CC\" CXX=\"$CXX\"`; if the tree is \
             configured already, configure it again in --build\nIts log ends:\n{}",
            log()
        );
        let links: Vec<Link> = links.into_iter().map(|(link, _)| link).collect();
        if let Some(obstacle) = links.iter().find_map(|link| link.obstacle.as_ref())
            && compiles.iter().any(|(compile, _)| compile.is_bitcode)
        {
            bail!("the build's code is made at the link, which never called Regatta: {obstacle}");
        }
        for line in String::from_utf8_lossy(&output).lines() {
            line.strip_prefix("regatta: warning: ")
                .inspect(|warning| self.warn(&format!("{name}: {warning}")));
        }
        if column == 0 {
            self.warn_of_gaps(&compiles, &links);
        }
        let times = compiles
            .iter()
            .map(|(compile, _)| compile.time)
            .chain(links.iter().map(|link| link.time));
        let compile_time: Duration = times.sum();
        let mut flags = compiles[0].0.flags.clone();
        flags.retain(|flag| compiles.iter().all(|(compile, _)| compile.flags.contains(flag)));

        self.progress.set_message(format!("reading {name}'s build"));
        let units = self.read_units(&compiles, &copy, contender)?;
        let program = Box::new(Benchmark {
            llvm: self.llvm,
            script: project.bench.clone().unwrap_or_default(),
            is_baseline: column == 0,
            directory: copy,
            baseline_directory: copy_in(0),
            links,
            used: BTreeMap::new(),
        });
        Ok((Build { name, compile_time, units, program, run: None, firmware: None }, flags))
    }

    fn orders(&self, contender: Contender, copy: &Path) -> Result<Orders> {
        let (driver, is_regatta) = (self.driver, matches!(contender, Contender::Regatta(_)));
        let flags = match contender {
            Contender::Stock(GREEDY) => Vec::new(),
            Contender::Stock(name) => vec![joined("-regalloc=", name)],
            Contender::RoundTrip => {
                bail!("a project is built through the plugin, which has no `round-trip`")
            }
            Contender::Regatta(allocator) => {
                let flags = driver.options.plugin_flags(&["allocator", "dump", "function"]);
                flags.into_iter().chain([joined("-regatta-allocator=", allocator.name)]).collect()
            }
        };
        // Otherwise the first compile would pay for building it.
        Options::plugin().library(self.llvm)?;
        Ok(Orders {
            llvm: self.llvm.major,
            // Only a project in Rust has to mind a broken configuration, and cargo will tell it.
            rustc: Rustc::configured().ok().flatten().map(OsString::from),
            project: copy.into(),
            flags,
            is_regatta,
            is_strict: driver.options.strict,
            counts: self.measures.counts,
            times: self.measures.timing.is_some(),
            keeps_problems: is_regatta
                && (driver.keeps_occupancy || driver.recorder.is_recording()),
        })
    }

    fn warn_of_gaps(&self, compiles: &[(Compile, PathBuf)], links: &[Link]) {
        let mut troubles: BTreeMap<&str, usize> = BTreeMap::new();
        for trouble in compiles.iter().filter_map(|(compile, _)| compile.trouble.as_deref()) {
            *troubles.entry(trouble).or_default() += 1;
        }
        for (trouble, count) in troubles {
            self.warn(&format!(
                "{count} of {} files have no figures by function: {trouble}",
                compiles.len()
            ));
        }
        for input in BTreeSet::from_iter(links.iter().flat_map(|link| &link.stale_inputs)) {
            self.warn(&format!("{} is linked, but was not built again", input.display()));
        }
    }

    fn read_units(
        &self,
        compiles: &[(Compile, PathBuf)],
        copy: &Path,
        contender: Contender,
    ) -> Result<Vec<Unit>> {
        let (driver, library) = (self.driver, &Options::plugin().library(self.llvm)?);
        let is_regatta = matches!(contender, Contender::Regatta(_));
        let inside = |path: &OsString| {
            Path::new(path).strip_prefix(copy).unwrap_or(Path::new(path)).display().to_string()
        };
        let read = |(place, (compile, entry)): (usize, &(Compile, PathBuf))| {
            let dialect =
                listing::dialect(&compile.triple).filter(|_| compile.trouble.is_none())?;
            let neighbours =
                compiles[place.saturating_sub(1)..].iter().take(if place == 0 { 2 } else { 3 });
            let name = match neighbours.filter(|(other, _)| other.source == compile.source).count()
            {
                1 => inside(&compile.source),
                _ => format!("{} (as {})", inside(&compile.source), inside(&compile.object)),
            };
            let read = || {
                let run = PluginRun { library, driver, log: &entry.join(journal::STATISTICS) };
                let functions = if is_regatta { run.reports()? } else { Vec::new() };
                let report =
                    ModuleReport { name, functions, used_plugin: true, ..Default::default() };
                let code = Assembly {
                    unit: compile.unit,
                    path: &entry.join(journal::ASSEMBLY),
                    dialect,
                    flags: &[],
                }
                .read()?;
                Unit::new(
                    compile.unit,
                    report,
                    code,
                    &entry.join(journal::OBJECT),
                    &Default::default(),
                )
            };
            Some(read())
        };
        if is_regatta {
            driver.recorder.rewind();
        }
        // Functions of one name are recorded in the order in which they arrive.
        let units: Vec<_> = match driver.recorder.is_recording() {
            true => compiles.iter().enumerate().filter_map(read).collect(),
            false => compiles.par_iter().enumerate().filter_map(read).collect(),
        };
        units.into_iter().collect()
    }
}

fn build_command(project: &Project, copy: &Path, journal: &Journal, log: &Path) -> Result<Command> {
    let (mut command, program) = (shell(&project.build, copy), env::current_exe()?);
    let names = [STAND_INS[0].0, STAND_INS[1].0, rustc::stand_in::NAME];
    for (variable, name) in iter::zip(["CC", "CXX", "RUSTC"], names) {
        symlink(&program, journal.0.join(name))?;
        command.env(variable, journal.0.join(name));
    }
    let log = File::create(log).context("cannot write the build's log")?;
    // A cache's objects would not be in the journal.
    command.env("CCACHE_DISABLE", "1").env("SCCACHE_RECACHE", "1");
    command.env("CARGO_CACHE_RUSTC_INFO", "0");
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    Ok(command)
}

/// The last compile of each of the project's own objects, by source.
fn compiles(journal: &Journal, copy: &Path) -> Result<Vec<(Compile, PathBuf)>> {
    let is_probe = |compile: &Compile| {
        let source = Path::new(&compile.source);
        let place = source.strip_prefix(copy).unwrap_or(source).to_string_lossy();
        // A build system deletes its tests of the compiler, or keeps them to itself.
        let is_gone = fs::exists(&compile.object).is_ok_and(|exists| !exists)
            && !(source.starts_with(copy) && source.exists());
        is_gone
            || ["/CompilerId", "meson-private/", "conftest."]
                .iter()
                .any(|part| place.contains(part))
    };
    let entries =
        journal.entries::<Compile>()?.into_iter().filter(|(compile, _)| !is_probe(compile));
    let last: BTreeMap<_, _> =
        entries.map(|entry| ((entry.0.source.clone(), entry.0.unit), entry)).collect();
    Ok(last.into_values().collect())
}

/// Nothing is spliced into `script`.
fn shell(script: &OsStr, directory: &Path) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(script).current_dir(directory).env("PWD", directory);
    shell.envs(rust::own_directories(directory));
    shell
}

fn last_lines(log: &[u8]) -> String {
    let text = String::from_utf8_lossy(log);
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
}
