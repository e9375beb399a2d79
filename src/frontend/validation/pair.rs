//! The two snapshots of a function, and what each instruction means by itself.

use rustc_hash::{FxHashMap, FxHashSet};

use super::control_flow::ControlFlow;
use super::snapshot::{Flags, Instruction, Operand, OperandFlags, Snapshot};
use super::storage::{self, RegisterFile, Span, Spans, Storage};

/// A value that depends on no variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// Extended by its sign to any width.
    Number(i64),
    /// Equal only to itself.
    Opaque(u32),
}

/// What an instruction does, if that takes no counterpart in the other snapshot to tell.
#[derive(Clone, Copy)]
pub enum Simple<'a> {
    Nothing,
    /// Of its second register to its first.
    Copy(&'a Operand, &'a Operand),
    Undefine(&'a Operand),
    Constant(&'a Operand, Constant),
}

/// An opcode and its inputs. A literal's address has no opcode.
pub type Expression<'a> = (&'a str, Vec<Operand>);

pub struct Pair<'a> {
    pub registers: &'a RegisterFile<'a>,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    pub flow: ControlFlow,
    /// The reserved registers that the input copies from or to. The others hold no variable's value,
    /// and need only be named alike.
    pub tracked: Vec<u32>,
    /// Those of them that it copies to. Any instruction may depend on them.
    pub observed: Vec<u32>,
    /// The cells that the input writes by name.
    written: FxHashSet<Storage>,
    constants: FxHashMap<Expression<'a>, u32>,
    constant_opcodes: FxHashSet<&'a str>,
}

impl<'a> Pair<'a> {
    pub fn new(
        registers: &'a RegisterFile<'a>,
        before: &'a Snapshot,
        after: &'a Snapshot,
    ) -> Result<Self, String> {
        let flow = ControlFlow::of(before, after)?;
        let (tracked, observed, written, constants, constant_opcodes) = Default::default();
        let mut this = Self {
            registers,
            before,
            after,
            flow,
            tracked,
            observed,
            written,
            constants,
            constant_opcodes,
        };
        for reg in before.instructions().flat_map(Instruction::defs).filter_map(Operand::physical) {
            this.written.extend(registers.spans(reg).iter().map(|span| span.storage));
        }
        for instruction in before.instructions() {
            if let Some(Simple::Copy(to, from)) = this.plumbing(instruction) {
                let reserved = |end: &Operand| end.physical().filter(|&reg| after.is_reserved(reg));
                this.tracked.extend([to, from].into_iter().filter_map(reserved));
                this.observed.extend(reserved(to).filter(|&reg| !registers.is_constant(reg)));
            } else if this.is_recomputable(instruction)
                && instruction.inputs().all(|input| input.variable().is_none())
                && let Err(expression) = this.literal(instruction)
            {
                let number = this.constants.len() as u32;
                this.constants.entry(expression).or_insert(number);
                this.constant_opcodes.insert(&instruction.opcode);
            }
        }
        for list in [&mut this.tracked, &mut this.observed] {
            list.sort_unstable();
            list.dedup();
        }
        Ok(this)
    }

    /// For an instruction of either snapshot.
    pub fn simple(&self, instruction: &'a Instruction) -> Option<Simple<'a>> {
        self.plumbing(instruction).or_else(|| {
            // Another allocator need not mark the flags dead.
            let result = instruction
                .operands
                .first()
                .filter(|first| first.is_def() && !first.is_implicit())?;
            let is_known = (self.registers.values.literal)(&instruction.opcode).is_some()
                || (self.constant_opcodes.contains(&*instruction.opcode)
                    && instruction
                        .inputs()
                        .all(|input| !input.is_register() || self.is_unchanging(input)));
            Some(Simple::Constant(result, is_known.then(|| self.constant(instruction))??))
        })
    }

    /// For one of the input. A volatile load is none, though it look like a constant.
    pub fn simple_input(&self, instruction: &'a Instruction) -> Option<Simple<'a>> {
        self.simple(instruction).filter(|simple| {
            !matches!(simple, Simple::Constant(..)) || self.is_recomputable(instruction)
        })
    }

    fn plumbing(&self, instruction: &'a Instruction) -> Option<Simple<'a>> {
        let opcode = &*instruction.opcode;
        let first = instruction.operands.first();
        if matches!(opcode, "COPY" | "SUBREG_TO_REG")
            || (self.registers.values.is_clearing_copy)(opcode)
        {
            let from = instruction.inputs().find(|input| input.is_register())?;
            return Some(Simple::Copy(first.filter(|to| to.is_def())?, from));
        }
        match opcode {
            "IMPLICIT_DEF" => first.filter(|to| to.is_def()).map(Simple::Undefine),
            "KILL" => first.is_none_or(|to| to.variable().is_none()).then_some(Simple::Nothing),
            _ => ControlFlow::jump_target(instruction).map(|_| Simple::Nothing),
        }
    }

    pub fn constant(&self, instruction: &'a Instruction) -> Option<Constant> {
        match self.literal(instruction) {
            Ok(number) => Some(Constant::Number(number)),
            Err(expression) => self.constants.get(&expression).copied().map(Constant::Opaque),
        }
    }

    /// The number that `instruction` gives, or else what to know its value by.
    fn literal(&self, instruction: &'a Instruction) -> Result<i64, Expression<'a>> {
        let Some(literal) = (self.registers.values.literal)(&instruction.opcode) else {
            return Err(expression(instruction));
        };
        let mask = literal.unsigned_bytes.map_or(-1, |bytes| (1 << (8 * bytes)) - 1);
        match (literal.own, instruction.inputs().last()) {
            (Some(number), _) => Ok(number),
            (None, Some(&Operand::Immediate(number))) => Ok(number & mask),
            (None, address) => Err(("", Vec::from_iter(address.cloned()))),
        }
    }

    /// Its first operand, if all else that it writes is dead or says no more.
    fn only_result(&self, instruction: &'a Instruction) -> Option<&'a Operand> {
        let (result, others) = instruction.operands.split_first()?;
        let is_idle = |other: &Operand| {
            (other.has(OperandFlags::DEAD) && other.physical().is_some())
                || self.is_annotation(instruction, other)
        };
        (result.is_def()
            && !result.is_implicit()
            && others.iter().filter(|it| it.is_def()).all(is_idle))
        .then_some(result)
    }

    /// Whether `operand` only tells liveness that an explicit result is part of something wider.
    pub fn is_annotation(&self, instruction: &Instruction, operand: &Operand) -> bool {
        operand.has(OperandFlags::DEF | OperandFlags::IMPLICIT)
            && instruction.explicit().any(|own| own.is_def() && self.share_a_register(own, operand))
    }

    pub fn share_a_register(&self, one: &Operand, other: &Operand) -> bool {
        match (one, other) {
            (&Operand::Physical(a, _), &Operand::Physical(b, _)) => {
                a == b || storage::overlap(self.registers.spans(a), self.registers.spans(b))
            }
            (Operand::Virtual(a, _), Operand::Virtual(b, _)) => a.number == b.number,
            _ => false,
        }
    }

    /// Whether an instruction of the input could run anywhere that its variables are as they were.
    pub fn is_recomputable(&self, instruction: &'a Instruction) -> bool {
        // The two snapshots may number a block differently.
        let names_block = || instruction.operands.iter().any(|it| matches!(it, Operand::Block(_)));
        if !instruction.has(Flags::REPEATABLE) || names_block() {
            return false;
        }
        let has_variables = instruction.inputs().any(|input| input.variable().is_some());
        let is_steady = |input: &Operand| match input.physical() {
            // x87's constants name the control word, on which they do not depend.
            Some(reg) if input.is_implicit() && !has_variables => self.after.is_reserved(reg),
            Some(_) => self.is_unchanging(input),
            None => !input.is_implicit() && !input.has(OperandFlags::UNDEF),
        };
        self.only_result(instruction).is_some_and(|result| !self.is_reserved(result))
            && instruction.operands.iter().filter(|operand| operand.is_use()).all(is_steady)
    }

    /// Whether an instruction of the input can go once nothing reads its results.
    pub fn is_deletable(&self, instruction: &Instruction) -> bool {
        let is_state = |def: &Operand| self.is_reserved(def) && !def.has(OperandFlags::DEAD);
        instruction.flags.intersects(Flags::PURE | Flags::REPEATABLE)
            && !instruction.defs().any(is_state)
    }

    pub fn is_reserved(&self, operand: &Operand) -> bool {
        operand.physical().is_some_and(|reg| self.after.is_reserved(reg))
    }

    pub fn is_unchanging(&self, operand: &Operand) -> bool {
        let is_unwritten = |span: &Span| !self.written.contains(&span.storage);
        operand.physical().is_some_and(|reg| {
            self.registers.is_constant(reg)
                || (self.after.is_reserved(reg)
                    && self.registers.spans(reg).iter().all(is_unwritten))
        })
    }

    /// Whether `operand` shares bytes with one of `registers`.
    pub fn is_among(&self, operand: &Operand, registers: &[u32]) -> bool {
        let flags = OperandFlags::empty();
        registers.iter().any(|&reg| self.share_a_register(operand, &Operand::Physical(reg, flags)))
    }

    /// The slot that `operand` names, if the allocator has added it.
    pub fn spill_slot(&self, operand: &Operand) -> Option<u32> {
        let &Operand::Object(index @ 0..) = operand else { return None };
        let is_new = index as usize >= self.before.slot_bytes.len();
        (is_new && *self.after.slot_bytes.get(index as usize)? > 0).then_some(index as u32)
    }

    /// Whether LLVM's `bytes` at the start of `slot` are the low ones of a value that it can hold.
    pub fn fits(&self, slot: u32, bytes: u32) -> bool {
        // Every supported target is little-endian.
        self.after.slot_bytes[slot as usize] >= u64::from(bytes)
    }

    /// For a spill or a reload: its slot, and the bytes of the registers that it moves.
    pub fn transfer(&self, instruction: &Instruction) -> Option<(u32, Spans)> {
        let place = instruction.operands.iter().position(|it| matches!(it, Operand::Object(_)))?;
        let slot = self.spill_slot(&instruction.operands[place])?;
        let is_listed = (self.registers.values.is_transfer)(&instruction.opcode);
        let is_plain = (self.past_plain_address(&instruction.operands[place..]))
            .is_some_and(|rest| rest.iter().all(Operand::is_register));
        if !(instruction.has(Flags::TRANSFER) || is_listed && is_plain) {
            return None;
        }
        let (mut spans, mut total) = (Spans::new(), 0);
        for reg in instruction.explicit().filter_map(Operand::physical) {
            let whole = self.registers.machine.registers[reg as usize].bytes;
            let bytes = match instruction.bytes {
                0 => whole.min(
                    self.after.slot_bytes[slot as usize]
                        .try_into()
                        .ok()
                        .filter(|_| is_listed)
                        .unwrap_or(whole),
                ),
                bytes => bytes,
            };
            spans.extend(self.registers.first_bytes(reg, bytes));
            total += bytes;
        }
        (!spans.is_empty() && self.fits(slot, total)).then_some((slot, spans))
    }

    /// What follows the address that `operands` start with, if it has no index, offset or condition.
    pub fn past_plain_address<'o>(&self, operands: &'o [Operand]) -> Option<&'o [Operand]> {
        self.registers.values.plain_addresses.iter().find_map(|shape| {
            let (address, rest) = operands.get(1..)?.split_at_checked(shape.len())?;
            let plain = shape.iter().map(|field| field.map_or(Operand::None, Operand::Immediate));
            plain.eq(address.iter().cloned()).then_some(rest)
        })
    }
}

pub fn expression(instruction: &Instruction) -> Expression<'_> {
    (&instruction.opcode, instruction.inputs().map(Operand::bare).collect())
}
