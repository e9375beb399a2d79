//! Solvers' results on disk, by a hash of all that decides them.
//!
//! An entry goes through the checker again, and one that cannot be read or proved is made afresh.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::Driver;
use crate::regalloc::allocators::{Answer, Bound, Incumbent};
use crate::regalloc::check;
use crate::regalloc::problem::{Allocation, Problem};
use crate::toolchain::build_id::build_id;
use crate::toolchain::interrupt;

pub struct Entry<'a> {
    directory: &'a Path,
    path: PathBuf,
}

impl<'a> Entry<'a> {
    pub fn of(
        directory: &'a Path,
        driver: &Driver,
        problem: &Problem,
        incumbent: Option<&Incumbent>,
    ) -> Result<Self> {
        let (version, options) = ((build_id()?, driver.allocator.name), driver.options.cache_key());
        let lifted = incumbent.and_then(|incumbent| incumbent.lifted.as_ref());
        let key = postcard::to_stdvec(&(version, options, problem, lifted))
            .expect("these are plain data");
        Ok(Self { directory, path: directory.join(format!("{:x}", Sha256::digest(key))) })
    }

    /// The file starts with the hash of the rest, since the checker cannot vouch for a bound.
    pub fn read(&self, problem: &Problem) -> Option<Answer> {
        let bytes = fs::read(&self.path).ok()?;
        let (hash, rest) = bytes.split_at_checked(Sha256::output_size())?;
        let rest = Some(rest).filter(|rest| Sha256::digest(rest)[..] == *hash)?;
        let (allocation, bounds): (Allocation, Vec<Bound>) = postcard::from_bytes(rest).ok()?;
        Some(Answer { bounds, ..check::check(problem, allocation).ok()?.into() })
    }

    pub fn write(&self, answer: &Answer) -> Result<()> {
        let write = || -> Result<()> {
            let bytes = postcard::to_stdvec(&(answer.proved.allocation(), &answer.bounds))?;
            fs::create_dir_all(self.directory)?;
            let mut file = NamedTempFile::new_in(self.directory)?;
            file.write_all(&[&Sha256::digest(&bytes)[..], &bytes].concat())?;
            Ok(file.persist(&self.path).map(drop)?)
        };
        interrupt::defer(write).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
