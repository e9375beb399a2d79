//! Writes the copies that [`crate::frontend::shelter`] asks for into MIR text.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::lower::Lowered;
use super::print::Splice;
use super::syntax::scan;
use crate::frontend::rules;
use crate::frontend::shelter::{self, Shelters, Value};
use crate::regalloc::problem::Inst;

/// The function's document with what must outlive `__builtin_setjmp` sheltered, if anything must.
pub fn across_setjmp(lowered: &Lowered) -> Option<String> {
    let returns_twice = |inst: Inst| rules::is_builtin_setjmp(lowered.sources[inst].text.opcode);
    write(lowered, shelter::across_setjmp(&lowered.problem, returns_twice))
}

/// The same for fixed registers that inline assembly could use.
pub fn across_assembly(lowered: &Lowered) -> Option<String> {
    let is_assembly = |inst: Inst| lowered.sources[inst].text.opcode == "INLINEASM";
    write(lowered, shelter::across_assembly(&lowered.problem, is_assembly))
}

fn write(lowered: &Lowered, shelters: Shelters) -> Option<String> {
    if shelters.is_empty() {
        return None;
    }
    let (function, problem) = (lowered.function, &lowered.problem);
    let document = function.document.text;
    let start_of_line = |inst: Inst| {
        let start = scan::range_in(document, lowered.sources[inst].text.text).start;
        document[..start].rfind('\n').map_or(0, |newline| newline + 1)
    };
    let end_of_line = |inst: Inst| {
        let start = start_of_line(inst);
        document[start..].find('\n').map_or(document.len(), |newline| start + newline + 1)
    };
    let registers: BTreeMap<_, _> = lowered
        .vars
        .iter()
        .zip(&function.registers)
        .filter_map(|(var, r)| Some(((*var)?, r)))
        .collect();
    let numbers =
        function.registers.iter().filter_map(|register| register.name.parse::<u64>().ok());
    let first_unused = numbers.max().map_or(0, |last| last + 1);

    // At each place, the copies back from one shelter come before the copies into the next.
    let mut lines: BTreeMap<(usize, bool), String> = BTreeMap::new();
    for (number, (inst, value)) in (first_unused..).zip(shelters) {
        let (name, class) = match value {
            Value::Var(var) => (format!("%{}", registers[&var].name), registers[&var].class),
            Value::Fixed(reg, class) => {
                (problem.reg_name(reg), &*problem.machine.classes[class].name)
            }
        };
        let line = &document[start_of_line(inst)..];
        let margin = &line[..line.len() - line.trim_ascii_start().len()];
        let mut insert = |place, text: &str| {
            let _infallible = writeln!(lines.entry(place).or_default(), "{margin}{text}");
        };
        insert((start_of_line(inst), true), &format!("%{number}:{class} = COPY {name}"));
        let back = format!("{name} = COPY %{number}");
        if !problem.insts[inst].terminator {
            insert((end_of_line(inst), false), &back);
            continue;
        }
        let block = problem.blocks.values().find(|block| block.insts.contains(&inst.as_u32()))?;
        for &edge in &block.successors {
            let first = problem.blocks[problem.edges[edge].to].insts().next()?;
            insert((start_of_line(first), false), &back);
        }
    }
    let mut splice = Splice::new(document);
    // These count instructions, and serve only debug information. One in no block is dropped.
    for site in function.header.list("callSites").unwrap_or_default() {
        site.get("bb").inspect(|block| splice.replace(block.text, u32::MAX.to_string()));
    }
    let places = Vec::from_iter(lines);
    for same_place in places.chunk_by(|a, b| a.0.0 == b.0.0) {
        let place = same_place[0].0.0;
        splice
            .replace(&document[place..place], String::from_iter(same_place.iter().map(|l| &*l.1)));
    }
    Some(splice.finish())
}
