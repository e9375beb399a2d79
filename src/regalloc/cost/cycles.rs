//! How many cycles allocated code takes, on a processor that issues it in order.
//!
//! Each block starts with an empty pipeline, and lasts until what it leaves in registers can be
//! read. Where results are written back in order, it lasts until they all are.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Cost;
use crate::regalloc::problem::{
    Class, InstKind, Location, Operation, OperationData, Output, Problem, Remat, StateAccess, Step,
    Timing, Transfers, UnitSet,
};

/// Where the timing has no operation for it.
const MOVE: Output = Output { latency: 1, path: 0 };

pub struct Pipeline<'a> {
    problem: &'a Problem,
    pub timing: &'a Timing,
    remats: SecondaryMap<Remat, Option<&'a OperationData>>,
    /// By path: the best of its bypasses.
    head_starts: FxHashMap<u32, u32>,
}

/// How one step goes through the pipeline. The default is for one that emits nothing.
#[derive(Clone, Default)]
pub struct Run<'a> {
    pub slots: u32,
    /// Each resource at most once.
    pub occupies: SmallVec<[(usize, u32); 4]>,
    operation: Option<&'a OperationData>,
    /// Added to every result's.
    latency: u32,
    /// How many of the step's locations come before the operation's first port.
    unported: usize,
}

/// How a result is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader<'a> {
    With(&'a [(u32, u32)]),
    /// It only passes the value on, and so is given the best bypass that anything has.
    Eager,
}

impl<'a> Run<'a> {
    /// Of the operand with this index, or else of a fixed register or of state.
    pub fn output(&self, operand: Option<usize>) -> Output {
        let of = |data: &OperationData| {
            operand.and_then(|index| data.ports.get(index)).map_or(data.output, |port| port.output)
        };
        let output = self.operation.map(of).unwrap_or_default();
        Output { latency: output.latency + self.latency, ..output }
    }

    pub fn reader(&self, operand: usize) -> Reader<'a> {
        let port =
            self.operation.and_then(|data| data.ports.get(operand.checked_sub(self.unported)?));
        port.map_or(Reader::Eager, |port| Reader::With(&port.bypasses))
    }

    /// As [`Self::reader`], for a port that stands for a piece of state.
    pub fn state_reader(&self, port: usize) -> Reader<'a> {
        Some(self.reader(port))
            .filter(|&reader| reader != Reader::Eager)
            .unwrap_or(Reader::With(&[]))
    }

    /// If its results are written back in order: the latencies of the first and the last.
    pub fn write_backs(&self) -> Option<[u32; 2]> {
        let first = self.operation?.first_write_back.filter(|_| self.slots > 0)?;
        Some([first + self.latency, self.output(None).latency])
    }

    fn occupy(&mut self, operation: &OperationData) {
        for &(resource, cycles) in operation.occupies.iter().filter(|held| held.1 > 0) {
            match self.occupies.iter_mut().find(|held| held.0 == resource) {
                Some(held) => held.1 += cycles,
                None => self.occupies.push((resource, cycles)),
            }
        }
    }
}

impl<'a> Pipeline<'a> {
    pub fn of(problem: &'a Problem) -> Option<Self> {
        let timing = problem.timing.as_ref()?;
        let mut remats = SecondaryMap::new();
        for (inst, data) in &problem.insts {
            if let InstKind::Constant(remat) = data.kind {
                remats[remat] = Some(&timing.operations[timing.effects[inst].operation]);
            }
        }
        let mut head_starts: FxHashMap<u32, u32> = FxHashMap::default();
        let ports = timing.operations.values().flat_map(|operation| &operation.ports);
        for &(path, cycles) in ports.flat_map(|port| &port.bypasses) {
            let best = head_starts.entry(path).or_default();
            *best = cycles.max(*best);
        }
        Some(Self { problem, timing, remats, head_starts })
    }

    /// The half cycles for one register's save and restore. A wider processor stores a pair at once,
    /// and one that is out of order hides half of the loads too.
    pub fn save_halves(&self) -> Cost {
        match self.timing.issue_width {
            1 => 4,
            _ if self.frame_cycles() > 0 => 3,
            _ => 2,
        }
    }

    /// Where results are written back in order, the return waits for the last restore.
    pub fn frame_cycles(&self) -> Cost {
        let reloads = self.timing.transfers.iter().map(|pair| &self.timing.operations[pair.reload]);
        reloads.filter_map(|reload| reload.first_write_back).min().map_or(0, Cost::from)
    }

    /// For a step that is not an identity.
    pub fn run(&self, step: &Step) -> Run<'a> {
        let (problem, timing) = (self.problem, self.timing);
        let moving = |count| Run {
            slots: timing.issue_width.min(count),
            latency: MOVE.latency,
            ..Run::default()
        };
        let copy = || timing.copy.map_or(moving(1), |copy| self.plain(&timing.operations[copy]));
        match *step {
            Step::Move { .. } => copy(),
            Step::Swap { .. } => moving(3),
            Step::Spill { class, .. } => {
                Run { unported: 1, ..self.plain(self.transfer(class, |pair| pair.spill)) }
            }
            Step::Reload { class, .. } => self.plain(self.transfer(class, |pair| pair.reload)),
            Step::Recompute { remat, .. } if problem.remats[remat].undefined => Run::default(),
            Step::Recompute { remat, .. } => {
                self.remats[remat].map_or(moving(1), |o| self.plain(o))
            }
            Step::Inst { inst, .. } if problem.insts[inst].kind == InstKind::Copy => copy(),
            Step::Inst { inst, ref locations, .. } => {
                let mut run = self.plain(&timing.operations[timing.effects[inst].operation]);
                let operands = problem.insts[inst].operands.iter().zip(locations);
                let folded = operands.filter(|(_, location)| location.register().is_none());
                let folded =
                    folded.map(|(operand, _)| (operand.access, problem.vars[operand.var].class));
                if folded.clone().next().is_some() {
                    run.slots = run.slots.max(1);
                }
                if let Some((_, class)) = folded.clone().find(|(access, _)| access.reads()) {
                    let reload = self.transfer(class, |pair| pair.reload);
                    run.occupy(reload);
                    run.latency += reload.output.latency;
                }
                if let Some((_, class)) = folded.clone().find(|(access, _)| access.writes()) {
                    run.occupy(self.transfer(class, |pair| pair.spill));
                }
                run
            }
        }
    }

    /// The cycles from a step's issue until `reader` can issue with its `output`.
    pub fn delay(&self, output: Output, reader: Reader) -> u32 {
        let head_start = match reader {
            Reader::Eager => {
                [0, output.path].iter().filter_map(|it| self.head_starts.get(it)).max().copied()
            }
            Reader::With(bypasses) => {
                bypasses.iter().find(|bypass| [0, output.path].contains(&bypass.0)).map(|b| b.1)
            }
        };
        output.latency.saturating_sub(head_start.unwrap_or(0))
    }

    /// An argument or a result is passed on. The flags are read for good.
    pub fn reader_of_unit(&self, unit: usize) -> Reader<'a> {
        let is_passed_on =
            self.problem.machine.allocatable_units().overlaps([unit].into_iter().collect());
        if is_passed_on { Reader::Eager } else { Reader::With(&[]) }
    }

    pub fn cycles(&self, steps: &[Step], live_out: UnitSet) -> Cost {
        let (problem, machine) = (self.problem, &*self.problem.machine);
        let mut clock = Clock::new(self.timing);
        let mut in_units = vec![(0, Output::default()); UnitSet::CAPACITY];
        let mut in_state: FxHashMap<u32, (Cost, Output)> = FxHashMap::default();
        let ready = |(issued, output), reader| issued + Cost::from(self.delay(output, reader));
        let (mut length, mut last_write_back): (_, Cost) = (0, 0);
        for step in steps {
            let is_identity = step.is_identity(problem);
            let run = if is_identity { Run::default() } else { self.run(step) };
            let (mut earliest, mut index) = (0, 0);
            let mut written: SmallVec<[(UnitSet, Output); 4]> = SmallVec::new();
            step.for_each_location(problem, |location, access| {
                if let Location::Register(reg) = location {
                    for unit in machine.units(reg).iter().filter(|_| access.reads()) {
                        earliest = earliest.max(ready(in_units[unit], run.reader(index)));
                    }
                    written.extend(
                        access.writes().then(|| (machine.units(reg), run.output(Some(index)))),
                    );
                }
                index += 1;
            });
            let state = step.inst().map_or(&[][..], |inst| &self.timing.effects[inst].state);
            if let Some(data) = step.inst().map(|inst| &problem.insts[inst]) {
                for unit in data.fixed_reads(machine).iter() {
                    earliest = earliest.max(ready(in_units[unit], self.reader_of_unit(unit)));
                }
                written.push((data.fixed_writes(machine), run.output(None)));
            }
            let ports = |wanted| (index..).zip(state).filter(move |(_, access)| access.1 == wanted);
            for (port, (piece, _)) in ports(StateAccess::Read) {
                let result = in_state.get(piece).copied().unwrap_or_default();
                earliest = earliest.max(ready(result, run.state_reader(port)));
            }
            let write_backs = run.write_backs().map(|both| both.map(Cost::from));
            let in_turn = write_backs.map_or(0, |[first, _]| last_write_back.saturating_sub(first));
            let cycle = clock.issue(&run, earliest.max(in_turn));
            last_write_back = write_backs.map_or(0, |[_, last]| cycle + last).max(last_write_back);
            length = length.max(cycle + Cost::from(run.slots > 0));
            for (units, output) in written.into_iter().filter(|_| !is_identity) {
                units.iter().for_each(|unit| in_units[unit] = (cycle, output));
            }
            for (port, &(piece, _)) in ports(StateAccess::Write) {
                in_state.insert(piece, (cycle, run.output(Some(port))));
            }
        }
        live_out
            .iter()
            .map(|unit| ready(in_units[unit], Reader::Eager))
            .fold(length.max(last_write_back), Cost::max)
    }

    fn transfer(&self, class: Class, which: fn(&Transfers) -> Operation) -> &'a OperationData {
        let transfers = self.timing.transfers_of(class).expect("a valid problem times each class");
        &self.timing.operations[which(transfers)]
    }

    fn plain(&self, operation: &'a OperationData) -> Run<'a> {
        let slots = operation.slots.min(self.timing.issue_width);
        let mut run = Run { slots, operation: Some(operation), ..Run::default() };
        if slots > 0 {
            run.occupy(operation);
        }
        run
    }
}

#[derive(Clone)]
pub struct Clock<'a> {
    timing: &'a Timing,
    cycle: Cost,
    /// Taken in this cycle.
    slots: u32,
    /// Resources that have a unit held, and until when.
    held: Vec<(usize, Cost)>,
}

impl<'a> Clock<'a> {
    pub fn new(timing: &'a Timing) -> Self {
        Self { timing, cycle: 0, slots: 0, held: Vec::new() }
    }

    /// Returns the first cycle from `earliest` that has room for `run`, and takes that room.
    pub fn issue(&mut self, run: &Run, mut earliest: Cost) -> Cost {
        loop {
            if earliest > self.cycle {
                (self.cycle, self.slots) = (earliest, 0);
                self.held.retain(|&(_, until)| until > earliest);
            }
            let is_free = |&(resource, _): &(usize, u32)| {
                let held = self.held.iter().filter(|held| held.0 == resource).count();
                held < self.timing.resources[resource] as usize
            };
            if self.slots + run.slots <= self.timing.issue_width && run.occupies.iter().all(is_free)
            {
                break;
            }
            earliest = self.cycle + 1;
        }
        self.slots += run.slots;
        let until = |&(resource, cycles)| (resource, self.cycle + Cost::from(cycles));
        self.held.extend(run.occupies.iter().map(until));
        self.cycle
    }
}
