//! Trains a profile: builds a program with clang's counters, runs it, and merges the counts.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::program::BuildSpec;
use crate::toolchain::execute::{Ending, Invocation};
use crate::toolchain::llc::as_argument;
use crate::toolchain::llvm::joined;
use crate::toolchain::{Llvm, Workspace, llvm};

/// Returns the file for `-fprofile-use`.
pub fn train(
    llvm: Llvm,
    spec: &BuildSpec,
    invocation: &Invocation,
    workspace: &Workspace,
) -> Result<PathBuf> {
    ensure!(spec.is_all_source(), "only .c and .cpp files can be given a profile");
    ensure!(invocation.emulator.is_none(), "a profile cannot be trained under an emulator");
    let [program, counts, profile] =
        ["training", "training.profraw", "training.profdata"].map(|name| workspace.file(name));

    let mut clang = spec.driver(llvm)?;
    clang.arg(format!("-O{}", spec.optimisation)).arg("-fprofile-generate");
    for input in &spec.inputs {
        // As C++'s driver, clang would take C for C++.
        let is_c = input.extension().is_some_and(|extension| extension == "c");
        clang.args(["-x", if is_c { "c" } else { "none" }]).arg(as_argument(input));
    }
    clang.args(&spec.clang_flags).args(&spec.link_flags).arg("-o").arg(&program);
    llvm::capture(&mut clang).with_context(|| {
        format!("cannot build for training, which on Debian needs libclang-rt-{}-dev", llvm.major)
    })?;

    let mut run = Command::new(&program);
    run.env("LLVM_PROFILE_FILE", &counts);
    let ending = invocation.run_command(run, invocation.time_limit)?.ending;
    ensure!(matches!(ending, Ending::Exited(_)), "the training run {ending}");
    ensure!(counts.metadata().is_ok_and(|file| file.len() > 0), "the training run left no counts");
    let mut merge = llvm.command("llvm-profdata")?;
    llvm::run(merge.arg("merge").arg(as_argument(&counts)).arg(joined("--output=", &profile)))?;
    Ok(profile)
}
