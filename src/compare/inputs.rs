//! Builds a program from the files that the user names.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::build::{Assembly, Build, Unit};
use super::execution::Runnable;
use super::listing::{self, Dialect};
use super::timing::shuffle_flag;
use super::{Contender, Lab, Measures, footprint};
use crate::driver::ModuleReport;
use crate::driver::module::{Backend, Job};
use crate::driver::program::{BuildSpec, Program};
use crate::toolchain::execute::{Behaviour, Invocation};
use crate::toolchain::llc::GREEDY;
use crate::toolchain::llvm::joined;
use crate::toolchain::platform::Platform;
use crate::toolchain::{Llvm, pass_times, processor};

/// Make llc write what is measured.
pub fn llc_flags(
    measures: &Measures,
    dialect: &dyn Dialect,
    spec: &BuildSpec,
) -> Vec<&'static str> {
    let sections = measures.timing.map(|_| "-function-sections");
    let stack_sizes =
        spec.platform.is_some_and(Platform::is_firmware).then_some(listing::STACK_SIZES);
    listing::llc_flags(dialect)
        .chain(pass_times::LLC_FLAGS)
        .chain(sections)
        .chain(stack_sizes)
        .collect()
}

struct Executable<'a> {
    llvm: Llvm,
    program: &'a Program<'a>,
    objects: Vec<PathBuf>,
    path: PathBuf,
}

impl Lab<'_> {
    /// `program` has [`llc_flags`] for its last run of llc. `column` tells this build from the others.
    pub fn build_inputs<'p>(
        &self,
        program: &'p Program,
        dialect: &dyn Dialect,
        column: usize,
        contender: Contender,
    ) -> Result<Build<'p>> {
        let name = contender.name();
        self.progress.set_message(format!("compiling with {name}"));
        let (jobs, recorder): (Vec<&Job>, _) = (program.jobs().collect(), &self.driver.recorder);
        let path =
            |unit: usize, kind| self.workspace.file(&format!("{column:02}-{name}-{unit}.{kind}"));
        let backend = match contender {
            Contender::Stock(name) => Backend::Stock(name),
            Contender::RoundTrip => Backend::RoundTrip(GREEDY),
            Contender::Regatta(allocator) => {
                recorder.rewind();
                Backend::Allocator(allocator)
            }
        };
        // Gathering every result first makes the error that is reported the same each time, and
        // functions of one name are recorded in the order in which they arrive.
        let compile = |(unit, job): (usize, &&Job)| job.compile(backend, &path(unit, "s"));
        let (reports, compile_time): (Vec<_>, _) =
            processor::timed(|| match recorder.is_recording() {
                true => jobs.iter().enumerate().map(compile).collect(),
                false => jobs.par_iter().enumerate().map(compile).collect(),
            });
        let firmware = program.spec().platform.filter(|platform| platform.is_firmware());
        let flags = firmware.map_or(&[][..], |platform| platform.llc_flags);
        let read = |(unit, report): (usize, Result<_>)| {
            let (report, object): (ModuleReport, _) = (report?, path(unit, "o"));
            let assembly = Assembly { unit, path: &path(unit, "s"), dialect, flags };
            let code = assembly.read()?;
            assembly.assemble(self.llvm, &code, self.measures.counts, &object).with_context(|| {
                let name = &report.name;
                format!("{name}: cannot assemble llc's output; if it is not for x86-64, give --target")
            })?;
            Unit::new(unit, report, code, &object, &pass_times::allocation_times(assembly.path)?)
        };
        let units: Vec<_> = reports.into_par_iter().enumerate().map(read).collect();
        let units: Vec<Unit> = units.into_iter().collect::<Result<_>>()?;
        let objects: Vec<_> = (0..jobs.len()).map(|unit| path(unit, "o")).collect();
        let firmware = firmware.map(|_| footprint::measure(&units, &objects)).transpose()?;
        let program = Box::new(Executable {
            llvm: self.llvm,
            program,
            objects,
            // A program's path lies on its stack, so paths of unequal length would change its counts.
            path: self.workspace.file(&program.spec().executable(&format!("program-{column:02}"))),
        });
        Ok(Build { name, compile_time, units, firmware, program, run: None })
    }
}

impl Executable<'_> {
    fn link(&self, flags: &[OsString]) -> Result<()> {
        self.program.link_objects(self.objects.iter().map(PathBuf::as_path), flags, &self.path)
    }
}

impl Runnable for Executable<'_> {
    fn first_run(&mut self, _: &Lab, invocation: &Invocation) -> Result<Behaviour> {
        self.link(&[])?;
        invocation.run(&self.path)
    }

    fn command(&self, invocation: &Invocation) -> Command {
        invocation.command(&self.path)
    }

    fn shuffle(&self, seed: u32) -> Result<bool> {
        let linker = joined("--ld-path=", self.llvm.command("ld.lld")?.get_program());
        self.link(&[linker, joined("-Wl,", shuffle_flag(seed))]).map(|()| true)
    }

    fn files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }
}
