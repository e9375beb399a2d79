//! The facts in a description, put as TableGen prints them.

use std::collections::BTreeMap;

use super::oracle::FLAGS;
use super::{Facts, add_units, join, join_sorted};
use crate::frontend::target::description::Description;

pub fn facts(target: &Description) -> Facts {
    let mut facts = Facts::new();
    let mut add = |kind: &str, name: &str, property: &str, value: String| {
        facts.insert(format!("{kind} {name}: {property}"), value);
    };
    for (number, class) in target.classes.iter().enumerate() {
        let mut add = |property: &str, value| add("RegisterClass", &class.name, property, value);
        let slots = || in_each_mode(target, class.spill, &class.spill_by_mode);
        add("number", number.to_string());
        add("SpillSize", join(slots().map(|slot| slot.size)));
        add("SpillAlignment", join(slots().map(|slot| slot.alignment)));
        add("Allocatable", u8::from(class.allocatable).to_string());
        add("Regs", join_sorted(&class.members));
        // TableGen prints no empty array.
        for (number, order) in
            [&class.members].into_iter().chain(&class.alternative_orders).enumerate()
        {
            if !order.is_empty() {
                add(&format!("order {number}"), join(order));
            }
        }
    }
    for (number, index) in target.sub_register_indices.iter().enumerate() {
        let mut add = |property, value| add("SubRegIndex", &index.name, property, value);
        let ranges = || in_each_mode(target, index.bits, &index.bits_by_mode);
        add("number", number.to_string());
        add("LaneMask", format!("{:016x}", index.lanes));
        add("Offset", join(ranges().map(|bits| bits.offset.unwrap_or(0xffff))));
        add("Size", join(ranges().map(|bits| bits.size.unwrap_or(0xffff))));
    }
    for (number, register) in target.registers.iter().enumerate() {
        let mut add = |property: &str, value| add("Register", &register.name, property, value);
        add("number", number.to_string());
        add("CostPerUse", join(&register.cost_per_use));
        add("CoveredBySubregs", u8::from(register.covered_by_sub_registers).to_string());
        for (index, part) in &register.sub_registers {
            add(&format!("SubReg {index}"), part.clone());
        }
    }
    for set in target.callee_saved_sets.iter() {
        add("CalleeSavedRegs", &set.name, "saved", join(&set.saved));
        add("CalleeSavedRegs", &set.name, "preserved", join(&set.preserved));
    }
    for instruction in target.instructions.iter() {
        let mut add = |property, value| add("Instruction", &instruction.name, property, value);
        let flags = FLAGS.iter().filter(|(_, flag)| instruction.flags.contains(*flag));
        add("defs", instruction.defs.to_string());
        add(
            "operands",
            join(
                instruction
                    .operands
                    .iter()
                    .map(|operand| format!("[{}]", String::from(operand.clone()))),
            ),
        );
        add("implicit uses", join(&instruction.implicit_uses));
        add("implicit defs", join(&instruction.implicit_defs));
        add("flags", join(flags.map(|(name, _)| name)));
    }
    let units = target.registers.iter().flat_map(|register| {
        register.units.iter().map(|&unit| (usize::from(unit), register.name.as_str()))
    });
    add_units(&mut facts, units);
    facts
}

fn in_each_mode<T: Copy>(
    target: &Description,
    default: T,
    others: &BTreeMap<String, T>,
) -> impl Iterator<Item = T> {
    let others =
        target.hardware_modes.iter().map(move |mode| *others.get(&mode.name).unwrap_or(&default));
    [default].into_iter().chain(others)
}
