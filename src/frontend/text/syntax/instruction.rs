//! One line of a block: `defs = flags OPCODE operands, trailing :: memory operands`.

use super::registers::RegisterTable;
use super::scan::{self, Punctuation, take_identifier};
use super::{Operand, OperandKind};
use crate::frontend::text::{Error, Result};

#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    pub line: u32,
    /// As written, without indentation, comment, or the `{` that opens a bundle.
    pub text: &'a str,
    /// The words before the opcode: `frame-setup`, `nuw nsw`, or nothing.
    pub flags: &'a str,
    pub opcode: &'a str,
    /// In `MachineInstr` order, so those before the `=` come first.
    pub operands: Vec<Operand<'a>>,
    /// How many operands stand before the `=`.
    pub leading_defs: usize,
    /// `debug-instr-number 2, debug-location !9` and the like, or nothing.
    pub trailing: &'a str,
    /// What follows the `::`, or nothing. [`scan::split_list`] separates the operands.
    pub memory: &'a str,
    pub bundling: Bundling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bundling {
    Alone,
    /// Followed by `{`.
    Head,
    /// Between the braces.
    Inside,
}

impl<'a> Instruction<'a> {
    pub(super) fn parse(
        text: &'a str,
        line: u32,
        bundling: Bundling,
        table: &mut RegisterTable<'a>,
    ) -> Result<Self> {
        let (defs, rest, memory) = split_sections(text).map_err(|cause| {
            Error::malformed(line, format!("{cause} in `{}`", scan::excerpt(text))).at(text)
        })?;
        let (flags, opcode, arguments) = split_opcode(rest).ok_or_else(|| {
            Error::malformed(line, format!("expected an opcode in `{}`", scan::excerpt(text)))
                .at(rest)
        })?;

        let mut operands = Vec::with_capacity(8);
        for def in scan::split_list(defs) {
            let mut operand = Operand::parse(def, line, table)?;
            let OperandKind::Register(register) = &mut operand.kind else {
                let cause =
                    format!("`{}` stands before `=` but is no register", scan::excerpt(def));
                return Err(Error::malformed(line, cause).at(def));
            };
            register.flags.def = true;
            operands.push(operand);
        }
        let leading_defs = operands.len();

        let mut trailing = "";
        for item in scan::split_list(arguments) {
            if is_trailing(item) {
                trailing = &arguments[scan::range_in(arguments, item).start..];
                break;
            }
            operands.push(match opcode {
                // A directive such as `offset $rbx, -16` follows a grammar of its own.
                "CFI_INSTRUCTION" => Operand { text: item, kind: OperandKind::Other },
                _ => Operand::parse(item, line, table)?,
            });
        }
        Ok(Self { line, text, flags, opcode, operands, leading_defs, trailing, memory, bundling })
    }

    /// The value of a trailing attribute: `!9` for `debug-location`.
    pub fn attribute(&self, key: &str) -> Option<&'a str> {
        let mut attributes = scan::split_list(self.trailing).map(take_identifier);
        attributes.find(|&(word, _)| word == key).map(|(_, value)| value.trim_ascii())
    }

    /// Whether this only describes variables or labels to a debugger.
    pub fn is_debug(&self) -> bool {
        self.opcode.starts_with("DBG_")
    }
}

/// Cuts at `=` and `::`.
fn split_sections(text: &str) -> std::result::Result<(&str, &str, &str), &'static str> {
    let (mut equals, mut colons) = (None, None);
    let mut punctuation = Punctuation::new(text);
    for (at, byte) in punctuation.by_ref() {
        match byte {
            b'=' if equals.or(colons).is_none() => equals = Some(at),
            b':' if colons.is_none() && text[at..].starts_with("::") => colons = Some(at),
            b')' => return Err("unmatched `)`"),
            _ => {}
        }
    }
    if punctuation.is_unclosed() {
        return Err("unclosed quote, comment or parenthesis");
    }
    let memory = colons.map_or("", |at| text[at + 2..].trim_ascii());
    if colons.is_some() && !(memory.starts_with('(') && memory.ends_with(')')) {
        return Err("expected memory operands after `::`");
    }
    let rest = &text[equals.map_or(0, |at| at + 1)..colons.unwrap_or(text.len())];
    Ok((&text[..equals.unwrap_or(0)], rest.trim_ascii(), memory))
}

/// Cuts `nuw nsw ADD32rr %0, %1` into flags, opcode and arguments.
fn split_opcode(text: &str) -> Option<(&str, &str, &str)> {
    let mut rest = text;
    loop {
        let (word, after) = take_identifier(rest);
        if !is_flag(word) {
            let flags = text[..text.len() - rest.len()].trim_ascii_end();
            let is_opcode = word.starts_with(|c: char| c.is_ascii_alphabetic())
                && after.bytes().next().is_none_or(|byte| byte.is_ascii_whitespace());
            return is_opcode.then_some((flags, word, after.trim_ascii_start()));
        }
        rest = after.trim_ascii_start();
    }
}

#[rustfmt::skip]
fn is_flag(word: &str) -> bool {
    matches!(
        word,
        "frame-setup" | "frame-destroy" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn"
            | "reassoc" | "nuw" | "nsw" | "nusw" | "exact" | "nneg" | "disjoint" | "nofpexcept"
            | "nomerge" | "unpredictable" | "noconvergent" | "samesign" | "inbounds"
    )
}

#[rustfmt::skip]
fn is_trailing(item: &str) -> bool {
    matches!(
        take_identifier(item).0,
        "pre-instr-symbol" | "post-instr-symbol" | "heap-alloc-marker" | "pcsections" | "mmra"
            | "cfi-type" | "debug-instr-number" | "debug-location"
    )
}
