//! Runs llc on one module: as it is, or stopped before greedy and resumed after it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Llvm, files, llvm};
use crate::frontend::text::guard::LLVM_MAJOR;

pub const GREEDY: &str = "greedy";

/// Pushed arguments do not survive as text, nor does where a PHI's value is, which debug information
/// needs unless it names registers. The user's `-filetype=null` would print no MIR.
const STOP: [&str; 4] = [
    "-stop-before=greedy",
    "-filetype=asm",
    "-no-x86-call-frame-opt",
    "-experimental-debug-variable-locations=false",
];
/// RISC-V's vector settings must be inserted before the stop. Every run that makes or takes MIR has it.
const EARLY_VECTOR_SETTINGS: &str = "-riscv-vsetvl-after-rvv-regalloc=false";
/// LLVM takes MIR without virtual registers for SSA, and runs this pass in the wrong mode.
const RESUME: &str = "-disable-postra-machine-licm";
/// `-start-before=greedy` names no pass once `-regalloc=` has chosen another.
const BEFORE_OTHER_ALLOCATORS: &str = "-start-after=machine-scheduler";

#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    pub path: PathBuf,
    pub language: Language,
    /// Whether llc should read `path` as its standard input, which changes the symbols it emits.
    pub is_piped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Text or bitcode.
    Ir,
    Mir,
}

/// llc's flags, by the run that they apply to.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub common: Vec<OsString>,
    /// The user's `-start-before=` or `-start-after=`.
    pub start: Option<OsString>,
    /// The user's `-stop-before=` or `-stop-after=`.
    pub stop: Option<OsString>,
    /// Only for the run that emits the code.
    pub last: Vec<OsString>,
    /// Why these flags leave Regatta no part to play, if they do.
    pub obstacle: Option<String>,
    /// Why these flags rule out text alone, if they do.
    pub text_obstacle: Option<String>,
}

/// llc, set up for one module.
pub struct Llc {
    pub llvm: Llvm,
    pub source: Source,
    pub flags: Flags,
    /// Intermediate files get this path with an extension added.
    pub scratch: PathBuf,
}

/// Where llc takes MIR up again.
pub enum Resume<'a> {
    AfterPass(&'a str),
    /// With this allocator of LLVM's for whatever is still virtual.
    Allocating(&'a str),
    /// Before whichever allocator the command goes on to name.
    BeforeAllocator,
}

impl Llc {
    /// The module as greedy would see it.
    pub fn stop_before_greedy(&self) -> Result<Vec<u8>> {
        let mut path = self.source.path.clone();
        if !self.is_stopped_at_greedy() {
            path = self.scratch_file("virtual.mir");
            llvm::run(
                self.on_source()?.args(STOP).arg(EARLY_VECTOR_SETTINGS).arg("-o").arg(&path),
            )?;
        }
        fs::read(&path).with_context(|| format!("cannot read {}", self.source.name))
    }

    pub fn resume(&self, mir: &str, start: Resume) -> Result<Command> {
        let path = self.resumed_file();
        files::write(&path, mir.as_bytes())?;
        let mut llc = self.command()?;
        // Later releases print whether a function is in SSA form, and have no such choice for vectors.
        if self.llvm.major == LLVM_MAJOR {
            llc.args([RESUME, EARLY_VECTOR_SETTINGS]);
        }
        llc.arg(path);
        match start {
            Resume::AfterPass(pass) => llc.arg(format!("-start-after={pass}")),
            Resume::Allocating(GREEDY) => llc.arg("-start-before=greedy"),
            Resume::Allocating(name) => llc.arg(BEFORE_OTHER_ALLOCATORS).args(choose(name)),
            Resume::BeforeAllocator => llc.arg(BEFORE_OTHER_ALLOCATORS),
        };
        Ok(llc)
    }

    /// Where [`Self::resume`] puts its MIR.
    pub fn resumed_file(&self) -> PathBuf {
        self.scratch_file("allocated.mir")
    }

    pub fn run_stock(&self, allocator: &str, output: &Path) -> Result<()> {
        self.emit(self.on_source()?.args(choose(allocator)), output)
    }

    pub fn emit(&self, llc: &mut Command, output: &Path) -> Result<()> {
        llvm::run(llc.args(&self.flags.stop).args(&self.flags.last).arg("-o").arg(output))
    }

    pub fn on_source(&self) -> Result<Command> {
        let mut llc = self.command()?;
        llc.args(&self.flags.start);
        llc.arg(if self.source.language == Language::Mir { "-x=mir" } else { "-x=ir" });
        if self.source.is_piped {
            llc.stdin(File::open(&self.source.path)?);
        } else {
            llc.arg(as_argument(&self.source.path));
        }
        Ok(llc)
    }

    fn command(&self) -> Result<Command> {
        let mut llc = self.llvm.command("llc")?;
        llc.args(&self.flags.common);
        Ok(llc)
    }

    /// MIR is taken to be greedy's input, unless the user says where else to start.
    pub fn is_stopped_at_greedy(&self) -> bool {
        self.source.language == Language::Mir && self.flags.start.is_none()
    }

    pub fn scratch_file(&self, extension: &str) -> PathBuf {
        let mut path = self.scratch.clone().into_os_string();
        path.push(format!(".{extension}"));
        path.into()
    }
}

/// Any `-regalloc=`, even greedy's, turns off x86's separate round for tile registers.
pub fn choose(allocator: &str) -> Option<String> {
    (allocator != GREEDY).then(|| format!("-regalloc={allocator}"))
}

/// `path` in a form that no tool takes for a flag or a response file.
pub fn as_argument(path: &Path) -> PathBuf {
    match path.as_os_str().as_encoded_bytes().first() {
        Some(b'-' | b'@') => Path::new(".").join(path),
        _ => path.to_owned(),
    }
}
