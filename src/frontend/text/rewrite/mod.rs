//! From an allocation back to MIR.
//!
//! The body is rewritten line by line, so that comments, layout and every instruction that the
//! allocation does not touch come out as they went in.

mod debug;
mod step;

use std::fmt::Write;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::Result;
use super::lower::Lowered;
use super::print::{Edits, SpillSlot};
use super::syntax::{self, scan::strip_comment};
use crate::frontend::Whereabouts;
use crate::frontend::frame_code::FramePin;
use crate::frontend::liveness::RegisterLiveness;
use crate::frontend::target::description::InstructionFlags;
use crate::regalloc::check::Proved;
use crate::regalloc::problem::{Allocation, Block, Edge, Reg, Site};
use step::StepPrinter;

pub fn edits(lowered: &Lowered, proved: &Proved) -> Result<Edits> {
    let (function, allocation) = (lowered.function, proved.allocation());
    let body = function.header.require("body")?;
    let lines: Vec<&str> = body.literal()?.lines().collect();
    let index_of = |line: u32| (line - body.line - 1) as usize;

    let first_new_block = function.blocks.iter().map(|block| block.number + 1).max().unwrap_or(0);
    let split = allocation.edges.iter().filter(|(_, steps)| !steps.is_empty());
    let first_slot = function.next_stack_id();
    let mut rewriter = Rewriter {
        lowered,
        proved,
        allocation,
        liveness: RegisterLiveness::of(&lowered.problem, allocation),
        new_blocks: split.map(|(edge, _)| edge).zip(first_new_block..).collect(),
        first_slot,
        frame_pin: lowered.frame_code.pin(&lowered.problem, proved, !function.stack.is_empty()),
        margin: indentation(lines[index_of(function.blocks[0].line)]),
        edits: Edits::default(),
    };
    rewriter.edits.follows_debug_values = lowered.target.conventions.can_follow_debug_values()
        && function.blocks.iter().any(debug::asks_for_places);
    rewriter.edits.spill_slots = (first_slot..)
        .zip(allocation.slots.values())
        .map(|(id, slot)| SpillSlot { id, size: slot.size, alignment: slot.alignment })
        .collect();

    for line in &lines[..index_of(function.blocks[0].line)] {
        rewriter.copy(line);
    }
    let is_split = |edge: &&Edge| !allocation.edges[**edge].is_empty();
    let mut detours = Vec::new();
    for (block, data) in &lowered.problem.blocks {
        let next = function.blocks.get(block.index() + 1);
        let end = next.map_or(lines.len(), |next| index_of(next.line));
        rewriter.block(block, &lines[index_of(function.blocks[block.index()].line)..end]);
        for &edge in data.successors.iter().filter(is_split) {
            match lowered.routes[edge].falls_through {
                true => rewriter.edge(edge),
                false => detours.push(edge),
            }
        }
    }
    // Where these stand does not matter: llc lays the blocks out afterwards.
    for edge in detours {
        rewriter.edge(edge);
    }
    Ok(rewriter.edits)
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_ascii_start().len()]
}

struct Rewriter<'a> {
    lowered: &'a Lowered<'a>,
    proved: &'a Proved,
    allocation: &'a Allocation,
    liveness: RegisterLiveness<'a>,
    /// The number of the block that splits each edge.
    new_blocks: FxHashMap<Edge, u32>,
    first_slot: u32,
    frame_pin: Option<FramePin>,
    /// What stands before a block's header.
    margin: &'a str,
    edits: Edits,
}

impl<'a> Rewriter<'a> {
    /// Rewrites `lines`, which run from the block's header to the next block's.
    fn block(&mut self, block: Block, lines: &[&str]) {
        let (lowered, problem) = (self.lowered, &self.lowered.problem);
        let text = &lowered.function.blocks[block.index()];
        let successors = &problem.blocks[block].successors;
        let redirects: FxHashMap<u32, u32> = (successors.iter())
            .filter_map(|edge| {
                Some((problem.blocks[problem.edges[*edge].to].label, *self.new_blocks.get(edge)?))
            })
            .collect();
        // Once blocks are appended, the last one can no longer leave its successors to be guessed.
        let is_followed = block.index() + 1 == problem.blocks.len() && !self.new_blocks.is_empty();
        let new_successors =
            (!redirects.is_empty() || is_followed).then(|| self.successor_list(successors));
        let new_live_ins = self
            .live_in_list(Site::Block(block), text)
            .filter(|_| self.gains_live_ins(block, text));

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

        let steps = &self.allocation.blocks[block];
        let flags = self.liveness.flags(Site::Block(block));
        let printer = StepPrinter { lowered, first_slot: self.first_slot, redirects: &redirects };
        let mut whereabouts = debug::asks_for_places(text)
            .then(|| Whereabouts::at_entry(problem, self.proved, block));
        let mut pending = steps.iter().zip(&flags).peekable();
        let mut insts = problem.blocks[block].insts();
        let (mut copied, mut offset) = (preamble_end, 0);
        if block == problem.entry() {
            offset += u32::from(self.pin_frame(false));
        }
        for (old_offset, instruction) in (0..).zip(&text.instructions) {
            let at = line_at(instruction.line);
            lines[copied..at].iter().for_each(|line| self.copy(line));
            copied = at + 1;
            let new = if instruction.is_debug() {
                whereabouts.as_ref().map_or(Some(instruction.text.into()), |whereabouts| {
                    debug::rewrite(lowered, whereabouts, instruction, self.first_slot)
                })
            } else {
                let inst = insts.next().expect("the problem has each instruction but debug ones");
                while let Some((step, flags)) = pending.next_if(|(step, _)| step.inst().is_none()) {
                    whereabouts.iter_mut().for_each(|w| w.step(step));
                    offset += u32::from(
                        printer.print(step, flags).inspect(|new| self.line(new)).is_some(),
                    );
                }
                let is_return =
                    lowered.sources[inst].description.flags.contains(InstructionFlags::RETURN);
                offset += u32::from(is_return && self.pin_frame(true));
                let kept = pending.next_if(|(step, _)| step.inst() == Some(inst));
                whereabouts.iter_mut().for_each(|w| w.inst(inst, kept.map(|(step, _)| step)));
                if problem.insts[inst].clobbers.is_some() {
                    self.edits.moved_calls.insert((text.number, old_offset), (text.number, offset));
                }
                kept.and_then(|(step, flags)| printer.print(step, flags))
            };
            if let Some(new) = new {
                let old = syntax::scan::range_in(lines[at], instruction.text);
                self.edits.body.extend([
                    &lines[at][..old.start],
                    &new,
                    &lines[at][old.end..],
                    "\n",
                ]);
                offset += 1;
            }
        }
        for (step, flags) in pending {
            printer.print(step, flags).inspect(|new| self.line(new));
        }
        lines[copied..].iter().for_each(|line| self.copy(line));
    }

    /// Shrink-wrapping leaves the frame around any use of the stack pointer. Returns whether a line
    /// was needed.
    fn pin_frame(&mut self, is_at_return: bool) -> bool {
        let Some(pin) = &self.frame_pin else { return false };
        let saves = pin.saves.iter().filter(|_| is_at_return);
        let saves: String =
            saves.map(|&reg| format!(", implicit-def dead ${}", self.name(reg))).collect();
        let stack_pointer = self.lowered.target.architecture.stack_pointer();
        self.line(format_args!("KILL implicit ${stack_pointer}{saves}"));
        true
    }

    /// Writes the block that splits `edge`.
    fn edge(&mut self, edge: Edge) {
        let (lowered, number) = (self.lowered, self.new_blocks[&edge]);
        let to = &lowered.function.blocks[lowered.problem.edges[edge].to.index()];
        // An edge inside a call sequence carries the size of that call's frame.
        let frame = to
            .attribute("call-frame-size")
            .map_or(String::new(), |size| format!(" (call-frame-size {size})"));
        self.copy(&format!("{}bb.{number}{frame}:", self.margin));
        self.line(format_args!("successors: %bb.{}(0x80000000)", to.number));
        if let Some(list) = self.live_in_list(Site::Edge(edge), to) {
            self.line(format_args!("liveins:{list}"));
        }
        let printer =
            StepPrinter { lowered, first_slot: self.first_slot, redirects: &FxHashMap::default() };
        for (step, flags) in
            self.allocation.edges[edge].iter().zip(&self.liveness.flags(Site::Edge(edge)))
        {
            printer.print(step, flags).inspect(|new| self.line(new));
        }
        self.line(format_args!("{} %bb.{}", lowered.target.conventions.jump(), to.number));
        self.copy(self.margin);
        if lowered.routes[edge].by_jump_table {
            let tables = lowered.function.jump_tables.iter();
            self.edits.jump_targets.extend(tables.map(|table| ((table.id, to.number), number)));
        }
    }

    fn successor_list(&self, edges: &[Edge]) -> String {
        let problem = &self.lowered.problem;
        let items = edges.iter().map(|&edge| {
            let number =
                self.new_blocks.get(&edge).unwrap_or(&problem.blocks[problem.edges[edge].to].label);
            let weight = self.lowered.routes[edge].weight;
            format!(
                " %bb.{number}{}",
                weight.map_or(String::new(), |weight| format!("({weight:#010x})"))
            )
        });
        items.collect::<Vec<_>>().join(",")
    }

    fn name(&self, reg: Reg) -> &'a str {
        &self.lowered.problem.machine.registers[reg].name
    }

    fn gains_live_ins(&self, block: Block, text: &syntax::Block) -> bool {
        self.liveness
            .live_in(Site::Block(block))
            .iter()
            .any(|&reg| !text.live_ins.contains(&self.name(reg)))
    }

    /// The fixed registers that `text` lists and those that hold variables, if there are any.
    fn live_in_list(&self, site: Site, text: &syntax::Block) -> Option<String> {
        let added = self.liveness.live_in(site).iter().map(|&reg| self.name(reg));
        let mut list = String::new();
        for name in
            text.live_ins.iter().copied().chain(added.filter(|name| !text.live_ins.contains(name)))
        {
            list.extend([if list.is_empty() { " $" } else { ", $" }, name]);
        }
        (!list.is_empty()).then_some(list)
    }

    fn copy(&mut self, line: &str) {
        self.edits.body.extend([line, "\n"]);
    }

    /// Adds a line inside a block.
    fn line(&mut self, text: impl std::fmt::Display) {
        let _infallible = writeln!(self.edits.body, "{}  {text}", self.margin);
    }
}
