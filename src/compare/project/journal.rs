//! What a project's build tells `compare`: a directory for each compile and each link.

use std::ffi::OsString;
use std::fs;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rustc_hash::FxBuildHasher;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::toolchain::clang_jobs::Job;
use crate::toolchain::files;

pub const ASSEMBLY: &str = "code.s";
pub const OBJECT: &str = "code.o";
pub const STATISTICS: &str = "statistics.jsonl";

/// The directory that also has the stand-ins for the compilers.
pub struct Journal(pub PathBuf);

/// Kept in a file of this name.
pub trait Record: Serialize + DeserializeOwned {
    const FILE: &'static str;

    fn write(&self, directory: &Path) -> Result<()> {
        files::write_in(directory, Self::FILE, &postcard::to_stdvec(self)?)
    }

    fn read(directory: &Path) -> Result<Self> {
        Ok(postcard::from_bytes(&files::read(&directory.join(Self::FILE))?)?)
    }
}

/// What the stand-ins are to do. It is a file because some build systems clear the environment.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub llvm: u32,
    /// The user's own choice for cargo.
    pub rustc: Option<OsString>,
    /// The copy that is being built.
    pub project: OsString,
    /// For `-mllvm`.
    pub flags: Vec<OsString>,
    pub is_regatta: bool,
    pub is_strict: bool,
    pub counts: bool,
    pub times: bool,
    pub keeps_problems: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Compile {
    pub unit: usize,
    /// These two are absolute.
    pub source: OsString,
    pub object: OsString,
    /// The words of clang's command line that are flags.
    pub flags: Vec<String>,
    pub triple: String,
    pub time: Duration,
    pub is_bitcode: bool,
    /// Why there is no assembly, if there is none.
    pub trouble: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Link {
    /// With inputs that outlast the build.
    pub job: Job,
    pub directory: OsString,
    /// The [`digest`] of what it wrote, which the build may go on to move or copy.
    pub digest: [u8; 32],
    pub time: Duration,
    /// Why the allocator could not be chosen for the code that it made, under LTO.
    pub obstacle: Option<String>,
    /// Its inputs that were compiled before the project was copied.
    pub stale_inputs: Vec<OsString>,
}

impl Record for Orders {
    const FILE: &'static str = "orders";
}

impl Record for Compile {
    const FILE: &'static str = "compile";
}

impl Record for Link {
    const FILE: &'static str = "link";
}

impl Journal {
    /// A new directory, which no other job of the build gets.
    pub fn new_entry(&self) -> Result<PathBuf> {
        Ok(tempfile::TempDir::with_prefix_in("job-", &self.0)?.keep())
    }

    /// Each record of one kind with its directory, the oldest first.
    pub fn entries<R: Record>(&self) -> Result<Vec<(R, PathBuf)>> {
        let directories = fs::read_dir(&self.0)?.flatten().map(|entry| entry.path());
        let written = |directory: PathBuf| {
            Some((directory.join(R::FILE).metadata().ok()?.modified().ok()?, directory))
        };
        let mut directories: Vec<_> = directories.filter_map(written).collect();
        directories.sort();
        directories
            .into_iter()
            .map(|(_, directory)| Ok((R::read(&directory)?, directory)))
            .collect()
    }
}

/// The same for one compile in each copy. An object outside the copy has a name drawn by chance.
pub fn unit_id(project: &Path, source: &Path, object: &Path) -> usize {
    FxBuildHasher.hash_one((
        source.strip_prefix(project).unwrap_or(source),
        object.strip_prefix(project).ok(),
    )) as usize
}

pub fn digest(path: &Path) -> Result<[u8; 32]> {
    Ok(Sha256::digest(files::read(path)?).into())
}
