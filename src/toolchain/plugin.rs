//! Builds the C++ side of the plugin into the user's cache.
//!
//! ```text
//! regatta/llvm-19-KEY/regatta.so      compiled once for an LLVM installation and this source
//! regatta/llvm-19-KEY/KEY/regatta.so  a hard link to it, for one `regatta` program
//! regatta/llvm-19-KEY/KEY/regatta     a symbolic link to that program, which the library starts
//! ```

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use rustix::fs::{FlockOperation, flock};
use tempfile::TempDir;

use super::{Llvm, llvm};

const SUPPORTED: [u32; 2] = [19, 22];
const LIBRARY: &str = "regatta.so";
/// `nodelete`, because LLVM unloads plugins as it exits, while its options still point into ours.
const FLAGS: [&str; 6] = ["-O1", "-w", "-fPIC", "-fno-rtti", "-shared", "-Wl,-z,nodelete"];

macro_rules! embed {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../plugin/", $name)))),*] };
}

#[rustfmt::skip]
const SOURCES: &[(&str, &str)] = &embed![
    "Apply.cpp", "Apply.h", "Compat.h", "Describe.h", "DescribeBody.cpp", "DescribeMachine.cpp",
    "DescribeTiming.cpp", "DebugValues.cpp", "DebugValues.h", "Forms.cpp", "Forms.h", "FrameSeal.cpp", "FrameSeal.h",
    "Pass.cpp", "Probe.cpp", "Probe.h", "Repeat.cpp", "Repeat.h", "Server.cpp", "Server.h",
    "Trial.cpp", "Trial.h", "Wire.h"
];

/// What the program says first, and what the library expects to hear.
pub fn greeting() -> String {
    format!("regatta {} ({})", env!("CARGO_PKG_VERSION"), key(SOURCES))
}

/// The library for `-load` and `-fplugin`, which is built if the cache lacks it.
pub fn library(llvm: Llvm) -> Result<PathBuf> {
    let major = llvm.major;
    ensure!(SUPPORTED.contains(&major), "the plugin supports LLVM 19 and 22, not {major}");
    let config = fs::canonicalize(llvm.command("llvm-config")?.get_program())?;
    let metadata = fs::metadata(&config)?;
    let installation = (&config, metadata.len(), metadata.modified()?);
    let shared = cache()?.join(format!("llvm-{major}-{}", key((installation, FLAGS, greeting()))));
    let program = env::current_exe().context("cannot tell where the regatta program is")?;
    let own = shared.join(key(&program));
    if !own.join(LIBRARY).exists() {
        // Whoever comes second under `make -j` waits here, and then finds the work done.
        let _lock = lock(&shared).with_context(|| unwritable(&shared))?;
        if !shared.join(LIBRARY).exists() {
            compile(llvm, &shared).context("cannot build the plugin")?;
        }
        if !own.join(LIBRARY).exists() {
            pair(&shared.join(LIBRARY), &program, &own).with_context(|| unwritable(&own))?;
        }
    }
    Ok(own.join(LIBRARY))
}

fn key(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn cache() -> Result<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let root = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    Ok(root.context("the plugin needs a cache directory; set XDG_CACHE_HOME")?.join("regatta"))
}

fn unwritable(directory: &Path) -> String {
    format!("cannot write the plugin to {} (XDG_CACHE_HOME moves it)", directory.display())
}

/// Held until the file is closed, however the process ends.
fn lock(directory: &Path) -> io::Result<File> {
    fs::create_dir_all(directory)?;
    let file = File::create(directory.join("lock"))?;
    flock(&file, FlockOperation::LockExclusive)?;
    Ok(file)
}

fn compile(llvm: Llvm, directory: &Path) -> Result<()> {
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
    let scratch = TempDir::new_in(directory).with_context(|| unwritable(directory))?;
    // One translation unit, because nearly all the time goes into LLVM's headers.
    let mut unit = format!("#define REGATTA_GREETING \"{}\"\n", greeting());
    for (name, text) in SOURCES {
        fs::write(scratch.path().join(name), text)?;
        if name.ends_with(".cpp") {
            unit += &format!("#include \"{name}\"\n");
        }
    }
    fs::write(scratch.path().join("All.cpp"), unit)?;

    let mut compiler = compiler(llvm)?;
    compiler.current_dir(scratch.path()).arg("-I").arg(&include);
    compiler.args(
        ask("--cxxflags")?
            .split(' ')
            .filter(|flag| ["-D", "-f", "-std"].iter().any(|prefix| flag.starts_with(prefix))),
    );
    // LLVM's headers lay some classes out differently with assertions.
    compiler.args((ask("--assertion-mode")? == "OFF").then_some("-DNDEBUG"));
    llvm::capture(compiler.args(FLAGS).args(["All.cpp", "-o", LIBRARY]))?;
    Ok(fs::rename(scratch.path().join(LIBRARY), directory.join(LIBRARY))?)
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

/// Puts the library and the program side by side. The library appears last, and whole.
fn pair(library: &Path, program: &Path, directory: &Path) -> io::Result<()> {
    if directory.exists() {
        fs::remove_dir_all(directory)?;
    }
    fs::create_dir(directory)?;
    symlink(program, directory.join("regatta"))?;
    fs::hard_link(library, directory.join(LIBRARY))
}
