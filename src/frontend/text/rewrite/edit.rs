//! The text of one edit, with the flags and implicit operands that LLVM's later passes rely on.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Redirects;
use crate::frontend::edits::{Assignment, Edit, Kept};
use crate::frontend::machine_function::{
    InstructionFlags, Operand, OperandFlags, Positions, Register,
};
use crate::frontend::target::description::{self, OperandClass};
use crate::frontend::target::registers::ClassId;
use crate::frontend::text::Described;
use crate::frontend::text::describe::{Source, memory_forms};
use crate::frontend::text::print::Pieces;
use crate::frontend::text::syntax::{OperandKind, RegisterOperand};
use crate::regalloc::problem::{Access, Inst, Location, Reg, Remat, Slot};

type Texts<'a> = SmallVec<[Cow<'a, str>; 8]>;

pub struct EditPrinter<'a> {
    pub described: &'a Described<'a>,
    pub remats: &'a [Inst],
    pub first_slot: u32,
    pub redirects: &'a Redirects,
}

impl<'a> EditPrinter<'a> {
    /// The new instruction, if `edit` inserts one.
    pub fn inserted(&self, edit: &Edit) -> Option<String> {
        Some(match *edit {
            Edit::Delete | Edit::Keep(_) => return None,
            Edit::Repeat(..) => unreachable!("text shows no effects, so it is never revised"),
            Edit::Move { to, from } => format!("{} = COPY {}", self.whole(to), self.whole(from)),
            Edit::Swap { a, b, opcode } => {
                // What goes to a dead register may be nothing that LLVM takes for set.
                let [a_flag, b_flag] = [b, a].map(|to| if to.is_dead { "undef " } else { "" });
                let (a, b) = (self.name(a.reg), self.name(b.reg));
                format!("${a}, ${b} = {opcode} {a_flag}${a}, {b_flag}${b}")
            }
            Edit::Spill { from, to, class } => self.transfer(Access::Read, from, to, class),
            Edit::Reload { to, from, class } => self.transfer(Access::Write, to, from, class),
            Edit::Recompute { to, remat, quiet } => self.recompute(remat, to, quiet),
        })
    }

    pub fn kept(&self, inst: Inst, kept: &Kept) -> Cow<'a, str> {
        let (text, instruction) =
            (self.described.sources[inst].text, self.described.instruction(inst));
        let mut texts: Texts = text.operands.iter().map(|operand| operand.text.into()).collect();
        for (operand, new) in text.operands.iter().zip(&mut texts) {
            if let OperandKind::Block(number) = operand.kind
                && let Some(number) = self.redirects.get(&number)
            {
                *new = format!("%bb.{number}").into();
            }
        }
        for position in kept.revive.iter().map(|&position| position as usize) {
            texts[position] = texts[position].replacen("killed ", "", 1).into();
        }

        let assigned = || {
            let at = |position| instruction.operands.iter().find(|each| each.position == position);
            kept.registers.iter().filter_map(move |&to| Some((at(to.position)?, to)))
        };
        for (operand, assignment) in assigned() {
            let (position, reg) = (operand.position as usize, assignment.reg);
            let mentions = || assigned().filter(|(_, other)| other.reg == reg);
            // Where a part is read, it is the mention of the whole that kills the register.
            let is_read_in_part =
                mentions().any(|(other, _)| other.sub().is_some() && other.access().reads());
            let is_killed = assignment.is_killed && !is_read_in_part;
            let written = text.operands[position].register();
            let mut new = self.operand(operand, Assignment { is_killed, ..assignment }, written);
            // Copy propagation could give a tail call a register that the epilogue restores.
            if instruction.has(InstructionFlags::RETURN) {
                new = new.replacen("renamable ", "", 1);
            }
            if position >= text.leading_defs
                && written.is_some_and(|w| w.flags.def && !w.flags.implicit)
            {
                new.insert_str(0, "def ");
            }
            texts[position] = new.into();
            let is_killed = mentions().any(|(_, other)| other.is_killed);
            self.add_whole_register(operand, Assignment { is_killed, ..assignment }, &mut texts);
        }
        if let Some((positions, location)) = kept.fold {
            return self.fold(inst, positions, location, texts).into();
        }
        // A copy of a register to itself is kept only for what it says of liveness.
        let named = |operand: &Operand| match operand.register {
            Register::Physical(reg) => Some(reg),
            Register::Virtual(_) => assigned()
                .find(|(_, to)| to.position == operand.position)
                .map(|(_, to)| self.part(operand, to.reg)),
        };
        let is_identity = text.opcode == "COPY"
            && matches!(&instruction.operands[..], [to, from] if named(to) == named(from));
        if !is_identity && texts.iter().all(|text| matches!(text, Cow::Borrowed(_))) {
            return text.text.into();
        }
        let opcode = if is_identity { "KILL" } else { text.opcode };
        let (defs, operands) = texts.split_at(text.leading_defs);
        let (flags, trailing, memory) = (text.flags, text.trailing, text.memory);
        Pieces { defs, flags, opcode, operands, trailing, memory }.to_string().into()
    }

    /// The memory form of `inst`, whose other operands are in `texts`.
    fn fold(
        &self,
        inst: Inst,
        operands: Positions,
        location: Location,
        mut texts: Texts<'a>,
    ) -> String {
        let (source, instruction) =
            (self.described.sources[inst], self.described.instruction(inst));
        let target = self.described.target;
        let forms = memory_forms(target, source, instruction);
        let form = forms.iter().find(|form| form.operands == operands);
        let form = form.expect("the checker allows only known folds");
        let is_member = |operand: &Operand| {
            operands.checked_shr(operand.position).is_some_and(|rest| rest & 1 != 0)
        };
        let members: SmallVec<[_; 2]> =
            instruction.variables().filter(|(each, _)| is_member(each)).collect();
        let positions: SmallVec<[usize; 2]> =
            members.iter().map(|(each, _)| each.position as usize).collect();

        let mut memory: Vec<Cow<str>> =
            Vec::from_iter((!source.text.memory.is_empty()).then_some(source.text.memory.into()));
        let address = match location {
            Location::Slot(slot) => {
                let class =
                    target.subtarget.widest(members[0].1.declared).expect("it is allocated");
                let class = target.subtarget.class_ids[class];
                for (verb, test) in
                    [("store", Access::writes as fn(Access) -> bool), ("load", Access::reads)]
                {
                    if members.iter().any(|(each, _)| test(each.access())) {
                        memory.push(self.access(verb, slot, form.width, class).into());
                    }
                }
                self.address(slot, class)
            }
            Location::Constant(remat) => {
                let load = self.described.sources[self.remats[remat.as_u32() as usize]].text;
                memory.extend((!load.memory.is_empty()).then_some(load.memory.into()));
                load.operands[1..].iter().map(|operand| operand.text).collect::<Vec<_>>().join(", ")
            }
            Location::Register(_) => unreachable!("a register is not folded"),
        };
        match form.immediate {
            Some(immediate) => {
                // A store of a constant does not inherit what its register form destroys.
                let end = if positions.len() == 1 {
                    texts.len()
                } else {
                    source.description.operands.len()
                };
                texts.drain(..end);
                texts.insert(0, format!("{address}, {immediate}").into());
            }
            None => {
                texts[positions[0]] = address.into();
                positions[1..].iter().rev().for_each(|&position| _ = texts.remove(position));
            }
        }
        let lost_defs =
            positions.iter().filter(|&&position| position < source.text.leading_defs).count();
        let (defs, operands) = texts.split_at(source.text.leading_defs - lost_defs);
        // A debugger finds a value by its instruction's number, and only in a register.
        let trailing =
            if lost_defs > 0 { location_only(source) } else { source.text.trailing.into() };
        let (flags, opcode, memory) = (source.text.flags, form.opcode, &memory.join(", "));
        Pieces { defs, flags, opcode, operands, trailing: &trailing, memory }.to_string()
    }

    fn recompute(&self, remat: Remat, to: Assignment, quiet: bool) -> String {
        let inst = self.remats[remat.as_u32() as usize];
        let (text, result) =
            (self.described.sources[inst].text, &self.described.instruction(inst).operands[0]);
        let mut texts = Texts::new();
        texts.push(self.operand(result, to, None).into());
        let quiet_form =
            (self.described.target.conventions.forms.quiet)(text.opcode).filter(|_| quiet);
        match quiet_form {
            Some((_, immediate)) => texts.push(immediate.to_string().into()),
            None => texts.extend(text.operands[1..].iter().map(|operand| operand.text.into())),
        }
        self.add_whole_register(result, to, &mut texts);
        let opcode = quiet_form.map_or(text.opcode, |(opcode, _)| opcode);
        let (defs, operands) = texts.split_at(1);
        Pieces { defs, flags: text.flags, opcode, operands, trailing: "", memory: text.memory }
            .to_string()
    }

    /// A spill if `access` reads the register, and else a reload.
    fn transfer(&self, access: Access, value: Assignment, slot: Slot, class: ClassId) -> String {
        let target = self.described.target;
        let (spill, machine) = (&target.spill_classes[&class], &target.subtarget.machine);
        let (opcode, verb, whole) = match access {
            Access::Read => (spill.store, "store", "implicit"),
            _ => (spill.load, "load", "implicit-def"),
        };
        // MIR's parser insists on these.
        let description = target.description.instructions.named(opcode);
        let defs = description
            .iter()
            .flat_map(|each| &each.implicit_defs)
            .map(|name| format!(", implicit-def ${name}"));
        let uses = description
            .iter()
            .flat_map(|each| &each.implicit_uses)
            .map(|name| format!(", implicit ${name}"));
        let mut rest: String = defs.chain(uses).collect();
        let mut moved = self.whole(value);
        if !spill.parts.is_empty() {
            let parts = spill
                .parts
                .iter()
                .filter_map(|name| machine.part(value.reg, Some(target.sub_index(name)?)));
            moved = Vec::from_iter(parts.map(|part| format!("renamable ${}", self.name(part))))
                .join(", ");
            rest += &format!(", {whole} {}${}", liveness_flag(value), self.name(value.reg));
        }
        let size = target.subtarget.info.classes[class].size;
        rest += &format!(" :: {}", self.access(verb, slot, size, class));
        let address = self.address(slot, class);
        // A store's own operands say whether it takes the value first or last.
        match (access, description.map(|each| &each.operands[..])) {
            (
                Access::Read,
                Some([description::Operand { class: OperandClass::Pointer(_), .. }, ..]),
            ) => {
                format!("{opcode} {address}, {moved}{rest}")
            }
            (Access::Read, _) => format!("{opcode} {moved}, {address}{rest}"),
            _ => format!("{moved} = {opcode} {address}{rest}"),
        }
    }

    /// `written` is how the input spelt the operand.
    fn operand(
        &self,
        operand: &Operand,
        to: Assignment,
        written: Option<&RegisterOperand>,
    ) -> String {
        let implicit = written.is_some_and(|written| written.flags.implicit);
        let mut text = String::with_capacity(32);
        text += match (implicit, operand.access().writes()) {
            (true, true) => "implicit-def ",
            (true, false) => "implicit ",
            (false, _) => "",
        };
        text += if operand.access() == Access::Undef { "undef " } else { liveness_flag(to) };
        text +=
            if operand.flags.contains(OperandFlags::EARLY_CLOBBER) { "early-clobber " } else { "" };
        text += if implicit { "$" } else { "renamable $" };
        text += self.name(self.part(operand, to.reg));
        if let Some(def) = written.and_then(|written| written.tied_def) {
            text += &format!("(tied-def {def})");
        }
        text
    }

    /// A variable lives and dies whole, so an operand that names a part also mentions the rest.
    fn add_whole_register(&self, operand: &Operand, to: Assignment, texts: &mut Texts) {
        if operand.sub().is_none() {
            return;
        }
        let name = self.name(to.reg);
        let mut add = |text: String| {
            if !texts.iter().any(|other| *other == text) {
                texts.push(text.into());
            }
        };
        if operand.access().reads() && to.is_killed {
            add(format!("implicit killed ${name}"));
        }
        if operand.access().writes() {
            add(format!("implicit-def {}${name}", if to.is_dead { "dead " } else { "" }));
        }
    }

    fn whole(&self, value: Assignment) -> String {
        format!("{}renamable ${}", liveness_flag(value), self.name(value.reg))
    }

    fn part(&self, operand: &Operand, reg: Reg) -> Reg {
        let machine = &self.described.target.subtarget.machine;
        machine.part(reg, operand.sub()).expect("an allowed register has the part")
    }

    fn address(&self, slot: Slot, class: ClassId) -> String {
        let suffix = self.described.target.spill_classes[&class].address_suffix;
        format!("%stack.{}{suffix}", self.first_slot + slot.as_u32())
    }

    /// The memory operand by which LLVM knows a spill or reload of `width` bytes.
    fn access(&self, verb: &str, slot: Slot, width: u32, class: ClassId) -> String {
        let alignment = self.described.target.subtarget.info.classes[class].alignment;
        let alignment = if alignment == u64::from(width) {
            String::new()
        } else {
            format!(", align {alignment}")
        };
        let (preposition, id) =
            (if verb == "load" { "from" } else { "into" }, self.first_slot + slot.as_u32());
        format!("({verb} (s{}) {preposition} %stack.{id}{alignment})", width * 8)
    }

    fn name(&self, reg: Reg) -> &'a str {
        self.described.target.name(reg)
    }
}

fn liveness_flag(value: Assignment) -> &'static str {
    match (value.is_killed, value.is_dead) {
        (_, true) => "dead ",
        (true, _) => "killed ",
        _ => "",
    }
}

fn location_only<'a>(source: Source<'a>) -> Cow<'a, str> {
    let location = source.text.attribute("debug-location");
    location.map_or("".into(), |location| format!("debug-location {location}").into())
}
