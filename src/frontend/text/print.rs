//! Writes MIR by splicing changes into the text that was read, so all else keeps its bytes.

use std::fmt::Display;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Result;
use super::syntax::Function;
use super::syntax::scan::range_in;
use super::syntax::yaml::{Entry, Node};

/// How allocation changes a function.
#[derive(Debug, Default)]
pub struct Changes {
    /// The new body: whole lines, each indented by at least two spaces, as llc prints them.
    pub body: String,
    pub spill_slots: Vec<SpillSlot>,
    /// The new target for each (jump table id, old target block).
    pub jump_targets: FxHashMap<(u32, u32), u32>,
    /// The new place of each call, as (block, instruction index). Entries of `callSites`, which
    /// serve only debug information, are dropped unless their call is here.
    pub moved_calls: FxHashMap<(u32, u32), (u32, u32)>,
    /// Whether llc should follow each value that a `DBG_VALUE` names through moves and spills.
    pub follows_debug_values: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct SpillSlot {
    /// At least [`Function::next_stack_id`].
    pub id: u32,
    pub size: u32,
    pub alignment: u32,
}

/// The function's document with `changes` applied and no trace of its virtual registers.
pub fn function(function: &Function, changes: &Changes) -> Result<String> {
    let mut editor = Editor::new(function);
    editor.drop_virtual_registers()?;
    editor.add_spill_slots(&changes.spill_slots)?;
    editor.retarget_jump_tables(&changes.jump_targets)?;
    editor.move_call_sites(&changes.moved_calls)?;
    if let (true, Ok(field)) =
        (changes.follows_debug_values, function.header.require("debugInstrRef"))
    {
        editor.splice.replace(field.text, "true");
    }
    editor.splice.replace(function.header.require("body")?.text, format!("|\n{}", changes.body));
    Ok(editor.splice.finish())
}

/// An instruction in the pieces of [`super::syntax::Instruction`]. Any but the opcode may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Pieces<'a, T> {
    pub defs: &'a [T],
    pub flags: &'a str,
    pub opcode: &'a str,
    pub operands: &'a [T],
    pub trailing: &'a str,
    pub memory: &'a str,
}

impl<T: Display> Display for Pieces<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, def) in self.defs.iter().enumerate() {
            def.fmt(f)?;
            f.write_str(if index + 1 < self.defs.len() { ", " } else { " = " })?;
        }
        if !self.flags.is_empty() {
            write!(f, "{} ", self.flags)?;
        }
        f.write_str(self.opcode)?;
        let mut separator = " ";
        for operand in self.operands {
            f.write_str(separator)?;
            operand.fmt(f)?;
            separator = ", ";
        }
        if !self.trailing.is_empty() {
            write!(f, "{separator}{}", self.trailing)?;
        }
        if !self.memory.is_empty() {
            f.write_str(" :: ")?;
            f.write_str(self.memory)?;
        }
        Ok(())
    }
}

/// Replacements for disjoint slices of one text, given in any order.
pub struct Splice<'a> {
    text: &'a str,
    replacements: Vec<(Range<usize>, String)>,
}

impl<'a> Splice<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, replacements: Vec::new() }
    }

    /// Replaces `old`, a slice of the text. An empty slice marks a place to insert at.
    pub fn replace(&mut self, old: &str, new: impl Into<String>) {
        self.replacements.push((range_in(self.text, old), new.into()));
    }

    pub fn is_empty(&self) -> bool {
        self.replacements.is_empty()
    }

    /// The new text, in which the replacements end their lines as the old text does.
    pub fn finish(mut self) -> String {
        self.replacements.sort_by_key(|(range, _)| (range.start, range.end));
        let is_crlf = self.text.split('\n').next().is_some_and(|line| line.ends_with('\r'));
        let added: usize = self.replacements.iter().map(|(_, new)| new.len()).sum();
        let removed: usize = self.replacements.iter().map(|(old, _)| old.len()).sum();
        let mut result = String::with_capacity((self.text.len() + added).saturating_sub(removed));
        let mut copied = 0;
        for (range, new) in self.replacements {
            // Only edited input makes two changes meet; the first wins.
            if range.start < copied {
                continue;
            }
            result.push_str(&self.text[copied..range.start]);
            if is_crlf {
                result.push_str(&new.replace("\r\n", "\n").replace('\n', "\r\n"));
            } else {
                result.push_str(&new);
            }
            copied = range.end;
        }
        result + &self.text[copied..]
    }
}

struct Editor<'f, 'a> {
    function: &'f Function<'a>,
    header: &'f Node<'a>,
    splice: Splice<'a>,
}

impl<'f, 'a> Editor<'f, 'a> {
    fn new(function: &'f Function<'a>) -> Self {
        Self { function, header: &function.header, splice: Splice::new(function.document.text) }
    }

    fn drop_virtual_registers(&mut self) -> Result<()> {
        if !self.header.list("registers")?.is_empty() {
            self.set_list("registers", []);
        }
        if self.header.list("liveins")?.iter().any(|entry| entry.string("virtual-reg").is_some()) {
            let registers = self.function.live_ins.iter();
            self.set_list("liveins", registers.map(|name| format!("{{ reg: '${name}' }}")));
        }
        Ok(())
    }

    fn add_spill_slots(&mut self, slots: &[SpillSlot]) -> Result<()> {
        if !slots.is_empty() {
            let old = self.header.list("stack")?.iter().map(|object| object.text.to_owned());
            let new = slots.iter().map(|SpillSlot { id, size, alignment }| {
                format!("{{ id: {id}, type: spill-slot, size: {size}, alignment: {alignment} }}")
            });
            self.set_list("stack", old.chain(new));
        }
        Ok(())
    }

    fn retarget_jump_tables(&mut self, targets: &FxHashMap<(u32, u32), u32>) -> Result<()> {
        let Some(tables) = self.header.get("jumpTable") else { return Ok(()) };
        for (table, entry) in self.function.jump_tables.iter().zip(tables.list("entries")?) {
            for (&old, written) in table.blocks.iter().zip(entry.list("blocks")?) {
                if let Some(new) = targets.get(&(table.id, old)) {
                    self.splice.replace(written.text, format!("'%bb.{new}'"));
                }
            }
        }
        Ok(())
    }

    fn move_call_sites(&mut self, moved: &FxHashMap<(u32, u32), (u32, u32)>) -> Result<()> {
        let sites = self.header.list("callSites")?;
        let mut kept = Vec::new();
        for site in sites {
            let (block, offset) = (site.require("bb")?, site.require("offset")?);
            if let Some(new) = moved.get(&(block.to_number()?, offset.to_number()?)) {
                let mut splice = Splice::new(site.text);
                splice.replace(block.text, new.0.to_string());
                splice.replace(offset.text, new.1.to_string());
                kept.push(splice.finish());
            }
        }
        if !sites.is_empty() {
            self.set_list("callSites", kept);
        }
        Ok(())
    }

    /// Gives the top-level `key` these items, and adds the key if it was omitted.
    fn set_list(&mut self, key: &str, items: impl IntoIterator<Item = String>) {
        let entry = self.header.entry(key);
        let margin = " ".repeat(self.column(self.header.text));
        // An item in block style spans lines that line up with its first, so it must not shift.
        let first = self.header.list(key).ok().and_then(<[_]>::first);
        let block_item = first.filter(|item| !item.text.starts_with('{'));
        let column = block_item.map_or(margin.len() + 4, |item| self.column(item.text));
        let mut list = String::new();
        for item in items {
            list += &format!("\n{:>column$}{item}", "- ");
        }
        let list = if list.is_empty() { "       []" } else { &list };
        match entry {
            Some(entry) => self.splice.replace(self.span(entry), format!("{key}:{list}")),
            None => {
                let last = self.header.entries().last().map_or(self.header.text, |entry| entry.key);
                self.splice.replace(&last[..0], format!("{key}:{list}\n{margin}"));
            }
        }
    }

    /// The text from an entry's key to the end of its value.
    fn span(&self, entry: &Entry<'a>) -> &'a str {
        let text = self.function.document.text;
        &text[range_in(text, entry.key).start..range_in(text, entry.value.text).end]
    }

    fn column(&self, part: &str) -> usize {
        let text = self.function.document.text;
        let before = &text[..range_in(text, part).start];
        before.len() - before.rfind('\n').map_or(0, |newline| newline + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frontend::text::syntax::Module;

    fn edited(text: &str, changes: &Changes) -> String {
        let module = Module::split(text).unwrap();
        function(&module.parse(module.documents[0]).unwrap(), changes).unwrap()
    }

    fn one_slot(id: u32) -> Changes {
        let spill_slots = vec![SpillSlot { id, size: 8, alignment: 8 }];
        Changes { body: "  bb.0:\n    RET 0\n".into(), spill_slots, ..Changes::default() }
    }

    #[test]
    fn edits_touch_only_their_own_fields() {
        let before = "\
name:   f  # stays
registers:
  - { id: 0, class: gr32 }
liveins: [ { reg: '$edi', virtual-reg: '%0' } ]
stack:
- id: 0
  size: 4
callSites:
  - { bb: 0, offset: 1, fwdArgRegs: [] }
  - { bb: 0, offset: 2, fwdArgRegs: [] }
jumpTable:
  entries:
    - id: 0
      blocks: [ '%bb.0', '%bb.1' ]
body: |
  bb.0:
  bb.1:
# so does this
";
        let after = "\
name:   f  # stays
registers:       []
liveins:
  - { reg: '$edi' }
stack:
- id: 0
  size: 4
- { id: 1, type: spill-slot, size: 8, alignment: 8 }
callSites:
  - { bb: 3, offset: 4, fwdArgRegs: [] }
jumpTable:
  entries:
    - id: 0
      blocks: [ '%bb.0', '%bb.7' ]
body: |
  bb.0:
    RET 0
# so does this
";
        let mut changes = one_slot(1);
        changes.jump_targets.insert((0, 1), 7);
        changes.moved_calls.insert((0, 2), (3, 4));
        assert_eq!(edited(before, &changes), after);
        assert_eq!(edited(&before.replace('\n', "\r\n"), &changes), after.replace('\n', "\r\n"));
    }

    #[test]
    fn an_omitted_stack_is_added() {
        assert_eq!(
            edited("name: f\nbody: |\n  bb.0:\n", &one_slot(0)),
            "name: f\nstack:\n  - { id: 0, type: spill-slot, size: 8, alignment: 8 }\n\
             body: |\n  bb.0:\n    RET 0\n"
        );
    }

    #[test]
    fn an_instruction_prints_as_it_was_read() {
        for line in [
            "RET",
            "NOOP debug-location !3",
            "%0:gr32, dead $eax = nuw nsw OP %0, 1, debug-location !3 :: (load (s32)), (store (s8))",
        ] {
            let text = format!("name: f\nbody: |\n  bb.0:\n    {line}\n");
            let module = Module::split(&text).unwrap();
            let function = module.parse(module.documents[0]).unwrap();
            let read = &function.blocks[0].instructions[0];
            let texts: Vec<_> = read.operands.iter().map(|operand| operand.text).collect();
            let (defs, operands) = texts.split_at(read.leading_defs);
            let (flags, opcode, trailing) = (read.flags, read.opcode, read.trailing);
            let pieces = Pieces { defs, flags, opcode, operands, trailing, memory: read.memory };
            assert_eq!(pieces.to_string(), line);
        }
    }
}
