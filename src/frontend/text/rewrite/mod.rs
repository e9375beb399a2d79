//! Writes a [`Rewrite`] into MIR.
//!
//! The body is rewritten line by line, so that comments, layout and every instruction that the
//! allocation does not touch come out as they went in.

mod debug;
mod edit;

use std::fmt::Write;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::print::{self, Changes, SpillSlot};
use super::syntax::{self, scan::strip_comment};
use super::{Described, Result};
use crate::frontend::edits::{Code, Edit, Rewrite, SplitEdge};
use crate::frontend::machine_function::InstructionFlags;
use crate::regalloc::problem::Inst;
use edit::EditPrinter;

/// Returns the function's new document.
pub fn rewrite(described: &Described, rewrite: &Rewrite) -> Result<String> {
    let function = described.syntax;
    let body = function.header.require("body")?;
    let lines: Vec<&str> = body.literal()?.lines().collect();
    let start_of = |block: &syntax::Block| (block.line - body.line - 1) as usize;

    let first_slot = function.next_stack_id();
    let slots = (first_slot..).zip(&rewrite.slots);
    let changes = Changes {
        follows_debug_values: described.target.conventions.can_follow_debug_values
            && !described.function.debug_uses.is_empty(),
        spill_slots: slots
            .map(|(id, slot)| SpillSlot { id, size: slot.size, alignment: slot.alignment })
            .collect(),
        ..Changes::default()
    };
    let mut rewriter = Rewriter {
        described,
        rewrite,
        first_slot,
        margin: indentation(lines[start_of(&function.blocks[0])]),
        next_inst: 0,
        next_debug_use: 0,
        changes,
    };
    for line in &lines[..start_of(&function.blocks[0])] {
        rewriter.copy(line);
    }
    let first_new_block = function.blocks.iter().map(|block| block.number + 1).max().unwrap_or(0);
    let split: Vec<(&SplitEdge, u32)> = rewrite.split_edges.iter().zip(first_new_block..).collect();
    let mut later = &split[..];
    for (block, code) in rewrite.blocks.iter().enumerate() {
        let own;
        (own, later) = later.split_at(later.partition_point(|(edge, _)| edge.from == block));
        let redirects = own.iter().map(|&(edge, number)| (function.blocks[edge.to].number, number));
        let end = function.blocks.get(block + 1).map_or(lines.len(), start_of);
        rewriter.block(
            block,
            code,
            &redirects.collect(),
            &lines[start_of(&function.blocks[block])..end],
        );
        for &(edge, number) in own.iter().filter(|(edge, _)| edge.route.falls_through) {
            rewriter.edge(edge, number);
        }
    }
    // Where these stand does not matter: llc lays the blocks out afterwards.
    for &(edge, number) in split.iter().filter(|(edge, _)| !edge.route.falls_through) {
        rewriter.edge(edge, number);
    }
    print::function(function, &rewriter.changes)
}

/// By the number of a successor: that of the block which splits the edge to it.
type Redirects = FxHashMap<u32, u32>;

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_ascii_start().len()]
}

struct Rewriter<'a> {
    described: &'a Described<'a>,
    rewrite: &'a Rewrite,
    first_slot: u32,
    /// What stands before a block's header.
    margin: &'a str,
    next_inst: usize,
    next_debug_use: usize,
    changes: Changes,
}

impl<'a> Rewriter<'a> {
    /// Rewrites `lines`, which run from the block's header to the next block's.
    fn block(&mut self, block: usize, code: &Code, redirects: &Redirects, lines: &[&str]) {
        let (described, text) = (self.described, &self.described.syntax.blocks[block]);
        let printer = self.printer(redirects);
        let mut edits = code.edits.iter().peekable();
        let mut copied = self.preamble(block, code, redirects, lines);
        let mut offset = u32::from(block == 0 && self.pin_frame(false));
        for (old_offset, instruction) in (0..).zip(&text.instructions) {
            let at = (instruction.line - text.line) as usize;
            lines[copied..at].iter().for_each(|line| self.copy(line));
            copied = at + 1;
            let new = if instruction.is_debug() {
                self.debug_instruction(instruction)
            } else {
                while let Some(new) = edits.peek().and_then(|edit| printer.inserted(edit)) {
                    edits.next();
                    self.line(new);
                    offset += 1;
                }
                let inst = Inst::new(self.next_inst);
                self.next_inst += 1;
                let source = described.instruction(inst);
                offset += u32::from(source.has(InstructionFlags::RETURN) && self.pin_frame(true));
                if !source.masks.is_empty() {
                    self.changes
                        .moved_calls
                        .insert((text.number, old_offset), (text.number, offset));
                }
                match edits.next() {
                    Some(Edit::Keep(kept)) => Some(printer.kept(inst, kept)),
                    _ => None,
                }
            };
            if let Some(new) = new {
                let old = syntax::scan::range_in(lines[at], instruction.text);
                self.changes.body.extend([
                    &lines[at][..old.start],
                    &new,
                    &lines[at][old.end..],
                    "\n",
                ]);
                offset += 1;
            }
        }
        edits.filter_map(|edit| printer.inserted(edit)).for_each(|new| self.line(new));
        lines[copied..].iter().for_each(|line| self.copy(line));
    }

    /// Rewrites what precedes the block's instructions, and returns how many of `lines` that is.
    fn preamble(
        &mut self,
        block: usize,
        code: &Code,
        redirects: &Redirects,
        lines: &[&str],
    ) -> usize {
        let (described, blocks) = (self.described, &self.described.syntax.blocks);
        let text = &blocks[block];
        // Once blocks are appended, the last one can no longer leave its successors to be guessed.
        let is_followed = block + 1 == blocks.len() && !self.rewrite.split_edges.is_empty();
        let number = |to: usize| *redirects.get(&blocks[to].number).unwrap_or(&blocks[to].number);
        let new_successors =
            (!redirects.is_empty() || is_followed).then(|| described.successor_list(block, number));
        let gains_live_ins =
            code.live_ins.iter().any(|&reg| !text.live_ins.contains(&described.target.name(reg)));
        let new_live_ins = self.live_in_list(code, text).filter(|_| gains_live_ins);

        let line_at = |line: u32| (line - text.line) as usize;
        let is_list = |line: &str, key| strip_comment(line).starts_with(key);
        let last_list = lines
            .iter()
            .rposition(|line| is_list(line, "successors:") || is_list(line, "liveins:"));
        let preamble_end = text
            .instructions
            .first()
            .map_or(last_list.unwrap_or(0) + 1, |first| line_at(first.line));
        let mut preamble = lines[..preamble_end].iter().peekable();
        preamble.next().inspect(|header| self.copy(header));
        for (key, new) in [("successors:", &new_successors), ("liveins:", &new_live_ins)] {
            match new {
                Some(list) => self.line(format_args!("{key}{list}")),
                None => {
                    _ = preamble.next_if(|line| is_list(line, key)).inspect(|line| self.copy(line))
                }
            }
        }
        for line in preamble {
            let replaced = |key, new: &Option<String>| new.is_some() && is_list(line, key);
            if !replaced("successors:", &new_successors) && !replaced("liveins:", &new_live_ins) {
                self.copy(line);
            }
        }
        preamble_end
    }

    fn printer<'p>(&self, redirects: &'p Redirects) -> EditPrinter<'p>
    where
        'a: 'p,
    {
        let Self { described, rewrite, first_slot, .. } = *self;
        EditPrinter { described, remats: &rewrite.remats, first_slot, redirects }
    }

    /// Shrink-wrapping leaves the frame around any use of the stack pointer. Returns whether a line
    /// was needed.
    fn pin_frame(&mut self, is_at_return: bool) -> bool {
        let Some(pin) = &self.rewrite.frame_pin else { return false };
        let target = self.described.target;
        let saves = pin.saves.iter().filter(|_| is_at_return);
        let saves: String =
            saves.map(|&reg| format!(", implicit-def dead ${}", target.name(reg))).collect();
        let stack_pointer = target.conventions.stack_pointer;
        self.line(format_args!("KILL implicit ${stack_pointer}{saves}"));
        true
    }

    /// Writes the block, numbered `number`, that splits `edge`.
    fn edge(&mut self, edge: &SplitEdge, number: u32) {
        let Described { syntax, target, .. } = self.described;
        let to = &syntax.blocks[edge.to];
        // An edge inside a call sequence carries the size of that call's frame.
        let frame = to
            .attribute("call-frame-size")
            .map_or(String::new(), |size| format!(" (call-frame-size {size})"));
        self.copy(&format!("{}bb.{number}{frame}:", self.margin));
        self.line(format_args!("successors: %bb.{}(0x80000000)", to.number));
        if let Some(list) = self.live_in_list(&edge.code, to) {
            self.line(format_args!("liveins:{list}"));
        }
        let redirects = Redirects::default();
        let printer = self.printer(&redirects);
        edge.code
            .edits
            .iter()
            .filter_map(|edit| printer.inserted(edit))
            .for_each(|new| self.line(new));
        self.line(format_args!("{} %bb.{}", target.conventions.jump, to.number));
        self.copy(self.margin);
        if edge.route.by_jump_table {
            let tables = syntax.jump_tables.iter();
            self.changes.jump_targets.extend(tables.map(|table| ((table.id, to.number), number)));
        }
    }

    /// The fixed registers that `text` lists and those that hold variables, if there are any.
    fn live_in_list(&self, code: &Code, text: &syntax::Block) -> Option<String> {
        let added = code.live_ins.iter().map(|&reg| self.described.target.name(reg));
        let mut list = String::new();
        for name in
            text.live_ins.iter().copied().chain(added.filter(|name| !text.live_ins.contains(name)))
        {
            list.extend([if list.is_empty() { " $" } else { ", $" }, name]);
        }
        (!list.is_empty()).then_some(list)
    }

    fn copy(&mut self, line: &str) {
        self.changes.body.extend([line, "\n"]);
    }

    /// Adds a line inside a block.
    fn line(&mut self, text: impl std::fmt::Display) {
        let _infallible = writeln!(self.changes.body, "{}  {text}", self.margin);
    }
}
