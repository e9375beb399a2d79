//! Values that are live across an instruction, and must pass it in a variable of their own.

use cranelift_entity::SecondaryMap;

use super::Lowered;
use super::prepare::Preparations;
use crate::frontend::edits::{Copied, Preparation};
use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::analysis::liveness::{LiveSet, Liveness};
use crate::regalloc::problem::{Code, Inst, Location, Problem, Reg, Site, Step, Var};

/// LLVM's coalescer gives a variable a new value once the old one is dead on every path that it can
/// see. A second return from `setjmp` still needs the old one, and would find its slot overwritten.
/// The coalescer stays out of functions with calls of `setjmp` that it knows of.
pub fn setjmp(problem: &Problem, returns_twice: impl Fn(Inst) -> bool) -> Preparations {
    if !problem.frame.returns_twice {
        return Vec::new();
    }
    let mut writes: SecondaryMap<Var, u32> = SecondaryMap::new();
    for operand in problem.insts.values().flat_map(|data| &data.operands) {
        writes[operand.var] += u32::from(operand.access.writes());
    }
    let code = as_given(problem);
    let liveness = Liveness::of_registers(problem, &code);
    let (mut live, mut copies) = (LiveSet::default(), Vec::new());
    for (block, data) in &problem.blocks {
        live.reset(liveness.live_out(Site::Block(block)));
        for (inst, step) in data.insts().zip(&code.blocks[block]).rev() {
            if returns_twice(inst) {
                let is_result = |var| {
                    problem.insts[inst].operands.iter().any(|o| o.var == var && o.access.writes())
                };
                let rewritten = live.members().iter().filter(|&&v| writes[v] > 1 && !is_result(v));
                copies.extend(rewritten.map(|&var| {
                    (inst, Preparation::CopyAround(Copied::Virtual(problem.vars[var].label)))
                }));
            }
            live.step_back(problem, step, Location::register);
        }
    }
    copies
}

/// LLVM's scheduler can leave an argument or a result in its fixed register across inline assembly
/// that needs every register there is.
pub fn assembly(lowered: &Lowered) -> Preparations {
    let (problem, machine) = (&lowered.problem, &*lowered.problem.machine);
    let (fixed, mut copies) = (FixedLiveness::of(problem), Vec::new());
    for block in problem.blocks.keys() {
        // What is live out has no known width, and stays where it is.
        let at_exit = fixed.live_out(Site::Block(block));
        let mut awaited: Vec<Reg> = Vec::new();
        for inst in problem.blocks[block].insts().rev() {
            let data = &problem.insts[inst];
            awaited
                .retain(|&reg| !machine.units(reg).overlaps(data.fixed_writes(machine) | at_exit));
            if lowered.sources[inst].is_assembly() && !data.terminator && !data.operands.is_empty()
            {
                let own = data.fixed_reads(machine);
                for &reg in awaited.iter().filter(|&&reg| !machine.units(reg).overlaps(own)) {
                    let class =
                        machine.classes.keys().find(|&c| machine.position(c, reg).is_some());
                    let copied = class.map(|class| Copied::Physical {
                        reg,
                        class: lowered.subtarget.class_ids[class],
                    });
                    copies.extend(copied.map(|value| (inst, Preparation::CopyAround(value))));
                }
            }
            for read in data.fixed.iter().filter(|operand| operand.access.reads()) {
                let covers =
                    |whole: Reg, part| (machine.units(part) - machine.units(whole)).is_empty();
                if !awaited.iter().any(|&reg| covers(reg, read.reg)) {
                    awaited.retain(|&reg| !covers(read.reg, reg));
                    awaited.push(read.reg);
                }
            }
        }
    }
    copies
}

/// Each instruction, with its variables for registers.
fn as_given(problem: &Problem) -> Code<Var> {
    let mut code = Code::empty(problem);
    for (block, data) in &problem.blocks {
        let step = |inst: Inst| {
            let operands = problem.insts[inst].operands.iter();
            let locations = operands.map(|o| Location::Register(o.var)).collect();
            Step::Inst { inst, locations, commuted: false }
        };
        code.blocks[block] = data.insts().map(step).collect();
    }
    code
}
