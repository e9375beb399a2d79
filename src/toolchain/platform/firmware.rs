//! Microcontrollers without an operating system: picolibc on one of QEMU's boards. Output and the
//! exit status reach the host by semihosting.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{gcc_releases, missing};
use crate::toolchain::execute::{Emulator, EmulatorKind};
use crate::toolchain::llvm::joined;
use crate::toolchain::{files, user_cache};

/// picolibc's own script is for GNU ld.
const LINKER_SCRIPT: &str = include_str!("firmware.ld");

#[derive(Debug)]
pub struct Firmware {
    pub family: &'static Family,
    /// The variant of the libraries, by GCC's name for its directory.
    pub multilib: &'static str,
    /// QEMU's flags for the board.
    pub board: &'static [&'static str],
    /// Where its memories start. Each has at least 4 MiB.
    pub flash: u32,
    pub ram: u32,
}

#[derive(Debug)]
pub struct Family {
    /// As the names of Debian's packages and directories have it.
    pub triple: &'static str,
    pub qemu: &'static str,
    pub qemu_package: &'static str,
}

impl Firmware {
    pub fn clang_flags(&self) -> Result<Vec<OsString>> {
        let libraries = self.libraries();
        let mut flags = vec![
            joined("-isystem", self.picolibc().join("include")),
            joined("-L", &libraries),
            joined("-T", self.linker_script()?),
            "-Xlinker".into(),
            libraries.join("crt0-semihost.o").into(),
        ];
        flags.extend(self.runtime().map(|directory| joined("-L", directory)));
        let fixed = [
            "-fuse-ld=lld",
            "-static",
            "-Wl,-z,norelro",
            "-nostdlib",
            "-lc",
            "-lsemihost",
            "-lgcc",
        ];
        flags.extend(fixed.map(OsString::from));
        Ok(flags)
    }

    pub fn check_libraries(&self) -> Result<()> {
        let triple = self.family.triple;
        let missing = |what, package| {
            missing(&format!("{what} for {triple}"), &format!("{package}-{triple}"))
        };
        ensure!(self.libraries().join("libc.a").exists(), missing("the C library", "picolibc"));
        ensure!(self.runtime().is_some(), missing("the compiler's runtime", "gcc"));
        Ok(())
    }

    pub fn emulator(&self) -> Result<Emulator> {
        let Family { qemu, qemu_package, .. } = self.family;
        let program = which::which(qemu).ok().with_context(|| missing(qemu, qemu_package))?;
        Ok(Emulator { program, flags: self.board, kind: EmulatorKind::Board })
    }

    fn picolibc(&self) -> PathBuf {
        Path::new("/usr/lib/picolibc").join(self.family.triple)
    }

    fn libraries(&self) -> PathBuf {
        self.picolibc().join("lib").join(self.multilib)
    }

    /// The directory of libgcc.
    fn runtime(&self) -> Option<PathBuf> {
        let releases = gcc_releases(&format!("/usr/lib/gcc/{}", self.family.triple));
        let mut directories = releases.into_iter().map(|release| release.join(self.multilib));
        directories.rfind(|directory| directory.join("libgcc.a").exists())
    }

    fn linker_script(&self) -> Result<PathBuf> {
        let Self { flash, ram, .. } = self;
        let text = format!(
            "MEMORY {{\n  flash : ORIGIN = {flash:#x}, LENGTH = 4M\n  ram : ORIGIN = {ram:#x}, LENGTH = 4M\n}}\n{LINKER_SCRIPT}"
        );
        let (directory, name) =
            (user_cache::directory()?, format!("{}.ld", user_cache::key(&text)));
        files::write_in(&directory, &name, text.as_bytes())?;
        Ok(directory.join(name))
    }
}
