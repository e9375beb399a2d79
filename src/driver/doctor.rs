//! Tries each toolchain on a small program, with the commands that a user would give.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, iter};

use anyhow::{Context, Result, ensure};

use super::Options;
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::toolchain::installation::RELEASES;
use crate::toolchain::rustc::Rustc;
use crate::toolchain::{Llvm, Workspace, files, llvm};

/// Each program has a value that lives across a call, and prints [`ANSWER`].
#[rustfmt::skip]
const FILES: [(&str, &str); 4] = [
    ("a.c", "#include <stdio.h>\n\
             int main(int count, char **words) { putchar('4'); printf(\"%d\\n\", count + !!words); }"),
    ("a.cpp", "#include <cstdio>\n\
               int main(int count, char **) {\n\
               try { throw 41; } catch (int most) { std::printf(\"%d\\n\", most + count); } }"),
    ("main.rs", "fn main() { println!(\"{}\", 41 + std::env::args().count()); }"),
    ("Cargo.toml", "[workspace]\n[package]\nname = 'a'\nedition = '2021'\n\
                    [[bin]]\nname = 'a'\npath = 'main.rs'\n"),
];
const ANSWER: &str = "42\n";

/// Something that a user may want of an installation.
struct Use {
    name: &'static str,
    tools: &'static [&'static str],
    needs_plugin: bool,
    /// Regatta's arguments for each command that leads to the program `a`.
    commands: &'static [&'static str],
}

const THROUGH_IR: &str = "cc -O2 -S -emit-llvm a.c";
const LINK: &str = "cc a.o -o a";

#[rustfmt::skip]
const USES: [Use; 5] = [
    Use { name: "regatta cc", tools: &["clang"], needs_plugin: true, commands: &["cc -O2 a.c -o a"] },
    Use { name: "regatta c++", tools: &["clang++"], needs_plugin: true, commands: &["c++ -O2 a.cpp -o a"] },
    Use {
        name: "LTO", tools: &["clang", "ld.lld"], needs_plugin: true,
        commands: &["cc -O2 -flto -fuse-ld=lld a.c -o a"],
    },
    Use {
        name: "regatta llc", tools: &["llc", "clang"], needs_plugin: true,
        commands: &[THROUGH_IR, "llc --via=plugin -relocation-model=pic -filetype=obj a.ll -o a.o", LINK],
    },
    Use {
        name: "MIR text", tools: &["llc", "clang"], needs_plugin: false,
        commands: &[THROUGH_IR, "llc --via=text -relocation-model=pic -filetype=obj a.ll -o a.o", LINK],
    },
];

pub enum Finding {
    Works,
    /// With the remedy.
    Missing(String),
    Fails(anyhow::Error),
}

impl From<Result<()>> for Finding {
    fn from(result: Result<()>) -> Self {
        result.map_or_else(Self::Fails, |()| Self::Works)
    }
}

/// Each trial is made as its finding is asked for, since the first may take a minute.
pub fn examine_llvm(llvm: Llvm) -> impl Iterator<Item = (&'static str, Finding)> {
    let applies = move |usage: &&Use| usage.needs_plugin || llvm.major == LLVM_MAJOR;
    let uses = USES.iter().filter(move |_| RELEASES.contains(&llvm.major)).filter(applies);
    uses.map(move |usage| {
        let lacks_headers = || usage.needs_plugin && !Options::plugin().is_available(llvm);
        let lacking = usage.tools.iter().copied().find(|tool| llvm.find(tool).is_err());
        let finding = match lacking.or_else(|| lacks_headers().then_some("llvm-config")) {
            Some(tool) => Finding::Missing(llvm.remedy(tool)),
            None => try_llvm(llvm, usage).into(),
        };
        (usage.name, finding)
    })
}

pub fn examine_rustc(rustc: &Rustc) -> Finding {
    let llvm = match rustc.llvm_major() {
        Ok(major) => Llvm::release(major, &["llvm-config"]),
        Err(error) => return Finding::Missing(error.to_string()),
    };
    let plugin = Options::plugin();
    if !plugin.is_prebuilt_for(&rustc.program) && !plugin.is_available(llvm) {
        return Finding::Missing(llvm.remedy("llvm-config"));
    }
    let build = |directory: &Path| {
        let mut cargo = regatta(directory)?;
        cargo.args(["cargo", "--strict", "build", "--release", "--offline", "--target-dir=."]);
        // The trial is elsewhere, where rustup might choose another toolchain.
        llvm::capture(cargo.env("RUSTC", &rustc.program)).map(drop)
    };
    try_program("release/a", build).into()
}

fn try_llvm(llvm: Llvm, usage: &Use) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let homes = llvm.home.into_iter().map(Path::to_owned);
    let path: OsString = env::join_paths(homes.chain(env::split_paths(&path)))?;
    try_program("a", |directory| {
        usage.commands.iter().try_for_each(|line| {
            let (mut words, release) = (line.split(' '), format!("--llvm={}", llvm.major));
            let mut command = regatta(directory)?;
            command.args(words.next()).args(iter::once("--strict").chain([&*release]).chain(words));
            llvm::capture(command.env("PATH", &path)).map(drop)
        })
    })
}

fn regatta(directory: &Path) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.current_dir(directory).env_remove("REGATTA_OPTIONS");
    Ok(command)
}

fn try_program(name: &str, build: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let workspace = Workspace::new(None)?;
    FILES
        .iter()
        .try_for_each(|(name, text)| files::write(&workspace.file(name), text.as_bytes()))?;
    build(&workspace.file(""))?;
    let program = workspace.file(name);
    memchr::memmem::find(&files::read(&program)?, b"(--allocator=")
        .context("the program has none of Regatta's code")?;
    let printed = llvm::capture(&mut Command::new(program))?.stdout;
    ensure!(printed == ANSWER, "the program printed {printed:?}, and not {ANSWER:?}");
    Ok(())
}
