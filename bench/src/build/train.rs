//! Trains a program's profile on its training input.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;

use super::{Compiled, Product};
use crate::cache::{self, Key};
use crate::manifest::Workload;
use crate::process::{run, run_tool};
use crate::sources::Unit;

const INSTRUMENT: &str = "-fprofile-generate";

impl Compiled<'_> {
    /// The file for `-fprofile-use`. `flags` are those that compile a unit to bitcode.
    pub(super) fn train(&self, units: &[Unit], flags: &[OsString]) -> Result<Product> {
        let arguments = self.arguments(Workload::Train)?;
        let sources: Vec<Key> = units.iter().map(|unit| unit.key).collect();
        let key = Key::of((self.builder.versions, sources, flags, &arguments));
        let path = self.directory.join("train.profdata");
        cache::ensure(&path, key, |output| {
            let directory = tempfile::tempdir()?;
            let program = directory.path().join("program");
            self.instrument(units, flags, &program)?;
            let mut training = Command::new(program);
            training.args(&arguments).env("LLVM_PROFILE_FILE", "counts").current_dir(&directory);
            run(&mut training, self.builder.time_limit)?;
            let mut merge = self.tool("llvm-profdata");
            run_tool(merge.arg("merge").arg(directory.path().join("counts")).arg("-o").arg(output))
                .map(drop)
        })?;
        Ok(Product { path, key })
    }

    fn instrument(&self, units: &[Unit], flags: &[OsString], program: &Path) -> Result<()> {
        let compile = |unit: &Unit| {
            let object = program.with_file_name(format!("{}.o", unit.name));
            let mut clang = self.tool("clang");
            clang.args(flags.iter().filter(|&flag| flag != "-emit-llvm")).arg(INSTRUMENT);
            run_tool(clang.current_dir(&unit.directory).arg(&unit.file).arg("-o").arg(&object))?;
            Ok(object)
        };
        let objects: Vec<_> = units.par_iter().map(compile).collect::<Result<_>>()?;
        let mut link = self.tool("clang");
        run_tool(link.arg(INSTRUMENT).args(objects).args(self.libraries()).arg("-o").arg(program))
            .map(drop)
    }
}
