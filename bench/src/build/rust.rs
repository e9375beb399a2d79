//! Takes a Rust program to one module of bitcode, which holds its dependencies and `std` too.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Compiled, Product};
use crate::cache::{self, Key};
use crate::manifest::files_with_extension;
use crate::process::run_tool;
use crate::sources::key_of_tree;

const TARGET: &str = "x86_64-unknown-linux-gnu";
/// Fat LTO leaves nothing of Rust's to link, so clang can link the module as it does C.
const PROFILE: [&str; 2] =
    ["--config=profile.release.lto='fat'", "--config=profile.release.codegen-units=1"];

impl Compiled<'_> {
    /// `example` belongs to the Cargo package at the program's origin.
    pub(super) fn compile_rust(&self, example: &str) -> Result<Product> {
        let Self { program, level, origin, .. } = self;
        let flags = level.rustc_flags().with_context(|| {
            format!("{} is written in Rust, which is not built at {level}", program.name)
        })?;
        let version = run_tool(Command::new("rustc").arg("-vV").current_dir(origin))?;
        let (written, read) = (llvm_release(&version)?, self.builder.toolchain.llvm);
        ensure!(written <= read, "rustc writes LLVM {written}'s bitcode, too new for LLVM {read}");

        let shared = files_with_extension(&program.home, "rs")?;
        let shared = shared.iter().map(|file| Key::of_file(file)).collect::<Result<Vec<_>>>()?;
        let sources = (key_of_tree(origin)?, shared, example);
        let key = Key::of((self.builder.versions, version, sources, PROFILE, flags));
        let path = self.directory.join(format!("{example}.bc"));
        cache::ensure(&path, key, |output| build(origin, example, flags, output))?;
        Ok(Product { path, key })
    }
}

fn build(package: &Path, example: &str, flags: &[&str], output: &Path) -> Result<()> {
    let target = tempfile::tempdir()?;
    let mut cargo = Command::new("cargo");
    cargo.current_dir(package).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    // Naming the target keeps the flags from build scripts and macros.
    cargo.args(["rustc", "--release", "--locked", "--target", TARGET]).args(PROFILE);
    cargo.args(["--example", example, "--target-dir"]).arg(target.path());
    run_tool(cargo.args(["--", "--emit=llvm-bc"]))?;
    let modules = files_with_extension(&target.path().join(TARGET).join("release/examples"), "bc")?;
    ensure!(modules.len() == 1, "rustc wrote {} modules instead of one", modules.len());
    Ok(fs::copy(&modules[0], output).map(drop)?)
}

/// From the output of `rustc -vV`.
fn llvm_release(version: &[u8]) -> Result<u32> {
    let version = String::from_utf8_lossy(version);
    let release = version.lines().find_map(|line| line.strip_prefix("LLVM version: "));
    let major = release.and_then(|release| release.split('.').next()?.parse().ok());
    major.context("rustc does not name its LLVM release")
}
