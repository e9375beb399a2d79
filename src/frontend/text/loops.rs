//! One-block loops in MIR text: finding their lifetimes, and repeating them.

use cranelift_entity::EntityRef;

use super::lower::{self, Lowered};
use super::print::Splice;
use super::syntax::{self, Bundling, Instruction, Module, OperandKind, scan};
use super::{Error, Result, guard};
use crate::frontend::target::{self, subtarget::Subtargets};
use crate::regalloc::loops::lora::Loop;
use crate::regalloc::loops::unroll::{self, Unrolling};
use crate::regalloc::problem::{Block, Inst};

const INSTRUCTION_NUMBER: &str = "debug-instr-number";

/// The one loop of the module `text` that is in `function` and has the number `block`.
pub fn read(text: &str, function: Option<&str>, block: Option<u32>) -> Result<(u32, Loop)> {
    let module = Module::split(text)?;
    let architecture = guard::check_module(&module)?;
    let subtargets = Subtargets::new(target::embedded(architecture));
    let (mut choices, mut found) = (Vec::new(), None);
    for &document in &module.documents {
        if function.is_some() && function != Some(&document.name()?) {
            continue;
        }
        let parsed = module.parse(document)?;
        guard::check_allocatable(&parsed)?;
        let target = subtargets.get(lower::circumstances(&module, architecture, &parsed)?);
        let target = target.map_err(|cause| Error::unsupported(parsed.line(), cause))?;
        let problem = lower::lower(&parsed, &target)?.problem;
        problem.validate().map_err(|invalid| Error::malformed(parsed.line(), invalid.reason))?;
        for (each, data) in &problem.blocks {
            if problem.predecessors(each).any(|from| from == each)
                && block.is_none_or(|n| n == data.label)
            {
                let line = parsed.blocks[each.index()].line;
                choices.push(format!("--function {} --block {}", parsed.name, data.label));
                found.get_or_insert_with(|| {
                    let is_short = data.insts.len() <= unroll::MAX_BODY;
                    (line, is_short.then(|| unroll::lifetimes(&problem, each)))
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

/// Whether a second instruction just like `inst` would be right: it may define no label.
pub(super) fn can_repeat(lowered: &Lowered, inst: Inst) -> bool {
    let text = lowered.sources[inst].text;
    text.bundling == Bundling::Alone
        && !text.opcode.starts_with("INLINEASM")
        && !text.opcode.ends_with("_LABEL")
        && !text.text.contains("<mcsymbol")
}

/// The function's document, with the repeats that `unrolling` asks for.
pub(super) fn repeat(lowered: &Lowered, unrolling: &Unrolling) -> Result<String> {
    let function = lowered.function;
    let body = function.header.require("body")?;
    let lines: Vec<&str> = body.literal()?.lines().collect();
    let line = |number: u32| lines[(number - body.line - 1) as usize];
    let mut unused = function.blocks.iter().map(|block| block.number).max().unwrap_or(0) + 1..;
    let mut splice = Splice::new(function.document.text);
    for (block, times) in unrolling.repeats() {
        let text = &function.blocks[block.index()];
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
            for item in contents(lowered, block, *next.unwrap_or(&text.number), next.is_some()) {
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
fn contents(lowered: &Lowered, block: Block, next: u32, is_followed: bool) -> Vec<String> {
    let (problem, text) = (&lowered.problem, &lowered.function.blocks[block.index()]);
    let (mut successors, mut jump) = (Vec::new(), None);
    for &edge in &problem.blocks[block].successors {
        let (to, route) = (problem.edges[edge].to, lowered.routes[edge]);
        let number = if to == block { next } else { problem.blocks[to].label };
        let weight = route.weight.map(|weight| format!("({weight:#010x})"));
        successors.push(format!("%bb.{number}{}", weight.unwrap_or_default()));
        if route.falls_through && is_followed {
            jump = Some(format!("{} %bb.{number}", lowered.target.conventions.jump()));
        }
    }
    let mut lines = vec![format!("successors: {}", successors.join(", "))];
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
