//! Compiles one source file with stock clang and with `regatta cc`, to see what each uses.

use std::cell::Cell;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::Args;

use crate::process::run_tool;
use crate::{FrontEnd, Meter, Toolchain, Usage};

const CPP_EXTENSIONS: [&str; 4] = ["cpp", "cc", "cxx", "C"];

#[derive(Args)]
pub struct Compilers {
    /// One more option for Regatta; may be repeated
    #[arg(long = "option", value_name = "OPTION", allow_hyphen_values = true)]
    pub options: Vec<String>,
    /// The LLVM release
    #[arg(long, value_name = "MAJOR", default_value_t = Toolchain::default().llvm)]
    llvm: u32,
    /// The binary to measure
    #[arg(long, value_name = "FILE", default_value = "regatta", overrides_with = "regatta")]
    #[arg(value_parser = locate)]
    pub regatta: PathBuf,
    #[command(flatten)]
    pub meter: Meter,
    #[arg(skip)]
    regatta_goes_first: Cell<bool>,
}

/// A file to compile to an object, which is thrown away.
pub struct Job<'a> {
    /// Where the compiler runs.
    pub directory: &'a Path,
    pub file: &'a Path,
    pub flags: &'a [OsString],
    /// Regatta's default if `None`.
    pub allocator: Option<&'a str>,
}

impl Compilers {
    pub fn toolchain(&self) -> Toolchain {
        Toolchain { llvm: self.llvm, via: FrontEnd::Plugin }
    }

    /// Builds the plugin if need be, and gets both compilers into the page cache.
    pub fn warm_up(&self) -> Result<()> {
        let (directory, file) = (Path::new("."), Path::new("/dev/null"));
        let job = Job { directory, file, flags: &["-xc".into()], allocator: None };
        run_tool(&mut self.regatta_cc(&job)).map(drop)
    }

    /// What stock clang and Regatta each use. They take turns to go first, from one call to the
    /// next too, since the second finds the caches warmer.
    pub fn side_by_side(&self, job: &Job) -> Result<[Usage; 2]> {
        let clang = || self.meter.total(self.clang(job));
        let regatta = || self.meter.total(self.regatta_cc(job));
        self.meter.least(|| {
            if self.regatta_goes_first.replace(!self.regatta_goes_first.get()) {
                let regatta = regatta()?;
                Ok([clang()?, regatta])
            } else {
                Ok([clang()?, regatta()?])
            }
        })
    }

    pub fn regatta_cc(&self, job: &Job) -> Command {
        let mut regatta = Command::new(&self.regatta);
        regatta.arg(if job.is_cpp() { "c++" } else { "cc" });
        // A function that cannot be proved has cost its time all the same.
        let is_checking = self.options.iter().any(|option| option == "--check-only");
        regatta.args((!is_checking).then_some("--strict"));
        regatta.arg(format!("--llvm={}", self.llvm)).args(&self.options);
        regatta.args(job.allocator.map(|name| format!("--allocator={name}")));
        job.given_to(regatta)
    }

    fn clang(&self, job: &Job) -> Command {
        job.given_to(self.toolchain().command(if job.is_cpp() { "clang++" } else { "clang" }))
    }
}

impl Job<'_> {
    fn is_cpp(&self) -> bool {
        self.file.extension().is_some_and(|own| CPP_EXTENSIONS.iter().any(|&other| own == other))
    }

    fn given_to(&self, mut compiler: Command) -> Command {
        compiler.current_dir(self.directory).arg("-c").args(self.flags);
        compiler.arg(self.file).args(["-o", "/dev/null"]);
        compiler
    }
}

/// A job has its own directory, in which a relative path would mean something else.
fn locate(program: &str) -> io::Result<PathBuf> {
    if program.contains('/') { std::path::absolute(program) } else { Ok(program.into()) }
}
