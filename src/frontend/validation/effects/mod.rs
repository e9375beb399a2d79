//! What each aligned step does to the input's variables and to the output's registers and slots.
//!
//! The input's physical registers are variables like any other. Its copies and constants only
//! assign to variables, and the output's only move bytes, so neither needs a counterpart.

mod deleted;
mod inserted;
mod kept;
mod operands;

use rustc_hash::{FxHashMap, FxHashSet};

use super::align::{Alignment, Insertion, Pairing};
use super::control_flow::{early_exit, exits};
use super::pair::{Constant, Expression, Pair, Simple, expression};
use super::placement::{Memory, Placement};
use super::snapshot::{BlockFlags, Instruction, Operand, OperandFlags};
use super::storage::{Span, Storage, width};

const ZERO: Source = Source::Constant(Constant::Number(0), 0);

#[derive(Clone, Copy)]
pub enum Source {
    Bytes(Span),
    /// From this byte on.
    Constant(Constant, u32),
    /// For a variable, any bits will do. In a location, they are those of no value.
    Undefined,
}

#[derive(Clone, Copy)]
pub enum Effect {
    /// To a variable.
    Assign(Span, Source),
    /// To a location.
    Move(Span, Source),
    /// A variable must be there.
    Read(Span, Source),
    /// A variable gets a new value, in a location.
    Write(Span, Span),
    /// By an index into the output's masks.
    Clobber(u32),
}

/// The instructions that an effect comes from.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    pub old: Option<&'a Instruction>,
    pub new: Option<&'a Instruction>,
}

/// A block of the output, or the part of one on either side of an early exit.
#[derive(Default)]
pub struct Piece<'a> {
    pub block: u32,
    pub effects: Vec<(Effect, Origin<'a>)>,
    pub successors: Vec<usize>,
}

struct Builder<'a, 'p> {
    pair: &'p Pair<'a>,
    /// Those with variables that are recomputed somewhere. Each has a storage on both sides, which is
    /// written anew whenever one of the variables is.
    expressions: FxHashMap<Expression<'a>, Span>,
    recomputed_opcodes: FxHashSet<&'a str>,
    /// By the number of a variable.
    dependents: FxHashMap<u32, Vec<Span>>,
    /// The variables that some copy or constant of the input sets, with nothing cleared for certain.
    copied: FxHashSet<u32>,
    origin: Origin<'a>,
    effects: Vec<(Effect, Origin<'a>)>,
}

/// The first piece is the entry.
pub fn pieces<'a>(pair: &Pair<'a>, alignment: &Alignment<'a>) -> Result<Vec<Piece<'a>>, String> {
    let mut builder = Builder::new(pair, alignment);
    builder.entry();
    let mut pieces = vec![Piece { effects: builder.take(), successors: vec![1], block: 0 }];
    let mut places = FxHashMap::default();
    let reached =
        (0..).zip(&alignment.blocks).filter_map(|(index, it)| Some((index, it.as_ref()?)));
    for (index, pairings) in reached.clone() {
        let (block, first) = (&pair.after.blocks[index as usize], pieces.len());
        if block.flags.contains(BlockFlags::LANDING_PAD) {
            builder.landing_pad(index);
        }
        let early = early_exit(pair.after, block);
        for pairing in pairings {
            builder.pairing(pairing)?;
            if builder.origin.new.zip(early).is_some_and(|(a, b)| std::ptr::eq(a, b)) {
                pieces.push(Piece {
                    block: index,
                    effects: builder.take(),
                    successors: vec![first + 1],
                });
            }
        }
        pieces.push(Piece { block: index, effects: builder.take(), successors: Vec::new() });
        places.insert(index, [pieces.len() - 1, first]);
    }
    for (index, _) in reached {
        for exit in exits(pair.after, index) {
            pieces[places[&index][usize::from(exit.is_early)]].successors.push(places[&exit.to][1]);
        }
    }
    Ok(pieces)
}

impl<'a, 'p> Builder<'a, 'p> {
    fn new(pair: &'p Pair<'a>, alignment: &Alignment<'a>) -> Self {
        let (expressions, recomputed_opcodes, dependents, copied, origin, effects) =
            Default::default();
        let mut this =
            Self { pair, expressions, recomputed_opcodes, dependents, copied, origin, effects };
        for pairing in alignment.blocks.iter().flatten().flatten() {
            match pairing {
                Pairing::Inserted(_, Insertion::Recomputation(old, _))
                | Pairing::Kept(.., Placement { memory: Some(Memory::Load(old, _)), .. }) => {
                    this.add_expression(old);
                }
                Pairing::Deleted(old) if matches!(&*old.opcode, "COPY" | "IMPLICIT_DEF") => {
                    this.copied
                        .extend(old.defs().filter_map(Operand::variable).map(|it| it.number));
                }
                _ => {}
            }
        }
        this
    }

    fn add_expression(&mut self, old: &'a Instruction) {
        let storage = Storage::Expression(self.expressions.len() as u32);
        let span = Span::first(storage, width(&self.extent(&old.operands[0]).spans));
        if *self.expressions.entry(expression(old)).or_insert(span) == span {
            self.recomputed_opcodes.insert(&old.opcode);
            for input in old.inputs().filter_map(Operand::variable) {
                self.dependents.entry(input.number).or_default().push(span);
            }
        }
    }

    fn expression_of(&self, old: &'a Instruction) -> Option<Span> {
        let may_be =
            self.recomputed_opcodes.contains(&*old.opcode) && self.pair.is_recomputable(old);
        may_be.then(|| self.expressions.get(&expression(old)).copied())?
    }

    fn take(&mut self) -> Vec<(Effect, Origin<'a>)> {
        self.origin = Origin::default();
        std::mem::take(&mut self.effects)
    }

    fn push(&mut self, effect: Effect) {
        self.effects.push((effect, self.origin));
    }

    /// Each register that the input names has its own value in it.
    fn entry(&mut self) {
        let operands = self.pair.before.instructions().flat_map(|each| &each.operands);
        let mut registers = Vec::from_iter(operands.filter_map(Operand::physical));
        registers.sort_unstable();
        registers.dedup();
        self.deliver(&registers);
        let mut expressions = Vec::from_iter(self.expressions.values().copied());
        expressions.sort_by_key(|span| span.storage);
        expressions.into_iter().for_each(|span| self.push(Effect::Write(span, span)));
    }

    fn landing_pad(&mut self, index: u32) {
        let pair = self.pair;
        pair.after.unwind_mask.into_iter().for_each(|mask| self.push(Effect::Clobber(mask)));
        let origin = pair.flow.origins[index as usize];
        self.deliver(origin.map_or(&[], |origin| &pair.before.blocks[origin as usize].live_ins));
    }

    fn deliver(&mut self, registers: &[u32]) {
        for operand in registers.iter().map(|&reg| Operand::Physical(reg, OperandFlags::empty())) {
            if !self.is_ignored(&operand) {
                self.extent(&operand)
                    .spans
                    .into_iter()
                    .for_each(|it| self.push(Effect::Write(it, it)));
            }
        }
    }

    fn pairing(&mut self, pairing: &Pairing<'a>) -> Result<(), String> {
        self.origin = match *pairing {
            Pairing::Deleted(old) => Origin { old: Some(old), new: None },
            Pairing::Kept(old, new, _) => Origin { old: Some(old), new: Some(new) },
            Pairing::Inserted(new, _) => Origin { old: None, new: Some(new) },
        };
        match pairing {
            Pairing::Deleted(old) => self.deleted(old),
            Pairing::Kept(old, new, placement) => self.kept(old, new, placement),
            Pairing::Inserted(new, insertion) => self.inserted(new, insertion),
        }
        let variables =
            self.origin.old.into_iter().flat_map(Instruction::defs).filter_map(Operand::variable);
        for variable in variables {
            for span in self.dependents.get(&variable.number).cloned().unwrap_or_default() {
                self.push(Effect::Write(span, span));
            }
        }
        self.spare_reserved(pairing)
    }

    /// Nothing follows the values of most reserved registers, so only the input may write them.
    fn spare_reserved(&self, pairing: &Pairing<'a>) -> Result<(), String> {
        let pair = self.pair;
        let is_forbidden = |def: &Operand| {
            pair.is_reserved(def)
                && !def.physical().is_some_and(|reg| pair.registers.is_constant(reg))
                && !def.has(OperandFlags::IMPLICIT | OperandFlags::DEAD)
        };
        let culprit = match pairing {
            Pairing::Kept(_, new, placement) => (placement.registers.iter())
                .any(|(old, new)| old.variable().is_some() && new.is_def() && is_forbidden(new))
                .then_some(new),
            Pairing::Inserted(_, Insertion::Simple(Simple::Nothing)) | Pairing::Deleted(_) => None,
            Pairing::Inserted(new, _) => (new.defs())
                .any(|def| {
                    is_forbidden(def) && !def.is_implicit() && !pair.is_among(def, &pair.observed)
                })
                .then_some(new),
        };
        let text = culprit.map(|new| pair.after.text(pair.registers.machine, new));
        text.map_or(Ok(()), |text| Err(format!("`{text}` writes a reserved register")))
    }
}
