//! Builds the C++ side of the plugin into the user's cache.
//!
//! ```text
//! regatta/llvm-19-KEY/regatta.so      compiled once for an LLVM installation and this source
//! regatta/llvm-19-KEY/KEY/regatta.so  a copy of it, for one build of the `regatta` program
//! regatta/llvm-19-KEY/KEY/regatta     a symbolic link to that program, which the library starts
//! ```
//!
//! Each library ends in a hash of its contents and its keys. So damage is noticed, and each
//! build's copy differs in both path and contents. Those are all that ThinLTO's cache and ccache see.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::fs::{FlockOperation, flock};
use sha2::{Digest, Sha256};

use super::user_cache::{self, Installed, key};
use super::{Llvm, llvm};
use crate::toolchain::build_id::build_id;
use crate::toolchain::interrupt::TemporaryDirectory;

const SUPPORTED: [u32; 2] = [19, 22];
const LIBRARY: &str = "regatta.so";
const PROGRAM: &str = "regatta";
/// `nodelete`, because LLVM unloads plugins as it exits, while its options still point into ours.
/// Its functions are bound as it is built, so that they can be inlined and need not be looked up.
const FLAGS: [&str; 9] = [
    "-O2",
    "-w",
    "-fPIC",
    "-fno-rtti",
    "-fno-semantic-interposition",
    "-fvisibility-inlines-hidden",
    "-shared",
    "-Wl,-Bsymbolic-functions",
    "-Wl,-z,nodelete",
];

macro_rules! embed {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../plugin/", $name)))),*] };
}

#[rustfmt::skip]
const SOURCES: &[(&str, &str)] = &embed![
    "Apply.cpp", "Apply.h", "Compat.h", "DebugValues.cpp", "DebugValues.h", "Describe.h",
    "DescribeBody.cpp", "DescribeMachine.cpp", "DescribeTiming.cpp", "Forms.cpp", "Forms.h",
    "FrameCheck.cpp", "FrameCheck.h", "FrameFlow.cpp", "FrameFlow.h", "Hook.h", "Pass.cpp",
    "Pipeline.cpp", "Pipeline.h", "Prepare.cpp", "Prepare.h", "PrivateFrame.cpp", "PrivateFrame.h",
    "Probe.cpp", "Probe.h", "Reach.cpp", "Reach.h", "Remarks.cpp", "Remarks.h", "Repair.h",
    "RepairEarly.cpp", "RepairIR.cpp", "RepairLate.cpp", "Repeat.cpp", "Repeat.h", "Server.cpp",
    "Server.h", "Session.cpp", "Session.h", "Trial.cpp", "Trial.h", "Wire.h"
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

    /// The library for `-load` and `-fplugin`, which is built if the cache lacks a sound one.
    pub fn library(&self, llvm: Llvm) -> Result<PathBuf> {
        let major = llvm.major;
        ensure!(SUPPORTED.contains(&major), "the plugin supports LLVM 19 and 22, not {major}");
        let installation = Installed::at(llvm.command("llvm-config")?.get_program().as_ref())?;
        let name = format!("llvm-{major}-{}", key((installation, FLAGS, self.greeting())));
        let program = env::current_exe().context("cannot tell where the regatta program is")?;
        let own_key = key((&name, &program, build_id()?));
        let shared = user_cache::directory()?.join(&name);
        let own = shared.join(&own_key);
        let is_sound = || {
            copy_verified(&own, &own_key, io::sink())
                && fs::read_link(own.join(PROGRAM)).is_ok_and(|target| target == program)
        };
        if !is_sound() {
            // Whoever comes second under `make -j` waits here, and then finds the work done.
            let _lock = lock(&shared).with_context(|| unwritable(&shared))?;
            if !is_sound() {
                let scratch =
                    TemporaryDirectory::new_in(&shared).with_context(|| unwritable(&shared))?;
                let mut code = Vec::new();
                if !copy_verified(&shared, &name, &mut code) {
                    code =
                        compile(self, llvm, scratch.path()).context("cannot build the plugin")?;
                }
                write_with_digest(&code, &name, scratch.path(), &shared)
                    .and_then(|()| link(&program, &own))
                    .and_then(|()| write_with_digest(&code, &own_key, scratch.path(), &own))
                    .with_context(|| unwritable(&shared))?;
            }
        }
        Ok(own.join(LIBRARY))
    }
}

fn unwritable(directory: &Path) -> String {
    format!("cannot write the plugin to {} (XDG_CACHE_HOME moves it)", directory.display())
}

/// Held until the file is closed, however the process ends.
fn lock(directory: &Path) -> io::Result<File> {
    create_directory(directory)?;
    let file = File::open(directory)?;
    flock(&file, FlockOperation::LockExclusive)?;
    Ok(file)
}

fn compile(plugin: &Plugin, llvm: Llvm, scratch: &Path) -> Result<Vec<u8>> {
    let ask = |question| -> Result<String> {
        Ok(llvm::capture(llvm.command("llvm-config")?.arg(question))?.stdout.trim().to_owned())
    };
    let include = PathBuf::from(ask("--includedir")?);
    ensure!(
        include.join("llvm/CodeGen/MachineFunction.h").exists(),
        "LLVM's headers are not in {}\n  help: on Debian, install llvm-{}-dev",
        include.display(),
        llvm.major
    );
    // One translation unit, because nearly all the time goes into LLVM's headers.
    let mut unit =
        format!("#define REGATTA_GREETING {:?}\n{}\n", plugin.greeting(), plugin.flag_tables);
    for (name, text) in SOURCES {
        fs::write(scratch.join(name), text)?;
        if name.ends_with(".cpp") {
            unit += &format!("#include \"{name}\"\n");
        }
    }
    fs::write(scratch.join("All.cpp"), unit)?;

    let mut compiler = compiler(llvm)?;
    compiler.current_dir(scratch).env("TMPDIR", scratch).arg("-I").arg(&include);
    compiler.args(
        ask("--cxxflags")?
            .split(' ')
            .filter(|flag| ["-D", "-f", "-std"].iter().any(|prefix| flag.starts_with(prefix))),
    );
    // LLVM's headers lay some classes out differently with assertions.
    compiler.args((ask("--assertion-mode")? == "OFF").then_some("-DNDEBUG"));
    llvm::capture(compiler.args(FLAGS).args(["All.cpp", "-o", LIBRARY]))?;
    Ok(fs::read(scratch.join(LIBRARY))?)
}

/// Never `$CXX`, which may well be Regatta.
fn compiler(llvm: Llvm) -> Result<Command> {
    let Ok(mut clang) = llvm.command("clang") else {
        let missing = "there is no C++ compiler: neither this LLVM's `clang` nor `c++` is on PATH";
        return Ok(Command::new(which::which("c++").ok().context(missing)?));
    };
    clang.arg("--driver-mode=g++");
    Ok(clang)
}

/// Puts the library in `directory`, where it appears whole. A loader ignores what follows the code.
fn write_with_digest(code: &[u8], key: &str, scratch: &Path, directory: &Path) -> io::Result<()> {
    let (draft, library) = (scratch.join(LIBRARY), directory.join(LIBRARY));
    let digest = Sha256::new_with_prefix(key).chain_update(code).finalize();
    fs::write(&draft, [code, &digest].concat())?;
    remove(&library)?;
    fs::rename(draft, library)
}

/// Copies the code of the library in `directory`, and returns whether that is there and undamaged.
/// It goes in pieces, since each compile pays for this and fresh memory would cost most.
fn copy_verified(directory: &Path, key: &str, mut code: impl Write) -> bool {
    let mut copy = || -> io::Result<bool> {
        let library = File::open(directory.join(LIBRARY))?;
        let length = library.metadata()?.len().saturating_sub(Sha256::output_size() as u64);
        let (mut rest, mut digest) = ((&library).take(length), Sha256::new_with_prefix(key));
        let mut piece = [0; 1 << 14];
        while let count @ 1.. = rest.read(&mut piece)? {
            digest.update(&piece[..count]);
            code.write_all(&piece[..count])?;
        }
        let mut stored = Vec::new();
        (&library).read_to_end(&mut stored)?;
        Ok(stored == digest.finalize()[..])
    };
    copy().unwrap_or(false)
}

fn link(program: &Path, directory: &Path) -> io::Result<()> {
    create_directory(directory)?;
    remove(&directory.join(PROGRAM))?;
    symlink(program, directory.join(PROGRAM))
}

fn create_directory(path: &Path) -> io::Result<()> {
    // This removes only what is in a directory's way.
    _ = fs::remove_file(path);
    fs::create_dir_all(path)
}

/// Whatever is at `path`, if anything.
fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
