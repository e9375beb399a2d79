//! `regatta doctor`: says what each toolchain can do.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::Args;

use crate::diagnostic::printable;
use crate::driver::doctor::{self, Finding};
use crate::toolchain::Llvm;
use crate::toolchain::installation::RELEASES;
use crate::toolchain::rustc::Rustc;

/// List the toolchains, try each on a small program, and name what is missing
#[derive(Args)]
pub struct Doctor;

#[derive(Default)]
struct Report {
    working: usize,
    failing: usize,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let (mut report, (oldest, newest)) = (Report::default(), RELEASES.into_inner());
        let (installations, default) = (Llvm::all(), Llvm::standing_in_for(None, "clang"));
        for &llvm in &installations {
            let version = llvm.version().unwrap_or(llvm.major.to_string());
            let home = llvm.home.map(|home| format!(" in {}", home.display())).unwrap_or_default();
            let remark = match RELEASES.contains(&llvm.major) {
                true if llvm == default => ", the default for `regatta cc`".to_owned(),
                true => String::new(),
                false => format!(": not supported; Regatta takes {oldest} to {newest}"),
            };
            heading(&format!("LLVM {version}{home}{remark}"))?;
            doctor::examine_llvm(llvm).try_for_each(|(name, finding)| report.add(name, finding))?;
        }
        if !installations.iter().any(|llvm| RELEASES.contains(&llvm.major)) {
            heading(&format!("No LLVM from {oldest} to {newest}"))?;
            report.add("regatta cc", Finding::Missing(default.remedy("clang")))?;
        }

        let rustc = Rustc::find(None);
        heading(&rustc.as_ref().map_or("No rustc".to_owned(), |rustc| {
            format!("rustc {}, with LLVM {}", rustc.version, rustc.llvm_version)
        }))?;
        let missing = |error: anyhow::Error| Finding::Missing(format!("{error:#}"));
        report.add(
            "regatta cargo",
            rustc.map_or_else(missing, |rustc| doctor::examine_rustc(&rustc)),
        )?;

        heading("Other programs")?;
        for (name, program, package) in [
            ("compare --run", "valgrind", "valgrind"),
            ("run --target", "qemu-aarch64", "qemu-user"),
        ] {
            match which::which(program) {
                Ok(path) => row(name, &format!("has {}", path.display()))?,
                Err(_) => {
                    report.add(name, Finding::Missing(format!("install Debian's {package}")))?
                }
            }
        }
        ensure!(report.failing == 0, "{} of the trials failed", report.failing);
        ensure!(report.working > 0, "no toolchain can be used");
        Ok(())
    }
}

impl Report {
    fn add(&mut self, name: &str, finding: Finding) -> io::Result<()> {
        match finding {
            Finding::Works => {
                self.working += 1;
                row(name, "works")
            }
            Finding::Missing(remedy) => row(name, &format!("missing: {remedy}")),
            Finding::Fails(error) => {
                self.failing += 1;
                row(name, &format!("FAILS: {error:#}"))
            }
        }
    }
}

fn heading(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

fn row(mut name: &str, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| {
        writeln!(io::stdout(), "  {:15}{}", std::mem::take(&mut name), printable(line.trim_start()))
    })
}
