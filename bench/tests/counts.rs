//! Counting under QEMU, on a program small enough to know its counts.

use std::fs;

use anyhow::Result;
use regatta_bench::{Builder, Contender, Counts, Level, Program, Toolchain, Workload};

/// Each turn of the loop reads twice and writes once.
const SOURCE: &str = "int atoi(const char *); volatile int cell;
    int main(int n, char **v) { for (n = atoi(v[1]); n; n--) cell = cell + cell; }";
const MANIFEST: &str = "origin = { directory = '.' }\nsources = ['a.c']\n\
    arguments = { reference = ['9000'], train = ['1000'] }";

fn count(directory: &str, level: Level, workload: Workload) -> Result<Counts> {
    let (home, cache) = (tempfile::tempdir()?, tempfile::TempDir::with_prefix(directory)?);
    let manifest = home.path().join("loop.toml");
    fs::write(home.path().join("a.c"), SOURCE)?;
    fs::write(&manifest, MANIFEST)?;
    let builder = Builder::with_cache(Toolchain::default(), cache.path())?;
    let program = Program::find(&manifest.to_string_lossy())?;
    Ok(builder.baseline(&program, level, workload)?.measure(&Contender::Stock("greedy"))?.executed)
}

#[test]
fn emulated_counts_follow_the_work_and_repeat_from_any_directory() -> Result<()> {
    for level in [Level::O2AArch64, Level::O2RiscV64] {
        let more = count("short", level, Workload::Reference)?;
        assert_eq!(count("longer, and with a comma", level, Workload::Reference)?, more);
        let fewer = count("short", level, Workload::Train)?;
        assert_eq!(more.instructions - fewer.instructions, 6 * 8000, "{level}");
        assert_eq!(more.reads - fewer.reads, 2 * 8000, "{level}");
        assert_eq!(more.writes - fewer.writes, 8000, "{level}");
    }
    Ok(())
}
