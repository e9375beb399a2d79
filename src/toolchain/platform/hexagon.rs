//! What stands in for Hexagon's C library.

use std::path::PathBuf;

use anyhow::Result;

use super::Platform;
use crate::toolchain::{Llvm, Workspace, files, llvm, user_cache};

const RUNTIME: &str = include_str!("hexagon.c");

/// The object, which is compiled once for each release.
pub fn runtime(platform: &Platform, llvm: Llvm) -> Result<PathBuf> {
    let key = user_cache::key(format!("{} {RUNTIME}", llvm.major));
    let (directory, name) = (user_cache::directory()?, format!("{key}.o"));
    if !directory.join(&name).is_file() {
        let workspace = Workspace::new(None)?;
        let [source, object] = ["hexagon.c", "hexagon.o"].map(|name| workspace.file(name));
        files::write(&source, RUNTIME.as_bytes())?;
        let mut clang = llvm.command("clang")?;
        clang.args(platform.clang_flags()?).args(["-Qunused-arguments", "-O2", "-c"]);
        llvm::run(clang.arg(source).arg("-o").arg(&object))?;
        files::write_in(&directory, &name, &files::read(&object)?)?;
    }
    Ok(directory.join(name))
}
