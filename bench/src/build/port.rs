//! Compiles a program for another [`System`], to verify its code or to measure its size.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use derive_more::{Add, Sum};
use object::{Object, ObjectSection, SectionKind};
use rayon::prelude::*;

use super::{Builder, CLANG_FLAGS, Compiled, Product, Regatta, VERIFY};
use crate::cache::{self, Key};
use crate::process::run_tool;
use crate::{Level, Program, System};

pub struct Port<'a> {
    compiled: Compiled<'a>,
    system: &'a System,
}

#[derive(Clone, Copy, Default, Add, Sum)]
pub struct Size {
    pub text_bytes: u64,
    /// Of all functions together.
    pub frame_bytes: u64,
}

impl Builder {
    pub fn port<'a>(&'a self, program: &'a Program, system: &'a System) -> Result<Port<'a>> {
        let sources = self.sources(program)?;
        let name = format!("{}{}", system.name, self.toolchain.cache_suffix());
        let directory = self.cache.join(&program.name).join(name);
        // The system's flags come last, since they may take back a program's macros.
        let mut flags = Vec::from(CLANG_FLAGS.map(OsString::from));
        flags.extend(program.flags(&sources.root, []));
        flags.extend(system.clang_flags().into_iter().map(OsString::from));
        let (origin, bitcode) = (sources.root, Vec::new());
        let empty =
            Compiled { builder: self, program, level: Level::Oz, origin, bitcode, directory };
        Ok(Port {
            compiled: self.compile_units(empty, &sources.units, self.versions, &flags)?,
            system,
        })
    }
}

impl Port<'_> {
    /// The outliner stays out, since the verifier rejects what it makes of greedy's code too.
    pub fn verify(&self, regatta: &Regatta) -> Result<()> {
        let llc = || regatta.llc(self.compiled.builder);
        let flags = [VERIFY, "-enable-machine-outliner=never"];
        let verify = |bitcode| self.generate(llc().args(flags), bitcode, Path::new("/dev/null"));
        self.compiled.bitcode.par_iter().with_max_len(1).try_for_each(verify)
    }

    pub fn stock_size(&self) -> Result<Size> {
        self.size(&self.compiled.directory.join("greedy"), |bitcode, object| {
            let key = Key::of((bitcode.key, self.llc_flags()));
            cache::ensure(object, key, |output| {
                self.generate(&mut self.compiled.tool("llc"), bitcode, output)
            })
        })
    }

    pub fn size_with(&self, regatta: &Regatta) -> Result<Size> {
        self.size(tempfile::tempdir()?.path(), |bitcode, object| {
            self.generate(&mut regatta.llc(self.compiled.builder), bitcode, object)
        })
    }

    fn size(
        &self,
        directory: &Path,
        make: impl Fn(&Product, &Path) -> Result<()> + Sync,
    ) -> Result<Size> {
        self.compiled.for_each_object(directory, make)?.iter().map(|object| Size::of(object)).sum()
    }

    fn llc_flags(&self) -> [&'static str; 4] {
        let model = if self.system.is_firmware {
            "-relocation-model=static"
        } else {
            "-relocation-model=pic"
        };
        ["-O2", model, "-filetype=obj", "-stack-size-section"]
    }

    fn generate(&self, llc: &mut Command, bitcode: &Product, object: &Path) -> Result<()> {
        run_tool(llc.args(self.llc_flags()).arg(&bitcode.path).arg("-o").arg(object)).map(drop)
    }
}

impl Size {
    fn of(object: &Path) -> Result<Self> {
        let (bytes, mut size) = (fs::read(object)?, Self::default());
        let file = object::File::parse(&*bytes)?;
        for section in file.sections() {
            if section.kind() == SectionKind::Text {
                size.text_bytes += section.size();
            } else if section.name()? == ".stack_sizes" {
                size.frame_bytes +=
                    sum_of_frames(section.data()?, if file.is_64() { 8 } else { 4 });
            }
        }
        Ok(size)
    }
}

/// Each entry is an address, and then a size in ULEB128.
fn sum_of_frames(mut entries: &[u8], address_bytes: usize) -> u64 {
    let mut sum = 0;
    while let Some(rest) = entries.get(address_bytes..) {
        let length = 1 + rest.iter().take_while(|&&byte| byte >= 0x80).count();
        sum += rest[..length].iter().rev().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7f));
        entries = &rest[length..];
    }
    sum
}
