//! Where each variable's value is, at one point of a walk through an allocated block. Debug
//! information needs to know.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::regalloc::check::Proved;
use crate::regalloc::problem::{Block, Inst, Location, Problem, Reg, Step, SubIndex, Var};

type Few<T> = SmallVec<[T; 2]>;

pub struct VariableLocations<'a> {
    problem: &'a Problem,
    /// Registers are few, and are scanned. Slots are not.
    in_registers: Vec<(Var, Reg)>,
    /// The other places, by variable and by place.
    memory_of: FxHashMap<Var, Few<Location>>,
    in_memory: FxHashMap<Location, Few<Var>>,
}

impl<'a> VariableLocations<'a> {
    /// Knows at least of the variables that are `wanted`.
    pub fn at_entry(
        problem: &'a Problem,
        proved: &Proved,
        block: Block,
        wanted: impl Iterator<Item = Var>,
    ) -> Self {
        let (in_registers, memory_of, in_memory) = Default::default();
        let mut this = Self { problem, in_registers, memory_of, in_memory };
        let operands = problem.blocks[block].insts().flat_map(|inst| &problem.insts[inst].operands);
        let vars = wanted.chain(operands.map(|operand| operand.var));
        proved.at_entry(block, vars).for_each(|(var, place)| this.add(var, place));
        this
    }

    /// The register that holds part `sub` of `var`, or else a slot that holds all of it.
    pub fn find(&self, var: Var, sub: Option<SubIndex>) -> Option<Location> {
        let part = self.registers(var).find_map(|reg| self.problem.machine.part(reg, sub));
        part.map(Location::Register).or_else(|| self.slot(var))
    }

    pub fn slot(&self, var: Var) -> Option<Location> {
        self.memory(var).find(|at| at.slot().is_some())
    }

    /// Passes over an inserted step.
    pub fn step(&mut self, step: &Step) {
        let machine = &self.problem.machine;
        let across = |from, to| {
            let held = self.in_registers.iter();
            held.filter_map(move |&(var, reg)| {
                Some((var, Location::Register(machine.counterpart(reg, from, to)?)))
            })
        };
        let carried: Few<(Var, Location)> = match (step, step.as_transfer(self.problem)) {
            (&Step::Swap { a, b, .. }, _) => across(a, b).chain(across(b, a)).collect(),
            (&Step::Move { to, from, .. }, _) => across(from, to).collect(),
            (_, Some((_, to, from))) => self.held_in(from).iter().map(|&var| (var, to)).collect(),
            (_, None) => Few::new(),
        };
        self.forget_overwritten(step);
        carried.into_iter().for_each(|(var, place)| self.add(var, place));
    }

    /// Passes over an instruction of the input, which became `step` or was deleted.
    pub fn inst(&mut self, inst: Inst, step: Option<&Step>) {
        let problem = self.problem;
        let data = &problem.insts[inst];
        if let Some(step) = step.filter(|step| !step.is_identity(problem)) {
            self.forget_overwritten(step);
            let destroyed = data.fixed_writes(&problem.machine);
            self.in_registers.retain(|&(_, reg)| {
                !problem.machine.units(reg).overlaps(destroyed)
                    && data.clobbers.is_none_or(|set| !problem.clobber_sets[set].contains(reg))
            });
        }
        let source = problem.renaming(inst).map(|(_, from)| data.operands[from].var);
        for (index, operand) in data.operands.iter().enumerate().filter(|(_, o)| o.access.writes())
        {
            let places = |var| self.registers(var).map(Location::Register).chain(self.memory(var));
            let mut new: Few<Location> = source.into_iter().flat_map(places).collect();
            if let Some(Step::Inst { locations, .. }) = step {
                new.push(locations[index]);
            }
            self.forget(operand.var);
            new.into_iter().for_each(|place| self.add(operand.var, place));
        }
    }

    fn registers(&self, var: Var) -> impl Iterator<Item = Reg> {
        self.in_registers.iter().filter(move |held| held.0 == var).map(|held| held.1)
    }

    fn memory(&self, var: Var) -> impl Iterator<Item = Location> {
        self.memory_of.get(&var).into_iter().flatten().copied()
    }

    fn held_in(&self, place: Location) -> Few<Var> {
        match place {
            Location::Register(reg) => {
                self.in_registers.iter().filter(|held| held.1 == reg).map(|held| held.0).collect()
            }
            _ => self.in_memory.get(&place).cloned().unwrap_or_default(),
        }
    }

    fn add(&mut self, var: Var, place: Location) {
        if let Location::Register(reg) = place {
            return self.in_registers.push((var, reg));
        }
        let places = self.memory_of.entry(var).or_default();
        if !places.contains(&place) {
            places.push(place);
            self.in_memory.entry(place).or_default().push(var);
        }
    }

    fn forget(&mut self, var: Var) {
        self.in_registers.retain(|held| held.0 != var);
        for place in self.memory_of.remove(&var).unwrap_or_default() {
            self.in_memory.entry(place).or_default().retain(|other| *other != var);
        }
    }

    fn forget_overwritten(&mut self, step: &Step) {
        let problem = self.problem;
        step.for_each_location(problem, |written, access| match written {
            _ if !access.writes() => {}
            Location::Register(written) => {
                self.in_registers.retain(|held| !problem.machine.alias(held.1, written));
            }
            _ => {
                for var in self.in_memory.remove(&written).unwrap_or_default() {
                    self.memory_of.entry(var).or_default().retain(|place| *place != written);
                }
            }
        });
    }
}
