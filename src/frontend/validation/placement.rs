//! Whether an instruction of the output is one of the input, and where it then has each operand.

use smallvec::SmallVec;

use super::pair::{Constant, Pair};
use super::snapshot::{Form, FormOperand, Instruction, Operand};

/// An operand of the input, and the one of the output in its place.
pub type Operands<'a> = SmallVec<[(&'a Operand, &'a Operand); 6]>;

#[derive(Clone, Default)]
pub struct Placement<'a> {
    /// Every register of the input that is not folded, implicit ones too.
    pub registers: Operands<'a>,
    pub folded: SmallVec<[&'a Operand; 2]>,
    pub memory: Option<Memory<'a>>,
}

/// Where folded operands are.
#[derive(Clone)]
pub enum Memory<'a> {
    Slot(u32),
    Constant(Constant),
    /// Where this load of the input finds its value, given these registers.
    Load(&'a Instruction, Box<Operands<'a>>),
}

impl<'a> Pair<'a> {
    /// Each way in which `new` can be `old`. `loads` suggests where a variable's value came from.
    pub fn placements(
        &self,
        old: &'a Instruction,
        new: &'a Instruction,
        loads: impl Fn(&Operand) -> Vec<&'a Instruction>,
    ) -> SmallVec<[Placement<'a>; 1]> {
        let mut found = SmallVec::new();
        if old.opcode == new.opcode {
            let registers = self.pair_up(old.explicit(), new.explicit());
            found
                .extend(registers.map(|registers| Placement { registers, ..Placement::default() }));
        }
        let forms = old.forms.iter().flat_map(|&list| &self.before.forms[list as usize]);
        for form in forms.filter(|form| form.opcode == new.opcode) {
            found.extend(self.as_form(old, new, form, &loads));
        }
        found.retain(|placement: &mut Placement<'a>| {
            self.add_implicit(old, new, placement).is_some()
        });
        found
    }

    /// The registers of two lists that are alike in all else.
    fn pair_up(
        &self,
        old: impl Iterator<Item = &'a Operand>,
        mut new: impl Iterator<Item = &'a Operand>,
    ) -> Option<Operands<'a>> {
        let mut registers = Operands::new();
        for old in old {
            let new = new.next().filter(|new| self.is_in_place_of(new, old))?;
            registers.extend(old.is_register().then_some((old, new)));
        }
        new.next().is_none().then_some(registers)
    }

    fn is_in_place_of(&self, new: &Operand, old: &Operand) -> bool {
        match (old, new) {
            (Operand::Virtual(..), _) => new.is_register() && old.is_def() == new.is_def(),
            (Operand::Physical(a, _), Operand::Physical(b, _)) => {
                a == b && old.is_def() == new.is_def()
            }
            (&Operand::Block(a), &Operand::Block(b)) => a == self.flow.destination(b),
            (&Operand::Mask(a), &Operand::Mask(b)) => {
                self.before.masks[a as usize] == self.after.masks[b as usize]
            }
            _ => old == new,
        }
    }

    fn as_form(
        &self,
        old: &'a Instruction,
        new: &'a Instruction,
        form: &'a Form,
        loads: impl Fn(&Operand) -> Vec<&'a Instruction>,
    ) -> Option<Placement<'a>> {
        let theirs = new.operands.get(..form.operands.len())?;
        let slot = form.operands.iter().position(|operand| matches!(operand, FormOperand::Slot));
        let spill_slot = slot.and_then(|place| self.spill_slot(&theirs[place]));
        let address = match (slot, spill_slot) {
            (Some(place), Some(_)) => place..place + 1,
            (Some(place), None) => place..place + self.registers.values.address_operands,
            (None, _) => 0..0,
        };
        let literal = |operand: &'a FormOperand| match operand {
            FormOperand::Original(position) => old.operands.get(*position as usize),
            FormOperand::Literal(operand) => Some(operand),
            FormOperand::Slot => Some(&Operand::None),
        };
        let ours: SmallVec<[_; 8]> = form.operands.iter().map(literal).collect::<Option<_>>()?;
        let outside = |index: &usize| !address.contains(index);
        let ours_outside = (0..ours.len()).filter(outside).map(|index| ours[index]);
        let theirs_outside = new.explicit().enumerate().filter(|(index, _)| outside(index));
        let registers = self.pair_up(ours_outside, theirs_outside.map(|(_, operand)| operand))?;
        let is_folded = |(position, _): &(u32, _)| form.folded >> position & 1 != 0;
        let folded: SmallVec<[_; 2]> =
            (0..u32::BITS).zip(&old.operands).filter(is_folded).map(|(_, it)| it).collect();
        let memory = match (folded.first(), spill_slot) {
            (None, _) => None,
            (Some(first), Some(slot)) => {
                let bytes = self.bytes_of(first)?;
                Some(self.fits(slot, bytes).then_some(Memory::Slot(slot))?)
            }
            (Some(first), None) => {
                let own = Vec::from_iter(ours.get(address.clone())?.iter().map(|&it| it.clone()));
                if folded.iter().any(|operand| operand.is_def())
                    || self.past_plain_address(&own).is_none()
                {
                    return None;
                }
                let (address, bytes) = (&theirs[address], self.bytes_of(first)?);
                let mut loads = loads(first).into_iter();
                let load = loads.find_map(|load| self.as_load(load, new, address, bytes));
                Some(load.or_else(|| self.as_filled(address, bytes))?)
            }
        };
        Some(Placement { registers, folded, memory })
    }

    /// As LLVM counts those of a variable, or of its part.
    fn bytes_of(&self, operand: &Operand) -> Option<u32> {
        let (register, machine) = (operand.variable()?, self.registers.machine);
        let class = &machine.classes[register.class as usize];
        let part = self.registers.part(class.member, register.sub)?;
        Some(self.registers.value_bytes(class).min(machine.registers[part as usize].bytes))
    }

    fn as_load(
        &self,
        load: &'a Instruction,
        new: &Instruction,
        address: &'a [Operand],
        bytes: u32,
    ) -> Option<Memory<'a>> {
        let is_enough = load.bytes >= bytes
            || (load.bytes > 0 && (self.registers.values.reads_first_element)(&new.opcode));
        let registers = self.pair_up(load.inputs(), address.iter());
        let registers = registers.filter(|_| is_enough && self.is_recomputable(load))?;
        Some(match self.constant(load) {
            Some(constant) => Memory::Constant(constant),
            None => Memory::Load(load, Box::new(registers)),
        })
    }

    /// x86 folds a vector of zeros or ones as a load of a new entry in the constant pool.
    fn as_filled(&self, address: &[Operand], wanted: u32) -> Option<Memory<'a>> {
        use Operand::{Filled, Immediate};
        let [base, Immediate(1), Operand::None, Filled { bytes, is_set, .. }, Operand::None] =
            address
        else {
            return None;
        };
        let is_absolute = *base == Operand::None || self.is_unchanging(base);
        (is_absolute && *bytes >= wanted)
            .then_some(Memory::Constant(Constant::Number(-i64::from(*is_set))))
    }

    /// LLVM's rewriter adds implicit operands, and drops those that a wider one covers.
    fn add_implicit(
        &self,
        old: &'a Instruction,
        new: &'a Instruction,
        placement: &mut Placement<'a>,
    ) -> Option<()> {
        let all = old.operands.iter().enumerate().filter(|(_, operand)| operand.is_implicit());
        for (index, operand) in all.filter(|(_, operand)| !self.is_annotation(old, operand)) {
            let moved = (index + new.explicit().count()).checked_sub(old.explicit().count());
            let in_place = moved.and_then(|index| new.operands.get(index));
            let covers = |other: &Operand| {
                other.is_def() == operand.is_def() && self.share_a_register(other, operand)
            };
            let theirs =
                match in_place.filter(|it| it.is_implicit() && self.is_in_place_of(it, operand)) {
                    Some(theirs) => theirs,
                    None => new.operands.iter().any(covers).then_some(operand)?,
                };
            placement.registers.push((operand, theirs));
        }
        Some(())
    }
}
