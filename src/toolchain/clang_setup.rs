//! Whether a clang adds anything of its own to a [`PlainCompile`].
//!
//! How it was built decides that, and so is asked once for each clang and target. Its environment
//! and its configuration files do too, and are looked at each time.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::build_id::build_id;
use super::clang_jobs::Listing;
use super::llvm::joined;
use super::plain_compile::PlainCompile;
use super::user_cache::{self, Installed};
use super::{Llvm, files};

/// Those with which the driver edits its arguments, or starts a process for its compiler.
const VARIABLES: [&str; 2] = ["CCC_OVERRIDE_OPTIONS", "CC_PRINT_PROC_STAT"];

#[derive(Serialize, Deserialize)]
enum Setup {
    /// A plain compile is one job within the plugin's reach, which the driver does itself, unless
    /// one of these directories has a configuration file.
    Direct { directories: Vec<OsString> },
    /// Such as a wrapper around clang, or a target that needs an assembler.
    Indirect,
}

/// False if in any doubt. `driver` is `clang` or `clang++`.
pub fn adds_nothing(llvm: Llvm, driver: &str, compile: &PlainCompile) -> bool {
    VARIABLES.iter().all(|name| env::var_os(name).is_none())
        && recall(llvm, driver, compile.target).is_ok_and(|setup| setup.is_bare())
}

fn recall(llvm: Llvm, driver: &str, target: Option<&OsStr>) -> Result<Setup> {
    let mut clang = llvm.command(driver)?;
    let installed = Installed::at(Path::new(clang.get_program()))?;
    // The user's directory of configuration files may be under `~`.
    let key = (build_id()?, clang.get_program(), &installed, target, env::var_os("HOME"));
    let (directory, name) = (user_cache::directory()?, format!("clang-{}", user_cache::key(key)));
    let stored = fs::read(directory.join(&name)).ok();
    if let Some(setup) = stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        return Ok(setup);
    }
    clang.args(target.map(|triple| joined("--target=", triple)));
    let trial = ["-v", "--no-default-config", "-c", "-xc", "/dev/null"].map(OsString::from);
    let listing = Listing::of(clang, &trial)?;
    ensure!(!listing.jobs.is_empty(), "clang has failed, which it may not do next time");
    let setup = Setup::shown_by(listing, &installed.path);
    // With a cache that cannot be written to, clang is asked every time.
    _ = files::write_in(&directory, &name, &serde_json::to_vec(&setup)?);
    Ok(setup)
}

impl Setup {
    fn shown_by(listing: Listing, program: &Path) -> Self {
        let is_direct = listing.is_in_process
            && matches!(&listing.jobs[..], [job] if job.program() == program && job.is_within_reach());
        let directories = listing.config_directories.into_iter().map(PathBuf::into_os_string);
        if is_direct { Self::Direct { directories: directories.collect() } } else { Self::Indirect }
    }

    fn is_bare(&self) -> bool {
        let Self::Direct { directories } = self else { return false };
        !directories.is_empty() && directories.iter().all(|path| lacks_configuration(path.as_ref()))
    }
}

fn lacks_configuration(directory: &Path) -> bool {
    let is_other = |entry: fs::DirEntry| !entry.file_name().as_encoded_bytes().ends_with(b".cfg");
    match fs::read_dir(directory) {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(is_other)),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}
