//! Greedy's result for one function: priced, and where possible lifted into an allocation.
//!
//! Lifting guesses where the trial leaves doubt, as over which instruction a memory form replaces.
//! That is safe, because a lifted allocation is used only once the checker has accepted it.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::request::{Function, Trial, TrialLine, TrialOperand};
use crate::frontend::lower::Lowered;
use crate::frontend::machine_function::Instruction;
use crate::regalloc::allocators::Incumbent;
use crate::regalloc::cost::finished::{self, FinishedBlock, Line, LineKind};
use crate::regalloc::problem::{
    Allocation, Block, Inst, InstKind, Location, Locations, Problem, Reg, Remat, Slot, Step,
    UnitSet, Var,
};

/// How many deleted instructions may stand before the one that a memory form replaces. This keeps
/// the time linear.
const MAX_SKIPPED: usize = 256;

/// Greedy gets no function on which it may stop the compiler, or that may be refused: after a trial
/// it no longer gives its usual code.
pub fn can_try(function: &Function) -> bool {
    let may_not_fit = |each: &Instruction| {
        let is_open_ended = each.is_assembly() || ["STACKMAP", "PATCHPOINT"].contains(&each.opcode);
        is_open_ended && each.variables().next().is_some()
    };
    function.has_greedy && !function.body.instructions().any(may_not_fit)
}

pub fn lift(lowered: &Lowered, trial: &Trial) -> Incumbent {
    let problem = &lowered.problem;
    let mut survives = SecondaryMap::new();
    for inst in trial.blocks.iter().flatten().filter_map(|line| line.origin) {
        survives[inst] = true;
    }
    let blocks = trial.blocks.iter().zip(&lowered.pieces).map(|(lines, pieces)| {
        // Only a plain instruction that greedy has replaced needs counting on both sides.
        let is_plain = |inst: Inst| problem.insts[inst].kind == InstKind::Plain;
        let insts = span(problem, pieces).map(Inst::from_u32);
        let replaced = insts.filter(|&inst| is_plain(inst) && !survives[inst]);
        let other = Line {
            kind: LineKind::Other,
            accesses: 0,
            registers: UnitSet::EMPTY,
            names_slot: false,
        };
        let line = |line: &TrialLine| match line.origin {
            Some(inst) if is_plain(inst) => {
                Line { kind: LineKind::Free, accesses: 0, ..measure(problem, line) }
            }
            _ => measure(problem, line),
        };
        FinishedBlock {
            block: Block::from_u32(pieces.start),
            lines: lines.iter().map(line).collect(),
            plain: replaced.map(|_| other).collect(),
        }
    });
    Incumbent {
        tally: finished::tally(problem, &blocks.collect::<Vec<_>>()),
        is_trusted: false,
        slot_bytes: trial.slot_sizes.iter().sum(),
        lifted: Lifter::new(lowered, trial, &survives).and_then(|lifter| lifter.lift(trial)),
    }
}

/// The instructions of the blocks that one of LLVM's was cut into.
fn span(problem: &Problem, pieces: &Range<u32>) -> Range<u32> {
    let insts = |block| &problem.blocks[Block::from_u32(block)].insts;
    insts(pieces.start).start..insts(pieces.end - 1).end
}

/// The register that the instruction itself will name.
fn part(problem: &Problem, operand: &TrialOperand) -> Option<Reg> {
    problem.machine.part(operand.reg, operand.sub)
}

fn measure(problem: &Problem, line: &TrialLine) -> Line {
    let registers = line.operands.iter().map(|operand| problem.machine.units(operand.reg));
    let is_identity = match (line.kind, &line.operands[..]) {
        (LineKind::Move, [to, from, ..]) => {
            let ends = part(problem, to).zip(part(problem, from));
            ends.is_some_and(|(to, from)| {
                to == from || problem.machine.registers[to].parts.iter().any(|part| part.1 == from)
            })
        }
        _ => false,
    };
    Line {
        kind: if is_identity { LineKind::Free } else { line.kind },
        accesses: line.accesses,
        registers: registers.fold(UnitSet::EMPTY, |all, units| all | units),
        names_slot: line.slot.is_some(),
    }
}

struct Lifter<'a> {
    lowered: &'a Lowered<'a>,
    problem: &'a Problem,
    survives: &'a SecondaryMap<Inst, bool>,
    out: Allocation,
    /// By greedy's number for the slot.
    slots: Vec<Option<(Slot, Var)>>,
    /// The instructions that set each variable to a constant.
    constants: SecondaryMap<Var, Vec<(Inst, Remat)>>,
    /// What is left of the block at hand.
    pending: Range<u32>,
    steps: Vec<Step>,
}

impl<'a> Lifter<'a> {
    fn new(
        lowered: &'a Lowered,
        trial: &Trial,
        survives: &'a SecondaryMap<Inst, bool>,
    ) -> Option<Self> {
        let problem = &lowered.problem;
        let (mut out, mut slots) = (Allocation::empty(problem), vec![None; trial.slot_sizes.len()]);
        for &(slot, number) in &trial.spilled {
            let var = *lowered.vars.get(&number)?;
            *slots.get_mut(slot)? = Some((out.add_slot(problem, problem.vars[var].class), var));
        }
        let mut constants: SecondaryMap<Var, Vec<_>> = SecondaryMap::new();
        for (inst, data) in &problem.insts {
            if let InstKind::Constant(remat) = data.kind {
                constants[data.operands[0].var].push((inst, remat));
            }
        }
        let (pending, steps) = Default::default();
        Some(Self { lowered, problem, survives, out, slots, constants, pending, steps })
    }

    fn lift(mut self, trial: &Trial) -> Option<Allocation> {
        for (lines, pieces) in trial.blocks.iter().zip(&self.lowered.pieces) {
            let [first, last] = [pieces.start, pieces.end - 1].map(Block::from_u32);
            self.pending = span(self.problem, pieces);
            lines.iter().try_for_each(|line| self.line(line))?;
            let mut steps = std::mem::take(&mut self.steps);
            if first != last {
                let cut = steps.iter().position(|step| step.is_terminator(self.problem))?;
                self.out.blocks[last] = steps.split_off(cut + 1);
            }
            self.out.blocks[first] = steps;
        }
        Some(self.out)
    }

    fn line(&mut self, line: &TrialLine) -> Option<()> {
        if let Some(inst) = line.origin {
            let variables = line.operands.iter().filter(|operand| operand.variable.is_some());
            self.keep(inst, variables.map(|operand| Location::Register(operand.reg)).collect());
            return Some(());
        }
        if let Some(slot) = line.slot {
            return self.with_slot(line, (*self.slots.get(slot)?)?);
        }
        match (line.kind, &line.operands[..]) {
            (LineKind::Free, _) => {}
            (LineKind::Move, [to, from]) if (to.sub, from.sub) == (None, None) => {
                let class = self.problem.vars[self.var(to)?].class;
                self.steps.push(Step::Move { class, to: to.reg, from: from.reg });
            }
            (_, operands) => {
                let mut variables = operands.iter().filter(|operand| operand.variable.is_some());
                let result =
                    variables.next().filter(|first| first.is_def && variables.next().is_none());
                match result.and_then(|result| Some((result.reg, self.remat(self.var(result)?)?))) {
                    Some((to, remat)) => {
                        self.steps.push(Step::Recompute { remat, to, quiet: true })
                    }
                    None => {
                        let inst =
                            self.replaced(|inst| !self.problem.insts[inst].is_deletable())?;
                        let locations = self
                            .locations(inst, line, |var| self.remat(var).map(Location::Constant))?;
                        self.keep(inst, locations);
                    }
                }
            }
        }
        Some(())
    }

    /// A spill, a reload, or a memory form of one of the input's instructions.
    fn with_slot(&mut self, line: &TrialLine, (slot, var): (Slot, Var)) -> Option<()> {
        let (problem, class) = (self.problem, self.problem.vars[var].class);
        let transfer = |reg| match line.kind {
            LineKind::Spill => Some(Step::Spill { class, to: slot, from: reg }),
            LineKind::Reload => Some(Step::Reload { class, to: reg, from: slot }),
            _ => None,
        };
        if let [only] = &line.operands[..]
            && (self.var(only), only.sub) == (Some(var), None)
            && let Some(step) = transfer(only.reg)
        {
            self.steps.push(step);
            return Some(());
        }
        let inst = self.replaced(|inst| {
            let names = |var| problem.insts[inst].operands.iter().any(|operand| operand.var == var);
            names(var) && line.operands.iter().filter_map(|operand| self.var(operand)).all(names)
        })?;
        let data = &problem.insts[inst];
        if data.kind != InstKind::Copy {
            let locations = self.locations(inst, line, |_| Some(Location::Slot(slot)))?;
            self.keep(inst, locations);
            return Some(());
        }
        // A copy has no memory form. It vanishes beside a transfer through its other end.
        let end = part(problem, line.operands.first()?)?;
        let sub = data.operands.iter().find(|operand| operand.var == var)?.sub;
        let mut members = problem.machine.classes[class].order.iter().copied();
        let whole = members.find(|&member| problem.machine.part(member, sub) == Some(end))?;
        let locations = self.locations(inst, line, |_| Some(Location::Register(whole)))?;
        let step = transfer(whole)?;
        self.steps.extend(Some(step.clone()).filter(|_| line.kind == LineKind::Reload));
        self.keep(inst, locations);
        self.steps.extend(Some(step).filter(|_| line.kind == LineKind::Spill));
        Some(())
    }

    fn keep(&mut self, inst: Inst, locations: Locations) {
        let data = &self.problem.insts[inst];
        let in_memory = (0..locations.len()).filter(|&index| locations[index].register().is_none());
        let places = in_memory.fold(0u32, |set, index| set | 1 << index.min(31));
        let folds = places == 0 || data.folds.iter().any(|&fold| u32::from(fold) == places);
        self.pending.start = inst.as_u32() + 1;
        self.steps.push(Step::Inst { inst, locations, commuted: !folds });
    }

    /// The next instruction that is gone and passes `test`, if no survivor comes first.
    fn replaced(&self, test: impl Fn(Inst) -> bool) -> Option<Inst> {
        let insts = self.pending.clone().map(Inst::from_u32).take(MAX_SKIPPED);
        insts.take_while(|&inst| !self.survives[inst]).find(|&inst| test(inst))
    }

    /// For each operand of `inst`, its register in `line`, or else wherever `absent` says.
    fn locations(
        &self,
        inst: Inst,
        line: &TrialLine,
        absent: impl Fn(Var) -> Option<Location>,
    ) -> Option<Locations> {
        let locations = self.problem.insts[inst].operands.iter().map(|operand| {
            let wanted = (Some(operand.var), operand.access.writes());
            let found = line.operands.iter().find(|own| (self.var(own), own.is_def) == wanted);
            found.map(|own| Location::Register(own.reg)).or_else(|| absent(operand.var))
        });
        locations.collect()
    }

    fn var(&self, operand: &TrialOperand) -> Option<Var> {
        self.lowered.vars.get(&operand.variable?).copied()
    }

    /// The constant that `var` was last set to, going by the order of the code.
    fn remat(&self, var: Var) -> Option<Remat> {
        let all = &self.constants[var];
        let earlier = all.partition_point(|(inst, _)| inst.index() <= self.pending.start as usize);
        all.get(earlier.saturating_sub(1)).map(|&(_, remat)| remat)
    }
}
