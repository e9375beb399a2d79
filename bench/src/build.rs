//! Takes a program from source to bitcode once, and from bitcode to an executable once per allocator.
//! Every allocator starts from the same bitcode, so a difference in behaviour is its doing.

mod compare;
mod measure;
mod port;
mod replay;
mod rust;
mod train;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::cache::{self, Key};
use crate::level::Level;
use crate::manifest::{Origin, Program, Workload};
use crate::process::{run, run_tool};
use crate::sources::{Sources, Unit};
use crate::toolchain::{FrontEnd, Toolchain};

pub use compare::{Time, Weight};
pub use measure::{Contender, Measurement};
pub use port::{Port, Size};
pub use replay::StaticCost;

const GREEDY: &str = "greedy";
const CLANG_FLAGS: [&str; 2] = ["-c", "-emit-llvm"];
const LLC_FLAGS: [&str; 3] = ["-O2", "-relocation-model=pic", "-filetype=obj"];
const VERIFY: &str = "-verify-machineinstrs";

pub struct Builder {
    /// How long one run of a program may take.
    pub time_limit: Duration,
    /// More options for Regatta, wherever it allocates.
    pub options: Vec<String>,
    /// Whether LLVM's machine verifier runs after every pass, when a build is checked.
    pub verifies: bool,
    cache: PathBuf,
    toolchain: Toolchain,
    /// Stands for the versions of the tools.
    versions: Key,
}

/// One of Regatta's allocators, in some build of Regatta.
pub struct Regatta<'a> {
    pub binary: &'a Path,
    /// Regatta's default if `None`.
    pub allocator: Option<&'a str>,
}

/// A program at one level, as bitcode.
pub struct Compiled<'a> {
    builder: &'a Builder,
    program: &'a Program,
    level: Level,
    /// Where its sources are.
    origin: PathBuf,
    bitcode: Vec<Product>,
    /// The part of the cache for this program and level.
    directory: PathBuf,
}

/// A program and its input, and what it prints when stock llc has compiled it.
pub struct Baseline<'a> {
    pub output: Vec<u8>,
    compiled: Compiled<'a>,
    workload: Workload,
    arguments: Vec<String>,
}

/// A file in the cache.
struct Product {
    path: PathBuf,
    key: Key,
}

impl Builder {
    pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

    /// With the default toolchain.
    pub fn from_environment() -> Result<Self> {
        Self::new(Toolchain::default())
    }

    /// Caches in `$REGATTA_CORPUS_CACHE`, or else in `target/corpus`.
    pub fn new(toolchain: Toolchain) -> Result<Self> {
        let default =
            || Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target").join("corpus");
        let cache = env::var_os("REGATTA_CORPUS_CACHE").map_or_else(default, PathBuf::from);
        Self::with_cache(toolchain, &cache)
    }

    pub fn with_cache(toolchain: Toolchain, cache: &Path) -> Result<Self> {
        let version = |tool| run_tool(toolchain.command(tool).arg("--version"));
        Ok(Self {
            time_limit: Self::DEFAULT_TIME_LIMIT,
            options: Vec::new(),
            verifies: true,
            cache: std::path::absolute(cache)?,
            toolchain,
            versions: Key::of((version("clang")?, version("llc")?)),
        })
    }

    /// The directory that holds the sources of `program`, fetched if need be.
    pub fn origin(&self, program: &Program) -> Result<PathBuf> {
        Ok(self.sources(program)?.root)
    }

    /// Fetched if need be.
    pub fn sources(&self, program: &Program) -> Result<Sources> {
        let sources = Sources::locate(program, &self.cache)?;
        ensure!(!sources.units.is_empty(), "`exclude` leaves {} no source file", program.name);
        Ok(sources)
    }

    /// Builds `program` with greedy, as far as it is not cached, and runs it.
    pub fn baseline<'a>(
        &'a self,
        program: &'a Program,
        level: Level,
        workload: Workload,
    ) -> Result<Baseline<'a>> {
        ensure!(level.can_run(), "programs for {level} cannot be run");
        let compiled = self.compile(program, level)?;
        let arguments = compiled.arguments(workload)?;
        let mut baseline = Baseline { output: Vec::new(), compiled, workload, arguments };
        baseline.output = baseline.run(&baseline.compiled.build_stock(GREEDY)?.path)?;
        Ok(baseline)
    }

    pub fn compile<'a>(&'a self, program: &'a Program, level: Level) -> Result<Compiled<'a>> {
        let directory = self
            .cache
            .join(&program.name)
            .join(format!("{level}{}", self.toolchain.cache_suffix()));
        let empty =
            |origin| Compiled { builder: self, program, level, origin, bitcode: vec![], directory };
        if let Origin::Rust { package, example } = &program.manifest.origin {
            let compiled = empty(program.home.join(package));
            return Ok(Compiled { bitcode: vec![compiled.compile_rust(example)?], ..compiled });
        }
        let sources = self.sources(program)?;
        let mut flags = compiler_flags(program, &sources.root, level);
        let compiled = empty(sources.root);
        let mut tools = self.versions;
        if level == Level::O2Profile {
            let profile = compiled.train(&sources.units, &flags)?;
            flags.push(OsString::from_iter(["-fprofile-use=".as_ref(), profile.path.as_os_str()]));
            tools = profile.key;
        }
        self.compile_units(compiled, &sources.units, tools, &flags)
    }

    /// Fills `empty` with the bitcode of `units`.
    fn compile_units<'a>(
        &self,
        empty: Compiled<'a>,
        units: &[Unit],
        tools: Key,
        flags: &[OsString],
    ) -> Result<Compiled<'a>> {
        let compile = |unit| self.compile_unit(unit, (tools, flags), &empty);
        Ok(Compiled { bitcode: units.par_iter().map(compile).collect::<Result<_>>()?, ..empty })
    }

    fn verifier_flags(&self) -> &[&str] {
        if self.verifies { &[VERIFY] } else { &[] }
    }

    fn regatta_options(&self) -> impl Iterator<Item = String> {
        self.toolchain.regatta_options().into_iter().chain(self.options.iter().cloned())
    }

    /// `tools` stands for whatever decides the bitcode besides the source and the flags.
    fn compile_unit(
        &self,
        unit: &Unit,
        (tools, flags): (Key, &[OsString]),
        Compiled { program, directory, .. }: &Compiled,
    ) -> Result<Product> {
        let path = directory.join(format!("{}.bc", unit.name));
        // The unit's key covers these headers. Their path would keep checkouts from sharing a cache.
        let headers = program.headers().map(OsString::from);
        let portable = flags.iter().filter(|&flag| Some(flag) != headers.as_ref());
        let key = Key::of((tools, unit.key, Vec::from_iter(portable)));
        cache::ensure(&path, key, |output| {
            let mut clang = self.toolchain.command("clang");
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
        Ok(Product { path, key })
    }
}

impl Regatta<'_> {
    fn llc(&self, builder: &Builder) -> Command {
        let mut llc = Command::new(self.binary);
        llc.args(["llc", "--strict"]).args(builder.regatta_options()).args(self.choice());
        llc
    }

    fn choice(&self) -> Option<String> {
        self.allocator.map(|name| format!("--allocator={name}"))
    }
}

/// The names in `regatta list`.
pub fn allocators(regatta: &Path) -> Result<Vec<String>> {
    let list = String::from_utf8(run_tool(Command::new(regatta).arg("list"))?)?;
    Ok(list.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect())
}

impl Baseline<'_> {
    /// Builds the program with `regatta`, and fails unless it prints what greedy's build did.
    pub fn check(&self, regatta: &Regatta) -> Result<()> {
        let directory = tempfile::tempdir()?;
        let verifier = self.compiled.builder.verifier_flags();
        let executable = self.compiled.build_with_regatta(regatta, verifier, directory.path());
        let output =
            self.run(&executable.context("the build failed")?).context("the program failed")?;
        self.check_output(&output)
    }

    fn check_output(&self, output: &[u8]) -> Result<()> {
        let expected = &self.output;
        ensure!(output == expected, "the output differs: {}", first_difference(output, expected));
        Ok(())
    }

    /// Runs in an empty directory, so that files which a program writes disturb nothing.
    fn run(&self, executable: &Path) -> Result<Vec<u8>> {
        let directory = tempfile::tempdir()?;
        let emulator = self.compiled.level.emulator();
        run(
            Command::new(emulator.map_or(executable, Path::new))
                .args(emulator.map(|_| executable))
                .args(&self.arguments)
                .current_dir(&directory),
            self.compiled.builder.time_limit,
        )
    }
}

impl Compiled<'_> {
    pub fn bitcode(&self) -> impl Iterator<Item = &Path> {
        self.bitcode.iter().map(|product| product.path.as_path())
    }

    /// Compiles the program with `regatta` under LLVM's machine verifier, and links nothing.
    pub fn verify(&self, regatta: &Regatta) -> Result<()> {
        let directory = tempfile::tempdir()?;
        self.objects_by_regatta(regatta, &[VERIFY], directory.path()).map(drop)
    }

    /// Sums up the objects that `regatta` makes of the program, without the machine verifier.
    /// Their `.comment` is left out, because it names Regatta's version and options.
    pub fn hash_of_objects(&self, regatta: &Regatta) -> Result<String> {
        let directory = tempfile::tempdir()?;
        let objects = self.objects_by_regatta(regatta, &[], directory.path())?;
        let key = |object: &PathBuf| {
            run_tool(self.tool("llvm-objcopy").arg("--remove-section=.comment").arg(object))?;
            Key::of_file(object)
        };
        let keys = objects.par_iter().map(key).collect::<Result<Vec<_>>>()?;
        Ok(Key::of(keys).to_string())
    }

    fn tool(&self, name: &str) -> Command {
        self.builder.toolchain.command(name)
    }

    /// Builds with one of LLVM's allocators in a single run of llc.
    fn build_stock(&self, allocator: &str) -> Result<Product> {
        // Any `-regalloc=`, even greedy's, changes x86's pipeline.
        let choice = (allocator != GREEDY).then(|| format!("-regalloc={allocator}"));
        self.build_cached(allocator, |bitcode, object| {
            generate_code(self.tool("llc").args(&choice), &bitcode.path, object)
        })
    }

    /// Builds an executable that owes nothing to Regatta's allocators, in the cache under `name`.
    fn build_cached(
        &self,
        name: &str,
        make_object: impl Fn(&Product, &Path) -> Result<()> + Sync,
    ) -> Result<Product> {
        let directory = self.directory.join(name);
        let objects = self.for_each_object(&directory, |bitcode, object| {
            let key = Key::of((bitcode.key, LLC_FLAGS));
            cache::ensure(object, key, |output| make_object(bitcode, output))
        })?;
        let path = directory.join(&self.program.name);
        let inputs: Vec<_> = self.bitcode.iter().map(|bitcode| bitcode.key).collect();
        let key = Key::of((inputs, LLC_FLAGS, &self.program.manifest.libraries));
        cache::ensure(&path, key, |output| self.link(&objects, output))?;
        Ok(Product { path, key })
    }

    fn build_with_regatta(
        &self,
        regatta: &Regatta,
        llc_flags: &[&str],
        directory: &Path,
    ) -> Result<PathBuf> {
        let executable = directory.join(&self.program.name);
        self.link(&self.objects_by_regatta(regatta, llc_flags, directory)?, &executable)?;
        Ok(executable)
    }

    fn objects_by_regatta(
        &self,
        regatta: &Regatta,
        llc_flags: &[&str],
        directory: &Path,
    ) -> Result<Vec<PathBuf>> {
        self.for_each_object(directory, |bitcode, object| {
            // Text starts from MIR that all allocators share, which halves the work.
            let module = match self.builder.toolchain.via {
                FrontEnd::Text => self.mir(bitcode)?,
                FrontEnd::Plugin => bitcode.path.clone(),
            };
            generate_code(regatta.llc(self.builder).args(llc_flags), &module, object)
        })
    }

    /// Has `make` turn each module into an object in `directory`, in parallel.
    fn for_each_object(
        &self,
        directory: &Path,
        make: impl Fn(&Product, &Path) -> Result<()> + Sync,
    ) -> Result<Vec<PathBuf>> {
        let make_object = |bitcode: &Product| {
            let object =
                directory.join(bitcode.path.with_extension("o").file_name().unwrap_or_default());
            make(bitcode, &object).map(|()| object)
        };
        // Gathering every result first makes the error that is reported the same each time.
        self.bitcode.par_iter().map(make_object).collect::<Vec<_>>().into_iter().collect()
    }

    fn arguments(&self, workload: Workload) -> Result<Vec<String>> {
        let origin = self.origin.to_string_lossy();
        let arguments = self.program.arguments(workload)?.iter();
        Ok(arguments.map(|text| text.replace("{origin}", &origin)).collect())
    }

    fn libraries(&self) -> impl Iterator<Item = String> {
        self.program.manifest.libraries.iter().map(|library| format!("-l{library}"))
    }

    fn link(&self, objects: &[PathBuf], executable: &Path) -> Result<()> {
        run_tool(
            self.tool("clang")
                .args(self.level.link_flags())
                .args(objects)
                .args(self.libraries())
                .arg("-o")
                .arg(executable),
        )
        .map(drop)
    }

    /// The module as greedy would see it.
    fn mir(&self, bitcode: &Product) -> Result<PathBuf> {
        let path = bitcode.path.with_extension("mir");
        let stop_flags = self.level.stop_flags();
        cache::ensure(&path, Key::of((bitcode.key, LLC_FLAGS, stop_flags)), |output| {
            generate_code(self.tool("llc").args(stop_flags), &bitcode.path, output)
        })?;
        Ok(path)
    }
}

fn compiler_flags(program: &Program, root: &Path, level: Level) -> Vec<OsString> {
    let flags = program.flags(root, level.clang_flags());
    CLANG_FLAGS.into_iter().map(OsString::from).chain(flags).collect()
}

fn generate_code(llc: &mut Command, module: &Path, object: &Path) -> Result<()> {
    run_tool(llc.args(LLC_FLAGS).arg(module).arg("-o").arg(object)).map(drop)
}

fn first_difference(actual: &[u8], expected: &[u8]) -> String {
    let common = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let line = expected[..common].iter().filter(|&&byte| byte == b'\n').count();
    let [actual, expected] = [actual, expected].map(|output| {
        output.split(|&byte| byte == b'\n').nth(line).unwrap_or_default().escape_ascii()
    });
    format!("line {} is `{actual}`, but greedy's is `{expected}`", line + 1)
}
