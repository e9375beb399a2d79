//! A program's manifest: where its sources are, and how to compile and run them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use serde::Deserialize;

use crate::Level;

const BUILT_IN_MANIFESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/programs");

pub struct Program {
    /// The manifest's file name, less `.toml`.
    pub name: String,
    /// The directory that holds the manifest.
    pub(crate) home: PathBuf,
    pub(crate) manifest: Manifest,
}

/// `bench/README.md` documents the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub origin: Origin,
    #[serde(default)]
    pub sources: Vec<String>,
    #[serde(default)]
    pub exclude: Vec<String>,
    #[serde(default)]
    pub includes: Vec<PathBuf>,
    pub headers: Option<PathBuf>,
    #[serde(default)]
    pub defines: Vec<String>,
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub libraries: Vec<String>,
    pub driver: Option<PathBuf>,
    #[serde(default)]
    pub needs_plugin: bool,
    #[serde(default)]
    pub arguments: Arguments,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected `{ crate = NAME, version = VERSION }`, `{ directory = PATH }` \
                 or `{ package = PATH, example = NAME }`"
)]
pub(crate) enum Origin {
    Crate {
        #[serde(rename = "crate")]
        name: String,
        version: String,
    },
    Local {
        directory: PathBuf,
    },
    Rust {
        package: PathBuf,
        example: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Arguments {
    #[serde(default)]
    reference: Vec<String>,
    train: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    /// The input that is measured.
    Reference,
    /// A shorter, different input for gathering profiles.
    Train,
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no workload is hidden").get_name())
    }
}

impl Program {
    /// Every program in `bench/programs`, by name.
    pub fn all() -> Result<Vec<Self>> {
        files_with_extension(Path::new(BUILT_IN_MANIFESTS), "toml")?
            .iter()
            .map(|path| Self::read(path))
            .collect()
    }

    /// The program of that name in `bench/programs`, or the one whose manifest is at that path.
    pub fn find(name_or_path: &str) -> Result<Self> {
        if name_or_path.to_ascii_lowercase().ends_with(".toml") {
            return Self::read(Path::new(name_or_path));
        }
        let path = Path::new(BUILT_IN_MANIFESTS).join(format!("{name_or_path}.toml"));
        if !path.exists() {
            let names: Vec<_> = Self::all()?.into_iter().map(|program| program.name).collect();
            bail!(
                "no program is named `{name_or_path}`; give a manifest's path, or one of {}",
                names.join(", ")
            );
        }
        Self::read(&path)
    }

    pub fn is_rust(&self) -> bool {
        matches!(self.manifest.origin, Origin::Rust { .. })
    }

    pub fn is_c(&self) -> bool {
        !self.is_rust() && !self.manifest.libraries.iter().any(|library| library == "stdc++")
    }

    pub fn has_level(&self, level: Level) -> bool {
        !self.is_rust() || level.rustc_flags().is_some()
    }

    /// The directory of the headers that the program's own build would generate.
    pub(crate) fn headers(&self) -> Option<PathBuf> {
        self.manifest.headers.as_ref().map(|headers| self.home.join(headers))
    }

    /// Clang's flags for the sources in `root`, given those that say how to optimise.
    pub fn flags<'a>(
        &self,
        root: &Path,
        level: impl IntoIterator<Item = &'a str>,
    ) -> Vec<OsString> {
        let Manifest { includes, defines, flags, .. } = &self.manifest;
        let common = ["-DNDEBUG", "-w"].into_iter().chain(level).map(OsString::from);
        let includes = self.headers().into_iter().chain(includes.iter().map(|at| root.join(at)));
        common
            .chain(includes.flat_map(|include| ["-I".into(), include.into()]))
            .chain(defines.iter().map(|define| format!("-D{define}").into()))
            .chain(flags.iter().map(OsString::from))
            .collect()
    }

    pub(crate) fn arguments(&self, workload: Workload) -> Result<&[String]> {
        let Arguments { reference, train } = &self.manifest.arguments;
        match workload {
            Workload::Reference => Ok(reference),
            Workload::Train => train.as_deref().context("the manifest has no `arguments.train`"),
        }
    }

    fn read(path: &Path) -> Result<Self> {
        let text =
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let manifest = toml::from_str(&text).map_err(|error| {
            let line = 1 + text[..error.span().map_or(0, |span| span.start)].matches('\n').count();
            anyhow!("{}:{line}: {}", path.display(), error.message())
        })?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut home = std::path::absolute(path)?;
        home.pop();
        Ok(Self { name, home, manifest })
    }
}

/// Sorted by name.
pub(crate) fn files_with_extension(directory: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(directory).with_context(|| format!("cannot list {}", directory.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|other| other == extension));
    paths.sort();
    Ok(paths)
}
