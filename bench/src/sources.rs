//! Finds a program's source files. Crates that wrap C libraries ship them, so cargo can fetch the
//! corpus, through whatever registry it is set up to use, and this repository holds none of it.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use glob::Pattern;
use serde::Deserialize;
use walkdir::WalkDir;

use crate::cache::Key;
use crate::manifest::{Origin, Program, files_with_extension};
use crate::process::run_tool;

pub struct Sources {
    /// The directory that the manifest's sources and includes are relative to.
    pub root: PathBuf,
    pub units: Vec<Unit>,
}

/// One file to compile.
pub struct Unit {
    /// Unique within the program.
    pub name: String,
    /// Where to run the compiler, so that `__FILE__` is the same on every machine.
    pub directory: PathBuf,
    /// Relative to `directory`.
    pub file: PathBuf,
    /// Changes if the file or a header that it may include does.
    pub key: Key,
}

impl Sources {
    pub fn locate(program: &Program, cache: &Path) -> Result<Self> {
        let manifest = &program.manifest;
        let (root, tree_key) = match &manifest.origin {
            Origin::Crate { name, version } => {
                (fetch(name, version, cache)?, Key::of((name, version)))
            }
            Origin::Local { directory } => {
                let root = program.home.join(directory);
                let mut trees = BTreeSet::from([root.clone()]);
                trees.extend(manifest.includes.iter().map(|include| root.join(include)));
                (
                    root,
                    Key::of(
                        trees.iter().map(|tree| key_of_tree(tree)).collect::<Result<Vec<_>>>()?,
                    ),
                )
            }
            Origin::Rust { .. } => {
                bail!("{} is written in Rust, and has no files for clang", program.name)
            }
        };
        ensure!(!manifest.sources.is_empty(), "{} has no `sources`", program.name);
        let tree_key = match program.headers() {
            Some(headers) => Key::of((tree_key, key_of_tree(&headers)?)),
            None => tree_key,
        };

        let mut names = HashSet::new();
        let mut unit = |stem: &str, directory: &Path, file: PathBuf, contents: Key| {
            let name = unique_name(stem, &mut names);
            Unit { name, directory: directory.to_owned(), key: Key::of((&file, contents)), file }
        };
        let mut units = Vec::new();
        if let Some(driver) = &manifest.driver {
            let path = program.home.join(driver);
            let headers = files_with_extension(path.parent().unwrap_or(&program.home), "h")?;
            let files = headers
                .iter()
                .chain([&path])
                .map(|file| Key::of_file(file))
                .collect::<Result<Vec<_>>>()?;
            units.push(unit("driver", &program.home, driver.clone(), Key::of((tree_key, files))));
        }
        for file in matching_files(&root, &manifest.sources, &manifest.exclude)? {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            units.push(unit(&stem, &root, file, tree_key));
        }
        Ok(Self { root, units })
    }
}

/// Has cargo resolve a package that depends on the crate, and asks where it was unpacked.
fn fetch(name: &str, version: &str, cache: &Path) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        manifest_path: PathBuf,
    }

    // The package stays in the cache for the sake of its lock file, which spares the network.
    let package = cache.join("fetch").join(format!("{name}-{version}")).join("Cargo.toml");
    let text = format!(
        "[workspace]\n\
         [package]\nname = \"fetch\"\nedition = \"2024\"\n\
         [lib]\npath = \"unused.rs\"\n\
         [dependencies]\n{name:?} = {{ version = \"={version}\", default-features = false }}\n"
    );
    crate::cache::ensure(&package, Key::of(&text), |draft| Ok(fs::write(draft, &text)?))?;
    let metadata = run_tool(
        Command::new("cargo")
            .args(["metadata", "--format-version=1", "--manifest-path"])
            .arg(package),
    )
    .with_context(|| format!("cannot fetch {name} {version}"))?;
    let Metadata { packages } = serde_json::from_slice(&metadata)?;
    let fetched = packages
        .iter()
        .find(|package| package.name == name)
        .and_then(|found| found.manifest_path.parent());
    fetched.map(Path::to_owned).with_context(|| format!("cargo lists no package `{name}`"))
}

/// Relative to `root`, and sorted. `exclude` is matched against file names.
fn matching_files(
    root: &Path,
    patterns: &[String],
    exclude: &[String],
) -> Result<BTreeSet<PathBuf>> {
    let malformed = |pattern| format!("`{pattern}` is not a file pattern");
    let exclude =
        exclude.iter().map(|pattern| Pattern::new(pattern).with_context(|| malformed(pattern)));
    let exclude = exclude.collect::<Result<Vec<_>>>()?;
    let mut files = BTreeSet::new();
    for pattern in patterns {
        let rooted = format!("{}/{pattern}", Pattern::escape(&root.to_string_lossy()));
        let paths = glob::glob(&rooted)
            .with_context(|| malformed(pattern))?
            .collect::<Result<Vec<_>, _>>()?;
        ensure!(!paths.is_empty(), "no file in {} matches `{pattern}`", root.display());
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !exclude.iter().any(|pattern| pattern.matches(&name)) {
                files.insert(path.strip_prefix(root).unwrap_or(&path).to_owned());
            }
        }
    }
    Ok(files)
}

pub fn key_of_tree(root: &Path) -> Result<Key> {
    let mut files = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push((entry.path().strip_prefix(root)?.to_owned(), Key::of_file(entry.path())?));
        }
    }
    Ok(Key::of(files))
}

fn unique_name(stem: &str, taken: &mut HashSet<String>) -> String {
    let mut name = stem.to_owned();
    while !taken.insert(name.clone()) {
        name.push('+');
    }
    name
}
