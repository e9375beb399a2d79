//! The text of one step, with the flags and implicit operands that LLVM's later passes rely on.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::frontend::liveness::Flags;
use crate::frontend::rules;
use crate::frontend::target::description::InstructionFlags;
use crate::frontend::target::description::{self, OperandClass};
use crate::frontend::text::lower::{Lowered, Source, memory_forms};
use crate::frontend::text::print::Pieces;
use crate::frontend::text::syntax::{self, OperandKind, Register, RegisterOperand};
use crate::regalloc::problem::{
    Access, Class, Inst, Location, Operand, OperandSet, Reg, Remat, Slot, Step,
};

type Texts<'a> = SmallVec<[Cow<'a, str>; 8]>;

pub struct StepPrinter<'a> {
    pub lowered: &'a Lowered<'a>,
    pub first_slot: u32,
    /// The new target of each branch whose edge is split.
    pub redirects: &'a FxHashMap<u32, u32>,
}

impl<'a> StepPrinter<'a> {
    /// `None` for a copy that does nothing.
    pub fn print(&self, step: &Step, live: &Flags) -> Option<Cow<'a, str>> {
        let home = |class: Class| &self.lowered.target.homes[class];
        let size = |class: Class| self.lowered.problem.machine.classes[class].size;
        let write = |reg| self.whole(reg, Access::Write, live);
        let read = |reg| self.whole(reg, Access::Read, live);
        Some(Cow::Owned(match *step {
            Step::Inst { inst, ref locations, commuted } => {
                return self.inst(
                    inst,
                    (locations, commuted),
                    step.is_identity(&self.lowered.problem),
                    live,
                );
            }
            Step::Move { to, from, .. } => format!("{} = COPY {}", write(to), read(from)),
            Step::Swap { class, a, b } => {
                let opcode =
                    home(class).swap.expect("the checker allows a swap only where there is one");
                // One side may hold nothing that is read again, and LLVM then takes it for unset.
                let is_needed =
                    |reg| self.lowered.problem.machine.units(reg).overlaps(live.through);
                let [a_flag, b_flag] = [a, b].map(|reg| if is_needed(reg) { "" } else { "undef " });
                let (a, b) = (self.name(a), self.name(b));
                format!("${a}, ${b} = {opcode} {a_flag}${a}, {b_flag}${b}")
            }
            Step::Spill { class, to, from } => {
                let (opcode, access) =
                    (home(class).store, self.access("store", to, size(class), class));
                let implicit = self.implicit_operands(opcode);
                let (value, address) =
                    (self.moved(class, from, Access::Read, live), self.address(to, class));
                // The store's own operands say whether it takes the value first or last.
                let operands = self
                    .lowered
                    .target
                    .description
                    .instructions
                    .named(opcode)
                    .map(|i| &i.operands[..]);
                let (first, second) = match operands {
                    Some([description::Operand { class: OperandClass::Pointer(_), .. }, ..]) => {
                        (address, value)
                    }
                    _ => (value, address),
                };
                let whole = self.whole_of_parts(class, from, Access::Read, live);
                format!("{opcode} {first}, {second}{implicit}{whole} :: {access}")
            }
            Step::Reload { class, to, from } => {
                let (opcode, access) =
                    (home(class).load, self.access("load", from, size(class), class));
                let implicit = self.implicit_operands(opcode);
                let (value, address) =
                    (self.moved(class, to, Access::Write, live), self.address(from, class));
                let whole = self.whole_of_parts(class, to, Access::Write, live);
                format!("{value} = {opcode} {address}{implicit}{whole} :: {access}")
            }
            Step::Recompute { remat, to, quiet } => self.recompute(remat, to, quiet, live),
        }))
    }

    fn inst(
        &self,
        inst: Inst,
        (locations, commuted): (&[Location], bool),
        is_identity: bool,
        live: &Flags,
    ) -> Option<Cow<'a, str>> {
        let (source, data) = (self.lowered.sources[inst], &self.lowered.problem.insts[inst]);
        let text = source.text;
        let mut opcode = text.opcode;
        let is_extension = opcode == "SUBREG_TO_REG";
        if is_identity && !is_extension {
            if !rules::changes_liveness(data) {
                return None;
            }
            opcode = "KILL";
        }

        let mut texts: Texts =
            text.operands.iter().map(|operand| self.unchanged(operand, live)).collect();
        let mut killed = FxHashSet::default();
        let mut folded: (OperandSet, Option<Location>) = (0, None);
        for (place, position) in source.variable_positions().enumerate() {
            let index = data.operand_at(place, commuted);
            let mut operand = data.operands[index];
            let Location::Register(reg) = locations[index] else {
                folded = (folded.0 | 1 << place, Some(locations[index]));
                continue;
            };
            if is_extension && position == 0 {
                operand.sub = None;
            }
            let written = text.operands[position].register();
            let mut new = self.operand(&operand, reg, written, live);
            // Copy propagation could give a tail call a register that the epilogue restores.
            if source.description.flags.contains(InstructionFlags::RETURN) {
                new = new.replacen("renamable ", "", 1);
            }
            // LLVM's passes split an instruction and keep its flags, so a register is killed once.
            // Where a part is read, that is left to the mention of the whole.
            let mut mentions = data.operands.iter().zip(locations);
            let is_read_in_part = mentions.any(|(other, &at)| {
                at == locations[index] && other.sub.is_some() && other.access.reads()
            });
            if new.contains("killed ") && (is_read_in_part || !killed.insert(reg)) {
                new = new.replacen("killed ", "", 1);
            }
            if position >= text.leading_defs
                && written.is_some_and(|w| w.flags.def && !w.flags.implicit)
            {
                new.insert_str(0, "def ");
            }
            texts[position] = new.into();
            self.add_whole_register(&operand, reg, live, &mut texts);
        }
        if let (operands, Some(location)) = folded {
            return Some(self.fold(inst, operands, location, texts).into());
        }
        if opcode == text.opcode && texts.iter().all(|text| matches!(text, Cow::Borrowed(_))) {
            return Some(text.text.into());
        }
        let (defs, operands) = texts.split_at(text.leading_defs);
        let (flags, trailing, memory) = (text.flags, text.trailing, text.memory);
        Some(Pieces { defs, flags, opcode, operands, trailing, memory }.to_string().into())
    }

    /// The memory form of `inst`, whose other operands are in `texts`.
    fn fold(
        &self,
        inst: Inst,
        operands: OperandSet,
        location: Location,
        mut texts: Texts<'a>,
    ) -> String {
        let Lowered { target, problem, sources, .. } = self.lowered;
        let (source, data) = (sources[inst], &problem.insts[inst]);
        let forms = memory_forms(target, problem, source, data);
        let form = forms
            .iter()
            .find(|form| form.operands == operands)
            .expect("the checker allows only known folds");
        let members = || (0..data.operands.len()).filter(|&index| operands >> index & 1 != 0);
        let positions: SmallVec<[usize; 2]> =
            members().filter_map(|index| source.variable_positions().nth(index)).collect();

        let mut memory: Vec<Cow<str>> =
            Vec::from_iter((!source.text.memory.is_empty()).then_some(source.text.memory.into()));
        let address = match location {
            Location::Slot(slot) => {
                let class =
                    problem.vars[data.operands[operands.trailing_zeros() as usize].var].class;
                for (verb, test) in
                    [("store", Access::writes as fn(Access) -> bool), ("load", Access::reads)]
                {
                    if members().any(|index| test(data.operands[index].access)) {
                        memory.push(self.access(verb, slot, form.width, class).into());
                    }
                }
                self.address(slot, class)
            }
            Location::Constant(remat) => {
                let load = self.remat_source(remat).text;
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
            if lost_defs > 0 { self.location_only(source) } else { source.text.trailing.into() };
        let (flags, opcode, memory) = (source.text.flags, form.opcode, &memory.join(", "));
        Pieces { defs, flags, opcode, operands, trailing: &trailing, memory }.to_string()
    }

    fn recompute(&self, remat: Remat, to: Reg, quiet: bool, live: &Flags) -> String {
        let text = self.remat_source(remat).text;
        let result = &self.lowered.problem.insts[self.lowered.remats[remat]].operands[0];
        let mut texts = Texts::new();
        texts.push(self.operand(result, to, None, live).into());
        let quiet_form = self.lowered.target.conventions.quiet_form(text.opcode).filter(|_| quiet);
        match quiet_form {
            Some((_, immediate)) => texts.push(immediate.to_string().into()),
            None => texts.extend(text.operands[1..].iter().map(|operand| operand.text.into())),
        }
        self.add_whole_register(result, to, live, &mut texts);
        let opcode = quiet_form.map_or(text.opcode, |(opcode, _)| opcode);
        let (defs, operands) = texts.split_at(1);
        Pieces { defs, flags: text.flags, opcode, operands, trailing: "", memory: text.memory }
            .to_string()
    }

    fn remat_source(&self, remat: Remat) -> Source<'a> {
        self.lowered.sources[self.lowered.remats[remat]]
    }

    fn location_only(&self, source: Source) -> Cow<'a, str> {
        let location = source.text.attribute("debug-location");
        location.map_or("".into(), |location| format!("debug-location {location}").into())
    }

    /// An operand that is no variable. It changes only if its edge is split, or if a variable now
    /// outlives it in the same register.
    fn unchanged(&self, operand: &syntax::Operand<'a>, live: &Flags) -> Cow<'a, str> {
        match operand.kind {
            OperandKind::Block(number) => {
                if let Some(new) = self.redirects.get(&number) {
                    return format!("%bb.{new}").into();
                }
            }
            OperandKind::Register(RegisterOperand {
                register: Register::Physical(name),
                flags,
                ..
            }) if flags.killed => {
                let target = &self.lowered.target;
                if target
                    .register(name)
                    .is_some_and(|reg| target.machine.units(reg).overlaps(live.through))
                {
                    return operand.text.replacen("killed ", "", 1).into();
                }
            }
            _ => {}
        }
        operand.text.into()
    }

    /// The part of `reg` that `operand` names. `written` is how the input spelt the operand.
    fn operand(
        &self,
        operand: &Operand,
        reg: Reg,
        written: Option<&RegisterOperand>,
        live: &Flags,
    ) -> String {
        let part = self
            .lowered
            .problem
            .machine
            .part(reg, operand.sub)
            .expect("an allowed register has the part");
        let implicit = written.is_some_and(|written| written.flags.implicit);
        let mut text = String::with_capacity(32);
        text += match (implicit, operand.access.writes()) {
            (true, true) => "implicit-def ",
            (true, false) => "implicit ",
            (false, _) => "",
        };
        text += self.liveness_flag(reg, operand.access, live);
        text += if operand.early { "early-clobber " } else { "" };
        text += if implicit { "$" } else { "renamable $" };
        text += self.name(part);
        if let Some(def) = written.and_then(|written| written.tied_def) {
            text += &format!("(tied-def {def})");
        }
        text
    }

    /// A variable lives and dies whole, so an operand that names a part also mentions the rest.
    fn add_whole_register(&self, operand: &Operand, reg: Reg, live: &Flags, texts: &mut Texts) {
        if operand.sub.is_none() {
            return;
        }
        let name = self.name(reg);
        let mut add = |text: String| {
            if !texts.iter().any(|other| *other == text) {
                texts.push(text.into());
            }
        };
        if operand.access.reads() && !self.liveness_flag(reg, Access::Read, live).is_empty() {
            add(format!("implicit killed ${name}"));
        }
        if operand.access.writes() {
            add(format!("implicit-def {}${name}", self.liveness_flag(reg, Access::Write, live)));
        }
    }

    fn whole(&self, reg: Reg, access: Access, live: &Flags) -> String {
        format!("{}renamable ${}", self.liveness_flag(reg, access, live), self.name(reg))
    }

    fn liveness_flag(&self, reg: Reg, access: Access, live: &Flags) -> &'static str {
        let units = self.lowered.problem.machine.units(reg);
        match access {
            Access::Undef => "undef ",
            Access::Read if !units.overlaps(live.through) => "killed ",
            Access::Write | Access::Update if !units.overlaps(live.after) => "dead ",
            _ => "",
        }
    }

    /// The operands that MIR's parser insists on for `opcode`, each after a comma.
    fn implicit_operands(&self, opcode: &str) -> String {
        let Some(instruction) = self.lowered.target.description.instructions.named(opcode) else {
            return String::new();
        };
        let defs = instruction.implicit_defs.iter().map(|name| format!(", implicit-def ${name}"));
        defs.chain(instruction.implicit_uses.iter().map(|name| format!(", implicit ${name}")))
            .collect()
    }

    /// The operands by which a spill or reload of `class` names `reg`.
    fn moved(&self, class: Class, reg: Reg, access: Access, live: &Flags) -> String {
        let target = self.lowered.target;
        let part = |name| target.machine.part(reg, Some(target.sub_index(name)?));
        match target.homes[class].parts {
            [] => self.whole(reg, access, live),
            parts => {
                let parts = parts.iter().filter_map(|name| part(name));
                parts
                    .map(|part| format!("renamable ${}", self.name(part)))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
        }
    }

    /// If those are parts: an implicit operand for the whole, after a comma.
    fn whole_of_parts(&self, class: Class, reg: Reg, access: Access, live: &Flags) -> String {
        if self.lowered.target.homes[class].parts.is_empty() {
            return String::new();
        }
        let kind = if access.writes() { "implicit-def" } else { "implicit" };
        format!(", {kind} {}${}", self.liveness_flag(reg, access, live), self.name(reg))
    }

    fn address(&self, slot: Slot, class: Class) -> String {
        format!(
            "%stack.{}{}",
            self.first_slot + slot.as_u32(),
            self.lowered.target.homes[class].address_suffix
        )
    }

    /// The memory operand by which LLVM knows a spill or reload of `width` bytes.
    fn access(&self, verb: &str, slot: Slot, width: u32, class: Class) -> String {
        let alignment = self.lowered.problem.machine.classes[class].alignment;
        let alignment =
            if alignment == width { String::new() } else { format!(", align {alignment}") };
        let (preposition, id) =
            (if verb == "load" { "from" } else { "into" }, self.first_slot + slot.as_u32());
        format!("({verb} (s{}) {preposition} %stack.{id}{alignment})", width * 8)
    }

    fn name(&self, reg: Reg) -> &'a str {
        &self.lowered.problem.machine.registers[reg].name
    }
}
