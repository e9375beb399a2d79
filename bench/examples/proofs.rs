//! Proves LLVM's allocation of the corpus. `scripts/proofs` builds Regatta and then runs this.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use regatta_bench::{
    Builder, CompilerOptions, FrontEnd, Level, Program, Proof, Toolchain, Verdicts, exit_code,
};

/// Runs `regatta check` on real programs, and prints the share that it proves at each level.
#[derive(Parser)]
#[command(name = "scripts/proofs", bin_name = "scripts/proofs")]
struct Options {
    /// A name in bench/programs, or the path of a manifest [default: all of bench/programs]
    #[arg(value_name = "PROGRAM")]
    programs: Vec<String>,
    /// How clang optimises, and for what; may be repeated
    #[arg(long = "level", value_name = "LEVEL", value_delimiter = ',')]
    #[arg(default_value = "O2,O2-i686,O2-aarch64,O2-riscv64")]
    levels: Vec<Level>,
    #[command(flatten)]
    compiler: CompilerOptions,
}

fn main() -> ExitCode {
    exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<Vec<anyhow::Error>> {
    let toolchain = Toolchain { llvm: options.compiler.llvm, via: FrontEnd::Plugin };
    let (builder, mut failures) = (Builder::new(toolchain)?, Vec::new());
    for &level in &options.levels {
        let mut total = Verdicts::default();
        for program in toolchain.programs_at(&options.programs, level)? {
            let checked = check(&builder, &options.compiler, &program, level);
            match checked.with_context(|| format!("{} at {level}", program.name)) {
                Ok(verdicts) => {
                    verdicts.complaints.lines().for_each(|line| eprintln!("{line}"));
                    total.functions.extend(verdicts.functions);
                }
                Err(error) => failures.push(error),
            }
        }
        println!("{level}: {total}");
        failures.extend(
            (total.worst() == Proof::Rejected)
                .then(|| anyhow!("a function is rejected at {level}")),
        );
    }
    Ok(failures)
}

fn check(
    builder: &Builder,
    compiler: &CompilerOptions,
    program: &Program,
    level: Level,
) -> Result<Verdicts> {
    let mut check = Command::new(&compiler.regatta);
    check.arg("check").arg(format!("--llvm={}", compiler.llvm)).args(&compiler.options);
    Verdicts::of(check.args(builder.compile(program, level)?.bitcode()))
}
