//! From effects on bytes to a problem and its allocation, for the checker.
//!
//! Each storage is cut into *lanes*, as few as let every effect move whole ones. A lane of a variable
//! is then a variable of the problem, and a lane of a register or a slot is a location.

use std::sync::{Arc, LazyLock};

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::effects::{Effect, Piece, Source};
use super::pair::{Constant, Pair};
use super::storage::{MAX_BYTES, Span, Storage};
use crate::regalloc::check::{self, Event, Witness};
use crate::regalloc::problem::{
    Access, Allocation, Block, BlockData, Class, ClobberSet, Clobbers, EdgeData, Inst, InstData,
    InstKind, Location, Locations, Machine, MachineData, Operand, Problem, Reg, RegMask, Register,
    RegisterClass, Remat, RematData, Slot, Step, UnitSet, Var, VarData,
};

/// Registers of one lane each. The last carries what no one step can.
static MACHINE: LazyLock<Arc<Machine>> = LazyLock::new(|| {
    let register = |unit| Register {
        name: format!("lane{unit}"),
        units: UnitSet::from_iter([unit]),
        parts: Vec::new(),
        is_short: false,
    };
    let class = RegisterClass {
        name: "lane".to_owned(),
        order: Vec::new(),
        size: 1,
        alignment: 1,
        is_scalable: false,
        swappable: false,
        has_short_transfers: false,
        refuge: None,
    };
    let registers = (0..UnitSet::CAPACITY).map(register).collect();
    let data = MachineData {
        registers,
        classes: PrimaryMap::from_iter([class]),
        ..MachineData::default()
    };
    Arc::new(data.try_into().expect("the machine of lanes is valid"))
});
const SCRATCH: usize = UnitSet::CAPACITY - 1;

/// The input's variables and the output's locations are apart, even where both are a `$rax`.
const VARIABLES: usize = 0;
const LOCATIONS: usize = 1;

#[derive(Default)]
struct Cuts {
    rows: [FxHashMap<Storage, usize>; 2],
    /// By row: a bit for each offset at which a lane starts or ends.
    bits: Vec<u128>,
    /// The rows of [`LOCATIONS`] that are cells.
    cells: Vec<(u32, usize)>,
}

/// A span, with its storage as a row.
#[derive(Clone, Copy)]
struct Run {
    row: usize,
    start: u32,
    len: u32,
}

/// A piece, and one of its effects.
pub type EffectAt = (usize, usize);

pub struct Lanes {
    problem: Problem,
    code: Allocation,
    garbage: Remat,
    inst_effects: SecondaryMap<Inst, EffectAt>,
    step_effects: SecondaryMap<Block, Vec<usize>>,
}

struct Lowering<'p> {
    pair: &'p Pair<'p>,
    cuts: Cuts,
    /// By row: the number of its first lane, among variables or among locations.
    first_lanes: Vec<usize>,
    locations: Vec<Location>,
    undefined: Remat,
    remats: FxHashMap<(Constant, u32, u32), Remat>,
    /// By mask. Lanes for which the machine has no register are in slots.
    clobbers: FxHashMap<u32, (Clobbers, Vec<Location>)>,
    at: EffectAt,
    out: Lanes,
}

impl Lanes {
    pub fn of(pair: &Pair, pieces: &[Piece]) -> Result<Self, String> {
        let (cuts, runs) = Cuts::of(pair, pieces)?;
        let mut lowering = Lowering::new(pair, cuts);
        let mut runs = runs.into_iter();
        for (index, piece) in pieces.iter().enumerate() {
            let start = lowering.out.problem.insts.len() as u32;
            lowering.out.code.blocks.push(Vec::with_capacity(piece.effects.len()));
            for (place, &(effect, _)) in piece.effects.iter().enumerate() {
                lowering.at = (index, place);
                lowering.effect(effect, &mut runs);
            }
            let insts = start..lowering.out.problem.insts.len() as u32;
            lowering.out.problem.blocks.push(BlockData { insts, ..BlockData::default() });
        }
        let mut out = lowering.out;
        for (from, piece) in pieces.iter().enumerate() {
            for &to in &piece.successors {
                out.problem.add_edge(EdgeData::plain(Block::new(from), Block::new(to), 1));
                out.code.edges.push(Vec::new());
            }
        }
        Ok(out)
    }

    pub fn check(&self) -> Result<(), Witness> {
        check::check_values(&self.problem, &self.code, self.garbage)
    }

    pub fn effect_of(&self, event: Event) -> EffectAt {
        match event {
            Event::Step(block, index) => (block.index(), self.step_effects[block][index]),
            Event::Deleted(inst) => self.inst_effects[inst],
        }
    }
}

impl Run {
    /// The cuts of `bits` that lie within it, from its start.
    fn window(self, bits: &[u128]) -> u128 {
        bits[self.row] >> self.start & ((1 << self.len) - 1)
    }
}

impl Cuts {
    /// Also returns a run for each span of each effect, in order.
    fn of(pair: &Pair, pieces: &[Piece]) -> Result<(Self, Vec<Run>), String> {
        let (mut this, mut runs, mut links) = (Self::default(), Vec::new(), Vec::new());
        for &(effect, _) in pieces.iter().flat_map(|piece| &piece.effects) {
            let (first, second) = match effect {
                Effect::Assign(to, from) => ((VARIABLES, to), (VARIABLES, from)),
                Effect::Move(to, from) => ((LOCATIONS, to), (LOCATIONS, from)),
                Effect::Read(value, from) => ((VARIABLES, value), (LOCATIONS, from)),
                Effect::Write(value, to) => ((VARIABLES, value), (LOCATIONS, Source::Bytes(to))),
                Effect::Clobber(_) => continue,
            };
            runs.push(this.add(first.0, first.1)?);
            if let (side, Source::Bytes(span)) = second {
                links.push(runs.len() - 1);
                runs.push(this.add(side, span)?);
            }
        }
        for mask in 0..pair.after.masks.len() as u32 {
            let kept = kept_bytes(pair, mask);
            for &(cell, row) in &this.cells {
                let end = kept.get(&cell).copied().unwrap_or(0);
                this.bits[row] |= u128::from(end < this.bits[row].ilog2()) << end.min(MAX_BYTES);
            }
        }
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for [a, b] in links.iter().map(|&link| [runs[link], runs[link + 1]]) {
                let [in_a, in_b] = [a, b].map(|run| run.window(&this.bits));
                if in_a != in_b {
                    this.bits[a.row] |= in_b << a.start;
                    this.bits[b.row] |= in_a << b.start;
                    has_grown = true;
                }
            }
            links.reverse();
        }
        Ok((this, runs))
    }

    fn add(&mut self, side: usize, span: Span) -> Result<Run, String> {
        if span.end() > MAX_BYTES {
            return Err("a register is too wide to follow".to_owned());
        }
        let row = *self.rows[side].entry(span.storage).or_insert_with(|| {
            if let (LOCATIONS, Storage::Cell(cell)) = (side, span.storage) {
                self.cells.push((cell, self.bits.len()));
            }
            self.bits.push(1);
            self.bits.len() - 1
        });
        self.bits[row] |= 1 << span.start | 1 << span.end();
        Ok(Run { row, start: span.start, len: span.len })
    }

    fn count(&self, row: usize) -> usize {
        self.bits[row].count_ones() as usize - 1
    }
}

/// For each cell: how many of its first bytes a call keeps.
fn kept_bytes(pair: &Pair, mask: u32) -> FxHashMap<u32, u32> {
    let (mask, mut kept) = (&pair.after.masks[mask as usize], FxHashMap::<u32, u32>::default());
    let is_kept =
        |reg: &u32| mask.get(*reg as usize / 32).is_some_and(|word| word >> (reg % 32) & 1 != 0);
    let all = 1..pair.registers.machine.registers.len() as u32;
    for span in all
        .filter(is_kept)
        .chain(pair.tracked.iter().copied())
        .flat_map(|reg| pair.registers.spans(reg))
    {
        if let (Storage::Cell(cell), 0) = (span.storage, span.start) {
            kept.entry(cell).and_modify(|end| *end = span.len.max(*end)).or_insert(span.len);
        }
    }
    kept
}

impl<'p> Lowering<'p> {
    fn new(pair: &'p Pair<'p>, cuts: Cuts) -> Self {
        let mut problem = Problem::new("", Arc::clone(&MACHINE));
        let [garbage, undefined] =
            [false, true].map(|undefined| add_remat(&mut problem, undefined));
        let (mut first_lanes, mut locations) = (vec![0; cuts.bits.len()], Vec::new());
        let mut rows = cuts
            .rows
            .each_ref()
            .map(|rows| Vec::from_iter(rows.iter().map(|(&it, &row)| (it, row))));
        rows.iter_mut().for_each(|rows| rows.sort_unstable());
        for &(_, row) in &rows[VARIABLES] {
            first_lanes[row] = problem.vars.len();
            for _ in 0..cuts.count(row) {
                problem.vars.push(VarData { class: Class::new(0), label: 0 });
            }
        }
        for &(storage, row) in &rows[LOCATIONS] {
            first_lanes[row] = locations.len();
            locations.extend((first_lanes[row]..first_lanes[row] + cuts.count(row)).map(|lane| {
                match matches!(storage, Storage::Cell(_)) && lane < SCRATCH {
                    true => Location::Register(Reg::new(lane)),
                    false => Location::Slot(Slot::new(lane)),
                }
            }));
        }
        let code = Allocation::empty(&problem);
        let (inst_effects, step_effects, remats, clobbers, at) = Default::default();
        let out = Lanes { problem, code, garbage, inst_effects, step_effects };
        Self { pair, cuts, first_lanes, locations, undefined, remats, clobbers, at, out }
    }

    /// The number, the offset and the length of each lane of `run`.
    fn lanes(&self, run: Run) -> impl Iterator<Item = (usize, u32, u32)> + use<> {
        let below = self.cuts.bits[run.row] & ((1 << run.start) - 1);
        let first = self.first_lanes[run.row] + below.count_ones() as usize;
        let mut cuts = run.window(&self.cuts.bits) | 1 << run.len;
        (first..).map_while(move |lane| {
            let start = cuts.trailing_zeros();
            cuts &= cuts - 1;
            (cuts != 0).then(|| (lane, start, cuts.trailing_zeros() - start))
        })
    }

    fn effect(&mut self, effect: Effect, runs: &mut impl Iterator<Item = Run>) {
        let source = match effect {
            Effect::Assign(_, from) | Effect::Move(_, from) | Effect::Read(_, from) => from,
            Effect::Write(_, to) => Source::Bytes(to),
            Effect::Clobber(mask) => return self.clobber(mask),
        };
        let mut next = || runs.next().expect("each span has a run");
        let first = next();
        let others = matches!(source, Source::Bytes(_)).then(next);
        let first_other = others.and_then(|run| self.lanes(run).next()).map_or(0, |lane| lane.0);
        let (mut data, mut locations) = (InstData::default(), Locations::new());
        for (other, (lane, offset, len)) in (first_other..).zip(self.lanes(first)) {
            let constant = match source {
                Source::Bytes(_) => None,
                Source::Constant(constant, start) => {
                    Some(self.remat(constant, start + offset, len))
                }
                Source::Undefined if matches!(effect, Effect::Assign(..)) => Some(self.undefined),
                Source::Undefined => Some(self.out.garbage),
            };
            let location = || constant.map_or_else(|| self.locations[other], Location::Constant);
            match effect {
                Effect::Assign(..) => {
                    let mut operands = smallvec![operand(lane, Access::Write)];
                    let kind = constant.map_or(InstKind::Copy, InstKind::Constant);
                    if constant.is_none() {
                        operands =
                            smallvec![operand(lane, Access::Write), operand(other, Access::Read)];
                    }
                    self.add_inst(InstData { kind, operands, ..InstData::default() });
                }
                Effect::Move(..) => self.transfer(self.locations[lane], location()),
                _ => {
                    let is_read = matches!(effect, Effect::Read(..));
                    data.operands
                        .push(operand(lane, if is_read { Access::Read } else { Access::Write }));
                    locations.push(location());
                }
            }
        }
        if !locations.is_empty() {
            let inst = self.add_inst(data);
            self.add_step(Step::Inst { inst, locations, commuted: false });
        }
    }

    /// Equal bytes of numbers are one constant.
    fn remat(&mut self, constant: Constant, offset: u32, len: u32) -> Remat {
        let key = match constant {
            Constant::Number(number) => {
                let unused = i64::BITS.saturating_sub(8 * len);
                (
                    Constant::Number(number >> (8 * offset).min(i64::BITS - 1) << unused >> unused),
                    0,
                    len,
                )
            }
            Constant::Opaque(_) => (constant, offset, len),
        };
        *self.remats.entry(key).or_insert_with(|| add_remat(&mut self.out.problem, false))
    }

    fn transfer(&mut self, to: Location, from: Location) {
        match Step::transfer(Class::new(0), to, from) {
            Some(step) => self.add_step(step),
            None => {
                let scratch = Location::Register(Reg::new(SCRATCH));
                self.transfer(scratch, from);
                self.transfer(to, scratch);
            }
        }
    }

    fn clobber(&mut self, mask: u32) {
        if !self.clobbers.contains_key(&mask) {
            let (kept, mut lost) = (kept_bytes(self.pair, mask), Vec::new());
            for &(cell, row) in &self.cuts.cells {
                let end = kept.get(&cell).copied().unwrap_or(0);
                let lanes = self.lanes(Run { row, start: 0, len: self.cuts.bits[row].ilog2() });
                lost.extend(lanes.filter(|lane| lane.1 >= end).map(|lane| self.locations[lane.0]));
            }
            lost.sort_unstable();
            let registers =
                lost.extract_if(.., |it| it.register().is_some()).filter_map(Location::register);
            let set =
                self.out.problem.clobber_sets.push(ClobberSet { registers: registers.collect() });
            self.clobbers.insert(mask, (set, lost));
        }
        let (clobbers, in_slots) = self.clobbers[&mask].clone();
        let inst = self.add_inst(InstData { clobbers: Some(clobbers), ..InstData::default() });
        self.add_step(Step::Inst { inst, locations: Locations::new(), commuted: false });
        in_slots
            .into_iter()
            .for_each(|lane| self.transfer(lane, Location::Constant(self.out.garbage)));
    }

    fn add_inst(&mut self, data: InstData) -> Inst {
        let inst = self.out.problem.insts.push(data);
        self.out.inst_effects[inst] = self.at;
        inst
    }

    fn add_step(&mut self, step: Step) {
        let block = Block::new(self.at.0);
        self.out.code.blocks[block].push(step);
        self.out.step_effects[block].push(self.at.1);
    }
}

fn operand(lane: usize, access: Access) -> Operand {
    Operand {
        var: Var::new(lane),
        access,
        sub: None,
        allowed: RegMask::EMPTY,
        early: false,
        tied_to: None,
    }
}

fn add_remat(problem: &mut Problem, undefined: bool) -> Remat {
    problem.remats.push(RematData {
        class: Class::new(0),
        allowed: RegMask::EMPTY,
        clobbers: UnitSet::EMPTY,
        loads: false,
        foldable: false,
        undefined,
        bytes: None,
    })
}
