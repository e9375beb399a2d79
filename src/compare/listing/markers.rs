//! Finds where lines of assembly end up in an object or an executable.
//!
//! A local symbol is put before each line of interest, and read back from the symbol table. That
//! adds nothing to the code, and needs no disassembler and no debug information.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;

const PREFIX: &str = "regatta.line.";

/// `assembly`, which is that of the program's unit number `unit`, with `lines` marked.
pub fn insert(assembly: &[u8], unit: usize, lines: &BTreeSet<usize>) -> Vec<u8> {
    let mut marked = Vec::with_capacity(assembly.len());
    for (number, line) in assembly.split_inclusive(|&byte| byte == b'\n').enumerate() {
        if lines.contains(&number) {
            marked.extend(format!("{PREFIX}{unit}.{number}:\n").bytes());
        }
        marked.extend(line);
    }
    marked
}

/// Where the marked lines are.
pub struct Addresses(FxHashMap<(usize, usize), u64>);

impl Addresses {
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let bytes = fs::read(path).with_context(unreadable)?;
        let file = object::File::parse(&*bytes).with_context(unreadable)?;
        let markers = file.symbols().filter_map(|symbol| {
            let (unit, line) = symbol.name().ok()?.strip_prefix(PREFIX)?.split_once('.')?;
            Some(((unit.parse().ok()?, line.parse().ok()?), symbol.address()))
        });
        Ok(Self(markers.collect()))
    }

    /// `None` for code that the linker has dropped.
    pub fn of(&self, unit: usize, line: usize) -> Option<u64> {
        self.0.get(&(unit, line)).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
