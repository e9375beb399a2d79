//! Solvers' results on disk, by a hash of all that decides them.
//!
//! An entry goes through the checker again, and one that cannot be read or proved is made afresh.

use std::fs;
use std::path::Path;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::Driver;
use crate::regalloc::allocators::{Answer, Bound, Incumbent};
use crate::regalloc::check;
use crate::regalloc::problem::{Allocation, Problem};
use crate::toolchain::build_id::build_id;
use crate::toolchain::files;

pub struct Entry<'a> {
    directory: &'a Path,
    name: String,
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
        Ok(Self { directory, name: format!("{:x}", Sha256::digest(key)) })
    }

    /// The file starts with the hash of the rest, since the checker cannot vouch for a bound.
    pub fn read(&self, problem: &Problem) -> Option<Answer> {
        let bytes = fs::read(self.directory.join(&self.name)).ok()?;
        let (hash, rest) = bytes.split_at_checked(Sha256::output_size())?;
        let rest = Some(rest).filter(|rest| Sha256::digest(rest)[..] == *hash)?;
        let (allocation, bounds): (Allocation, Vec<Bound>) = postcard::from_bytes(rest).ok()?;
        Some(Answer { bounds, ..check::check(problem, allocation).ok()?.into() })
    }

    pub fn write(&self, answer: &Answer) -> Result<()> {
        let bytes = postcard::to_stdvec(&(answer.proved.allocation(), &answer.bounds))?;
        files::write_in(self.directory, &self.name, &[&Sha256::digest(&bytes)[..], &bytes].concat())
    }
}
