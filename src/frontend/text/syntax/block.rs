//! A function's body: basic blocks with their successors, live-in registers and instructions.

use super::registers::RegisterTable;
use super::scan::{self, take_identifier, take_number, take_parenthesised};
use super::{Bundling, Instruction};
use crate::frontend::text::{Error, Result};

#[derive(Clone, Debug)]
pub struct Block<'a> {
    pub number: u32,
    pub line: u32,
    /// The header's list in parentheses: `%ir-block.4`, `landing-pad`, `align 16`.
    pub attributes: Vec<&'a str>,
    /// `None` if omitted. LLVM then takes every block that an operand names, and the next block
    /// unless the last instruction is a barrier.
    pub successors: Option<Vec<Successor>>,
    /// Physical registers, without the `$` and without any lane mask.
    pub live_ins: Vec<&'a str>,
    pub instructions: Vec<Instruction<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Successor {
    pub block: u32,
    /// A weight, which llc normalises so that a block's add up to 2^31.
    pub probability: Option<u32>,
}

impl<'a> Block<'a> {
    /// The rest of the header attribute that starts with `key`: `16` for `align`.
    pub fn attribute(&self, key: &str) -> Option<&'a str> {
        let mut attributes = self.attributes.iter().map(|text| take_identifier(text));
        attributes.find(|&(word, _)| word == key).map(|(_, value)| value.trim_ascii())
    }

    fn from_header(text: &'a str, line: u32) -> Option<Self> {
        let header = text.strip_suffix(':')?.trim_ascii_end();
        let (number, rest) = take_number(header.strip_prefix("bb.")?)?;
        let attributes = match rest.find('(') {
            Some(start) => scan::split_list(take_parenthesised(&rest[start..])?.0).collect(),
            None => Vec::new(),
        };
        let (live_ins, instructions) = (Vec::new(), Vec::new());
        Some(Self { number, line, attributes, successors: None, live_ins, instructions })
    }
}

impl Successor {
    fn parse(text: &str) -> Option<Self> {
        let (block, rest) = take_number(text.strip_prefix("%bb.")?)?;
        let probability = match take_identifier(rest).1.trim_ascii() {
            "" => None,
            weight => {
                let weight = weight.strip_prefix('(')?.strip_suffix(')')?.trim_ascii();
                let (digits, radix) = weight.strip_prefix("0x").map_or((weight, 10), |d| (d, 16));
                Some(u32::from_str_radix(digits, radix).ok()?)
            }
        };
        Some(Self { block, probability })
    }
}

/// Parses `body`, whose first line is line `first_line` of the file.
pub(super) fn parse_body<'a>(
    body: &'a str,
    first_line: u32,
    table: &mut RegisterTable<'a>,
) -> Result<Vec<Block<'a>>> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut open_bundle = None;
    for (line, text) in (first_line..).zip(body.lines().map(scan::strip_comment)) {
        let expected = |what: &str, found: &str| {
            Error::malformed(line, format!("expected {what}, found `{}`", scan::excerpt(found)))
                .at(found)
        };
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        if text.starts_with("bb.") && open_bundle.is_none() {
            blocks.push(Block::from_header(text, line).ok_or_else(|| expected("`bb.N:`", text))?);
            continue;
        }
        let block = blocks.last_mut().ok_or_else(|| expected("`bb.0:`", text))?;
        if let Some(list) = text.strip_prefix("successors:") {
            let successors = block.successors.get_or_insert_default();
            for item in scan::split_list(list) {
                successors.push(Successor::parse(item).ok_or_else(|| expected("a block", item))?);
            }
        } else if let Some(list) = text.strip_prefix("liveins:") {
            for item in scan::split_list(list) {
                block.live_ins.push(live_in(item).ok_or_else(|| expected("a register", item))?);
            }
        } else if text == "}" {
            open_bundle.take().ok_or_else(|| expected("an instruction", text))?;
        } else {
            let (text, bundling) = match text.strip_suffix('{') {
                _ if open_bundle.is_some() => (text, Bundling::Inside),
                Some(head) => (head.trim_ascii_end(), Bundling::Head),
                None => (text, Bundling::Alone),
            };
            if bundling == Bundling::Head {
                open_bundle = Some(line);
            }
            block.instructions.push(Instruction::parse(text, line, bundling, table)?);
        }
    }
    match open_bundle {
        Some(line) => Err(Error::malformed(line, "this bundle has no closing `}`")),
        None => Ok(blocks),
    }
}

fn live_in(text: &str) -> Option<&str> {
    let (name, lane_mask) = take_identifier(text.strip_prefix('$')?);
    (!name.is_empty() && (lane_mask.is_empty() || lane_mask.starts_with(':'))).then_some(name)
}
