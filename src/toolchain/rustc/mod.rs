//! Gets the plugin into stable rustc, and cargo to use that rustc.
//!
//! Cargo is given a [`stand_in`] as `$RUSTC`, which leaves the user's flags and wrappers as they are.
//! For an [`invocation`] that generates code, that starts the real rustc with the plugin
//! [preloaded](preload).

pub mod invocation;
pub mod preload;
pub mod stand_in;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::installation::{RELEASES, is_elf, major_of};
use super::plugin::Plugin;
use super::{Llvm, llvm};

pub struct Rustc {
    /// The compiler itself, and not rustup's proxy.
    pub program: PathBuf,
    pub version: String,
    pub llvm_version: String,
}

impl Rustc {
    /// The one that cargo's environment or configuration names, if either does.
    pub fn configured() -> Result<Option<PathBuf>> {
        Ok(cargo_config2::Config::load().context("cannot read cargo's configuration")?.build.rustc)
    }

    /// The one that cargo would run. `toolchain` is as for rustup: `+nightly`.
    pub fn find(toolchain: Option<&OsStr>) -> Result<Self> {
        Self::named(Self::configured()?.as_deref(), toolchain)
    }

    pub fn named(configured: Option<&Path>, toolchain: Option<&OsStr>) -> Result<Self> {
        let name = configured.unwrap_or("rustc".as_ref());
        let found = which::which(name).ok().with_context(|| {
            format!("cannot find `{}`\n  help: install Rust with rustup", name.display())
        })?;
        ensure!(
            configured.is_none() || is_elf(&found),
            "cargo's rustc, {}, is a script, which cannot load the plugin\n  \
             help: give it as RUSTC_WRAPPER instead",
            found.display()
        );
        let mut ask = Command::new(&found);
        ask.args(toolchain.filter(|_| configured.is_none())).arg("--print=sysroot");
        let sysroot = llvm::capture_bytes(&mut ask)?;
        let program = Path::new(OsStr::from_bytes(sysroot.trim_ascii_end())).join("bin/rustc");
        let said = llvm::capture(Command::new(&program).arg("-vV"))?.stdout;
        let field = |key| {
            let value = said.lines().find_map(|line| line.strip_prefix(key));
            value.map(str::to_owned).with_context(|| format!("`rustc -vV` gives no `{key}`"))
        };
        Ok(Self { version: field("release: ")?, llvm_version: field("LLVM version: ")?, program })
    }

    pub fn llvm_major(&self) -> Result<u32> {
        let Self { version, llvm_version, .. } = self;
        let (oldest, newest) = RELEASES.into_inner();
        let remedy = match major_of(llvm_version).unwrap_or_default() {
            major if major < oldest => "run `rustup update`, or use any Rust from 1.82 on",
            major if major > newest => "use an older Rust, as in `regatta cargo +1.95 build`",
            major => return Ok(major),
        };
        bail!(
            "rustc {version} has LLVM {llvm_version}, and Regatta supports LLVM {oldest} to \
             {newest}\n  help: {remedy}"
        )
    }

    /// Rust comes without LLVM's headers. Those of any installation of its release serve, since
    /// LLVM keeps its ABI within one.
    pub fn plugin(&self, plugin: &Plugin) -> Result<PathBuf> {
        let major = self.llvm_major()?;
        if let Some(library) = plugin.prebuilt_library(major, &self.program)? {
            return Ok(library);
        }
        plugin.library(Llvm::release(major, &["llvm-config"])).with_context(|| {
            format!("rustc {} needs the plugin for its LLVM {}", self.version, self.llvm_version)
        })
    }
}
