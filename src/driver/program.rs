//! Builds an executable from source files, as often as needed and with any backend for each.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};

use super::module::{Backend, FrontEnd, Job};
use super::{Driver, ModuleReport};
use crate::toolchain::llc::{Flags, Language, Llc, Source, as_argument};
use crate::toolchain::llc_arguments::LlcArguments;
use crate::toolchain::platform::Platform;
use crate::toolchain::{Llvm, Workspace, llvm, pipes};

/// What to build, apart from the choice of allocator.
pub struct BuildSpec {
    pub inputs: Vec<PathBuf>,
    /// `None` leaves the choice to clang.
    pub platform: Option<&'static Platform>,
    /// What follows `-O`: `0` to `3`, `s` or `z`.
    pub optimisation: String,
    /// For clang, both when it compiles and when it links.
    pub clang_flags: Vec<OsString>,
    /// For the link alone, after the objects.
    pub link_flags: Vec<OsString>,
    pub llc_flags: Vec<OsString>,
    /// Only for the run of llc that emits the code.
    pub last_llc_flags: Vec<OsString>,
    pub front_end: Option<FrontEnd>,
}

pub struct Program<'a> {
    llvm: Llvm,
    spec: &'a BuildSpec,
    units: Vec<Unit<'a>>,
    executable: PathBuf,
}

/// An input that llc compiles.
struct Unit<'a> {
    job: Job<'a>,
    object: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum InputKind {
    C,
    CPlusPlus,
    Llvm(Language),
    /// Assembly, an object or a library, which goes to the link as it is.
    Linkable,
}

impl<'a> Program<'a> {
    /// Takes each input as far as IR, which is the same for every backend.
    pub fn prepare(
        llvm: Llvm,
        driver: &'a Driver,
        spec: &'a BuildSpec,
        workspace: &Workspace,
    ) -> Result<Self> {
        if let Some(platform) = spec.platform {
            platform.check_libraries(spec.kinds().any(|kind| kind == InputKind::CPlusPlus))?;
        }
        let flags = spec.parsed_llc_flags(llvm)?;
        let mut units = Vec::new();
        for index in 0..spec.inputs.len() {
            let Some(llc) = spec.llc(llvm, index, &flags, workspace)? else { continue };
            let object = llc.scratch_file("o");
            units.push(Unit { job: Job::new(driver, llc, spec.front_end), object });
        }
        ensure!(!units.is_empty(), "nothing to allocate: give a .c, .cpp, .ll, .bc or .mir file");
        Ok(Self { llvm, spec, units, executable: workspace.file(&spec.executable("program")) })
    }

    /// Compiles every unit, and returns their reports in the order of the inputs.
    pub fn compile(&self, backend: Backend) -> Result<Vec<ModuleReport>> {
        (0..self.units.len()).map(|unit| self.compile_unit(unit, backend)).collect()
    }

    /// Replaces one unit's object.
    pub fn compile_unit(&self, unit: usize, backend: Backend) -> Result<ModuleReport> {
        let Unit { job, object } = &self.units[unit];
        job.compile(backend, object)
    }

    /// Links the latest object of each unit.
    pub fn link(&self) -> Result<&Path> {
        self.link_objects(
            self.units.iter().map(|unit| unit.object.as_path()),
            &[],
            &self.executable,
        )?;
        Ok(&self.executable)
    }

    pub fn spec(&self) -> &BuildSpec {
        self.spec
    }

    /// The units, for a caller that makes their objects itself.
    pub fn jobs(&self) -> impl Iterator<Item = &Job<'a>> {
        self.units.iter().map(|unit| &unit.job)
    }

    /// Links `objects`, one for each unit, with the inputs that are not compiled.
    pub fn link_objects<'o>(
        &self,
        objects: impl Iterator<Item = &'o Path>,
        flags: &[OsString],
        executable: &Path,
    ) -> Result<()> {
        let of_kind = |kind| {
            let inputs = self.spec.inputs.iter();
            inputs.filter(move |input| InputKind::of(input).is_ok_and(|found| found == kind))
        };
        let mut clang = self.spec.driver(self.llvm)?;
        // MIR may have been selected for fixed addresses, and any code can be linked at them.
        if of_kind(InputKind::Llvm(Language::Mir)).next().is_some() {
            clang.arg("-no-pie");
        }
        clang.args(objects);
        clang.args(of_kind(InputKind::Linkable).map(|input| as_argument(input)));
        clang.args(&self.spec.clang_flags).args(&self.spec.link_flags).args(flags);
        // After the user's libraries, whose members its weak symbols would otherwise keep out.
        if let Some(platform) = self.spec.platform {
            clang.args(platform.runtime(self.llvm)?);
        }
        llvm::run(clang.arg("-o").arg(executable))
    }
}

impl BuildSpec {
    /// Whether clang compiles everything that is not merely linked.
    pub fn is_all_source(&self) -> bool {
        !self.kinds().any(|kind| matches!(kind, InputKind::Llvm(_)))
    }

    /// clang, set to link the libraries that the inputs' languages need.
    pub fn driver(&self, llvm: Llvm) -> Result<Command> {
        let mut clang = llvm.command("clang")?;
        let is_cpp = self.kinds().any(|kind| kind == InputKind::CPlusPlus);
        clang.args(is_cpp.then_some("--driver-mode=g++")).arg("-Qunused-arguments");
        Ok(clang)
    }

    /// What the linker calls the program `stem`.
    pub fn executable(&self, stem: &str) -> String {
        self.platform.map_or(stem.to_owned(), |platform| platform.executable(stem))
    }

    pub fn parsed_llc_flags(&self, llvm: Llvm) -> Result<Flags> {
        let flags = LlcArguments::parse(llvm, &self.all_llc_flags())?.flags;
        Ok(Flags { last: self.last_llc_flags.clone(), ..flags })
    }

    /// Takes the input at `index` as far as llc, unless it is only linked.
    pub fn llc(
        &self,
        llvm: Llvm,
        index: usize,
        flags: &Flags,
        workspace: &Workspace,
    ) -> Result<Option<Llc>> {
        let input = &self.inputs[index];
        let name = input.display().to_string();
        input.metadata().with_context(|| format!("cannot read {name}"))?;
        let stem = format!("{index}-{}", input.file_stem().unwrap_or_default().display());
        let (path, language) = match InputKind::of(input)? {
            InputKind::Linkable => return Ok(None),
            InputKind::Llvm(language) => (pipes::rereadable(input)?, language),
            InputKind::C | InputKind::CPlusPlus => {
                let ir = workspace.file(&format!("{stem}.ll"));
                self.emit_ir(llvm, input, &ir)?;
                (ir, Language::Ir)
            }
        };
        let mut flags = flags.clone();
        if let Some(platform) = self.platform
            && input.extension() == Some("ll".as_ref())
            && !names_triple(&path).with_context(|| format!("cannot read {name}"))?
        {
            flags.common.insert(0, format!("-mtriple={}", platform.triple).into());
        }
        let source = Source { name, path, language, is_piped: false };
        Ok(Some(Llc { llvm, source, flags, scratch: workspace.file(&stem) }))
    }

    /// Whether `path` is named as an input is.
    pub fn takes(path: &Path) -> bool {
        InputKind::of(path).is_ok()
    }

    fn kinds(&self) -> impl Iterator<Item = InputKind> {
        self.inputs.iter().filter_map(|input| InputKind::of(input).ok())
    }

    fn emit_ir(&self, llvm: Llvm, input: &Path, output: &Path) -> Result<()> {
        let mut clang = llvm.command("clang")?;
        clang.arg(format!("-O{}", self.optimisation)).args(&self.clang_flags);
        clang.args(["-Qunused-arguments", "-S", "-emit-llvm"]).arg(as_argument(input));
        llvm::run(clang.arg("-o").arg(output))
    }

    fn all_llc_flags(&self) -> Vec<OsString> {
        // The size levels are attributes in the IR, and otherwise -O2.
        let level = if matches!(&*self.optimisation, "s" | "z") { "2" } else { &self.optimisation };
        let model = match self.platform.is_some_and(Platform::is_firmware) {
            true => "-relocation-model=static",
            false => "-relocation-model=pic",
        };
        let ours = [&format!("-O{level}"), model, "-filetype=obj"];
        let for_platform = self.platform.map_or(&[][..], |platform| platform.llc_flags);
        ours.iter()
            .chain(for_platform)
            .map(OsString::from)
            .chain(self.llc_flags.iter().cloned())
            .collect()
    }
}

/// Without one, llc takes IR to be for the host.
fn names_triple(ir: &Path) -> io::Result<bool> {
    let bytes = fs::read(ir)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.lines().any(|line| line.trim_start().starts_with("target triple")))
}

impl InputKind {
    fn of(input: &Path) -> Result<Self> {
        Ok(match input.extension().and_then(OsStr::to_str) {
            Some("c") => Self::C,
            Some("cpp" | "cc" | "cxx") => Self::CPlusPlus,
            Some("ll" | "bc") => Self::Llvm(Language::Ir),
            Some("mir") => Self::Llvm(Language::Mir),
            Some("s" | "S" | "o" | "a" | "so") => Self::Linkable,
            _ => {
                bail!("{}: expected a .c, .cpp, .ll, .bc, .mir, .s, .o or .a file", input.display())
            }
        })
    }
}
