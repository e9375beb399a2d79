//! Cuts llc's assembly into functions, blocks and instructions.

use std::hash::BuildHasher;

use anyhow::{Result, ensure};
use rustc_hash::FxBuildHasher;

use super::{Block, Dialect, Function, Instruction, Role, numbers, plain_name};
use crate::frontend::text::syntax::scan::unquote;

/// Without an address map, each loop is taken to run this often.
const TRIP_COUNT: f64 = 8.0;

/// What follows a function.
#[derive(Default)]
struct Trailer {
    frequencies: Vec<u64>,
    stack_size: Option<u64>,
}

/// The functions of `assembly`, which llc wrote under [`super::llc_flags`], in order.
pub fn parse(assembly: &str, dialect: &dyn Dialect) -> Result<Vec<Function>> {
    let mut functions: Vec<(Function, Trailer)> = Vec::new();
    let mut lines = assembly.split('\n').enumerate();
    while let Some((number, line)) = lines.next() {
        if let Some(name) = function_label(line, dialect) {
            let mut function = Function { name, bounds: [number; 2], ..Function::default() };
            read_body(&mut function, &mut lines, dialect);
            functions.push((function, Trailer::default()));
        } else if let Some((_, trailer)) = functions.last_mut() {
            if line.starts_with("\t.section\t.stack_sizes") {
                // The function's address comes first.
                trailer.stack_size = lines.nth(1).and_then(|(_, size)| numbers::uleb128(size));
            }
            trailer.frequencies.extend(numbers::frequency(line));
        }
    }

    let finish = |(mut function, Trailer { frequencies, stack_size }): (Function, _)| {
        // A function without code has no address map.
        let is_whole = frequencies.len() == function.blocks.len()
            || !dialect.syntax().has_address_map
            || function.instructions().next().is_none();
        ensure!(is_whole, "llc gave no frequency to some blocks of `{}`", function.name);
        for (block, &frequency) in function.blocks.iter_mut().zip(&frequencies) {
            block.frequency = frequency as f64 / frequencies[0].max(1) as f64;
        }
        dialect.read_frame(&mut function);
        function.frame_bytes = stack_size.unwrap_or(function.frame_bytes);
        Ok(function)
    };
    functions.into_iter().map(finish).collect()
}

/// Reads `symbol: # @name`. The comment is used because only it escapes every byte.
fn function_label(line: &str, dialect: &dyn Dialect) -> Option<String> {
    let comment = dialect.syntax().comment;
    // On ARM it lands on the directive that gives the instruction set.
    let is_directive = line.starts_with(char::is_whitespace) && !line.starts_with("\t.code\t");
    if is_directive || line.starts_with(comment) {
        return None;
    }
    let start = match line.strip_suffix('"') {
        Some(open) => open.rfind('"')?,
        None => line.rfind('@')? + 1,
    };
    line[..start].strip_suffix(" @")?.strip_suffix(comment)?;
    Some(plain_name(&unquote(&line[start..])).to_owned())
}

fn read_body<'a>(
    function: &mut Function,
    lines: &mut impl Iterator<Item = (usize, &'a str)>,
    dialect: &dyn Dialect,
) {
    let mut is_inline_assembly = false;
    // Its line, and the place of its first member.
    let mut packet = None;
    let mut block = Block { label: "entry".to_owned(), frequency: 1.0, ..Block::default() };
    for (number, line) in lines {
        let (code, comment) = split_comment(line, dialect.syntax().comment);
        let local = code.strip_prefix(dialect.syntax().local_prefix).unwrap_or_default();
        if !dialect.syntax().has_address_map {
            let is_end = comment == "-- End function";
            if is_end || local.starts_with("BB") || (code.is_empty() && comment.starts_with("%bb."))
            {
                let next = Block {
                    label: comment.split(':').next().unwrap_or_default().to_owned(),
                    frequency: 1.0,
                    ..Block::default()
                };
                let ended = std::mem::replace(&mut block, next);
                function.blocks.extend(Some(ended).filter(|ended| !ended.instructions.is_empty()));
            }
            block.frequency =
                loop_depth(comment).map_or(block.frequency, |depth| TRIP_COUNT.powi(depth));
            if is_end {
                function.bounds[1] =
                    function.instructions().last().map_or(number, |last| last.line + 1);
                return;
            }
        }
        if code.is_empty() {
            is_inline_assembly = comment == "APP" || (is_inline_assembly && comment != "NO_APP");
        } else if local.starts_with("func_end") && dialect.syntax().has_address_map {
            function.bounds[1] = number;
            return;
        } else if local.starts_with("BB_END") {
            function.blocks.push(std::mem::take(&mut block));
        } else if let Some(label) = code.strip_suffix(':') {
            if local.starts_with("BB") {
                block.label = label.to_owned();
            }
        } else if dialect.syntax().has_packets && code == "{" {
            packet = Some((number, block.instructions.len()));
        } else if let Some((_, first)) = packet.take_if(|_| code.starts_with('}')) {
            close_packet(&mut block.instructions[first..], code, slot_use(comment), dialect);
        } else if line.starts_with('\t') && !code.starts_with('.') {
            let text =
                code.split('\t').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
            let role = if is_inline_assembly {
                Role::Work
            } else {
                dialect.role(&text, slot_use(comment))
            };
            let shape = FxBuildHasher.hash_one(dialect.shape(&text));
            let registers = dialect.registers(&text, role);
            let line = packet.map_or(number, |packet| packet.0);
            block.instructions.push(Instruction { line, text, role, registers, shape });
        }
    }
}

/// llc has one comment for all the `members`. The braces stay in their text, for people to see.
fn close_packet(members: &mut [Instruction], end: &str, slot: Option<Role>, dialect: &dyn Dialect) {
    for member in members.iter_mut().filter(|_| slot.is_some()) {
        member.role = dialect.role(&member.text, slot);
        member.registers = dialect.registers(&member.text, member.role);
    }
    members.first_mut().into_iter().for_each(|first| first.text.insert_str(0, "{ "));
    members.last_mut().into_iter().for_each(|last| last.text += &format!(" {end}"));
}

/// Reads `in Loop: Header=BB0_1 Depth=2`, and `=>This Loop Header: Depth=2`.
fn loop_depth(comment: &str) -> Option<i32> {
    comment.split_once("Header")?.1.split_once("Depth=")?.1.parse().ok()
}

/// Reads comments such as `8-byte Folded Reload`.
fn slot_use(comment: &str) -> Option<Role> {
    match comment.split_once(' ')?.1 {
        "Spill" => Some(Role::Spill),
        "Reload" => Some(Role::Reload),
        "Folded Spill" | "Folded Reload" => Some(Role::Folded),
        _ => None,
    }
}

/// A quoted symbol may hold the comment's marker.
fn split_comment<'a>(line: &'a str, marker: &str) -> (&'a str, &'a str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (at, character) in line.char_indices() {
        if let Some(comment) = line[at..].strip_prefix(marker).filter(|_| !is_quoted) {
            return (line[..at].trim_ascii(), comment.trim_ascii());
        }
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
    }
    (line.trim_ascii(), "")
}
