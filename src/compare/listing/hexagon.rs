//! Hexagon's assembly, in which an instruction reads as an assignment.

use std::collections::BTreeSet;

use super::{Dialect, Function, Instruction, Role, Syntax};
use crate::toolchain::callgrind::Counts;

pub struct Hexagon;

const SYNTAX: Syntax = Syntax {
    comment: "//",
    has_packets: true,
    assembler_flags: &["-triple=hexagon-unknown-linux-musl", "-mcpu=hexagonv67"],
    ..Syntax::ELF
};
/// What `allocframe` stores besides: the link register and the frame pointer.
const LINK_BYTES: u64 = 8;

impl Dialect for Hexagon {
    fn syntax(&self) -> &Syntax {
        &SYNTAX
    }

    fn role(&self, text: &str, slot: Option<Role>) -> Role {
        match sides(text) {
            Some((to, _)) if slot.is_some() && is_in_frame(to) => Role::Spill,
            Some((_, from)) if slot.is_some() && is_in_frame(from) => Role::Reload,
            Some((to, from)) if is_register(to) && to != "r29" => source_role(from),
            None if text.starts_with("jump .L") => Role::Jump,
            None if text.starts_with("allocframe") || saved_by_call(text).is_some() => Role::Save,
            None if text.starts_with("dealloc") || text.contains(" __restore_r16") => Role::Restore,
            _ => Role::Work,
        }
    }

    fn registers(&self, text: &str, role: Role) -> u64 {
        match (role, sides(text)) {
            (Role::Save, None) => saved_by_call(text).unwrap_or(2),
            (Role::Spill | Role::Reload, _) if text.contains("memd(") => 2,
            _ => 1,
        }
    }

    fn shape(&self, text: &str) -> String {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.:".contains(c));
        let in_frame = text.contains("(r29+") || text.contains("(r30+");
        let is_chosen = |word: &str| {
            is_register(word) || word.starts_with(".L") || (in_frame && word.parse::<u64>().is_ok())
        };
        words.map(|word| word.trim_end_matches(".new")).filter(|word| !is_chosen(word)).collect()
    }

    fn read_frame(&self, function: &mut Function) {
        unmark_locals(function);
        let Some((prologue, bytes)) =
            function.blocks.iter().enumerate().find_map(|(index, block)| {
                let bytes: u64 =
                    block.instructions.iter().filter_map(|it| stack_taken(bare(it))).sum();
                (bytes > 0).then_some((index, bytes))
            })
        else {
            return;
        };
        function.frame_bytes = bytes;
        let mut saved = BTreeSet::new();
        for spill in
            function.blocks[prologue].instructions.iter_mut().filter(|it| it.role == Role::Spill)
        {
            let pair =
                sides(bare(spill)).map(|sides| sides.1).filter(|it| is_callee_saved_pair(it));
            if pair.is_some_and(|pair| saved.insert(pair.to_owned())) {
                spill.role = Role::Save;
            }
        }
        for block in &mut function.blocks {
            let ends_frame = |it: &Instruction| {
                it.text.contains("dealloc")
                    || it.text.contains("r29 = add(r29,#") && stack_taken(bare(it)).is_none()
            };
            let mut unrestored = saved.clone();
            unrestored.retain(|_| block.instructions.iter().any(ends_frame));
            for reload in block.instructions.iter_mut().rev().filter(|it| it.role == Role::Reload) {
                if sides(bare(reload)).is_some_and(|sides| unrestored.remove(sides.0)) {
                    reload.role = Role::Restore;
                }
            }
        }
    }
}

/// All but the packets, given how often each instruction's packet ran. One whose predicate fails counts.
pub fn counts(code: &Function, executions: &[u64]) -> Counts {
    let of = |(instruction, &times): (&Instruction, &u64)| {
        let text = bare(instruction);
        let (to, from) = text.split_once("= ").unwrap_or_default();
        let [reads, writes] = [(from, "dealloc"), (to, "allocframe(")]
            .map(|(side, frame)| times * u64::from(side.contains("mem") || text.contains(frame)));
        Counts { instructions: times, reads, writes, packets: 0 }
    };
    code.instructions().zip(executions).map(of).sum()
}

/// Without the braces of its packet.
fn bare(instruction: &Instruction) -> &str {
    instruction.text.trim_start_matches("{ ").split(" }").next().unwrap_or_default()
}

/// What is assigned to, and from what. A condition is left out.
fn sides(text: &str) -> Option<(&str, &str)> {
    let unconditional = text.strip_prefix("if (").and_then(|rest| Some(rest.split_once(") ")?.1));
    let (to, from) = unconditional.unwrap_or(text).split_once(" = ")?;
    Some((to, from.trim_end_matches(".new")))
}

fn is_register(word: &str) -> bool {
    word.strip_prefix(['r', 'p']).is_some_and(|it| it.split(':').all(|it| it.parse::<u8>().is_ok()))
}

fn is_callee_saved_pair(word: &str) -> bool {
    matches!(word, "r17:16" | "r19:18" | "r21:20" | "r23:22" | "r25:24" | "r27:26")
}

fn is_in_frame(side: &str) -> bool {
    side.starts_with("mem") && (side.contains("(r29+#") || side.contains("(r30+#"))
}

fn source_role(source: &str) -> Role {
    let (operation, operands) =
        source.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or(("", source));
    let operands = Vec::from_iter(operands.split(','));
    let is_constant = |operand: &&str| operand.starts_with('#');
    match (operation, &operands[..]) {
        ("" | "combine", all) if all.iter().all(is_constant) => Role::Constant,
        ("add", ["pc" | "r29" | "r30", offset]) if is_constant(offset) => Role::Constant,
        ("" | "combine", all) if all.iter().all(|it| is_register(it)) => Role::Move,
        ("add", [_, "#0"]) => Role::Move,
        ("or", [a, b]) if a == b => Role::Move,
        ("CONST32" | "CONST64", _) => Role::ConstantLoad,
        _ => Role::Work,
    }
}

/// How many registers a call of `__save_r16_through_r27` or the like saves.
fn saved_by_call(text: &str) -> Option<u64> {
    text.strip_prefix("call __save_r16_through_r")?.get(..2)?.parse::<u64>().ok()?.checked_sub(15)
}

fn stack_taken(text: &str) -> Option<u64> {
    let number = |rest: &str| rest.trim_start_matches('#').split(')').next()?.parse::<u64>().ok();
    match text.strip_prefix("allocframe(") {
        Some(rest) => Some(number(rest.trim_start_matches("r29,"))? + LINK_BYTES),
        None => {
            number(text.strip_prefix("r29 = add(r29,")?.trim_start_matches('#').strip_prefix('-')?)
        }
    }
}

/// A packet's comment may be for another member. What any packet touches without one is no slot.
fn unmark_locals(function: &mut Function) {
    let address = |instruction: &Instruction| {
        let (to, from) = sides(bare(instruction))?;
        let access = [to, from].into_iter().find(|side| is_in_frame(side))?;
        Some(access.split_once('(')?.1.to_owned())
    };
    let unmarked = function.instructions().filter(|instruction| instruction.role == Role::Work);
    let locals: BTreeSet<String> = unmarked.filter_map(address).collect();
    for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        if address(instruction).is_some_and(|address| locals.contains(&address)) {
            (instruction.role, instruction.registers) = (Role::Work, 1);
        }
    }
}
