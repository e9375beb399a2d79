//! Keeps what is slow to make and does not depend on Regatta: bitcode, and greedy's builds.
//!
//! A product has a plain name, for people to find it by. Beside it lies a key that sums up all that
//! it was made from, and it is made again when that changes.

use std::hash::Hash;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result};
use xxhash_rust::xxh3::Xxh3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u128);

impl Key {
    pub fn of(inputs: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        inputs.hash(&mut hasher);
        Self(hasher.digest128())
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self::of(fs::read(path).with_context(|| format!("cannot read {}", path.display()))?))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:032x}", self.0)
    }
}

/// Sees that `product` exists and was made from `key`, calling `make` with a path to write if not.
/// The product appears whole or not at all, so runs may share a cache or be interrupted.
pub fn ensure(product: &Path, key: Key, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let directory = product.parent().context("a product lies in a directory")?;
    let name = product.file_name().context("a product has a name")?;
    let stamp = directory.join(format!(".{}.key", name.display()));
    let key = format!("{key}\n");
    if product.exists() && fs::read_to_string(&stamp).is_ok_and(|recorded| recorded == key) {
        return Ok(());
    }
    fs::create_dir_all(directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    let scratch = tempfile::tempdir_in(directory)?;
    let draft = scratch.path().join(name);
    make(&draft)?;
    // Should this be cut short, the old key must not vouch for the new product.
    fs::write(&stamp, "")?;
    fs::rename(draft, product)?;
    Ok(fs::write(stamp, key)?)
}
