//! The systems that a program can be built for and run on, with Debian's cross libraries and emulators.

mod firmware;
mod hexagon;
mod linux;
mod table;
mod windows;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::Llvm;
use super::execute::Emulator;
use firmware::Firmware;
use linux::Linux;

#[derive(Debug)]
pub struct Platform {
    /// What `--target` calls it. The triple will do as well.
    pub name: &'static str,
    pub triple: &'static str,
    clang_flags: &'static [&'static str],
    /// What llc must be told of the processor. llvm-mc takes the same.
    pub llc_flags: &'static [&'static str],
    system: System,
}

#[derive(Debug)]
enum System {
    Linux(Linux),
    Firmware(Firmware),
    Windows,
}

impl Platform {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let mut all = table::ALL.iter();
        all.find(|platform| [platform.name, platform.triple].contains(&name)).ok_or_else(|| {
            let names: Vec<&str> = table::ALL.iter().map(|platform| platform.name).collect();
            format!("the targets are {}", names.join(", "))
        })
    }

    pub fn is_firmware(&self) -> bool {
        matches!(self.system, System::Firmware(_))
    }

    pub fn is_windows(&self) -> bool {
        matches!(self.system, System::Windows)
    }

    pub fn is_hexagon(&self) -> bool {
        self.triple.starts_with("hexagon")
    }

    /// An object that every program is linked with.
    pub fn runtime(&self, llvm: Llvm) -> Result<Option<PathBuf>> {
        self.is_hexagon().then(|| hexagon::runtime(self, llvm)).transpose()
    }

    /// What its linker calls the program `stem`.
    pub fn executable(&self, stem: &str) -> String {
        if self.is_windows() { format!("{stem}.exe") } else { stem.to_owned() }
    }

    /// For compiling and for linking.
    pub fn clang_flags(&self) -> Result<Vec<OsString>> {
        let mut flags = match &self.system {
            System::Linux(linux) if linux.is_host() => Vec::new(),
            // A static program needs no loader under the emulator.
            System::Linux(_) | System::Windows => vec!["-fuse-ld=lld".into(), "-static".into()],
            System::Firmware(firmware) => firmware.clang_flags()?,
        };
        flags.extend(self.clang_flags.iter().map(OsString::from));
        flags.push(format!("--target={}", self.triple).into());
        Ok(flags)
    }

    /// Fails with the package that would supply what a link needs.
    pub fn check_libraries(&self, needs_cpp: bool) -> Result<()> {
        match &self.system {
            System::Linux(linux) => linux.check_libraries(self.triple, needs_cpp),
            System::Firmware(firmware) => firmware.check_libraries(),
            System::Windows => windows::check_libraries(),
        }
    }

    /// What runs its programs here, if they cannot run by themselves.
    pub fn emulator(&self) -> Result<Option<Emulator>> {
        match &self.system {
            System::Linux(linux) => linux.emulator(self.triple),
            System::Firmware(firmware) => firmware.emulator().map(Some),
            System::Windows => windows::emulator().map(Some),
        }
    }
}

fn missing(what: &str, package: &str) -> String {
    format!("cannot find {what}\n  help: install Debian's {package}")
}

/// The directories in `parent`, of which there is one for each release of GCC.
fn gcc_releases(parent: &str) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
    let mut releases: Vec<_> = entries.map(|entry| entry.path()).collect();
    releases.sort();
    releases
}
