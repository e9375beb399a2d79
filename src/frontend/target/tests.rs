use super::description::{Description, Fold, FoldAccess};
use super::{Architecture, embedded};

/// Users keep the descriptions that they have made, so this file must never change.
const VERSION_1: &str = include_str!("../../../tests/import/version-1.json");

fn parse(text: &str) -> anyhow::Result<Description> {
    Description::parse(text.as_bytes(), "sample.json")
}

#[test]
fn version_1_loads_and_prints_as_it_was() {
    assert_eq!(parse(VERSION_1).unwrap().to_json(), VERSION_1);
}

#[test]
fn a_byte_order_mark_and_carriage_returns_change_nothing() {
    let from_windows = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"));
    assert_eq!(parse(&from_windows).unwrap(), parse(VERSION_1).unwrap());
}

#[test]
fn a_bad_edit_is_reported_with_its_line_and_cause() {
    let edits = [
        (r#""version":1"#, r#""version":2"#, "format version 2"),
        (r#""version":1"#, r#""version":2,"novelty":0"#, "format version 2"),
        (r#""lanes":2"#, r#""lanes":0"#, "`hi` in `sub_register_indices`: it has no lanes"),
        (r#""name":"h0""#, r#""name":"l0""#, "`l0` in `registers`: it is defined twice"),
        (r#""artificial""#, r#""artifical""#, "unknown field `artifical`"),
        (r#""units":[0,1]"#, r#""units":[0]"#, "lacks a unit of its part `h0`"),
        (r#""units":[0,1]"#, r#""units":[1,0]"#, "do not ascend"),
        (r#""hi":"h0""#, r#""top":"h0""#, "unknown sub-register index `top`"),
        (r#"["r0","r1"]"#, r#"["r2","r1"]"#, "`gpr` in `classes`: unknown register `r2`"),
        (r#"["r0","r1"]"#, r#"["r1","r1"]"#, "`r1` is listed twice"),
        (r#"[["r1"]]"#, r#"[["zero"]]"#, "only a member: `zero` is not"),
        (r#""alignment":8"#, r#""alignment":6"#, "6 is not a power of two"),
        (r#"["r1","zero"]"#, r#"["zero"]"#, "must be preserved: `r1` is not"),
        ("gpr tied=0", "gpr tied=2", "operand 1 is tied to operand 2"),
        ("gpr tied=0", "gpr tied", "operand `gpr tied` is not of the form"),
        ("gpr early-clobber", "fpr", "unknown class `fpr`"),
        ("COMMUTABLE", "COMMUTATIVE", "COMMUTATIVE"),
        (r#""operand":2"#, r#""operand":3"#, "no operand 3 to fold"),
        (r#""opcode":"ADDrm""#, r#""opcode":"ADD""#, "unknown opcode `ADD`"),
        (r#"["vector","wide"]"#, r#"["tall"]"#, "unknown feature `tall`"),
    ];
    for (old, new, cause) in edits {
        let line = 1 + VERSION_1.lines().position(|line| line.contains(old)).unwrap();
        let message = parse(&VERSION_1.replacen(old, new, 1)).unwrap_err().to_string();
        assert!(message.starts_with(&format!("sample.json:{line}: ")), "line {line}: {message}");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn every_truncation_is_an_error() {
    for length in 0..VERSION_1.trim_end().len() {
        assert!(parse(&VERSION_1[..length]).is_err(), "{length} bytes");
    }
}

#[test]
fn a_raw_dump_is_sent_to_the_importer() {
    let error = parse(r#"{"!instanceof":{},"!tablegen_json_version":1}"#).unwrap_err();
    assert!(error.to_string().contains("regatta import"), "{error}");
}

#[test]
fn features_follow_implications_in_both_directions() {
    let sample = parse(VERSION_1).unwrap();
    let features = |cpu, changes| Vec::from_iter(sample.features(cpu, changes));
    assert_eq!(features("large", ""), ["float", "vector", "wide"]);
    assert_eq!(features("unknown", "+matrix,+unknown"), ["float", "matrix", "vector"]);
    assert_eq!(features("large", "+matrix,-float"), ["wide"]);
    assert_eq!(features("large", "-float,+vector,-wide"), ["float", "vector"]);
}

#[test]
fn the_embedded_x86_folds_know_their_widths_and_alignments() {
    let x86 = embedded(Architecture::X86_64);
    let folds = |opcode| x86.instructions.named(opcode).unwrap().folds.as_slice();
    let fold = |operand, opcode: &str, access, width, alignment| Fold {
        operand,
        opcode: opcode.to_owned(),
        access,
        width: Some(width),
        alignment,
    };
    use FoldAccess::{Load, Store, Update};
    assert_eq!(
        folds("ADD32rr"),
        [fold(0, "ADD32mr", Update, 4, 1), fold(2, "ADD32rm", Load, 4, 1)]
    );
    assert_eq!(
        folds("MOVAPSrr"),
        [fold(0, "MOVAPSmr", Store, 16, 16), fold(1, "MOVAPSrm", Load, 16, 16)]
    );
    assert_eq!(folds("ADDSDrr_Int"), [fold(2, "ADDSDrm_Int", Load, 8, 1)]);
    // Its broadcast form is no reload.
    assert_eq!(folds("VADDPSZrr"), [fold(2, "VADDPSZrm", Load, 64, 1)]);
    for architecture in Architecture::ALL.into_iter().filter(|each| each.traits().text.is_some()) {
        assert_eq!(embedded(architecture).target, architecture.conventions().tablegen_name);
    }
}
