//! Rewrites what llc prints but cannot read back, or reads back only slowly.
//!
//! Repairs work on a function's final text, so they serve functions left to greedy too. They
//! change no instruction's meaning.

use std::borrow::Cow;
use std::collections::BTreeMap;

use memchr::{memchr_iter, memmem};

use super::ident;
use super::print::Splice;
use super::syntax::Module;
use super::syntax::scan::{range_in, take_number, take_parenthesised};
use crate::frontend::target::Architecture;

const EXPRESSION: &str = "!DIExpression";

/// The repairs for one module.
pub struct Repairs<'a> {
    /// A metadata number for each inline `!DIExpression(...)`. To parse one, llc copies its table of
    /// all numbered metadata, which makes a module with debug information twelve times slower.
    expressions: BTreeMap<&'a str, u32>,
    architecture: Architecture,
}

impl<'a> Repairs<'a> {
    pub fn new(module: &Module<'a>, architecture: Architecture) -> Self {
        let mut expressions = BTreeMap::new();
        if module.ir.is_from_llc() {
            let texts = module.documents.iter().map(|document| document.text);
            expressions.extend(texts.flat_map(inline_expressions).map(|text| (text, 0)));
        }
        if !expressions.is_empty() {
            let numbers = first_free_metadata_number(module.text)..=u32::MAX;
            expressions = expressions.into_keys().zip(numbers).collect();
        }
        Self { expressions, architecture }
    }

    /// Appends to the IR module the metadata that the repairs refer to, and `ident`. A file without
    /// IR gets none, since llc makes up its functions only as long as there is no IR at all.
    pub fn add_metadata(&self, module: &Module, ident: Option<&str>, splice: &mut Splice) {
        let Some((margin, end)) = module.ir.margin_and_end() else { return };
        let mut lines = Vec::from_iter(
            self.expressions.iter().map(|(text, number)| format!("!{number} = {text}")),
        );
        if let Some(ident) = ident {
            let number = match self.expressions.values().max() {
                Some(last) => last.saturating_add(1),
                None => first_free_metadata_number(module.text),
            };
            lines.extend(ident::definition(number, ident));
        }
        splice
            .replace(end, String::from_iter(lines.iter().map(|line| format!("{margin}{line}\n"))));
    }

    pub fn function<'t>(&self, text: Cow<'t, str>) -> Cow<'t, str> {
        let mut splice = Splice::new(&text);
        make_readable(&text, &mut splice);
        pin_local_block(&text, &mut splice);
        if self.architecture == Architecture::I686 {
            clamp_argument_alignment(&text, &mut splice);
        }
        for expression in inline_expressions(&text) {
            if let Some(number) = self.expressions.get(expression) {
                splice.replace(expression, format!("!{number}"));
            }
        }
        if splice.is_empty() { text } else { Cow::Owned(splice.finish()) }
    }
}

/// The repairs without which llc cannot parse a function. They leave each line where it is.
pub fn make_readable(text: &str, splice: &mut Splice) {
    keep_first_variable(text, splice);
    spell_out_constants(text, splice);
    drop_unnumbered_metadata(text, splice);
}

/// Where stack colouring merged slots, llc glues their variables into one field: `'!1!2'`.
fn keep_first_variable(text: &str, splice: &mut Splice) {
    for rest in starting_with(text, " debug-info-") {
        let field = first_line(rest).split_once(": '!").and_then(|(_, rest)| rest.split_once('\''));
        let Some((nodes, _)) = field else { continue };
        // The first node is a number, or a name with arguments that may hold more `!`s.
        let others = match nodes.find(['!', '(']).map(|end| &nodes[end..]) {
            Some(rest) => take_parenthesised(rest).map_or(rest, |(_, others)| others),
            None => "",
        };
        if !others.is_empty() {
            splice.replace(others, "");
        }
    }
}

/// The constant pool's parser lacks `zeroinitializer` and `poison`, but takes `null` for any type.
fn spell_out_constants(text: &str, splice: &mut Splice) {
    let body = starting_with(text, "\nbody:").next().unwrap_or_default();
    for field in starting_with(&text[..text.len() - body.len()], " value: ").map(first_line) {
        let value = field.split('\'').nth(1).unwrap_or(field);
        for (unreadable, readable) in [(" zeroinitializer", " null"), (" poison", " undef")] {
            if let Some(kind) = value.strip_suffix(unreadable) {
                splice.replace(&value[kind.len()..], readable);
            }
        }
    }
}

/// Metadata that only a memory operand still holds is printed as an address: `!range <0x55d0>`.
/// It is a hint, so it can go.
fn drop_unnumbered_metadata(text: &str, splice: &mut Splice) {
    for address in starting_with(text, " <0x") {
        let start = range_in(text, address).start;
        let line = line_before(text, address);
        let hints = [", !range", ", !tbaa", ", !alias.scope", ", !noalias"];
        let hint = hints.iter().find(|&hint| line.ends_with(hint) && line.contains(" :: ("));
        if let (Some(hint), Some(end)) = (hint, first_line(address).find('>')) {
            splice.replace(&text[start - hint.len()..=start + end], "");
        }
    }
}

/// Before allocation LLVM may lay out the local objects as a block, and reach one from the address
/// of another. The text keeps the offsets, but a resumed llc ignores them and lays the objects out
/// again, in the same order. Two unused objects in front make that come out the same: one to fill
/// any gap among the saved registers, and one to give the block its alignment.
fn pin_local_block(text: &str, splice: &mut Splice) {
    let Some(stack) = section(text, "\nstack:") else { return };
    let numbers = |key| {
        starting_with(stack, key)
            .filter_map(move |rest| take_number(rest[key.len()..].trim_ascii_start()))
    };
    let first = starting_with(stack, "- { id:").next();
    let Some(first) = first.filter(|_| starting_with(stack, " local-offset:").count() > 1) else {
        return;
    };
    let id = numbers("{ id:").map(|(id, _)| id).max().unwrap_or(0).saturating_add(1);
    let alignment = numbers(" alignment:").map(|(alignment, _)| alignment).max().unwrap_or(1);
    let margin = line_before(text, first);
    let fillers = [(id, 8), (id.saturating_add(1), alignment)]
        .map(|(id, size)| format!("- {{ id: {id}, size: {size}, alignment: {size} }}\n{margin}"));
    splice.replace(&first[..0], fillers.concat());
}

/// llc takes the alignment of an incoming argument for one that the frame needs, and a leaf function
/// then moves the stack pointer for nothing.
fn clamp_argument_alignment(text: &str, splice: &mut Splice) {
    for field in
        section(text, "\nfixedStack:").into_iter().flat_map(|s| starting_with(s, " alignment: "))
    {
        let digits = &field[" alignment: ".len()..];
        if let Some((5.., rest)) = take_number(digits) {
            splice.replace(&digits[..digits.len() - rest.len()], "4");
        }
    }
}

/// The indented lines under a key of the function's header.
fn section<'t>(text: &'t str, key: &'static str) -> Option<&'t str> {
    let rest = &starting_with(text, key).next()?[key.len()..];
    let mut ends =
        starting_with(rest, "\n").filter(|next| next[1..].starts_with(char::is_alphabetic));
    Some(&rest[..rest.len() - ends.next().map_or(0, str::len)])
}

/// Every `!DIExpression(...)` that is an operand of a debug instruction.
fn inline_expressions(text: &str) -> impl Iterator<Item = &str> {
    starting_with(text, EXPRESSION).filter_map(move |rest| {
        let (_, after) = take_parenthesised(&first_line(rest)[EXPRESSION.len()..])?;
        let is_operand = line_before(text, rest).trim_ascii_start().starts_with("DBG_");
        is_operand.then(|| &rest[..range_in(rest, after).start])
    })
}

/// Functions define metadata too, numbered on from the IR module's, so this reads the whole file.
fn first_free_metadata_number(text: &str) -> u32 {
    let numbers = memchr_iter(b'!', text.as_bytes()).filter_map(|at| take_number(&text[at + 1..]));
    let definitions = numbers.filter(|(_, rest)| {
        let value = rest.trim_ascii_start().strip_prefix('=').map(str::trim_ascii_start);
        value.is_some_and(|value| value.starts_with('!') || value.starts_with("distinct"))
    });
    definitions.map(|(number, _)| number.saturating_add(1)).max().unwrap_or(0)
}

/// The rest of `text` from each place where `needle` occurs.
fn starting_with<'t>(text: &'t str, needle: &'static str) -> impl Iterator<Item = &'t str> {
    memmem::find_iter(text.as_bytes(), needle).map(move |start| &text[start..])
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or(text)
}

/// What precedes `part`, a slice of `text`, on its line.
fn line_before<'t>(text: &'t str, part: &str) -> &'t str {
    let before = &text[..range_in(text, part).start];
    before.rsplit_once('\n').map_or(before, |(_, line)| line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repaired(text: &str) -> Cow<'_, str> {
        Repairs { expressions: BTreeMap::new(), architecture: Architecture::I686 }
            .function(text.into())
    }

    #[test]
    fn unreadable_text_is_rewritten() {
        for (before, after) in [
            (" debug-info-variable: '!29!35',", " debug-info-variable: '!29',"),
            (" debug-info-expression: '!E(1)!E()' }", " debug-info-expression: '!E(1)' }"),
            (" debug-info-location: '!L(scope: !3)!4'", " debug-info-location: '!L(scope: !3)'"),
            (" value: '<4 x i32> zeroinitializer'\n", " value: '<4 x i32> null'\n"),
            (" value: float poison\r\n", " value: float undef\r\n"),
            (
                "\nfixedStack:\n  - { alignment: 16 }\nbody:",
                "\nfixedStack:\n  - { alignment: 4 }\nbody:",
            ),
            ("X :: (load (s8), !range <0x55d0>, !tbaa !1)", "X :: (load (s8), !tbaa !1)"),
        ] {
            assert_eq!(repaired(before), after);
        }
    }

    #[test]
    fn readable_text_is_kept() {
        for text in [
            " debug-info-variable: '', debug-info-location: '!L(scope: !3)'",
            " value: '{ i32, <2 x i8> } { i32 1, <2 x i8> zeroinitializer }'",
            "\nbody: |\n INLINEASM &\"# value: 'i1 poison', !range <0x1>\", 1",
        ] {
            assert_eq!(repaired(text), text);
        }
    }

    #[test]
    fn expressions_get_numbers_above_those_of_machine_metadata() {
        let text = "--- |\n  ; ModuleID = 'm'\n  define void @f() { ret void }\n  !4 = !{}\n...\n\
                    ---\nname: f\nmachineMetadataNodes: [ '!7 = distinct !{!7}' ]\nbody: |\n  \
                    bb.0:\n    DBG_VALUE $eax, $noreg, !4, !DIExpression(DW_OP_deref), x\n...\n";
        let module = Module::split(text).unwrap();
        let repairs = Repairs::new(&module, Architecture::X86_64);
        let mut splice = Splice::new(text);
        repairs.add_metadata(&module, Some("é\"\n"), &mut splice);
        let added = "!4 = !{}\n  !8 = !DIExpression(DW_OP_deref)\n  !llvm.ident = !{!9}\n  \
                     !9 = !{!\"\\C3\\A9\\22\\0A\"}\n...";
        assert!(splice.finish().contains(added));
        assert!(repairs.function(module.documents[0].text.into()).contains("!4, !8, x\n"));
    }
}
