//! Tells a problem what its prologue and epilogue destroy, and keeps them where that does no harm.

use super::Lowered;
use crate::frontend::edits::FramePin;
use crate::frontend::machine_function::FunctionFlags;
use crate::frontend::target::frame_code::FrameFacts;
use crate::regalloc::check::Proved;
use crate::regalloc::problem::{Inst, Reg};

/// Callee-saved registers, padding and the like.
const OVERHEAD_BYTES: u64 = 4096;

impl Lowered<'_> {
    /// Comes last, since each variable may come to need a slot.
    pub(super) fn add_frame_code(&mut self) {
        let (function, problem) = (self.function, &mut self.problem);
        let classes = problem.vars.values().map(|var| &problem.machine.classes[var.class]);
        let slots: u64 = classes.map(|class| u64::from(class.size + class.alignment)).sum();
        self.frame_code = (self.subtarget.traits().frame_code)(&FrameFacts {
            triple: &self.subtarget.info.triple,
            attribute: &|key| function.attribute(key),
            is_position_independent: function.flags.contains(FunctionFlags::POSITION_INDEPENDENT),
            bytes: function.frame_bytes.saturating_add(slots + OVERHEAD_BYTES),
            alignment: function.frame_alignment,
        });
        problem.frame.scratch = self.subtarget.named(&self.frame_code.scratch);
        if let Some(first) = problem.blocks[problem.entry()].insts().next() {
            problem.insts[first].needs_frame |= self.frame_code.must_lead;
        }
    }

    /// A register that the prologue may destroy although an argument arrives in it.
    pub fn argument_in_scratch(&self) -> Option<Reg> {
        let (problem, arguments) = (&self.problem, &self.function.blocks[0].live_ins);
        let is_argument =
            |&reg: &Reg| arguments.iter().any(|&live| problem.machine.alias(reg, live));
        problem.frame.scratch.iter().copied().find(is_argument)
    }

    /// What the type check before `call` destroys, though the call's convention would keep it.
    pub(super) fn lost_to_call_check(&self, call: Inst) -> Vec<Reg> {
        let problem = &self.problem;
        let clobbers = problem.insts[call].clobbers.map(|set| &problem.clobber_sets[set]);
        let is_allocatable = |reg| problem.machine.allocatable_registers().contains(&reg);
        let mut lost = self.subtarget.named(self.frame_code.call_check);
        lost.retain(|&reg| is_allocatable(reg) && clobbers.is_some_and(|set| !set.contains(reg)));
        lost
    }

    pub(super) fn frame_pin(&self, proved: &Proved) -> Option<FramePin> {
        let (problem, code) = (&self.problem, &self.frame_code);
        let mut saves =
            [self.subtarget.named(&code.scratch), self.subtarget.named(code.unsaved)].concat();
        saves.retain(|reg| problem.frame.callee_saved.contains(reg));
        let has_frame = || {
            self.function.frame_bytes > 0
                || !proved.allocation().slots.is_empty()
                || problem.insts.values().any(|data| data.needs_frame)
        };
        let calls = || problem.insts.values().filter(|data| data.needs_frame);
        let is_saved = |reg| {
            calls()
                .filter_map(|data| data.clobbers)
                .any(|set| problem.clobber_sets[set].contains(reg))
        };
        saves.retain(|&reg| has_frame() && !is_saved(reg));
        (proved.pins_frame() || code.must_lead || !saves.is_empty()).then_some(FramePin { saves })
    }
}
