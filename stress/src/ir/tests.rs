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
