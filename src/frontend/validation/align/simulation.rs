//! Runs both functions along one path, with a number for each value.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;

use super::{Insertion, MAX_SKIPPED, Pairing};
use crate::frontend::validation::pair::{Pair, Simple};
use crate::frontend::validation::placement::{Memory, Placement};
use crate::frontend::validation::snapshot::{Flags, Instruction, Operand, OperandFlags};
use crate::frontend::validation::storage::Storage;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Input,
    Output,
}

pub type Value = u64;

pub struct Simulation<'a, 'p> {
    pair: &'p Pair<'a>,
    /// Of the first byte of each storage, on the path to here.
    values: FxHashMap<(Side, Storage), Value>,
    undo: Vec<((Side, Storage), Option<Value>)>,
    /// The instructions of the input that have given each value.
    producers: FxHashMap<Value, SmallVec<[&'a Instruction; 1]>>,
    /// For each instruction whose inputs seem wrong: a hash of those that it should have.
    wanted: FxHashMap<Value, u32>,
    fresh: Value,
    pub is_reordered: bool,
}

fn hash(value: impl Hash) -> Value {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<'a, 'p> Simulation<'a, 'p> {
    pub fn at_entry(pair: &'p Pair<'a>) -> Self {
        let (values, undo, producers, wanted) = Default::default();
        let mut this =
            Self { pair, values, undo, producers, wanted, fresh: 0, is_reordered: false };
        pair.before.blocks[0]
            .live_ins
            .iter()
            .chain(&pair.tracked)
            .for_each(|&reg| this.deliver(reg));
        this
    }

    /// A point to [rewind](Self::rewind) to.
    pub fn mark(&self) -> usize {
        self.undo.len()
    }

    /// The instructions of the input that have given `value`, the latest first.
    pub fn producers(&self, value: Value) -> impl Iterator<Item = &'a Instruction> {
        self.producers.get(&value).into_iter().flatten().rev().take(MAX_SKIPPED).copied()
    }

    /// For each input: the value that it should have, and the one that it has.
    fn inputs(&self, placement: &Placement<'a>) -> impl Iterator<Item = [Option<Value>; 2]> {
        let is_read = |operand: &Operand| {
            operand.variable().is_some() && operand.is_use() && !operand.has(OperandFlags::UNDEF)
        };
        let (in_memory, address) = match &placement.memory {
            Some(Memory::Slot(slot)) => {
                (self.values.get(&(Side::Output, Storage::Slot(*slot))).copied(), &[][..])
            }
            Some(Memory::Constant(constant)) => (Some(hash(constant)), &[][..]),
            Some(Memory::Load(_, registers)) => (None, &registers[..]),
            None => (None, &[][..]),
        };
        let registers =
            placement.registers.iter().chain(address).filter(move |(old, _)| is_read(old));
        let folded = placement.folded.iter().filter(move |old| is_read(old));
        (registers.map(|(old, new)| [self.get(Side::Input, old), self.get(Side::Output, new)]))
            .chain(folded.map(move |old| [self.get(Side::Input, old), in_memory]))
    }

    pub fn agrees(&self, placement: &Placement<'a>) -> bool {
        self.inputs(placement).all(|[wanted, found]| wanted.zip(found).is_none_or(|(a, b)| a == b))
    }

    pub fn delete(&mut self, old: &'a Instruction) {
        match self.pair.simple_input(old) {
            Some(simple) => {
                self.simple(Side::Input, simple);
                if let Simple::Constant(_, constant) = simple
                    && old.bytes > 0
                {
                    self.note_producer(hash(constant), old);
                }
            }
            None => {
                let value = self.result_of(old);
                old.defs().for_each(|def| self.set(Side::Input, def, Some(value)));
            }
        }
    }

    pub fn run(&mut self, block: u32, pairing: &Pairing<'a>) {
        match *pairing {
            Pairing::Deleted(old) => self.delete(old),
            Pairing::Kept(old, _, ref placement) => {
                if !self.agrees(placement) {
                    let [wanted, found] = [0, 1].map(|side| {
                        hash((
                            &old.opcode,
                            Vec::from_iter(self.inputs(placement).map(|it| it[side])),
                        ))
                    });
                    self.is_reordered |= self.wanted.get(&found) == Some(&block);
                    self.wanted.insert(wanted, block);
                }
                let mut value = self.result_of(old);
                if let (Some(def), Some(Memory::Slot(slot))) =
                    (placement.folded.iter().find(|it| it.is_def()), &placement.memory)
                {
                    self.set(Side::Input, def, Some(value));
                    self.store((Side::Output, Storage::Slot(*slot)), Some(value));
                    value = hash(value);
                }
                for (old, new) in placement.registers.iter().filter(|(old, _)| old.is_def()) {
                    self.set(Side::Input, old, Some(value));
                    self.set(Side::Output, new, Some(value));
                    value = hash(value);
                }
            }
            Pairing::Inserted(_, Insertion::Simple(simple)) => self.simple(Side::Output, simple),
            Pairing::Inserted(new, Insertion::Transfer(slot, ref spans)) => {
                let [slot, cell] =
                    [Storage::Slot(slot), spans[0].storage].map(|it| (Side::Output, it));
                let (to, from) = if new.has(Flags::STORES) { (slot, cell) } else { (cell, slot) };
                let value = self.values.get(&from).copied().filter(|_| spans[0].start == 0);
                if spans[0].start == 0 || to == slot {
                    self.store(to, value);
                }
            }
            Pairing::Inserted(_, Insertion::StoredConstant(slot, _, constant)) => {
                self.store((Side::Output, Storage::Slot(slot)), Some(hash(constant)));
            }
            Pairing::Inserted(_, Insertion::Swap(a, b)) => {
                let [in_a, in_b] = [a, b].map(|operand| self.get(Side::Output, operand));
                self.set(Side::Output, a, in_b);
                self.set(Side::Output, b, in_a);
            }
            Pairing::Inserted(new, Insertion::Recomputation(..)) => {
                self.set(Side::Output, &new.operands[0], Some(self.computed(Side::Output, new)));
            }
        }
    }

    fn simple(&mut self, side: Side, simple: Simple) {
        match simple {
            Simple::Nothing => {}
            Simple::Copy(to, from) => self.set(side, to, self.get(side, from)),
            Simple::Undefine(to) => self.set(side, to, None),
            Simple::Constant(to, constant) => self.set(side, to, Some(hash(constant))),
        }
    }

    fn result_of(&mut self, old: &'a Instruction) -> Value {
        if !self.pair.is_recomputable(old) {
            self.fresh += 1;
            return hash(("fresh", self.fresh));
        }
        let value = self.computed(Side::Input, old);
        self.note_producer(value, old);
        value
    }

    fn note_producer(&mut self, value: Value, old: &'a Instruction) {
        let known = self.producers.entry(value).or_default();
        if !known.last().is_some_and(|&last| std::ptr::eq(last, old)) {
            known.push(old);
        }
    }

    /// The same for like instructions with the same values in their registers.
    pub fn computed(&self, side: Side, instruction: &Instruction) -> Value {
        instruction.inputs().fold(hash(&instruction.opcode), |sum, input| {
            match input.is_register() && !self.pair.is_reserved(input) {
                true => hash((sum, self.get(side, input))),
                false if input.is_register() => hash((sum, input.physical())),
                false => hash((sum, input)),
            }
        })
    }

    /// Gives `reg` a new value on both sides.
    fn deliver(&mut self, reg: u32) {
        let operand = Operand::Physical(reg, OperandFlags::empty());
        for side in [Side::Input, Side::Output] {
            self.set(side, &operand, Some(hash(("delivered", reg))));
        }
    }

    /// `None` for an operand that starts within its storage.
    fn storage(&self, operand: &Operand) -> Option<Storage> {
        let first = match *operand {
            Operand::Physical(reg, _) => *self.pair.registers.spans(reg).first()?,
            Operand::Virtual(register, _) if register.sub == 0 => {
                return Some(Storage::Virtual(register.number));
            }
            _ => *self.pair.registers.extent(operand).spans.first()?,
        };
        (first.start == 0).then_some(first.storage)
    }

    pub fn get(&self, side: Side, operand: &Operand) -> Option<Value> {
        self.values.get(&(side, self.storage(operand)?)).copied()
    }

    fn set(&mut self, side: Side, operand: &Operand, value: Option<Value>) {
        let is_constant =
            operand.physical().is_some_and(|reg| self.pair.registers.is_constant(reg));
        if let Some(storage) = self.storage(operand).filter(|_| !is_constant || !operand.is_def()) {
            self.store((side, storage), value);
        }
    }

    fn store(&mut self, key: (Side, Storage), value: Option<Value>) {
        let old = self.replace(key, value);
        self.undo.push((key, old));
    }

    pub fn rewind(&mut self, mark: usize) {
        while self.undo.len() > mark
            && let Some((key, value)) = self.undo.pop()
        {
            self.replace(key, value);
        }
    }

    fn replace(&mut self, key: (Side, Storage), value: Option<Value>) -> Option<Value> {
        match value {
            Some(value) => self.values.insert(key, value),
            None => self.values.remove(&key),
        }
    }
}
