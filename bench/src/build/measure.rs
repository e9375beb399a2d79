//! Measures one build of a program. All that does not depend on Regatta's allocators is cached,
//! so that a rerun only allocates, resumes llc, links and counts.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use serde::{Deserialize, Serialize};

use super::{Baseline, Product, Regatta, generate_code};
use crate::cache::{self, Key};
use crate::cachegrind::Counts;
use crate::counter::Counter;

/// A way of compiling bitcode.
pub enum Contender<'a> {
    /// One of LLVM's allocators, by its `-regalloc=` name, in a single run of llc.
    Stock(&'a str),
    /// Greedy on the MIR text that Regatta's allocators get, by way of this Regatta binary.
    RoundTrip(&'a Path),
    Regatta(Regatta<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measurement {
    pub executed: Counts,
    /// The size of the executable's `.text`.
    pub code_bytes: u64,
}

impl Baseline<'_> {
    /// Builds the program and counts a run of it, which must print what greedy's build did.
    pub fn measure(&self, contender: &Contender) -> Result<Measurement> {
        let compiled = &self.compiled;
        ensure!(compiled.level.can_count(), "nothing can count a run at {}", compiled.level);
        match *contender {
            Contender::Stock(allocator) => self.count_cached(&compiled.build_stock(allocator)?),
            Contender::RoundTrip(binary) => {
                self.count_cached(&compiled.build_cached("round-trip", |bitcode, object| {
                    let mut llc = Command::new(binary);
                    llc.args(["llc", "--strict", "--round-trip"]);
                    generate_code(&mut llc, &compiled.mir(bitcode)?, object)
                })?)
            }
            Contender::Regatta(ref regatta) => {
                let directory = tempfile::tempdir()?;
                self.count(&compiled.build_with_regatta(regatta, &[], directory.path())?)
            }
        }
    }

    fn counter(&self) -> Result<Counter> {
        let builder = self.compiled.builder;
        Counter::find(self.compiled.level, builder.toolchain, &builder.cache)
    }

    fn count_cached(&self, executable: &Product) -> Result<Measurement> {
        let path = executable.path.with_file_name(format!("{}.json", self.workload));
        let key = Key::of((executable.key, &self.arguments, self.counter()?.key()?));
        cache::ensure(&path, key, |output| {
            Ok(fs::write(output, serde_json::to_vec(&self.count(&executable.path)?)?)?)
        })?;
        serde_json::from_slice(&fs::read(&path)?)
            .with_context(|| format!("{} is damaged; delete it", path.display()))
    }

    fn count(&self, executable: &Path) -> Result<Measurement> {
        // A plain run finds a crash or a hang far sooner.
        self.check_output(&self.run(executable).context("the program failed")?)?;
        let (executed, output) =
            self.counter()?.count(executable, &self.arguments, self.compiled.builder.time_limit)?;
        self.check_output(&output).context("while it was counted")?;
        Ok(Measurement { executed, code_bytes: code_bytes(executable)? })
    }
}

fn code_bytes(executable: &Path) -> Result<u64> {
    let bytes = fs::read(executable)?;
    let file = object::File::parse(&*bytes)?;
    Ok(file.section_by_name(".text").context("the executable has no .text")?.size())
}
