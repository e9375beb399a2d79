//! Real programs must print with every allocator what they print with greedy. This is a sample that
//! is quick to build; `scripts/corpus` runs every program at every level.

mod common;

use std::path::Path;

use anyhow::{Context, Result};
use regatta_bench::{Builder, Level, Program, Regatta, Workload};

#[test]
fn bzip2_at_os() -> Result<()> {
    behaves_as_with_greedy("bzip2", Level::Os)
}

#[test]
fn lua_at_o2() -> Result<()> {
    behaves_as_with_greedy("lua", Level::O2)
}

#[test]
fn zlib_at_o3() -> Result<()> {
    behaves_as_with_greedy("zlib", Level::O3)
}

fn behaves_as_with_greedy(name: &str, level: Level) -> Result<()> {
    let (builder, program) = (Builder::from_environment()?, Program::find(name)?);
    let baseline = builder.baseline(&program, level, Workload::Train)?;
    assert!(!baseline.output.is_empty(), "{name} prints no checksum to compare");
    for allocator in common::allocators() {
        let regatta = Regatta { binary: Path::new(common::REGATTA), allocator: Some(&allocator) };
        baseline.check(&regatta).with_context(|| format!("with {allocator}"))?;
    }
    Ok(())
}
