use std::fs;
use std::process::Command;

use regatta_bench::process::run_tool;

use super::*;
use crate::TARGETS;

fn programs(processor: &Processor, fits_text: bool) -> String {
    let options = Options { processor, level: Level::O2, fits_text };
    (0..40).map(|seed| generate(seed, options).unwrap()).collect()
}

#[test]
fn a_seed_gives_one_program() {
    let processor = &TARGETS[0].processors[0];
    assert!(programs(processor, false) == programs(processor, false));
}

#[test]
fn programs_for_text_have_no_invokes() {
    let processor = &TARGETS[0].processors[0];
    assert!(programs(processor, false).contains(" invoke "));
    assert!(!programs(processor, true).contains(" invoke "));
}

#[test]
fn every_processor_gets_what_is_hard_for_it() {
    for processor in TARGETS.iter().flat_map(|target| target.processors) {
        let mut wanted =
            vec!["phi i8", "phi i64", "phi double", "switch i32", "indirectbr", " asm "];
        wanted.extend(processor.neon.map(|_| ["ld2", "ld3", "ld4", "st4"]).into_iter().flatten());
        wanted.extend(processor.vector_bits.contains(&512).then_some("phi <16 x i1>"));
        let text = programs(processor, false);
        for construct in wanted {
            assert!(text.contains(construct), "{} has no `{construct}`", processor.triple);
        }
    }
}

/// What an x86-64 program prints when clang builds it at `level`.
fn output(program: &str, level: &str) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let (source, executable) = (directory.path().join("p.ll"), directory.path().join("p"));
    fs::write(&source, program).unwrap();
    run_tool(Command::new("clang-19").arg(level).arg(source).arg("-o").arg(&executable)).unwrap();
    run_tool(&mut Command::new(executable)).unwrap()
}

fn x86_programs() -> impl Iterator<Item = String> {
    let options =
        Options { processor: &TARGETS[0].processors[0], level: Level::O2, fits_text: false };
    (0..).map(move |seed| generate(seed, options).unwrap())
}

/// The optimiser would take advantage of undefined behaviour.
#[test]
fn optimising_changes_no_checksum() {
    for (seed, program) in x86_programs().take(20).enumerate() {
        assert!(output(&program, "-O0") == output(&program, "-O2"), "seed {seed}");
    }
}

#[test]
fn invokes_really_unwind() {
    let program = x86_programs().find(|program| program.contains("invoke i32 @maybe_unwind"));
    let program = program.unwrap();
    let calm = program.replace("br i1 %unwinds,", "br i1 false,");
    assert_ne!(output(&program, "-O0"), output(&calm, "-O0"));
}
