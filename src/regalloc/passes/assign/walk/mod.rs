//! Chooses registers in one pass over the blocks, by default each after its dominators, with
//! no graph.
//!
//! A value need not keep one register. At each instruction the walk lays out a [`LocalProblem`] of
//! what is live and lets the allocator solve it; where the answer differs from the last, a parallel
//! move comes between them. A block starts as its predecessors end, and edges that disagree get
//! moves too, which is what becomes of φs.
//!
//! Counting registers is not exact under aliasing and class limits, so a local problem may have no
//! solution even after splitting. The value read furthest ahead is then spilled until it is next
//! needed. Without splitting, this is all the spilling there is.

mod boundaries;
mod bystanders;
mod layout;
mod local;
mod policy;
mod preferences;
mod stores;
#[cfg(test)]
mod tests;
mod trace;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::parallel_move::{self, Transfer};
use super::recolour::Segments;
use crate::regalloc::analysis::live_intervals::{LiveIntervals, UsePos};
use crate::regalloc::analysis::preserved::PreservedRegs;
use crate::regalloc::analysis::slot_indexes::SlotIndex;
use crate::regalloc::passes::spill::fold;
use crate::regalloc::passes::{AllocResult, OutOfRegisters, PassOptions, Passes, VCode};
use crate::regalloc::problem::{
    Access, Allocation, AreaSet, Block, Location, Reg, Site, Step, Temp, UnitSet,
};
use boundaries::RigidBundles;
pub use local::{LocalProblem, LocalRange, Span};
pub use policy::{ByPreference, LiveIn, Policy};
pub use preferences::Preferences;
use stores::{Write, Writes};
use trace::Trace;

pub fn walk(mut vcode: VCode, options: &PassOptions, policy: &mut dyn Policy) -> AllocResult {
    let intervals = vcode.intervals();
    walk_with(&mut vcode, &intervals, options, policy)
}

/// `intervals` must be those of `vcode`.
pub fn walk_with(
    vcode: &mut VCode,
    intervals: &LiveIntervals,
    options: &PassOptions,
    policy: &mut dyn Policy,
) -> AllocResult {
    let is_split = options.runs(Passes::SPLITTING);
    let role = if is_split { Role::Alone } else { Role::Spilling(Writes::new()) };
    walk_once(vcode, intervals, role, policy)
}

/// A walk [by preference](ByPreference) that can be made again, once its segments have other
/// registers.
pub struct Recording<'a> {
    pub vcode: VCode<'a>,
    intervals: LiveIntervals,
    trace: Trace,
}

impl<'a> Recording<'a> {
    pub fn of(mut vcode: VCode<'a>) -> AllocResult<(Self, Allocation)> {
        let (intervals, mut trace) = (vcode.intervals(), Trace::default());
        let role = Role::Recording(&mut trace);
        let allocation = walk_once(&mut vcode, &intervals, role, &mut ByPreference)?;
        Ok((Self { vcode, intervals, trace }, allocation))
    }

    /// The segments, and the areas that they may have without another register being saved.
    pub fn segments(&mut self) -> (&mut Segments, AreaSet) {
        let problem = self.vcode.problem;
        let (areas, segments) = (&problem.machine.areas, &mut self.trace.segments);
        let used = areas.of_registers(segments.values().map(|segment| segment.reg));
        let free = problem.machine.allocatable_units() - problem.callee_saved_units();
        (segments, used | areas.of_units(free))
    }

    pub fn replay(&mut self) -> AllocResult {
        let role = Role::Replaying(&self.trace);
        walk_once(&mut self.vcode, &self.intervals, role, &mut ByPreference)
    }
}

/// A value in a register.
#[derive(Clone, Copy)]
pub struct Held {
    pub temp: Temp,
    pub reg: Reg,
}

enum Role<'a> {
    Alone,
    /// Alone, where nothing has been spilled yet.
    Spilling(Writes),
    Recording(&'a mut Trace),
    Replaying(&'a Trace),
}

fn walk_once<'a>(
    vcode: &'a mut VCode,
    intervals: &'a LiveIntervals,
    role: Role<'a>,
    policy: &mut dyn Policy,
) -> AllocResult {
    let problem = vcode.problem;
    let order = policy.order(problem);
    let mut walker = Walker {
        preferences: Preferences::new(vcode, intervals),
        bundles: RigidBundles::of(problem, &order),
        preserved: PreservedRegs::of(problem),
        local: LocalProblem::new(&problem.machine),
        out: Allocation::empty(problem),
        vcode,
        intervals,
        role,
        held: Vec::new(),
        at_boundary: SecondaryMap::with_capacity(intervals.uses.len()),
        is_walked: SecondaryMap::with_capacity(problem.blocks.len()),
    };
    for block in order {
        walker.block(block, policy)?;
    }
    if let Role::Recording(trace) = &mut walker.role {
        trace.join(walker.vcode, &walker.bundles);
    }
    for edge in problem.edges.keys() {
        walker.resolve(edge);
    }
    if let Role::Spilling(writes) = std::mem::replace(&mut walker.role, Role::Alone) {
        walker.drop_needless_stores(&writes);
    }
    Ok(Allocation { slots: walker.vcode.code.slots.clone(), ..walker.out })
}

struct Walker<'a, 'p> {
    vcode: &'a mut VCode<'p>,
    intervals: &'a LiveIntervals,
    role: Role<'a>,
    preferences: Preferences<'a>,
    bundles: RigidBundles,
    preserved: PreservedRegs<'p>,
    local: LocalProblem<'p>,
    /// What is in registers now. Anything else that is live is spilled.
    held: Vec<Held>,
    /// The same, for each entry and exit that has been walked.
    at_boundary: SecondaryMap<UsePos, Option<Reg>>,
    is_walked: SecondaryMap<Block, bool>,
    out: Allocation,
}

impl Walker<'_, '_> {
    fn block(&mut self, block: Block, policy: &mut dyn Policy) -> AllocResult<()> {
        let indexes = &self.intervals.indexes;
        self.enter(block, policy);
        self.record(self.intervals.entries(block));
        if let Role::Recording(trace) = &mut self.role {
            trace.enter(self.vcode, &self.preserved, block, &self.held);
        }
        // Where a bundle fixes the places, the moves that an edge would have can go in the block.
        let mut may_move = self.bundles.around(block)[0].is_some();
        let mut out = Vec::with_capacity(self.vcode.code.blocks[block].len() + 2);
        let fixed = self.fixed_live(block);
        for (at, fixed) in indexes.of_block(block).zip(fixed.windows(2)) {
            let is_bound = at == indexes.exit(block) && self.bind_exit(block);
            if !is_bound && self.is_transparent(at) {
                out.extend(self.steps(at).iter().map(|step| self.with_registers(step)));
                continue;
            }
            let may_move = is_bound || std::mem::take(&mut may_move);
            self.lay_out_operands(at, [fixed[0], fixed[1]]);
            if may_move || !policy.leaves_bystanders() || !self.place_operands(at) {
                self.add_bystanders(at, is_bound);
                self.solve(at, policy)?;
            }
            self.trace(at, may_move);
            self.emit(at, fixed[0], &mut out);
            if let Role::Spilling(writes) = &mut self.role {
                let written = self.local.ranges.iter().filter(|range| range.is_written);
                writes[block]
                    .extend(written.map(|range| Write { after: out.len(), temp: range.temp }));
            }
        }
        if let Role::Recording(trace) = &mut self.role {
            trace.leave(block);
        }
        self.record(self.intervals.exits(block));
        self.out.blocks[block] = out;
        self.is_walked[block] = true;
        Ok(())
    }

    fn trace(&mut self, at: SlotIndex, may_move: bool) {
        let Role::Recording(trace) = &mut self.role else { return };
        let frequency = self.intervals.frequency(at);
        trace.note(&self.local, frequency, may_move || Trace::splits_at(&self.local));
        if let [step] = self.intervals.indexes.steps(&self.vcode.code, at) {
            trace.copy(self.vcode, step, at, frequency);
        }
    }

    fn recorded(&self) -> Option<&Trace> {
        if let Role::Replaying(trace) = self.role { Some(trace) } else { None }
    }

    /// Whether `at` names no temporary and disturbs none, so that nothing need be solved.
    fn is_transparent(&self, at: SlotIndex) -> bool {
        let machine = self.local.machine;
        self.intervals.mentions(at).is_empty()
            && self.insts(at).all(|data| !data.destroys_registers(machine))
    }

    /// The live fixed units before each instruction of `block`, and after the last.
    fn fixed_live(&self, block: Block) -> Vec<UnitSet> {
        let mut live = self.vcode.fixed.live_out(Site::Block(block));
        let mut all = vec![live];
        for at in self.intervals.indexes.of_block(block).rev() {
            self.steps(at).iter().rev().for_each(|s| self.vcode.fixed.step_back(s, &mut live));
            all.push(live);
        }
        all.reverse();
        all
    }

    fn register_of(&self, temp: Temp) -> Option<Reg> {
        self.held.iter().find(|held| held.temp == temp).map(|held| held.reg)
    }

    fn record(&mut self, boundary: &[UsePos]) {
        for &pos in boundary {
            self.at_boundary[pos] = self.register_of(self.intervals[pos].temp);
        }
    }

    fn solve(&mut self, at: SlotIndex, policy: &mut dyn Policy) -> AllocResult<()> {
        while !(matches!(self.role, Role::Replaying(trace) if trace.replay(&mut self.local, UnitSet::EMPTY))
            || policy.solve(&mut self.local, &mut self.preferences))
        {
            self.local.clear_places();
            let crowded = self.local.crowded_units();
            let ranges = &self.local.ranges;
            let spillable = (0..ranges.len()).filter(|&index| ranges[index].is_spillable);
            let rank = |index: usize| {
                let range = &ranges[index];
                let helps = self.local.machine.class_units(range.class).overlaps(crowded);
                let priority = policy.eviction_priority(self.intervals, range.temp, at);
                (range.allowed.is_empty(), helps, priority)
            };
            let ranked = spillable.map(|index| (rank(index), index));
            let victim =
                ranked.reduce(|a, b| if b.0 >= a.0 { b } else { a }).map(|(_, index)| index);
            let steps = self.steps(at);
            self.local.spill(victim.ok_or(OutOfRegisters(steps.iter().find_map(Step::inst)))?);
        }
        Ok(())
    }

    /// Lets the one step at `at` read a spilled value from memory, if it can and no later one
    /// wants it in a register. Returns that step.
    fn fold_a_read(&mut self, at: SlotIndex) -> Option<Step<Temp>> {
        let (Role::Spilling(_), [step]) = (&self.role, self.steps(at)) else {
            return None;
        };
        let ranges = &self.local.ranges;
        let is_passing = |range: &LocalRange| {
            range.span == Span::Before
                && range.previous.is_none()
                && ranges.iter().filter(|other| other.temp == range.temp).count() == 1
        };
        let mut passing = ranges.iter().enumerate().filter(|(_, range)| is_passing(range));
        let (index, folded) = passing.find_map(|(index, range)| {
            let (mut step, memory) = (step.clone(), self.vcode.known_spill_location(range.temp)?);
            fold::apply(self.vcode.problem, &mut step, range.temp, memory).then_some((index, step))
        })?;
        self.local.ranges.remove(index);
        Some(folded)
    }

    /// Writes the moves that lead to the solution, then the instruction's steps.
    fn emit(&mut self, at: SlotIndex, fixed: UnitSet, out: &mut Vec<Step>) {
        let folded = self.fold_a_read(at);
        let has_moved = |range: &LocalRange| range.arrives && range.placed != range.previous;
        if !self.local.spilled.is_empty() || self.local.ranges.iter().any(has_moved) {
            let mut transfers = Vec::new();
            let mut add = |temp, to, from| transfers.push(transfer(self.vcode, temp, to, from));
            let arriving = self.local.ranges.iter().filter(|range| range.arrives);
            arriving.for_each(|range| add(range.temp, range.placed, range.previous));
            self.local.spilled.iter().for_each(|held| add(held.temp, None, Some(held.reg)));
            self.sequence(&transfers, fixed | self.standing_units(), out);
        }
        let steps = folded.as_ref().map_or(self.steps(at), std::slice::from_ref);
        out.extend(steps.iter().map(|step| self.with_registers(step)));
        self.held.retain(|held| !self.local.decides(held.temp));
        for range in &self.local.ranges {
            let reg = range.placed.expect("a solution places every range");
            if range.placed != range.previous {
                self.preferences.note(range.temp, reg);
            }
            self.held.extend(range.leaves.then_some(Held { temp: range.temp, reg }));
        }
    }

    fn with_registers(&self, step: &Step<Temp>) -> Step {
        let problem = self.vcode.problem;
        let serving = |temp: Temp, writes: bool| {
            let serves = |r: &&LocalRange| if writes { r.is_written } else { r.is_read };
            self.local.ranges.iter().filter(serves).find(|range| range.temp == temp)?.placed
        };
        let mut registers: SmallVec<[Reg; 4]> = SmallVec::new();
        let mut index = 0;
        step.for_each_location(problem, |location, access| {
            if let Location::Register(temp) = location {
                let operand =
                    || &problem.insts[step.inst().expect("only they are undef")].operands[index];
                registers.extend(match access {
                    Access::Undef if operand().tied_to.is_some() => serving(temp, true),
                    Access::Undef => (operand().allowed.iter().next())
                        .map(|position| problem.machine.member(self.vcode.class(temp), position)),
                    // A terminator may read what an earlier one has written.
                    _ => serving(temp, access.writes()).or_else(|| serving(temp, true)),
                });
            }
            index += 1;
        });
        let mut registers = registers.into_iter();
        step.map_registers(|_| registers.next().expect("each operand has a range"))
    }

    fn sequence(&mut self, transfers: &[Transfer], fixed: UnitSet, out: &mut Vec<Step>) {
        let problem = self.vcode.problem;
        let costly = problem.callee_saved_units();
        let new_slot = |class| self.vcode.code.add_slot(problem, class);
        parallel_move::sequence(&problem.machine, transfers, fixed, costly, new_slot, out);
    }
}

/// An end with no register is the spill location of `temp`.
fn transfer(vcode: &mut VCode, temp: Temp, to: Option<Reg>, from: Option<Reg>) -> Transfer {
    let [to, from] =
        [to, from].map(|reg| reg.map_or_else(|| vcode.spill_location(temp), Location::Register));
    Transfer { class: vcode.class(temp), to, from }
}
