//! Finds the installations of LLVM, and the programs that belong to each.
//!
//! An installation is known by its home: the directory in which its programs are once links are
//! followed. A wrapper, such as ccache or a script, has no home, and is taken for the release that
//! it names.

use std::fs::{self, File};
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::user_cache::{self, Installed};
use super::{files, llvm};
use crate::frontend::text::guard::LLVM_MAJOR;

/// Those that the plugin can be built for.
pub const RELEASES: RangeInclusive<u32> = 19..=22;
/// An installation that has neither can compile nothing.
pub const COMPILERS: &[&str] = &["clang", "llc"];
/// Set for the programs that Regatta starts, to catch an `llc` that is a wrapper around Regatta.
const STARTED_BY_REGATTA: &str = "REGATTA_STARTED_TOOL";
/// How the files of LLVM's own programs are named.
const OWN_NAMES: [&str; 5] = ["clang", "ld.lld", "llc", "lld", "llvm"];

/// One installation of LLVM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Llvm {
    pub major: u32,
    /// `None` if only wrappers were found, or nothing. Leaked, since a run finds only a few.
    pub home: Option<&'static Path>,
}

impl Llvm {
    /// The first installation of `major` that has one of `tools`.
    pub fn release(major: u32, tools: &[&str]) -> Self {
        let mut found = candidates(major, tools).filter(|program| program.home.is_some());
        Self::with_home(major, found.find(|program| program.is_of(major)))
    }

    /// The release that the user has chosen, or else 19, or else the newest that is installed.
    pub fn chosen(major: Option<u32>, tools: &[&str]) -> Self {
        let is_installed = |&major: &u32| candidates(major, tools).any(|found| found.is_of(major));
        let default = || iter::once(LLVM_MAJOR).chain(RELEASES.rev()).find(is_installed);
        Self::release(major.or_else(default).unwrap_or(LLVM_MAJOR), tools)
    }

    /// The same, but `tool` on `PATH` goes before the default if its release is supported.
    pub fn standing_in_for(major: Option<u32>, tool: &str) -> Self {
        let unversioned = || {
            let program = Program::at(which::which(tool).ok()?, None);
            let major = program.release().filter(|major| RELEASES.contains(major))?;
            Some(match program.home {
                Some(_) => Self::with_home(major, Some(program)),
                None => Self::release(major, &[tool]),
            })
        };
        major.is_none().then(unversioned).flatten().unwrap_or_else(|| Self::chosen(major, &[tool]))
    }

    /// The one that `program`, of release `major`, is part of. One that is on its own gets the first.
    pub fn of_program(major: u32, program: &Path) -> Self {
        let own = Self::with_home(major, Some(Program::at(program.to_owned(), None)));
        let is_whole = own.home.is_some() && COMPILERS.iter().any(|tool| own.find(tool).is_ok());
        if is_whole { own } else { Self::release(major, COMPILERS) }
    }

    /// Every installation that has a compiler, supported or not, the oldest first.
    pub fn all() -> Vec<Self> {
        let packaged = fs::read_dir("/usr/lib").into_iter().flatten().flatten();
        let packaged = packaged
            .filter_map(|entry| entry.file_name().to_str()?.strip_prefix("llvm-")?.parse().ok());
        let programs = RELEASES.chain(packaged).flat_map(|major| candidates(major, COMPILERS));
        let programs = programs.unique_by(|program| program.path.clone());
        let found: Vec<Self> = programs
            .filter_map(|program| Some(Self::with_home(program.release()?, Some(program))))
            .unique()
            .sorted_by_key(|llvm| llvm.major)
            .collect();
        let has_home = |major| found.iter().any(|llvm| llvm.major == major && llvm.home.is_some());
        found.iter().copied().filter(|llvm| llvm.home.is_some() || !has_home(llvm.major)).collect()
    }

    fn with_home(major: u32, program: Option<Program>) -> Self {
        let home = program.and_then(|program| program.home);
        Self { major, home: home.map(|home| &*Box::leak(home.into_boxed_path())) }
    }

    /// A command for `tool`, such as `llc` or `clang`, from this installation.
    pub fn command(self, tool: &str) -> Result<Command> {
        ensure!(
            env::var_os(STARTED_BY_REGATTA).is_none(),
            "the `{tool}` on PATH starts Regatta again; give the wrapper another name"
        );
        let mut command = Command::new(self.find(tool)?);
        command.env(STARTED_BY_REGATTA, "1");
        Ok(command)
    }

    pub fn find(self, tool: &str) -> Result<PathBuf> {
        let Self { major, home } = self;
        let belongs = |program: &Program| match (&program.home, home) {
            (Some(its), Some(home)) => its == home,
            _ => program.is_of(major),
        };
        let on_path = candidates(major, &[tool]).find(belongs).map(|program| program.path);
        on_path.or_else(|| which::which(home?.join(tool)).ok()).with_context(|| {
            let missing = match home {
                Some(home) => format!("the LLVM {major} in {} has no `{tool}`", home.display()),
                None => {
                    format!("cannot find `{tool}-{major}`, or LLVM {major}'s `{tool}`, on PATH")
                }
            };
            format!("{missing}\n  help: {}", self.remedy(tool))
        })
    }

    /// Names the package that has `tool`. That of `llvm-config` stands for the headers too.
    pub fn remedy(self, tool: &str) -> String {
        let major = self.major;
        let (debian, conda) = match tool {
            "clang" | "clang++" => (format!("clang-{major}"), "clangxx"),
            "ld.lld" => (format!("lld-{major}"), "lld"),
            "llvm-config" => (format!("llvm-{major}-dev"), "llvmdev"),
            _ => (format!("llvm-{major}"), "llvm-tools"),
        };
        let (debian, conda) =
            (format!("Debian's {debian}"), format!("conda-forge's {conda}={major}"));
        match self.home {
            Some(home) if home.with_file_name("conda-meta").is_dir() => format!("install {conda}"),
            Some(home) if home == debian_home(major) => format!("install {debian}"),
            _ => format!("install {debian}, or {conda}"),
        }
    }

    /// In full, as in `19.1.7`.
    pub fn version(self) -> Option<String> {
        COMPILERS.iter().find_map(|tool| Program::at(self.find(tool).ok()?, None).version())
    }
}

/// A program that may be one of LLVM's.
struct Program {
    path: PathBuf,
    home: Option<PathBuf>,
    /// The release that its name or its place gives.
    named: Option<u32>,
}

impl Program {
    fn at(path: PathBuf, named: Option<u32>) -> Self {
        let is_own = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            OWN_NAMES.iter().any(|own| name.starts_with(own)) && is_elf(file)
        };
        let file = fs::canonicalize(&path).ok().filter(is_own);
        Self { home: file.and_then(|file| Some(file.parent()?.to_owned())), path, named }
    }

    fn is_of(&self, major: u32) -> bool {
        self.release() == Some(major)
    }

    fn release(&self) -> Option<u32> {
        self.named.or_else(|| major_of(&self.version()?))
    }

    /// Asking takes half as long as a small compile, so the answer is kept. A wrapper's is not, since
    /// what is behind it may change.
    fn version(&self) -> Option<String> {
        let entry = self.home.as_ref().and_then(|_| {
            let name = format!("version-{}", user_cache::key(Installed::at(&self.path).ok()?));
            Some((user_cache::directory().ok()?, name))
        });
        let kept = entry.iter().find_map(|(cache, name)| fs::read_to_string(cache.join(name)).ok());
        if let Some(version) = kept.filter(|version| major_of(version).is_some()) {
            return Some(version);
        }
        env::var_os(STARTED_BY_REGATTA).is_none().then_some(())?;
        let mut command = Command::new(&self.path);
        command.env(STARTED_BY_REGATTA, "1").arg("--version").stdin(Stdio::null());
        let said = llvm::capture(&mut command).ok()?.stdout;
        let version = said.split_whitespace().find(|word| major_of(word).is_some())?;
        if let Some((cache, name)) = entry {
            _ = files::write_in(&cache, &name, version.as_bytes());
        }
        Some(version.to_owned())
    }
}

/// The programs that may be `tools` of `major`, in the order of `PATH`.
fn candidates(major: u32, tools: &[&str]) -> impl Iterator<Item = Program> {
    let directories = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let on_path = directories.into_iter().flat_map(move |directory| {
        let versioned = tools.iter().map(|tool| (format!("{tool}-{major}"), Some(major)));
        let names = versioned.chain(tools.iter().map(|&tool| (tool.to_owned(), None)));
        Vec::from_iter(
            names.map(|(name, named)| (Path::new(".").join(&directory).join(name), named)),
        )
    });
    let packaged = tools.iter().map(move |tool| (debian_home(major).join(tool), Some(major)));
    let found = |(path, named)| Some(Program::at(which::which::<PathBuf>(path).ok()?, named));
    on_path.chain(packaged).filter_map(found)
}

fn debian_home(major: u32) -> PathBuf {
    format!("/usr/lib/llvm-{major}/bin").into()
}

/// The 19 of `19.1.7`.
pub fn major_of(version: &str) -> Option<u32> {
    version.split_once('.')?.0.parse().ok()
}

pub fn is_elf(file: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == object::elf::ELFMAG
}
