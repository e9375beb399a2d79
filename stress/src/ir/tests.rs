use std::process::Command;

use clap::ValueEnum;

use super::*;
use crate::platform::Platform;
use crate::workspace::Workspace;
use crate::{Generator, Plan, TARGETS};

fn programs(processor: &Processor, features: &[Feature]) -> String {
    let features = &features.iter().copied().collect();
    let recipe = |seed| Recipe { seed, processor, level: Level::O2, features };
    (0..40).map(|seed| build(recipe(seed), Role::Subject).unwrap()).collect()
}

fn plan(features: &[Feature]) -> Plan {
    let (allocators, generators) = (vec!["best".into()], vec![Generator::Ir]);
    Plan { allocators, generators, features: features.into(), ..Plan::default() }
}

fn program(plan: &Plan, seed: u64, role: Role) -> String {
    let trial = plan.trial(seed).unwrap();
    let (processor, level, features) = (trial.processor, trial.level, &trial.features);
    build(Recipe { seed, processor, level, features }, role).unwrap()
}

#[test]
fn a_seed_gives_one_valid_program() {
    let plan = plan(&[]);
    for seed in 0..300 {
        assert!(program(&plan, seed, Role::Subject) == program(&plan, seed, Role::Subject));
    }
}

#[test]
fn every_feature_changes_the_program() {
    for &feature in Feature::value_variants() {
        let processor = plan(&[feature]).trial(0).unwrap().processor;
        // Variable frames are a kind of cold frame.
        let without =
            Vec::from_iter((feature == Feature::VariableFrames).then_some(Feature::ColdFrames));
        let with = [&without[..], &[feature]].concat();
        assert!(programs(processor, &with) != programs(processor, &without), "{feature}");
    }
}

#[test]
fn the_usual_plan_has_every_feature_wherever_it_exists() {
    let plan = plan(&[]);
    let trials: Vec<_> = (0..40_000).map(|seed| plan.trial(seed).unwrap()).collect();
    for (target, release) in TARGETS.iter().flat_map(|t| crate::RELEASES.map(|r| (t, r))) {
        let here =
            || trials.iter().filter(|t| (t.target.name, t.release) == (target.name, release));
        for &feature in Feature::value_variants() {
            let occurs = here().any(|trial| trial.features.has(feature));
            let exists = feature.exists(target, release);
            assert_eq!(occurs, exists, "{feature} on {} under {release}", target.name);
        }
    }
}

#[test]
fn every_processor_gets_what_is_hard_for_it() {
    for processor in TARGETS.iter().flat_map(|target| target.processors) {
        let mut wanted = vec!["phi i8", "phi i64", "phi double", "switch i32", "indirectbr"];
        wanted.extend(processor.neon.map(|_| ["ld2", "ld3", "ld4", "st4"]).into_iter().flatten());
        wanted.extend(processor.vector_bits.contains(&512).then_some("phi <16 x i1>"));
        let text = programs(processor, &[Feature::LargeFunctions]);
        for construct in wanted {
            assert!(text.contains(construct), "{} has no `{construct}`", processor.triple);
        }
    }
}

/// Whether a reference at `-O0` and a subject at `level` print the same.
fn agree(platform: &Platform, reference: &str, subject: &str, level: &str) -> bool {
    let workspace = Workspace::new().unwrap();
    for (name, text, level) in [("reference.ll", reference, "-O0"), ("subject.ll", subject, level)]
    {
        workspace.write(name, text).unwrap();
        workspace.run_tool(Command::new("clang-19").args([level, "-c", name])).unwrap();
    }
    let ending = platform.execute(&workspace).unwrap();
    assert_eq!(ending.failure, None);
    let (expected, actual) = ending.stdout.split_once("subject\n").unwrap();
    assert!(!expected.is_empty(), "the reference prints no checksum");
    expected == actual
}

fn x86_pair(seed: u64, features: &[Feature]) -> [String; 2] {
    let (processor, features) = (&TARGETS[0].processors[0], &features.iter().copied().collect());
    let recipe = Recipe { seed, processor, level: Level::O2, features };
    [Role::Reference, Role::Subject].map(|role| build(recipe, role).unwrap())
}

/// The optimiser would take advantage of undefined behaviour.
#[test]
fn optimising_changes_no_checksum() {
    use Feature::{
        Asm, Atomics, Coalescing, ColdFrames, CountedLoops, Extensions, Freeze, Invariants,
        LargeFunctions, Setjmp, Shuffles, WideExpressions,
    };
    let platform = Platform::new(&TARGETS[0]).unwrap();
    let shapes = [
        Asm,
        Atomics,
        Coalescing,
        ColdFrames,
        CountedLoops,
        Extensions,
        Freeze,
        Invariants,
        Setjmp,
        Shuffles,
        WideExpressions,
    ];
    for (seed, shape) in (0..30).zip(shapes.into_iter().cycle()) {
        let [reference, subject] = x86_pair(seed, &[shape, LargeFunctions]);
        assert!(agree(&platform, &reference, &subject, "-O2"), "seed {seed}, {shape}");
    }
}

#[test]
fn invokes_really_unwind_and_setjmp_really_returns_twice() {
    let platform = Platform::new(&TARGETS[0]).unwrap();
    let pacifiers = [
        (Feature::LandingPads, "invoke i32 @maybe_unwind", "invoke i32 @mix"),
        (Feature::Setjmp, "store volatile ptr null", "store volatile ptr @memory"),
    ];
    for (feature, cause, calm) in pacifiers {
        let [reference, subject] = x86_pair(0, &[feature]);
        assert!(agree(&platform, &reference, &subject, "-O0"), "{feature}");
        assert!(!agree(&platform, &reference, &subject.replace(cause, calm), "-O0"), "{feature}");
    }
}
