//! One-block loops in MIR text: finding their lifetimes, and repeating them.

use super::print::Splice;
use super::syntax::{self, Instruction, Module, OperandKind, scan};
use super::{Described, Error, Result, Targets, describe, guard};
use crate::frontend::edits::Repeat;
use crate::frontend::lower::lower;
use crate::frontend::machine_function::BlockFlags;
use crate::regalloc::loops::lora::Loop;
use crate::regalloc::loops::unroll;

const INSTRUCTION_NUMBER: &str = "debug-instr-number";

/// The one loop of the module `text` that is in `function` and has the number `block`.
pub fn read(text: &str, function: Option<&str>, block: Option<u32>) -> Result<(u32, Loop)> {
    let module = Module::split(text)?;
    let architecture = guard::check_module(&module)?;
    let targets = Targets::new(architecture, None);
    let (mut choices, mut found) = (Vec::new(), None);
    for &document in &module.documents {
        if function.is_some() && function != Some(&document.name()?) {
            continue;
        }
        let parsed = module.parse(document)?;
        guard::check_unallocated(&parsed)?;
        let target = targets.of(&module, &parsed)?;
        let described = describe(&parsed, &target)?;
        let lowered = lower(&parsed.name, &described.function, &target.subtarget, true).map_err(
            |refusal| Error::unsupported(described.line_of(refusal.inst), refusal.cause),
        )?;
        let problem = &lowered.problem;
        problem.validate().map_err(|invalid| Error::malformed(parsed.line(), invalid.reason))?;
        for (each, data) in &problem.blocks {
            if problem.predecessors(each).any(|from| from == each)
                && block.is_none_or(|n| n == data.label)
            {
                let line = parsed.blocks[lowered.place_of(each)].line;
                choices.push(format!("--function {} --block {}", parsed.name, data.label));
                found.get_or_insert_with(|| {
                    let is_short = data.insts.len() <= unroll::MAX_BODY;
                    (line, is_short.then(|| unroll::lifetimes(problem, each)))
                });
            }
        }
    }
    match found {
        None => Err(Error::malformed(1, "there is no such loop of one block")),
        Some((line, _)) if choices.len() > 1 => {
            let cause = format!("there are {} loops of one block", choices.len());
            choices.truncate(8);
            Err(Error::malformed(line, cause)
                .with_remedy(format!("choose one, such as {}", choices.join(", or "))))
        }
        Some((line, body)) => body.map(|body| (line, body)).ok_or_else(|| {
            Error::malformed(
                line,
                format!("this loop has more than {} instructions", unroll::MAX_BODY),
            )
        }),
    }
}

/// The function's document, with those loops repeated.
pub fn repeat(described: &Described, repeats: &[Repeat]) -> Result<String> {
    let function = described.syntax;
    let body = function.header.require("body")?;
    let lines: Vec<&str> = body.literal()?.lines().collect();
    let line = |number: u32| lines[(number - body.line - 1) as usize];
    let mut unused = function.blocks.iter().map(|block| block.number).max().unwrap_or(0) + 1..;
    let mut splice = Splice::new(function.document.text);
    for &Repeat { block, times } in repeats {
        let text = &function.blocks[block];
        let numbers: Vec<u32> =
            [text.number].into_iter().chain(unused.by_ref().take(times as usize - 1)).collect();
        let header = line(text.line);
        let margin = &header[..header.len() - header.trim_ascii_start().len()];
        let mut new = String::new();
        for (place, number) in numbers.iter().enumerate() {
            if place > 0 {
                let frame = text
                    .attribute("call-frame-size")
                    .map(|size| format!(" (call-frame-size {size})"));
                new += &format!("\n\n{margin}bb.{number}{}:", frame.unwrap_or_default());
            }
            let next = numbers.get(place + 1);
            for item in contents(described, block, *next.unwrap_or(&text.number), next.is_some()) {
                new += &format!("\n{margin}  {item}");
            }
        }
        let last = line(text.instructions.last().map_or(text.line, |last| last.line));
        let [start, end] =
            [header, last].map(|line| scan::range_in(function.document.text, line).end);
        splice.replace(&function.document.text[start..end], new);
    }
    Ok(splice.finish())
}

/// The lines of a repeat of `block` that goes on to the block numbered `next`.
fn contents(described: &Described, block: usize, next: u32, is_followed: bool) -> Vec<String> {
    let (blocks, text) = (&described.function.blocks, &described.syntax.blocks[block]);
    let number = |to: usize| if to == block { next } else { blocks[to].number };
    let falls_through = blocks[block].flags.contains(BlockFlags::OPEN_ENDED)
        && blocks[block].successors.iter().any(|to| to.block == block + 1);
    let jump = (falls_through && is_followed)
        .then(|| format!("{} %bb.{}", described.target.conventions.jump, number(block + 1)));
    let mut lines = vec![format!("successors:{}", described.successor_list(block, number))];
    lines.extend(
        (!text.live_ins.is_empty()).then(|| format!("liveins: ${}", text.live_ins.join(", $"))),
    );
    lines.extend(text.instructions.iter().map(|each| retargeted(each, text, next)).chain(jump));
    lines
}

/// Also drops its number: debug information would take one repeat's result for every repeat's.
fn retargeted(instruction: &Instruction, block: &syntax::Block, next: u32) -> String {
    let (text, mut splice) = (instruction.text, Splice::new(instruction.text));
    for operand in &instruction.operands {
        if matches!(operand.kind, OperandKind::Block(number) if number == block.number) {
            splice.replace(operand.text, format!("%bb.{next}"));
        }
    }
    if let Some(number) =
        scan::split_list(instruction.trailing).find(|item| item.starts_with(INSTRUCTION_NUMBER))
    {
        let range = scan::range_in(text, number);
        match text[..range.start].trim_ascii_end().strip_suffix(',') {
            Some(before) => splice.replace(&text[before.len()..range.end], ""),
            None => splice.replace(
                &text[range.start..range.end + usize::from(text[range.end..].starts_with(','))],
                "",
            ),
        }
    }
    splice.finish()
}
