//! Measures Regatta apart from the compiler in which it runs.
//!
//! The plugin starts the `regatta` beside its library, and kills it and waits for it at the end,
//! which merges its usage into the compiler's. So clang loads a copy of the library, beside which
//! `regatta` is a script that runs the server as its child. The kill hits only the script. The
//! server reads the end of its input and exits, an orphan for this process to wait for.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use regatta_bench::{Compilers, Job, Run, Usage};

/// `exit` keeps a shell from replacing itself with its last command.
const STAND_IN: &str = "#!/bin/sh\n\"${0%/*}/server\" \"$@\"\nexit\n";
/// How the names of the plugin's passes begin. Under `--strict`, greedy runs only as its trial.
const OWN_PASSES: [&str; 2] = ["Regatta", "Greedy Register Allocator"];

/// What the compiler's process uses, and what is Regatta's own: the server, and the time of the
/// plugin's passes.
pub fn measure(compilers: &Compilers, job: &Job) -> Result<[Usage; 2]> {
    let directory = tempfile::tempdir()?;
    let mut words = compiler_command(compilers, job)?;
    let load = words.iter().position(|word| word == "-load");
    let library = load.and_then(|at| words.get_mut(at + 1)).context("clang loads no plugin")?;
    *library = copy_with_stand_in(Path::new(library), directory.path())?;
    compilers.meter.least(|| {
        let mut compiler = Command::new(&words[0]);
        compiler.current_dir(job.directory).args(&words[1..]).arg("-ftime-report");
        let Run { process, orphans, messages } = compilers.meter.run(compiler)?;
        let [server] = orphans[..] else {
            bail!("{} processes outlived the compiler, not just the server", orphans.len());
        };
        Ok([process, Usage { seconds: server.seconds + plugin_seconds(&messages)?, ..server }])
    })
}

/// Asking spares this tool from knowing how Regatta's options reach the plugin.
fn compiler_command(compilers: &Compilers, job: &Job) -> Result<Vec<String>> {
    let mut regatta_cc = compilers.regatta_cc(job);
    regatta_cc.arg("-###");
    let listing = compilers.meter.run(regatta_cc)?.messages;
    let words = listing.lines().find(|line| line.contains(r#" "-cc1" "#)).and_then(shlex::split);
    words.context("`-###` lists no job for the compiler")
}

/// Returns the copy's path.
fn copy_with_stand_in(library: &Path, directory: &Path) -> Result<String> {
    let (copy, stand_in) = (directory.join("regatta.so"), directory.join("regatta"));
    fs::copy(library, &copy)?;
    symlink(library.with_file_name("regatta"), directory.join("server"))?;
    fs::write(&stand_in, STAND_IN)?;
    fs::set_permissions(&stand_in, Permissions::from_mode(0o755))?;
    Ok(copy.to_string_lossy().into_owned())
}

fn plugin_seconds(time_report: &str) -> Result<f64> {
    let is_own = |(name, _): &(&str, f64)| OWN_PASSES.iter().any(|own| name.starts_with(own));
    let passes: Vec<_> = time_report.lines().filter_map(pass_time).filter(is_own).collect();
    ensure!(!passes.is_empty(), "clang's time report names no pass of the plugin");
    Ok(passes.iter().map(|(_, seconds)| seconds).sum())
}

/// A row ends with user and system time together, wall time and a name. Each time is followed by
/// its share, as in `0.0026 (  3.3%)`.
fn pass_time(row: &str) -> Option<(&str, f64)> {
    let mut cells = row.rsplit("%)");
    let (name, processor) = (cells.next()?, cells.nth(1)?);
    Some((name.trim(), processor.split_whitespace().next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_processor_time_of_the_plugin_counts() {
        let report = "
            ---User Time---   --System Time--   --User+System--   ---Wall Time---  --- Name ---
            0.2500 ( 10.0%)   0.2500 (100.0%)   0.5000 ( 18.2%)   9.0000 ( 80.0%)  Regatta: finish
            0.2500 ( 10.0%)   0.0000 (  0.0%)   0.2500 (  9.1%)   0.2500 (  2.2%)  Greedy Register Allocator #2
            2.0000 ( 80.0%)   0.0000 (  0.0%)   2.0000 ( 72.7%)   2.0000 ( 17.8%)  Register Coalescer";
        assert_eq!(plugin_seconds(report).unwrap(), 0.75);
        assert!(plugin_seconds("").is_err());
    }
}
