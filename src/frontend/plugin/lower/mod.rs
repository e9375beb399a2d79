//! From a described function to a [`Problem`], with what is needed to answer.

mod control_flow;
mod instruction;
mod timing;

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::reply::Route;
use super::request::{Body, BodyFlags, Instruction};
use super::target::{Subtarget, Target};
use crate::frontend::frame_code::{FrameCode, FrameFacts};
use crate::frontend::{reservations, rules};
use crate::regalloc::problem::{
    Class, ClobberSet, Clobbers, Edge, Frame, Inst, Problem, Reg, Remat, SubIndex, Var,
};

/// Why Regatta cannot take a function.
#[derive(Clone)]
pub struct Refusal {
    pub cause: String,
}

impl Refusal {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into() }
    }
}

pub struct Lowered<'f> {
    pub body: &'f Body<'f>,
    pub target: &'f Target,
    pub subtarget: Rc<Subtarget>,
    /// Its instructions are the body's, in the same order.
    pub problem: Problem,
    pub sources: PrimaryMap<Inst, &'f Instruction<'f>>,
    /// The problem's blocks for each of the body's: two if control can leave in mid-block.
    pub pieces: Vec<Range<u32>>,
    /// An instruction that follows each rematerialisation.
    pub remats: PrimaryMap<Remat, Inst>,
    /// The index of the body's block that an edge leads to, and how.
    pub routes: SecondaryMap<Edge, (usize, Route)>,
    /// By the number of the virtual register.
    pub vars: FxHashMap<u32, Var>,
    pub frame_code: FrameCode,
}

/// What is remembered only while lowering.
struct Lowering<'f> {
    out: Lowered<'f>,
    minds_frame_code: bool,
    clobbers_by_mask: FxHashMap<usize, Clobbers>,
    remats_by_value: FxHashMap<(u32, Class, Option<SubIndex>), Remat>,
}

/// `minds_frame_code` is false only to test the check on the finished frame.
pub fn lower<'f>(
    name: &str,
    body: &'f Body,
    target: &'f Target,
    minds_frame_code: bool,
) -> Result<Lowered<'f>, Refusal> {
    if body.flags.contains(BodyFlags::HAS_FUNCLETS) {
        return Err(Refusal::new("exception funclets are not supported"));
    }
    let features = body.attribute("target-features").unwrap_or_default();
    let mut foreign = target.architecture.foreign_features.iter();
    if let Some((_, reason)) = foreign.find(|entry| rules::has_feature(features, entry.0)) {
        return Err(Refusal::new(*reason));
    }
    let subtarget = target.subtarget(body)?;
    let mut problem = Problem::new(name, Arc::clone(&subtarget.machine));
    problem.frame = Frame {
        callee_saved: subtarget.callee_saved.clone(),
        returns_twice: body.flags.contains(BodyFlags::RETURNS_TWICE)
            || body.instructions().any(|i| rules::is_builtin_setjmp(i.opcode)),
        scratch: Vec::new(),
    };
    let (sources, pieces, remats, routes, vars, frame_code) = Default::default();
    let mut lowering = Lowering {
        out: Lowered {
            body,
            target,
            subtarget,
            problem,
            sources,
            pieces,
            remats,
            routes,
            vars,
            frame_code,
        },
        minds_frame_code,
        clobbers_by_mask: FxHashMap::default(),
        remats_by_value: FxHashMap::default(),
    };
    for block in &body.blocks {
        let start = lowering.out.problem.insts.len() as u32;
        block.instructions.iter().try_for_each(|source| lowering.instruction(source))?;
        lowering.block(block, start)?;
    }
    lowering.connect();
    let mut out = lowering.out;
    reservations::mark(&mut out.problem, |inst| out.sources[inst].opcode);
    let facts = FrameFacts {
        triple: &target.described.triple,
        attribute: &|key| body.attribute(key),
        is_position_independent: body.flags.contains(BodyFlags::POSITION_INDEPENDENT),
        bytes: body.frame_bytes,
        alignment: body.frame_alignment,
    };
    if minds_frame_code {
        out.frame_code = FrameCode::of(&out.problem, target.architecture.frame_code, facts);
    }
    out.frame_code.describe(&mut out.problem);
    Ok(out)
}

impl Lowering<'_> {
    /// The set of the allocatable registers that are `destroyed`.
    fn clobber_set(&self, destroyed: impl Fn(Reg) -> bool) -> ClobberSet {
        let all = self.out.problem.machine.classes.values().flat_map(|class| &class.order);
        let mut registers: Vec<Reg> = all.copied().filter(|&reg| destroyed(reg)).collect();
        registers.sort_unstable();
        registers.dedup();
        ClobberSet { registers }
    }

    fn mask_destroys(&self, mask: usize, reg: Reg) -> bool {
        self.out.body.masks[mask][reg.as_u32() as usize / 32] >> (reg.as_u32() % 32) & 1 == 0
    }
}
