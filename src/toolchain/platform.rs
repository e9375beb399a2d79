//! The systems that a program can be built for and run on, with Debian's cross libraries and QEMU.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::execute::Emulator;
use super::llvm;

#[derive(Debug)]
pub struct Platform {
    /// What `--target` calls it. The triple will do as well.
    pub name: &'static str,
    pub triple: &'static str,
    clang_flags: &'static [&'static str],
    pub llc_flags: &'static [&'static str],
    /// The architecture as the names of Debian's packages spell it. Without any, a program has no
    /// C library and brings its own `_start`.
    debian: Option<&'static str>,
    qemu: &'static str,
    qemu_flags: &'static [&'static str],
}

const ALL: &[Platform] = &[
    Platform::new("x86-64", "x86_64-linux-gnu", Some("amd64"), "x86_64"),
    Platform {
        // x87 results depend on what is spilled, so two right allocations could differ.
        clang_flags: &["-msse2", "-mfpmath=sse"],
        ..Platform::new("i686", "i686-linux-gnu", Some("i386"), "i386")
    },
    Platform::new("aarch64", "aarch64-linux-gnu", Some("arm64"), "aarch64"),
    Platform {
        clang_flags: &["-march=rv64gc"],
        // QEMU's default processor lacks vectors.
        qemu_flags: &["-cpu", "rv64,v=true,vext_spec=v1.0"],
        ..Platform::new("riscv64", "riscv64-linux-gnu", Some("riscv64"), "riscv64")
    },
    Platform {
        clang_flags: &["-march=armv7-a", "-mfpu=neon"],
        // Otherwise llc's assembly declares a unit without NEON, whatever the functions use.
        llc_flags: &["-mattr=+neon"],
        ..Platform::new("arm", "arm-linux-gnueabihf", Some("armhf"), "arm")
    },
    Platform {
        // The C library asks for an executable stack, which lld 22 does not grant unasked. Atomic
        // operations on 64 bits are calls.
        clang_flags: &["-Wl,-z,execstack", "-latomic"],
        ..Platform::new("mips", "mipsel-linux-gnu", Some("mipsel"), "mipsel")
    },
    Platform {
        // QEMU 7 knows only this version.
        clang_flags: &["-mv67", "-ffreestanding", "-nostdlib"],
        llc_flags: &["-mcpu=hexagonv67"],
        ..Platform::new("hexagon", "hexagon-unknown-linux-musl", None, "hexagon")
    },
];

impl Platform {
    const fn new(
        name: &'static str,
        triple: &'static str,
        debian: Option<&'static str>,
        qemu: &'static str,
    ) -> Self {
        Self { name, triple, clang_flags: &[], llc_flags: &[], debian, qemu, qemu_flags: &[] }
    }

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
        let Some(debian) = self.debian.filter(|_| !self.is_host()) else { return Ok(()) };
        let triple = self.triple;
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
    pub fn emulator(&self) -> Result<Option<Emulator>> {
        if self.runs_natively() {
            return Ok(None);
        }
        let name = format!("qemu-{}", self.qemu);
        let missing = || format!("cannot find {name}\n  help: install Debian's qemu-user");
        let program = which::which(&name).ok().with_context(missing)?;
        Ok(Some(Emulator { program, flags: self.qemu_flags }))
    }

    /// Most x86-64 kernels run i686 programs too, which trying its loader shows.
    fn runs_natively(&self) -> bool {
        let loader = Path::new("/usr").join(self.triple).join("lib/ld-linux.so.2");
        self.is_host()
            || (self.name == "i686"
                && std::env::consts::ARCH == "x86_64"
                && llvm::capture(Command::new(loader).arg("--version")).is_ok())
    }
}
