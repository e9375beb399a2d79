//! Checks that a description hangs together, so that its users may look up any name or operand
//! that it mentions without a second thought. Users edit these files.

use anyhow::{Context, Result, anyhow, ensure};
use rustc_hash::FxHashSet;

use super::description::{Class, Description, FoldAccess, Instruction, OperandClass, Register};
use super::table::{Named, Table};

/// The first record found at fault.
#[derive(Debug, thiserror::Error)]
#[error("`{name}` in `{table}`: {cause:#}")]
pub struct Flaw {
    pub table: &'static str,
    pub position: usize,
    name: String,
    cause: anyhow::Error,
}

pub fn validate(target: &Description) -> Result<(), Flaw> {
    check_each("hardware_modes", &target.hardware_modes, |_| Ok(()))?;
    check_each("sub_register_indices", &target.sub_register_indices, |index| {
        ensure!(index.lanes != 0, "it has no lanes");
        all_known("hardware mode", &target.hardware_modes, index.bits_by_mode.keys())
    })?;
    check_each("registers", &target.registers, |register| check_register(target, register))?;
    check_each("classes", &target.classes, |class| check_class(target, class))?;
    check_each("callee_saved_sets", &target.callee_saved_sets, |set| {
        all_known("register", &target.registers, set.saved.iter().chain(&set.preserved))?;
        all_among(&set.saved, &set.preserved).context("a saved register must be preserved")
    })?;
    check_each("instructions", &target.instructions, |instruction| {
        check_operands(target, instruction)?;
        check_folds(target, instruction)
    })?;
    check_each("features", &target.features, |feature| {
        all_known("feature", &target.features, &feature.implies)
    })?;
    check_each("processors", &target.processors, |cpu| {
        all_known("feature", &target.features, &cpu.features)
    })
}

fn check_register(target: &Description, register: &Register) -> Result<()> {
    ensure!(!register.units.is_empty(), "it has no units");
    ensure!(register.units.is_sorted_by(|a, b| a < b), "its units do not ascend");
    for (index, name) in &register.sub_registers {
        known("sub-register index", &target.sub_register_indices, index)?;
        ensure!(*name != register.name, "it is its own sub-register");
        let part = known("register", &target.registers, name)?;
        ensure!(
            part.units.iter().all(|unit| register.units.contains(unit)),
            "it lacks a unit of its part `{name}`"
        );
    }
    Ok(())
}

fn check_class(target: &Description, class: &Class) -> Result<()> {
    all_known("register", &target.registers, &class.members)?;
    for order in std::iter::once(&class.members).chain(&class.alternative_orders) {
        let mut seen = FxHashSet::default();
        order.iter().try_for_each(|name| {
            ensure!(seen.insert(name), "`{name}` is listed twice");
            Ok(())
        })?;
        all_among(order, &class.members).context("an alternative order may list only a member")?;
    }
    all_known("hardware mode", &target.hardware_modes, class.spill_by_mode.keys())?;
    if class.allocatable {
        for slot in std::iter::once(&class.spill).chain(class.spill_by_mode.values()) {
            ensure!(slot.size > 0, "it is allocatable, but its spill size is 0");
            ensure!(
                slot.alignment.is_power_of_two(),
                "spill alignment {} is not a power of two",
                slot.alignment
            );
        }
    }
    Ok(())
}

fn check_operands(target: &Description, instruction: &Instruction) -> Result<()> {
    let Instruction { defs, operands, implicit_uses, implicit_defs, .. } = instruction;
    ensure!(*defs <= operands.len(), "it has {defs} results but only {} operands", operands.len());
    for (position, operand) in operands.iter().enumerate() {
        if let OperandClass::Class(name) = &operand.class {
            known("class", &target.classes, name)?;
        }
        if let Some(result) = operand.tied_to {
            ensure!(
                result < *defs && position >= *defs,
                "operand {position} is tied to operand {result}, but a tie leads from an input to a result"
            );
        }
    }
    all_known("register", &target.registers, implicit_uses.iter().chain(implicit_defs))
}

fn check_folds(target: &Description, instruction: &Instruction) -> Result<()> {
    for fold in &instruction.folds {
        known("opcode", &target.instructions, &fold.opcode)?;
        ensure!(
            fold.operand < instruction.operands.len(),
            "it has no operand {} to fold",
            fold.operand
        );
        ensure!(
            fold.access != FoldAccess::Update
                || (fold.operand == 0 && instruction.operands.len() > 1),
            "an update must replace operands 0 and 1"
        );
        ensure!(
            fold.alignment.is_power_of_two(),
            "fold alignment {} is not a power of two",
            fold.alignment
        );
    }
    Ok(())
}

fn check_each<T: Named>(
    table: &'static str,
    records: &Table<T>,
    check: impl Fn(&T) -> Result<()>,
) -> Result<(), Flaw> {
    records.iter().enumerate().try_for_each(|(position, record)| {
        let outcome = match records.position(record.name()) {
            Some(first) if first < position => Err(anyhow!("it is defined twice")),
            _ => check(record),
        };
        outcome.map_err(|cause| Flaw { table, position, name: record.name().to_owned(), cause })
    })
}

fn known<'a, T: Named>(kind: &str, table: &'a Table<T>, name: &str) -> Result<&'a T> {
    table.named(name).with_context(|| format!("unknown {kind} `{name}`"))
}

fn all_known<'a, T: Named>(
    kind: &str,
    table: &Table<T>,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    names.into_iter().try_for_each(|name| known(kind, table, name).map(drop))
}

fn all_among(names: &[String], allowed: &[String]) -> Result<()> {
    let allowed: FxHashSet<_> = allowed.iter().collect();
    for name in names {
        ensure!(allowed.contains(name), "`{name}` is not");
    }
    Ok(())
}
