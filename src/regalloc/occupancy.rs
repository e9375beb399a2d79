//! What each register and slot holds along an allocated function, for people to look at.
//!
//! Each block is walked backwards from what the checker found its successors to need, so a range
//! ends at its last read and a value keeps its name through moves, spills and reloads.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::regalloc::check::Proved;
use crate::regalloc::problem::{
    Block, Class, Location, Machine, Problem, Reg, Site, Slot, Step, Var,
};

/// Two to a step: step `n` reads and writes at `2n + 1`. Blocks follow each other in input order,
/// and the steps on edges have no position.
type Position = u32;

#[derive(Debug, Default, Serialize)]
pub struct Occupancy {
    pub length: Position,
    /// The name, start and runs per call of each block.
    pub blocks: Vec<(String, Position, f32)>,
    pub calls: Vec<Position>,
    /// The name and size of each set of interchangeable registers that is used.
    pub banks: Vec<(String, usize)>,
    /// The registers that are used, bank by bank, and then the slots.
    pub rows: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub is_slot: bool,
    /// In order of their starts.
    pub ranges: Vec<Range>,
}

/// A start, an end, an index into [`Occupancy::banks`], and the variable's label, which a fixed
/// register such as an argument lacks. A tuple, because a page may hold a million.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Range(Position, Position, usize, Option<u32>);

/// A row, in the order in which rows are drawn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Register { bank: Class, position: usize },
    Slot(Slot),
}

/// A location whose value is read later, for the last time at `until`.
struct Live {
    location: Location,
    var: Option<Var>,
    until: Position,
}

struct Walk<'a> {
    problem: &'a Problem,
    live: Vec<Live>,
    finished: Vec<(Position, Live)>,
}

impl Occupancy {
    pub fn of(problem: &Problem, proved: &Proved) -> Self {
        let mut this = Self::default();
        let mut walk = Walk { problem, live: Vec::new(), finished: Vec::new() };
        for (block, steps) in &proved.allocation().blocks {
            let start = this.length;
            this.length += 2 * steps.len() as Position;
            let runs = problem.blocks[block].frequency as f32 / Problem::ENTRY_FREQUENCY as f32;
            this.blocks.push((problem.site_name(Site::Block(block)), start, runs));

            walk.start_from_successors(proved, block, this.length);
            for (index, step) in steps.iter().enumerate().rev() {
                let position = start + 2 * index as Position + 1;
                walk.step(step, position);
                if step.inst().is_some_and(|inst| problem.insts[inst].clobbers.is_some()) {
                    this.calls.push(position);
                }
            }
            walk.finished.extend(walk.live.drain(..).map(|live| (start, live)));
        }
        this.calls.sort_unstable();
        this.arrange(problem, walk.finished);
        this
    }

    /// Sorts ranges into rows, and joins those that continue each other.
    fn arrange(&mut self, problem: &Problem, mut ranges: Vec<(Position, Live)>) {
        let machine = &problem.machine;
        let banks = banks(machine);
        let mut used: Vec<Class> = Vec::new();
        let mut rows: BTreeMap<Place, Vec<Range>> = BTreeMap::new();
        ranges.sort_by_key(|(start, live)| (*start, live.until));
        for (start, Live { location, var, until }) in ranges {
            let register = location
                .register()
                .or_else(|| machine.classes[problem.vars[var?].class].order.first().copied());
            // The flags and the stack pointer are in no bank.
            let Some((bank, position)) = register.and_then(|reg| place(machine, &banks, reg))
            else {
                continue;
            };
            let index = used.iter().position(|&other| other == bank).unwrap_or_else(|| {
                used.push(bank);
                used.len() - 1
            });
            let label = var.map(|var| problem.vars[var].label);
            let place = location.slot().map_or(Place::Register { bank, position }, Place::Slot);
            let row = rows.entry(place).or_default();
            match row.last_mut() {
                Some(Range(_, end, _, other)) if (*end, *other) == (start, label) => *end = until,
                _ => row.push(Range(start, until, index, label)),
            }
        }

        let classes = used.iter().map(|&bank| &machine.classes[bank]);
        self.banks = classes.map(|class| (class.name.clone(), class.order.len())).collect();
        self.rows.extend(rows.into_iter().map(|(place, ranges)| {
            let name = match place {
                Place::Register { bank, position } => {
                    problem.reg_name(machine.member(bank, position))
                }
                Place::Slot(slot) => slot.to_string(),
            };
            Row { name, is_slot: matches!(place, Place::Slot(_)), ranges }
        }));
    }
}

impl Walk<'_> {
    fn start_from_successors(&mut self, proved: &Proved, block: Block, end: Position) {
        for &edge in &self.problem.blocks[block].successors {
            let mut on_edge = Walk { live: Vec::new(), finished: Vec::new(), ..*self };
            for (var, location) in
                proved.at_entry(self.problem.edges[edge].to, self.problem.vars.keys())
            {
                on_edge.read(location, Some(var), end);
            }
            proved.allocation().edges[edge].iter().rev().for_each(|step| on_edge.step(step, end));
            on_edge.live.iter().for_each(|live| self.read(live.location, live.var, end));
        }
    }

    /// Moves from after `step` to before it.
    fn step(&mut self, step: &Step, at: Position) {
        match *step {
            Step::Inst { inst, ref locations, .. } => {
                let data = &self.problem.insts[inst];
                let variables = data.operands.iter().zip(locations);
                let operands = variables
                    .map(|(operand, &location)| (operand.access, location, Some(operand.var)))
                    .chain(data.fixed.iter().map(|f| (f.access, Location::Register(f.reg), None)));
                for (_, location, _) in operands.clone().filter(|(access, ..)| access.writes()) {
                    self.write(location, at);
                }
                for (_, location, var) in operands.filter(|(access, ..)| access.reads()) {
                    self.read(location, var, at);
                }
            }
            Step::Swap { a, b, .. } => {
                let [a, b] = [a, b].map(Location::Register);
                let (in_a, in_b) = (self.write(a, at), self.write(b, at));
                for (location, var) in [(a, in_b), (b, in_a)] {
                    var.inspect(|&var| self.read(location, Some(var), at));
                }
            }
            _ => {
                if let Some((_, to, from)) = step.as_transfer(self.problem)
                    && let Some(var) = self.write(to, at)
                {
                    self.read(from, Some(var), at);
                }
            }
        }
    }

    /// Starts the ranges that `location` overlaps, and returns the variable that they hold.
    fn write(&mut self, location: Location, at: Position) -> Option<Var> {
        let machine = &self.problem.machine;
        let overlaps = |live: &mut Live| match live.location.register().zip(location.register()) {
            Some((a, b)) => machine.alias(a, b),
            None => live.location == location,
        };
        let mut var = None;
        for live in self.live.extract_if(.., overlaps) {
            var = var.or(live.var);
            self.finished.push((at, live));
        }
        var
    }

    fn read(&mut self, location: Location, var: Option<Var>, until: Position) {
        let is_known = self.live.iter().any(|live| live.location == location);
        if !is_known && !matches!(location, Location::Constant(_)) {
            self.live.push(Live { location, var, until });
        }
    }
}

/// The classes, widest first, so that the first to overlap a register is its bank.
fn banks(machine: &Machine) -> Vec<Class> {
    let mut classes: Vec<Class> = machine.classes.keys().collect();
    classes.sort_by_key(|&class| {
        let data = &machine.classes[class];
        std::cmp::Reverse((data.size, data.order.len()))
    });
    classes
}

/// The bank of `reg`, and the place in it of the register that contains `reg`.
fn place(machine: &Machine, banks: &[Class], reg: Reg) -> Option<(Class, usize)> {
    banks.iter().find_map(|&bank| Some((bank, machine.aliases(bank, reg).iter().next()?)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regalloc::allocators;
    use crate::regalloc::testing::random;

    #[test]
    fn every_operand_is_read_from_a_range_of_its_row() {
        let mut reads = 0;
        for seed in 0..200 {
            let problem = random::problem(seed);
            let proved = allocators::DEFAULT.allocate(&problem).unwrap();
            let occupancy = Occupancy::of(&problem, &proved);
            let (machine, banks) = (&problem.machine, banks(&problem.machine));
            let steps = proved.allocation().blocks.values().flatten();
            for (at, step) in (1..).step_by(2).zip(steps).filter(|(_, step)| step.inst().is_some())
            {
                step.for_each_location(&problem, |location, access| {
                    let name = match location {
                        Location::Register(reg) if access.reads() => {
                            let (bank, position) = place(machine, &banks, reg).unwrap();
                            problem.reg_name(machine.member(bank, position))
                        }
                        Location::Slot(slot) if access.reads() => slot.to_string(),
                        _ => return,
                    };
                    let rows = occupancy.rows.iter().filter(|row| row.name == name);
                    let mut ranges = rows.flat_map(|row| &row.ranges);
                    let covers = |&Range(start, end, ..): &Range| start < at && at <= end;
                    assert!(ranges.any(covers), "seed {seed}: {name} at {at}");
                    reads += 1;
                });
            }
        }
        assert!(reads > 1000, "only {reads} reads");
    }
}
