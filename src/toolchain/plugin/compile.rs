//! Compiles the plugin against one installation's headers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{LIBRARY, Plugin, SOURCES};
use crate::toolchain::{Llvm, llvm};

/// `nodelete`, because LLVM unloads plugins as it exits, while its options still point into ours.
/// Its functions are bound as it is built, so that they can be inlined and need not be looked up.
pub const FLAGS: [&str; 9] = [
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

fn ask(llvm: Llvm, question: &str) -> Result<String> {
    Ok(llvm::capture(llvm.command("llvm-config")?.arg(question))?.stdout.trim().to_owned())
}

pub fn headers(llvm: Llvm) -> Result<PathBuf> {
    let include = PathBuf::from(ask(llvm, "--includedir")?);
    ensure!(
        include.join("llvm/CodeGen/MachineFunction.h").exists(),
        "LLVM's headers are not in {}\n  help: {}",
        include.display(),
        llvm.remedy("llvm-config")
    );
    Ok(include)
}

pub fn compile(plugin: &Plugin, llvm: Llvm, scratch: &Path) -> Result<Vec<u8>> {
    let (include, ask) = (headers(llvm)?, |question| ask(llvm, question));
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
