//! Holds the importer against TableGen's own back ends. Both sides are reduced to named facts, so
//! that a disagreement reads `class gr8: order`, with the two answers.

mod imported;
mod oracle;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::import;
use crate::frontend::target::description::Description;

type Facts = BTreeMap<String, String>;

#[test]
fn a_toy_target_agrees_with_tablegen() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/import/Toy.td");
    let toy = import_and_compare(&TableGen { file, includes: "/usr/lib/llvm-19/include".into() });

    // The agreement means little unless the toy provokes each kind of derivation.
    for class in ["gpr_with_lo", "base_and_tail", "pair_with_d1_in_doublelow"] {
        assert!(toy.classes.named(class).is_some(), "no class {class}");
    }
    let triple = &toy.registers.named("d0_d1_d2").unwrap().sub_registers;
    assert_eq!([&triple["s2"], &triple["d1_then_s1"]], ["s2", "s3"]);
    assert!(triple.values().any(|part| part == "d1_d2"));
}

#[test]
#[ignore = "needs LLVM's source; `scripts/tablegen --check` runs it"]
fn real_targets_agree_with_tablegen() {
    let llvm = PathBuf::from(std::env::var_os("LLVM_SOURCE").expect("LLVM_SOURCE is set"));
    for target in ["X86", "AArch64", "RISCV"] {
        let file = llvm.join(format!("lib/Target/{target}/{target}.td"));
        let Description { registers, sub_register_indices, classes, instructions, .. } =
            import_and_compare(&TableGen { file, includes: llvm.join("include") });
        println!(
            "{target} agrees: {} registers, {} sub-register indices, {} classes, {} instructions",
            registers.len(),
            sub_register_indices.len(),
            classes.len(),
            instructions.len()
        );
    }
}

fn import_and_compare(tablegen: &TableGen) -> Description {
    let dump = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&dump, tablegen.run(&["--dump-json"]).0).unwrap();
    let description = import(dump.path(), None).unwrap();
    assert_eq!(Description::parse(description.to_json().as_bytes(), "").unwrap(), description);

    let (register_info, debug) = tablegen.run(&["-gen-register-info", "-register-info-debug"]);
    let theirs = oracle::facts(&debug, &register_info, &tablegen.run(&["-gen-instr-info"]).0);
    let ours = imported::facts(&description);
    let disagreements: Vec<_> = (theirs
        .keys()
        .chain(ours.keys().filter(|name| !theirs.contains_key(*name))))
    .filter(|name| ours.get(*name) != theirs.get(*name))
    .map(|name| format!("{name}\n  ours: {:?}\n  LLVM: {:?}", ours.get(name), theirs.get(name)))
    .collect();
    let count = disagreements.len();
    assert!(count == 0, "{count} disagreements:\n{}", disagreements[..count.min(20)].join("\n"));
    description
}

struct TableGen {
    file: PathBuf,
    includes: PathBuf,
}

impl TableGen {
    /// Standard output and standard error.
    fn run(&self, action: &[&str]) -> (String, String) {
        let output = Command::new("llvm-tblgen-19")
            .args(action)
            .args([Path::new("-I"), &self.includes, Path::new("-I"), self.file.parent().unwrap()])
            .arg(&self.file)
            .output()
            .expect("llvm-tblgen-19 is installed");
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.success(), "{stderr}");
        (stdout, stderr)
    }
}

fn join(words: impl IntoIterator<Item = impl ToString>) -> String {
    words.into_iter().map(|word| word.to_string()).collect::<Vec<_>>().join(" ")
}

fn join_sorted(words: impl IntoIterator<Item = impl ToString>) -> String {
    let mut words: Vec<_> = words.into_iter().map(|word| word.to_string()).collect();
    words.sort();
    words.join(" ")
}

/// Unit numbers are arbitrary, so a unit is known by the registers that contain it.
fn add_units<'a>(facts: &mut Facts, units: impl Iterator<Item = (usize, &'a str)>) {
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for (unit, register) in units {
        owners.entry(unit).or_default().push(register);
    }
    facts
        .extend(owners.values().map(|owners| (format!("unit of {}", join(owners)), String::new())));
}
