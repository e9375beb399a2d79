//! Runs a project's benchmark in one copy, and links again what it uses.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use walkdir::WalkDir;

use super::copy::{is_compiled, is_stale};
use super::journal::{self, Link};
use super::{last_lines, shell};
use crate::compare::Lab;
use crate::compare::execution::Runnable;
use crate::compare::timing::shuffle_flag;
use crate::toolchain::execute::{Behaviour, Ending, Invocation};
use crate::toolchain::{Llvm, llvm};

/// A shell's statuses for a command that it cannot run, or cannot find.
const NOT_RUN: [Ending; 2] = [Ending::Exited(126), Ending::Exited(127)];

pub struct Benchmark {
    pub llvm: Llvm,
    pub script: OsString,
    pub is_baseline: bool,
    /// The copy, and the baseline's, whose path is as long.
    pub directory: PathBuf,
    pub baseline_directory: PathBuf,
    pub links: Vec<Link>,
    /// Each file that the benchmark uses, and the place in `links` of the one that can make it again.
    pub used: BTreeMap<PathBuf, Option<usize>>,
}

impl Runnable for Benchmark {
    fn first_run(&mut self, lab: &Lab, invocation: &Invocation) -> Result<Behaviour> {
        let (behaviour, opened) = self.run_watched(invocation)?;
        let said = || last_lines(&behaviour.stderr);
        ensure!(
            !NOT_RUN.contains(&behaviour.ending),
            "the benchmark {}:\n{}",
            behaviour.ending,
            said()
        );
        let (stale, fresh): (Vec<_>, Vec<_>) = opened.into_iter().partition(|path| is_stale(path));
        ensure!(
            !fresh.is_empty() || !matches!(behaviour.ending, Ending::Exited(_)),
            "the benchmark ran nothing that the build had made\n  \
             help: name programs by their paths within the project, since each build has its own copy"
        );
        let mut warnings = Vec::new();
        if behaviour.ending != Ending::Exited(0) {
            warnings.push(format!("the benchmark {}", behaviour.ending));
        }
        let name = |path: &PathBuf| {
            path.strip_prefix(&self.directory).unwrap_or(path).display().to_string()
        };
        warnings.extend(
            stale.iter().map(|path| {
                format!("the benchmark uses {}, which was not built again", name(path))
            }),
        );
        for path in fresh {
            let digest = journal::digest(&path)?;
            let mut link = self.links.iter().rposition(|link| link.digest == digest);
            if lab.measures.timing.is_some() {
                let trial = lab.workspace.file("trial-link");
                link = link.filter(|&link| self.link(link, 0, &trial).is_ok());
                warnings.extend(link.is_none().then(|| {
                    format!(
                        "{} cannot be linked again, so it is timed in one link order",
                        name(&path)
                    )
                }));
            }
            self.used.insert(path, link);
        }
        warnings.iter().filter(|_| self.is_baseline).for_each(|warning| lab.warn(warning));
        Ok(behaviour)
    }

    fn command(&self, _: &Invocation) -> Command {
        shell(&self.script, &self.directory)
    }

    fn shuffle(&self, seed: u32) -> Result<bool> {
        let mut links = self.used.iter().filter_map(|(path, link)| Some((path, (*link)?)));
        links.try_fold(false, |_, (path, link)| self.link(link, seed, path).map(|()| true))
    }

    fn files(&self) -> Vec<PathBuf> {
        self.used.keys().cloned().collect()
    }

    fn normalise(&self, behaviour: &mut Behaviour) {
        let [own, baseline] =
            [&self.directory, &self.baseline_directory].map(|path| path.as_os_str().as_bytes());
        for output in [&mut behaviour.stdout, &mut behaviour.stderr] {
            for start in Vec::from_iter(memchr::memmem::find_iter(output, own)) {
                output[start..start + own.len()].copy_from_slice(baseline);
            }
        }
    }
}

impl Benchmark {
    /// Also returns the compiled files of the copy that the run opened.
    fn run_watched(&self, invocation: &Invocation) -> Result<(Behaviour, Vec<PathBuf>)> {
        let files = WalkDir::new(&self.directory)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let is_object =
            |path: &PathBuf| path.extension().is_some_and(|kind| kind == "o" || kind == "a");
        // Hard links share a watch, which looking into one of them would set off.
        let files: Vec<PathBuf> = files
            .map(|entry| entry.into_path())
            .filter(|path| !is_object(path) && is_compiled(path))
            .collect();
        let watcher = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
        let mut watched: BTreeMap<i32, Vec<PathBuf>> = BTreeMap::new();
        for path in files {
            let watch = inotify::add_watch(&watcher, &path, WatchFlags::OPEN | WatchFlags::ONESHOT);
            watched.entry(watch?).or_default().push(path);
        }
        let behaviour = invocation.run_command(self.command(invocation), invocation.time_limit)?;
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut events, mut opened) = (inotify::Reader::new(&watcher, &mut buffer), Vec::new());
        while let Ok(event) = events.next() {
            opened.extend(
                watched.remove(&event.wd()).into_iter().flatten().filter(|path| path.exists()),
            );
        }
        opened.sort();
        Ok((behaviour, opened))
    }

    /// Only lld can shuffle, and it takes GNU ld's flags.
    fn link(&self, link: usize, seed: u32, output: &Path) -> Result<()> {
        let Link { job, directory, .. } = &self.links[link];
        let mut job = job.clone();
        job.set("-o", output);
        let mut linker = self.llvm.command("ld.lld")?;
        linker
            .args(&job.0[1..])
            .arg("--undefined-version")
            .arg(shuffle_flag(seed))
            .current_dir(directory);
        llvm::capture(&mut linker).map(drop)
    }
}
