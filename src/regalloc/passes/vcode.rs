//! Code over virtual registers. They are called temporaries, to tell them from the input's
//! variables.
//!
//! An allocator starts from one temporary per variable, rewrites the code until it can be
//! coloured, and then replaces each temporary by a register.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use super::spill::spill_overlong;
use crate::regalloc::analysis::constants::constant_variables;
use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::analysis::live_intervals::LiveIntervals;
use crate::regalloc::analysis::liveness::Liveness;
use crate::regalloc::analysis::webs::Webs;
use crate::regalloc::problem::{
    Block, Class, Code, End, Footprint, Inst, Location, Locations, Problem, Reg, Remat, Slot, Step,
    Temp, Var, VarData,
};

#[derive(Clone, Copy, Debug)]
pub struct TempData {
    /// The variable whose values it carries.
    pub var: Var,
    /// The variable's, kept at hand.
    class: Class,
    footprint: Footprint,
    /// It only carries a value to or from one step, and is never spilled.
    pub is_unspillable: bool,
}

#[derive(Clone, Copy)]
pub enum CopyEnd {
    Virtual(Temp),
    Fixed(Reg),
    Memory,
}

#[derive(Clone)]
pub struct VCode<'a> {
    pub problem: &'a Problem,
    pub code: Code<Temp>,
    pub temps: PrimaryMap<Temp, TempData>,
    pub fixed: FixedLiveness<'a>,
    constants: SecondaryMap<Var, Option<Remat>>,
    /// A variable's slot only ever receives its current value, so a store to it is always safe.
    slots: SecondaryMap<Var, Option<Slot>>,
}

impl<'a> VCode<'a> {
    /// The [input](Self::of_input), with live ranges whose total length is linear in it.
    pub fn new(problem: &'a Problem) -> Self {
        let mut this = Self::of_input(problem);
        spill_overlong(&mut this);
        this
    }

    /// The input as it stands, with each renaming copy replaced by a move.
    pub fn of_input(problem: &'a Problem) -> Self {
        let mut code = Code::empty(problem);
        for (block, data) in &problem.blocks {
            code.blocks[block] = data.insts().map(|inst| first_step(problem, inst)).collect();
            code.blocks[block]
                .retain(|step| !matches!(step, Step::Move { to, from, .. } if to == from));
        }
        let temps = problem.vars.iter().map(|(var, &VarData { class, .. })| TempData {
            var,
            class,
            footprint: problem.machine.areas.of_class[class],
            is_unspillable: false,
        });
        let temps = temps.collect();
        let fixed = FixedLiveness::of(problem);
        let constants = constant_variables(problem);
        let mut this = Self { problem, code, temps, fixed, constants, slots: SecondaryMap::new() };
        problem.blocks.keys().for_each(|block| this.isolate_terminator_results(block));
        this
    }

    /// No store can follow a terminator, so what one writes (as `asm goto` does) cannot be spilled.
    /// Each such result gets an unspillable temporary, from which the successors take it.
    fn isolate_terminator_results(&mut self, block: Block) {
        let problem = self.problem;
        let mut start = first_terminator(problem, &self.code.blocks[block]);
        let mut results = Vec::new();
        for step in &self.code.blocks[block][start..] {
            step.for_each_location(problem, |location, access| {
                let result = location.register().filter(|_| access.writes());
                results.extend(result.filter(|temp| !results.contains(temp)));
            });
        }
        for result in results {
            if problem.successors(block).any(|to| problem.blocks[to].predecessors.len() > 1) {
                self.temps[result].is_unspillable = true;
                continue;
            }
            let spill_temp = self.spill_temp(result);
            let (class, mut is_read) = (self.class(result), false);
            for step in &mut self.code.blocks[block][start..] {
                is_read |=
                    step.names(problem, |at, how| at == Location::Register(result) && how.reads());
                *step = step.map_registers(|temp| if temp == result { spill_temp } else { temp });
            }
            if is_read {
                self.code.blocks[block]
                    .insert(start, Step::Move { class, to: spill_temp, from: result });
                start += 1;
            }
            for to in problem.successors(block) {
                let take = Step::Move { class, to: result, from: spill_temp };
                self.code.blocks[to].insert(problem.block_prologue_len(to), take);
            }
        }
    }

    /// A new, unspillable temporary to carry the value of `temp` to or from one step.
    pub fn spill_temp(&mut self, temp: Temp) -> Temp {
        self.temps.push(TempData { is_unspillable: true, ..self.temps[temp] })
    }

    pub fn class(&self, temp: Temp) -> Class {
        self.temps[temp].class
    }

    /// How to rematerialise `temp`, if it holds one constant wherever it is live.
    pub fn constant(&self, temp: Temp) -> Option<Remat> {
        self.constants[self.temps[temp].var]
    }

    pub fn footprint(&self, temp: Temp) -> Footprint {
        self.temps[temp].footprint
    }

    /// Where the value of `temp` waits when it has no register, if that has been settled.
    pub fn known_spill_location<R>(&self, temp: Temp) -> Option<Location<R>> {
        let slot = self.slots[self.temps[temp].var];
        self.constant(temp).map(Location::Constant).or(slot.map(Location::Slot))
    }

    pub fn spill_location<R>(&mut self, temp: Temp) -> Location<R> {
        self.known_spill_location(temp).unwrap_or_else(|| {
            let slot = self.code.add_slot(self.problem, self.class(temp));
            self.slots[self.temps[temp].var] = Some(slot);
            Location::Slot(slot)
        })
    }

    /// Gives each web a temporary of its own, so that the pieces of a split range are coloured
    /// apart.
    pub fn separate_webs(&mut self) {
        let liveness = Liveness::of_registers(self.problem, &self.code);
        let Webs { names, of_mention } =
            Webs::of(self.problem, &self.code, &liveness, Location::register);
        let mut webs = of_mention.into_iter();
        for step in self.code.steps_mut() {
            step.rename_registers(|_| webs.next().expect("each mention has a web"));
        }
        self.temps = names.values().map(|&temp| self.temps[temp]).collect();
    }

    pub fn intervals(&self) -> LiveIntervals {
        LiveIntervals::of(self.problem, &self.code, &self.fixed)
    }

    /// If `step` is a move or one of the input's copies: its destination and its source.
    pub fn copy_ends(&self, step: &Step<Temp>) -> Option<[CopyEnd; 2]> {
        let (inst, locations) = match step {
            Step::Move { to, from, .. } => return Some([*to, *from].map(CopyEnd::Virtual)),
            Step::Inst { inst, locations, .. } => (*inst, locations),
            _ => return None,
        };
        let (to, from) = self.problem.insts[inst].copy_ends()?;
        Some([to, from].map(|end| match end {
            End::Operand(i) => locations[i].register().map_or(CopyEnd::Memory, CopyEnd::Virtual),
            End::Fixed(reg) => CopyEnd::Fixed(reg),
        }))
    }

    pub fn listing(&self) -> String {
        self.problem.listing(&self.code, |temp| temp.to_string())
    }

    /// The first instruction that names `temp`.
    pub fn first_inst(&self, temp: Temp) -> Option<Inst> {
        let naming = |step: &&Step<Temp>| step.names_register(self.problem, |other| other == temp);
        self.code.steps().filter(naming).find_map(Step::inst)
    }
}

/// Where the steps start that no code may follow.
fn first_terminator(problem: &Problem, steps: &[Step<Temp>]) -> usize {
    let mut start = steps.partition_point(|step| !step.is_terminator(problem));
    while (1..steps.len()).contains(&start) && steps[start - 1].is_joined_to(&steps[start], problem)
    {
        start -= 1;
    }
    start
}

fn first_step(problem: &Problem, inst: Inst) -> Step<Temp> {
    let operands = &problem.insts[inst].operands;
    let temp = |index: usize| Temp::new(operands[index].var.index());
    if let Some((to, from)) = problem.renaming(inst) {
        let class = problem.vars[operands[to].var].class;
        return Step::Move { class, to: temp(to), from: temp(from) };
    }
    let mut locations = Locations::with_capacity(operands.len());
    (0..operands.len()).for_each(|index| locations.push(Location::Register(temp(index))));
    Step::Inst { inst, locations, commuted: false }
}
