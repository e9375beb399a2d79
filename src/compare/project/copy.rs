//! Copies a project, so that nothing that was built before passes for fresh.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};

const SOURCE_KINDS: [&str; 9] = ["c", "cc", "cpp", "cxx", "c++", "C", "m", "s", "S"];
/// Only CMake, Meson and cargo make these. They hold the old compiler, and the paths of the user's own tree.
const CONFIGURED: [&str; 3] = ["CMakeCache.txt", "meson-private", ".rustc_info.json"];
/// What CMake leaves among the sources if it is run there, and Autoconf's memory of the old compiler.
const CACHES: [&str; 3] = ["CMakeCache.txt", "CMakeFiles", "config.cache"];
/// What CMake writes beside each `CMakeFiles`. These would build in the user's own tree.
const GENERATED: [&str; 3] = ["Makefile", "build.ninja", "cmake_install.cmake"];

/// The time of compiled code in a copy, which is older than any source.
fn stale_time() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1)
}

/// Whether `path` is compiled code that came with the copy.
pub fn is_stale(path: &Path) -> bool {
    fs::metadata(path)
        .and_then(|metadata| metadata.modified())
        .is_ok_and(|time| time == stale_time())
}

/// Whether the file is an executable, a library, an object or bitcode.
pub fn is_compiled(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && [b"\x7fELF", b"!<ar", b"!<th", b"BC\xc0\xde"].contains(&&magic)
}

/// Copies all of `project` but `workspace`, in which `copy` lies. Both are canonical.
///
/// An object that has a source is left out. Other compiled code may have come with the project, so
/// it stays, and is only made older than its sources.
pub fn copy(project: &Path, workspace: &Path, copy: &Path) -> Result<()> {
    let is_wanted = |entry: &DirEntry| {
        let has = |name| entry.path().join(name).exists();
        let is_build_directory = CONFIGURED.into_iter().any(has) && !has("CMakeLists.txt");
        let is_named = |names: &[&str]| names.iter().any(|name| entry.file_name() == *name);
        let is_generated =
            is_named(&GENERATED) && entry.path().with_file_name("CMakeFiles").exists();
        let is_left_out = is_build_directory || is_generated || is_named(&CACHES);
        entry.depth() == 0 || !(is_left_out || entry.path() == workspace)
    };
    let entries: Vec<DirEntry> =
        WalkDir::new(project).into_iter().filter_entry(is_wanted).collect::<Result<_, _>>()?;
    let is_source = |path: &&Path| {
        path.extension().is_some_and(|kind| SOURCE_KINDS.iter().any(|known| kind == *known))
    };
    let sources = entries.iter().map(DirEntry::path).filter(is_source);
    let sources: FxHashSet<_> =
        sources.flat_map(|path| [path.file_stem(), path.file_name()]).collect();
    for entry in &entries {
        let (from, kind) = (entry.path(), entry.file_type());
        let to = copy.join(from.strip_prefix(project)?);
        let is_object = from.extension().is_some_and(|kind| kind == "o" || kind == "lo");
        let result = if kind.is_dir() {
            fs::create_dir_all(&to)
        } else if kind.is_symlink() {
            fs::read_link(from)
                .and_then(|target| symlink(redirect(from, target, project, copy), &to))
        } else if kind.is_file() && !(is_object && sources.contains(&from.file_stem())) {
            let time =
                if is_compiled(from) { stale_time() } else { entry.metadata()?.modified()? };
            fs::copy(from, &to).and_then(|_| File::open(&to)?.set_modified(time))
        } else {
            Ok(())
        };
        result.with_context(|| format!("cannot copy {}", from.display()))?;
    }
    Ok(())
}

/// Where the copy of `link` is to lead: into the copy if it led into the project, and otherwise to
/// the same place.
fn redirect(link: &Path, target: PathBuf, project: &Path, copy: &Path) -> PathBuf {
    let joined = link.parent().unwrap_or(project).join(target);
    let resolved = fs::canonicalize(&joined).unwrap_or_else(|_| without_parents(&joined));
    resolved.strip_prefix(project).map_or(resolved.clone(), |inside| copy.join(inside))
}

/// `path` with each `..` taking the name before it away.
pub fn without_parents(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}
