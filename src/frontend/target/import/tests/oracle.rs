//! The facts in what TableGen prints. `-register-info-debug` has most; orders, masks, units and
//! operands appear only in the generated C++.

use regex::Regex;

use super::{Facts, add_units, join, join_sorted};
use crate::frontend::target::description::InstructionFlags;

/// The flags that TableGen copies from the records, and does not infer from patterns.
pub const FLAGS: [(&str, InstructionFlags); 10] = [
    ("Terminator", InstructionFlags::TERMINATOR),
    ("Branch", InstructionFlags::BRANCH),
    ("IndirectBranch", InstructionFlags::INDIRECT_BRANCH),
    ("Barrier", InstructionFlags::BARRIER),
    ("Call", InstructionFlags::CALL),
    ("Return", InstructionFlags::RETURN),
    ("Variadic", InstructionFlags::VARIADIC),
    ("Rematerializable", InstructionFlags::REMATERIALIZABLE),
    ("Commutable", InstructionFlags::COMMUTABLE),
    ("Meta", InstructionFlags::META),
];

pub fn facts(debug: &str, register_info: &str, instruction_info: &str) -> Facts {
    let mut facts = Facts::new();
    add_records(&mut facts, debug, "RegisterClass");
    add_records(&mut facts, debug, "SubRegIndex");
    let registers = add_records(&mut facts, debug, "Register");
    add_orders(&mut facts, register_info);
    add_callee_saved_sets(&mut facts, register_info, &registers);
    add_register_units(&mut facts, register_info, &registers);
    add_instructions(&mut facts, instruction_info);
    facts
}

/// Adds the records of one kind from the debug output, and returns their names.
fn add_records(facts: &mut Facts, debug: &str, kind: &str) -> Vec<String> {
    let mut names = Vec::new();
    for [name, body] in find(&format!(r"(?m)^{kind} (\w+):\n((?:\t.*\n)*)"), debug) {
        let name = name.to_lowercase();
        let mut add =
            |property: &str, value| facts.insert(format!("{kind} {name}: {property}"), value);
        add("number", names.len().to_string());
        for line in body.lines().map(str::trim) {
            let (property, value) =
                line.split_once(" = ").or_else(|| line.split_once(':')).unwrap();
            let value = value.trim().to_lowercase();
            let words = value.split_whitespace();
            let by_mode =
                words.clone().filter_map(|word| word.split_once(':')?.1.parse::<u32>().ok());
            match property {
                "SpillSize" | "SpillAlignment" => add(property, join(by_mode.map(|bits| bits / 8))),
                "Offset" | "Size" => add(property, join(by_mode)),
                "Regs" => add(property, join_sorted(words)),
                "CostPerUse" if words.clone().all(|cost| cost == "0") => {
                    add(property, String::new())
                }
                "CostPerUse" | "Allocatable" | "CoveredBySubregs" => add(property, value),
                "LaneMask" if kind == "SubRegIndex" => add(property, value),
                _ => property
                    .strip_prefix("SubReg ")
                    .and_then(|index| add(&format!("SubReg {}", index.to_lowercase()), value)),
            };
        }
        names.push(name);
    }
    names
}

fn add_orders(facts: &mut Facts, source: &str) {
    let mut add = |class: &str, number: &str, order| {
        facts.insert(
            format!("RegisterClass {}: order {number}", class.to_lowercase()),
            join(registers_in(order)),
        );
    };
    for [class, order] in
        find(r"Register Class\.\.\.\n  const MCPhysReg (\w+)\[\] = \{([^}]*)\}", source)
    {
        add(class, "0", order);
    }
    for [class, body] in find(r"(?s)> (\w+)GetRawAllocationOrder\([^\n]*\{\n(.*?)\n\}", source) {
        for [number, order] in find(r"AltOrder(\d+)\[\] = \{([^}]*)\}", body) {
            add(class, number, order);
        }
    }
}

fn add_callee_saved_sets(facts: &mut Facts, source: &str, registers: &[String]) {
    for [name, saved, mask] in
        find(r"(\w+)_SaveList\[\] = \{(.*)\};\n.*_RegMask\[\] = \{(.*)\};", source)
    {
        let words: Vec<_> = find(r"0x(\w+)", mask)
            .into_iter()
            .map(|[word]| u32::from_str_radix(word, 16).unwrap())
            .collect();
        let preserved =
            registers.iter().zip(1..).filter(|&(_, bit)| words[bit / 32] >> (bit % 32) & 1 == 1);
        let name = name.to_lowercase();
        facts.insert(format!("CalleeSavedRegs {name}: saved"), join(registers_in(saved)));
        facts.insert(
            format!("CalleeSavedRegs {name}: preserved"),
            join(preserved.map(|(name, _)| name)),
        );
    }
}

/// A register's descriptor packs its first unit with the place of the steps to its other units.
fn add_register_units(facts: &mut Facts, source: &str, registers: &[String]) {
    let [steps] = find(r"RegDiffLists\[\] = \{([^}]*)\}", source)[0];
    let steps: Vec<isize> =
        find(r"(-?\d+),", steps).iter().map(|[step]| step.parse().unwrap()).collect();
    let [descriptors] = find(r"(?s)RegDesc\[\] = \{(.*?)\n\};", source)[0];
    let descriptors = find(r"\{ (?:\d+, ){4}(\d+),", descriptors);
    let units = descriptors[1..].iter().zip(registers).flat_map(|([packed], name)| {
        let packed: usize = packed.parse().unwrap();
        let mut steps = steps[packed >> 12..].iter().take_while(|&&step| step != 0);
        std::iter::successors(Some(packed & 0xfff), move |unit| {
            unit.checked_add_signed(*steps.next()?)
        })
        .map(|unit| (unit, name.as_str()))
    });
    add_units(facts, units);
}

fn add_instructions(facts: &mut Facts, source: &str) {
    let [descriptors, operands, implicit] =
        find(r"(?s)Descs = \{\n  \{\n(.*?)\n  \}, \{\n(.*?)\n  \}, \{\n(.*?)\n  \}", source)[0];
    let operands: Vec<_> = find(r"\{ ([^,]+), ([^,]+), [^,]+, ([^,}]+) \}", operands)
        .into_iter()
        .map(operand)
        .collect();
    let implicit = registers_in(implicit);

    for line in descriptors.lines() {
        let (fields, name) = line.split_once(" = ").unwrap();
        let fields: Vec<_> = fields.split(",\t").collect();
        let number =
            |field: usize| fields[field].rsplit(' ').next().unwrap().parse::<usize>().unwrap();
        let [operand_count, defs, use_count, def_count, first_implicit, first_operand] =
            [1, 2, 5, 6, 7, 8].map(number);
        let (uses, rest) = implicit[first_implicit..].split_at(use_count);
        let flags = FLAGS
            .iter()
            .map(|(flag, _)| flag)
            .filter(|flag| fields[9].contains(&format!("MCID::{flag})")));

        let mut add =
            |property, value| facts.insert(format!("Instruction {name}: {property}"), value);
        add("defs", defs.to_string());
        add("operands", join(&operands[first_operand..][..operand_count]));
        add("implicit uses", join(uses));
        add("implicit defs", join(&rest[..def_count]));
        add("flags", join(flags));
    }
}

fn operand([class, flags, constraint]: [&str; 3]) -> String {
    let class = match class.split_once("::") {
        Some((_, class)) => class.trim_end_matches("RegClassID").to_lowercase(),
        None if flags.contains("LookupPtrRegClass") => format!("*{class}"),
        None => "-".to_owned(),
    };
    match constraint.strip_prefix("MCOI_TIED_TO(") {
        Some(other) => format!("[{class} tied={}]", other.trim_end_matches(')')),
        None if constraint == "MCOI_EARLY_CLOBBER" => format!("[{class} early-clobber]"),
        None => format!("[{class}]"),
    }
}

fn registers_in(list: &str) -> Vec<String> {
    list.split(',')
        .filter_map(|item| Some(item.split_once("::")?.1.trim().to_lowercase()))
        .collect()
}

/// The groups of each match.
fn find<'t, const GROUPS: usize>(pattern: &str, text: &'t str) -> Vec<[&'t str; GROUPS]> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|groups| groups.extract().1).collect()
}
