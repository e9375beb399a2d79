//! The C++ side of the plugin: its source, and a library of it for each LLVM.

mod cache;
mod compile;
mod prebuilt;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::installation::RELEASES;
use super::user_cache::{Installed, key};
use super::{Llvm, files};

pub const LIBRARY: &str = "regatta.so";
/// The library starts the program of this name in its own directory.
pub const PROGRAM: &str = "regatta";

macro_rules! embed {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../plugin/", $name)))),*] };
}

#[rustfmt::skip]
const SOURCES: &[(&str, &str)] = &embed![
    "Apply.cpp", "Apply.h", "Compat.h", "DebugValues.cpp", "DebugValues.h", "Describe.h",
    "DescribeBody.cpp", "DescribeEncoding.cpp", "DescribeFinished.cpp", "DescribeMachine.cpp",
    "DescribeTiming.cpp", "Forms.cpp", "Forms.h", "FrameCheck.cpp", "FrameCheck.h", "FrameFlow.cpp",
    "FrameFlow.h", "Hook.h", "PacketEdits.cpp", "PacketEdits.h", "Packets.cpp", "Packets.h",
    "Pass.cpp", "Pipeline.cpp", "Pipeline.h", "Prepare.cpp", "Prepare.h", "PrivateFrame.cpp",
    "PrivateFrame.h", "Probe.cpp", "Probe.h", "Reach.cpp", "Reach.h", "Record.cpp", "Record.h",
    "Release.cpp", "Remarks.cpp", "Remarks.h", "Repair.h", "RepairDataFlow.cpp", "RepairEarly.cpp",
    "RepairIR.cpp", "RepairLate.cpp", "RepairLoops.cpp", "RepairPackets.cpp", "RepairShifts.cpp",
    "Repeat.cpp", "Repeat.h", "Reschedule.cpp", "Reschedule.h", "Server.cpp", "Server.h",
    "Session.cpp", "Session.h", "Snapshot.cpp", "Snapshot.h", "Trial.cpp", "Trial.h", "Wire.h"
];

/// An option of LLVM's that the plugin passes on to `regatta serve`.
pub struct Flag {
    pub name: String,
    /// As the server spells it.
    pub option: String,
    /// `None` for a switch.
    pub value_name: Option<String>,
    pub help: String,
}

/// The plugin's source.
pub struct Plugin {
    /// Defines the macros from which `Pass.cpp` declares its flags.
    flag_tables: String,
}

impl Plugin {
    pub fn with_flags(flags: impl Iterator<Item = Flag>) -> Self {
        let mut tables =
            ["#define REGATTA_SWITCHES", "#define REGATTA_VALUED_FLAGS"].map(String::from);
        for Flag { name, option, value_name, help } in flags {
            let table = &mut tables[usize::from(value_name.is_some())];
            *table += &format!(
                " {{{name:?}, {option:?}, {:?}, {help:?}}},",
                value_name.unwrap_or_default()
            );
        }
        Self { flag_tables: tables.join("\n") }
    }

    /// What the program says first, and what the library expects to hear.
    pub fn greeting(&self) -> String {
        format!("regatta {} ({})", env!("CARGO_PKG_VERSION"), key((SOURCES, &self.flag_tables)))
    }

    /// The library for `-load` and `-fplugin`. One that is neither cached nor prebuilt is compiled.
    pub fn library(&self, llvm: Llvm) -> Result<PathBuf> {
        let host = host(llvm)?;
        cache::library(&self.cache_name(llvm.major, &host)?, |scratch| {
            match prebuilt::find(self, &host) {
                Some(file) => files::read(&file),
                None => compile::compile(self, llvm, scratch).context("cannot build the plugin"),
            }
        })
    }

    /// The same for `host`, a program with an LLVM of its own, if a package has brought one.
    pub fn prebuilt_library(&self, major: u32, host: &Path) -> Result<Option<PathBuf>> {
        let copy =
            |file: PathBuf| cache::library(&self.cache_name(major, host)?, |_| files::read(&file));
        prebuilt::find(self, host).map(copy).transpose()
    }

    pub fn is_prebuilt_for(&self, host: &Path) -> bool {
        prebuilt::find(self, host).is_some()
    }

    /// Whether [`Self::library`] has what it needs.
    pub fn is_available(&self, llvm: Llvm) -> bool {
        host(llvm).is_ok_and(|host| self.is_prebuilt_for(&host) || compile::headers(llvm).is_ok())
    }

    /// Writes `library` to `directory`, under the name by which a package's is found for `host`.
    pub fn export(&self, library: &Path, host: &Path, directory: &Path) -> Result<PathBuf> {
        let name = prebuilt::name(self, host)?;
        files::write_in(directory, &name, &cache::code_of(library)?)?;
        Ok(directory.join(name))
    }

    fn cache_name(&self, major: u32, host: &Path) -> Result<String> {
        Ok(format!("llvm-{major}-{}", key((Installed::at(host)?, compile::FLAGS, self.greeting()))))
    }
}

/// A program that stands for the installation, and if possible one that loads the plugin.
pub fn host(llvm: Llvm) -> Result<PathBuf> {
    let (major, (oldest, newest)) = (llvm.major, RELEASES.into_inner());
    ensure!(
        RELEASES.contains(&major),
        "the plugin supports LLVM {oldest} to {newest}, not {major}"
    );
    let own = ["llc", "clang"].iter().find_map(|tool| which::which(llvm.home?.join(tool)).ok());
    own.map_or_else(|| llvm.find("llvm-config"), Ok)
}
