//! Real programs must print with each allocator what they print with greedy. This is a sample that
//! is quick to build; `scripts/corpus` runs every program at every level.

mod common;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use regatta_bench::{
    Builder, Contender, FrontEnd, Level, Program, Regatta, SOLVERS, Toolchain, Workload,
};

use common::Extent;

const SAMPLE: [(&str, Level); 3] = [("bzip2", Level::Os), ("lua", Level::O2), ("zlib", Level::O3)];

#[test]
fn bzip2_at_os() -> Result<()> {
    behaves_as_with_greedy(0)
}

#[test]
fn lua_at_o2() -> Result<()> {
    behaves_as_with_greedy(1)
}

#[test]
fn zlib_at_o3() -> Result<()> {
    behaves_as_with_greedy(2)
}

#[test]
fn bzip2_with_the_solvers() -> Result<()> {
    let mut builder = Builder::new(Toolchain { via: FrontEnd::Plugin, ..Toolchain::default() })?;
    builder.options.push("--effort=1".to_owned());
    let mut solvers = common::allocators();
    solvers.retain(|name| SOLVERS.contains(&name.as_str()));
    check(&builder, "bzip2", Level::Os, &solvers)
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

/// Each program of the sample gets the default allocator, and the others are dealt out among them.
fn behaves_as_with_greedy(program: usize) -> Result<()> {
    let takes_all = Extent::from_environment() == Extent::All;
    let heuristics = common::allocators().into_iter().filter(|name| !SOLVERS.contains(&&**name));
    let dealt = heuristics
        .enumerate()
        .filter(|(at, _)| takes_all || *at == 0 || at % SAMPLE.len() == program);
    let (name, level) = SAMPLE[program];
    check(&Builder::from_environment()?, name, level, &Vec::from_iter(dealt.map(|(_, name)| name)))
}

fn check(builder: &Builder, name: &str, level: Level, allocators: &[String]) -> Result<()> {
    let program = Program::find(name)?;
    let baseline = builder.baseline(&program, level, Workload::Train)?;
    assert!(!baseline.output.is_empty(), "{name} prints no checksum to compare");
    assert!(!allocators.is_empty(), "{name} has no allocator to try");
    for allocator in allocators {
        let regatta = Regatta { binary: Path::new(common::REGATTA), allocator: Some(allocator) };
        baseline.check(&regatta).with_context(|| format!("with {allocator}"))?;
    }
    Ok(())
}
