//! From a [`MachineFunction`] to a [`Problem`], and from a proved allocation to edits. Every rule
//! about what an operand, a copy, an edge or a landing pad means is here.

mod behaviour;
mod control_flow;
mod exclusives;
mod frame;
mod instruction;
mod live_across;
mod liveness;
mod opcodes;
pub mod prepare;
pub mod reschedule;
mod rewrite;
mod timing;
mod variable_locations;

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::edits::Route;
use super::machine_function::{FunctionFlags, Instruction, MachineFunction};
use super::target::frame_code::FrameCode;
use super::target::registers::ClassId;
use super::target::{Subtarget, has_feature};
use crate::regalloc::problem::{
    Block, Class, ClobberSet, Clobbers, Edge, Frame, Goal, Inst, Origin, Problem, Reg, RegMask,
    Remat, Role, SubIndex, Var, VarData,
};

pub use opcodes::is_builtin_setjmp;
pub use rewrite::rewrite;

/// Why Regatta cannot take a function.
pub struct Refusal {
    pub cause: String,
    pub inst: Option<Inst>,
}

/// A problem, with what is needed to turn its allocation into edits.
pub struct Lowered<'f> {
    pub function: &'f MachineFunction<'f>,
    pub subtarget: &'f Subtarget,
    /// Its instructions are the function's, in the same order, until it is revised.
    pub problem: Problem,
    pub sources: PrimaryMap<Inst, &'f Instruction<'f>>,
    /// The problem's blocks for each of the function's: two if control can leave in mid-block.
    pub pieces: Vec<Range<u32>>,
    /// By the number of the virtual register.
    pub vars: FxHashMap<u32, Var>,
    /// Empty until it is revised.
    origins: PrimaryMap<Inst, Origin>,
    /// An instruction of the function that computes each.
    remats: PrimaryMap<Remat, Inst>,
    routes: SecondaryMap<Edge, Route>,
    frame_code: FrameCode,
}

/// What is remembered only while lowering.
struct Lowering<'f> {
    out: Lowered<'f>,
    minds_frame_code: bool,
    clobbers_by_mask: FxHashMap<usize, Clobbers>,
    /// By the mask of the call, and what the landing pad is given.
    clobbers_by_unwinding: FxHashMap<(Option<usize>, &'f [Reg]), Clobbers>,
    remats_by_value: FxHashMap<(u32, Class, Option<SubIndex>), Remat>,
    /// The answers of [`Subtarget::within`].
    masks: FxHashMap<(Class, Option<SubIndex>, Option<ClassId>), RegMask>,
}

/// `minds_frame_code` is false only to test the check on the finished frame.
pub fn lower<'f>(
    name: &str,
    function: &'f MachineFunction,
    subtarget: &'f Subtarget,
    minds_frame_code: bool,
) -> Result<Lowered<'f>, Refusal> {
    let refuse = |cause: &str| Err(Refusal { cause: cause.to_owned(), inst: None });
    if function.flags.contains(FunctionFlags::HAS_FUNCLETS) {
        return refuse("exception funclets are not supported");
    }
    let features = function.attribute("target-features").unwrap_or_default();
    let mut foreign = subtarget.traits().foreign_features.iter();
    if let Some((_, reason)) = foreign.find(|(feature, _)| has_feature(features, feature)) {
        return refuse(reason);
    }
    let mut problem = Problem::new(name, Arc::clone(&subtarget.machine));
    if function.flags.contains(FunctionFlags::FOR_SIZE) {
        problem.goal = Goal::Size;
    }
    problem.frame = Frame {
        callee_saved: subtarget.callee_saved.clone(),
        returns_twice: function.flags.contains(FunctionFlags::RETURNS_TWICE)
            || function.instructions().any(|each| opcodes::is_builtin_setjmp(each.opcode)),
        scratch: Vec::new(),
        // Only there does the outliner run unasked.
        outliner_links: match function.attribute("minsize") {
            Some(_) => subtarget.named(subtarget.traits().outliner_links),
            None => Vec::new(),
        },
    };
    let (sources, pieces, vars, origins, remats, routes, frame_code) = Default::default();
    let out = Lowered {
        function,
        subtarget,
        problem,
        sources,
        pieces,
        vars,
        origins,
        remats,
        routes,
        frame_code,
    };
    let (clobbers_by_mask, clobbers_by_unwinding, remats_by_value, masks) = Default::default();
    let mut lowering = Lowering {
        out,
        minds_frame_code,
        clobbers_by_mask,
        clobbers_by_unwinding,
        remats_by_value,
        masks,
    };
    lowering.reserve();
    for block in &function.blocks {
        let start = lowering.out.problem.insts.len() as u32;
        for source in &block.instructions {
            let inst = Some(lowering.out.sources.next_key());
            lowering.instruction(source).map_err(|cause| Refusal { cause, inst })?;
        }
        lowering.block(block, start)?;
    }
    lowering.connect();
    let mut out = lowering.out;
    let is_scalable = |var: &VarData| out.problem.machine.classes[var.class].is_scalable;
    if out.problem.vars.values().any(is_scalable)
        && function.instructions().any(|each| (subtarget.traits().rescales)(each.opcode))
    {
        return refuse("scalable vectors are not supported in a function that changes SME's mode");
    }
    exclusives::mark(&mut out.problem, |inst| out.sources[inst].opcode);
    if minds_frame_code {
        out.add_frame_code();
    }
    Ok(out)
}

impl Lowered<'_> {
    /// Takes a revision of its problem for its own.
    pub fn adopt(&mut self, problem: Problem, origins: PrimaryMap<Inst, Origin>) {
        self.sources = origins.values().map(|origin| self.sources[origin.inst]).collect();
        (self.problem, self.origins) = (problem, origins);
    }

    fn origin(&self, inst: Inst) -> Origin {
        self.origins.get(inst).copied().unwrap_or(Origin { inst, role: Role::Kept })
    }

    /// The function's instruction that `inst` is, unless a revision has added it.
    fn original(&self, inst: Inst) -> Option<Inst> {
        Some(self.origin(inst)).filter(|origin| !origin.role.is_added()).map(|origin| origin.inst)
    }

    /// The place in the function of the block that `block` is, or is a piece of.
    pub fn place_of(&self, block: Block) -> usize {
        self.pieces.partition_point(|pieces| pieces.end <= block.as_u32())
    }
}

impl Lowering<'_> {
    fn reserve(&mut self) {
        let (blocks, out) = (self.out.function.blocks.iter(), &mut self.out);
        let insts = blocks.map(|block| block.instructions.len()).sum();
        out.problem.insts.reserve(insts);
        out.sources.reserve(insts);
        out.vars.reserve(insts / 2);
        out.problem.blocks.reserve(out.function.blocks.len());
    }

    /// The set of the allocatable registers that are `destroyed`.
    fn clobber_set(&self, destroyed: impl Fn(Reg) -> bool) -> ClobberSet {
        let all = self.out.problem.machine.allocatable_registers().iter().copied();
        ClobberSet { registers: all.filter(|&reg| destroyed(reg)).collect() }
    }

    fn mask_destroys(&self, mask: usize, reg: Reg) -> bool {
        self.out.function.masks[mask][reg.as_u32() as usize / 32] >> (reg.as_u32() % 32) & 1 == 0
    }
}
