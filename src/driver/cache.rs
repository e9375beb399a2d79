//! Solvers' results on disk, by a hash of all that decides them.
//!
//! An entry goes through the checker again, and one that cannot be read is made afresh.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Driver;
use crate::toolchain::build_id::build_id;
use crate::toolchain::files;

pub struct Entry<'a> {
    directory: &'a Path,
    name: String,
}

impl<'a> Entry<'a> {
    pub fn of(directory: &'a Path, driver: &Driver, question: &impl Serialize) -> Result<Self> {
        let (version, options) = ((build_id()?, driver.allocator.name), driver.options.cache_key());
        let key = postcard::to_stdvec(&(version, options, question)).expect("these are plain data");
        Ok(Self { directory, name: format!("{:x}", Sha256::digest(key)) })
    }

    /// The file starts with the hash of the rest, since the checker cannot vouch for a bound.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = fs::read(self.directory.join(&self.name)).ok()?;
        let (hash, rest) = bytes.split_at_checked(Sha256::output_size())?;
        postcard::from_bytes(Some(rest).filter(|rest| Sha256::digest(rest)[..] == *hash)?).ok()
    }

    pub fn write(&self, result: &impl Serialize) -> Result<()> {
        let bytes = postcard::to_stdvec(result)?;
        files::write_in(self.directory, &self.name, &[&Sha256::digest(&bytes)[..], &bytes].concat())
    }
}
