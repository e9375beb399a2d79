//! Links a trial's two objects with the runtime, and runs the result.
//!
//! Starting a tool of LLVM's costs as much as a small compilation. So the runtime is compiled once,
//! clang is asked once how to link, and both builds of a program go into one executable.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::target::{Architecture, Target};
use crate::workspace::{Ending, Workspace};

/// Programs end at once, unless they are miscompiled or the machine is busy.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const RUNTIME: [(&str, &str); 3] = [
    ("runtime.c", include_str!("../runtime/runtime.c")),
    ("hexagon.h", include_str!("../runtime/hexagon.h")),
    ("sanitizers.h", include_str!("../runtime/sanitizers.h")),
];
const OBJECTS: [&str; 3] = ["runtime.o", "reference.o", "subject.o"];
const EXECUTABLE: &str = "program";

pub struct Platform {
    runtime: Vec<u8>,
    /// The linker, and then its arguments.
    link: Vec<String>,
    emulator: Option<&'static str>,
}

impl Platform {
    pub fn new(target: &Target) -> Result<Self> {
        let workspace = Workspace::new()?;
        let clang = || {
            let mut clang = Command::new("clang-19");
            clang.args(target.clang_flags).arg("-Qunused-arguments");
            clang
        };
        RUNTIME.iter().try_for_each(|(name, text)| workspace.write(name, text))?;
        workspace.run_tool(clang().args(["-O2", "-fexceptions", "-c", RUNTIME[0].0]))?;

        OBJECTS[1..].iter().try_for_each(|name| workspace.write(name, ""))?;
        let mut link = clang();
        link.args(["-###", "-static", "-fuse-ld=lld", "-Wl,--threads=1", "-o", EXECUTABLE]);
        let jobs = link.args(OBJECTS).current_dir(workspace.path("")).output()?;
        let text = String::from_utf8_lossy(&jobs.stderr);
        ensure!(jobs.status.success(), "clang cannot link for {}:\n{text}", target.name);
        let link = text.lines().last().and_then(shlex::split).context("clang names no linker")?;

        let emulator = (!runs_natively(target.architecture())).then_some(target.emulator);
        Ok(Self { runtime: fs::read(workspace.path(OBJECTS[0]))?, link, emulator })
    }

    /// Links and runs `reference.o` and `subject.o`.
    pub fn execute(&self, workspace: &Workspace) -> Result<Ending> {
        workspace.write(OBJECTS[0], &self.runtime)?;
        workspace.run_tool(Command::new(&self.link[0]).args(&self.link[1..]))?;
        let mut program =
            Command::new(self.emulator.map_or(workspace.path(EXECUTABLE), Into::into));
        workspace.run(program.args(self.emulator.map(|_| EXECUTABLE)), TIME_LIMIT)
    }
}

fn runs_natively(architecture: Architecture) -> bool {
    // Most x86-64 kernels run i686 programs too, which trying its loader shows.
    let runs_i686 = || {
        let loader =
            Command::new("/usr/i686-linux-gnu/lib/ld-linux.so.2").arg("--version").output();
        loader.is_ok_and(|loader| loader.status.success())
    };
    match architecture {
        Architecture::X86_64 => cfg!(target_arch = "x86_64"),
        Architecture::I686 => cfg!(target_arch = "x86_64") && runs_i686(),
        Architecture::AArch64 => cfg!(target_arch = "aarch64"),
        _ => false,
    }
}
