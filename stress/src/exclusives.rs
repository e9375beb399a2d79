//! Looks for a store between an exclusive load and its exclusive store. On hardware that can make
//! the loop spin for ever, but QEMU does not mind it, so no run would show it.
//!
//! Only ARM and AArch64 have these loops before allocation.

use std::process::Command;

use anyhow::Result;

use crate::plan::Trial;
use crate::target::Architecture;
use crate::workspace::Workspace;

const LOADS: [&str; 4] = ["ldrex", "ldaex", "ldx", "ldax"];
const STORES: [&str; 4] = ["strex", "stlex", "stx", "stlx"];
/// After these, the next instruction is not on the way to the exclusive store.
const EXITS: [&str; 6] = ["b", "br", "bx", "ret", "pop", "clrex"];

/// The function and the instruction, if `subject.o` has such a store.
pub fn find_store(trial: &Trial, workspace: &Workspace) -> Result<Option<(String, String)>> {
    if !matches!(trial.processor.architecture, Architecture::Arm | Architecture::AArch64) {
        return Ok(None);
    }
    let mut objdump = Command::new("llvm-objdump-19");
    objdump.args(["-d", "--no-show-raw-insn", "--no-leading-addr", "subject.o"]);
    let listing = workspace.run_tool(&mut objdump)?;
    Ok(scan(&listing).map(|(function, store)| (function.into(), store.into())))
}

/// Follows only the paths that fall through.
fn scan(listing: &str) -> Option<(&str, &str)> {
    let (mut function, mut is_reserved, mut store) = ("", false, None);
    for line in listing.lines().map(str::trim) {
        let mnemonic = line.split_whitespace().next().unwrap_or_default();
        let is_among = |stems: &[&str]| stems.iter().any(|stem| mnemonic.starts_with(stem));
        if let Some(name) = line.strip_prefix('<').and_then(|rest| rest.strip_suffix(">:")) {
            (function, is_reserved) = (name, false);
        } else if is_among(&LOADS) {
            (is_reserved, store) = (true, None);
        } else if is_among(&STORES) && is_reserved && store.is_some() {
            return store.map(|store| (function, store));
        } else if is_among(&STORES) || EXITS.contains(&mnemonic) {
            is_reserved = false;
        } else if is_among(&["st", "vst"]) {
            store = Some(line);
        }
    }
    None
}

#[test]
fn only_a_store_inside_the_loop_is_found() {
    let [load, spill, store] = ["ldrex r0, [r1]\n", "str r0, [sp]\n", "strex r2, r0, [r1]\n"];
    let listing = |lines: &[&str]| format!("<f>:\n{}", lines.concat());
    assert_eq!(scan(&listing(&[load, spill, store])), Some(("f", spill.trim())));
    assert_eq!(scan(&listing(&[spill, load, store, spill, load, store])), None);
    assert_eq!(scan(&listing(&[load, "b 0x10\n", spill, store])), None);
}
