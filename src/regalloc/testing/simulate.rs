//! Runs a problem and its allocation side by side along one path, on made-up values.
//!
//! It goes forwards and is concrete, where the checker goes backwards and is symbolic, so each
//! keeps the other honest.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::regalloc::problem::{
    Access, Allocation, Class, Clobbers, End, Inst, InstKind, Location, Problem, Reg, Remat, Step,
    Var,
};

const MAX_BLOCKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Value {
    Constant(Remat),
    /// Each result of each instruction that runs is a value never seen before.
    Fresh(usize),
}

/// The first instruction on the path chosen by `seed` that does not read what it should.
pub fn first_wrong_read(problem: &Problem, allocation: &Allocation, seed: u64) -> Option<Inst> {
    let mut rng = Rng::with_seed(seed);
    let mut run = Run { problem, vars: BTreeMap::new(), places: BTreeMap::new(), results: 0 };
    let mut block = problem.entry();
    for _ in 0..MAX_BLOCKS {
        let mut insts = allocation.insts(problem, block);
        for step in &allocation.blocks[block] {
            let Step::Inst { inst, locations, .. } = step else {
                run.inserted(step);
                continue;
            };
            insts.by_ref().take_while(|deleted| deleted != inst).for_each(|inst| run.input(inst));
            if !run.kept(*inst, locations, step.is_identity(problem)) {
                return Some(*inst);
            }
        }
        insts.for_each(|deleted| run.input(deleted));
        let edge = *rng.choice(&problem.blocks[block].successors)?;
        run.clobber(problem.edges[edge].clobbers);
        allocation.edges[edge].iter().for_each(|step| run.inserted(step));
        block = problem.edges[edge].to;
    }
    None
}

struct Run<'a> {
    problem: &'a Problem,
    /// A variable that is absent is undefined, and any bits will do for it.
    vars: BTreeMap<Var, Value>,
    /// Each value with its width.
    places: BTreeMap<Location, (Value, u32)>,
    results: usize,
}

impl Run<'_> {
    /// What `inst` does in the input program.
    fn input(&mut self, inst: Inst) {
        let data = &self.problem.insts[inst];
        for operand in data.operands.iter().filter(|operand| operand.access.writes()) {
            self.results += 1;
            let value = match (data.kind, self.source(inst)) {
                (_, Some(from)) => self.vars.get(&from).copied(),
                (InstKind::Constant(remat), _) => {
                    (!self.problem.remats[remat].undefined).then_some(Value::Constant(remat))
                }
                _ => Some(Value::Fresh(self.results)),
            };
            match value {
                Some(value) => self.vars.insert(operand.var, value),
                None => self.vars.remove(&operand.var),
            };
        }
    }

    /// The variable that `inst` copies whole to another of its class, if it does.
    fn source(&self, inst: Inst) -> Option<Var> {
        let (data, vars) = (&self.problem.insts[inst], &self.problem.vars);
        let (End::Operand(to), End::Operand(from)) = data.copy_ends()? else { return None };
        let [to, from] = [to, from].map(|index| data.operands[index]);
        let is_whole = (to.sub, from.sub, from.access) == (None, None, Access::Read);
        (is_whole && vars[to.var].class == vars[from.var].class).then_some(from.var)
    }

    /// Returns whether every operand read the right value.
    fn kept(&mut self, inst: Inst, locations: &[Location], is_identity: bool) -> bool {
        let (problem, data) = (self.problem, &self.problem.insts[inst]);
        let operands = || data.operands.iter().zip(locations);
        let is_right = operands().filter(|(o, _)| o.access.reads()).all(|(operand, &location)| {
            let wanted = self.vars.get(&operand.var);
            wanted.is_none() || self.read(location).map(|(value, _)| value).as_ref() == wanted
        });
        self.input(inst);
        self.clobber(data.clobbers);
        for fixed in data.fixed.iter().filter(|fixed| fixed.access.writes() && !is_identity) {
            self.erase(Location::Register(fixed.reg));
        }
        for (operand, &location) in operands().filter(|(operand, _)| operand.access.writes()) {
            if !is_identity {
                self.erase(location);
            }
            let width = self.width(problem.vars[operand.var].class);
            self.places
                .extend(self.vars.get(&operand.var).map(|&value| (location, (value, width))));
        }
        is_right
    }

    fn inserted(&mut self, step: &Step) {
        let transfers = match *step {
            Step::Swap { class, a, b } => {
                let (a, b) = (Location::Register(a), Location::Register(b));
                vec![(class, a, b), (class, b, a)]
            }
            _ => Vec::from_iter(step.as_transfer(self.problem)),
        };
        let transfers = transfers.iter().filter(|(_, to, from)| to != from);
        let carried: Vec<_> =
            transfers.clone().flat_map(|&(class, to, from)| self.carry(class, to, from)).collect();
        transfers.for_each(|&(_, to, _)| self.erase(to));
        self.places.extend(carried);
    }

    /// What a transfer leaves in its destination and in that register's parts.
    fn carry(&self, class: Class, to: Location, from: Location) -> Vec<(Location, (Value, u32))> {
        let machine = &self.problem.machine;
        let mut pairs = vec![(to, from)];
        if let (Location::Register(to), Location::Register(from)) = (to, from) {
            pairs.extend(machine.registers[to].parts.iter().filter_map(|&(sub, part)| {
                Some((Location::Register(part), Location::Register(machine.part(from, Some(sub))?)))
            }));
        }
        let held = pairs.into_iter().filter_map(|(to, from)| Some((to, self.read(from)?)));
        held.filter(|&(_, (_, width))| width <= self.width(class)).collect()
    }

    fn width(&self, class: Class) -> u32 {
        self.problem.machine.classes[class].size
    }

    fn read(&self, location: Location) -> Option<(Value, u32)> {
        match location {
            Location::Constant(remat) => {
                Some((Value::Constant(remat), self.width(self.problem.remats[remat].class)))
            }
            _ => self.places.get(&location).copied(),
        }
    }

    fn erase(&mut self, location: Location) {
        let machine = &self.problem.machine;
        self.places.remove(&location);
        self.destroy(|reg| location.register().is_some_and(|written| machine.alias(reg, written)));
    }

    fn clobber(&mut self, clobbers: Option<Clobbers>) {
        let sets = &self.problem.clobber_sets;
        self.destroy(|reg| clobbers.is_some_and(|set| sets[set].contains(reg)));
    }

    fn destroy(&mut self, is_lost: impl Fn(Reg) -> bool) {
        self.places.retain(|place, _| !place.register().is_some_and(&is_lost));
    }
}
