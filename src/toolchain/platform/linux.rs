//! Linux on any processor, under QEMU's emulation of one process if need be.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{gcc_releases, missing};
use crate::toolchain::execute::{Emulator, EmulatorKind};
use crate::toolchain::llvm;

#[derive(Debug)]
pub struct Linux {
    /// The architecture as the names of Debian's packages spell it. Without any, a program has no
    /// C library.
    pub debian: Option<&'static str>,
    pub qemu: &'static str,
    /// With any, it is emulated even on its own architecture.
    pub qemu_flags: &'static [&'static str],
}

impl Linux {
    pub fn is_host(&self) -> bool {
        self.qemu == std::env::consts::ARCH && self.qemu_flags.is_empty()
    }

    pub fn check_libraries(&self, triple: &str, needs_cpp: bool) -> Result<()> {
        let is_foreign = self.qemu != std::env::consts::ARCH;
        let Some(debian) = self.debian.filter(|_| is_foreign) else { return Ok(()) };
        let missing = |what, package| {
            missing(&format!("{what} for {triple}"), &format!("{package}-{debian}-cross"))
        };
        let has_libc = Path::new("/usr").join(triple).join("lib/libc.a").exists();
        ensure!(has_libc, missing("the C library", "libc6-dev"));
        let releases = gcc_releases(&format!("/usr/lib/gcc-cross/{triple}"));
        let has = |file| releases.iter().any(|release| release.join(file).exists());
        ensure!(has("libgcc.a"), missing("the compiler's runtime", "libgcc-12-dev"));
        ensure!(!needs_cpp || has("libstdc++.a"), missing("the C++ library", "libstdc++-12-dev"));
        Ok(())
    }

    pub fn emulator(&self, triple: &str) -> Result<Option<Emulator>> {
        if self.runs_natively(triple) {
            return Ok(None);
        }
        let name = format!("qemu-{}", self.qemu);
        let program = which::which(&name).ok().with_context(|| missing(&name, "qemu-user"))?;
        Ok(Some(Emulator { program, flags: self.qemu_flags, kind: EmulatorKind::Process }))
    }

    /// Most x86-64 kernels run i686 programs too, which trying its loader shows.
    fn runs_natively(&self, triple: &str) -> bool {
        let loader = Path::new("/usr").join(triple).join("lib/ld-linux.so.2");
        self.is_host()
            || ((self.qemu, std::env::consts::ARCH) == ("i386", "x86_64")
                && llvm::capture(Command::new(loader).arg("--version")).is_ok())
    }
}
