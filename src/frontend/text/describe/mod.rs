//! From parsed MIR to a [`MachineFunction`]. This answers from TableGen's tables what the plugin's
//! C++ asks of the target.

mod attributes;
mod control_flow;
mod forms;
mod instruction;

use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::syntax::{self, Function, Operand, Register};
use super::{Error, Result, Target};
use crate::frontend::machine_function::{
    Block, DebugUse, FunctionFlags, Instruction, MachineFunction,
};
use crate::frontend::target::description;
use crate::regalloc::problem::{Inst, Reg};

pub use attributes::attributes;
pub use forms::memory_forms;

/// A function, with what is needed to write edits back as text.
pub struct Described<'f> {
    pub syntax: &'f Function<'f>,
    pub target: &'f Target<'f>,
    pub function: MachineFunction<'f>,
    /// What each instruction of `function` was made from.
    pub sources: PrimaryMap<Inst, Source<'f>>,
    /// For each successor of each block, its probability as written.
    weights: Vec<Vec<Option<u32>>>,
    /// The number of each of [`Function::registers`].
    pub numbers: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Source<'f> {
    pub text: &'f syntax::Instruction<'f>,
    pub description: &'f description::Instruction,
    /// The places of its block in the function, and of itself in that.
    pub block: usize,
    pub index: usize,
}

/// What is remembered only while describing.
struct Describer<'f> {
    out: Described<'f>,
    masks_by_text: FxHashMap<&'f str, usize>,
    /// By opcode and inputs.
    values: FxHashMap<(&'f str, SmallVec<[&'f str; 6]>), u32>,
}

pub fn describe<'f>(syntax: &'f Function<'f>, target: &'f Target<'f>) -> Result<Described<'f>> {
    let (function, numbers) = (without_blocks(syntax), numbers(syntax));
    let (sources, weights, masks_by_text, values) = Default::default();
    let out = Described { syntax, target, function, sources, weights, numbers };
    let mut describer = Describer { out, masks_by_text, values };
    syntax.blocks.iter().try_for_each(|block| describer.block(block))?;
    control_flow::connect(&mut describer.out);
    Ok(describer.out)
}

impl Described<'_> {
    /// What follows `successors:` in a block that goes to `number(to)` where `block` went to `to`.
    pub(super) fn successor_list(&self, block: usize, number: impl Fn(usize) -> u32) -> String {
        let successors = self.function.blocks[block].successors.iter().zip(&self.weights[block]);
        let items = successors.map(|(to, weight)| {
            let weight = weight.map(|weight| format!("({weight:#010x})")).unwrap_or_default();
            format!(" %bb.{}{weight}", number(to.block))
        });
        items.collect::<Vec<_>>().join(",")
    }

    pub(super) fn instruction(&self, inst: Inst) -> &Instruction<'_> {
        let source = self.sources[inst];
        &self.function.blocks[source.block].instructions[source.index]
    }

    /// In the file, of `inst` or else of the function.
    pub fn line_of(&self, inst: Option<Inst>) -> u32 {
        let source = inst.and_then(|inst| self.sources.get(inst));
        source.map_or(self.syntax.line(), |source| source.text.line)
    }
}

impl<'f> Describer<'f> {
    fn block(&mut self, text: &'f syntax::Block<'f>) -> Result<()> {
        let live_ins = text.live_ins.iter().map(|name| self.register(name, text.line));
        let mut block = Block {
            number: text.number,
            live_ins: live_ins.collect::<Result<_>>()?,
            ..Block::default()
        };
        let place = self.out.function.blocks.len();
        for instruction in &text.instructions {
            let index = block.instructions.len();
            if instruction.is_debug() {
                self.debug_uses(instruction, place, index as u32);
                continue;
            }
            let description = self.description(instruction)?;
            let source = Source { text: instruction, description, block: place, index };
            block.instructions.push(self.instruction(source)?);
            self.out.sources.push(source);
        }
        self.out.function.blocks.push(block);
        Ok(())
    }

    fn debug_uses(&mut self, instruction: &syntax::Instruction, block: usize, after: u32) {
        for written in instruction.operands.iter().filter_map(|operand| operand.register()) {
            if let Register::Virtual(index) = written.register {
                let sub = written.sub_register.and_then(|name| self.out.target.sub_index(name));
                let number = self.out.numbers[index as usize];
                self.out.function.debug_uses.push(DebugUse { block, after, number, sub });
            }
        }
    }

    fn register(&self, name: &str, line: u32) -> Result<Reg> {
        let unknown = || Error::malformed(line, format!("unknown register `${name}`")).at(name);
        self.out.target.register(name).ok_or_else(unknown)
    }
}

fn without_blocks<'f>(function: &'f Function<'f>) -> MachineFunction<'f> {
    let ir = &function.ir;
    let mut flags = FunctionFlags::empty();
    flags.set(FunctionFlags::RETURNS_TWICE, function.header.flag("exposesReturnsTwice"));
    flags.set(FunctionFlags::HAS_TAIL_CALL, function.frame_flag("hasTailCall"));
    flags.set(FunctionFlags::FOR_SIZE, ir.has("optsize") || ir.has("minsize"));
    let objects = function.stack.iter().map(|object| object.size.saturating_add(object.alignment));
    let calls = function.instructions().filter(|each| each.opcode.starts_with("ADJCALLSTACKDOWN"));
    let arguments = calls.filter_map(|call| call.operands.first().and_then(Operand::immediate));
    let forced = ir.attribute("alignstack").and_then(|bytes| bytes.parse().ok());
    MachineFunction {
        flags,
        attributes: ir
            .attributes()
            .map(|(key, value)| (key.as_bytes(), value.as_bytes()))
            .collect(),
        frame_bytes: objects.fold(arguments.max().unwrap_or(0).unsigned_abs(), u64::saturating_add),
        frame_alignment: function
            .stack
            .iter()
            .map(|o| o.alignment)
            .chain(forced)
            .max()
            .unwrap_or(1),
        ..MachineFunction::default()
    }
}

/// `%7` is number 7, and a register with a name gets a number that no other has.
fn numbers(function: &Function) -> Vec<u32> {
    let written = || function.registers.iter().map(|register| register.name.parse::<u32>().ok());
    let taken: FxHashSet<u32> = written().flatten().collect();
    let mut unused = (0..).filter(|number| !taken.contains(number));
    written().filter_map(|number| number.or_else(|| unused.next())).collect()
}
