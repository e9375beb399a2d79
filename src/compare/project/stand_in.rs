//! Stands in for clang in a project's build, and keeps a journal of it.
//!
//! Each object is made by way of its assembly, which is then what `compare` reads, and which gets
//! the markers that tell where its lines end up.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::copy::{is_stale, without_parents};
use super::journal::{self, Compile, Journal, Link, Orders, Record};
use super::rust;
use crate::compare::build::Assembly;
use crate::compare::listing;
use crate::driver::Options;
use crate::toolchain::clang_jobs::Job;
use crate::toolchain::clang_plan::Plan;
use crate::toolchain::clang_run::{ClangRun, exit_code};
use crate::toolchain::installation::COMPILERS;
use crate::toolchain::llvm::{self, joined};
use crate::toolchain::rustc::stand_in::NAME as RUSTC;
use crate::toolchain::{Llvm, files, processor, response_files};

/// The names of the links to this program, and the driver that each stands in for.
pub const STAND_INS: [(&str, &str); 2] =
    [("regatta-compare-cc", "clang"), ("regatta-compare-c++", "clang++")];

/// Set for a link whose time is part of a compile's.
pub const IS_TIMED: &str = "REGATTA_LINK_IS_TIMED";

struct StandIn {
    journal: Journal,
    orders: Orders,
    llvm: Llvm,
    flags: Vec<String>,
    /// Holds the driver's temporary objects, which are linked again later.
    temporary: PathBuf,
}

/// `None` unless this process was started through one of the [`STAND_INS`], or as a journal's rustc.
pub fn stand_in() -> Option<Result<ExitCode>> {
    let mut arguments = env::args_os();
    let program = PathBuf::from(arguments.next()?);
    let arguments = &Vec::from_iter(arguments);
    if program.ends_with(RUSTC) && program.with_file_name(Orders::FILE).exists() {
        let found = journal_of(&program);
        return Some(found.and_then(|(journal, orders)| rust::run(&journal, &orders, arguments)));
    }
    let (_, driver) = STAND_INS.iter().find(|(name, _)| program.ends_with(name))?;
    Some(journal_of(&program).and_then(|(journal, orders)| run(journal, orders, driver, arguments)))
}

fn journal_of(stand_in: &Path) -> Result<(Journal, Orders)> {
    // A build may put the directory on `PATH`, and use the name alone.
    let program = which::which(stand_in).unwrap_or(stand_in.to_owned());
    let journal = Journal(path::absolute(program.parent().unwrap_or(&program))?);
    let orders = Orders::read(&journal.0)?;
    Ok((journal, orders))
}

fn run(journal: Journal, orders: Orders, driver: &str, arguments: &[OsString]) -> Result<ExitCode> {
    let (llvm, plugin) = (Llvm::release(orders.llvm, COMPILERS), &Options::plugin());
    let arguments = &response_files::rereadable(arguments)?;
    let mut plan = Plan::of(llvm, plugin, driver, arguments)?;
    for obstacle in &plan.obstacles {
        ensure!(!(orders.is_regatta && orders.is_strict), "{obstacle}");
    }
    let is_dry = arguments.iter().any(|word| word == "-###" || word == "-cc1");
    if is_dry || (plan.results.is_empty() && !plan.links) {
        return Err(llvm.command(driver)?.args(arguments).exec()).context("cannot run clang");
    }
    let generates_code = plan.loading.take().is_some();
    let words = response_files::expand(arguments)?
        .into_iter()
        .map(|word| word.to_string_lossy().into_owned());
    let is_flag = |word: &String| {
        word.starts_with('-') && !["-c", "-o"].contains(&&**word) && !word.starts_with("-M")
    };
    let flags = words.filter(is_flag).collect();
    let stand_in = StandIn { temporary: journal.new_entry()?, journal, orders, llvm, flags };
    let clang = ClangRun { llvm, plugin, driver, arguments, options: &stand_in.orders.flags };
    let status = clang.run_jobs(&plan, &stand_in.temporary, |job| {
        if job.generates_code() || job.bitcode_output().is_some() {
            stand_in.compile(job, generates_code, &plan)
        } else if plan.links && !job.has("-cc1") && !job.has("-cc1as") {
            stand_in.link(job, plan.obstacles.last().cloned())
        } else {
            job.run(&stand_in.temporary)
        }
    });
    status.map(exit_code)
}

impl StandIn {
    /// `is_within_reach` is whether the allocator can be chosen for it.
    fn compile(&self, mut job: Job, is_within_reach: bool, plan: &Plan) -> Result<ExitStatus> {
        let entry = self.journal.new_entry()?;
        let input = job.0.windows(3).rfind(|words| words[0] == "-x").map(|words| &words[2]);
        let input = input.context("clang's job has no input")?;
        let source = without_parents(&path::absolute(input)?);
        let object = path::absolute(job.value("-o").unwrap_or("-".as_ref()))?;
        let triple = job.value("-triple").unwrap_or_default().to_string_lossy().into_owned();
        let unit = journal::unit_id(self.orders.project.as_ref(), &source, &object);
        job.0.extend(self.orders.times.then(|| "-ffunction-sections".into()));
        let is_bitcode = job.bitcode_output().is_some();
        let dialect = match (
            plan.obstacles.first(),
            listing::dialect(&triple).filter(|each| each.syntax().has_address_map),
        ) {
            (Some(obstacle), _) if !is_bitcode => Err(obstacle.clone()),
            _ if is_bitcode => Err("under LTO the code is made at the link".to_owned()),
            _ if !job.has("-emit-obj") => Err("the build asks for assembly".to_owned()),
            _ if job.has("-split-dwarf-output") => Err("it has `-gsplit-dwarf`".to_owned()),
            (_, dialect) => dialect.ok_or(format!("the assembly of {triple} cannot be read")),
        };
        if is_within_reach && !is_bitcode {
            self.choose_allocator(&mut job, dialect.is_ok().then_some(&entry))?;
        }
        let (path, mut trouble) = (entry.join(journal::ASSEMBLY), dialect.as_ref().err().cloned());
        let timed = if dialect.is_ok() { to_assembly(&job, &path) } else { job.clone() };
        let (status, time) = processor::timed(|| timed.run(&self.temporary));
        let mut status = status?;
        if let (Ok(dialect), true) = (dialect, status.success()) {
            self.keep_problems(&timed, &entry)?;
            // RISC-V's assembly does not state its ABI.
            let abi = job.value("-target-abi").filter(|_| triple.starts_with("riscv32"));
            let abi = abi.map(|name| format!("-target-abi={}", name.display()));
            let flags = abi.as_deref();
            if let Err(error) = self.assemble(
                &Assembly { unit, path: &path, dialect, flags: flags.as_slice() },
                &entry,
                &object,
            ) {
                trouble = format!("{error:#}").lines().next().map(str::to_owned);
                status = job.run(&self.temporary)?;
            }
        }
        if status.success() {
            let (source, object, flags) = (source.into(), object.into(), self.flags.clone());
            Compile { unit, source, object, flags, triple, time, is_bitcode, trouble }
                .write(&entry)?;
        }
        Ok(status)
    }

    /// Without an `entry` for its statistics, the plugin puts its warnings in the build's log.
    fn choose_allocator(&self, job: &mut Job, entry: Option<&Path>) -> Result<()> {
        let mut flags = self.orders.flags.clone();
        if self.orders.is_regatta {
            job.0.extend(["-load".into(), Options::plugin().library(self.llvm)?.into()]);
            if let Some(log) = entry.map(|entry| entry.join(journal::STATISTICS)) {
                files::write(&log, b"")?;
                flags.extend([
                    joined("-regatta-stats=", log),
                    "-regatta-option=--supervised".into(),
                ]);
            }
        }
        job.0.extend(flags.into_iter().flat_map(|flag| ["-mllvm".into(), flag]));
        Ok(())
    }

    /// Compiles again for the problems, so that writing them does not count as compile time.
    fn keep_problems(&self, job: &Job, entry: &Path) -> Result<()> {
        if self.orders.keeps_problems && job.0.iter().all(|word| word != "-") {
            files::write(&entry.join(journal::STATISTICS), b"")?;
            llvm::capture(job.command().args(["-mllvm", "-regatta-option=--with-problems"]))?;
        }
        Ok(())
    }

    fn assemble(&self, assembly: &Assembly, entry: &Path, object: &Path) -> Result<()> {
        let own = entry.join(journal::OBJECT);
        assembly.assemble(self.llvm, &assembly.read()?, self.orders.counts, &own)?;
        files::write(object, &files::read(&own)?)
    }

    fn link(&self, mut job: Job, obstacle: Option<String>) -> Result<ExitStatus> {
        if self.orders.counts {
            // Counting needs the markers, and valgrind gives up on debug information that is newer
            // than itself.
            job.0.retain(|word| word != "-s" && word != "--strip-all");
            job.0.extend((!job.has("-r")).then(|| "--strip-debug".into()));
        }
        let (status, time) = processor::timed(|| job.run(&self.temporary));
        let (status, time) = (status?, env::var_os(IS_TIMED).map_or(time, |_| Duration::ZERO));
        let output = job.value("-o").map(PathBuf::from).filter(|output| output.is_file());
        let Some(output) = output.filter(|_| status.success()) else { return Ok(status) };
        let (entry, mut stale_inputs) = (self.journal.new_entry()?, Vec::new());
        let mut words = response_files::expand_files(&job.0)?;
        let project = Path::new(&self.orders.project);
        for (place, word) in words.iter_mut().enumerate().filter(|(_, word)| output != **word) {
            let input = path::absolute(&word).unwrap_or_default();
            stale_inputs.extend(
                input.strip_prefix(project).ok().filter(|_| is_stale(&input)).map(OsString::from),
            );
            // Make deletes its intermediate files, and libtool moves its own.
            let is_code = input.extension().is_some_and(|kind| kind == "o" || kind == "a");
            let kept =
                entry.join(format!("{place}-{}", input.file_name().unwrap_or_default().display()));
            let is_thin = || files::read(&input).is_ok_and(|bytes| bytes.starts_with(b"!<thin>"));
            if is_code
                && input.starts_with(project)
                && !input.is_symlink()
                && !is_thin()
                && fs::hard_link(&input, &kept).is_ok()
            {
                *word = kept.into();
            }
        }
        let (directory, digest) = (env::current_dir()?.into(), journal::digest(&output)?);
        Link { job: Job(words), directory, digest, time, obstacle, stale_inputs }.write(&entry)?;
        Ok(status)
    }
}

fn to_assembly(job: &Job, path: &Path) -> Job {
    let words = job.0.iter().filter(|word| *word != "-fno-verbose-asm");
    let mut job = Job(words
        .map(|word| if word == "-emit-obj" { "-S".into() } else { word.clone() })
        .collect());
    job.set("-o", path);
    job.0.extend(listing::CLANG_FLAGS.map(OsString::from));
    job
}
