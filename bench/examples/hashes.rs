//! Prints hashes of the corpus's objects. `scripts/hashes` builds Regatta and then runs this.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use rayon::prelude::*;
use regatta_bench::{
    Builder, CompilerOptions, FrontEnd, Level, Program, Regatta, SOLVERS, Toolchain, allocators,
    exit_code,
};

/// Compiles real programs to objects, and prints a hash for each program, level, front end and
/// allocator. Two builds of Regatta generate the same code if `diff` finds their output the same.
#[derive(Parser)]
#[command(name = "scripts/hashes", bin_name = "scripts/hashes")]
struct Options {
    /// A name in bench/programs, or the path of a manifest [default: all of bench/programs]
    #[arg(value_name = "PROGRAM")]
    programs: Vec<String>,
    /// An allocator; may be repeated [default: all but the solvers]
    #[arg(long = "allocator", value_name = "NAME", value_delimiter = ',')]
    allocators: Vec<String>,
    /// How clang optimises; may be repeated
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',', default_value = "O2")]
    levels: Vec<Level>,
    /// Regatta's front end [default: each that can carry the program]
    #[arg(long, value_name = "FRONT_END")]
    via: Option<FrontEnd>,
    #[command(flatten)]
    compiler: CompilerOptions,
}

fn main() -> ExitCode {
    exit_code(print_hashes(&Options::parse()))
}

/// Prints the rows of each program as they finish, and returns the failures.
fn print_hashes(options: &Options) -> Result<Vec<anyhow::Error>> {
    let programs = match options.programs.as_slice() {
        [] => Program::all()?,
        // The plugin carries whatever text does.
        names => {
            Toolchain { llvm: options.compiler.llvm, via: FrontEnd::Plugin }.programs(names)?
        }
    };
    let mut names = options.allocators.clone();
    if names.is_empty() {
        names = allocators(&options.compiler.regatta)?;
        names.retain(|name| !SOLVERS.contains(&name.as_str()));
    }
    names.sort();
    names.dedup();

    let (mut rows, mut failures) = (0, Vec::new());
    for program in &programs {
        for &level in &options.levels {
            for &via in FrontEnd::value_variants() {
                let toolchain = Toolchain { llvm: options.compiler.llvm, via };
                if options.via.is_none_or(|only| only == via) && toolchain.carries(program, level) {
                    failures.extend(print_rows(options, toolchain, program, level, &names)?);
                    rows += names.len();
                }
            }
        }
    }
    ensure!(
        rows > 0,
        "there is nothing to hash: what was asked for needs another front end or level"
    );
    Ok(failures)
}

fn print_rows(
    options: &Options,
    toolchain: Toolchain,
    program: &Program,
    level: Level,
    allocators: &[String],
) -> Result<Vec<anyhow::Error>> {
    let mut builder = Builder::new(toolchain)?;
    builder.options.clone_from(&options.compiler.options);
    let context = || format!("{} at {level}", program.name);
    let compiled = builder.compile(program, level).with_context(context)?;
    if toolchain.via == FrontEnd::Text {
        // Otherwise allocators that run at once would each make the MIR.
        compiled.modules().with_context(context)?;
    }
    // In parallel, since a program of one huge module would leave cores idle.
    let hash = |name: &String| {
        compiled
            .hash_of_objects(&Regatta { binary: &options.compiler.regatta, allocator: Some(name) })
    };
    let hashes: Vec<_> = allocators.par_iter().with_max_len(1).map(hash).collect();

    let mut failures = Vec::new();
    for (allocator, hash) in allocators.iter().zip(hashes) {
        let row = format!("{:<13} {level:<6} {:<6} {allocator:<11}", program.name, toolchain.via);
        let hash = hash.unwrap_or_else(|error| {
            let via = toolchain.via;
            failures.push(error.context(format!("{} through {via} with {allocator}", context())));
            "FAILED".to_owned()
        });
        writeln!(io::stdout(), "{row} {hash}")?;
    }
    Ok(failures)
}
