//! From a parsed function to a [`Problem`], with what is needed to write an answer back.

mod circumstances;
mod control_flow;
mod frame;
mod instruction;
mod options;

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::syntax::{Function, Instruction};
use super::{Error, Result};
use crate::frontend::frame_code::FrameCode;
use crate::frontend::target::description;
use crate::frontend::target::subtarget::Subtarget;
use crate::frontend::{reservations, rules};
use crate::regalloc::problem::{BlockData, Clobbers, Edge, Frame, Inst, Problem, Remat, Var};

pub use circumstances::circumstances;
pub use control_flow::Route;
pub use options::memory_forms;

pub struct Lowered<'f> {
    pub function: &'f Function<'f>,
    pub target: &'f Subtarget<'f>,
    /// Its blocks are the function's, in the same order. It has no debug instructions.
    pub problem: Problem,
    pub sources: PrimaryMap<Inst, Source<'f>>,
    /// An instruction that follows each rematerialisation.
    pub remats: PrimaryMap<Remat, Inst>,
    pub routes: SecondaryMap<Edge, Route>,
    /// By index into [`Function::registers`].
    pub vars: Vec<Option<Var>>,
    pub frame_code: FrameCode,
}

/// What an instruction of the problem was made from.
#[derive(Clone, Copy)]
pub struct Source<'f> {
    pub text: &'f Instruction<'f>,
    pub description: &'f description::Instruction,
}

/// What is remembered only while lowering.
struct Lowering<'f> {
    out: Lowered<'f>,
    /// The description's number for the class that each variable was declared with.
    declared: SecondaryMap<Var, usize>,
    clobbers_by_text: FxHashMap<&'f str, Clobbers>,
    remats_by_text: FxHashMap<options::RematKey<'f>, Remat>,
}

pub fn lower<'f>(function: &'f Function<'f>, target: &'f Subtarget<'f>) -> Result<Lowered<'f>> {
    let mut problem = Problem::new(&function.name, Arc::clone(&target.machine));
    let calls_setjmp = function.instructions().any(|i| rules::is_builtin_setjmp(i.opcode));
    problem.frame = Frame {
        callee_saved: target.callee_saved.clone(),
        returns_twice: calls_setjmp || function.header.flag("exposesReturnsTwice"),
        scratch: Vec::new(),
    };
    let mut lowering = Lowering {
        out: Lowered {
            function,
            target,
            problem,
            sources: PrimaryMap::new(),
            remats: PrimaryMap::new(),
            routes: SecondaryMap::new(),
            vars: vec![None; function.registers.len()],
            frame_code: FrameCode::default(),
        },
        declared: SecondaryMap::new(),
        clobbers_by_text: FxHashMap::default(),
        remats_by_text: FxHashMap::default(),
    };
    for block in &function.blocks {
        if let Some(name) =
            block.live_ins.iter().find(|n| lowering.out.target.register(n).is_none())
        {
            return Err(Error::malformed(block.line, format!("unknown register `${name}`")));
        }
        let start = lowering.out.problem.insts.len() as u32;
        for instruction in block.instructions.iter().filter(|instruction| !instruction.is_debug()) {
            lowering.instruction(instruction)?;
        }
        let problem = &mut lowering.out.problem;
        let insts = start..problem.insts.len() as u32;
        problem.blocks.push(BlockData { insts, label: block.number, ..BlockData::default() });
    }
    let mut out = lowering.out;
    control_flow::connect(&mut out);
    reservations::mark(&mut out.problem, |inst| out.sources[inst].text.opcode);
    frame::describe(&mut out)?;
    Ok(out)
}
