//! Callee-saved sets. A call in MIR names a register mask, which preserves more than the list
//! that a prologue saves: the parts of those registers, and whatever such parts add up to.

use std::collections::BTreeSet;

use anyhow::Result;

use super::dump::{Dump, Value};
use super::mir_name;
use super::registers::{RegisterId, Registers};
use super::sets::Sets;
use super::sub_registers::Hierarchy;
use crate::frontend::target::description::CalleeSavedSet;

pub fn describe(
    dump: &Dump,
    sets: &Sets,
    registers: &Registers,
    hierarchy: &Hierarchy,
) -> Result<Vec<CalleeSavedSet>> {
    let constants: Vec<_> =
        registers.ids().filter(|&register| registers[register].constant).collect();
    dump.read_all("CalleeSavedRegs", |record| {
        let saved = registers.in_set(sets, &record.field("SaveList")?)?;
        let untouched = match record.field::<Option<Value>>("OtherPreserved")? {
            Some(expression) => registers.in_set(sets, &expression)?,
            None => Vec::new(),
        };
        // LLVM completes each list alone: halves from two lists do not make a preserved pair.
        let preserved: BTreeSet<_> = [&saved, &untouched, &constants]
            .into_iter()
            .flat_map(|list| covered(list, registers, hierarchy))
            .collect();
        Ok(CalleeSavedSet {
            name: mir_name(record.name),
            saved: registers.mir_names(saved),
            preserved: registers.mir_names(preserved),
        })
    })
}

/// The registers that have all their bits in `list`.
fn covered(
    list: &[RegisterId],
    registers: &Registers,
    hierarchy: &Hierarchy,
) -> BTreeSet<RegisterId> {
    let parts = |register| hierarchy.sub_registers(register).values().copied();
    let mut covered: BTreeSet<_> =
        list.iter().flat_map(|&register| parts(register).chain([register])).collect();
    // A register has more sub-registers than any of its parts, so this order settles parts first.
    let mut wholes: Vec<_> = registers
        .ids()
        .filter(|&whole| registers[whole].covered_by_parts && parts(whole).len() > 0)
        .collect();
    wholes.sort_by_key(|&whole| parts(whole).len());
    for whole in wholes {
        if parts(whole).all(|part| covered.contains(&part)) {
            covered.insert(whole);
        }
    }
    covered
}
