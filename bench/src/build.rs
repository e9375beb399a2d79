//! Takes a program from C to bitcode once, and from bitcode to an executable once per allocator.
//! Every allocator starts from the same bitcode, so a difference in behaviour is its doing.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::cache::{self, Key};
use crate::level::Level;
use crate::manifest::{Program, Workload};
use crate::process::{run, run_tool};
use crate::sources::{Sources, Unit};

const CLANG: &str = "clang-19";
const LLC: &str = "llc-19";
const CLANG_FLAGS: [&str; 4] = ["-c", "-emit-llvm", "-DNDEBUG", "-w"];
const LLC_FLAGS: [&str; 3] = ["-O2", "-relocation-model=pic", "-filetype=obj"];

pub struct Builder {
    /// How long one run of a program may take.
    pub time_limit: Duration,
    cache: PathBuf,
    /// Stands for the versions of the tools.
    toolchain: Key,
}

/// One of Regatta's allocators, in some build of Regatta.
pub struct Regatta<'a> {
    pub binary: &'a Path,
    /// Regatta's default if `None`.
    pub allocator: Option<&'a str>,
}

/// A program at one level, and what it prints when stock llc has compiled it.
pub struct Baseline<'a> {
    pub output: Vec<u8>,
    builder: &'a Builder,
    program: &'a Program,
    bitcode: Vec<Bitcode>,
    arguments: Vec<String>,
}

struct Bitcode {
    path: PathBuf,
    key: Key,
}

impl Builder {
    pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

    /// Caches in `$REGATTA_CORPUS_CACHE`, or else in `target/corpus`.
    pub fn from_environment() -> Result<Self> {
        let default =
            || Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target").join("corpus");
        Self::with_cache(&env::var_os("REGATTA_CORPUS_CACHE").map_or_else(default, PathBuf::from))
    }

    pub fn with_cache(cache: &Path) -> Result<Self> {
        let version = |tool| run_tool(Command::new(tool).arg("--version"));
        let toolchain = Key::of((version(CLANG)?, version(LLC)?));
        Ok(Self {
            time_limit: Self::DEFAULT_TIME_LIMIT,
            cache: std::path::absolute(cache)?,
            toolchain,
        })
    }

    /// Builds `program` with greedy, as far as it is not cached, and runs it.
    pub fn baseline<'a>(
        &'a self,
        program: &'a Program,
        level: Level,
        workload: Workload,
    ) -> Result<Baseline<'a>> {
        let sources = Sources::locate(program, &self.cache)?;
        let root = sources.root.to_string_lossy();
        let arguments = program
            .arguments(workload)?
            .iter()
            .map(|text| text.replace("{origin}", &root))
            .collect();

        let directory = self.cache.join(&program.name).join(level.to_string());
        let flags = compiler_flags(program, &sources.root, level);
        let compile = |unit| self.compile(unit, &flags, &directory);
        let bitcode = sources.units.par_iter().map(compile).collect::<Result<_>>()?;

        let mut baseline =
            Baseline { output: Vec::new(), builder: self, program, bitcode, arguments };
        baseline.output = baseline.run(&baseline.build_with_greedy(&directory.join("greedy"))?)?;
        Ok(baseline)
    }

    fn compile(&self, unit: &Unit, flags: &[OsString], directory: &Path) -> Result<Bitcode> {
        let path = directory.join(format!("{}.bc", unit.name));
        let key = Key::of((self.toolchain, unit.key, flags));
        cache::ensure(&path, key, |output| {
            let mut clang = Command::new(CLANG);
            run_tool(
                clang
                    .current_dir(&unit.directory)
                    .args(flags)
                    .arg(&unit.file)
                    .arg("-o")
                    .arg(output),
            )
            .map(drop)
        })?;
        Ok(Bitcode { path, key })
    }
}

impl Baseline<'_> {
    /// Builds the program with `regatta`, and fails unless it prints what greedy's build did.
    pub fn check(&self, regatta: &Regatta) -> Result<()> {
        let directory = tempfile::tempdir()?;
        let executable =
            self.build_with_regatta(regatta, directory.path()).context("the build failed")?;
        let output = self.run(&executable).context("the program failed")?;
        ensure!(
            output == self.output,
            "the output differs: {}",
            first_difference(&output, &self.output)
        );
        Ok(())
    }

    fn build_with_greedy(&self, directory: &Path) -> Result<PathBuf> {
        let objects = self.for_each_object(directory, |bitcode, object| {
            cache::ensure(object, Key::of((bitcode.key, LLC_FLAGS)), |output| {
                generate_code(&mut Command::new(LLC), &bitcode.path, output)
            })
        })?;
        let executable = directory.join(&self.program.name);
        let inputs: Vec<_> = self.bitcode.iter().map(|bitcode| bitcode.key).collect();
        let key = Key::of((inputs, LLC_FLAGS, &self.program.manifest.libraries));
        cache::ensure(&executable, key, |output| self.link(&objects, output))?;
        Ok(executable)
    }

    fn build_with_regatta(&self, regatta: &Regatta, directory: &Path) -> Result<PathBuf> {
        let objects = self.for_each_object(directory, |bitcode, object| {
            let mut llc = Command::new(regatta.binary);
            llc.args(["llc", "--strict"])
                .args(regatta.allocator.iter().flat_map(|name| ["--allocator", name]));
            generate_code(llc.arg("-verify-machineinstrs"), &bitcode.path, object)
        })?;
        let executable = directory.join(&self.program.name);
        self.link(&objects, &executable)?;
        Ok(executable)
    }

    /// Has `make` turn each module into an object in `directory`, in parallel.
    fn for_each_object(
        &self,
        directory: &Path,
        make: impl Fn(&Bitcode, &Path) -> Result<()> + Sync,
    ) -> Result<Vec<PathBuf>> {
        let make_object = |bitcode: &Bitcode| {
            let object =
                directory.join(bitcode.path.with_extension("o").file_name().unwrap_or_default());
            make(bitcode, &object).map(|()| object)
        };
        // Gathering every result first makes the error that is reported the same each time.
        self.bitcode.par_iter().map(make_object).collect::<Vec<_>>().into_iter().collect()
    }

    fn link(&self, objects: &[PathBuf], executable: &Path) -> Result<()> {
        let libraries =
            self.program.manifest.libraries.iter().map(|library| format!("-l{library}"));
        run_tool(Command::new(CLANG).args(objects).args(libraries).arg("-o").arg(executable))
            .map(drop)
    }

    /// Runs in an empty directory, so that files which a program writes disturb nothing.
    fn run(&self, executable: &Path) -> Result<Vec<u8>> {
        let directory = tempfile::tempdir()?;
        run(
            Command::new(executable).args(&self.arguments).current_dir(&directory),
            self.builder.time_limit,
        )
    }
}

fn compiler_flags(program: &Program, root: &Path, level: Level) -> Vec<OsString> {
    let manifest = &program.manifest;
    let mut flags: Vec<OsString> =
        CLANG_FLAGS.iter().chain(level.clang_flags()).map(OsString::from).collect();
    flags.extend(
        manifest.includes.iter().flat_map(|include| ["-I".into(), root.join(include).into()]),
    );
    flags.extend(manifest.defines.iter().map(|define| format!("-D{define}").into()));
    flags.extend(manifest.flags.iter().map(OsString::from));
    flags
}

fn generate_code(llc: &mut Command, bitcode: &Path, object: &Path) -> Result<()> {
    run_tool(llc.args(LLC_FLAGS).arg(bitcode).arg("-o").arg(object)).map(drop)
}

fn first_difference(actual: &[u8], expected: &[u8]) -> String {
    let common = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let line = expected[..common].iter().filter(|&&byte| byte == b'\n').count();
    let [actual, expected] = [actual, expected].map(|output| {
        output.split(|&byte| byte == b'\n').nth(line).unwrap_or_default().escape_ascii()
    });
    format!("line {} is `{actual}`, but greedy's is `{expected}`", line + 1)
}
