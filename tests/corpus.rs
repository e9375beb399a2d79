//! Real programs must print with every allocator what they print with greedy. This is a sample that
//! is quick to build; `scripts/corpus` runs every program at every level.

mod common;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use regatta_bench::{
    Builder, Contender, FrontEnd, Level, Program, Regatta, SOLVERS, Toolchain, Workload,
};

#[test]
fn bzip2_at_os() -> Result<()> {
    behaves_as_with_greedy("bzip2", Level::Os)
}

#[test]
fn bzip2_with_the_solvers() -> Result<()> {
    let mut builder = Builder::new(Toolchain { via: FrontEnd::Plugin, ..Toolchain::default() })?;
    builder.options.push("--effort=1".to_owned());
    let program = Program::find("bzip2")?;
    let baseline = builder.baseline(&program, Level::Os, Workload::Train)?;
    for allocator in common::allocators().iter().filter(|name| SOLVERS.contains(&name.as_str())) {
        let regatta = Regatta { binary: Path::new(common::REGATTA), allocator: Some(allocator) };
        baseline.check(&regatta).with_context(|| format!("with {allocator}"))?;
    }
    Ok(())
}

#[test]
fn lua_at_o2() -> Result<()> {
    behaves_as_with_greedy("lua", Level::O2)
}

#[test]
fn zlib_at_o3() -> Result<()> {
    behaves_as_with_greedy("zlib", Level::O3)
}

#[test]
fn counts_follow_the_work_and_repeat_from_any_directory() -> Result<()> {
    let measure = |directory: &str, workload| -> Result<_> {
        let home = tempfile::TempDir::with_prefix(directory)?;
        fs::write(
            home.path().join("a.c"),
            "int atoi(const char *); volatile int cell;
             int main(int n, char **v) { for (n = atoi(v[1]); n; n--) cell = n; }",
        )?;
        let manifest = home.path().join("stores.toml");
        fs::write(
            &manifest,
            "origin = { directory = '.' }\nsources = ['a.c']\n\
             arguments = { reference = ['9000'], train = ['1000'] }",
        )?;
        let builder = Builder::with_cache(Toolchain::default(), &home.path().join("cache"))?;
        let program = Program::find(&manifest.to_string_lossy())?;
        let baseline = builder.baseline(&program, Level::Os, workload)?;
        let binary = Path::new(common::REGATTA);
        let ours = Contender::Regatta(Regatta { binary, allocator: None });
        let contenders = [Contender::Stock("greedy"), Contender::RoundTrip(binary), ours];
        contenders.iter().map(|contender| baseline.measure(contender)).collect::<Result<Vec<_>>>()
    };
    let reference = measure("short", Workload::Reference)?;
    assert_eq!(measure("a name that is a good deal longer", Workload::Reference)?, reference);
    for (more, fewer) in reference.iter().zip(measure("short", Workload::Train)?) {
        assert_eq!(more.executed.writes - fewer.executed.writes, 8000);
    }
    Ok(())
}

#[test]
fn static_costs_come_from_cached_problems() -> Result<()> {
    let (builder, program) = (Builder::from_environment()?, Program::find("bzip2")?);
    let compiled = builder.compile(&program, Level::Os)?;
    let costs = |name| {
        compiled
            .static_costs(&Regatta { binary: Path::new(common::REGATTA), allocator: Some(name) })
    };
    let (ssa, irc) = (costs("ssa")?, costs("irc")?);
    assert!(ssa.iter().any(|function| function.spills > 0));
    assert!(ssa.len() == irc.len() && ssa != irc);
    Ok(())
}

fn behaves_as_with_greedy(name: &str, level: Level) -> Result<()> {
    let (builder, program) = (Builder::from_environment()?, Program::find(name)?);
    let baseline = builder.baseline(&program, level, Workload::Train)?;
    assert!(!baseline.output.is_empty(), "{name} prints no checksum to compare");
    for allocator in common::allocators().into_iter().filter(|name| !SOLVERS.contains(&&**name)) {
        let regatta = Regatta { binary: Path::new(common::REGATTA), allocator: Some(&allocator) };
        baseline.check(&regatta).with_context(|| format!("with {allocator}"))?;
    }
    Ok(())
}
