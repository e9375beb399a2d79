//! The files of `--dump`: a directory for each function, and in that one for each allocator.

use std::fs;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cfg;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::problem::Problem;
use crate::regalloc::problem_file;
use crate::toolchain::files::{create_directory, write_in};

/// File systems allow 255 bytes, and C++ symbols are often longer.
const LONGEST_NAME: usize = 120;

pub struct DumpDirectory {
    root: PathBuf,
    claims: FxHashMap<String, usize>,
}

impl DumpDirectory {
    pub fn create(root: PathBuf) -> Result<Self> {
        create_directory(&root)?;
        Ok(Self { root, claims: FxHashMap::default() })
    }

    pub fn release_claims(&mut self) {
        self.claims.clear();
    }

    /// A directory that no other function of this run gets, even a namesake in another module.
    pub fn claim(&mut self, function: &str) -> PathBuf {
        let name = file_name(function);
        let count = self.claims.entry(name.clone()).or_default();
        *count += 1;
        self.root.join(if *count == 1 { name } else { format!("{name}~{count}") })
    }
}

pub fn write_problem(directory: &Path, problem: &Problem) -> Result<()> {
    write_in(directory, "problem.json", &problem_file::write(&[problem]))?;
    write_in(directory, "cfg.dot", cfg::dot(problem).as_bytes())
}

pub fn write_phases(directory: &Path, dump: Dump) -> Result<()> {
    create_directory(directory)?;
    remove_phases(directory).with_context(|| format!("cannot clear {}", directory.display()))?;
    for (number, (name, text)) in (1..).zip(dump.into_files()) {
        write_in(directory, &format!("{number:02}-{name}"), text.as_bytes())?;
    }
    Ok(())
}

/// An earlier run may have taken more rounds, whose files would pass for this run's.
fn remove_phases(directory: &Path) -> Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name();
        let is_phase = name.to_string_lossy().split_once('-').is_some_and(|(number, rest)| {
            number.parse::<u32>().is_ok() && (rest.ends_with(".txt") || rest.ends_with(".dot"))
        });
        if is_phase {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// A symbol may hold any character, so all but the plainest are written as in a URL.
pub fn file_name(symbol: &str) -> String {
    let mut name = String::new();
    for byte in symbol.bytes() {
        match byte {
            b'.' | b'-' if !name.is_empty() => name.push(byte.into()),
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' => name.push(byte.into()),
            _ => name += &format!("%{byte:02X}"),
        }
    }
    if name.is_empty() || name.len() > LONGEST_NAME {
        name.truncate(LONGEST_NAME);
        name += &format!("+{:016x}", FxBuildHasher.hash_one(symbol));
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_symbol_gets_a_plain_name_of_its_own() {
        let names = ["f.cold-1", "..", "-rf", "../a b", "%2E"].map(file_name);
        assert_eq!(names, ["f.cold-1", "%2E.", "%2Drf", "%2E.%2Fa%20b", "%252E"]);
        let [a, b] = ["a", "b"].map(|last| file_name(&("é".repeat(300) + last)));
        assert!(a != b && a.len() < 200 && !file_name("").is_empty());
    }
}
