//! One constraint model of a region's allocation and scheduling, after Unison.
//!
//! Each fragment is a set of *operations*: its entry and exit, its instructions, and optional
//! [`copies`]. A value may be in several *temporaries*, each one register or slot from one
//! operation on, and each read chooses among them. [`packing`] keeps temporaries that overlap in
//! time out of each other's registers, [`schedule`] gives operations their times, and [`prologue`]
//! prices the callee-saved registers. Fragments meet at congruences, where they agree on each
//! value's place.

mod copies;
mod decode;
mod instruction;
mod packing;
mod prologue;
mod schedule;

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::measure::Measure;
use super::region::{Congruence, Fragment, Held, Place, Region, Scope};
use super::values::{Value, Values};
use crate::regalloc::analysis::dependences::Dependences;
use crate::regalloc::check::Content;
use crate::regalloc::cost::Cost;
use crate::regalloc::cost::cycles::Run;
use crate::regalloc::frame::Usage;
use crate::regalloc::problem::{
    Allocation, Block, Class, Location, Problem, Reg, RegMask, Remat, Slot, SlotData, Step,
    UnitSet, Var, index,
};
use crate::regalloc::solvers::constraints::{Hint, Int, Lit, Model};
pub use decode::Decoder;

/// In a part of a function overhead breaks ties between cycles, which weigh this many times more.
pub const TIE_BREAK: Cost = 32;

index!(
    /// Something that happens at one time.
    Op, "op"
);
index!(
    /// A value's time in one register or slot.
    Temp, "temp"
);

/// What all the models of one function share.
pub struct Context<'a> {
    pub problem: &'a Problem,
    pub measure: Measure<'a>,
    pub constants: SecondaryMap<Var, Option<Remat>>,
    /// What each block takes for each run, at the least.
    pub least_costs: SecondaryMap<Block, Cost>,
}

/// By position in a class: whether something is in that register.
type Registers = Vec<Lit>;

struct OpData<'a> {
    active: Lit,
    /// If it is active, it is in exactly one.
    modes: Vec<Mode<'a>>,
    /// The entry, instructions or exit that it is known to lie between, or to be.
    bounds: [Op; 2],
}

struct Mode<'a> {
    chosen: Lit,
    /// The step that it becomes, with each location still to be filled in from `ends`.
    step: Step,
    ends: Vec<End>,
    /// It emits nothing.
    is_identity: bool,
    run: Run<'a>,
}

/// A temporary that is read if `chosen`.
#[derive(Clone, Copy)]
struct Source {
    chosen: Lit,
    temp: Temp,
}

/// Where one of a step's locations comes from.
#[derive(Clone)]
enum End {
    Temp(Temp),
    /// Whichever is chosen.
    Read(Vec<Source>),
    /// The same, or else a constant's own memory.
    Memory(Vec<Source>, Option<Remat>),
    Register(Reg),
}

struct TempData {
    value: Value,
    active: Lit,
    /// Empty if it is in a slot.
    registers: Registers,
    slot: Option<Slot>,
    /// Which of its operation's locations it is.
    operand: usize,
    is_pinned: bool,
    range: LiveRange,
}

/// When a temporary or a fixed register is in use.
#[derive(Clone)]
struct LiveRange {
    writer: Op,
    /// If it is written before its operation reads: the variable whose reads need not avoid it.
    early: Option<Option<Var>>,
    readers: Vec<Use>,
}

#[derive(Clone, Copy)]
struct Use {
    op: Op,
    chosen: Lit,
    var: Option<Var>,
}

struct Placement {
    in_register: Lit,
    registers: Registers,
    /// The slot, and whether the value is in it.
    memory: Option<(Slot, Lit)>,
}

/// What the fragments of a region share.
struct Shared<'a> {
    context: &'a Context<'a>,
    model: Model,
    scope: Scope,
    congruences: PrimaryMap<Congruence, Placement>,
    slots: PrimaryMap<Slot, SlotData>,
    spill_slots: BTreeMap<Var, Slot>,
    /// Callee-saved units that the region may not start to use.
    withheld: UnitSet,
}

/// The model of one fragment, as it is built.
struct Builder<'a, 's> {
    shared: &'s mut Shared<'a>,
    problem: &'a Problem,
    fragment: &'s Fragment,
    values: &'s Values,
    dependences: &'s Dependences,
    /// The entry, then the kept instructions, then the exit, then the copies.
    ops: PrimaryMap<Op, OpData<'a>>,
    temps: PrimaryMap<Temp, TempData>,
    temps_of: SecondaryMap<Value, Vec<Temp>>,
    /// Pairs that may share a register if a copy between them vanishes.
    coalescings: Vec<packing::Coalescing>,
    /// Every copy lies between these.
    copy_bounds: [Op; 2],
    times: Vec<Int>,
    /// Empty unless cycles count.
    cycles: Vec<Int>,
    orders: FxHashMap<[Op; 2], Lit>,
    /// Each read, to be timed once every operation exists.
    flows: Vec<schedule::Flow<'a>>,
    is_frameless: bool,
}

const ENTRY: Op = Op(0);

/// The model of `region`. With a `cutoff`, it need not hold solutions that score that much.
pub fn build<'a>(
    context: &'a Context<'a>,
    region: &Region,
    present: &Allocation,
    cutoff: Option<Cost>,
) -> (Model, Decoder<'a>) {
    let problem = context.problem;
    // A change to one part must not enlarge the frame.
    let is_bounded = context.measure.is_out_of_order() && region.scope != Scope::Relaxed;
    let frame =
        (region.scope == Scope::Part || is_bounded).then(|| Usage::of(problem, present).prologue());
    let mut shared = Shared {
        context,
        model: Model::default(),
        scope: region.scope,
        congruences: PrimaryMap::new(),
        slots: present.slots.clone(),
        spill_slots: pinned_slots(region),
        withheld: frame
            .as_ref()
            .map_or(UnitSet::EMPTY, |frame| problem.callee_saved_units() - frame.saved),
    };
    for data in region.congruences.values() {
        let state = shared.congruence(data.content, &data.lost);
        shared.congruences.push(state);
    }
    let (mut fragments, mut usage) = (Vec::new(), prologue::Users::default());
    for fragment in &region.fragments {
        let steps = &present[fragment.site][fragment.steps.clone()];
        let values = Values::of(problem, &context.constants, fragment, steps);
        let dependences = Dependences::of(problem, &fragment.insts, fragment.fixed_out);
        let block = fragment.site.block(problem);
        let is_frameless = frame.as_ref().is_some_and(|frame| frame.is_frameless(block));
        let mut builder = Builder::new(&mut shared, fragment, &values, &dependences, is_frameless);
        builder.entry();
        (0..values.kept.len()).for_each(|place| builder.instruction(place));
        builder.exit();
        builder.forbid_idle_copies();
        builder.schedule(cutoff);
        if is_bounded {
            builder.keep_within(steps);
        }
        builder.pack();
        if region.scope == Scope::Whole {
            usage.note(block, &builder);
        }
        let Builder { ops, temps, times, .. } = builder;
        fragments.push(decode::Parts { ops, temps, times, values, dependences });
    }
    if region.scope == Scope::Whole {
        usage.charge(&mut shared);
    }
    (shared.model, Decoder { problem, fragments, slots: shared.slots })
}

/// A variable's slot is where the code outside expects it, or else where that has left it.
fn pinned_slots(region: &Region) -> BTreeMap<Var, Slot> {
    let entries = region.fragments.iter().flat_map(|fragment| &fragment.entry);
    let borders = entries.chain(region.fragments.iter().flat_map(|fragment| &fragment.exit));
    let spill_slot = |held: &Held<Content>| match (held.what, held.place) {
        (Content::Var(var), Place::Pinned(Location::Slot(slot))) => Some((var, slot)),
        _ => None,
    };
    borders.filter_map(spill_slot).collect()
}

impl Shared<'_> {
    fn spill_slot(&mut self, var: Var) -> Slot {
        let problem = self.context.problem;
        let class = &problem.machine.classes[problem.vars[var].class];
        let data = SlotData::of(class);
        *self.spill_slots.entry(var).or_insert_with(|| self.slots.push(data))
    }

    /// One of `allowed` if `active`, and otherwise none.
    fn registers(&mut self, class: Class, allowed: RegMask, active: Lit) -> Registers {
        let machine = &self.context.problem.machine;
        let allowed = allowed - machine.touching(class, self.withheld);
        let mut registers = vec![Lit::FALSE; machine.classes[class].order.len()];
        for (position, lit) in allowed.iter().zip(self.model.choice(active, allowed.len())) {
            registers[position] = lit;
        }
        registers
    }

    fn congruence(&mut self, content: Content, lost: &[Reg]) -> Placement {
        let (problem, constants) = (self.context.problem, &self.context.constants);
        let (class, var) = match content {
            Content::Var(var) => {
                (problem.vars[var].class, Some(var).filter(|&var| constants[var].is_none()))
            }
            Content::Constant(remat) => (problem.remats[remat].class, None),
        };
        let memory = var.map(|var| (self.spill_slot(var), self.model.bool(Hint::Avoid)));
        let in_register = self.model.bool(Hint::Prefer);
        memory.inspect(|&(_, in_slot)| self.model.clause([in_register, in_slot]));
        let allowed = problem.machine.select(class, |reg| !lost.contains(&reg));
        Placement { in_register, registers: self.registers(class, allowed, in_register), memory }
    }
}

impl<'a, 's> Builder<'a, 's> {
    fn new(
        shared: &'s mut Shared<'a>,
        fragment: &'s Fragment,
        values: &'s Values,
        dependences: &'s Dependences,
        is_frameless: bool,
    ) -> Self {
        let problem = shared.context.problem;
        let fixed =
            |index| OpData { active: Lit::TRUE, modes: Vec::new(), bounds: [Op::new(index); 2] };
        let data = || values.kept.iter().map(|kept| &problem.insts[kept.inst]);
        let leading = data().take_while(|data| data.in_block_prologue).count();
        let before_terminators = data().take_while(|data| !data.terminator).count();
        Self {
            shared,
            problem,
            fragment,
            values,
            dependences,
            ops: (0..values.kept.len() + 2).map(fixed).collect(),
            temps: PrimaryMap::new(),
            temps_of: SecondaryMap::new(),
            coalescings: Vec::new(),
            copy_bounds: [Op::new(leading), Op::new(before_terminators + 1)],
            times: Vec::new(),
            cycles: Vec::new(),
            orders: FxHashMap::default(),
            flows: Vec::new(),
            is_frameless,
        }
    }

    fn exit_op(&self) -> Op {
        op_at(self.values.kept.len())
    }

    fn class_of(&self, temp: Temp) -> Class {
        self.values.data[self.temps[temp].value].class
    }

    fn mode(&self, chosen: Lit, step: Step, ends: Vec<End>) -> Mode<'a> {
        let pipeline = self.shared.context.measure.pipeline.as_ref();
        let run = pipeline.map(|pipeline| pipeline.run(&step)).unwrap_or_default();
        Mode { chosen, step, ends, is_identity: false, run }
    }

    /// A temporary that has no place yet.
    fn temp(&mut self, value: Value, writer: Op, active: Lit) -> Temp {
        let range = LiveRange { writer, early: None, readers: Vec::new() };
        let (registers, slot, operand, is_pinned) = (Vec::new(), None, 0, false);
        let temp =
            self.temps.push(TempData { value, active, registers, slot, operand, is_pinned, range });
        self.temps_of[value].push(temp);
        temp
    }

    fn register_temp(
        &mut self,
        value: Value,
        writer: Op,
        active: Lit,
        mut allowed: RegMask,
    ) -> Temp {
        let (temp, class) = (self.temp(value, writer, active), self.values.data[value].class);
        if self.is_frameless {
            allowed -= self.problem.machine.touching(class, self.problem.callee_saved_units());
        }
        self.temps[temp].registers = self.shared.registers(class, allowed, active);
        temp
    }

    fn slot_temp(&mut self, value: Value, writer: Op, active: Lit, slot: Slot) -> Temp {
        if self.is_frameless && writer != ENTRY {
            self.shared.model.clause([!active]);
        }
        let temp = self.temp(value, writer, active);
        self.temps[temp].slot = Some(slot);
        temp
    }

    /// If `condition` holds, `temp` is in one of `allowed`.
    fn confine(&mut self, condition: Lit, temp: Temp, allowed: RegMask) {
        for (position, &lit) in self.temps[temp].registers.iter().enumerate() {
            if !allowed.contains(position) {
                self.shared.model.clause([!condition, !lit]);
            }
        }
    }

    /// If `condition` holds, `temp` is in the register that `others` choose.
    fn align(&mut self, condition: Lit, temp: Temp, others: &[Lit]) {
        for (&own, &other) in self.temps[temp].registers.iter().zip(others) {
            self.shared.model.clause([!condition, !own, other]);
            self.shared.model.clause([!condition, own, !other]);
        }
    }
}

/// The operation of the kept instruction at `place`.
fn op_at(place: usize) -> Op {
    Op::new(place + 1)
}
