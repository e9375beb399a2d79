//! Guesses which instruction of the output is which of the input.
//!
//! Order and opcodes settle most. What they leave open, such as which operand is folded or which of
//! two like instructions is recomputed, is settled by running both functions along one path, with a
//! number for each value. Nothing here is trusted: a wrong guess only makes the proof fail.

mod simulation;

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::pair::{Constant, Pair, Simple};
use super::placement::Placement;
use super::snapshot::{Instruction, Operand};
use super::storage::Spans;
use simulation::{Side, Simulation};

/// How many deleted instructions may stand in a row. This keeps the time linear.
const MAX_SKIPPED: usize = 512;

/// One step of both functions.
pub enum Pairing<'a> {
    /// Of the input alone: a copy, a constant, or one whose result is dead or recomputed.
    Deleted(&'a Instruction),
    Kept(&'a Instruction, &'a Instruction, Placement<'a>),
    Inserted(&'a Instruction, Insertion<'a>),
}

pub enum Insertion<'a> {
    Simple(Simple<'a>),
    /// A spill or a reload.
    Transfer(u32, Spans),
    /// To a slot, with this many bytes.
    StoredConstant(u32, u32, Constant),
    Swap(&'a Operand, &'a Operand),
    Recomputation(&'a Instruction, Placement<'a>),
}

/// An instruction of the output, by its block and its place.
pub type Position = (u32, usize);

/// How far an instruction's readings are sought.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breadth {
    /// To the first that seems right. Nearly always it is.
    First,
    /// Past all that could be recomputed later, since values that are equal on one path may differ on another.
    All,
}

/// For an instruction with several readings: the one to take, if not the first.
pub type Choices = BTreeMap<Position, usize>;

#[derive(Default)]
pub struct Alignment<'a> {
    /// By block of the output. One that cannot be reached has none.
    pub blocks: Vec<Option<Vec<Pairing<'a>>>>,
    /// The instructions that have a reading yet to try, and the input's that are at stake.
    pub doubts: Vec<(Position, &'a [Instruction])>,
    /// The first instruction that has no reading, or is missing.
    pub failure: Option<(u32, String)>,
    /// Whether two like instructions seem to have traded places, which is no fault of allocation.
    pub is_reordered: bool,
}

/// A way to take an instruction of the output.
struct Reading<'a> {
    /// How many of the input's are deleted first.
    skipped: usize,
    pairing: Pairing<'a>,
}

struct Aligner<'a, 'p> {
    pair: &'p Pair<'a>,
    choices: &'p Choices,
    breadth: Breadth,
    simulation: Simulation<'a, 'p>,
    out: Alignment<'a>,
}

pub fn align<'a>(pair: &Pair<'a>, choices: &Choices, breadth: Breadth) -> Alignment<'a> {
    let mut out = Alignment::default();
    out.blocks.resize_with(pair.after.blocks.len(), || None);
    let mut aligner =
        Aligner { pair, choices, breadth, simulation: Simulation::at_entry(pair), out };
    // Depth first, so that what is known is true of the path to the block at hand.
    let mut pending = vec![(0, aligner.simulation.mark())];
    while let Some((block, mark)) = pending.pop() {
        if aligner.out.blocks[block as usize].is_some() {
            continue;
        }
        aligner.simulation.rewind(mark);
        if let Err(reason) = aligner.block(block) {
            aligner.out.failure = Some((block, reason));
            break;
        }
        let successors = pair.after.blocks[block as usize].successors.iter().rev();
        pending.extend(successors.map(|&to| (to, aligner.simulation.mark())));
    }
    Alignment { is_reordered: aligner.simulation.is_reordered, ..aligner.out }
}

impl<'a> Aligner<'a, '_> {
    fn block(&mut self, index: u32) -> Result<(), String> {
        let (pair, machine) = (self.pair, self.pair.registers.machine);
        let origin = pair.flow.origins[index as usize].map(|it| &pair.before.blocks[it as usize]);
        let mut pending = origin.map_or(&[][..], |origin| &origin.instructions);
        let theirs = &pair.after.blocks[index as usize].instructions;
        let mut pairings = Vec::with_capacity(theirs.len() + pending.len() / 2);
        for (place, new) in theirs.iter().enumerate() {
            let mut readings = self.readings(pending, new, &theirs[place + 1..]);
            let choice = self.choices.get(&(index, place)).copied().unwrap_or(0);
            if choice >= readings.len() {
                let text = pair.after.text(machine, new);
                return Err(format!("`{text}` answers to no instruction of the input"));
            }
            if choice + 1 < readings.len() {
                let next = pending.iter().position(|old| pair.simple_input(old).is_none());
                let farthest = readings.iter().map(|reading| reading.skipped).max().max(next);
                let at_stake =
                    next.zip(farthest).map(|(next, last)| next..pending.len().min(last + 1));
                self.out.doubts.push(((index, place), &pending[at_stake.unwrap_or_default()]));
            }
            let Reading { skipped, pairing } = readings.swap_remove(choice);
            for old in &pending[..skipped] {
                self.simulation.delete(old);
                pairings.push(Pairing::Deleted(old));
            }
            let kept = if let Pairing::Kept(old, ..) = pairing { Some(old) } else { None };
            pending = &pending[skipped + usize::from(kept.is_some())..];
            self.simulation.run(index, &pairing);
            pairings.push(pairing);
        }
        for old in pending {
            if pair.simple_input(old).is_none() && !pair.is_deletable(old) {
                return Err(format!("`{}` is missing", pair.before.text(machine, old)));
            }
            self.simulation.delete(old);
            pairings.push(Pairing::Deleted(old));
        }
        self.out.blocks[index as usize] = Some(pairings);
        Ok(())
    }

    /// The likeliest first.
    fn readings(
        &mut self,
        pending: &'a [Instruction],
        new: &'a Instruction,
        later: &'a [Instruction],
    ) -> SmallVec<[Reading<'a>; 1]> {
        let (pair, mark) = (self.pair, self.simulation.mark());
        let insertion = self.insertion(new);
        let is_plumbing =
            matches!(insertion, Some(Insertion::Simple(it)) if !matches!(it, Simple::Constant(..)));
        let (mut likely, mut unlikely) = (SmallVec::<[Reading; 1]>::new(), Vec::new());
        let mut is_wanted_later = false;
        let mut skipped = 0;
        while !is_plumbing && likely.is_empty() && skipped <= MAX_SKIPPED {
            let old = pending.get(skipped);
            let ordinary = old.filter(|old| pair.simple_input(old).is_none());
            if let Some(old) = ordinary {
                let is_first = unlikely.is_empty();
                for placement in self.placements(old, new) {
                    let agrees = self.simulation.agrees(&placement);
                    let reading = Reading { skipped, pairing: Pairing::Kept(old, new, placement) };
                    if agrees {
                        likely.push(reading);
                    } else if is_first {
                        unlikely.push(reading);
                    }
                }
                // A reload may look like a folded extension, which is then still to come.
                is_wanted_later =
                    insertion.is_some() && !likely.is_empty() && self.comes_next(old, new, later);
            }
            if likely.is_empty() && insertion.is_none() && (ordinary.is_some() || old.is_none()) {
                likely.extend(self.recomputations(new).map(|pairing| Reading { skipped, pairing }));
            }
            let is_in_the_way = |old| insertion.is_some() || !pair.is_deletable(old);
            let Some(old) =
                old.filter(|_| likely.is_empty() && !ordinary.is_some_and(is_in_the_way))
            else {
                break;
            };
            self.simulation.delete(old);
            skipped += 1;
        }
        if self.breadth == Breadth::All && insertion.is_none() && !likely.is_empty() {
            likely.extend(self.later_readings(pending, skipped, new));
            // Two variables of one value are told apart only if each keeps its own instruction.
            likely.sort_by_key(|reading| matches!(reading.pairing, Pairing::Inserted(..)));
        }
        self.simulation.rewind(mark);
        if let Some(insertion) = insertion {
            let place = if is_wanted_later { 0 } else { likely.len() };
            likely
                .insert(place, Reading { skipped: 0, pairing: Pairing::Inserted(new, insertion) });
        } else if likely.is_empty() {
            // The input's copies may be about to change a variable that it reads.
            likely.extend(self.recomputations(new).map(|pairing| Reading { skipped: 0, pairing }));
        }
        likely.extend(unlikely);
        likely
    }

    /// Those that pass over `pending` up to `first` and beyond. What is before that has been deleted.
    fn later_readings(
        &mut self,
        pending: &'a [Instruction],
        first: usize,
        new: &'a Instruction,
    ) -> Vec<Reading<'a>> {
        let (pair, mut found) = (self.pair, Vec::new());
        for (skipped, old) in pending.iter().enumerate().take(MAX_SKIPPED).skip(first) {
            let is_ordinary = pair.simple_input(old).is_none();
            if is_ordinary && skipped > first {
                let agreeing =
                    self.placements(old, new).into_iter().filter(|it| self.simulation.agrees(it));
                found.extend(
                    agreeing.map(|it| Reading { skipped, pairing: Pairing::Kept(old, new, it) }),
                );
            }
            if is_ordinary && !pair.is_recomputable(old) {
                break;
            }
            self.simulation.delete(old);
        }
        found
    }

    fn insertion(&self, new: &'a Instruction) -> Option<Insertion<'a>> {
        let (pair, values) = (self.pair, self.pair.registers.values);
        if let Some(simple) = pair.simple(new) {
            return Some(Insertion::Simple(simple));
        }
        if let Some((slot, spans)) = pair.transfer(new) {
            return Some(Insertion::Transfer(slot, spans));
        }
        if let Some(slot) = new.operands.first().and_then(|first| pair.spill_slot(first)) {
            let bytes = (values.literal)(&new.opcode)?.stored_bytes?.into();
            let is_plain =
                pair.past_plain_address(&new.operands).is_some() && pair.fits(slot, bytes);
            return Some(Insertion::StoredConstant(
                slot,
                bytes,
                pair.constant(new).filter(|_| is_plain)?,
            ));
        }
        match &new.operands[..] {
            [a, b, c, d, ..]
                if pair.registers.traits.swaps.iter().any(|swap| swap.1 == new.opcode) =>
            {
                (a.bare() == c.bare() && b.bare() == d.bare()).then_some(Insertion::Swap(a, b))
            }
            _ => None,
        }
    }

    fn placements(
        &self,
        old: &'a Instruction,
        new: &'a Instruction,
    ) -> SmallVec<[Placement<'a>; 1]> {
        self.pair.placements(old, new, |operand| {
            let value = self.simulation.get(Side::Input, operand);
            value.into_iter().flat_map(|value| self.simulation.producers(value)).collect()
        })
    }

    /// Whether the first of `later` that is not inserted code could be `old`, once `new` has run.
    fn comes_next(
        &self,
        old: &'a Instruction,
        new: &Instruction,
        later: &'a [Instruction],
    ) -> bool {
        let next = later.iter().take(MAX_SKIPPED).find(|next| self.insertion(next).is_none());
        let is_result =
            |operand: &Operand| new.defs().any(|def| self.pair.share_a_register(def, operand));
        let fits = |placement: &Placement<'a>| {
            self.simulation.agrees(placement)
                || placement.registers.iter().any(|(_, it)| it.is_use() && is_result(it))
        };
        next.is_some_and(|next| self.placements(old, next).iter().any(fits))
    }

    /// Those whose result is still in its variable come first.
    fn recomputations(&self, new: &'a Instruction) -> impl Iterator<Item = Pairing<'a>> + use<'a> {
        let value = self.simulation.computed(Side::Output, new);
        let producers = self.simulation.producers(value);
        let mut found = Vec::new();
        for old in producers.filter(|old| old.opcode == new.opcode) {
            let placement = self.placements(old, new).into_iter().next();
            let is_new = !found.iter().any(|(other, _): &(&Instruction, _)| {
                other.inputs().map(Operand::bare).eq(old.inputs().map(Operand::bare))
            });
            found.extend(
                placement.filter(|it| is_new && self.simulation.agrees(it)).map(|it| (old, it)),
            );
        }
        found.sort_by_key(|(old, _)| {
            self.simulation.get(Side::Input, &old.operands[0]) != Some(value)
        });
        (found.into_iter()).map(move |(old, placement)| {
            Pairing::Inserted(new, Insertion::Recomputation(old, placement))
        })
    }
}
