//! The systems that a program can be built for and run on, with Debian's cross libraries and QEMU.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

#[derive(Debug)]
pub struct Platform {
    /// What `--target` calls it. The triple will do as well.
    pub name: &'static str,
    pub triple: &'static str,
    clang_flags: &'static [&'static str],
    /// The architecture as the names of Debian's packages and QEMU's programs spell it.
    debian: &'static str,
    qemu: &'static str,
}

#[rustfmt::skip]
const ALL: &[Platform] = &[
    Platform { name: "x86-64", triple: "x86_64-linux-gnu", clang_flags: &[], debian: "amd64", qemu: "x86_64" },
    // x87 results depend on what is spilled, so two right allocations could differ.
    Platform { name: "i686", triple: "i686-linux-gnu", clang_flags: &["-msse2", "-mfpmath=sse"], debian: "i386", qemu: "i386" },
    Platform { name: "aarch64", triple: "aarch64-linux-gnu", clang_flags: &[], debian: "arm64", qemu: "aarch64" },
    Platform { name: "riscv64", triple: "riscv64-linux-gnu", clang_flags: &["-march=rv64gc"], debian: "riscv64", qemu: "riscv64" },
    Platform { name: "arm", triple: "arm-linux-gnueabihf", clang_flags: &["-march=armv7-a", "-mfpu=neon"], debian: "armhf", qemu: "arm" },
    Platform { name: "mips", triple: "mipsel-linux-gnu", clang_flags: &[], debian: "mipsel", qemu: "mipsel" },
];

impl Platform {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        ALL.iter().find(|platform| [platform.name, platform.triple].contains(&name)).ok_or_else(
            || {
                let names: Vec<&str> = ALL.iter().map(|platform| platform.name).collect();
                format!("the targets are {}", names.join(", "))
            },
        )
    }

    pub fn is_host(&self) -> bool {
        self.qemu == std::env::consts::ARCH
    }

    /// For compiling and for linking. A static program needs no loader under the emulator.
    pub fn clang_flags(&self) -> Vec<OsString> {
        let linking = if self.is_host() { &[][..] } else { &["-fuse-ld=lld", "-static"] };
        let flags = self.clang_flags.iter().chain(linking).map(OsString::from);
        flags.chain([format!("--target={}", self.triple).into()]).collect()
    }

    /// Fails with the package that would supply what a link needs.
    pub fn check_libraries(&self, needs_cpp: bool) -> Result<()> {
        let (triple, debian) = (self.triple, self.debian);
        if self.is_host() {
            return Ok(());
        }
        let missing = |what, package| {
            format!(
                "{what} for {triple} is missing\n  help: install Debian's {package}-{debian}-cross"
            )
        };
        let has_libc = Path::new("/usr").join(triple).join("lib/libc.a").exists();
        ensure!(has_libc, missing("the C library", "libc6-dev"));
        let versions = Path::new("/usr/lib/gcc-cross").join(triple).read_dir();
        let versions: Vec<PathBuf> =
            versions.into_iter().flatten().flatten().map(|e| e.path()).collect();
        let has = |file| versions.iter().any(|version| version.join(file).exists());
        ensure!(has("libgcc.a"), missing("the compiler's runtime", "libgcc-12-dev"));
        ensure!(!needs_cpp || has("libstdc++.a"), missing("the C++ library", "libstdc++-12-dev"));
        Ok(())
    }

    /// What runs its programs here, if they cannot run by themselves.
    pub fn emulator(&self) -> Result<Option<PathBuf>> {
        let name = format!("qemu-{}", self.qemu);
        let missing = || format!("cannot find {name}\n  help: install Debian's qemu-user");
        (!self.is_host()).then(|| which::which(&name).ok().with_context(missing)).transpose()
    }
}
