//! Which programs a toolchain takes, and when their bitcode is made again.

use std::fs;
use std::path::Path;

use anyhow::Result;
use regatta_bench::{Builder, FrontEnd, Level, Program, Toolchain};

const FOR_RUST: Toolchain = Toolchain { llvm: 22, via: FrontEnd::Plugin };

#[test]
fn rust_is_left_out_where_it_cannot_be_built() -> Result<()> {
    let has_rust = |toolchain: Toolchain, level| -> Result<_> {
        Ok(toolchain.programs_at(&[], level)?.iter().any(Program::is_rust))
    };
    assert!(has_rust(FOR_RUST, Level::O2)? && has_rust(FOR_RUST, Level::O3V3)?);
    assert!(!has_rust(FOR_RUST, Level::O2AArch64)?);
    assert!(!has_rust(Toolchain { llvm: 19, ..FOR_RUST }, Level::O2)?);
    assert!(!has_rust(Toolchain::default(), Level::O2)?);
    Ok(())
}

#[test]
fn naming_rust_there_is_an_error() -> Result<()> {
    let error = Toolchain::default().programs(&["regex".to_owned()]).err().unwrap();
    assert_eq!(error.to_string(), "regex needs `--via plugin --llvm 22`");
    let (builder, program) = (Builder::new(FOR_RUST)?, Program::find("regex")?);
    let error = builder.compile(&program, Level::O2AArch64).err().unwrap();
    assert_eq!(error.to_string(), "regex is written in Rust, which is not built at O2-aarch64");
    Ok(())
}

#[test]
fn bitcode_follows_the_contents_of_the_headers_and_not_their_place() -> Result<()> {
    let (origin, cache) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fs::write(origin.path().join("a.c"), "#include <config.h>\nint answer = ANSWER;")?;
    let builder = Builder::with_cache(Toolchain::default(), cache.path())?;
    let time_of_bitcode = |header: &str| -> Result<_> {
        let home = tempfile::tempdir()?;
        let manifest = home.path().join("a.toml");
        let fields = "sources = ['a.c']\nheaders = 'own'";
        fs::write(&manifest, format!("origin = {{ directory = {:?} }}\n{fields}", origin.path()))?;
        fs::create_dir(home.path().join("own"))?;
        fs::write(home.path().join("own/config.h"), header)?;
        let program = Program::find(&manifest.to_string_lossy())?;
        let compiled = builder.compile(&program, Level::O1)?;
        Ok(compiled.bitcode().map(Path::metadata).next().unwrap()?.modified()?)
    };
    let first = time_of_bitcode("#define ANSWER 1")?;
    assert_eq!(time_of_bitcode("#define ANSWER 1")?, first);
    assert_ne!(time_of_bitcode("#define ANSWER 2")?, first);
    Ok(())
}
