//! A rejected function on disk, to be checked again without LLVM. `docs/check.md` defines the format.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Round;
use super::snapshot::{Form, FormOperand, Instruction, Machine, Operand, Snapshot};
use crate::json::{Source, Step};

const FORMAT: &str = "regatta-case";
const VERSION: u32 = 1;
const MAX_REGISTERS: usize = 8192;
/// In one register, and in one of an instruction's accesses.
const MAX_PARTS: usize = 512;
const MAX_BYTES: u32 = 65_536;

#[derive(Deserialize, Serialize)]
struct Identity {
    format: String,
    version: u32,
}

#[derive(Deserialize, Serialize)]
pub struct Case {
    format: String,
    version: u32,
    pub module: String,
    pub function: String,
    pub machine: Machine,
    pub round: Round,
}

impl Case {
    pub fn new(module: &str, function: &str, machine: &Machine, round: Round) -> Self {
        let (module, function) = (module.to_owned(), function.to_owned());
        Self {
            format: FORMAT.to_owned(),
            version: VERSION,
            module,
            function,
            machine: machine.clone(),
            round,
        }
    }

    /// Errors begin with `file` and the line at fault.
    pub fn read(text: &[u8], file: &str) -> Result<Self> {
        let source = Source::new(file, text);
        let Identity { format, version } =
            source.parse().map_err(|error| source.parse_error(&error))?;
        if format != FORMAT {
            return Err(
                source.error_at([Step::Field("format")], "this is not a case from `regatta check`")
            );
        }
        if version != VERSION {
            let cause =
                format!("this case is of version {version}, and only {VERSION} can be read");
            return Err(source.error_at([Step::Field("version")], cause));
        }
        let case: Self = source.parse().map_err(|error| source.parse_error(&error))?;
        match case.flaw() {
            Some(path) => Err(source
                .error_at(path, "this names something that does not exist, or is past a limit")),
            None => Ok(case),
        }
    }

    /// The way to the first record whose numbers are out of range.
    fn flaw(&self) -> Option<Vec<Step<'static>>> {
        use Step::{Field, Item};
        let machine = &self.machine;
        let count = machine.registers.len();
        let parts_of = |reg: u32| machine.registers.get(reg as usize).map(|it| it.parts.len());
        let bad_register = machine.registers.iter().position(|register| {
            let is_smaller = |part: u32| parts_of(part).is_some_and(|it| it < register.parts.len());
            count > MAX_REGISTERS
                || register.bytes > MAX_BYTES
                || register.parts.len().max(register.cover.len()) > MAX_PARTS
                || !register
                    .parts
                    .iter()
                    .map(|part| part.1)
                    .chain(register.cover.iter().copied())
                    .all(is_smaller)
        });
        let bad_class = machine
            .classes
            .iter()
            .position(|it| it.member as usize >= count || it.bytes > MAX_BYTES);
        for (list, place) in [("registers", bad_register), ("classes", bad_class)] {
            if let Some(place) = place {
                return Some(vec![Field("machine"), Field(list), Item(place)]);
            }
        }
        [("before", &self.round.before), ("after", &self.round.after)].into_iter().find_map(
            |(side, snapshot)| {
                Some([vec![Field("round"), Field(side)], self.flaw_in(snapshot)?].concat())
            },
        )
    }

    fn flaw_in(&self, snapshot: &Snapshot) -> Option<Vec<Step<'static>>> {
        use Step::{Field, Item};
        let is_block = |&index: &u32| (index as usize) < snapshot.blocks.len();
        let is_register = |&reg: &u32| (reg as usize) < self.machine.registers.len();
        let is_mask = |&mask: &u32| (mask as usize) < snapshot.masks.len();
        let is_valid = |operand: &Operand| match operand {
            Operand::Physical(reg, _) => is_register(reg),
            Operand::Virtual(register, _) => {
                (register.class as usize) < self.machine.classes.len()
                    && (register.sub as usize) < self.machine.sub_indices.len()
            }
            Operand::Block(index) => is_block(index),
            Operand::Mask(mask) => is_mask(mask),
            _ => true,
        };
        let is_sound = |each: &Instruction| {
            each.operands.iter().all(is_valid)
                && each.bytes <= MAX_BYTES
                && each.forms.is_none_or(|list| (list as usize) < snapshot.forms.len())
                && each.source.is_none_or(|(file, _)| (file as usize) < snapshot.files.len())
        };
        for (index, block) in snapshot.blocks.iter().enumerate() {
            let place = vec![Field("blocks"), Item(index)];
            if let Some(bad) = block.instructions.iter().position(|each| !is_sound(each)) {
                return Some([place, vec![Field("instructions"), Item(bad)]].concat());
            }
            if !block.successors.iter().all(is_block) || !block.live_ins.iter().all(is_register) {
                return Some(place);
            }
        }
        let is_plain = |form: &Form| {
            form.operands.iter().all(|it| !matches!(it, FormOperand::Literal(it) if !is_valid(it)))
        };
        let fields = [
            ("blocks", !snapshot.blocks.is_empty()),
            ("jump_tables", snapshot.jump_tables.iter().flatten().all(is_block)),
            ("unwind_mask", snapshot.unwind_mask.iter().all(is_mask)),
            ("forms", snapshot.forms.iter().flatten().all(is_plain)),
        ];
        fields.into_iter().find(|field| !field.1).map(|field| vec![Field(field.0)])
    }
}
