//! Tells which LLVM printed a function. MIR carries no version, but its fields change with each.

use crate::frontend::text::syntax::{Function, Module};
use crate::frontend::text::{Error, Result};

/// The LLVM whose opcodes, classes and passes the text front end knows.
pub const LLVM_MAJOR: u32 = 19;

#[rustfmt::skip]
const FIELDS: &[&str] = &[
    "name", "alignment", "exposesReturnsTwice", "legalized", "regBankSelected", "selected",
    "failedISel", "tracksRegLiveness", "hasWinCFI", "callsEHReturn", "callsUnwindInit",
    "hasEHCatchret", "hasEHScopes", "hasEHFunclets", "isOutlined", "debugInstrRef",
    "failsVerification", "tracksDebugUserValues", "registers", "liveins", "calleeSavedRegisters",
    "frameInfo", "fixedStack", "stack", "entry_values", "callSites", "debugValueSubstitutions",
    "constants", "machineFunctionInfo", "jumpTable", "machineMetadataNodes", "body",
];

/// LLVM 20 and later print these even under `-simplify-mir`.
const NEWER_FIELDS: &[&str] = &["noPhis", "isSSA", "noVRegs", "hasFakeUses"];

/// The release after 19 that printed `function`, if one did. Under `-simplify-mir` they look alike.
pub fn newer_release(function: &Function) -> Option<u32> {
    let has = |key| function.header.get(key).is_some();
    let lists_save_points = function.frame_field("savePoint").is_none_or(|node| node.text != "''");
    NEWER_FIELDS.iter().any(|key| has(key)).then(|| match has("hasEHCatchret") {
        true => 20,
        false if lists_save_points => 22,
        false => 21,
    })
}

pub fn check(module: &Module, function: &Function, release: u32) -> Result<()> {
    if release != LLVM_MAJOR {
        if newer_release(function).is_some() || !module.ir.is_from_llc() {
            return Ok(());
        }
        let cause = format!("this MIR comes from an LLVM older than {release}");
        let remedy = format!("give `--llvm {LLVM_MAJOR}`, or make it with llc {release}");
        return Err(Error::malformed(function.line(), cause).with_remedy(remedy));
    }
    let from = |age: &str, line| {
        Error::malformed(line, format!("this MIR comes from an LLVM {age} than {LLVM_MAJOR}"))
            .with_remedy(format!("make it with llc-{LLVM_MAJOR}"))
    };
    if let Some(entry) = function.header.entries().iter().find(|e| !FIELDS.contains(&e.key)) {
        return Err(if NEWER_FIELDS.contains(&entry.key) {
            from("newer", entry.line).at(entry.key)
        } else {
            let cause = format!("LLVM {LLVM_MAJOR}'s MIR has no field `{}`", entry.key);
            Error::malformed(entry.line, cause).at(entry.key)
        });
    }
    // An empty `savePoint` shows that every field was printed, and LLVM 19 added the other.
    let printed_in_full = function.frame_field("savePoint").filter(|node| node.text == "''");
    let lacks_newest = function.frame_field("isCalleeSavedInfoValid").is_none();
    match printed_in_full {
        Some(field) if lacks_newest && module.ir.is_from_llc() => Err(from("older", field.line)),
        _ => Ok(()),
    }
}
