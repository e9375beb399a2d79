//! Links a trial's two objects with the runtime, and runs the result.
//!
//! Starting a tool of LLVM's costs as much as a small compilation. So the runtime is compiled once,
//! clang is asked once how to link, and both builds of a program go into one executable.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regatta::Emulator;

use crate::plan::RELEASES;
use crate::target::Target;
use crate::workspace::{Ending, Workspace};

/// Programs end at once, unless they are miscompiled or the machine is busy.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const RUNTIME: [(&str, &str); 3] = [
    ("runtime.c", include_str!("../runtime/runtime.c")),
    ("hexagon.c", include_str!("../../src/toolchain/platform/hexagon.c")),
    ("sanitizers.h", include_str!("../runtime/sanitizers.h")),
];
const OBJECTS: [&str; 3] = ["runtime.o", "reference.o", "subject.o"];

pub struct Platform {
    runtime: Vec<u8>,
    /// The linker, and then its arguments.
    link: Vec<String>,
    executable: String,
    emulator: Option<Emulator>,
}

impl Platform {
    pub fn new(target: &Target) -> Result<Self> {
        let (workspace, system) = (Workspace::new()?, target.platform()?);
        system.check_libraries(false)?;
        let (clang, executable) = (|| target.clang(RELEASES[0]), system.executable("program"));
        RUNTIME.iter().try_for_each(|(name, text)| workspace.write(name, text))?;
        workspace.run_tool(clang()?.args(["-O2", "-fexceptions", "-c", RUNTIME[0].0]))?;

        OBJECTS[1..].iter().try_for_each(|name| workspace.write(name, ""))?;
        let mut link = clang()?;
        link.args(["-###", "-static", "-fuse-ld=lld", "-Wl,--threads=1", "-o", &executable]);
        let jobs = link.args(OBJECTS).current_dir(workspace.path("")).output()?;
        let text = String::from_utf8_lossy(&jobs.stderr);
        ensure!(jobs.status.success(), "clang cannot link for {}:\n{text}", target.name);
        let link = text.lines().last().and_then(shlex::split).context("clang names no linker")?;
        let runtime = fs::read(workspace.path(OBJECTS[0]))?;
        Ok(Self { runtime, link, executable, emulator: system.emulator()? })
    }

    /// Links and runs `reference.o` and `subject.o`.
    pub fn execute(&self, workspace: &Workspace) -> Result<Ending> {
        workspace.write(OBJECTS[0], &self.runtime)?;
        workspace.run_tool(Command::new(&self.link[0]).args(&self.link[1..]))?;
        let mut program = match &self.emulator {
            Some(emulator) => emulator.command(Path::new(&self.executable)),
            None => Command::new(workspace.path(&self.executable)),
        };
        workspace.run(&mut program, TIME_LIMIT)
    }
}
