//! Windows on x86-64: MinGW's libraries, under Wine.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{gcc_releases, missing};
use crate::toolchain::execute::{Emulator, EmulatorKind};
use crate::toolchain::{files, llvm, user_cache};

/// Debian's `wine` is a script that complains if 32-bit Wine is missing.
const WINES: [&str; 3] = ["/usr/lib/wine/wine64", "wine64", "wine"];

pub fn check_libraries() -> Result<()> {
    let releases = gcc_releases("/usr/lib/gcc/x86_64-w64-mingw32");
    let is_there = releases.iter().any(|release| release.join("libstdc++.a").exists());
    ensure!(is_there, missing("MinGW's libraries", "g++-mingw-w64-x86-64-win32"));
    Ok(())
}

/// Wine gets an installation of Windows in Regatta's cache, so that the user's own is left alone.
pub fn emulator() -> Result<Emulator> {
    let program = WINES.iter().find_map(|name| which::which(name).ok());
    let program = program.with_context(|| missing("Wine", "wine and wine64"))?;
    let prefix = user_cache::directory()?.join("wine");
    let emulator = Emulator { program, flags: &[], kind: EmulatorKind::Wine(prefix.clone()) };
    let stamp = prefix.join("ready");
    if !stamp.exists() {
        // Its first start prints messages, which must not count as a program's.
        files::create_directory(&prefix)?;
        let mut boot: Command = emulator.command(Path::new("wineboot"));
        llvm::capture(boot.arg("--init")).context("cannot set Wine up")?;
        files::write(&stamp, b"")?;
    }
    Ok(emulator)
}
