//! Writes the changes that must precede allocation into MIR text.

use std::collections::BTreeMap;
use std::fmt::Write;

use cranelift_entity::EntityRef;

use super::guard::USE_PLUGIN;
use super::print::Splice;
use super::syntax::scan;
use super::{Described, Error, Result};
use crate::frontend::edits::{Copied, Preparation};
use crate::frontend::machine_function::InstructionFlags;
use crate::regalloc::problem::Inst;

/// Returns the function's new document. Text can only add copies.
pub fn prepare(described: &Described, preparations: &[(Inst, Preparation)]) -> Result<String> {
    let (function, sources, target) = (described.syntax, &described.sources, described.target);
    let document = function.document.text;
    let start_of_line = |inst: Inst| {
        let start = scan::range_in(document, sources[inst].text.text).start;
        document[..start].rfind('\n').map_or(0, |newline| newline + 1)
    };
    let end_of_line = |inst: Inst| {
        let start = start_of_line(inst);
        document[start..].find('\n').map_or(document.len(), |newline| start + newline + 1)
    };
    let registers: BTreeMap<_, _> = described.numbers.iter().zip(&function.registers).collect();
    let first_unused = registers.last_key_value().map_or(0, |(&&last, _)| u64::from(last) + 1);

    // At each place, the copies back from one instruction come before the copies out for the next.
    let mut lines: BTreeMap<(usize, bool), String> = BTreeMap::new();
    for (number, &(inst, ref preparation)) in (first_unused..).zip(preparations) {
        let lost =
            |cause| Error::lost_in_text(sources[inst].text.line, cause).with_remedy(USE_PLUGIN);
        let (name, class) = match *preparation {
            Preparation::CopyAround(Copied::Virtual(old)) => {
                (format!("%{}", registers[&old].name), registers[&old].class)
            }
            Preparation::CopyAround(Copied::Physical { reg, class }) => {
                (format!("${}", target.name(reg)), &*target.description.classes[class].name)
            }
            Preparation::Destroy(_) => {
                return Err(lost(
                    "the type check destroys a register that this call's convention preserves",
                ));
            }
            Preparation::Sink(_) => return Err(lost("this instruction must precede its reader")),
            Preparation::Hoist => return Err(lost("this instruction must lead the function")),
            // These only relieve pressure, and the function may fit without them.
            Preparation::Unfold | Preparation::Narrow => continue,
        };
        let line = &document[start_of_line(inst)..];
        let margin = &line[..line.len() - line.trim_ascii_start().len()];
        let mut insert = |place, text: &str| {
            let _infallible = writeln!(lines.entry(place).or_default(), "{margin}{text}");
        };
        insert((start_of_line(inst), true), &format!("%{number}:{class} = COPY {name}"));
        let back = format!("{name} = COPY %{number}");
        let block = &described.function.blocks[sources[inst].block];
        if !described.instruction(inst).has(InstructionFlags::TERMINATOR) {
            insert((end_of_line(inst), false), &back);
            continue;
        }
        for to in &block.successors {
            let first = sources.values().position(|source| source.block == to.block);
            let first =
                first.ok_or_else(|| lost("a block that follows this instruction is empty"))?;
            insert((start_of_line(Inst::new(first)), false), &back);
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
    Ok(splice.finish())
}
