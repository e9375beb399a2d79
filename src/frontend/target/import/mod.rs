//! Turns the output of `llvm-tblgen --dump-json` into a [`Description`], for any target.
//!
//! The dump holds the records as their authors wrote them. Much of what MIR names exists only
//! after TableGen's back ends have run: tuple registers, composed sub-register indices, inferred
//! classes. So the importer derives them again, and must arrive at LLVM's names, which depend on
//! the order in which things are discovered. The tests hold the result against LLVM's own.

mod callee_saved;
mod classes;
mod dump;
mod folds;
mod indices;
mod instructions;
mod modes;
mod registers;
mod sets;
mod sub_registers;
mod subtargets;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result, bail};

use self::dump::Dump;
use self::indices::Indices;
use self::modes::Modes;
use self::registers::Registers;
use self::sets::Sets;
use self::sub_registers::Hierarchy;
use super::description::Description;
use super::file::VERSION;
use super::table::Table;
use super::validate::validate;
use crate::json::without_byte_order_mark;

/// Imports the dump at `json_path`, with the output of `-gen-x86-fold-tables` if there is one.
pub fn import(json_path: &Path, folds_path: Option<&Path>) -> Result<Description> {
    let json =
        std::fs::read(json_path).with_context(|| format!("cannot read {}", json_path.display()))?;
    let dump = Dump::parse(without_byte_order_mark(&json), json_path)?;
    let folds = folds_path.map(|path| folds::read(path, &dump)).transpose()?.unwrap_or_default();
    describe(&dump, folds).with_context(|| json_path.display().to_string())
}

fn describe(dump: &Dump, folds: folds::FoldsByOpcode) -> Result<Description> {
    let [target] = dump.names_of("Target") else {
        bail!(
            "the dump must define exactly one `Target`; dump a target's top file, such as X86.td"
        );
    };
    let modes = Modes::read(dump)?;
    let sets = Sets::new(dump);
    let mut indices = Indices::read(dump, &modes)?;
    let registers = Registers::read(dump, &sets, &indices)?;
    let hierarchy = Hierarchy::derive(&registers, &mut indices)?;
    let classes = classes::Classes::read(dump, &sets, &modes, &registers)?
        .with_inferred(&hierarchy, &indices);

    let description = Description {
        version: VERSION,
        target: target.clone(),
        sub_register_indices: Table::new(indices.describe(&modes)?),
        registers: Table::new(registers.describe(&hierarchy, &indices)?),
        classes: Table::new(classes.describe(&modes)),
        callee_saved_sets: Table::new(callee_saved::describe(dump, &sets, &registers, &hierarchy)?),
        instructions: Table::new(instructions::describe(dump, folds)?),
        features: Table::new(subtargets::features(dump)?),
        processors: Table::new(subtargets::processors(dump)?),
        hardware_modes: Table::new(modes.describe()),
    };
    validate(&description)?;
    Ok(description)
}

/// How MIR spells a register, class, sub-register index or register mask.
fn mir_name(record: &str) -> String {
    record.to_ascii_lowercase()
}
