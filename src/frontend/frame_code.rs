//! What LLVM's prologues and epilogues destroy without asking whether it is in use.
//!
//! This comes from reading each target's frame lowering. What LLVM takes from its scavenger, or
//! looks for among the live-ins, is safe and is not listed. `docs/frames.md` has the whole survey.

use serde::Serialize;

use super::rules;
use crate::regalloc::check::Proved;
use crate::regalloc::problem::{Inst, Problem, Reg};

/// What decides a function's frame code.
pub struct FrameFacts<'a> {
    pub triple: &'a str,
    /// The value of an attribute, which is empty for a keyword.
    pub attribute: &'a dyn Fn(&str) -> Option<&'a str>,
    pub is_position_independent: bool,
    /// At least the size of the locals and of the arguments to calls.
    pub bytes: u64,
    pub alignment: u64,
}

/// Registers by LLVM's names, in lower case.
#[derive(Default)]
pub struct FrameCode {
    /// Destroyed wherever shrink-wrapping puts the code.
    scratch: Vec<&'static str>,
    /// Destroyed only where they are dead, but also if the function's convention preserves them.
    unsaved: &'static [&'static str],
    /// Whether the prologue is right only in the entry block.
    must_lead: bool,
    /// Destroyed by the check that `-fsanitize=kcfi` puts before an indirect call.
    call_check: &'static [&'static str],
}

/// How to keep the frame from the function's entry to its returns.
#[derive(Serialize)]
pub struct FramePin {
    /// Callee-saved registers that only frame code writes, so that LLVM would not save them.
    pub saves: Vec<Reg>,
}

/// Callee-saved registers, padding and the like.
const OVERHEAD_BYTES: u64 = 4096;

impl FrameFacts<'_> {
    fn has(&self, attribute: &str) -> bool {
        (self.attribute)(attribute).is_some_and(|value| value != "false")
    }

    fn has_feature(&self, feature: &str) -> bool {
        rules::has_feature((self.attribute)("target-features").unwrap_or_default(), feature)
    }

    /// Whether the prologue may probe a frame of more than so many pages, or realign by a page.
    fn may_probe(&self, pages: u64) -> bool {
        self.probes_to_realign()
            || (self.has("probe-stack") && self.bytes > self.page().saturating_mul(pages))
    }

    fn probes_to_realign(&self) -> bool {
        self.has("probe-stack") && self.alignment >= self.page()
    }

    fn page(&self) -> u64 {
        (self.attribute)("stack-probe-size").map_or(4096, |size| size.parse().unwrap_or(0))
    }
}

pub fn x86_64(facts: &FrameFacts) -> FrameCode {
    // A frame of one word is popped into any register that the usual convention lets go. With one
    // register saved, it is not.
    FrameCode { unsaved: &["r10"], call_check: &["r10", "r11"], ..x86_probes(facts, "r11", "rax") }
}

pub fn i686(facts: &FrameFacts) -> FrameCode {
    FrameCode { unsaved: &["ecx", "edx"], ..x86_probes(facts, "eax", "eax") }
}

/// Up to eight probes are written out. More are a loop, unless a routine does the probing.
fn x86_probes(facts: &FrameFacts, bound: &'static str, size: &'static str) -> FrameCode {
    let scratch = match (facts.attribute)("probe-stack") {
        Some("inline-asm") if facts.may_probe(8) => vec![bound],
        Some(routine) if routine != "inline-asm" && facts.may_probe(0) => vec![bound, size],
        _ => Vec::new(),
    };
    // The loop that realigns is put in new blocks, which branches to the old one then skip.
    FrameCode { scratch, must_lead: facts.probes_to_realign(), ..FrameCode::default() }
}

pub fn aarch64(facts: &FrameFacts) -> FrameCode {
    let needs_x9 = facts.has("probe-stack") || facts.has("stackrealign") || facts.alignment > 16;
    // The epilogue puts the address of the signing instruction in `x16`.
    let signs_with_pc = facts.has("branch-protection-pauth-lr");
    FrameCode {
        scratch: if signs_with_pc { vec!["x15", "x16", "x17"] } else { Vec::new() },
        unsaved: if needs_x9 { &["x9"] } else { &[] },
        // Hardening reserves `x16`. A prologue that needs it then fits no block, and LLVM 22's search
        // for one crashes.
        must_lead: facts.has("speculative_load_hardening"),
        call_check: &["x9", "x16", "x17"],
    }
}

pub fn riscv(facts: &FrameFacts) -> FrameCode {
    let mut scratch = Vec::new();
    if facts.may_probe(4) {
        scratch.extend(["x6", "x7"]);
    }
    // The call of the saving routine shows nothing of what it reads, so copy propagation would move
    // writes to callee-saved registers above it.
    let must_lead = facts.has_feature("save-restore");
    scratch.extend(["x5", "x6"].into_iter().filter(|_| must_lead));
    let call_check = &["x6", "x7", "x28", "x29", "x30", "x31"];
    FrameCode { scratch, must_lead, call_check, ..FrameCode::default() }
}

pub fn arm(facts: &FrameFacts) -> FrameCode {
    let scratch = if facts.has("split-stack") { vec!["r12", "cpsr"] } else { Vec::new() };
    FrameCode { scratch, ..FrameCode::default() }
}

pub fn hexagon(facts: &FrameFacts) -> FrameCode {
    // Except for musl, registers may be saved by a routine, which is called through the PLT.
    let mut scratch = Vec::new();
    if facts.is_position_independent && !facts.triple.ends_with("musl") {
        scratch.extend(["r14", "r15", "r28", "p0"]);
    }
    if facts.may_probe(0) {
        scratch.extend(["r28", "p0"]);
    }
    FrameCode { scratch, ..FrameCode::default() }
}

impl FrameCode {
    /// `problem` must have its variables, since each may come to need a slot.
    pub fn of(problem: &Problem, target: fn(&FrameFacts) -> Self, facts: FrameFacts) -> Self {
        let classes = problem.vars.values().map(|var| &problem.machine.classes[var.class]);
        let slots: u64 = classes.map(|class| u64::from(class.size + class.alignment)).sum();
        target(&FrameFacts { bytes: facts.bytes.saturating_add(slots + OVERHEAD_BYTES), ..facts })
    }

    /// Tells `problem` of it.
    pub fn describe(&self, problem: &mut Problem) {
        problem.frame.scratch = named(problem, &self.scratch);
        if let Some(first) = problem.blocks[problem.entry()].insts().next() {
            problem.insts[first].needs_frame |= self.must_lead;
        }
    }

    /// What the type check before `call` destroys, though the call's convention would keep it.
    pub fn lost_to_call_check(&self, problem: &Problem, call: Inst) -> Vec<Reg> {
        let clobbers = problem.insts[call].clobbers.map(|set| &problem.clobber_sets[set]);
        let is_allocatable = |reg| problem.machine.classes.values().any(|c| c.order.contains(&reg));
        let mut lost = named(problem, self.call_check);
        lost.retain(|&reg| is_allocatable(reg) && clobbers.is_some_and(|set| !set.contains(reg)));
        lost
    }

    /// `has_locals` is whether the function had stack objects before allocation.
    pub fn pin(&self, problem: &Problem, proved: &Proved, has_locals: bool) -> Option<FramePin> {
        let mut saves = [named(problem, &self.scratch), named(problem, self.unsaved)].concat();
        saves.retain(|reg| problem.frame.callee_saved.contains(reg));
        let has_frame = || {
            has_locals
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
        (proved.pins_frame() || self.must_lead || !saves.is_empty()).then_some(FramePin { saves })
    }
}

/// Those of `names` that the allocator could use.
fn named(problem: &Problem, names: &[&str]) -> Vec<Reg> {
    let registers = problem.machine.registers.iter().filter(|(_, data)| !data.units.is_empty());
    match names {
        [] => Vec::new(),
        _ => {
            registers.filter(|(_, data)| names.contains(&&*data.name)).map(|(reg, _)| reg).collect()
        }
    }
}
